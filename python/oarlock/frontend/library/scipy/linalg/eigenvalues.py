"""Eigenvalue problems, ordinary and generalised. LAPACK gets only finite matrices, whatever `check_finite` says."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.primitives import apply, known
from oarlock.frontend.library.scipy.linalg.conventions import (
    checked,
    for_lapack,
    in_any_order,
    require_plain_if_empty,
    square,
    working_dtype,
)
from oarlock.frontend.model.table import implements
from oarlock_dialect.ops.solvers import (
    BY_INDEX,
    BY_VALUE,
    EVERY_VALUE,
    GENERALISED_DRIVERS,
    STANDARD_DRIVERS,
    SUBSET_DRIVERS,
)


def _pencil(a: Any, b: Any, check_finite: Any) -> tuple[Any, Any]:
    """Both matrices in one dtype. Without `b`, the second is `a` again."""
    first = square(a, check_finite)
    second = first if b is None else square(b, check_finite)
    if first.shape != second.shape:
        raise ValueError("a and b must have the same shape")
    require_plain_if_empty(first, working_dtype(first) == working_dtype(first, second))
    return for_lapack(first, second), for_lapack(second, first)


def _ratios(alpha: Any, beta: Any) -> Any:
    undefined = complex(np.nan, 0 if (alpha.imag == 0).all() else np.nan)
    return np.where(beta != 0, alpha / beta, np.where(alpha != 0, np.inf, undefined).astype(alpha.dtype))


@implements("scipy.linalg.eig")
def _eig(
    a: Any,
    b: Any = None,
    left: Any = False,
    right: Any = True,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
    homogeneous_eigvals: Any = False,
) -> Any:
    first, second = _pencil(a, b, True)
    wanted = int(bool(known(left, "`left`"))), int(bool(known(right, "`right`")))
    alpha, beta, lefts, rights, status = apply(
        "general_eigenpairs", first, second, generalised=int(b is not None), left=wanted[0], right=wanted[1]
    )
    if status:
        raise np.linalg.LinAlgError(f"eig algorithm did not converge (LAPACK info={status})")
    if known(homogeneous_eigvals, "`homogeneous_eigvals`"):
        values = np.vstack((alpha, beta))
    else:
        values = alpha if b is None else _ratios(alpha, beta)
    vectors = (lefts,) * wanted[0] + (rights,) * wanted[1]
    if not vectors:
        return values
    if b is not None:
        vectors = tuple([x / np.linalg.norm(x, axis=0) for x in vectors])
    if first.dtype.kind == "f" and (alpha.imag == 0).all():
        return values, *[in_any_order(x.real.copy()) for x in vectors]
    return values, *[in_any_order(x) for x in vectors]


@implements("scipy.linalg.eigvals")
def _eigvals(
    a: Any,
    b: Any = None,
    overwrite_a: Any = False,
    check_finite: Any = True,
    homogeneous_eigvals: Any = False,
) -> Any:
    return _eig(a, b, right=False, homogeneous_eigvals=homogeneous_eigvals)


def _subset(n: Any, by_index: Any, by_value: Any) -> tuple[int, Any, Any]:
    """Its kind, and its bounds."""
    if by_index is not None and by_value is not None:
        raise ValueError("Either index or value subset can be requested.")
    if by_index is not None:
        low, high = by_index
        if n and not 0 <= int(low) <= int(high) < n:
            raise ValueError(f"Requested eigenvalue indices are not valid. Valid range is [0, {n - 1}]")
        return BY_INDEX, int(low), int(high)
    if by_value is not None:
        low, high = by_value
        if n and not low < high:
            raise ValueError(
                "Requested eigenvalue bounds are not valid. Valid range is (-inf, inf) and low < high"
            )
        return BY_VALUE, low, high
    return EVERY_VALUE, 0, 0


def _driver(driver: Any, is_generalised: bool, subset: int) -> str:
    """Each has its own signs for the eigenvectors."""
    if known(driver, "`driver`") is None:
        return "evr" if not is_generalised else "gvx" if subset else "gvd"
    if driver not in (GENERALISED_DRIVERS if is_generalised else STANDARD_DRIVERS):
        raise ValueError(f'"{driver}" is not a driver for this eigenvalue problem')
    if subset and driver not in SUBSET_DRIVERS:
        raise ValueError(f'"{driver}" cannot compute subsets of eigenvalues')
    return driver


@implements("scipy.linalg.eigh")
def _eigh(
    a: Any,
    b: Any = None,
    *,
    lower: Any = True,
    eigvals_only: Any = False,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    type: Any = 1,
    check_finite: Any = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: Any = None,
) -> Any:
    (first, second), is_lower = _pencil(a, b, check_finite), bool(known(lower, "`lower`"))
    n, problem = len(first), 1 if b is None else known(type, "`type`")
    if not check_finite:
        for x in (first,) if b is None else (first, second):
            checked(np.tril(x) if is_lower else np.triu(x), True)
    if problem not in (1, 2, 3):
        raise ValueError('"type" keyword only accepts 1, 2, and 3.')
    subset, low, high = _subset(n, subset_by_index, subset_by_value)
    values, vectors, count, status = apply(
        "hermitian_eigenpairs",
        first,
        second,
        np.float64(low if n else 0),
        np.float64(high if n else -1),
        driver=_driver(driver, b is not None, subset),
        problem=int(problem),
        subset=subset,
        lower=int(is_lower),
        vectors=int(not known(eigvals_only, "`eigvals_only`")),
    )
    if status > n:
        raise np.linalg.LinAlgError(f"The leading minor of order {status - n} of B is not positive definite.")
    if status and n:
        raise np.linalg.LinAlgError("The algorithm failed to converge.")
    if subset:
        end = high - low + 1 if subset == BY_INDEX else count
        values, vectors = values[:end].copy(), vectors[:, :end].copy()
    return values if eigvals_only else (values, in_any_order(vectors))


@implements("scipy.linalg.eigvalsh")
def _eigvalsh(a: Any, b: Any = None, **options: Any) -> Any:
    return _eigh(a, b, eigvals_only=True, **options)
