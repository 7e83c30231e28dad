"""What a value is at the moment that it is formatted. The interpreter makes text of that later.

The user's own `__repr__`, `__str__` and `__format__` are inlined, so that they run at their place in the program
and see all that it has changed. One that cannot be compiled is left to the interpreter, while that is exact.
"""

from __future__ import annotations

import collections
import dataclasses
import enum
from collections.abc import Hashable
from typing import Any

import numpy as np

from oarlock.frontend.boundary.showing import needs_compiled_text, shows_only_its_address
from oarlock.frontend.control import flow
from oarlock.frontend.heap import placement
from oarlock.frontend.limits import TooLarge
from oarlock.frontend.model import admission, forms
from oarlock.frontend.model import values as v
from oarlock.frontend.model.admission import FORMATTING
from oarlock.frontend.model.hints import InterpretText
from oarlock.frontend.model.table import TABLE, primitive
from oarlock.frontend.objects import classes
from oarlock.frontend.provenance import is_library, is_library_stand_in, is_stand_in
from oarlock.frontend.state.inputs import STREAMS
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported

Method = str | None
"""One of `FORMATTING`, or `None` for a plain copy on which nothing is to be called."""

HEAP_REPR = "heap.repr"
"""In the table: what makes the text of an object on the heap that `needs_compiled_text`."""


def own_text(t: Tracer, value: Any, method: str, specification: Any = "") -> Any:
    """What the user's code makes of `value`, or `None` if it has no say or cannot be compiled."""
    name = _own_method(t, value, method, specification)
    hint, has_copy = InterpretText(v.python_type(value)), not v.is_on_heap(value)
    if name is None or (has_copy and t.hints.wants(hint)):
        return None
    given = (specification,) if name == "__format__" else ()
    try:
        text = t.call(_checked, t.call_with_fallback(classes.special(t, value, name), *given), name)
    except Unsupported as refusal:
        # The method would run on a copy. Where the whole statement can be interpreted, that is exact.
        if has_copy and not (isinstance(refusal, TooLarge) or t.budget.can_interpret):
            t.hints.apply(hint)
        raise
    return text if given or v.identical(specification, "") else t.call(format, text, specification)


def _own_method(t: Tracer, value: Any, method: str, specification: Any = "") -> str | None:
    """`format` falls back on `str`, and `str` on `repr`, unless a built-in base has a method of its own."""
    if not isinstance(value, v.Object | v.Raised | tuple | enum.Enum) or is_stand_in(
        kind := v.python_type(value)
    ):
        return None
    if classes.defines(t, kind, method):
        return method
    inherited = getattr(kind, method)
    if method == "__format__" and (v.identical(specification, "") or inherited is enum.Enum.__format__):
        return _own_method(t, value, "__str__")
    return _own_method(t, value, "__repr__") if inherited is object.__str__ else None


def _checked(text: Any, method: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{method} returned non-string (type {type(text).__name__})")
    return text


def snapshot(
    t: Tracer, value: Any, method: Method, around: tuple[v.Object, ...] = (), specification: Any = ""
) -> Any:
    """`value` as it is now, for `method` to format later."""
    value = classes.held_in(t, value) if isinstance(value, v.Cell) else t.inputs.opened(value)
    if isinstance(value, v.Choice):
        return flow.split(t, value, lambda option: snapshot(t, option, method, around, specification))
    if isinstance(value, v.Object) and value in around:
        if method and t.hints.heap.is_available:  # Only there can the text of a cycle be cut short.
            t.move_to_heap(value)
        return value
    if method:
        placement.prefer(t, value)
    if method and (text := own_text(t, value, method, specification)) is not None:
        return v.Verbatim(None, (text,))
    if method and (_is_interpreted(t, value) or _own_method(t, value, method, specification)):
        return interpreted(t, snapshot(t, value, None, around), v.public_type(value))
    if isinstance(value, v.Object) and v.public_type(value) in (set, frozenset):
        if (value := t.call(classes.special(t, value, "__shown__"))).is_on_heap:
            return value
    inner = method and "__repr__"
    match value:
        case v.Array() if value.type.ref:
            return v.Array(t.call(np.ndarray.copy, value).value, tensor_info=value.tensor_info)
        case v.Encoded():
            return v.Encoded(value.key, (snapshot(t, value.storage, None),))
        case v.Object() if method and _is_shown_by_library(t, value):
            return v.Verbatim(None, (t.call(TABLE[HEAP_REPR].function, value),))
        case v.Object(is_on_heap=True):
            return value  # Text that shows it is made at once.
        case v.Growing():
            return t.read(t.call(_snapshots, t.new_object(list, value), inner))
        case v.Object() if method and is_library_stand_in(value.kind) and value.source:
            return interpreted(t, value, v.public_type(value))
        case v.Object() if method and shows_only_its_address(value.kind):
            return value if value.source else v.Frozen(value.kind, (v.Entries((), ()),))
        case v.Object():
            t.outside.note_keys(value)
            held = (
                _shown_fields(t, value) if method and dataclasses.is_dataclass(value.kind) else t.read(value)
            )
            return v.Frozen(value.kind, (snapshot(t, held, inner, (*around, value)),))
        case v.Raised(key=(kind, _, None), parts=(arguments, *rest)) if method:
            shows_one = len(arguments) == 1 and method != "__repr__" and not issubclass(kind, KeyError)
            shown = tuple(snapshot(t, x, "__str__" if shows_one else inner, around) for x in arguments)
            return v.Raised(value.key, (shown, *rest))
        case tuple() | v.Items() | v.Entries():
            return v.with_parts(value, [snapshot(t, part, inner, around) for part in v.parts_of(value)])
    return value


_snapshot = primitive(snapshot)


def _snapshots(items: list[Any], method: Method) -> list[Any]:
    return [_snapshot(item, method) for item in items]


def interpreted(t: Tracer, value: Any, kind: type) -> v.Interpreted:
    return v.Interpreted((kind, t.outside.version), (value,))


def _is_interpreted(t: Tracer, value: Any) -> bool:
    """Whether formatting it may run code that reads whatever it likes."""
    if isinstance(value, v.Opaque):
        kind = type(value.target)
        is_self_contained = is_library(kind) and kind.__hash__ not in (
            None,
            object.__hash__,
        )  # As a path or a date.
        return not is_self_contained and value.source not in STREAMS
    constants = value.key if isinstance(value, v.Entries) else value if isinstance(value, frozenset) else ()
    return any(_has_own_text(t, x) for x in constants)


def _is_shown_by_library(t: Tracer, box: v.Object) -> bool:
    """A collection's stand-in need not be on the heap for the lists inside it to be."""
    is_collection = is_stand_in(box.kind) and not is_library_stand_in(box.kind)
    parts = _reachable(t, box) if is_collection else [box]
    return any(v.is_on_heap(x) and needs_compiled_text(t, x) for x in parts)


def shown_names(record: type) -> tuple[str, ...]:
    owner = next(base for base in record.__mro__ if "__repr__" in vars(base))
    return tuple(field.name for field in dataclasses.fields(owner) if field.repr)


def _shown_fields(t: Tracer, record: v.Object) -> v.Entries:
    return v.Entries.of({name: t.call(getattr, record, name) for name in shown_names(record.kind)})


def printed(t: Tracer, value: Any, method: Method = "__str__") -> Any:
    """`value`, for the interpreter to format at once. It is copied only if that could differ from the real one."""
    if isinstance(value, v.Object) and value.source and t.hints.wants(InterpretText(value.kind)):
        return interpreted(t, value, value.kind)
    return snapshot(t, value, method) if is_copied_to_print(t, value) else value


def is_copied_to_print(t: Tracer, value: Any) -> bool:
    is_behind = t.outside.has_pending_changes() and any(_is_outside(part) for part in _reachable(t, value))
    return is_behind or runs_own_text(t, value)


def _is_outside(value: Any) -> bool:
    return isinstance(value, v.Unread | forms.Outside) or (isinstance(value, v.Object) and bool(value.source))


def runs_own_text(t: Tracer, value: Any) -> bool:
    """Whether formatting `value` may run a method of the user's."""
    return any(_has_own_text(t, part) for part in _reachable(t, value))


def _has_own_text(t: Tracer, value: Any) -> bool:
    """An outside object that has not been opened is judged as it is now. The interpreter would be right too."""
    match value:
        case forms.Outside():
            return _has_own_text(t, value.origin)
        case v.Opaque():
            return False
        case v.Unread():
            return _holds_own_text(value.target, set())
        case v.Object(is_on_heap=True):
            return needs_compiled_text(t, value)
        case v.Object() | forms.Fresh():
            return classes.defines(t, value.kind, *FORMATTING) is not None
        case v.Raised() | enum.Enum() | tuple() if classes.defines(t, v.python_type(value), *FORMATTING):
            return True
        case tuple() | frozenset():
            return any(_has_own_text(t, part) for part in value if v.is_constant(part))
    return False


def _holds_own_text(target: Any, seen: set[int]) -> bool:
    if type(target) in (int, float, str) or id(target) in seen or admission.model_of(target) is None:
        return False
    seen.add(id(target))
    if any(name in vars(base) for base in admission.users_bases(type(target)) for name in FORMATTING):
        return type(target).__module__ != "oarlock.tensor"
    items = [*target, *target.values()] if isinstance(target, dict) else target
    is_container = isinstance(items, list | tuple | set | frozenset | collections.deque)
    return is_container and any(_holds_own_text(item, seen) for item in items)


def _reachable(t: Tracer, value: Any) -> list[Any]:
    """`value`, and all the values, keys and forms of items inside it."""
    found: list[Any] = [value]
    boxes: set[Hashable] = set()
    for part in found:
        match part:
            case v.Object() if part not in boxes:
                boxes.add(part)
                found.append(t.path.state.get(v.holder_of(part), v.holder_of(part).initial))
            case v.Growing(key=(_, item)) | forms.Parts(model=v.Growing(key=(_, item))):
                found.append(item)
            case forms.Parts():
                found += [*part.parts, _without_parts(part.model)]
            case forms.OneOf():
                found += part.options
            case forms.Fresh():
                found.append(part.contents)
            case forms.Same():
                found.append(part.value)
            case v.Entries():
                found += [*part.key, *part.parts]
            case v.Text() | v.String():
                pass
            case _:
                found += v.parts_of(part)
    return found


def _without_parts(model: Any) -> Any:
    """What a form's model says by itself: its class, or its keys."""
    if isinstance(model, v.Entries):
        return model.key
    return v.with_parts(model, ()) if isinstance(model, tuple | v.Raised) else None
