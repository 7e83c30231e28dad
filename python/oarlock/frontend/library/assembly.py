"""New arrays, from other arrays and from lists, whose length may be known only at run time."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import along, axis_of, into, is_scalar
from oarlock.frontend.primitives import axes_of, concat, iota, is_known, is_packed, refuse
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


def from_protocol(method: Any, dtype: Any, copy: Any) -> Any:
    """NumPy trusts an `__array__` method that takes `copy` to honour it."""
    given = () if dtype is None else (dtype,)
    if copy is None:
        return np.asarray(_produced(method(*given)), dtype)
    try:
        made = method(*given, copy=copy)
    except TypeError:
        if not copy:
            raise ValueError("Unable to avoid copy while creating an array as requested.") from None
        return np.array(_produced(method(*given)), dtype)
    return np.asarray(_produced(made), dtype, copy=None if copy else False)


def _produced(array: Any) -> Any:
    if not isinstance(array, np.ndarray):
        raise ValueError("object __array__ method not producing an array")
    return array


def with_rank(x: Any, rank: int) -> Any:
    return x[(None,) * (rank - x.ndim)] if rank > x.ndim else x


def with_order(x: Any, order: str, copy: Any) -> Any:
    if not copy and is_packed(x if order == "C" else x.T):
        return x
    if copy is False:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return x.copy(order)


def one_element(x: Any, index: tuple[Any, ...]) -> Any:
    """What `x.item(*index)` converts."""
    if not index:
        if x.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        return x[(0,) * x.ndim]
    where = index[0] if len(index) == 1 else index
    return x[where] if isinstance(where, tuple) else x.reshape(-1)[where]


@implements(np.concatenate)
def _concatenate(arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Any:
    if len(arrays) == 0:
        raise ValueError("need at least one array to concatenate")
    if axis is None:
        return np.concatenate([np.ravel(part) for part in arrays], 0, out, dtype=dtype)
    if np.ndim(arrays[0]) == 0:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    (axis,) = axes_of(axis, np.ndim(arrays[0]))
    joined = concat(tuple(arrays), axis) if _has_few_items(arrays) else _concatenate_many(arrays, axis)
    if dtype is not None and not np.can_cast(joined.dtype, dtype, "same_kind"):
        raise TypeError("Cannot cast array data according to the rule 'same_kind'")
    return into(out, joined if dtype is None else joined.astype(dtype, copy=False))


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
def _stack(arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Any:
    if len(arrays) == 0:
        raise ValueError("need at least one array to stack")
    for part in arrays:
        if np.shape(part) != np.shape(arrays[0]):
            raise ValueError("all input arrays must have the same shape")
    return np.concatenate([np.expand_dims(part, axis) for part in arrays], axis, out, dtype=dtype)


@implements(np.vstack)
def _vstack(tup: Any, *, dtype: Any = None) -> Any:
    return np.concatenate([np.atleast_2d(part) for part in tup], dtype=dtype)


@implements(np.hstack)
def _hstack(tup: Any, *, dtype: Any = None) -> Any:
    parts = [np.atleast_1d(part) for part in tup]
    if len(parts) == 0:
        raise ValueError("need at least one array to concatenate")
    return np.concatenate(parts, min(parts[0].ndim - 1, 1), dtype=dtype)


@implements(np.dstack)
def _dstack(tup: Any) -> Any:
    return np.concatenate([np.atleast_3d(part) for part in tup], 2)


@implements(np.column_stack)
def _column_stack(tup: Any) -> Any:
    return np.concatenate([np.reshape(part, (-1, 1)) if np.ndim(part) < 2 else part for part in tup], 1)


def _depth(nest: Any) -> int:
    if isinstance(nest, tuple):
        raise TypeError("only lists can be used to arrange blocks")
    if not isinstance(nest, list):
        return 0
    if len(nest) == 0 or any(_depth(part) != _depth(nest[0]) for part in nest):
        raise ValueError("the lists of blocks cannot be empty, or differ in depth")
    return 1 + _depth(nest[0])


def _highest_rank(nest: Any) -> int:
    return max([_highest_rank(part) for part in nest]) if isinstance(nest, list) else np.ndim(nest)


def _block_shape(nest: Any, depth: int, rank: int) -> tuple[int, ...]:
    if depth == 0:
        return (1,) * (rank - np.ndim(nest)) + np.shape(nest)
    shapes, axis = [_block_shape(part, depth - 1, rank) for part in nest], rank - depth
    for shape in shapes:
        if shape[:axis] + shape[axis + 1 :] != shapes[0][:axis] + shapes[0][axis + 1 :]:
            raise ValueError(f"the blocks differ in size, and not only along axis {axis}")
    return (*shapes[0][:axis], sum([shape[axis] for shape in shapes]), *shapes[0][axis + 1 :])


def _blocks_in(nest: Any) -> list[Any]:
    return [x for part in nest for x in _blocks_in(part)] if isinstance(nest, list) else [np.asarray(nest)]


def _place_blocks(target: Any, nest: Any, depth: int) -> None:
    """Each block is copied once, where joining them level by level would copy it for each."""
    if depth == 0:
        target[...] = np.asarray(nest)
        return
    first, axis = 0, target.ndim - depth
    for part in nest:
        size = _block_shape(part, depth - 1, target.ndim)[axis]
        _place_blocks(target[along(axis, slice(first, first + size))], part, depth - 1)
        first += size


@implements(np.block)
def _block(arrays: Any) -> Any:
    depth = _depth(arrays)
    shape = _block_shape(arrays, depth, max(depth, _highest_rank(arrays)))
    whole = np.empty(shape, np.result_type(*[block.dtype for block in _blocks_in(arrays)]))
    _place_blocks(whole, arrays, depth)
    return whole


@implements(np.insert)
def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    if isinstance(obj, slice) or not is_scalar(obj):
        refuse("`np.insert` supports only one position", "use `np.concatenate`")
    x = np.reshape(arr, -1) if axis is None else np.asarray(arr)
    axis = 0 if axis is None else axis_of(axis, x.ndim)
    if not -x.shape[axis] <= obj <= x.shape[axis]:
        raise IndexError(f"index {obj} is out of bounds for axis {axis} with size {x.shape[axis]}")
    given = np.moveaxis(np.array(values, x.dtype, copy=None, ndmin=x.ndim), 0, axis)
    middle = np.broadcast_to(given, (*x.shape[:axis], given.shape[axis], *x.shape[axis + 1 :]))
    return np.concatenate((x[along(axis, slice(obj))], middle, x[along(axis, slice(obj, None))]), axis)


@implements(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((np.asarray(arr), np.asarray(values)), axis)


@implements(np.delete)
def _delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    x = np.reshape(arr, -1) if axis is None else np.asarray(arr)
    axis = 0 if axis is None else axis_of(axis, x.ndim)
    kept = np.ones(x.shape[axis], bool)
    if isinstance(obj, int | np.integer) and not isinstance(obj, bool):
        position = iota(x.shape[axis])[obj]
        return np.concatenate(
            (x[along(axis, slice(position))], x[along(axis, slice(position + 1, None))]), axis
        )
    if not isinstance(obj, slice) and np.asarray(obj).dtype == bool and np.shape(obj) != kept.shape:
        raise ValueError(
            "boolean array argument obj to delete must be one dimensional and match the axis length"
        )
    kept[list(obj) if isinstance(obj, tuple) else obj] = False
    return x[along(axis, kept)]
