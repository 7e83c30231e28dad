"""Averages, spreads and order statistics."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    conjugated,
    count_along,
    inexact,
    into,
    is_scalar,
    other_sizes,
    require_real,
    widened,
)
from oarlock.frontend.primitives import (
    axes_of,
    dtype_from,
    known,
    refuse,
    take,
)
from oarlock.frontend.table import implements

ndarray: Any = np.ndarray


def _count(x: Any, axis: Any, keepdims: Any, where: Any) -> Any:
    return (
        count_along(x, axis)
        if where is True
        else np.broadcast_to(where, x.shape).sum(axis, keepdims=keepdims)
    )


def _divided(total: Any, count: Any) -> Any:
    return (widened(total) / count).astype(total.dtype, copy=False)


@implements(np.mean, ndarray.mean)
def _mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
) -> Any:
    x = np.asarray(a)
    terms = widened(inexact(x)) if dtype is None else x
    total = terms.sum(
        axis,
        dtype if out is None or dtype is not None else np.result_type(terms, out),
        keepdims=keepdims,
        where=where,
    )
    mean = _divided(total, _count(x, axis, keepdims, where))
    return into(
        out, mean.astype(x.dtype) if dtype is None and out is None and x.dtype == np.float16 else mean
    )


def squared_magnitude(x: Any) -> Any:
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


@implements(np.var, ndarray.var)
def _var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    x = inexact(a) if dtype is None else np.asarray(a)
    centred = x - np.mean(x, axis, x.dtype if dtype is None else dtype, keepdims=True, where=where)
    total = np.sum(squared_magnitude(centred), axis, dtype, keepdims=keepdims, where=where)
    freedom = _count(x, axis, keepdims, where) - ddof
    return into(out, _divided(total, max(freedom, 0 * freedom) if where is True else np.maximum(freedom, 0)))


@implements(np.std, ndarray.std)
def _std(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    variance = np.var(a, axis, dtype, None, ddof, keepdims, where=where)
    if variance.dtype.kind not in "fc":
        refuse("`np.std` does not support an integer `dtype`", "leave `dtype` out")
    return into(out, np.sqrt(variance))


@implements(np.average)
def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: Any = False, *, keepdims: Any = False
) -> Any:
    x = np.asarray(a)
    axes = axes_of(axis, x.ndim)
    if weights is None:
        average = x.mean(axis, keepdims=keepdims)
        scale = average.dtype.type(count_along(x, axes))
    else:
        w = np.asarray(weights)
        dtype = np.result_type(x, w, np.float64 if x.dtype.kind in "biu" else x)
        if w.shape != x.shape and axis is None:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        if w.ndim != x.ndim or w.shape != x.shape:
            if w.shape != tuple(x.shape[k] for k in axes):
                raise ValueError("Shape of weights must be consistent with shape of a along specified axis.")
            w = np.moveaxis(w[(..., *(None,) * (x.ndim - w.ndim))], tuple(range(w.ndim)), axes)
        scale = w.sum(axes, dtype, keepdims=keepdims)
        if np.any(scale == 0):
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        average = (x.astype(dtype) * w.astype(dtype)).sum(axes, keepdims=keepdims) / scale
    return (average, np.full_like(average, scale)[()]) if known(returned, "`returned`") else average


def _variables(m: Any, rowvar: Any) -> Any:
    """One variable in each row."""
    if np.ndim(m) > 2:
        raise ValueError("m has more than 2 dimensions")
    return np.atleast_2d(m) if known(rowvar, "`rowvar`") or np.ndim(m) < 2 else np.transpose(m)


def _inner_products(rows: Any) -> Any:
    """`rows @ rows.T.conj()`, computed on and above the diagonal only, in bands."""
    products, band = np.empty((len(rows), len(rows)), rows.dtype), 1 if len(rows) <= 4 else 256
    for start in range(0, len(rows), band):
        end, later = start + band, conjugated(rows[start:])
        if band == 1:
            products[start, start:] = later @ rows[start]
        else:
            products[start:end, start:] = rows[start:end] @ later.T
        products[end:, start:end] = conjugated(products[start:end, end:].T)
    return products


def _covariances(m: Any, y: Any, rowvar: Any, ddof: Any, dtype: Any) -> Any:
    rows = (
        _variables(m, rowvar) if y is None else np.concatenate((_variables(m, rowvar), _variables(y, rowvar)))
    )
    rows = rows.astype(np.result_type(rows, np.float64) if dtype is None else dtype, copy=False)
    centred = rows - rows.mean(1, keepdims=True)
    products = _inner_products(centred)
    return products * float(1 / np.float64(max(rows.shape[1] - ddof, 0)))


@implements(np.cov)
def _cov(
    m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None, *, dtype: Any = None
) -> Any:
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    if len(_variables(m, rowvar)) == 0:
        return np.empty((0, 0))
    matrix = _covariances(m, y, rowvar, int(not bias) if ddof is None else int(ddof), dtype)
    return matrix[0, 0, ...] if y is None and len(matrix) == 1 else matrix


@implements(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: Any = True, *, dtype: Any = None) -> Any:
    matrix = _covariances(x, y, rowvar, 1, dtype)
    require_real(matrix, "np.corrcoef")
    if y is None and len(matrix) == 1:
        return matrix[0, 0] / matrix[0, 0]
    deviations = np.sqrt(matrix.diagonal())
    return np.clip(matrix / deviations[:, None] / deviations, -1, 1)


def _sorted_samples(x: Any, axes: tuple[int, ...]) -> Any:
    """`x` with `axes` merged into a sorted first axis."""
    require_real(x, "an order statistic")
    moved = np.moveaxis(x, axes, tuple(range(x.ndim - len(axes), x.ndim)))
    merged = moved if len(axes) == 1 else moved.reshape(*other_sizes(x, axes), -1)
    return np.moveaxis(np.sort(merged), -1, 0)


def _finished(statistic: Any, samples: Any, axes: tuple[int, ...], keepdims: Any) -> Any:
    """NaN sorts last, and spoils the statistic."""
    if samples.dtype.kind == "f" and len(samples):
        statistic = np.where(np.isnan(samples[-1]), np.nan, statistic)[()]
    if not known(keepdims, "`keepdims`"):
        return statistic
    return np.expand_dims(statistic, [k + statistic.ndim - (samples.ndim - 1) for k in axes])


@implements(np.nanmedian)
def _median_of_numbers(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
    if np.asarray(a).dtype.kind != "f":
        return np.median(a, axis, out, keepdims=keepdims)
    if np.size(a) == 0:
        return np.nanmean(a, axis, None, out, keepdims)
    axes = axes_of(axis, np.ndim(a))
    samples = _sorted_samples(np.asarray(a), axes)
    count = (~np.isnan(samples)).sum(0, keepdims=True)
    middle = np.take_along_axis(samples, np.concatenate(((count - 1) // 2, count // 2)), 0)
    median = np.where(count[0] % 2, middle[0], middle.mean(0))
    return into(out, (np.expand_dims(median, axes) if known(keepdims, "`keepdims`") else median)[()])


@implements(np.median)
def _median(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
    axes = axes_of(axis, np.ndim(a))
    samples = _sorted_samples(np.asarray(a), axes)
    middle = samples[(len(samples) - 1) // 2 : len(samples) // 2 + 1].mean(0)
    return into(out, _finished(middle, samples, axes, keepdims))


def _quantiles(a: Any, q: Any, axis: Any, method: Any, keepdims: Any, dtype: Any) -> Any:
    if not np.all((q >= 0) & (q <= 1)):
        raise ValueError("Quantiles must be in the range [0, 1], and percentiles in the range [0, 100]")
    axes = axes_of(axis, np.ndim(a))
    samples = _sorted_samples(np.asarray(a), axes)
    place = np.asarray(q) * (len(samples) - 1)
    if method in ("lower", "higher", "nearest"):
        rounded = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}[method](place)
        return _finished(take(samples, rounded.astype(np.int64), 0), samples, axes, keepdims)
    if method not in ("linear", "midpoint"):
        refuse(f"`method={method!r}` is not supported", "use linear, lower, higher, nearest or midpoint")
    if method == "linear" and place.dtype.kind != "f":
        return _finished(take(samples, place, 0), samples, axes, keepdims)
    below = np.floor(place).astype(np.int64)
    low, high = take(samples, below, 0), take(samples, np.minimum(below + 1, len(samples) - 1), 0)
    share = place - below if method == "linear" else (place != below) * 0.5
    share = share.astype(dtype)[(..., *(None,) * (samples.ndim - 1))]
    value = np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))
    return _finished(value[()], samples, axes, keepdims)


def _quantile_function(numpys: Any, whole: int) -> Any:
    def function(
        a: Any, q: Any, axis: Any = None, out: Any = None, *, method: Any = "linear", keepdims: Any = False
    ) -> Any:
        x, given = np.asarray(a), q if is_scalar(q) else np.asarray(q)
        dtype = dtype_from(numpys, x, given, None, None, False, known(method, "`method`"))
        return into(out, _quantiles(x, given if whole == 1 else given / whole, axis, method, keepdims, dtype))

    return function


implements(np.quantile)(_quantile_function(np.quantile, 1))
implements(np.percentile)(_quantile_function(np.percentile, 100))
