"""Rearranging, joining and selecting. A result is a view wherever NumPy's is, unless it would run backwards.

Other tensor libraries have no negative strides, and PaddlePaddle copies there too.
"""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from oarlock.tensor.core import Name
from oarlock.tensor.overrides import overridable


def _several(axis: Any) -> tuple[Any, ...]:
    return tuple(axis) if isinstance(axis, (list, tuple)) else (axis,)


@overridable
def reshape(x: Any, shape: Sequence[int], name: Name = None) -> Any:
    """A size of -1 is inferred, and 0 keeps the size that the axis has."""
    return np.reshape(x, [x.shape[k] if k < x.ndim and size == 0 else size for k, size in enumerate(shape)])


@overridable
def transpose(x: Any, perm: Sequence[int], name: Name = None) -> Any:
    return np.transpose(x, perm)


def t(input: Any, name: Name = None) -> Any:
    if input.ndim > 2:
        raise ValueError(f"t takes at most 2 dimensions, not {input.ndim}; use transpose")
    return input.T


def moveaxis(x: Any, source: Any, destination: Any, name: Name = None) -> Any:
    return np.moveaxis(x, source, destination)


@overridable
def flatten(x: Any, start_axis: int = 0, stop_axis: int = -1, name: Name = None) -> Any:
    """Merge the axes from `start_axis` to `stop_axis`, both included."""
    shape = x.shape or (1,)
    start, stop = (
        normalize_axis_index(start_axis, len(shape)),
        normalize_axis_index(stop_axis, len(shape)) + 1,
    )
    if start >= stop:
        raise ValueError("flatten's start_axis cannot come after its stop_axis")
    return np.reshape(x, (*shape[:start], math.prod(shape[start:stop]), *shape[stop:]))


@overridable
def squeeze(x: Any, axis: Any = None, name: Name = None) -> Any:
    """Drop the axes of size 1, among `axis` if it is given. Axes of other sizes stay."""
    return np.squeeze(x, None if axis is None else tuple([k for k in _several(axis) if x.shape[k] == 1]))


def unsqueeze(x: Any, axis: Any, name: Name = None) -> Any:
    """Insert axes of size 1, one after another."""
    for position in _several(axis):
        x = np.expand_dims(x, position)
    return x


def expand(x: Any, shape: Sequence[int], name: Name = None) -> Any:
    """A new tensor with `x` broadcast to `shape`, in which -1 keeps the size that the axis has."""
    added = len(shape) - x.ndim
    sizes = [x.shape[k - added] if k >= added and size == -1 else size for k, size in enumerate(shape)]
    return np.broadcast_to(x, sizes).copy()


broadcast_to = expand


def expand_as(x: Any, y: Any, name: Name = None) -> Any:
    return np.broadcast_to(x, y.shape).copy()


def tile(x: Any, repeat_times: Sequence[int], name: Name = None) -> Any:
    return np.tile(x, repeat_times)


def flip(x: Any, axis: Any, name: Name = None) -> Any:
    return np.flip(x, _several(axis)).copy()


def roll(x: Any, shifts: Any, axis: Any = None, name: Name = None) -> Any:
    return np.roll(x, shifts, axis)


def tril(x: Any, diagonal: int = 0, name: Name = None) -> Any:
    return np.tril(x, diagonal)


def triu(x: Any, diagonal: int = 0, name: Name = None) -> Any:
    return np.triu(x, diagonal)


@overridable
def concat(x: Sequence[Any], axis: int = 0, name: Name = None) -> Any:
    return np.concatenate(x, axis)


def stack(x: Sequence[Any], axis: int = 0, name: Name = None) -> Any:
    return np.stack(x, axis)


@overridable
def slice(input: Any, axes: Sequence[int], starts: Sequence[int], ends: Sequence[int]) -> Any:
    """`start:end` along each of `axes`."""
    return strided_slice(input, axes, starts, ends, (None,) * len(axes))


def strided_slice(
    x: Any, axes: Sequence[int], starts: Sequence[int], ends: Sequence[int], strides: Any, name: Name = None
) -> Any:
    if not len(axes) == len(starts) == len(ends) == len(strides):
        raise ValueError("a slice needs a start and an end for each of its axes")
    places = np.lib.array_utils.normalize_axis_tuple(tuple(axes), x.ndim)
    chosen = {axis: builtins.slice(starts[k], ends[k], strides[k]) for k, axis in enumerate(places)}
    view = x[tuple([chosen.get(axis, builtins.slice(None)) for axis in range(x.ndim)])]
    return view.copy() if any(step is not None and step < 0 for step in strides) else view


@overridable
def split(x: Any, num_or_sections: Any, axis: int = 0, name: Name = None) -> list[Any]:
    """Equal parts, or parts of the listed sizes, of which one may be -1."""
    length = x.shape[axis]
    if isinstance(num_or_sections, (list, tuple)):
        rest = length - sum([size for size in num_or_sections if size != -1])
        sizes = [rest if size == -1 else size for size in num_or_sections]
    else:
        sizes = [length // num_or_sections] * num_or_sections
    if sum(sizes) != length or min(sizes) < 0:
        raise ValueError(f"an axis of size {length} cannot be split into {num_or_sections}")
    return [slice(x, [axis], [sum(sizes[:k])], [sum(sizes[: k + 1])]) for k in range(len(sizes))]


def chunk(x: Any, chunks: int, axis: int = 0, name: Name = None) -> list[Any]:
    return split(x, chunks, axis)


def unbind(input: Any, axis: int = 0) -> list[Any]:
    return list(np.moveaxis(input, axis, 0))


def gather(x: Any, index: Any, axis: int | None = None, name: Name = None) -> Any:
    return index_select(x, index.reshape(-1) if index.ndim > 1 else index, 0 if axis is None else axis)


def index_select(x: Any, index: Any, axis: int = 0, name: Name = None) -> Any:
    return np.take(x, index, axis)


def take_along_axis(arr: Any, indices: Any, axis: int) -> Any:
    return np.take_along_axis(arr, indices, axis)


def masked_select(x: Any, mask: Any, name: Name = None) -> Any:
    return x[np.broadcast_to(mask, x.shape)]


def masked_fill(x: Any, mask: Any, value: Any, name: Name = None) -> Any:
    return np.where(mask, np.asarray(value, x.dtype), x)


def nonzero(x: Any, as_tuple: bool = False) -> Any:
    """One row of indices for each element that is not zero, or one tensor for each axis."""
    return np.nonzero(x) if as_tuple else np.stack(np.nonzero(x), 1)
