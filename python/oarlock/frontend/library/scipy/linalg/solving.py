"""Linear systems and inverses."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import conjugated, inexact
from oarlock.frontend.library.primitives import apply, iota, is_known, known, refuse
from oarlock.frontend.library.scipy.compile_time import is_before
from oarlock.frontend.library.scipy.linalg.conventions import (
    as_columns,
    for_lapack,
    in_place_of,
    shaped_like,
    square,
    unstacked,
    warn,
    working_dtype,
)
from oarlock.frontend.model.table import implements
from oarlock_dialect.ops.solvers import Structure

GENERAL, DEFINITE, HERMITIAN, LOWER, UPPER, TRIDIAGONAL = map(int, Structure)

_LONG_NAMES = {"general": "gen", "positive definite": "pos", "symmetric": "sym", "hermitian": "her"}
_SPARSE_KINDS = "lower triangular", "upper triangular", "diagonal", "tridiagonal", "banded"


def depths(a: Any) -> Any:
    """How far each element lies below the main diagonal."""
    return iota(len(a))[:, None] - iota(len(a))


def bandwidths(a: Any) -> tuple[Any, Any]:
    """How far the elements that are not 0 reach below the main diagonal, and above it."""
    return np.where(a != 0, depths(a), 0).max(initial=0), -np.where(a != 0, depths(a), 0).min(initial=0)


def _found_structure(a: Any) -> Any:
    below, above = bandwidths(a)
    if max(below, above) <= (len(a) > 3):
        return TRIDIAGONAL
    if below == 0 or above == 0:
        return UPPER if below == 0 else LOWER
    return HERMITIAN if (a == conjugated(a).T).all() else GENERAL


def _kind(assume_a: Any) -> str | None:
    """By its short name. `None` asks for the structure to be found, which SciPy does from 1.15."""
    kind = known(assume_a, "`assume_a`")
    if kind in _LONG_NAMES.values():
        return kind
    if kind is None:
        return "gen" if is_before("1.15") else None
    if is_before("1.15") or kind not in (*_LONG_NAMES, *_SPARSE_KINDS):
        raise ValueError(f"{kind} is not a recognized matrix structure")
    if kind == "banded":
        refuse("`scipy.linalg.solve` does not support `assume_a='banded'`", "call `solve_banded`")
    return _LONG_NAMES.get(kind, kind)


def _structured(a: Any, kind: str | None, lower: Any) -> tuple[Any, Any]:
    """The matrix that SciPy takes `a` to be, and its structure."""
    if kind == "gen":
        return a, GENERAL
    if kind is None:
        return a, _found_structure(a)
    if kind in ("diagonal", "tridiagonal"):
        return np.where(abs(depths(a)) <= (kind == "tridiagonal"), a, 0), TRIDIAGONAL
    if kind in ("lower triangular", "upper triangular"):
        return (np.tril(a), LOWER) if kind == "lower triangular" else (np.triu(a), UPPER)
    is_given = depths(a) >= 0 if lower else depths(a) <= 0
    if kind == "sym" and a.dtype.kind == "c":
        return np.where(is_given, a, a.T), GENERAL
    whole = np.where(is_given, a, conjugated(a).T)
    if a.dtype.kind == "c":
        whole = np.where(depths(a) == 0, a.real, whole)
    return whole, DEFINITE if kind == "pos" else HERMITIAN


def _conditioned(a: Any, structure: Any, *sides: Any) -> Any:
    """The solution, or without `sides` the inverse, with SciPy's error and warning."""
    name, epsilon = "structured_solve" if sides else "structured_inverse", np.finfo(a.dtype).eps
    x, rcond, status = apply(name, a, *sides, np.int64(structure), np.abs(a).sum(1).max(initial=0))
    if is_before("1.17"):
        if status:
            raise np.linalg.LinAlgError("Matrix is singular." if sides else "singular matrix")
        if sides and (rcond < epsilon / 2 or (np.isnan(rcond) and not is_before("1.16"))):
            warn("Ill-conditioned matrix (rcond={}): result may not be accurate.", float(rcond))
    elif status:
        raise np.linalg.LinAlgError("A singular matrix detected: slice(s) [0] are singular.")
    elif not rcond >= epsilon and x.size:
        warn("An ill-conditioned matrix detected: slice 0 has rcond = {}.", float(rcond))
    return x


def _divided(b: Any, a: Any, kind: str | None) -> Any:
    """For a matrix of one element. From 1.17, SciPy ignores its structure."""
    divisor = a.real if is_before("1.17") and kind in ("pos", "her") else a
    if divisor == 0 or (is_before("1.17") and kind == "pos" and divisor < 0):
        raise np.linalg.LinAlgError("A singular matrix detected.")
    if is_before("1.17") and kind not in (None, "diagonal") and b.ndim > 1 and len(b) != 1:
        raise ValueError("b must have one row")
    return b / divisor


@implements("scipy.linalg.solve")
def _solve(
    a: Any,
    b: Any,
    lower: Any = False,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
    assume_a: Any = None,
    transposed: Any = False,
) -> Any:
    kind, checks_b = _kind(assume_a), check_finite if is_before("1.15") or not is_before("1.17") else False
    given, sides = square(np.atleast_2d(a), check_finite), np.atleast_1d(unstacked(b, checks_b))
    is_exact = np.result_type(given, sides).kind not in "fc"
    if is_exact and is_before("1.17") and working_dtype(given, sides) != np.float64:
        refuse("`scipy.linalg.solve` of narrow integers needs SciPy 1.17", "convert them with `astype`")
    dtype = np.float64 if is_exact else working_dtype(given, sides)
    given, sides = given.astype(dtype, copy=False), sides.astype(dtype, copy=False)
    if given.dtype.kind == "c" and transposed:
        raise NotImplementedError("scipy.linalg.solve cannot solve a transposed system of complex numbers")
    if len(given) != len(sides) and len(given) != 1:
        raise ValueError(
            f"incompatible shapes: a1.shape={given.shape} and b1.shape={as_columns(sides).shape}"
        )
    if sides.size == 0 or len(given) == 1:
        return _divided(sides, given[0, 0], kind) if sides.size else sides.copy()
    whole, structure = _structured(given, kind, lower)
    if known(transposed, "`transposed`"):
        whole, structure = whole.T, LOWER + UPPER - structure if structure in (LOWER, UPPER) else structure
    x = _conditioned(whole, structure, as_columns(sides))
    return in_place_of(b, overwrite_b, shaped_like(sides, x))


@implements("scipy.linalg.inv")
def _inverse(
    a: Any, overwrite_a: Any = False, check_finite: Any = True, *, assume_a: Any = None, lower: Any = False
) -> Any:
    kinds = None, "general", "gen", "upper triangular", "lower triangular", "pos", "sym", "her"
    if known(assume_a, "`assume_a`") not in ((None,) if is_before("1.17") else kinds):
        refuse(f"`scipy.linalg.inv` does not support `assume_a={assume_a!r}`")
    whole, structure = _structured(for_lapack(square(a, check_finite)), _kind(assume_a), lower)
    return in_place_of(a, overwrite_a, _conditioned(whole, structure))


def _system(a: Any, b: Any, check_a: Any, check_b: Any) -> tuple[Any, Any]:
    """A square matrix and its right-hand sides, in one dtype."""
    given, sides = square(a, check_a), unstacked(b, check_b)
    if len(given) != sides.shape[0]:
        raise ValueError(f"shapes of a {given.shape} and b {sides.shape} are incompatible")
    return for_lapack(given, sides), for_lapack(sides, given)


def _substituted(a: Any, b: Any, lower: bool, unit: bool = False, trans: int = 0) -> Any:
    """Solve for a triangle of `a`, or with `trans` for its transpose (1) or its adjoint (2)."""
    if trans == 2 and a.dtype.kind == "c":
        return np.conj(_substituted(a, np.conj(b), lower, unit, 1))
    return apply("triangular_solve", a.T if trans else a, b, lower=int(lower != bool(trans)), unit=int(unit))


def _transposition(trans: Any) -> int:
    if known(trans, "`trans`") not in (0, 1, 2):
        refuse(f"`trans={trans!r}` is not supported")
    return int(trans)


@implements("scipy.linalg.solve_triangular")
def _solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Any:
    given, sides = _system(a, b, check_finite, check_finite)
    is_lower, is_unit = bool(known(lower, "`lower`")), bool(known(unit_diagonal, "`unit_diagonal`"))
    mode = _transposition("NTC".index(trans) if known(trans, "`trans`") in ("N", "T", "C") else trans)
    for position in range(len(given) if sides.size and not is_unit else 0):
        if given[position, position] == 0:
            raise np.linalg.LinAlgError(f"singular matrix: resolution failed at diagonal {position}")
    x = _substituted(given, as_columns(sides), is_lower, is_unit, mode)
    return in_place_of(b, overwrite_b, shaped_like(sides, x))


@implements("scipy.linalg.cho_solve")
def _cho_solve(c_and_lower: Any, b: Any, overwrite_b: Any = False, check_finite: Any = True) -> Any:
    c, lower = c_and_lower
    factor, sides = _system(c, b, check_finite, check_finite)
    if lower:
        x = _substituted(factor, _substituted(factor, as_columns(sides), True), True, trans=2)
    else:
        x = _substituted(factor, _substituted(factor, as_columns(sides), False, trans=2), False)
    return in_place_of(b, overwrite_b, shaped_like(sides, x))


def row_order(swaps: Any, count: Any) -> Any:
    """Where each of `count` rows has come from, once the rows have been swapped in turn."""
    order = np.arange(count)
    for row in range(len(swaps)):
        other = int(swaps[row])
        if not 0 <= other < count:
            raise ValueError("a pivot is out of range")
        order[row], order[other] = order[other], order[row]
    return order


def solved(a: Any, b: Any) -> Any:
    """For matrices of one dtype, with no checks and no warning."""
    factors, swaps, _ = apply("lu_factors", a)
    return _from_lu(factors, row_order(swaps, len(a)), b)


def _from_lu(factors: Any, order: Any, b: Any) -> Any:
    return _substituted(factors, _substituted(factors, b[order], True, True), False)


def inverse_order(order: Any) -> Any:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


@implements("scipy.linalg.lu_solve")
def _lu_solve(
    lu_and_piv: Any, b: Any, trans: Any = 0, overwrite_b: Any = False, check_finite: Any = True
) -> Any:
    lu, piv = lu_and_piv
    (factors, sides), swaps, mode = (
        _system(lu, b, False, check_finite),
        np.asarray(piv),
        _transposition(trans),
    )
    if swaps.shape != factors.shape[:1]:
        raise ValueError("there must be one pivot for each row")
    order, columns = row_order(swaps, len(factors)), as_columns(sides)
    if mode:
        x = _substituted(factors, _substituted(factors, columns, False, False, mode), True, True, mode)
        x = x[inverse_order(order)]
    else:
        x = _from_lu(factors, order, columns)
    return in_place_of(b, overwrite_b, shaped_like(sides, x))


@implements("scipy.linalg.solve_banded")
def _solve_banded(
    l_and_u: Any,
    ab: Any,
    b: Any,
    overwrite_ab: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Any:
    below, above = (operator.index(count) for count in known(l_and_u, "`l_and_u`"))
    bands, sides = inexact(unstacked(ab, check_finite)), inexact(unstacked(b, check_finite))
    if bands.ndim != 2 or min(below, above) < 0:
        refuse("`scipy.linalg.solve_banded` needs a matrix, and counts of diagonals that are not negative")
    if bands.shape[1] != sides.shape[0]:
        raise ValueError("shapes of ab and b are not compatible.")
    if below + above + 1 != len(bands):
        raise ValueError("invalid values for the number of lower and upper diagonals")
    if len(sides) == 1 and sides.size:
        if is_known(len(sides)) or sides.dtype == working_dtype(bands, sides):
            divisor = bands[1 if is_before("1.15") else above, 0]
            return in_place_of(b, overwrite_b, np.divide(sides, divisor, out=np.empty_like(sides)))
        raise NotImplementedError("compiled code cannot solve one banded equation of these dtypes")
    # With its length known, the usual matrix of three diagonals gets a faster routine.
    diagonals = np.broadcast_to(for_lapack(bands, sides), (below + above + 1, len(sides)))
    x, status = apply("banded_solve", diagonals, as_columns(for_lapack(sides, bands)), below=below)
    if status and sides.size:
        raise np.linalg.LinAlgError("singular matrix")
    return in_place_of(b, overwrite_b, shaped_like(sides, x))
