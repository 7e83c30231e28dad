"""Indexing by integer arrays and by masks."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    along,
    array_like,
    as_tuple,
    axis_of,
    count_along,
    flagged,
    flat_or_along,
    into,
    is_array,
    lined_up,
    ordered_like,
    other_sizes,
    require_cast,
    require_safe_cast,
    require_writable,
    unordered,
)
from oarlock.frontend.primitives import iota, known, refuse, take
from oarlock.frontend.table import implements


def index_array(items: Any) -> Any:
    return np.zeros(0, np.int64) if len(items) == 0 else np.asarray(items)


@implements(np.flatnonzero)
def _flat_nonzero(a: Any) -> Any:
    flags = np.asarray(a, bool).reshape(-1)
    return flagged(iota(len(flags)), flags)


@implements(np.nonzero, np.ndarray.nonzero)
def _nonzero(a: Any) -> tuple[Any, ...]:
    shape, flat = np.shape(a), np.flatnonzero(a)
    if len(shape) == 0:
        raise ValueError(
            "Calling nonzero on 0d arrays is not allowed. Use np.atleast_1d(scalar).nonzero() instead."
        )
    return unravelled(flat, shape)


@implements(np.argwhere)
def _argwhere(a: Any) -> Any:
    return np.argwhere(np.atleast_1d(a))[:, :0] if np.ndim(a) == 0 else np.stack(np.nonzero(a)).T


@implements(np.unravel_index)
def _unravel_index(indices: Any, shape: Any) -> tuple[Any, ...]:
    flat, sizes = np.asarray(indices), as_tuple(shape)
    if flat.dtype.kind not in "biu":
        raise TypeError("only int indices permitted")
    if np.any((flat < 0) | (flat >= math.prod(sizes))):
        raise ValueError(f"index is out of bounds for array with size {math.prod(sizes)}")
    return unravelled(flat.astype(np.int64)[()], tuple(int(size) for size in sizes))


@implements(np.ravel_multi_index)
def _ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise") -> Any:
    sizes, position = as_tuple(dims), 0
    if len(multi_index) != len(sizes):
        raise ValueError(f"parameter multi_index must be a sequence of length {len(sizes)}")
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


def _check_mask(x: Any, mask: Any, axis: int) -> None:
    for offset, size in enumerate(mask.shape):
        if size != x.shape[axis + offset] and size != 0:
            raise IndexError(
                f"boolean index did not match indexed array along axis {axis + offset}; size of axis is "
                f"{x.shape[axis + offset]} but size of corresponding boolean axis is {size}"
            )


def _is_one_mask(indices: tuple[Any, ...]) -> bool:
    return len(indices) == 1 and np.asarray(indices[0]).dtype == bool


def _as_positions(x: Any, indices: tuple[Any, ...], first_axes: tuple[int, ...]) -> tuple[Any, Any, Any]:
    """Each index as positions in the axes that it covers, taken in C order; those axes; the joint shape."""
    arrays: tuple[Any, ...] = ()
    covered: tuple[Any, ...] = ()
    for given, axis in zip(indices, first_axes):  # noqa: B905
        index = np.asarray(given)
        if index.dtype == bool:
            _check_mask(x, index, axis)
        arrays += (np.flatnonzero(index) if index.dtype == bool else index,)
        covered += (tuple(range(axis, axis + (index.ndim if index.dtype == bool else 1))),)
    shape = arrays[0].shape
    for index in arrays[1:]:
        shape = _joint_shape(shape, index.shape)
    return arrays, covered, shape


def _joint_shape(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    if not (first and second):
        return first + second
    mine, theirs = first[-1], second[-1]
    if (mine != theirs) & (mine != 1) & (theirs != 1):
        raise IndexError("shape mismatch: indexing arrays could not be broadcast together")
    return *_joint_shape(first[:-1], second[:-1]), theirs if mine == 1 else mine


def _is_checked(index: Any, shape: tuple[int, ...]) -> bool:
    """An integer always is, and an array only if something is selected."""
    return index.ndim == 0 or math.prod(shape) > 0


def _counted_from_0(index: Any, size: int, shape: tuple[int, ...]) -> Any:
    return take(iota(size), index, 0) if _is_checked(index, shape) else np.zeros_like(index, np.int64)


def gather(x: Any, indices: tuple[Any, ...], first_axes: tuple[int, ...], adjacent: bool) -> Any:
    """NumPy puts the indices' axes first in memory, in the order of the indices themselves."""
    taken = _gathered(x, indices, first_axes, adjacent)
    if adjacent and first_axes[0]:
        return unordered(taken)
    for index in indices if taken.ndim > 1 else ():
        taken = ordered_like(taken, index)
    return taken


def _gathered(x: Any, indices: tuple[Any, ...], first_axes: tuple[int, ...], adjacent: bool) -> Any:
    if len(indices) == 1 and not _is_one_mask(indices):
        return take(x, indices[0], first_axes[0])
    if _is_one_mask(indices) and indices[0].ndim == x.ndim > 0 and first_axes[0] == 0:
        _check_mask(x, indices[0], 0)
        return flagged(np.ravel(x), np.ravel(indices[0]))
    arrays, covered, shape = _as_positions(x, indices, first_axes)
    positions, axes = arrays[0], covered[0]
    if len(arrays) > 1:
        positions = _counted_from_0(positions, count_along(x, axes), shape)
    for index, more in zip(arrays[1:], covered[1:]):  # noqa: B905
        size = count_along(x, more)
        positions, axes = positions * size + _counted_from_0(index, size, shape), axes + more
    start, rest = axes[0] if adjacent else 0, other_sizes(x, axes)
    moved = np.moveaxis(x, axes, tuple(range(start, start + len(axes))))
    return take(
        moved.reshape(*rest[:start], count_along(x, axes), *rest[start:]), positions, start, clip=True
    )


def scatter(
    x: Any,
    indices: tuple[Any, ...],
    first_axes: tuple[int, ...],
    adjacent: bool,
    value: Any,
    ufunc: Any = None,
) -> None:
    """Store `value`, or apply `ufunc` to each selected element and to `value`, if there is one."""
    require_writable(x)
    if ufunc is None and _is_one_mask(indices):
        mask = indices[0]
        if value.ndim > 1 and mask.ndim == x.ndim:
            raise TypeError("NumPy boolean array indexing assignment requires a 0 or 1-dimensional input")
        if value.ndim == 0:
            _check_mask(x, mask, first_axes[0])
            if mask.size:
                spread = mask[(..., *(None,) * (x.ndim - first_axes[0] - mask.ndim))]
                x[...] = np.where(spread, value.astype(x.dtype), x)
            return
    arrays, covered, shape = _as_positions(x, indices, first_axes)
    axes: tuple[int, ...] = sum(covered, ())
    start, rest = axes[0] if adjacent else 0, other_sizes(x, axes)
    rows = None if value is None else _rows_of(value, rest[:start], shape, rest[start:])
    columns: tuple[Any, ...] = ()
    for index, more in zip(arrays, covered):  # noqa: B905
        if len(arrays) == 1 or _is_checked(index, shape):
            take(iota(count_along(x, more)), index, 0)  # A bad index raises before anything is stored.
        flat = (index if len(arrays) == 1 else np.broadcast_to(index, shape)).reshape(-1).astype(np.int64)
        # The loop would guess mixed signs badly.
        flat = np.where(flat < 0, flat + count_along(x, more), flat)
        columns += unravelled(flat, x.shape[more[0] : more[-1] + 1])
    moved = np.moveaxis(x, axes, tuple(range(len(axes))))
    _store_rows(moved, columns, rows, ufunc, len(rest) if axes[-1] == x.ndim - 1 else 0)


def _store_rows(x: Any, columns: tuple[Any, ...], rows: Any, ufunc: Any, outer_loops: int) -> None:
    """`columns` index the first axes. Where those are innermost in memory, the others are looped over first."""
    if outer_loops:
        for k in range(x.shape[len(columns)]):
            part = None if rows is None else rows[:, k]
            _store_rows(x[along(len(columns), k)], columns, part, ufunc, outer_loops - 1)
        return
    for k in range(len(columns[0])):
        target = x[(*[column[k] for column in columns], ...)]
        given: Any = () if rows is None else (rows[k, ...],)
        target[...] = given[0] if ufunc is None else ufunc(target, *given).astype(x.dtype)


def _rows_of(value: Any, before: tuple[int, ...], chosen: tuple[int, ...], after: tuple[int, ...]) -> Any:
    """What each selected position gets. It is a copy, since `value` may be a view of what is about to change."""
    shape = before + chosen + after
    trimmed = value.reshape(value.shape[value.ndim - len(shape) :]) if value.ndim > len(shape) else value
    spread = np.broadcast_to(trimmed.copy(), shape)
    merged = spread if len(chosen) == 1 else spread.reshape(*before, math.prod(chosen), *after)
    return np.moveaxis(merged, len(before), 0)


def store_items(target: Any, items: Any) -> None:
    """`target[...] = items`. NumPy stores the items of a list of the right shape one by one, with no copy."""
    if np.shape(items) == target.shape:
        for position, item in enumerate(items):
            target[position] = item
    else:
        target[...] = np.asarray(items, target.dtype)


def unravelled(position: Any, sizes: tuple[int, ...]) -> tuple[Any, ...]:
    if len(sizes) <= 1:
        return (position,) * len(sizes)
    outer = position // sizes[-1]
    return *unravelled(outer, sizes[:-1]), position - outer * sizes[-1]
