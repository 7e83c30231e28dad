"""Norms, and the exponential of a matrix."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import inexact, widened
from oarlock.frontend.library.linalg.lapack import for_each_matrix
from oarlock.frontend.library.numerics.statistics import squared_magnitude
from oarlock.frontend.library.primitives import is_packed, known
from oarlock.frontend.library.scipy.linalg.conventions import checked
from oarlock.frontend.library.scipy.linalg.solving import bandwidths, depths, solved
from oarlock.frontend.model.table import implements


def _length(x: Any) -> float:
    """As in BLAS, squares that overflow or vanish do not spoil it."""
    wide = x.astype(np.result_type(x, np.float64), copy=False)
    length = np.sqrt(squared_magnitude(wide).sum())
    if wide.dtype == x.dtype and not 1e-140 < length < 1e140:
        scale = 2.0**600 if length < 1 else 2.0**-600
        length = np.sqrt(squared_magnitude(wide * scale).sum()) / scale
    return float(length.astype(x.real.dtype))


@implements("scipy.linalg.norm")
def _norm(a: Any, ord: Any = None, axis: Any = None, keepdims: Any = False, check_finite: Any = True) -> Any:
    x, order = checked(a, check_finite), known(ord, "`ord`")
    # Where SciPy calls BLAS or LAPACK, it gives a Python float.
    is_direct = x.dtype.char in "fdFD" and axis is None and not known(keepdims, "`keepdims`")
    if is_direct and x.ndim == 1 and order in (None, 2):
        return _length(x) if x.size else x.real.dtype.type(0)
    size = np.linalg.norm(x, order, axis, keepdims)
    if is_direct and x.ndim == 2 and order in (1, np.inf) and is_packed(x) != is_packed(x.T):
        return float(size)
    return size


def _pade_coefficients(degree: int) -> tuple[float, ...]:
    return tuple(math.comb(degree, k) / math.perm(2 * degree, k) for k in range(degree + 1))


# The constants of Al-Mohy and Higham, "A New Scaling and Squaring Algorithm for the Matrix Exponential" (2009).
_LOW, _HIGH = _pade_coefficients(7), _pade_coefficients(13)
_LOW_REACH, _HIGH_REACH = 0.95, 4.25
"""The norms up to which each approximant is exact in double precision."""
_LEADING_ERROR = math.factorial(13) ** 2 / (math.factorial(26) * math.factorial(27))


def _one_norm(a: Any) -> float:
    return float(np.abs(a).sum(0).max())


def _halvings(a: Any, norm: float, fourth: Any, sixth: Any) -> int:
    """How often `a` must be halved. Its powers often ask for less than its norm, and needless squarings lose digits."""
    if norm <= _HIGH_REACH:
        return 0
    growth = min(norm, max(_one_norm(fourth) ** (1 / 4), _one_norm(sixth) ** (1 / 6)))
    # Powers can also be small by cancellation, which the approximant's first error term then shows.
    sizes, sums = np.abs(a).astype(np.float64) / norm, np.ones(len(a))
    for _ in range(27):
        sums = sums @ sizes
    error = (_LEADING_ERROR * sums.max() / np.finfo(a.dtype).eps * 2) ** (1 / 26) * norm
    return math.ceil(math.log2(max(growth / _HIGH_REACH, float(error), 1.0)))


def _terms(weights: tuple[float, ...], second: Any, fourth: Any, sixth: Any) -> Any:
    return weights[0] * second + weights[1] * fourth + weights[2] * sixth


def _approximant(a: Any, norm: float) -> tuple[Any, int]:
    """The exponential of `a` after some halvings, and their number."""
    identity, second = np.eye(len(a), dtype=a.dtype), a @ a
    fourth = second @ second
    sixth = fourth @ second
    halvings = _halvings(a, norm, fourth, sixth)
    scale = 0.5**halvings
    powers = second * scale**2, fourth * scale**4, sixth * scale**6
    if norm <= _LOW_REACH:
        even, odd = _terms(_LOW[2::2], *powers), _terms(_LOW[3::2], *powers)
    else:
        even = _terms(_HIGH[2::2], *powers) + powers[2] @ _terms(_HIGH[8::2], *powers)
        odd = _terms(_HIGH[3::2], *powers) + powers[2] @ _terms(_HIGH[9::2], *powers)
    odd = (a * scale) @ (odd + identity / 2)
    # This is `(even + odd) / (even - odd)`, in a form that keeps the digits of what differs from the identity.
    return solved(even + identity - odd, 2 * odd) + identity, halvings


def _exponential(a: Any) -> Any:
    below, above = bandwidths(a)
    if below == above == 0:
        return np.diag(np.exp(a.diagonal()))
    if math.isfinite(norm := _one_norm(a)):
        result, halvings = _approximant(a, norm)
        for left in range(halvings - 1, -1, -1):
            result = result @ result
            if below == 0 or above == 0:  # The diagonal is known, so its errors need not grow.
                for k in range(len(a)):
                    result[k, k] = np.exp(a[k, k] * 0.5**left)
    else:
        result = np.full(a.shape, np.nan, a.dtype)
    return np.where(((below == 0) & (depths(a) > 0)) | ((above == 0) & (depths(a) < 0)), 0, result)


@implements("scipy.linalg.expm")
def _expm(A: Any) -> Any:
    a = np.asarray(A)
    if a.ndim < 2:
        if a.size == 1:
            return np.exp(a.astype(np.result_type(a, np.float64))).reshape(1, 1)
        raise np.linalg.LinAlgError("The input array must be at least two-dimensional")
    if a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    working = widened(inexact(checked(a, False)))
    if working.dtype != np.exp(a).dtype and a.shape[-1] == 1:
        return np.exp(a)
    return for_each_matrix(_exponential, a.shape[-2:], working.dtype, working)
