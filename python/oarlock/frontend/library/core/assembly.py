"""New arrays, from other arrays and from lists, whose length may be known only at run time."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    along,
    array_like,
    as_element,
    flat_or_along,
    into,
    is_array,
    is_scalar,
    is_weak,
    ordered_like,
    require_cast,
)
from oarlock.frontend.library.core.selection import index_array
from oarlock.frontend.library.primitives import (
    axes_of,
    concat,
    elements_of,
    for_each_type,
    iota,
    is_known,
    is_packed,
)
from oarlock.frontend.model.table import implements


def _has_few_items(items: Any) -> bool:
    return not is_array(items) and is_known(len(items))


def _common_dtype(items: Any) -> np.dtype:
    dtype = np.asarray(items[0]).dtype
    for item in items:
        dtype = np.result_type(dtype, np.asarray(item))
    return dtype


def _from_range(items: range, dtype: Any) -> Any:
    numbers = np.arange(items.start, items.stop, items.step)
    if dtype is None:
        return numbers
    as_element(items[0], dtype), as_element(items[-1], dtype)  # They must fit.
    return numbers.astype(dtype, copy=False)


def _converted(item: Any, dtype: Any) -> Any:
    """A NumPy scalar in a list must fit, though on its own it would wrap."""
    is_checked = dtype is not None and dtype.kind == "i" and isinstance(item, np.generic)
    return as_element(item, dtype) if is_checked else np.asarray(item, dtype)


def from_items(items: Any, dtype: Any) -> Any:
    """`np.array(items, dtype)` for a list, a tuple or a range."""
    if len(items) == 0:
        return np.empty(0, dtype)
    if isinstance(items, range):
        return _from_range(items, dtype)
    if _has_few_items(items):
        return np.stack(tuple(_converted(item, dtype) for item in items))
    if (elements := elements_of(items)) is not None and (dtype is None or dtype == elements.dtype):
        return elements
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
    if not is_array(array):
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
    where = index[0] if len(index) == 1 and isinstance(index[0], tuple) else index
    return x.reshape(-1)[where] if len(where) == 1 else x[where]


@implements(np.concatenate)
def _concatenate(
    arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    if len(arrays) == 0:
        raise ValueError("need at least one array to concatenate")
    if out is not None and dtype is not None:
        raise TypeError("concatenate() only takes `out` or `dtype` as an argument, but both were provided.")
    if axis is None:
        return np.concatenate(_flattened(arrays), 0, out, dtype=dtype, casting=casting)
    if np.ndim(arrays[0]) == 0:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    (axis,) = axes_of(axis, np.ndim(arrays[0]))
    if out is not None or dtype is not None or casting != "same_kind":
        wanted = out.dtype if out is not None else _common_dtype(arrays) if dtype is None else dtype
        for part in arrays:
            require_cast(np.asarray(part).dtype, wanted, casting)
        arrays = [np.asarray(part).astype(wanted, copy=False) for part in arrays]
    return into(
        out, concat(tuple(arrays), axis) if _has_few_items(arrays) else _concatenate_many(arrays, axis)
    )


def _flattened(parts: Any) -> list[Any]:
    """Python numbers among them take the dtype of the arrays."""
    if not (_has_few_items(parts) and any(is_weak(part) for part in parts)):
        return [np.ravel(part) for part in parts]
    dtype = np.result_type(*[array_like(part) for part in parts])
    return [np.ravel(part).astype(dtype, copy=False) for part in parts]


def _concatenate_many(arrays: Any, axis: int) -> Any:
    before, after = np.shape(arrays[0])[:axis], np.shape(arrays[0])[axis + 1 :]
    length = sum(np.shape(part)[axis] for part in arrays)
    joined, start = np.empty_like(arrays[0], _common_dtype(arrays), shape=(*before, length, *after)), 0
    for part in arrays:
        size = np.shape(part)[axis]
        if np.shape(part) != (*before, size, *after):
            raise ValueError(
                "all the input array dimensions except for the concatenation axis must match exactly"
            )
        joined[along(axis, slice(start, start + size))] = part
        start += size
    return joined


@implements(np.stack)
def _stack(
    arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    if len(arrays) == 0:
        raise ValueError("need at least one array to stack")
    for part in arrays:
        if np.shape(part) != np.shape(arrays[0]):
            raise ValueError("all input arrays must have the same shape")
    return np.concatenate(
        [np.expand_dims(part, axis) for part in arrays], axis, out, dtype=dtype, casting=casting
    )


@implements(np.vstack)
def _vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    return np.concatenate([np.atleast_2d(part) for part in tup], dtype=dtype, casting=casting)


@implements(np.hstack)
def _hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    parts = [np.atleast_1d(part) for part in tup]
    if len(parts) == 0:
        raise ValueError("need at least one array to concatenate")
    return np.concatenate(parts, min(parts[0].ndim - 1, 1), dtype=dtype, casting=casting)


@implements(np.dstack)
def _dstack(tup: Any) -> Any:
    return np.concatenate([np.atleast_3d(part) for part in tup], 2)


def _as_columns(part: Any) -> Any:
    return np.reshape(part, (-1, 1)) if np.ndim(part) < 2 else part


@implements(np.column_stack)
def _column_stack(tup: Any) -> Any:
    return np.concatenate([for_each_type(_as_columns, part) for part in tup], 1)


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
    blocks = _blocks_in(arrays)
    whole = np.empty(shape, np.result_type(*blocks))
    for block in blocks:
        whole = ordered_like(whole, block)
    _place_blocks(whole, arrays, depth)
    return whole


def _insert_many(x: Any, indices: Any, values: Any, axis: int) -> Any:
    size = x.shape[axis]
    places = np.where(indices < 0, indices + size, indices)
    places[np.argsort(places, stable=True)] += iota(len(places))  # Each moves the later ones on.
    is_old = np.ones(size + len(places), bool)
    is_old[places] = False
    result = np.empty_like(x, shape=(*x.shape[:axis], len(is_old), *x.shape[axis + 1 :]))
    result[along(axis, places)] = values
    result[along(axis, is_old)] = x
    return result


@implements(np.insert)
def _insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    x, axis = flat_or_along(arr, axis)
    if is_scalar(obj) and not isinstance(obj, slice):
        return _insert_at(x, obj, values, axis, 0)
    indices = iota(x.shape[axis])[obj] if isinstance(obj, slice) else index_array(obj)
    if indices.ndim > 1:
        raise ValueError("index array argument obj to insert must be one dimensional or scalar")
    indices = np.flatnonzero(indices) if indices.dtype == bool else indices
    if len(indices) == 1:
        return _insert_at(x, indices[0], values, axis, axis)
    return _insert_many(x, indices, values, axis)


def _insert_at(x: Any, position: Any, values: Any, axis: int, axis_of_values: int) -> Any:
    if not -x.shape[axis] <= position <= x.shape[axis]:
        raise IndexError(f"index {position} is out of bounds for axis {axis} with size {x.shape[axis]}")
    given = np.moveaxis(np.array(values, x.dtype, copy=None, ndmin=x.ndim), axis_of_values, axis)
    middle = np.broadcast_to(given, (*x.shape[:axis], given.shape[axis], *x.shape[axis + 1 :]))
    return np.concatenate(
        (x[along(axis, slice(position))], middle, x[along(axis, slice(position, None))]), axis
    )


@implements(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((np.asarray(arr), np.asarray(values)), axis)


@implements(np.delete)
def _delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    x, axis = flat_or_along(arr, axis)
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
