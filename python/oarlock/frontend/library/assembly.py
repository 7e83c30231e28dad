"""New arrays, from other arrays and from lists, whose length may be known only at run time."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.primitives import axes_of, concat, is_known
from oarlock.frontend.table import implements


def _has_few_items(items: Any) -> bool:
    return not isinstance(items, np.ndarray) and is_known(len(items))


def _common_dtype(items: Any) -> np.dtype:
    dtype = np.asarray(items[0]).dtype
    for item in items:
        dtype = np.promote_types(dtype, np.asarray(item).dtype)
    return dtype


def from_items(items: Any, dtype: Any) -> Any:
    """`np.array(items, dtype)` for a list, a tuple or a range."""
    if isinstance(items, range):
        return np.arange(items.start, items.stop, items.step, dtype=dtype)
    if len(items) == 0:
        return np.empty(0, dtype)
    if _has_few_items(items):
        return np.stack(tuple(np.asarray(item, dtype) for item in items))
    shape = np.shape(items[0])
    joined = np.empty((len(items), *shape), _common_dtype(items) if dtype is None else dtype)
    for position, item in enumerate(items):
        if np.shape(item) != shape:
            raise ValueError(
                "setting an array element with a sequence. The requested array has an inhomogeneous shape"
            )
        joined[position] = item
    return joined


def with_rank(x: Any, rank: int) -> Any:
    return x[(None,) * (rank - x.ndim)] if rank > x.ndim else x


def one_element(x: Any, index: tuple[Any, ...]) -> Any:
    """What `x.item(*index)` converts."""
    if not index:
        if x.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        return x[(0,) * x.ndim]
    where = index[0] if len(index) == 1 else index
    return x[where] if isinstance(where, tuple) else x.reshape(-1)[where]


@implements(np.concatenate)
def _concatenate(arrays: Any, /, axis: Any = 0, *, dtype: Any = None) -> Any:
    if len(arrays) == 0:
        raise ValueError("need at least one array to concatenate")
    if axis is None:
        return np.concatenate([np.ravel(part) for part in arrays], dtype=dtype)
    if np.ndim(arrays[0]) == 0:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    (axis,) = axes_of(axis, np.ndim(arrays[0]))
    joined = concat(tuple(arrays), axis) if _has_few_items(arrays) else _concatenate_many(arrays, axis)
    return joined if dtype is None else joined.astype(dtype, copy=False)


def _concatenate_many(arrays: Any, axis: int) -> Any:
    before, after = np.shape(arrays[0])[:axis], np.shape(arrays[0])[axis + 1 :]
    length = sum(np.shape(part)[axis] for part in arrays)
    joined, start = np.empty((*before, length, *after), _common_dtype(arrays)), 0
    for part in arrays:
        size = np.shape(part)[axis]
        if np.shape(part) != (*before, size, *after):
            raise ValueError(
                "all the input array dimensions except for the concatenation axis must match exactly"
            )
        joined[(*(slice(None),) * axis, slice(start, start + size))] = part
        start += size
    return joined


@implements(np.stack)
def _stack(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    if len(arrays) == 0:
        raise ValueError("need at least one array to stack")
    for part in arrays:
        if np.shape(part) != np.shape(arrays[0]):
            raise ValueError("all input arrays must have the same shape")
    return np.concatenate([np.expand_dims(part, axis) for part in arrays], axis, dtype=dtype)
