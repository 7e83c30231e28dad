"""Indexing by integer arrays and by masks."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    axis_of,
    into,
    is_scalar,
    lined_up,
)
from oarlock.frontend.primitives import (
    iota,
    known,
    refuse,
    take,
)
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


@implements(np.argwhere)
def _argwhere(a: Any) -> Any:
    return np.argwhere(np.atleast_1d(a))[:, :0] if np.ndim(a) == 0 else np.stack(np.nonzero(a), 1)


@implements(np.unravel_index)
def _unravel_index(indices: Any, shape: Any) -> tuple[Any, ...]:
    flat, sizes = np.asarray(indices), (shape,) if is_scalar(shape) else tuple(shape)
    if flat.dtype.kind not in "biu":
        raise TypeError("only int indices permitted")
    if np.any((flat < 0) | (flat >= math.prod(sizes))):
        raise ValueError(f"index is out of bounds for array with size {math.prod(sizes)}")
    return _unravelled(flat.astype(np.int64)[()], tuple(int(size) for size in sizes))


@implements(np.take, np.ndarray.take)
def _take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    if isinstance(indices, np.ndarray) and indices.dtype.kind in "fc":
        raise TypeError(
            f"Cannot cast array data from {indices.dtype!r} to dtype('int64') according to the rule 'same_kind'"
        )
    x, chosen = np.reshape(a, -1) if axis is None else np.atleast_1d(a), np.asarray(indices, np.int64)
    axis = 0 if axis is None else axis_of(axis, x.ndim)
    if known(mode, "`mode`") not in ("raise", "wrap", "clip"):
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    if mode != "raise":
        chosen = chosen % x.shape[axis] if mode == "wrap" else np.clip(chosen, 0, x.shape[axis] - 1)
    return into(out, take(x, chosen, axis))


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


def _flat_positions(x: Any, indices: tuple[Any, ...], first_axes: tuple[int, ...]) -> tuple[Any, Any]:
    """Checked positions in the indexed axes, taken together in C order, and those axes."""
    steps: list[Any] = []
    axes: tuple[int, ...] = ()
    for given, axis in zip(indices, first_axes, strict=True):
        index = np.asarray(given)
        covered = tuple(range(axis, axis + (index.ndim if index.dtype == bool else 1)))
        if index.dtype == bool:
            _check_mask(x, index, axis)
        steps.append(
            (
                np.flatnonzero(index) if index.dtype == bool else index,
                math.prod([x.shape[k] for k in covered]),
            )
        )
        axes += covered
    if _is_one_mask(indices):
        return steps[0][0], axes
    shape = _joint_shape([index.shape for index, _ in steps])
    positions = None
    for index, size in steps:
        # An integer is always checked, and an array only if something is selected.
        used = index if index.ndim == 0 or len(steps) == 1 else np.broadcast_to(index, shape)
        checked = take(iota(size), used, 0)
        positions = checked if positions is None else positions * size + checked
    return positions, axes


def _joint_shape(shapes: Any) -> tuple[int, ...]:
    rank = max(len(shape) for shape in shapes)
    joint = (1,) * rank
    for shape in shapes:
        pairs = tuple(zip(joint, (1,) * (rank - len(shape)) + shape, strict=True))
        if any(mine != theirs and mine != 1 and theirs != 1 for mine, theirs in pairs):
            raise IndexError("shape mismatch: indexing arrays could not be broadcast together")
        joint = tuple(theirs if mine == 1 else mine for mine, theirs in pairs)
    return joint


def gather(x: Any, indices: tuple[Any, ...], first_axes: tuple[int, ...], adjacent: bool) -> Any:
    if len(indices) == 1 and not _is_one_mask(indices):
        return take(x, indices[0], first_axes[0])
    positions, axes = _flat_positions(x, indices, first_axes)
    start = axes[0] if adjacent else 0
    moved = np.moveaxis(x, axes, tuple(range(start, start + len(axes))))
    merged = math.prod(moved.shape[start : start + len(axes)])
    return take(
        moved.reshape(*moved.shape[:start], merged, *moved.shape[start + len(axes) :]), positions, start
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
    x[None][:0] = 0  # A read-only array raises even if nothing is selected.
    if ufunc is None and _is_one_mask(indices):
        mask = indices[0]
        _check_mask(x, mask, first_axes[0])
        if value.ndim > 1 and mask.ndim == x.ndim:
            raise TypeError("NumPy boolean array indexing assignment requires a 0 or 1-dimensional input")
        if value.ndim == 0:
            if mask.size:
                spread = mask[(..., *(None,) * (x.ndim - first_axes[0] - mask.ndim))]
                x[...] = np.where(spread, value.astype(x.dtype), x)
            return
    positions, axes = _flat_positions(x, indices, first_axes)
    start, moved = axes[0] if adjacent else 0, np.moveaxis(x, axes, tuple(range(len(axes))))
    sizes, rest, flat = moved.shape[: len(axes)], moved.shape[len(axes) :], positions.reshape(-1)
    # A copy, since the value may be a view of what is about to change.
    if value is None or value.ndim == 0:
        rows = None if value is None else np.broadcast_to(value.copy(), (len(flat), *rest))
    else:
        values = np.empty((*rest[:start], *positions.shape, *rest[start:]), value.dtype)
        values[...] = value
        rows = np.moveaxis(values.reshape(*rest[:start], len(flat), *rest[start:]), start, 0)
    for k in range(len(flat)):
        target = moved[(*_unravelled(flat[k], sizes), ...)]
        given = () if rows is None else (rows[k, ...],)
        target[...] = given[0] if ufunc is None else ufunc(target, *given).astype(x.dtype)


def _unravelled(position: Any, sizes: tuple[int, ...]) -> tuple[Any, ...]:
    if len(sizes) <= 1:
        return (position,) * len(sizes)
    return *_unravelled(position // sizes[-1], sizes[:-1]), position % sizes[-1]


class Flat:
    """What `array.flat` gives."""

    def __init__(self, base: Any) -> None:
        self.base = base

    def _index(self, index: Any) -> tuple[Any, ...]:
        positions = iota(self.base.size)[index]
        return _unravelled(positions, self.base.shape or (1,))

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Any:
        for position in range(self.base.size):
            yield self[position]

    def __array__(self) -> Any:
        return self.base.ravel()

    def __getitem__(self, index: Any) -> Any:
        return np.atleast_1d(self.base)[self._index(index)]

    def __setitem__(self, index: Any, value: Any) -> None:
        chosen, values = self._index(index), np.array(value, self.base.dtype).reshape(-1)
        if len(values):  # They are repeated, not broadcast.
            spread = values[iota(chosen[0].size) % len(values)].reshape(chosen[0].shape)
            np.atleast_1d(self.base)[chosen] = spread

    def __getattr__(self, name: str) -> Any:
        refuse(f"`.flat.{name}` is not supported", "use `.ravel()`")

    def __eq__(self, other: Any) -> Any:
        refuse("`.flat` cannot be compared or printed in compiled code", "use `.ravel()`")

    __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__


@implements(np.ndarray.flat)
def _flat(a: Any) -> Flat:
    return Flat(a)
