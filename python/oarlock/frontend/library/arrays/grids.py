"""Coordinate grids, and the objects that build arrays from an index, such as `np.mgrid` and `np.r_`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import array_like, is_array
from oarlock.frontend.library.primitives import iota, known, refuse
from oarlock.frontend.model.table import implements


def _open_grid(vectors: Any) -> tuple[Any, ...]:
    return tuple(
        np.expand_dims(vector, [k for k in range(len(vectors)) if k != axis])
        for axis, vector in enumerate(vectors)
    )


def _dense_grid(vectors: Any, dtype: Any) -> Any:
    grid = np.empty((len(vectors), *[len(vector) for vector in vectors]), dtype)
    for axis, vector in enumerate(_open_grid(vectors)):
        grid[axis] = vector
    return grid


@implements(np.meshgrid)
def _meshgrid(*xi: Any, sparse: Any = False, indexing: Any = "xy") -> Any:
    if known(indexing, "`indexing`") not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    grids = _open_grid([np.reshape(x, -1) for x in xi])
    shape = [np.size(x) for x in xi]
    if not known(sparse, "`sparse`"):
        grids = tuple(np.broadcast_to(grid, shape) for grid in grids)
    return tuple((grid.swapaxes(0, 1) if indexing == "xy" and len(xi) > 1 else grid).copy() for grid in grids)


@implements(np.indices)
def _indices(dimensions: Any, dtype: Any = int, sparse: Any = False) -> Any:
    if known(sparse, "`sparse`"):
        return _open_grid([np.arange(size, dtype=dtype) for size in tuple(dimensions)])
    return _dense_grid([iota(np.empty(size, bool).size) for size in tuple(dimensions)], dtype)


@implements(np.fromfunction)
def _from_function(function: Any, shape: Any, *, dtype: Any = float) -> Any:
    return function(*np.indices(shape, dtype))


@implements(np.ix_)
def _cross_index(*args: Any) -> Any:
    vectors = [np.asarray(x) if is_array(x) or len(x) else np.zeros(0, np.int64) for x in args]
    if any(x.ndim != 1 for x in vectors):
        raise ValueError("Cross index must be 1 dimensional")
    return _open_grid([np.flatnonzero(x) if x.dtype == bool else x for x in vectors])


def _bounds(part: slice) -> tuple[Any, Any, Any]:
    return 0 if part.start is None else part.start, part.stop, 1 if part.step is None else part.step


def _is_count(step: Any) -> bool:
    """An imaginary step is a count of points, the last of them at the stop."""
    return isinstance(step, complex | np.complexfloating)


def _ticks(part: slice) -> Any:
    start, stop, step = _bounds(part)
    if _is_count(step):
        return np.linspace(start, stop, int(np.abs(step)))
    return np.arange(start, stop, step)


def _count_and_spacing(part: slice) -> tuple[int, Any]:
    start, stop, step = _bounds(part)
    if not _is_count(step):
        return math.ceil((stop - start) / step), step
    count = int(abs(step))
    return count, 1 if count == 1 else (stop - start) / float(count - 1)


def _grid_ticks(parts: tuple[slice, ...]) -> list[Any]:
    """The axes share one dtype, in which the bounds that are Python numbers have no say."""
    bounds = [bound for part in parts for bound in _bounds(part)]
    dtype = np.result_type(0, *[abs(bound) if _is_count(bound) else bound for bound in bounds])
    axes = [(_bounds(part)[0], *_count_and_spacing(part)) for part in parts]
    return [iota(count).astype(dtype) * spacing + start for start, count, spacing in axes]


@implements(type(np.mgrid).__getitem__)
def _grid(grid: Any, key: Any) -> Any:
    if isinstance(key, slice):
        return _grid_ticks((key,))[0] if _is_count(key.step) else _ticks(key)
    vectors = _grid_ticks(key)
    if isinstance(grid, type(np.ogrid)):
        return _open_grid(vectors)
    if any(_count_and_spacing(part)[0] < 0 for part in key):
        raise ValueError("negative dimensions are not allowed")
    return _dense_grid(vectors, np.result_type(*vectors))


@implements(type(np.s_).__getitem__)
def _index_expression(maker: Any, key: Any) -> Any:
    return key if maker is np.s_ or isinstance(key, tuple) else (key,)


@implements(type(np.r_).__getitem__)
def _joined(joiner: Any, key: Any) -> Any:
    given = key if isinstance(key, tuple) else (key,)
    if any(isinstance(part, str) for part in given):
        refuse("`np.r_` and `np.c_` do not support a string")
    parts = [_ticks(x) if isinstance(x, slice) else array_like(x) for x in given]
    arrays = [np.asarray(part, np.result_type(*parts)) for part in parts]
    if isinstance(joiner, type(np.c_)):
        return np.concatenate([x.reshape(-1, 1) if x.ndim < 2 else x for x in arrays], -1)
    return np.concatenate([np.atleast_1d(x) for x in arrays])
