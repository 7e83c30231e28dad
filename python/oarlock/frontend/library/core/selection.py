"""Indexing by integer arrays and by masks."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    along,
    count_along,
    flagged,
    joint_shape,
    ordered_like,
    other_sizes,
    require_writable,
    unordered,
)
from oarlock.frontend.library.primitives import iota, take
from oarlock.frontend.releases import BEFORE_2_3


def index_array(items: Any) -> Any:
    return np.zeros(0, np.int64) if len(items) == 0 else np.asarray(items)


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
        shape = joint_shape(shape, index.shape, IndexError)
    return arrays, covered, shape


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
        if BEFORE_2_3 and np.ndim(indices[0]) and 0 in other_sizes(x, first_axes):  # Nothing is checked.
            return take(x, indices[0], first_axes[0], clip=True)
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
