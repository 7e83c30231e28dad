"""The functions of `scipy.special` that are not ufuncs."""

from __future__ import annotations

import math
import operator
import sys
from typing import Any

import numpy as np

from oarlock.frontend.library.common import array_like, inexact, is_array, require_real
from oarlock.frontend.library.primitives import axes_of, known, refuse
from oarlock.frontend.model.table import implements, primitive
from oarlock.frontend.state.tracer import Tracer


@primitive
def ufunc(t: Tracer, name: str) -> np.ufunc:
    """One of SciPy's, public or private. The function that needs it is SciPy's too, so the module is there."""
    return getattr(sys.modules["scipy.special._ufuncs"], name)


@implements("scipy.special.softmax")
def _softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(x - np.max(x, axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def _finite_peak(x: Any, axis: Any) -> Any:
    peak = np.max(x, axis, keepdims=True)
    return np.where(np.isfinite(peak), peak, peak.dtype.type(0))


@implements("scipy.special.log_softmax")
def _log_softmax(x: Any, axis: Any = None) -> Any:
    shifted = x - _finite_peak(x, axis)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


@implements("scipy.special.logsumexp")
def _logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: Any = False, return_sign: Any = False
) -> Any:
    def shaped(result: Any) -> Any:
        return result if known(keepdims, "`keepdims`") else result.squeeze(axes_of(axis, result.ndim))[()]

    x = np.atleast_1d(inexact(a))
    require_real(x, "logsumexp")
    if b is None and not known(return_sign, "`return_sign`"):
        return shaped(_log_of_sum(x, axis))
    given = array_like(a), array_like(1.0 if b is None else b)
    dtype = np.result_type(*given, 1.0)
    x, weights = np.broadcast_arrays(np.atleast_1d(given[0]).astype(dtype), np.asarray(given[1], dtype))
    require_real(weights, "logsumexp")
    total, sign = _log_of_weighted_sum(x, weights, axis)
    if known(return_sign, "`return_sign`"):
        return shaped(total), shaped(sign)
    return shaped(np.where(sign < 0, np.nan, total) if x.size else total)


def _log_of_sum(x: Any, axis: Any) -> Any:
    if x.size == 0:
        return np.log(x.sum(axis, keepdims=True))
    # The largest terms are left out of the sum, so that `log1p` keeps the digits of the others.
    peak = x.max(axis, keepdims=True)
    ties = np.sum(x == peak, axis, x.dtype, keepdims=True)
    rest = np.where(x == peak, 0, np.exp(x - peak)).sum(axis, keepdims=True)
    return np.log1p(rest / ties) + np.log(ties) + peak


def _log_of_weighted_sum(x: Any, weights: Any, axis: Any) -> tuple[Any, Any]:
    """That of the sum's magnitude, and its sign. Where the careful way gives no number, the plain one decides."""
    if x.size == 0:
        return (total := _log_of_sum(x, axis)), np.sign(total)
    counted = np.where(weights == 0, -np.inf, x)
    peak = counted.max(axis, keepdims=True)
    ties = np.where(counted == peak, weights, 0).sum(axis, keepdims=True)
    ratio = np.where(counted == peak, 0, weights * np.exp(counted - peak)).sum(axis, keepdims=True) / ties
    total = np.log1p(np.where(ratio < -1, -2 - ratio, ratio)) + np.log(np.abs(ties)) + peak
    sign, is_number = np.sign(ratio + 1) * np.sign(ties), np.isfinite(total)
    if is_number.all():
        return total, sign
    plain = (weights * np.exp(x)).sum(axis, keepdims=True)
    return np.where(is_number, total, np.log(np.abs(plain))), np.where(is_number, sign, np.sign(plain))


def _whole_numbers(n: Any, k: Any) -> tuple[Any, Any]:
    if int(n) != n or int(k) != k:
        raise ValueError("Non-integer `N` and `k` with `exact=True` is not supported.")
    return int(n), int(k)


def _zero_unless_possible(count: Any, n: Any, k: Any) -> Any:
    return _replaced(count, ~((k <= n) & (n >= 0) & (k >= 0)), 0.0)


def _replaced(values: Any, chosen: Any, other: float) -> Any:
    """SciPy assigns to an array, which keeps its dtype, but gives a float64 in place of a scalar."""
    if np.ndim(values):
        return np.where(chosen, other, values)
    return np.float64(other) if chosen else values


@implements("scipy.special.comb")
def _comb(N: Any, k: Any, *, exact: Any = False, repetition: Any = False) -> Any:
    if known(exact, "`exact`"):
        if repetition and k == 0 and int(N) == N and N >= 0:
            return 1
        n, k = _whole_numbers(N + k - 1 if repetition else N, k)
        return math.comb(n, k) if n >= 0 and k >= 0 else 0
    n, k = np.asarray(N), np.asarray(k)
    if known(repetition, "`repetition`"):
        return _replaced(ufunc("binom")(n + k - 1, k), (k == 0) & (n >= 0), 1.0)
    return _zero_unless_possible(ufunc("binom")(n, k), n, k)


@implements("scipy.special.perm")
def _perm(N: Any, k: Any, exact: Any = False) -> Any:
    if known(exact, "`exact`"):
        if np.ndim(N) or np.ndim(k):
            refuse("`perm` with `exact=True` takes only scalars")
        n, k = _whole_numbers(N, k)
        return math.perm(n, k) if n >= 0 and k >= 0 else 0
    n, k = np.asarray(N), np.asarray(k)
    return _zero_unless_possible(ufunc("poch")(n - k + 1, k), n, k)


@implements("scipy.special.factorial")
def _factorial(n: Any, exact: Any = False) -> Any:
    is_number = not (is_array(n) or np.ndim(n))
    if known(exact, "`exact`"):
        # The dtype of an array would depend on its largest element.
        if not is_number or isinstance(n, bool) or not isinstance(n, int | np.integer):
            refuse("`factorial` with `exact=True` takes only an integer")
        return math.factorial(int(n)) if n >= 0 else 0
    x = np.asarray(n)
    if x.dtype.kind not in "iuf":
        raise ValueError(f"Unsupported data type for `n` in factorial: {x.dtype}")
    if is_number:
        return ufunc("gamma")(n + 1) if n > 0 and n != 1 else np.float64(n if n != n else n >= 0)
    if x.size == 0:
        return x
    return np.where(x < 0, 0.0, ufunc("gamma")(np.maximum(x, 0) + 1).astype(np.float64))


@implements("scipy.special.zeta")
def _zeta(x: Any, q: Any = None, out: Any = None) -> Any:
    return ufunc("_riemann_zeta")(x, out) if q is None else ufunc("_zeta")(x, q, out)


@implements("scipy.special.polygamma")
def _polygamma(n: Any, x: Any) -> Any:
    order, x = np.asarray(n), np.asarray(x)
    factor = (-1.0) ** (order + 1) * ufunc("gamma")(order + 1.0)
    return np.where(order == 0, ufunc("psi")(x), factor * ufunc("_zeta")(order + 1, x))


@implements("scipy.special.multigammaln")
def _multigammaln(a: Any, d: Any) -> Any:
    x, dimension = np.asarray(a), np.int64(operator.index(d))
    if np.any(x <= 0.5 * (dimension - 1)):
        raise ValueError(f"condition a ({x}) > 0.5 * (d-1) ({0.5 * (dimension - 1)}) not met")
    halves = (np.arange(dimension) / 2).astype((x - 0.0).dtype)
    terms = ufunc("gammaln")(x[..., None] - halves)
    return dimension * (dimension - 1) * 0.25 * np.log(np.pi) + terms.sum(-1)


@implements("scipy.special.lambertw")
def _lambertw(z: Any, k: Any = 0, tol: Any = 1e-8) -> Any:
    return ufunc("_lambertw")(z, np.asarray(k, np.int64), tol)


@implements("scipy.special.softplus")
def _softplus(x: Any) -> Any:
    return np.logaddexp(0, x)


@implements("scipy.special.assoc_laguerre")
def _assoc_laguerre(x: Any, n: Any, k: Any = 0.0) -> Any:
    return ufunc("eval_genlaguerre")(n, k, x)


def _define_spherical_bessel(name: str, parity: int) -> None:
    """At an even order, the function of `-z` is `parity` times that of `z`."""

    @implements(f"scipy.special.{name}")
    def function(n: Any, z: Any, derivative: Any = False) -> Any:
        order, x = np.asarray(n, np.int64), np.asarray(z)
        loop = ufunc(f"_{name}_d" if known(derivative, "`derivative`") else f"_{name}")
        if x.dtype.kind == "c":
            return loop(order, x)
        values = loop(order, np.where(x >= 0, x, -x))
        keeps_sign = (x >= 0) | ((order % 2 == 0) == ((parity > 0) != bool(derivative)))
        return np.where(keeps_sign, values, -values)[()]


for _name, _parity in (("spherical_jn", 1), ("spherical_yn", -1), ("spherical_in", 1)):
    _define_spherical_bessel(_name, _parity)
