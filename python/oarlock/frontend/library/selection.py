"""Indexing by integer arrays and by masks."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.primitives import axes_of, iota, take
from oarlock.frontend.table import implements


def index_array(items: Any) -> Any:
    return np.zeros(0, np.int64) if len(items) == 0 else np.asarray(items)


@implements(np.flatnonzero)
def _flat_nonzero(a: Any) -> Any:
    flags = np.asarray(a, bool).reshape(-1)
    count = int(flags.sum())
    # Every turn stores and only some advance, which needs one spare place and no branch.
    positions, found = np.empty(count + 1, np.int64), 0
    for position in range(len(flags)):
        positions[found] = position
        found += int(flags[position])
    return positions[:count]


@implements(np.nonzero, np.ndarray.nonzero)
def _nonzero(a: Any) -> tuple[Any, ...]:
    shape, flat = np.shape(a), np.flatnonzero(a)
    if len(shape) == 0:
        raise ValueError(
            "Calling nonzero on 0d arrays is not allowed. Use np.atleast_1d(scalar).nonzero() instead."
        )
    if len(shape) == 1:
        return (flat,)
    return tuple(flat // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape))


@implements(np.take, np.ndarray.take)
def _take(a: Any, indices: Any, axis: Any = None) -> Any:
    chosen = index_array(indices) if isinstance(indices, list) else np.asarray(indices)
    return (
        take(np.reshape(a, -1), chosen, 0) if axis is None else take(a, chosen, axes_of(axis, np.ndim(a))[0])
    )


def _check_mask(x: Any, mask: Any, axis: int) -> None:
    for offset, size in enumerate(mask.shape):
        if size != x.shape[axis + offset]:
            raise IndexError(
                f"boolean index did not match indexed array along axis {axis + offset}; size of axis is "
                f"{x.shape[axis + offset]} but size of corresponding boolean axis is {size}"
            )


def _integer_indices(x: Any, indices: tuple[Any, ...], first_axes: tuple[int, ...]) -> tuple[Any, Any]:
    """One integer array for each indexed axis, and those axes."""
    arrays: tuple[Any, ...] = ()
    axes: tuple[int, ...] = ()
    for index, axis in zip(indices, first_axes):  # noqa: B905
        index = np.asarray(index)
        if index.dtype == bool:
            _check_mask(x, index, axis)
            arrays, axes = arrays + index.nonzero(), axes + tuple(range(axis, axis + index.ndim))
        else:
            arrays, axes = (*arrays, index), (*axes, axis)
    return arrays, axes


def _flat_positions(x: Any, arrays: Any, axes: Any) -> Any:
    """Checked positions in the indexed axes, taken together in C order."""
    positions = take(iota(x.shape[axes[0]]), arrays[0], 0)
    for index, axis in zip(arrays[1:], axes[1:]):  # noqa: B905
        checked = take(iota(x.shape[axis]), index, 0)
        for mine, theirs in zip(np.shape(positions)[::-1], np.shape(checked)[::-1]):  # noqa: B905
            if mine != theirs and mine != 1 and theirs != 1:
                raise IndexError("shape mismatch: indexing arrays could not be broadcast together")
        positions = positions * x.shape[axis] + checked
    return positions


def gather(x: Any, indices: tuple[Any, ...], first_axes: tuple[int, ...], adjacent: bool) -> Any:
    arrays, axes = _integer_indices(x, indices, first_axes)
    if len(axes) == 1:
        return take(x, arrays[0], axes[0])
    start = axes[0] if adjacent else 0
    moved = np.moveaxis(x, axes, tuple(range(start, start + len(axes))))
    merged = math.prod(moved.shape[start : start + len(axes)])
    flat = moved.reshape(*moved.shape[:start], merged, *moved.shape[start + len(axes) :])
    return take(flat, _flat_positions(x, arrays, axes), start)


def scatter(
    x: Any, indices: tuple[Any, ...], first_axes: tuple[int, ...], adjacent: bool, value: Any
) -> None:
    if len(indices) == 1 and indices[0].dtype == bool and value.ndim == 0:
        mask = indices[0]
        _check_mask(x, mask, first_axes[0])
        x[...] = np.where(
            mask[(..., *(None,) * (x.ndim - first_axes[0] - mask.ndim))], value.astype(x.dtype), x
        )
        return
    arrays, axes = _integer_indices(x, indices, first_axes)
    positions, start = _flat_positions(x, arrays, axes), axes[0] if adjacent else 0
    moved = np.moveaxis(x, axes, tuple(range(len(axes))))
    sizes, rest = moved.shape[: len(axes)], moved.shape[len(axes) :]
    # A copy, since the value may be a view of what is about to change.
    values = np.empty((*rest[:start], *positions.shape, *rest[start:]), x.dtype)
    values[...] = value
    rows = np.moveaxis(values.reshape(*rest[:start], positions.size, *rest[start:]), start, 0)
    for position, row in zip(positions.reshape(-1), rows):  # noqa: B905
        moved[_unravelled(position, sizes)] = row


def _unravelled(position: Any, sizes: tuple[int, ...]) -> tuple[Any, ...]:
    return (
        (position,)
        if len(sizes) == 1
        else (*_unravelled(position // sizes[-1], sizes[:-1]), position % sizes[-1])
    )
