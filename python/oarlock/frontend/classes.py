"""Python's object model: finding attributes in classes, and reading objects' contents."""

from __future__ import annotations

import collections
import copy
import io
import logging
import types
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.frontend import columns, flow, table
from oarlock.frontend import values as v
from oarlock.frontend.limits import ENTRIES_PER_STEP
from oarlock.runtime.signatures import Source
from oarlock.tensor import Tensor
from oarlock_dialect.ops import effects
from oarlock_dialect.schema import Unsupported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer

MISSING = v.UNBOUND
_IMMUTABLE_TYPE = 1 << 8


def bases_of(value: Any) -> Sequence[type]:
    """The classes in which to look. NumPy scalars and tensors share the array's methods."""
    kind = v.python_type(value)
    if isinstance(value, v.Opaque):
        fix = "use it outside the compiled function, and pass the result in"
        if issubclass(kind, dict | list | set):
            fix = f"pass `{'dict' if issubclass(kind, dict) else 'list'}({value.source})`"
        raise Unsupported(
            f"`{value.source}` has the type {kind.__name__}, which compiled code cannot use: it may have effects or hidden state",
            "use `print`" if issubclass(kind, io.TextIOBase | logging.Logger) else fix,
        )
    if kind is Tensor:
        return Tensor, np.ndarray, object
    bases = (np.ndarray, *kind.__mro__) if issubclass(kind, np.generic) else kind.__mro__
    return (Tensor, *bases) if may_be_tensor(value) else bases


def may_be_tensor(value: Any) -> bool:
    return isinstance(value, v.Array) and value.mark.either


def class_attribute(t: Tracer, bases: Sequence[type], name: str) -> Any:
    """The first definition of `name` in `bases`, not yet bound. Classes that can change are guarded."""
    for base in bases:
        if base is Tensor:
            found = Tensor.COMPILED_MEMBERS.get(name, MISSING)
        elif base.__flags__ & _IMMUTABLE_TYPE or base.__module__.partition(".")[0] in ("oarlock", "numpy"):
            found = vars(base).get(name, MISSING)
        elif _is_generated(base, name):
            found = table.TABLE[f"generated.{name}"].function
            found = classmethod(found) if name == "_make" else found
        else:
            found = t.read(t.inputs.attribute_of(base, name))
        if found is not MISSING:
            return found
    real = getattr(bases[0], "__stands_for__", None) if bases else None
    if real and name != "__iter__" and any(name in vars(base) for base in real.__mro__[:-1]):
        raise Unsupported(f"`{name}` of this {real.__name__} is not supported", "use a list or a plain dict")
    return MISSING


def _is_generated(base: type, name: str) -> bool:
    """Whether the method is one that `dataclass` or `namedtuple` wrote."""
    if f"generated.{name}" not in table.TABLE:
        return False
    found = vars(base).get(name)
    code = getattr(getattr(found, "__func__", found), "__code__", None)
    return code is not None and code.co_filename in ("<string>", collections.__file__)


def bound(t: Tracer, found: Any, instance: Any, kind: type) -> Any:
    """What a class attribute gives through `instance`, which is `MISSING` when it is read from the class."""
    if isinstance(found, staticmethod | classmethod):
        function = function_in(t, found.__func__)
        return function if isinstance(found, staticmethod) else v.Method(None, (function, kind))
    is_method = isinstance(
        found, v.Function | types.FunctionType | types.MethodDescriptorType | types.WrapperDescriptorType
    )
    return v.Method(None, (found, instance)) if is_method and instance is not MISSING else found


def function_in(t: Tracer, function: Any) -> Any:
    """A function that an immutable wrapper, such as a `property`, holds."""
    return t.inputs.load(Source.root(function), function)


def special(t: Tracer, value: Any, name: str) -> Any:
    """The bound special method `name`, or `None` if the value's type has none of its own."""
    # From Python 3.12, `NoneType` has copies of `object`'s comparisons.
    bare = (
        (object, type(None))
        if name in ("__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__ne__")
        else (object,)
    )
    found = class_attribute(t, [base for base in bases_of(value) if base not in bare], name)
    return None if found is MISSING or found is None else bound(t, found, value, v.python_type(value))


def entries(t: Tracer, box: v.Object) -> dict[Any, Any]:
    """All that a dict or an instance holds."""
    t.inputs.note_keys(box)
    return {key: held_in(t, value) for key, value in t.read(box).as_dict().items()}


def entry(t: Tracer, box: v.Object, key: Any) -> Any:
    found = t.read(box).as_dict().get(key, MISSING)
    if found is MISSING:
        t.inputs.note_missing(box, key)
    return held_in(t, found)


def held_in(t: Tracer, entry: Any) -> Any:
    """The value that an entry of a dict or an instance stands for."""
    if isinstance(entry, v.Choice) and any(isinstance(x, v.Cell) for x in entry.options.values()):
        return flow.split(t, entry, lambda option: held_in(t, option))
    return (
        columns.item_at(t, entry.parts[0], 0)
        if isinstance(entry, v.Cell)
        else flow.narrowed(t, t.inputs.resolved(entry))
    )


def set_entry(t: Tracer, box: v.Object, key: Any, value: Any) -> None:
    """With `MISSING` for `value`, remove the entry."""
    changed = dict(t.read(box).as_dict())
    t.step(len(changed) // ENTRIES_PER_STEP)
    if value is MISSING:
        t.inputs.note_keys(box)  # The order of the keys is handed back too.
        del changed[key]
    elif isinstance(held := changed.get(key, MISSING), v.Cell):
        return columns.write_item(t, effects.list_set, held.parts[0], 0, value)
    elif t.inputs.is_loaded_as(held, value):  # As after `self.array += 1`.
        return
    elif (hint := columns.cell_hint(box, key)) and t.hints.wants(hint):
        changed[key] = v.Cell(None, (columns.grown(t, v.Items(hint, (value,))),))
    else:
        changed[key] = value
    t.assign(box, v.Entries.of(changed))


def new_record(t: Tracer, kind: type, attributes: Mapping[str, Any]) -> v.Object:
    made = t.new_object(kind, v.Entries((), ()))
    for name, value in attributes.items():
        set_entry(t, made, name, value)
    return made


def snapshot(t: Tracer, value: Any, around: tuple[v.Object, ...] = ()) -> Any:
    """`value` as it is now, for text that will be formatted later."""
    value = held_in(t, value) if isinstance(value, v.Cell) else t.inputs.opened(value)
    if isinstance(value, v.Array) and value.type.ref:
        return v.Array(t.call(np.ndarray.copy, value).value, mark=value.mark)
    if isinstance(value, v.Object) and value not in around:
        t.inputs.note_keys(value)
        if isinstance(t.read(value), v.Growing):
            contents = t.read(t.call(copy.deepcopy, value))
        else:
            contents = snapshot(t, t.read(value), (*around, value))
        return v.Frozen((value.kind, None if value.kind in (list, dict) else value.source), (contents,))
    if isinstance(value, v.Choice):
        return flow.split(t, value, lambda option: snapshot(t, option, around))
    if isinstance(value, v.Growing):  # One option of what a list holds.
        return snapshot(t, t.new_object(list, value)).parts[0]
    if isinstance(value, tuple | v.Items | v.Entries):
        return v.with_parts(value, [snapshot(t, part, around) for part in v.parts_of(value)])
    return value
