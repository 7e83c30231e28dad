"""The methods `outer`, `reduce` and `accumulate` of ufuncs, and the scans made of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    as_element,
    axis_of,
    count_along,
    flat_or_along,
    into,
    other_sizes,
    require_safe_cast,
)
from oarlock.frontend.library.core.reductions import accumulator_dtype, reduced_axes
from oarlock.frontend.library.primitives import dtype_from, known, refuse
from oarlock.frontend.model.table import implements

ndarray: Any = np.ndarray

_SHORT = 16
"""A segment of up to so many elements is not worth a kernel."""

_ASSOCIATIVE = (np.maximum, np.minimum, np.fmax, np.fmin)
"""Besides those with an identity, these may be reduced over several axes."""


def _loop_dtype(ufunc: Any, method: Any, x: Any, dtype: Any, out: Any) -> np.dtype:
    if ufunc in (np.add, np.multiply):
        return accumulator_dtype(x, dtype, out)
    return dtype_from(method, np.zeros(1, x.dtype if out is None else np.result_type(x, out)), 0, dtype)


def reduce(
    ufunc: Any, array: Any, axis: Any, dtype: Any, out: Any, keepdims: Any, initial: Any, where: Any
) -> Any:
    x: Any = np.asarray(array)
    x = x.astype(_loop_dtype(ufunc, ufunc.reduce, x, dtype, out), copy=False)
    if ufunc in (np.add, np.logical_or):
        return x.sum(axis, x.dtype, out, keepdims, initial, where)
    if ufunc in (np.multiply, np.logical_and):
        return x.prod(axis, x.dtype, out, keepdims, initial, where)
    if ufunc in (np.maximum, np.minimum):
        return (np.max if ufunc is np.maximum else np.min)(x, axis, out, keepdims, initial, where)
    if where is not True:
        refuse(f"`np.{ufunc.__name__}.reduce` does not support `where=`")
    if ufunc in (np.fmax, np.fmin) and initial is None:
        return (np.nanmax if ufunc is np.fmax else np.nanmin)(x, axis, out, keepdims)
    axes = tuple(sorted(reduced_axes(axis, x.ndim)))
    if len(axes) > 1 and ufunc.identity is None and ufunc not in _ASSOCIATIVE:
        raise ValueError(
            f"reduction operation '{ufunc.__name__}' is not reorderable, so at most one axis may be specified"
        )
    kept = other_sizes(x, axes)
    terms = np.moveaxis(x, axes, tuple(range(len(axes)))).reshape((count_along(x, axes), *kept))
    if initial is None:
        start = None if ufunc.identity is None else np.asarray(ufunc.identity).astype(x.dtype)
    else:
        start = as_element(initial, x.dtype)
    if start is None and len(terms) == 0:
        raise ValueError(f"zero-size array to reduction operation {ufunc.__name__} which has no identity")
    total = terms[0].copy() if start is None else np.full(kept, start)[()]
    for term in terms[int(start is None) :]:
        total = ufunc(total, term)
    return into(out, np.expand_dims(total, axes)[()] if known(keepdims, "`keepdims`") else total)


def accumulate(ufunc: Any, array: Any, axis: Any, dtype: Any, out: Any) -> Any:
    x = np.asarray(array)
    if x.ndim == 0:
        raise TypeError("cannot accumulate on a scalar")
    if axis is None and x.ndim > 1:
        raise ValueError("accumulate does not allow multiple axes")
    axis = 0 if axis is None else axis_of(axis, x.ndim)
    totals = np.empty_like(x, _loop_dtype(ufunc, ufunc.accumulate, x, dtype, out))
    if totals.size:
        _scan(ufunc, x, totals, axis)
    return into(out, totals)


def _scan(ufunc: Any, terms: Any, totals: Any, axis: int) -> None:
    if axis > 0:
        for k in range(len(terms)):
            _scan(ufunc, terms[k], totals[k], axis - 1)
    elif terms.ndim == 1:
        totals[0] = total = terms[0].astype(totals.dtype)
        for k in range(1, len(terms)):
            totals[k] = total = ufunc(total, terms[k].astype(totals.dtype))
    else:
        totals[0] = terms[0]
        for k in range(1, len(terms)):
            ufunc(totals[k - 1], terms[k].astype(totals.dtype, copy=False), out=totals[k])


def outer(ufunc: Any, A: Any, B: Any, /, *, out: Any = None, where: Any = True, dtype: Any = None) -> Any:
    left = np.asarray(A)[(..., *(None,) * np.ndim(B))]
    return ufunc(left, np.asarray(B), out=out, where=where, dtype=dtype)


def register(ufunc: np.ufunc) -> None:
    @implements(ufunc.outer)
    def _outer(A: Any, B: Any, /, *, out: Any = None, where: Any = True, dtype: Any = None) -> Any:
        return outer(ufunc, A, B, out=out, where=where, dtype=dtype)

    if ufunc is np.ldexp:  # Its operands are of two kinds, so it cannot be folded.
        return

    @implements(ufunc.reduce)
    def _reduce(
        array: Any,
        axis: Any = 0,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        return reduce(ufunc, array, axis, dtype, out, keepdims, initial, where)

    @implements(ufunc.accumulate)
    def _accumulate(array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
        return accumulate(ufunc, array, axis, dtype, out)


def _by_segments(ufunc: Any) -> Any:
    def function(array: Any, indices: Any, axis: Any = 0) -> Any:
        require_safe_cast(indices, np.int64)
        x, starts = np.moveaxis(np.asarray(array), axis, 0), np.asarray(indices, np.int64)
        if starts.ndim != 1:
            raise ValueError("the indices must be one-dimensional")
        if np.any((starts < 0) | (starts >= len(x))):
            raise IndexError(f"index out-of-bounds in {ufunc.__name__}.reduceat [0, {len(x)})")
        shape = list(np.shape(array))
        shape[axis_of(axis, x.ndim)] = len(starts)
        result = np.empty_like(array, _loop_dtype(ufunc, ufunc.reduce, x, None, None), shape=shape)
        totals = np.moveaxis(result, axis, 0)
        for k, start in enumerate(starts):
            stop = max(starts[k + 1], start + 1) if k + 1 < len(starts) else np.int64(len(x))
            if x.ndim > 1 or stop - start > _SHORT or x.dtype == np.float16:
                totals[k] = ufunc.reduce(x[start:stop])
            else:
                total = x[start].astype(totals.dtype)
                for position in range(start + 1, stop):
                    total = ufunc(total, x[position])
                totals[k] = total
        return result

    return function


for _ufunc in (np.add, np.multiply, np.maximum, np.minimum):
    implements(_ufunc.reduceat)(_by_segments(_ufunc))


def _cumulative(ufunc: Any) -> Any:
    def function(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return accumulate(ufunc, *flat_or_along(a, axis), dtype, out)

    return function


implements(np.cumsum, ndarray.cumsum)(_cumulative(np.add))
implements(np.cumprod, ndarray.cumprod)(_cumulative(np.multiply))


def _cumulative_from_identity(ufunc: Any) -> Any:
    def function(
        x: Any, /, *, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: Any = False
    ) -> Any:
        if axis is None and np.ndim(x) > 1:
            raise ValueError("For arrays which have more than one dimension `axis` argument is required.")
        terms, axis = flat_or_along(x, axis)
        if not known(include_initial, "`include_initial`"):
            return accumulate(ufunc, terms, axis, dtype, out)
        totals = accumulate(ufunc, terms, axis, accumulator_dtype(terms, dtype, out), None)
        return into(out, np.insert(totals, 0, ufunc.identity, axis))

    return function


implements(np.cumulative_sum)(_cumulative_from_identity(np.add))
implements(np.cumulative_prod)(_cumulative_from_identity(np.multiply))
