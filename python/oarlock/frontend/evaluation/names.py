"""Reading and binding names, and assigning to any target."""

from __future__ import annotations

import builtins
import operator
from typing import Any

import gast

from oarlock.frontend.control import flow
from oarlock.frontend.model import values as v
from oarlock.frontend.state.frames import Frame
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported


def _variable(frame: Frame, name: str) -> v.Variable | None:
    return None if name in frame.code.definition.globals else frame.scope.find(name)


def load(t: Tracer, name: str) -> Any:
    frame = t.path.frame
    code = frame.code
    if (variable := _variable(frame, name)) is not None:
        value = t.read(variable)
        if value is not v.UNBOUND and type(value) is not v.Choice:
            return value
        return flow.bound_value(t, value, lambda: t.throw(_unbound(name, name in code.definition.locals)))
    if code.trusted:
        return t.adopt(code.namespace[name] if name in code.namespace else getattr(builtins, name))

    def builtin() -> Any:
        found = t.read(t.inputs.entry_of(vars(builtins), name))
        return flow.bound_value(t, found, lambda: t.throw(NameError(f"name '{name}' is not defined")))

    return flow.bound_value(t, t.read(t.inputs.entry_of(code.namespace, name)), builtin)


def _unbound(name: str, is_local: bool) -> NameError:
    kind, word = (UnboundLocalError, "local") if is_local else (NameError, "free")
    return kind(f"cannot access {word} variable '{name}' where it is not associated with a value")


def call_as_written(t: Tracer, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """An operator or a call in the source, to which the function's own rules apply if it has any."""
    if (frame := t.path.frame).rules and frame.is_users:
        return frame.rules.call(t, function, args, kwargs)
    return t.call(function, *args, **kwargs)


def bind(t: Tracer, name: str, value: Any) -> None:
    frame = t.path.frame
    t.assign(_variable(frame, name) or t.inputs.entry_of(frame.code.namespace, name), value)


def assign(t: Tracer, target: Any, value: Any, evaluate: Any) -> None:
    match target:
        case gast.Name():
            bind(t, target.id, value)
        case gast.Attribute():
            t.call(setattr, evaluate(t, target.value), t.frame.code.definition.mangled(target.attr), value)
        case gast.Subscript():
            call_as_written(t, operator.setitem, evaluate(t, target.value), evaluate(t, target.slice), value)
        case gast.Tuple() | gast.List():
            starred = next((k for k, part in enumerate(target.elts) if isinstance(part, gast.Starred)), None)
            for part, item in zip(target.elts, unpack(t, value, len(target.elts), starred), strict=True):
                assign(t, part.value if isinstance(part, gast.Starred) else part, item, evaluate)
        case _:
            raise Unsupported("this assignment target is not supported")


def unpack(t: Tracer, value: Any, count: int, starred: int | None) -> tuple[Any, ...]:
    if isinstance(value, v.Choice):
        return flow.split(t, value, lambda option: unpack(t, option, count, starred))
    if isinstance(value, tuple) and starred is None and len(value) == count:
        return value
    indexable = (
        isinstance(value, tuple)
        or (isinstance(value, v.Array) and value.rank)
        or v.public_type(value) in (list, tuple)
    )
    items = value if indexable else t.call(list, value)
    length = t.call(_checked_length, items, count - (starred is not None), starred is not None)
    if starred is None:
        return tuple(t.call(operator.getitem, items, k) for k in range(count))
    after = count - starred - 1
    middle = t.call(
        list, t.call(operator.getitem, items, slice(starred, t.call(operator.sub, length, after)))
    )
    ends = [
        [t.call(operator.getitem, items, k) for k in positions]
        for positions in (range(starred), range(-after, 0))
    ]
    return (*ends[0], middle, *ends[1])


def _checked_length(items: Any, wanted: int, at_least: bool) -> int:
    if len(items) < wanted:
        raise ValueError(
            f"not enough values to unpack (expected {'at least ' * at_least}{wanted}, got {len(items)})"
        )
    if len(items) > wanted and not at_least:
        raise ValueError(f"too many values to unpack (expected {wanted})")
    return len(items)
