"""Small steps that many of NumPy's functions share."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from oarlock.frontend.intrinsics.conversions import python_number
from oarlock.frontend.library.primitives import apply, refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import primitive
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import views

# The most used steps are primitives, which trace many times faster than library code.


@primitive
def axis_of(t: Tracer, axis: Any, rank: int) -> int:
    return operands.known_axes(t, (axis,), rank)[0]


@primitive
def along(t: Tracer, axis: int, index: Any) -> tuple[Any, ...]:
    """The index that applies `index` to one axis."""
    return (*(slice(None),) * axis, index)


@primitive
def lined_up(t: Tracer, vector: Any, axis: int, rank: int) -> Any:
    """A vector, set to broadcast along `axis`."""
    added = tuple(range(1, rank - axis))
    return operands.view(t, views.expand_dims, vector, axes=added) if added else vector


@primitive
def count_along(t: Tracer, x: Any, axis: Any) -> Any:
    """How many elements one axis has, or several, or with `None` all."""
    shape = t.call(np.shape, x)
    sizes = shape if axis is None else [shape[k] for k in operands.known_axes(t, axis, len(shape))]
    return functools.reduce(functools.partial(t.call, operator.mul), sizes or (1,))


@primitive
def other_sizes(t: Tracer, x: Any, axes: tuple[int, ...]) -> tuple[Any, ...]:
    """The shape without `axes`."""
    return tuple(size for axis, size in enumerate(t.call(np.shape, x)) if axis not in axes)


def stored_value(t: Tracer, value: Any, dtype: np.dtype, checked: bool) -> v.Array:
    """An array wraps when it is stored. A Python number must fit, and so must a scalar in a signed array."""
    if operands.is_numpy(value):
        value = operands.array(t, value)
        if value.type.ref or not checked or dtype.kind != "i" or np.can_cast(value.dtype, dtype):
            return value
        value = python_number(t, t.call(np.real, value))
    if isinstance(value, v.Wide) or (type(value) is int and abs(value) >= 2**63):
        return operands.array(t, t.call(dtype.type, value))
    return (
        v.Array(t.emit(ew.cast, t.ssa(value), dtype=dtype))
        if operands.is_number(value)
        else t.call(np.asarray, value, dtype)
    )


@primitive
def as_element(t: Tracer, value: Any, dtype: np.dtype) -> v.Array:
    """`value` as a scalar, converted and checked as by `x[0] = value`."""
    stored = stored_value(t, value, dtype, checked=True)
    if stored.rank:
        t.throw(ValueError("setting an array element with a sequence."))
    return operands.result(t, t.emit(ew.cast, operands.tensor(t, stored), dtype=dtype), [value])


@primitive
def is_array(t: Tracer, value: Any) -> bool:
    """Whether it is an `ndarray` or a `Tensor`, for which `isinstance` would say no."""
    return isinstance(value, v.Array) and bool(value.type.ref)


def as_tuple(given: Any) -> tuple[Any, ...]:
    return (given,) if is_scalar(given) else tuple(given)


def is_scalar(value: Any) -> bool:
    if is_array(value) or isinstance(value, np.ndarray):  # The second is for times and records.
        return value.ndim == 0
    return not isinstance(value, tuple | list | range)


def is_weak(value: Any) -> bool:
    """Whether it is a Python number, which takes the dtype of the arrays that it meets."""
    return type(value) in (int, float, complex)


def array_like(value: Any) -> Any:
    """An array for a sequence. A number stays what it is, and so promotes as it would."""
    return value if is_scalar(value) else np.asarray(value)


def flat_or_along(a: Any, axis: Any) -> tuple[Any, int]:
    """The array and the axis to work along, for a function in which `axis=None` flattens."""
    if axis is None:
        return np.reshape(a, -1), 0
    return np.atleast_1d(a), axis_of(axis, max(np.ndim(a), 1))


def joint_shape(first: tuple[int, ...], second: tuple[int, ...], error: Any = ValueError) -> tuple[int, ...]:
    """`np.broadcast_shapes`, for sizes that may be known only at run time."""
    if not (first and second):
        return first + second
    mine, theirs = first[-1], second[-1]
    if (mine != theirs) & (mine != 1) & (theirs != 1):
        raise error("shape mismatch: arrays could not be broadcast together")
    return *joint_shape(first[:-1], second[:-1], error), theirs if mine == 1 else mine


def inexact(a: Any) -> Any:
    x = np.asarray(a)
    return x if x.dtype.kind in "fc" else x.astype(np.float64)


def conjugated(a: Any) -> Any:
    x = np.asarray(a)
    return np.conj(x) if x.dtype.kind == "c" else x


def widened(x: Any) -> Any:
    """NumPy accumulates float16 in float32."""
    return x.astype(np.float32) if x.dtype == np.float16 else x


def ordered_like(result: Any, model: Any) -> Any:
    """For a result that NumPy lays out in memory in the order of `model`."""
    return apply("ordered_like", result, model) if result.ndim > 1 and np.ndim(model) > 1 else result


def unordered(result: Any) -> Any:
    """For a result that NumPy may not lay out in C order, whatever the order of the operands."""
    return ordered_like(result, result.T)


def require_real(x: Any, name: str) -> None:
    if x.dtype.kind == "c":
        refuse(f"`{name}` does not support complex numbers")


def require_cast(source: np.dtype, target: Any, casting: Any) -> None:
    if not np.can_cast(source, target, casting):
        raise TypeError(
            f"Cannot cast array data from {source!r} to {np.dtype(target)!r} according to the rule {casting!r}"
        )


def require_safe_cast(given: Any, dtype: Any) -> None:
    """NumPy checks only arrays. It converts numbers and lists one by one."""
    if is_array(given):
        require_cast(given.dtype, dtype, "safe")


def as_mask(where: Any) -> Any:
    require_safe_cast(where, bool)
    return np.asarray(where, bool)


def require_writable(x: Any) -> None:
    """For a function that raises on a read-only array even when it has nothing to store."""
    x[None][:0] = 0


def into(out: Any, value: Any) -> Any:
    """`value`, or `out` once it holds `value`."""
    if out is None:
        return value
    if not is_array(out):
        raise TypeError("output must be an array")
    if not np.can_cast(value.dtype, out.dtype, "same_kind"):
        refuse(f"an `out` of {out.dtype} is not supported for a result of {value.dtype}")
    if out.shape != value.shape:
        raise ValueError("output array has the wrong shape")
    out[...] = value
    return out


def flagged(items: Any, flags: Any) -> Any:
    """`items[flags]`, for two vectors of one length."""
    count = int(flags.sum())
    # Every iteration stores and only some advance, which needs one spare place and no branch.
    kept, found = np.empty(count + 1, items.dtype), 0
    for position in range(len(flags)):
        kept[found] = items[position]
        found += int(flags[position])
    return kept[:count]
