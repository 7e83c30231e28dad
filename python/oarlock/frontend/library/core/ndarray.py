"""The NumPy functions and attributes that are one op each."""

from __future__ import annotations

import collections
import functools
import operator
from typing import Any

import numpy as np

from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.intrinsics.conversions import python_value
from oarlock.frontend.library.core import assembly
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import intrinsic
from oarlock.frontend.objects import classes, operands
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import arrays, views
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.schema import Unsupported, supported

ndarray: Any = np.ndarray


def _size_along(t: Tracer, x: v.Array, axis: int) -> Any:
    size = x.shape[axis]
    return v.Number(t.emit(arrays.dim, x.value, axis=axis), x.hints) if size is None else size


@intrinsic(ndarray.shape, np.shape)
def _shape(t: Tracer, a: Any) -> tuple[Any, ...]:
    x = operands.array(t, a)
    return tuple(_size_along(t, x, axis) for axis in range(x.rank))


@intrinsic(ndarray.ndim, np.ndim)
def _rank(t: Tracer, a: Any) -> int:
    return operands.array(t, a).rank


@intrinsic(ndarray.size)
def _size(t: Tracer, a: Any) -> Any:
    return functools.reduce(functools.partial(t.call, operator.mul), _shape(t, a) or (1,))


@intrinsic(ndarray.dtype)
def _dtype(t: Tracer, a: Any) -> np.dtype:
    return a.dtype


@intrinsic(ndarray.__len__)
def _length(t: Tracer, a: Any) -> Any:
    if not a.shape:
        t.throw(TypeError("len() of unsized object"))
    return _size_along(t, a, 0)


@intrinsic(np.result_type)
def _result_type(t: Tracer, *given: Any) -> np.dtype:
    samples = [
        x.type.python() if isinstance(x, v.Number) else x.dtype if isinstance(x, v.Array) else x
        for x in given
    ]
    return evaluate_now(t, np.result_type, *t.constant(tuple(samples), "a dtype"))


def _known_order(t: Tracer, order: Any, default: str) -> str:
    order = default if order is None else t.constant(order, "`order`")
    if order not in ("C", "F", default):
        raise Unsupported(
            f"`order={order!r}` is not supported here",
            "if the array's order is known, write it as 'C' or 'F'",
        )
    return str(order)


def _constant_nest(t: Tracer, value: Any) -> Any:
    """Nested lists and tuples of constants as real ones, or `None` if anything in them is not constant."""
    value = t.inputs.resolved(value)
    if v.python_type(value) is list and isinstance(contents := t.read(value), v.Items):
        value = contents.parts
    if isinstance(value, tuple):
        items = [_constant_nest(t, item) for item in value]
        return None if any(item is None for item in items) else items
    return value if isinstance(value, int | float | complex | str | range | np.generic) else None


@intrinsic(np.array)
def _array(
    t: Tracer, object: Any, dtype: Any = None, *, copy: Any = True, order: Any = None, ndmin: Any = 0
) -> Any:
    wanted = None if dtype is None else supported(operands.known_dtype(t, dtype))
    order, copy = _known_order(t, order, "K"), t.constant(copy, "`copy`")
    if t.constant(ndmin, "`ndmin`"):
        return t.call(assembly.with_rank, _array(t, object, wanted, copy=copy, order=order), ndmin)
    if order != "K":
        return t.call(assembly.with_order, _array(t, object, wanted, copy=copy and None), order, copy)
    is_array = isinstance(object, v.Array) and object.type.ref
    if is_array and (wanted is None or wanted == object.dtype) and not copy:
        return object.twin(object.hints, v.TensorInfo()) if object.tensor_info != v.TensorInfo() else object
    if isinstance(object, v.Object) and (method := classes.special(t, object, "__array__")):
        return t.call(assembly.from_protocol, method, wanted, copy)
    if copy is False:
        t.throw(ValueError("Unable to avoid copy while creating an array as requested."))
    if isinstance(object, np.inexact) and wanted is not None and wanted.kind in "iu":
        object = operands.array(t, object)  # Out of range, the result depends on the target's processor.
    if isinstance(object, v.Wide):
        object = t.call(np.int64 if wanted is None else wanted.type, object)
    if (nest := _constant_nest(t, object)) is not None:
        return evaluate_now(t, np.array, nest, wanted)
    if isinstance(object, v.Runtime):
        value = operands.weak(t, object)
        if isinstance(object, v.Number) or (wanted is not None and wanted != object.type.dtype):
            value = t.emit(ew.cast, value, dtype=wanted or object.type.dtype)
        return v.Array(operands.result(t, value, (), keep_rank_0=True).value, object.hints)
    if issubclass(v.public_type(object), list | tuple | range | collections.deque):
        return t.call(assembly.from_items, object, wanted)
    if object is None and wanted is not None and wanted.kind == "f":
        return evaluate_now(t, np.array, None, wanted)
    if object is None and t.calls.none_is_one_option and not issubclass(TypeError, t.path.handlers):
        # After `best = None` and a loop, only the path that skipped the loop is at fault. It is seldom taken.
        t.throw(TypeError("compiled code cannot make an array from None, which this value is on this call"))
    raise Unsupported(
        f"compiled code cannot make an array from a '{v.python_type(object).__name__}'",
    )


@intrinsic(np.asarray, np.asanyarray)
def _asarray(t: Tracer, a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    return _array(t, a, dtype, copy=copy, order=order)


@intrinsic(ndarray.astype, np.astype)
def _astype(
    t: Tracer, a: Any, dtype: Any, order: Any = "K", casting: Any = "unsafe", *, copy: Any = True
) -> v.Array:
    x, wanted = operands.array(t, a), supported(operands.known_dtype(t, dtype))
    if not t.call(np.can_cast, x.dtype, wanted, casting):
        rule = t.constant(casting, "`casting`")
        t.throw(
            TypeError(f"Cannot cast array data from {x.dtype!r} to {wanted!r} according to the rule {rule!r}")
        )
    if _known_order(t, order, "K") != "K" and x.type.ref:
        ordered = _array(t, x, wanted, copy=t.constant(copy, "`copy`") or None, order=order)
        return x if ordered is x else operands.derived(ordered.value, [x])
    if wanted == x.dtype and not t.constant(copy, "`copy`"):
        return x
    value = operands.tensor(t, x)
    return operands.result(
        t, value if wanted == x.dtype else t.emit(ew.cast, value, dtype=wanted), [x], x.type.ref
    )


@intrinsic(ndarray.copy)
def _copy(t: Tracer, a: Any, order: Any = "C") -> v.Array:
    x, order = operands.array(t, a), _known_order(t, order or "C", "K")
    if order == "F":
        return _transpose(t, _copy(t, _transpose(t, x)))
    if order == "K" or x.rank < 2:
        return _astype(t, x, x.dtype)
    return operands.derived(operands.in_c_order(t, operands.tensor(t, x)), [x])


@intrinsic(ndarray.item)
def _item(t: Tracer, a: Any, *index: Any) -> Any:
    x = operands.array(t, a)
    return python_value(t, t.call(assembly.one_element, x, index) if x.rank or index else x)


def _sizes(t: Tracer, shape: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    given = operands.as_tuple(t, shape)
    return given, tuple(operands.entry(t, size) for size in given)


@intrinsic(np.empty)
def _empty(t: Tracer, shape: Any, dtype: Any = None, order: Any = "C") -> v.Array:
    if _known_order(t, order, "C") == "F":
        return _transpose(t, _empty(t, operands.as_tuple(t, shape)[::-1], dtype))
    given, sizes = _sizes(t, shape)
    blank = t.emit(arrays.empty, shape=sizes, dtype=operands.known_dtype(t, dtype))
    return v.Array(operands.result(t, blank, (), keep_rank_0=True).value, v.hints_of(given))


@intrinsic(np.ndarray)
def _new_array(t: Tracer, shape: Any, dtype: Any = None, *, order: Any = "C") -> v.Array:
    return _empty(t, shape, dtype, order)


@intrinsic(np.broadcast_to)
def _broadcast_to(t: Tracer, array: Any, shape: Any) -> v.Array:
    given, sizes = _sizes(t, shape)
    return operands.view(t, views.broadcast_to, array, given, shape=sizes)


@intrinsic(np.reshape)
def _reshape(t: Tracer, a: Any, /, shape: Any, order: Any = "C") -> v.Array:
    if _known_order(t, order, "C") == "F":
        return _transpose(t, _reshape(t, _transpose(t, a), operands.as_tuple(t, shape)[::-1]))
    given, sizes = _sizes(t, shape)
    if not sizes and operands.is_numpy(a) and not operands.array(t, a).type.ref:
        return a
    return operands.view(t, views.reshape, a, given, shape=sizes)


@intrinsic(ndarray.reshape)
def _reshape_method(t: Tracer, a: Any, *shape: Any, order: Any = "C") -> v.Array:
    return _reshape(t, a, shape[0] if len(shape) == 1 else shape, order)


@intrinsic(np.transpose, ndarray.T)
def _transpose(t: Tracer, a: Any, axes: Any = None) -> v.Array:
    x = operands.array(t, a)
    order = tuple(reversed(range(x.rank))) if axes is None else operands.known_axes(t, axes, x.rank)
    if len(order) != x.rank:
        t.throw(ValueError("axes don't match array"))
    if not x.rank:
        return x if operands.is_numpy(a) else _array(t, x)
    return operands.view(t, views.transpose, x, axes=order)


@intrinsic(ndarray.transpose)
def _transpose_method(t: Tracer, a: Any, *axes: Any) -> v.Array:
    return _transpose(t, a, axes[0] if len(axes) == 1 else axes or None)


@intrinsic(np.moveaxis)
def _move_axes(t: Tracer, a: Any, source: Any, destination: Any) -> v.Array:
    x = operands.array(t, a)
    moved, places = (operands.known_axes(t, axes, x.rank) for axes in (source, destination))
    if len(moved) != len(places):
        t.throw(ValueError("`source` and `destination` arguments must have the same number of elements"))
    order = [axis for axis in range(x.rank) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return x if order == sorted(order) and not t.frame.is_users else _transpose(t, x, tuple(order))


@intrinsic(np.swapaxes, ndarray.swapaxes)
def _swap_axes(t: Tracer, a: Any, axis1: Any, axis2: Any) -> v.Array:
    x = operands.array(t, a)
    (first,), (second,) = (operands.known_axes(t, axis, x.rank) for axis in (axis1, axis2))
    return _transpose(t, x, tuple({first: second, second: first}.get(axis, axis) for axis in range(x.rank)))


@intrinsic(np.expand_dims)
def _expand_dims(t: Tracer, a: Any, axis: Any) -> v.Array:
    x = operands.array(t, a)
    axes = operands.known_axes(t, axis, x.rank + len(operands.as_tuple(t, axis)))
    return operands.view(t, views.expand_dims, x, axes=tuple(sorted(axes)))
