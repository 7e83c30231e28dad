"""`numpy.linalg` on rectangular matrices: singular values, QR and least squares."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg._linalg import QRResult, SVDResult

from oarlock.frontend.library.common import conjugated
from oarlock.frontend.library.linalg.lapack import (
    dtypes_for,
    for_each_matrix,
    matrices,
    square,
    stacked_factors,
)
from oarlock.frontend.library.numerics.statistics import squared_magnitude
from oarlock.frontend.library.primitives import apply, dtype_from, known, refuse
from oarlock.frontend.model.table import implements
from oarlock.frontend.releases import BEFORE_2_4
from oarlock_dialect.ops.routines import COMPLETE, NO_SVD, NO_VECTORS, REDUCED
from oarlock_dialect.ops.solvers import Structure


def _factors(name: str, a: Any, vectors: int, *shapes: tuple[int, ...]) -> tuple[Any, ...]:
    return stacked_factors(name, a.astype(dtypes_for(a)[1], copy=False), *shapes, vectors=vectors)


def _finite(a: Any) -> Any:
    """On an infinity, LAPACK may never return."""
    if not np.isfinite(a).all():
        raise np.linalg.LinAlgError(NO_SVD)
    return a


def _rounded(x: Any, dtype: np.dtype) -> Any:
    return x.astype(dtype).copy()


@implements(np.linalg.svdvals)
def _singular_values(x: Any, /) -> Any:
    a = _finite(matrices(x))
    m, n = a.shape[-2:]
    return _factors("svd_factors", a, NO_VECTORS, (min(m, n),), (m, 0), (0, n))[0].astype(
        np.finfo(dtypes_for(a)[0]).dtype
    )


@implements(np.linalg.svd)
def _svd(a: Any, full_matrices: Any = True, compute_uv: Any = True) -> Any:
    if not known(compute_uv, "`compute_uv`"):
        return np.linalg.svdvals(a)
    a, is_complete = _finite(matrices(a)), known(full_matrices, "`full_matrices`")
    (m, n), least, dtype = a.shape[-2:], min(a.shape[-2:]), dtypes_for(a)[0]
    shapes = ((m, m), (n, n)) if is_complete else ((m, least), (least, n))
    values, u, vh = _factors("svd_factors", a, COMPLETE if is_complete else REDUCED, (least,), *shapes)
    if is_complete and least == 0:  # LAPACK has left them as they were.
        u[...], vh[...] = np.eye(m), np.eye(n)
    return SVDResult(_rounded(u, dtype), values.astype(np.finfo(dtype).dtype), _rounded(vh, dtype))


@implements(np.linalg.qr)
def _qr(a: Any, mode: Any = "reduced") -> Any:
    if known(mode, "`mode`") not in ("r", "reduced", "complete"):
        refuse(f"`np.linalg.qr` does not support `mode={mode!r}`")
    a = matrices(a)
    (m, n), dtype = a.shape[-2:], dtypes_for(a)[0]
    rows = m if mode == "complete" else min(m, n)
    if mode == "r":
        return _rounded(
            np.triu(_factors("qr_factors", a, NO_VECTORS, (m, n), (m, 0))[0][..., :rows, :]), dtype
        )
    upper, q = _factors("qr_factors", a, COMPLETE if mode == "complete" else REDUCED, (m, n), (m, rows))
    return QRResult(_rounded(q, dtype), _rounded(np.triu(upper[..., :rows, :]), dtype))


@implements(np.linalg.lstsq)
def _least_squares(a: Any, b: Any, rcond: Any = None) -> tuple[Any, ...]:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise np.linalg.LinAlgError("Array must be two-dimensional")
    (m, n), (dtype, working), sides = a.shape, dtypes_for(a, b), b[:, None] if b.ndim == 1 else b
    epsilon, real = np.finfo(working).eps, np.finfo(dtype).dtype
    cutoff = np.float64(epsilon * max(m, n) if rcond is None else rcond)
    values, solved, rest = apply(
        "least_squares_fit", _finite(a).astype(working), sides.astype(working), cutoff
    )
    used = cutoff if 0 < cutoff < 1 else epsilon / 2  # LAPACK's own rule.
    rank = np.int32((values > used * values.max(initial=0)).sum())
    residuals = squared_magnitude(rest.T[: sides.shape[1] if rank == n and m > n else 0]).sum(1)
    x = solved[:, 0] if b.ndim == 1 else solved
    return _rounded(x, dtype), residuals.astype(real), rank, values.astype(real)


def _relative_tolerance(a: Any, values: Any) -> Any:
    return max(a.shape[-2:]) * np.finfo(values.dtype).eps


@implements(np.linalg.pinv)
def _pseudo_inverse(a: Any, rcond: Any = None, *, rtol: Any = NotImplemented) -> Any:
    if rcond is not None and rtol is not NotImplemented:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    x = matrices(a)
    if x.dtype.kind not in "fc" and x.shape[-2] * x.shape[-1] == 0:
        raise NotImplementedError("compiled code cannot take `pinv` of an empty matrix of integers")
    u, values, vh = np.linalg.svd(conjugated(x), full_matrices=False)
    if rcond is None:
        rcond = 1e-15 if rtol is NotImplemented else _relative_tolerance(x, values) if rtol is None else rtol
    kept = values > np.asarray(rcond)[..., None] * values.max(-1, keepdims=True, initial=0)
    return vh.mT @ (np.where(kept, 1 / values, 0)[..., None] * u.mT)


@implements(np.linalg.matrix_rank)
def _rank(A: Any, tol: Any = None, *, rtol: Any = None) -> Any:
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    a = np.asarray(A)
    if a.ndim < 2:
        return int(a.any())
    values = np.linalg.svdvals(a)
    if tol is None:
        share = _relative_tolerance(a, values) if rtol is None else np.asarray(rtol)
        tol = (values.max(-1) if BEFORE_2_4 else values.max(-1, initial=0)) * share
    return np.count_nonzero(values > np.asarray(tol)[..., None], axis=-1)


def _inverse_or_nan(a: Any) -> Any:
    """For a singular matrix, `np.linalg.inv` would raise."""
    inverse, _, status = apply("structured_inverse", a, np.int64(Structure.GENERAL.value), np.float64(0))
    return np.where(status, np.nan, inverse)


@implements(np.linalg.cond)
def _condition(x: Any, p: Any = None) -> Any:
    a, order = matrices(x), known(p, "`p`")
    if a.shape[-2] * a.shape[-1] == 0:
        raise np.linalg.LinAlgError("cond is not defined on empty arrays")
    if order in (None, 2, -2):
        values = np.linalg.svdvals(a)
        ratio = values[..., -1] / values[..., 0] if order == -2 else values[..., 0] / values[..., -1]
    else:
        working = dtypes_for(square(a))[1]
        inverses = for_each_matrix(_inverse_or_nan, a.shape[-2:], working, a.astype(working, copy=False))
        ratio = np.linalg.norm(a, order, (-2, -1)) * np.linalg.norm(inverses, order, (-2, -1))
        ratio = ratio.astype(dtype_from(np.linalg.cond, a, order))
    return np.where(np.isnan(ratio) & ~np.isnan(a).any((-2, -1)), np.inf, ratio)[()]


@implements(np.polyfit)
def _fit_polynomial(x: Any, y: Any, deg: Any, rcond: Any = None, *, w: Any = None) -> Any:
    points, targets = np.asarray(x) + 0.0, np.asarray(y) + 0.0
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if points.ndim != 1 or points.size == 0:
        raise TypeError("expected non-empty 1D vector for x")
    if targets.ndim not in (1, 2) or len(targets) != len(points):
        raise TypeError("expected 1D or 2D array for y, of the same length as x")
    powers = np.vander(points, int(deg) + 1)
    if w is not None:
        if np.shape(w) != points.shape:
            raise TypeError("expected a 1-d array for weights, of the same length as y")
        powers *= np.asarray(w)[:, None]
        targets.T[...] = targets.T * w
    # Columns of equal length make the problem as well conditioned as scaling can.
    lengths = np.sqrt((powers * powers).sum(0))
    cutoff = len(points) * np.finfo(points.dtype).eps if rcond is None else rcond
    return (np.linalg.lstsq(powers / lengths, targets, cutoff)[0].T / lengths).T
