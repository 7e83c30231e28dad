"""The generated methods of dataclasses and named tuples, which have no source, and `copy`."""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
import operator
import sys
import typing
from typing import Any

from oarlock.frontend.intrinsics.identity_tests import is_surely
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import implements, intrinsic, primitive
from oarlock.frontend.objects import classes
from oarlock.frontend.state.tracer import Tracer


@primitive
def _field_names(t: Tracer, record: Any, flag: str = "name") -> tuple[str, ...]:
    """The fields for which `flag` is true."""
    if not dataclasses.is_dataclass(kind := v.python_type(record)):
        t.throw(TypeError(f"a {kind.__name__} is not a dataclass instance"))
    return tuple(field.name for field in dataclasses.fields(kind) if getattr(field, flag))


@intrinsic(dataclasses.is_dataclass)
def _is_dataclass(t: Tracer, value: Any) -> bool:
    return dataclasses.is_dataclass(value if isinstance(value, type) else v.python_type(value))


def compared_fields(record: Any) -> tuple[Any, ...]:
    return tuple([getattr(record, name) for name in _field_names(record, "compare")])


def _comparison(test: Any) -> Any:
    def compare(self: Any, other: Any) -> Any:
        if type(other) is not type(self):
            return NotImplemented
        return test(compared_fields(self), compared_fields(other))

    return compare


def _equal_field_by_field(self: Any, other: Any) -> Any:
    """From Python 3.13 no tuples are compared, so a NaN or an array that both hold does not count as equal."""
    if is_surely(self, other):
        return True
    if type(other) is not type(self):
        return NotImplemented
    verdict = True
    for name in _field_names(self, "compare"):
        verdict = verdict and getattr(self, name) == getattr(other, name)
    return verdict


_less = implements("generated.__lt__")(_comparison(operator.lt))
for _name in ("__le__", "__gt__", "__ge__"):
    implements(f"generated.{_name}")(_comparison(getattr(operator, _name)))
implements("generated.__eq__")(
    _equal_field_by_field if sys.version_info >= (3, 13) else _comparison(operator.eq)
)


@primitive
def is_ordered_by_fields(t: Tracer, kind: type) -> bool:
    """Whether the class has the `<` that `order=True` writes."""
    return dataclasses.is_dataclass(kind) and classes.class_attribute(t, kind.__mro__, "__lt__") is _less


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
