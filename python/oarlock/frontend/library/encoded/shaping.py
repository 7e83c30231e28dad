"""The shapes of times and records, and the functions that only move their elements."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import as_tuple, axis_of
from oarlock.frontend.library.encoded.conversion import as_array, counts_in
from oarlock.frontend.library.encoded.storage import (
    as_words,
    common_dtype,
    is_encoded,
    like,
    required,
    storage,
    tail,
    wrapped,
)
from oarlock.frontend.library.primitives import axes_of, concat, iota, refuse
from oarlock.frontend.model.table import TABLE, primitive
from oarlock.frontend.objects.overrides import TAKING_TUPLES, overrides
from oarlock.frontend.state.tracer import Tracer

ndarray: Any = np.ndarray


@overrides(ndarray.shape, np.shape)
@primitive
def _shape(t: Tracer, a: Any) -> tuple[Any, ...]:
    x = required(a)
    return t.call(np.shape, x.storage)[: x.rank]


@overrides(ndarray.ndim, np.ndim)
@primitive
def _rank(t: Tracer, a: Any) -> int:
    return required(a).rank


@overrides(ndarray.dtype)
@primitive
def _dtype(t: Tracer, a: Any) -> np.dtype:
    return a.dtype


@overrides(ndarray.size)
def _size(a: Any) -> int:
    return math.prod(a.shape)


@overrides(ndarray.__len__)
def _length(a: Any) -> int:
    if isinstance(a, np.void):
        return len(a.dtype.names or ())
    if a.ndim == 0:
        raise TypeError("len() of unsized object")
    return a.shape[0]


@overrides(ndarray.strides)
def _strides(a: Any) -> tuple[int, ...]:
    return storage(a).strides[: a.ndim]


def _moving(function: Any, for_records: Any) -> None:
    """Times go through `function` as integers."""

    @overrides(function)
    def override(a: Any, *args: Any, **kwargs: Any) -> Any:
        stored = storage(a)
        if "out" in kwargs or (function in (np.take, ndarray.take) and len(args) > 2):
            refuse("`out` is not supported for times or records", "assign the result to it")
        if not tail(a):
            return like(function(stored, *args, **kwargs), a)
        return for_records(a, *args, **kwargs) if isinstance(a, ndarray) else _refused(a)


def _refused(a: Any, *args: Any, **kwargs: Any) -> None:
    refuse("this function is not supported for such records", "apply it to each field")


def _by_positions(function: Any) -> Any:
    """For a function that copies: the same one moves the positions of the records."""

    def for_records(a: Any, *args: Any, **kwargs: Any) -> Any:
        positions = function(iota(a.size).reshape(a.shape), *args, **kwargs)
        chosen = _reshape(a, -1)[positions]
        return chosen if isinstance(chosen, ndarray) else chosen.copy()

    return for_records


def _reshape(a: Any, shape: Any, *sizes: Any) -> Any:
    wanted = np.broadcast_to(False, a.shape).reshape(shape, *sizes).shape  # It checks them, and works out -1.
    return like(storage(a).reshape(*wanted, *tail(a)), a)


def _ravel(a: Any) -> Any:
    return like(np.ravel(storage(a)).reshape(a.size, *tail(a)), a)


def _transpose(a: Any, *axes: Any) -> Any:
    given = axes[0] if len(axes) == 1 else axes or None
    order = tuple(range(a.ndim))[::-1] if given is None else axes_of(given, a.ndim)
    return like(storage(a).transpose(*order, a.ndim), a)


def _expand_dims(a: Any, axis: Any) -> Any:
    return like(np.expand_dims(storage(a), axes_of(axis, a.ndim + len(as_tuple(axis)))), a)


def _broadcast_to(a: Any, shape: Any) -> Any:
    return wrapped(np.broadcast_to(storage(a), (*as_tuple(shape), *tail(a))), a.dtype)


def _flip(a: Any, axis: Any = None) -> Any:
    return like(np.flip(storage(a), axes_of(axis, a.ndim)), a)


def _move_axes(a: Any, source: Any, destination: Any) -> Any:
    return like(np.moveaxis(storage(a), axes_of(source, a.ndim), axes_of(destination, a.ndim)), a)


def _swap_axes(a: Any, axis1: Any, axis2: Any) -> Any:
    return like(np.swapaxes(storage(a), axis_of(axis1, a.ndim), axis_of(axis2, a.ndim)), a)


for _for_records, _functions in (
    (_reshape, (np.reshape, ndarray.reshape)),
    (_ravel, (np.ravel, ndarray.ravel)),
    (_transpose, (np.transpose, ndarray.transpose)),
    (_expand_dims, (np.expand_dims,)),
    (_broadcast_to, (np.broadcast_to,)),
    (_flip, (np.flip,)),
    (_move_axes, (np.moveaxis,)),
    (_swap_axes, (np.swapaxes, ndarray.swapaxes)),
    (_refused, (np.lib.stride_tricks.sliding_window_view,)),
):
    for _function in _functions:
        _moving(_function, _for_records)

for _function in (
    *(np.roll, np.repeat, ndarray.repeat, np.tile, np.take, ndarray.take, np.take_along_axis),
    *(np.delete, ndarray.flatten),
):
    _moving(_function, _by_positions(_function))


@overrides(ndarray.T)
def _transposed(a: Any) -> Any:
    return a.transpose()


@overrides(np.ascontiguousarray, dtype_at=1)
def _contiguous(a: Any, dtype: Any = None) -> Any:
    x = np.array(a, dtype, copy=None, ndmin=1)
    return like(np.ascontiguousarray(storage(x)), x) if is_encoded(x) else np.ascontiguousarray(x)


def _in_dtype(value: Any, dtype: np.dtype) -> Any:
    """The storage of `value` as an array of `dtype`, for reading."""
    if dtype.kind in "mM":
        return counts_in(value, dtype)
    return as_words(storage(value if is_encoded(value) and value.dtype == dtype else value.astype(dtype)))


def _of_dtype(stored: Any, dtype: np.dtype) -> Any:
    return wrapped(stored if dtype.kind in "mM" else stored.view(np.uint8), dtype)


@overrides(concat)
def _concat(parts: tuple[Any, ...], axis: int) -> Any:
    arrays = [np.asarray(part) for part in parts]
    dtype = common_dtype(*arrays)
    return _of_dtype(concat(tuple([_in_dtype(part, dtype) for part in arrays]), axis), dtype)


@overrides(np.where)
def _where(condition: Any, x: Any, y: Any, /) -> Any:
    if is_encoded(condition):
        return np.where(condition.astype(bool), x, y)
    x, y = as_array(x), as_array(y)
    dtype, mask = common_dtype(x, y), np.asarray(condition)
    mask = mask if dtype.kind in "mM" else mask[..., None]
    return _of_dtype(np.where(mask, _in_dtype(x, dtype), _in_dtype(y, dtype)), dtype)


@primitive
def _general_code(t: Tracer, function: Any) -> Any:
    return TABLE[function].function


def _as_it_stands(function: Any, dtype_at: int | None = None) -> None:
    """For a function whose code in the library leaves all work on an element to other functions."""

    @overrides(function, dtype_at=dtype_at)
    def override(*args: Any, **kwargs: Any) -> Any:
        if function in _KEEPING_CLASSES and any(isinstance(x, np.recarray) for x in args):
            refuse("this function is not supported for a `recarray`", "call it on `np.asarray` of the array")
        if function is np.lexsort and is_encoded(args[0]) and args[0].ndim < 2:
            refuse("`np.lexsort` needs a tuple of keys for times or records")
        return _general_code(function)(*args, **kwargs)


_KEEPING_CLASSES = (
    np.insert,
    np.split,
    np.array_split,
    np.atleast_1d,
    np.atleast_2d,
    np.squeeze,
    ndarray.squeeze,
)

for _function in (
    *(ndarray.itemsize, ndarray.nbytes, np.size, np.concatenate, np.stack, np.vstack, np.hstack, np.append),
    *(np.copy, np.diff, np.ptp, np.lexsort, np.flipud, np.fliplr, *_KEEPING_CLASSES),
):
    _as_it_stands(_function)
_as_it_stands(np.fromiter, dtype_at=1)
TAKING_TUPLES.update([concat, np.lexsort])
