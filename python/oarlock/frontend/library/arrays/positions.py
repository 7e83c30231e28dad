"""Functions that find the positions of elements, or read and write at them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    array_like,
    as_tuple,
    axis_of,
    flagged,
    flat_or_along,
    into,
    is_array,
    lined_up,
    require_cast,
    require_safe_cast,
    require_writable,
)
from oarlock.frontend.library.core.selection import unravelled
from oarlock.frontend.library.primitives import apply, iota, known, refuse, take
from oarlock.frontend.model.table import implements


@implements(np.flatnonzero)
def _flat_nonzero(a: Any) -> Any:
    flags = np.asarray(a, bool).reshape(-1)
    return flagged(iota(len(flags)), flags)


def _coordinates(flat: Any, sizes: tuple[int, ...]) -> tuple[Any, ...]:
    """NumPy gives them as the columns of one array, so each has gaps. Ours are packed, which is much quicker."""
    if len(sizes) <= 1 or not is_array(flat):
        return unravelled(flat, sizes)
    vectors = [apply("ordered_like", x, x) for x in unravelled(flat.reshape(-1), sizes)]
    # Each is a view, so that a copy of it is not made from the marked vector itself.
    return tuple([x.reshape(flat.shape) for x in vectors])


@implements(np.nonzero, np.ndarray.nonzero)
def _nonzero(a: Any) -> tuple[Any, ...]:
    shape, flat = np.shape(a), np.flatnonzero(a)
    if len(shape) == 0:
        raise ValueError(
            "Calling nonzero on 0d arrays is not allowed. Use np.atleast_1d(scalar).nonzero() instead."
        )
    return _coordinates(flat, shape)


@implements(np.argwhere)
def _argwhere(a: Any) -> Any:
    return np.argwhere(np.atleast_1d(a))[:, :0] if np.ndim(a) == 0 else np.stack(np.nonzero(a)).T


def _require_countable(sizes: tuple[Any, ...]) -> None:
    room = 2**63 - 1
    for size in sizes:
        room //= max(int(size), 1)
    if room == 0:
        raise ValueError(
            "the dimensions are too large: an array of that shape has more than 2**63 - 1 elements"
        )


@implements(np.unravel_index)
def _unravel_index(indices: Any, shape: Any) -> tuple[Any, ...]:
    flat, sizes = np.asarray(indices), as_tuple(shape)
    if flat.dtype.kind not in "biu":
        raise TypeError("only int indices permitted")
    _require_countable(sizes)
    if np.any((flat < 0) | (flat >= math.prod(sizes))):
        raise ValueError(f"index is out of bounds for array with size {math.prod(sizes)}")
    return _coordinates(flat.astype(np.int64)[()], tuple(int(size) for size in sizes))


@implements(np.ravel_multi_index)
def _ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise") -> Any:
    sizes, position = as_tuple(dims), 0
    if len(multi_index) != len(sizes):
        raise ValueError(f"parameter multi_index must be a sequence of length {len(sizes)}")
    _require_countable(sizes)
    modes = (mode,) * len(sizes) if isinstance(mode, str) else mode
    for axis, size in enumerate(sizes):
        if np.asarray(multi_index[axis]).dtype.kind not in "biu":
            raise TypeError("only int indices permitted")
        index = _brought_within(np.asarray(multi_index[axis], np.int64), size, modes[axis])
        if np.any((index < 0) | (index >= size)):
            raise ValueError("invalid entry in coordinates array")
        position = position * int(size) + index
    return position


def _brought_within(index: Any, size: int, mode: Any) -> Any:
    if known(mode, "`mode`") not in ("raise", "wrap", "clip"):
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    return index if mode == "raise" else index % size if mode == "wrap" else np.clip(index, 0, size - 1)


@implements(np.take, np.ndarray.take)
def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    if is_array(indices):
        require_cast(indices.dtype, np.int64, "same_kind")
    (x, axis), chosen = flat_or_along(a, axis), np.asarray(indices, np.int64)
    return into(out, take(x, _brought_within(chosen, x.shape[axis], mode), axis, clip=mode != "raise"))


@implements(np.compress)
def _compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    return np.take(a, np.flatnonzero(condition), axis, out)


@implements(np.ndarray.compress)
def _compress_method(a: Any, condition: Any, axis: Any = None, out: Any = None) -> Any:
    return np.compress(condition, a, axis, out)


@implements(np.choose)
def _choose(a: Any, choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    require_safe_cast(a, np.int64)
    options = tuple([array_like(option) for option in tuple(choices)])
    if not options:
        raise ValueError("0-length sequence.")
    index, dtype = _brought_within(np.asarray(a, np.int64), len(options), mode), np.result_type(*options)
    chosen = np.asarray(options[0]).astype(dtype)
    for number, option in enumerate(options):
        chosen = np.where(index == number, np.asarray(option).astype(dtype, copy=False), chosen)
    if chosen.size and np.any((index < 0) | (index >= len(options))):
        raise ValueError("invalid entry in choice array")
    return into(out, chosen.copy() if chosen.ndim else chosen[()])


@implements(np.put, np.ndarray.put)
def _put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    require_writable(a)
    require_safe_cast(ind, np.int64)
    positions, values = np.asarray(ind, np.int64).flatten(), np.array(v, a.dtype).reshape(-1)
    if len(positions) and not a.size:
        raise IndexError("cannot replace elements of an empty array")
    x = np.atleast_1d(a)
    for k, position in enumerate(_brought_within(positions, a.size, mode) if len(values) else positions[:0]):
        if not -a.size <= position < a.size:
            raise IndexError(f"index {position} is out of bounds for axis 0 with size {a.size}")
        x[unravelled(position + a.size * (position < 0), x.shape)] = values[k % len(values)]


@implements(np.place)
def _place(arr: Any, mask: Any, vals: Any) -> None:
    if np.size(mask) != arr.size:
        raise ValueError("place: mask and data must be the same size")
    require_safe_cast(vals, arr.dtype)
    chosen = np.asarray(mask, bool).reshape(arr.shape)
    if np.size(vals) == 0 and chosen.any():
        raise ValueError("Cannot insert from an empty array!")
    arr[chosen] = np.resize(np.asarray(vals, arr.dtype), chosen.sum())


@implements(np.extract)
def _extract(condition: Any, arr: Any) -> Any:
    if np.size(condition) == np.size(arr):
        return np.ravel(arr)[np.ravel(condition).astype(bool, copy=False)]
    chosen = np.flatnonzero(condition)
    np.take(arr, chosen[-1:])  # They ascend, so only the last needs checking.
    return np.take(arr, chosen, mode="clip")


@implements(np.putmask)
def _put_where(a: Any, /, mask: Any, values: Any) -> None:
    if np.size(mask) != a.size:
        raise ValueError("putmask: mask and data must be the same size")
    require_safe_cast(values, a.dtype)
    require_writable(a)
    given = np.asarray(values, a.dtype)
    if given.size:
        repeated = given if given.ndim == 0 else np.resize(given, a.shape)
        a[...] = np.where(np.reshape(mask, a.shape), repeated, a)


def _index_along(x: Any, indices: Any, axis: Any) -> tuple[Any, ...]:
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    chosen = axis_of(axis, x.ndim)
    if indices.ndim != x.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return tuple(
        indices if k == chosen else lined_up(iota(size), k, x.ndim) for k, size in enumerate(x.shape)
    )


@implements(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    x = arr.reshape(-1) if axis is None else arr
    return x[_index_along(x, indices, 0 if axis is None else axis)]


@implements(np.put_along_axis)
def _put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    if axis is None:
        refuse("`np.put_along_axis` does not support `axis=None`", "write `arr.flat[indices] = values`")
    arr[_index_along(arr, indices, axis)] = values
