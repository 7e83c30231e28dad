"""Rearranging one array."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    along,
    as_element,
    as_mask,
    axis_of,
    count_along,
    is_array,
    is_scalar,
    is_weak,
    joint_shape,
    require_cast,
)
from oarlock.frontend.library.primitives import axes_of, is_packed, known, list_of, refuse
from oarlock.frontend.model.table import implements
from oarlock.frontend.releases import BEFORE_2_4

ndarray: Any = np.ndarray


@implements(np.size)
def _size(a: Any, axis: Any = None) -> int:
    return np.shape(a)[axis] if BEFORE_2_4 and axis is not None else count_along(a, axis)


@implements(ndarray.itemsize)
def _item_size(a: Any) -> int:
    return a.dtype.itemsize


@implements(ndarray.nbytes)
def _byte_count(a: Any) -> int:
    return a.size * a.dtype.itemsize


@implements(np.isscalar)
def _is_scalar(element: Any) -> bool:
    return isinstance(element, int | float | complex | str | bytes | np.generic)


@implements(np.iscomplexobj)
def _is_complex(x: Any) -> bool:
    return np.asarray(x).dtype.kind == "c"


@implements(np.isrealobj)
def _is_real(x: Any) -> bool:
    return not np.iscomplexobj(x)


@implements(np.broadcast_arrays)
def _broadcast_arrays(*args: Any) -> tuple[Any, ...]:
    arrays = [np.asarray(a) for a in args]
    shape: tuple[int, ...] = ()
    for x in arrays:
        shape = joint_shape(shape, x.shape)
    return tuple(
        [x if x.ndim == len(shape) and x.shape == shape else np.broadcast_to(x, shape) for x in arrays]
    )


@implements(np.copy)
def _copy(a: Any, order: Any = "K") -> Any:
    return np.array(a, order=order)


@implements(np.copyto)
def _copy_to(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not is_array(dst):
        raise TypeError("copyto() argument 1 must be a numpy.ndarray")
    x = np.asarray(src, np.result_type(dst, src) if is_weak(src) else None)
    require_cast(x.dtype, dst.dtype, known(casting, "`casting`"))
    if where is not True:
        x = np.where(np.broadcast_to(as_mask(where), dst.shape), x.astype(dst.dtype), dst)
    dst[...] = x


@implements(np.ascontiguousarray)
def _contiguous(a: Any, dtype: Any = None) -> Any:
    x = np.array(a, dtype, copy=None, ndmin=1)
    return x if is_packed(x) else x.copy()


@implements(np.asfortranarray)
def _fortran_contiguous(a: Any, dtype: Any = None) -> Any:
    x = np.array(a, dtype, copy=None, ndmin=1)
    return x if is_packed(x.T) else x.copy("F")


def _in_order(a: Any, order: Any) -> Any:
    if known(order, "`order`") not in ("C", "F"):
        refuse(f"`order={order!r}` is not supported", "if the array's order is known, write it as 'C' or 'F'")
    return a if order == "C" else np.transpose(a)


@implements(np.ravel, ndarray.ravel)
def _ravel(a: Any, order: Any = "C") -> Any:
    return np.ascontiguousarray(_in_order(a, order)).reshape(-1)


@implements(ndarray.flatten)
def _flatten(a: Any, order: Any = "C") -> Any:
    return _in_order(a, order).copy().reshape(-1)


@implements(ndarray.fill)
def _fill(a: Any, value: Any) -> None:
    a[...] = as_element(value, a.dtype)


@implements(ndarray.tolist)
def _to_list(a: Any) -> Any:
    if (listed := list_of(a)) is not None:
        return listed
    return a.item() if a.ndim == 0 else [part.tolist() for part in a]


@implements(ndarray.__contains__)
def _contains(a: Any, value: Any) -> bool:
    return bool((a == value).any())


@implements(np.squeeze, ndarray.squeeze)
def _squeeze(a: Any, axis: Any = None) -> Any:
    x = np.asarray(a)
    if x.ndim == 0 and axis in (None, 0, -1):
        return a if isinstance(a, np.generic) else x
    if axis is None:
        axis = tuple(
            k for k, size in enumerate(known(x.shape, "the shape for `squeeze` without an axis")) if size == 1
        )
    dropped = axes_of(axis, x.ndim)
    if any(x.shape[k] != 1 for k in dropped):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return x[(*(0 if k in dropped else slice(None) for k in range(x.ndim)), ...)] if dropped else x


@implements(ndarray.mT, np.matrix_transpose)
def _matrix_transpose(x: Any, /) -> Any:
    if np.ndim(x) < 2:
        raise ValueError("matrix transpose with ndim < 2 is undefined")
    return np.swapaxes(x, -1, -2)


@implements(np.rollaxis)
def _roll_axis(a: Any, axis: Any, start: Any = 0) -> Any:
    moved, before = axis_of(axis, a.ndim), known(start, "`start`") + a.ndim * (start < 0)
    if not 0 <= before <= a.ndim:
        raise np.exceptions.AxisError("`start` is out of bounds")
    return np.moveaxis(a, moved, before - (moved < before))


@implements(np.trim_zeros)
def _trim_zeros(filt: Any, trim: Any = "fb") -> Any:
    ends = known(trim, "`trim`").lower()
    if ends not in ("fb", "bf", "f", "b"):
        raise ValueError(f"unexpected character(s) in `trim`: {trim!r}")
    if np.ndim(filt) != 1:
        refuse("`np.trim_zeros` supports only one dimension")
    start, stop = 0, len(filt)
    while "b" in ends and start < stop and not filt[stop - 1]:
        stop -= 1
    while "f" in ends and start < stop and not filt[start]:
        start += 1
    return filt[start:stop]


@implements(np.flip)
def _flip(m: Any, axis: Any = None) -> Any:
    x = np.asarray(m)
    axes = axes_of(axis, x.ndim)
    return x[tuple(slice(None, None, -1) if k in axes else slice(None) for k in range(x.ndim))]


@implements(np.flipud)
def _flip_rows(m: Any) -> Any:
    if np.ndim(m) < 1:
        raise ValueError("Input must be >= 1-d.")
    return np.flip(m, 0)


@implements(np.fliplr)
def _flip_columns(m: Any) -> Any:
    if np.ndim(m) < 2:
        raise ValueError("Input must be >= 2-d.")
    return np.flip(m, 1)


@implements(np.rot90)
def _rotate(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Any:
    x, (first, second) = np.asarray(m), axes
    if first == second or abs(first - second) == x.ndim or not all(-x.ndim <= axis < x.ndim for axis in axes):
        raise ValueError("Axes must be different, and in range for the array.")
    turns = known(k, "`k`") % 4
    flipped = np.flip(x, ((), second, (first, second), first)[turns])
    return flipped.swapaxes(first, second) if turns % 2 else flipped


def _at_least(new_axes: tuple[tuple[int, ...], ...]) -> Any:
    """`new_axes` says where an array of each too small rank gets more."""

    def function(*arys: Any) -> Any:
        arrays = [np.asarray(a) for a in arys]
        raised = tuple(np.expand_dims(x, new_axes[x.ndim]) if x.ndim < len(new_axes) else x for x in arrays)
        return raised[0] if len(raised) == 1 else raised

    return function


implements(np.atleast_1d)(_at_least(((0,),)))
implements(np.atleast_2d)(_at_least(((0, 1), (0,))))
implements(np.atleast_3d)(_at_least(((0, 1, 2), (0, 2), (2,))))


@implements(np.unstack)
def _unstack(x: Any, /, *, axis: Any = 0) -> tuple[Any, ...]:
    if x.ndim == 0:
        raise ValueError("Input array must be at least 1-d.")
    return tuple(np.moveaxis(x, axis, 0))


@implements(np.array_split)
def _array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    x = np.asarray(ary)
    if not -x.ndim <= axis < x.ndim:
        raise IndexError("tuple index out of range")
    k = axis_of(axis, x.ndim)
    if not is_scalar(indices_or_sections):
        cuts = [0, *[operator.index(cut) for cut in indices_or_sections], x.shape[k]]
        return [x[along(k, slice(cuts[n], cuts[n + 1]))] for n in range(len(cuts) - 1)]
    count = int(indices_or_sections)
    if count <= 0:
        raise ValueError("number sections must be larger than 0.")
    size, longer = divmod(x.shape[k], count)
    return [
        x[along(k, slice(n * size + min(n, longer), (n + 1) * size + min(n + 1, longer)))]
        for n in range(count)
    ]


@implements(np.split)
def _split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    if is_scalar(indices_or_sections) and ary.shape[known(axis, "an axis")] % indices_or_sections:
        raise ValueError("array split does not result in an equal division")
    return np.array_split(ary, indices_or_sections, axis)


def _splitter(name: str, least_rank: int, axis: int) -> Any:
    def function(ary: Any, indices_or_sections: Any) -> Any:
        if np.ndim(ary) < least_rank:
            raise ValueError(f"{name} only works on arrays of {least_rank} or more dimensions")
        return np.split(ary, indices_or_sections, min(axis, np.ndim(ary) - 1))

    return function


implements(np.hsplit)(_splitter("hsplit", 1, 1))
implements(np.vsplit)(_splitter("vsplit", 2, 0))
implements(np.dsplit)(_splitter("dsplit", 3, 2))
