"""Cholesky, LU, QR and singular value decompositions, and what follows from them."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import conjugated, is_array
from oarlock.frontend.library.linalg.lapack import for_each_matrix
from oarlock.frontend.library.numerics.statistics import squared_magnitude
from oarlock.frontend.library.primitives import apply, is_packed, known, refuse
from oarlock.frontend.library.scipy.compile_time import is_before
from oarlock.frontend.library.scipy.linalg.conventions import (
    as_columns,
    checked,
    for_lapack,
    in_any_order,
    in_place_of,
    matrix,
    require_plain_if_empty,
    shaped_like,
    square,
    unstacked,
    warn,
    working_dtype,
)
from oarlock.frontend.library.scipy.linalg.solving import inverse_order, row_order
from oarlock.frontend.model.table import implements
from oarlock_dialect.ops.routines import COMPLETE, NO_VECTORS, REDUCED


def _cholesky_factor(a: Any, lower: Any, overwrite_a: Any, check_finite: Any, is_clean: bool) -> Any:
    given, is_lower = for_lapack(square(np.atleast_2d(a), check_finite)), known(lower, "`lower`")
    factor, status = apply("cholesky_factor", given if is_lower else given.T)
    if status:
        raise np.linalg.LinAlgError(f"{status}-th leading minor of the array is not positive definite")
    factor = np.tril(factor) if is_clean else factor
    result = factor if is_lower else factor.T
    if is_array(a) and a.ndim == 2 and overwrite_a and not is_before("1.18") and is_packed(a):
        return in_place_of(a.T, True, result.T).T
    return in_place_of(a, overwrite_a, result.copy())


@implements("scipy.linalg.cholesky")
def _cholesky(a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return _cholesky_factor(a, lower, overwrite_a, check_finite, True)


@implements("scipy.linalg.cho_factor")
def _cho_factor(
    a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True
) -> tuple[Any, Any]:
    factor = _cholesky_factor(a, lower, overwrite_a, check_finite, not is_before("1.18"))
    return factor, lower if is_before("1.18") else np.array(lower)


@implements("scipy.linalg.lu_factor")
def _lu_factor(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> tuple[Any, Any]:
    given = matrix(a, check_finite)
    require_plain_if_empty(given, given.dtype == working_dtype(given))
    factors, swaps, status = apply("lu_factors", for_lapack(given))
    result = in_place_of(a, overwrite_a, factors)
    if status:
        warn("Diagonal number {} is exactly zero. Singular matrix.", int(status))
    return result, swaps.astype(np.int32)


@implements("scipy.linalg.lu")
def _lu(
    a: Any, permute_l: Any = False, overwrite_a: Any = False, check_finite: Any = True, p_indices: Any = False
) -> tuple[Any, ...]:
    given = for_lapack(matrix(a, check_finite))
    (m, n), least = given.shape, min(given.shape)
    factors, swaps, _ = apply("lu_factors", given)
    lower, upper = (
        np.tril(factors[:, :least], -1) + np.eye(m, least, dtype=given.dtype),
        np.triu(factors[:least]),
    )
    places = inverse_order(row_order(swaps, m))
    if known(permute_l, "`permute_l`"):
        return lower[places], upper
    places = places[: m if n else 0]
    # SciPy has a path of its own for a single element, with other dtypes.
    if known(p_indices, "`p_indices`"):
        return places if given.size == 1 else places.astype(np.int32), lower, upper
    permutation = places[:, None] == np.arange(len(places))
    return (
        permutation.astype(given.dtype) if given.size == 1 else permutation.astype(given.real.dtype),
        lower,
        upper,
    )


def _determinant(a: Any) -> Any:
    dtype = np.result_type(a, np.float64)
    factors, swaps, status = apply("lu_factors", a)
    product = dtype.type(1)
    for row in range(len(a)):
        product *= factors[row, row] if swaps[row] == row else -factors[row, row]
    return dtype.type(0) if status else product


@implements("scipy.linalg.det")
def _det(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    given = checked(a, check_finite)
    if given.ndim < 2:
        raise ValueError("The input array must be at least two-dimensional.")
    if given.shape[-1] != given.shape[-2]:
        raise ValueError(f"Last 2 dimensions of the array must be square but received shape {given.shape}.")
    working = for_lapack(given)
    return for_each_matrix(_determinant, (), np.result_type(working, np.float64), working)


def _factors(name: str, a: Any, *others: Any, **attributes: int) -> Any:
    """A factorisation that has an op for each precision."""
    return apply(f"single_{name}" if a.dtype.char in "fF" else name, a, *others, **attributes)


@implements("scipy.linalg.qr")
def _qr(
    a: Any, overwrite_a: Any = False, *, mode: Any = "full", pivoting: Any = False, check_finite: Any = True
) -> tuple[Any, ...]:
    if known(mode, "`mode`") == "raw":
        refuse("`scipy.linalg.qr` does not support `mode='raw'`")
    if mode not in ("full", "qr", "r", "economic"):
        raise ValueError("Mode argument should be one of ['full', 'r', 'economic', 'raw']")
    given = matrix(a, check_finite)
    require_plain_if_empty(given, given.dtype == working_dtype(given))
    vectors = NO_VECTORS if mode == "r" else REDUCED if mode == "economic" else COMPLETE
    if known(pivoting, "`pivoting`"):
        upper, q, order = apply("pivoted_qr_factors", for_lapack(given), vectors=vectors)
    else:
        upper, q = _factors("qr_factors", for_lapack(given), vectors=vectors)
    r = in_any_order(np.triu(upper[: min(given.shape)] if mode == "economic" else upper))
    rest = (r, order.astype(np.int32)) if pivoting else (r,)
    return rest if mode == "r" else (in_any_order(q), *rest)


@implements("scipy.linalg.svd")
def _svd(
    a: Any,
    full_matrices: Any = True,
    compute_uv: Any = True,
    overwrite_a: Any = False,
    check_finite: Any = True,
    lapack_driver: Any = "gesdd",
) -> Any:
    if known(lapack_driver, "`lapack_driver`") != "gesdd":
        refuse(f"`scipy.linalg.svd` does not support `lapack_driver={lapack_driver!r}`")
    given = for_lapack(matrix(a, True))  # On an infinity, LAPACK may never return.
    if not known(compute_uv, "`compute_uv`"):
        return _factors("svd_factors", given, vectors=NO_VECTORS)[0]
    is_complete = known(full_matrices, "`full_matrices`")
    values, u, vh = _factors("svd_factors", given, vectors=COMPLETE if is_complete else REDUCED)
    if is_complete and given.size == 0:  # LAPACK has left them as they were.
        u[...], vh[...] = np.eye(len(u)), np.eye(len(vh))
    return in_any_order(u), values, in_any_order(vh)


@implements("scipy.linalg.svdvals")
def _singular_values(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return _svd(a, compute_uv=False)


@implements("scipy.linalg.pinv")
def _pseudo_inverse(
    a: Any, *, atol: Any = None, rtol: Any = None, return_rank: Any = False, check_finite: Any = True
) -> Any:
    u, values, vh = _svd(a, full_matrices=False)
    floor = 0.0 if atol is None else atol
    share = max(np.shape(a)) * np.finfo(values.dtype).eps if rtol is None else rtol
    if floor < 0 or share < 0:
        raise ValueError("atol and rtol values must be positive.")
    kept = values > floor + values.max(initial=0) * share
    inverse = in_any_order(conjugated(vh).T @ conjugated(np.where(kept, u / values, 0)).T)
    return (inverse, kept.sum()) if known(return_rank, "`return_rank`") else inverse


@implements("scipy.linalg.null_space")
def _null_space(A: Any, rcond: Any = None, *, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    _, values, vh = _svd(A)
    share = max(np.shape(A)) * np.finfo(values.dtype).eps if rcond is None else rcond
    return in_any_order(conjugated(vh[(values > values.max(initial=0) * share).sum() :]).T.copy())


@implements("scipy.linalg.lstsq")
def _least_squares(
    a: Any,
    b: Any,
    cond: Any = None,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
    lapack_driver: Any = None,
) -> tuple[Any, ...]:
    # With the default cutoff, "gelss" differs only by rounding.
    drivers = (None, "gelsd", "gelss") if cond is None else (None, "gelsd")
    if known(lapack_driver, "`lapack_driver`") not in drivers:
        refuse(f"`scipy.linalg.lstsq` does not support `lapack_driver={lapack_driver!r}`")
    given, sides = matrix(a, True), unstacked(b, check_finite)  # On an infinity, LAPACK may never return.
    (m, n), dtype = given.shape, working_dtype(given, sides)
    if not is_before("1.18") and np.result_type(given, sides).kind not in "fc":
        dtype = np.dtype(np.float64)
    if m != sides.shape[0]:
        raise ValueError(
            f"Shape mismatch: a and b should have the same number of rows ({m} != {len(sides)})."
        )
    require_plain_if_empty(given, given.dtype == sides.dtype == np.float64 and is_before("1.18"))
    if given.size and sides.size == 0:
        raise ValueError("illegal value in 4-th argument of internal gelsd")
    epsilon = np.finfo(dtype).eps
    cutoff = epsilon if cond is None else epsilon.dtype.type(cond)
    values, x, rest = _factors(
        "least_squares_fit", given.astype(dtype), as_columns(sides).astype(dtype), np.float64(cutoff)
    )
    used = cutoff if 0 < cutoff < 1 else epsilon / 2  # LAPACK's own rule.
    rank = (values > used * values.max(initial=0)).sum()
    solution = in_any_order(shaped_like(sides, x))
    squares = squared_magnitude(rest[:, 0] if sides.ndim == 1 else rest).sum(0)
    if is_before("1.18"):
        return solution, squares if m > n and rank == n else np.empty(0, dtype), int(rank), values
    return (
        solution,
        np.where(rank == n, squares, np.nan).astype(dtype) if m > n else np.empty(0, dtype),
        rank,
        values,
    )
