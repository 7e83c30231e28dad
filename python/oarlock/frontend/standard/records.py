"""The generated methods of dataclasses and named tuples, which have no source, and `copy`."""

from __future__ import annotations

import collections
import copy
import dataclasses
import functools
import itertools
import operator
import typing
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.frontend import classes
from oarlock.frontend import values as v
from oarlock.frontend.primitives import refuse
from oarlock.frontend.table import implements, intrinsic, primitive

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer


@primitive
def _field_names(t: Tracer, record: Any, flag: str = "name") -> tuple[str, ...]:
    """The fields for which `flag` is true."""
    if not dataclasses.is_dataclass(kind := v.python_type(record)):
        t.throw(TypeError(f"a {kind.__name__} is not a dataclass instance"))
    return tuple(field.name for field in dataclasses.fields(kind) if getattr(field, flag))


@intrinsic(dataclasses.is_dataclass)
def _is_dataclass(t: Tracer, value: Any) -> bool:
    return dataclasses.is_dataclass(value if isinstance(value, type) else v.python_type(value))


def _comparison(test: Any) -> Any:
    def compare(self: Any, other: Any) -> Any:
        if type(other) is not type(self):
            return NotImplemented
        names = _field_names(self, "compare")
        return test(*[tuple([getattr(record, name) for name in names]) for record in (self, other)])

    return compare


for _name in ("__eq__", "__lt__", "__le__", "__gt__", "__ge__"):
    implements(f"generated.{_name}")(_comparison(getattr(operator, _name)))


def _derived_comparison(name: str, root: str) -> Any:
    """The method that `functools.total_ordering` makes from the class's own `root`."""
    is_opposite, is_strict = name[0] != root[0], name[1] == "t"

    def compare(self: Any, other: Any) -> Any:
        holds = getattr(self, f"__{root}__")(other)
        if holds is NotImplemented:
            return holds
        holds = not holds if is_opposite else holds
        if is_opposite and name[1] != root[1]:
            return holds
        return (holds and self != other) if is_strict else (holds or self == other)

    return compare


for _name, _root in itertools.permutations(("lt", "le", "gt", "ge"), 2):
    implements(getattr(functools, f"_{_name}_from_{_root}"))(_derived_comparison(_name, _root))


@implements(dataclasses.replace)
def _replace(record: Any, /, **changes: Any) -> Any:
    kept = {name: getattr(record, name) for name in _field_names(record, "init") if name not in changes}
    return type(record)(**kept, **changes)


@implements(dataclasses.asdict)
def _as_dict(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {name: _as_dict(getattr(value, name)) for name in _field_names(value)}
    return _mapped(_as_dict, value)


@implements(dataclasses.astuple)
def _as_tuple(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return tuple([_as_tuple(getattr(value, name)) for name in _field_names(value)])
    return _mapped(_as_tuple, value)


def _mapped(convert: Any, value: Any) -> Any:
    if type(value) is dict:
        return {key: convert(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [convert(item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return copy.deepcopy(value)


@implements("generated._replace")
def _replace_fields(self: Any, /, **changes: Any) -> Any:
    values = [changes.pop(name, value) for name, value in self._asdict().items()]
    if changes:
        raise ValueError(f"Got unexpected field names: {list(changes)!r}")
    return type(self)(*values)


@implements("generated._asdict")
def _fields_as_dict(self: Any) -> dict[str, Any]:
    return dict(zip(self._fields, self))  # noqa: B905


@implements("generated._make")
def _make(kind: Any, iterable: Any) -> Any:
    return kind(*iterable)


@implements(copy.copy)
def _copy(x: Any) -> Any:
    if isinstance(x, np.ndarray | list | dict | set | collections.deque):
        return x.copy()
    return x.__copy__() if hasattr(x, "__copy__") and not np.isscalar(x) else _with_same_attributes(x)


@primitive
def _with_same_attributes(t: Tracer, x: Any) -> Any:
    classes.bases_of(x)
    return classes.new_record(t, x.kind, classes.entries(t, x)) if isinstance(x, v.Object) else x


@intrinsic(copy.deepcopy)
def _deep_copy(t: Tracer, x: Any) -> Any:
    copies: dict[Any, Any] = {}

    def copied(value: Any) -> Any:
        value = classes.held_in(t, value)
        if isinstance(value, v.Array) and value.type.ref:
            if value.value not in copies:
                copies[value.value] = t.call(np.ndarray.copy, value)
            return copies[value.value]
        if isinstance(value, v.Object):
            return copies.get(value) or copied_object(value)
        if isinstance(value, v.Choice):
            return t.call(copy.deepcopy, value)
        classes.bases_of(value)
        is_container = isinstance(value, tuple | v.Items)
        return v.with_parts(value, map(copied, v.parts_of(value))) if is_container else value

    def copied_object(box: v.Object) -> Any:
        if isinstance(t.read(box), v.Choice):
            return t.call(copy.deepcopy, box)
        if isinstance(t.read(box), v.Growing):
            return copies.setdefault(box, t.call(_copied_items, box))
        if classes.special(t, box, "__deepcopy__"):
            t.call(refuse, "a class with its own `__deepcopy__` cannot be copied in compiled code")
        copies[box] = made = t.new_object(box.kind, v.Entries((), ()))
        made.site = box.site
        if box.kind is list:
            t.state[made] = copied(t.read(box))
        else:
            for key, value in classes.entries(t, box).items():
                classes.set_entry(t, made, key, copied(value))
        return made

    return copied(x)


def _copied_items(items: list[Any]) -> list[Any]:
    return [copy.deepcopy(item) for item in items]


@implements(functools.wraps)
def _wraps(wrapped: Any) -> Any:
    return lambda wrapper: _renamed(wrapper, wrapped.__name__)


@primitive
def _renamed(t: Tracer, function: v.Function, name: str) -> v.Function:
    function.key.name = name
    return function


@implements(typing.cast)
def _cast(typ: Any, val: Any) -> Any:
    return val
