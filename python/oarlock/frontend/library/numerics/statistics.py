"""Averages, spreads and covariances."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    as_mask,
    conjugated,
    count_along,
    inexact,
    into,
    require_real,
    widened,
)
from oarlock.frontend.library.primitives import axes_of, known, refuse
from oarlock.frontend.model.table import implements
from oarlock.frontend.releases import BEFORE_2_2

ndarray: Any = np.ndarray


def _count(x: Any, axis: Any, keepdims: Any, where: Any) -> Any:
    return (
        count_along(x, axis)
        if where is True
        else np.broadcast_to(as_mask(where), x.shape).sum(axis, keepdims=keepdims)
    )


def _divided(total: Any, count: Any) -> Any:
    """Complex division rounds several times, so NumPy's double precision shows in a mean of equal numbers."""
    precise = total.astype(np.complex128) if total.dtype == np.complex64 else widened(total)
    return (precise / count).astype(total.dtype, copy=False)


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


def _spread(takes_root: bool) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: Any = False,
        *,
        where: Any = True,
        mean: Any = None,
        correction: Any = None,
    ) -> Any:
        if correction is not None and ddof != 0:
            raise ValueError("ddof and correction can't be provided simultaneously.")
        x, lost = inexact(a) if dtype is None else np.asarray(a), ddof if correction is None else correction
        if mean is None:
            mean = np.mean(x, axis, x.dtype if dtype is None else dtype, keepdims=True, where=where)
        squares = squared_magnitude(x - mean)
        dtype = np.result_type(squares, out) if dtype is None and out is not None else dtype
        total = np.sum(squares, axis, dtype, keepdims=keepdims, where=where)
        freedom = _count(x, axis, keepdims, where) - (lost.item() if isinstance(lost, np.generic) else lost)
        variance = _divided(total, max(freedom, 0 * freedom) if where is True else np.maximum(freedom, 0))
        if takes_root and variance.dtype.kind not in "fc":
            refuse("`np.std` does not support an integer `dtype`")
        return into(out, np.sqrt(variance) if takes_root else variance)

    return function


implements(np.var, ndarray.var)(_spread(takes_root=False))
implements(np.std, ndarray.std)(_spread(takes_root=True))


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


def _variables(m: Any, rowvar: Any, keeps_one_row: bool = BEFORE_2_2) -> Any:
    """One variable in each row. NumPy may take a single row for a variable, whatever `rowvar` says."""
    if np.ndim(m) > 2:
        raise ValueError("m has more than 2 dimensions")
    if known(rowvar, "`rowvar`") or np.ndim(m) < 2 or (keeps_one_row and len(m) == 1):
        return np.atleast_2d(m)
    return np.transpose(m)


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


def _observations(m: Any, y: Any, rowvar: Any, dtype: Any) -> Any:
    rows = _variables(m, rowvar)
    if y is not None:
        rows = np.concatenate((rows, _variables(y, rowvar, keeps_one_row=True)))
    return rows.astype(np.result_type(rows, np.float64) if dtype is None else dtype, copy=False)


def _covariances(rows: Any, ddof: Any) -> Any:
    centred = rows - rows.mean(1, keepdims=True)
    return _inner_products(centred) * float(1 / np.float64(max(rows.shape[1] - ddof, 0)))


def _weights(given: Any, name: str, count: int) -> Any:
    weights = np.ones(count) if given is None else np.asarray(given, float)
    if name == "fweights" and not np.all(weights == np.rint(weights)):
        raise TypeError("fweights must be integer")
    if weights.shape != (count,):
        raise RuntimeError(f"incompatible numbers of samples and {name}")
    if np.any(weights < 0):
        raise ValueError(f"{name} cannot be negative")
    return weights


def _weighted_covariances(rows: Any, ddof: Any, fweights: Any, aweights: Any) -> Any:
    repeats, trust = (
        _weights(fweights, "fweights", rows.shape[1]),
        _weights(aweights, "aweights", rows.shape[1]),
    )
    weights = repeats * trust
    centred = (rows - np.average(rows, 1, weights, keepdims=True)).astype(rows.dtype)
    freedom = weights.sum() - ddof * (weights * trust).sum() / weights.sum()
    return centred @ conjugated(centred * weights).T * (1 / np.maximum(freedom, 0))


@implements(np.cov)
def _cov(
    m: Any,
    y: Any = None,
    rowvar: Any = True,
    bias: Any = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    if len(_variables(m, rowvar)) == 0:
        return np.empty((0, 0))
    rows, lost = _observations(m, y, rowvar, dtype), int(not bias) if ddof is None else int(ddof)
    if fweights is None and aweights is None:
        matrix = _covariances(rows, lost)
    else:
        matrix = _weighted_covariances(rows, lost, fweights, aweights)
    return matrix[0, 0, ...] if y is None and len(matrix) == 1 else matrix


@implements(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: Any = True, *, dtype: Any = None) -> Any:
    matrix = _covariances(_observations(x, y, rowvar, dtype), 1)
    require_real(matrix, "np.corrcoef")
    if y is None and len(matrix) == 1:
        return matrix[0, 0] / matrix[0, 0]
    deviations = np.sqrt(matrix.diagonal())
    return np.clip(matrix / deviations[:, None] / deviations, -1, 1)
