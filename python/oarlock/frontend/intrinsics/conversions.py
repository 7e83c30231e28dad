"""Builtins that convert values, ask for their types, or wrap them lazily."""

from __future__ import annotations

import abc
import enum
import functools
import operator
import types
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.integers import exact
from oarlock.frontend.intrinsics import wide_integers
from oarlock.frontend.intrinsics.text import has_characters
from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import intrinsic
from oarlock.frontend.objects import classes, iteration, operands
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.releases import BEFORE_2_2, BEFORE_2_4
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.signatures import Source
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.python_numbers import item
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import ELEMENT_NAMES, PYTHON_NUMBERS


def python_number(t: Tracer, value: v.Array) -> v.Number:
    """`value.item()`, for rank 0."""
    return v.Number(t.emit(item, operands.tensor(t, value)), value.hints)


def python_value(t: Tracer, value: v.Array) -> Any:
    """As `python_number`, but any uint64 stays whole. The code for random numbers never needs that."""
    if value.dtype == np.uint64 and not t.frame.rules and not _is_in_random_numbers(t):
        return exact.from_unsigned(v.Array(operands.tensor(t, value), value.hints))
    return python_number(t, value)


def _is_in_random_numbers(t: Tracer) -> bool:
    return (
        not t.frame.is_users
        and t.frame.depth > 0
        and ".library.random." in t.frame.code.namespace["__name__"]
    )


@intrinsic(bool, operator.truth)
def _truth(t: Tracer, value: Any) -> Any:
    if v.is_constant(value) or isinstance(value, tuple):
        if not (isinstance(value, tuple | enum.Enum) and classes.defines(t, type(value), "__bool__")):
            return bool(value)
    if isinstance(value, v.Array) and value.dtype == np.uint64 and not value.rank:
        value = exact.from_unsigned(v.Array(operands.tensor(t, value), value.hints))
    if isinstance(value, v.Wide):
        return t.call(operator.ne, value, 0)
    if isinstance(value, v.Array):
        return _truth(t, python_number(t, value)) if not value.rank else t.call(_truth_of_array, value)
    if isinstance(value, v.Number):
        return value if value.type.python is bool else t.call(operator.ne, value, 0)
    if isinstance(value, v.Text):
        return has_characters(t, value)
    is_instance = isinstance(value, v.Object | v.Opaque | v.Raised | tuple | enum.Enum)
    if is_instance and (method := classes.special(t, value, "__bool__")):
        return t.call(_checked_result, t.call(method), bool, "__bool__")
    return True if classes.special(t, value, "__len__") is None else t.truth(t.call(len, value))


def _checked_result(result: Any, kind: type, method: str) -> Any:
    if not isinstance(result, kind):
        raise TypeError(f"{method} should return {kind.__name__}, returned {type(result).__name__}")
    return kind(result)


def _truth_of_array(x: Any) -> bool:
    if x.size == 0:
        if BEFORE_2_2:
            return False
        raise ValueError(
            "The truth value of an empty array is ambiguous. Use `array.size > 0` to check that an array is not empty."
        )
    if x.size > 1:
        raise ValueError(
            "The truth value of an array with more than one element is ambiguous. Use a.any() or a.all()"
        )
    return bool(x[(0,) * x.ndim])


def only_element(x: Any, error: type[Exception]) -> Any:
    """Before NumPy 2.4, an array of one element can stand for a scalar."""
    if x.size != 1:
        raise error("only length-1 arrays can be converted to Python scalars")
    return x[(0,) * x.ndim]


def _convert(kind: type, t: Tracer, value: Any) -> Any:
    if isinstance(value, v.Array):
        if value.rank and BEFORE_2_4:
            value = t.call(only_element, value, TypeError)
        elif value.rank:
            t.throw(TypeError("only 0-dimensional arrays can be converted to Python scalars"))
        value = python_value(t, value) if kind is int else python_number(t, t.call(np.float64, value))
    if isinstance(value, v.Wide):
        return value if kind is int else t.call(wide_integers.rounded, value)[0]
    if not isinstance(value, v.Number):
        return _by_method(
            t,
            value,
            f"__{kind.__name__}__",
            f"{kind.__name__}() argument must be a string or a real number, not '{{}}'",
        )
    if value.type.python is complex:
        t.throw(TypeError(f"{kind.__name__}() argument must be a string or a real number, not 'complex'"))
    if value.type.python is kind:
        return value
    return v.Number(t.emit(item, t.emit(ew.cast, value.value, dtype=PYTHON_NUMBERS[kind].dtype)), value.hints)


def _by_method(t: Tracer, value: Any, name: str, complaint: str) -> Any:
    if isinstance(value, v.Text):
        raise Unsupported(
            "text that is formatted at run time can be printed, raised or returned, but not read"
        )
    if isinstance(value, v.Object | v.Opaque | tuple | enum.Enum):
        kind = float if name == "__float__" else int
        if method := classes.special(t, value, name):
            return t.call(_checked_result, t.call(method), kind, name)
        if classes.special(t, value, "__index__"):
            return t.call(kind, t.call(operator.index, value))
    t.throw(TypeError(complaint.format(v.python_type(value).__name__)))


intrinsic(int)(functools.partial(_convert, int))
intrinsic(float)(functools.partial(_convert, float))


@intrinsic(operator.index)
def _index(t: Tracer, value: Any) -> Any:
    if v.is_constant(value):
        return evaluate_now(t, operator.index, value)
    if isinstance(value, v.Wide):
        return exact.narrowed(t, value)
    if (
        isinstance(value, v.Runtime)
        and not value.type.shape
        and value.type.dtype.kind in ("ib" if isinstance(value, v.Number) else "iu")
    ):
        return python_number(t, value) if isinstance(value, v.Array) else _convert(int, t, value)
    return _by_method(t, value, "__index__", "'{}' object cannot be interpreted as an integer")


def _numpy_scalar(kind: type, t: Tracer, value: Any) -> Any:
    if isinstance(value, v.Wide):
        return exact.as_scalar(t, value, np.dtype(kind))
    if not (operands.is_number(value) or operands.is_numpy(value)) or operands.array(t, value).rank:
        return t.call(np.asarray, value, kind)
    return operands.derived(t.emit(ew.cast, operands.weak(t, value), dtype=np.dtype(kind)), [value])


for _dtype in ELEMENT_NAMES:
    intrinsic(_dtype.type)(functools.partial(_numpy_scalar, _dtype.type))


@intrinsic(type)
def _type(t: Tracer, value: Any) -> type:
    kind = v.public_type(value)
    if t.frame.is_users and (is_stand_in(kind) or _is_librarys_generator(value)):
        raise Unsupported("the type of this iterator or helper object is not known in compiled code")
    return kind


def _is_librarys_generator(value: Any) -> bool:
    """Whether it stands for an iterator of another type, such as a `map`."""
    return v.python_type(value) is types.GeneratorType and value.key.kind.code.trusted


@intrinsic(isinstance)
def _isinstance(t: Tracer, value: Any, kinds: Any) -> Any:
    if isinstance(value, v.Opaque) and (
        type(value.target) in weakref.ProxyTypes
        or classes.defines(t, type(value.target), "__class__", "__getattribute__")
    ):
        classes.bases_of(value)
    is_instance = _issubclass(t, v.public_type(value), kinds)
    if _is_librarys_generator(value) and any(
        x is not Iterator and issubclass(x, Iterator) for x in _listed(kinds)
    ):
        _type(t, value)
    if not is_instance and isinstance(value, v.Object | v.Opaque) and any(map(_is_protocol, _listed(kinds))):
        raise Unsupported(
            "an instance's own attributes may satisfy a protocol, which compiled code cannot test",
            "test for each member of the protocol with `hasattr`",
        )
    return is_instance


@intrinsic(issubclass)
def _issubclass(t: Tracer, kind: Any, kinds: Any) -> Any:
    for given in v.contained((kind, kinds)):
        if isinstance(given, v.Opaque):
            classes.bases_of(given)
    kind, kinds = t.constant((kind, kinds), "a class")
    for other in _listed(kinds):
        if _is_protocol(other) and any(not callable(getattr(other, x, None)) for x in other.__annotations__):
            raise Unsupported(
                f"the protocol `{other.__name__}` has data members, which compiled code cannot test"
            )
    answer = evaluate_now(t, issubclass, kind, kinds)
    abstract = [other for other in _listed(kinds) if isinstance(other, abc.ABCMeta)]
    if not answer and abstract and t.frame.is_users and any(map(admission.users_bases, (kind, *abstract))):
        for other in abstract:  # `register` can make it a subclass later.
            t.outside.guard("identical", Source.root(kind).result_of(other.__subclasscheck__), False)
    return answer


def _listed(kinds: Any) -> list[Any]:
    """The classes in the second argument of `isinstance`."""
    parts = kinds.__args__ if isinstance(kinds, types.UnionType) else kinds
    return [kind for part in parts for kind in _listed(part)] if isinstance(parts, tuple) else [kinds]


def _is_protocol(kind: Any) -> bool:
    return isinstance(kind, type) and vars(kind).get("_is_protocol", False)


@intrinsic(callable)
def _callable(t: Tracer, value: Any) -> bool:
    if isinstance(value, v.Object):
        return classes.special(t, value, "__call__") is not None
    if isinstance(value, v.Opaque):
        return callable(value.target)
    return isinstance(value, v.Function | v.Method | v.Partial) or callable(value)


@intrinsic(range)
def _range(t: Tracer, first: Any, stop: Any = None, step: Any = 1) -> Any:
    bounds = tuple(
        t.call(operator.index, x) for x in ((0, first, step) if stop is None else (first, stop, step))
    )
    t.call(_check_step, bounds[2])
    return v.Range(None, bounds)


def _check_step(step: int) -> None:
    if step == 0:
        raise ValueError("range() arg 3 must not be zero")


@intrinsic(slice)
def _slice(t: Tracer, *bounds: Any) -> slice:
    return slice(*bounds)


@intrinsic(enumerate)
def _enumerate(t: Tracer, iterable: Any, start: Any = 0) -> v.Iteration:
    return iteration.new_iterator(t, enumerate, (iterable, t.call(operator.index, start)))


@intrinsic(zip)
def _zip(t: Tracer, *iterables: Any, strict: Any = False) -> Any:
    return (
        iteration.new_iterator(t, zip, iterables, bool(t.constant(strict, "`strict`"))) if iterables else ()
    )


@intrinsic(reversed)
def _reversed(t: Tracer, sequence: Any) -> v.Iteration:
    if isinstance(sequence, v.Iteration):
        t.throw(TypeError(f"'{v.python_type(sequence).__name__}' object is not reversible"))
    is_list = v.python_type(sequence) is list  # It may grow before the iterator is used.
    return iteration.new_iterator(t, reversed, (sequence, t.call(len, sequence)) if is_list else (sequence,))


@intrinsic(functools.partial, keeps_choices=True)
def _partial(t: Tracer, function: Any, /, *args: Any, **kwargs: Any) -> v.Partial:
    return v.Partial(None, (function, args, t.new_dict(kwargs)))


@intrinsic(super)
def _super(t: Tracer, kind: Any, instance: Any) -> v.Super:
    if not issubclass(instance if isinstance(instance, type) else v.python_type(instance), kind):
        t.throw(TypeError("super(type, obj): obj must be an instance or subtype of type"))
    return v.Super(kind, (instance,))
