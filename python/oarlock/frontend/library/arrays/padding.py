"""Arrays that repeat or extend another."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    along,
    as_tuple,
    axis_of,
    flat_or_along,
    is_scalar,
    ordered_like,
    require_safe_cast,
)
from oarlock.frontend.library.primitives import iota, is_known, known, refuse, take, windows
from oarlock.frontend.model.table import implements


def _pairs(given: Any, rank: int) -> Any:
    """A `(before, after)` for each axis."""
    if isinstance(given, dict):
        refuse("`np.pad` does not support a dict", "give a pair for each axis")
    rows = ((given,),) if is_scalar(given) else (given,) if is_scalar(given[0]) else tuple(given)
    if len(rows) not in (1, rank) or any(len(row) not in (1, 2) for row in rows):
        raise ValueError("operands could not be broadcast together with remapped shapes")
    return tuple((row[0], row[-1]) for row in (rows * rank if len(rows) == 1 else rows))


def _source_positions(positions: Any, size: int, mode: str) -> Any:
    """Where the elements at `positions`, outside an axis, come from."""
    if mode == "edge":
        return np.clip(positions, 0, size - 1)
    if mode == "wrap":
        return positions % size
    repeats_edge = int(mode == "symmetric")
    period = max(2 * (size - 1 + repeats_edge), 1)
    folded = positions % period
    return np.where(folded < size, folded, period - repeats_edge - folded)


@implements(np.pad)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None) -> Any:
    if known(mode, "`mode`") not in ("constant", "edge", "reflect", "symmetric", "wrap", "empty"):
        refuse(f"`np.pad` does not support `mode={mode!r}`")
    if mode != "constant" and constant_values is not None:
        raise ValueError(f"unsupported keyword arguments for mode '{mode}': {{'constant_values'}}")
    x = np.asarray(array)
    widths = [(operator.index(before), operator.index(after)) for before, after in _pairs(pad_width, x.ndim)]
    if any(before < 0 or after < 0 for before, after in widths):
        raise ValueError("index can't contain negative values")
    padded: Any = np.empty_like(
        x, shape=[before + x.shape[k] + after for k, (before, after) in enumerate(widths)]
    )
    inner = tuple(slice(before, before + x.shape[k]) for k, (before, _) in enumerate(widths))
    padded[(*inner, ...)] = x
    values = _pairs(0 if constant_values is None else constant_values, x.ndim)
    for axis, (before, after) in enumerate(widths):
        size, part = x.shape[axis], padded[along(axis, slice(None)) + inner[axis + 1 :]]
        for side, (start, count) in enumerate(((0, before), (before + size, after))):
            border = along(axis, slice(start, start + count))
            if count > 0 and mode == "constant":
                part[border] = np.asarray(values[axis][side])[()]
            elif count > 0 and mode != "empty":
                if size == 0:
                    raise ValueError(
                        f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
                    )
                sources = _source_positions(iota(count) + (start - before), size, mode)
                part[border] = take(part, sources + before, axis, clip=True)
    return padded


@implements(np.tile)
def _tile(A: Any, reps: Any) -> Any:
    given = as_tuple(reps)
    x = np.array(A, copy=None, ndmin=len(given))
    counts = (1,) * (x.ndim - len(given)) + given
    tiles = np.empty([n for k, size in enumerate(x.shape) for n in (counts[k], size)], x.dtype)
    if all(not is_known(count) or count == 1 for count in given):
        tiles = ordered_like(tiles, x)  # A single tile is a plain copy.
    tiles[...] = x[(None, slice(None)) * x.ndim]
    return tiles.reshape([counts[k] * size for k, size in enumerate(x.shape)])


@implements(np.resize)
def _resize(a: Any, new_shape: Any) -> Any:
    flat, resized = np.reshape(a, -1), np.empty(new_shape, np.asarray(a).dtype)
    if len(flat) == 0:
        return np.zeros_like(resized)
    line, whole = resized.reshape(-1), resized.size // len(flat)
    line[: whole * len(flat)].reshape(whole, len(flat))[...] = flat
    line[whole * len(flat) :] = flat[: resized.size % len(flat)]
    return resized


@implements(np.repeat, np.ndarray.repeat)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    x, axis = flat_or_along(a, axis)
    require_safe_cast(repeats, np.int64)
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if is_scalar(repeats):
        copies = np.empty((*before, size, int(repeats), *after), x.dtype)
        copies[...] = np.expand_dims(x, axis + 1)
        return copies.reshape((*before, size * int(repeats), *after))
    counts = np.broadcast_to(np.asarray(repeats, np.int64), size)
    if (counts < 0).any():
        raise ValueError("repeats may not contain negative values.")
    if counts.sum(dtype=np.float64) >= 2.0**62:  # Their own sum would wrap.
        raise ValueError("array is too big")
    sources, filled = np.empty(counts.sum(), np.int64), 0
    for position in range(size):
        for _ in range(counts[position]):
            sources[filled] = position
            filled += 1
    return take(x, sources, axis, clip=True)


@implements(np.roll)
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return np.roll(np.reshape(a, -1), shift, 0).reshape(np.shape(a))
    shifts, axes = as_tuple(shift), as_tuple(axis)
    shifts, axes = (
        shifts * len(axes) if len(shifts) == 1 else shifts,
        axes * len(shifts) if len(axes) == 1 else axes,
    )
    x = np.asarray(a)
    places, totals = tuple(axis_of(given, x.ndim) for given in axes), [0] * x.ndim
    for distance, place in zip(shifts, places, strict=True):
        totals[place] += int(distance)
    outer = tuple(k for k in range(x.ndim - 1) if k in places)
    if x.ndim - 1 not in places:
        return _rows_rolled(x, outer, totals) if outer else np.array(x)
    rolled, cut = np.empty_like(x), totals[-1] % max(x.shape[-1], 1)
    rolled[..., :cut] = _rows_rolled(x[..., x.shape[-1] - cut :], outer, totals)
    rolled[..., cut:] = _rows_rolled(x[..., : x.shape[-1] - cut], outer, totals)
    return rolled


def _rows_rolled(x: Any, axes: tuple[int, ...], shifts: Any) -> Any:
    """Whole rows are gathered, and that fuses with what reads them."""
    for axis in axes:
        size = x.shape[axis]
        sources = iota(size) - shifts[axis] % max(size, 1)
        x = take(x, np.where(sources < 0, sources + size, sources), axis, clip=True)
    return x


@implements(np.lib.stride_tricks.sliding_window_view)
def _sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Any:
    view, sizes = np.asarray(x), as_tuple(window_shape)
    given = tuple(range(view.ndim)) if axis is None else as_tuple(axis)
    axes = [axis_of(k, view.ndim) for k in given]
    if len(sizes) != len(axes):
        raise ValueError("Must provide matching length window_shape and axis")
    for k, size in zip(axes, sizes, strict=True):
        if size < 0:
            raise ValueError("`window_shape` cannot contain negative values")
        if size > view.shape[k]:
            raise ValueError("window shape cannot be larger than input array shape")
        view = windows(view, k, size)
    return view
