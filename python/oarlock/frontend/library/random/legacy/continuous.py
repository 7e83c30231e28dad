"""One draw of each continuous distribution, from a `RandomState`, which holds the spare normal draw."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.random.legacy import c_math, discrete
from oarlock.frontend.library.random.legacy.c_math import Double, Long, acos, cos, exp, log, log1p
from oarlock.frontend.library.random.legacy.normals import standard_normal


def standard_exponential(state: Any) -> Double:
    return -log(1.0 - state.bits.next_double())


def standard_gamma(state: Any, shape: Double) -> Double:
    if shape == 0.0:
        return np.float64(0.0)
    if shape == 1.0:
        return standard_exponential(state)
    return _gamma_below_one(state, shape) if shape < 1.0 else _gamma_above_one(state, shape)


def _gamma_below_one(state: Any, shape: Double) -> Double:
    """Rejection from a power law near zero, and an exponential tail."""
    while True:
        u, limit = np.float64(state.bits.next_double()), standard_exponential(state)
        if u > 1.0 - shape:
            tail = -log((1.0 - u) / shape)
            u, limit = 1.0 - shape + shape * tail, limit + tail
        x = c_math.power(u, 1.0 / shape)
        if x <= limit:
            return x


def _gamma_above_one(state: Any, shape: Double) -> Double:
    """Marsaglia and Tsang's method."""
    d = shape - 1 / 3
    c = 1.0 / np.sqrt(9 * d)
    while True:
        x = standard_normal(state)
        root = 1.0 + c * x
        if root <= 0.0:
            continue
        v, u = root * root * root, state.bits.next_double()
        if u < 1.0 - 0.0331 * (x * x) * (x * x) or log(u) < 0.5 * x * x + d * (1.0 - v + log(v)):
            return d * v


def gamma(state: Any, shape: Double, scale: Double) -> Double:
    return scale * standard_gamma(state, shape)


def exponential(state: Any, scale: Double) -> Double:
    return scale * standard_exponential(state)


def beta(state: Any, a: Double, b: Double) -> Double:
    """Jöhnk's method where both shapes are at most 1."""
    if not (a <= 1.0 and b <= 1.0):
        x, y = standard_gamma(state, a), standard_gamma(state, b)
        return x / (x + y)
    while True:
        u, v = state.bits.next_double(), state.bits.next_double()
        x, y = c_math.power(u, 1.0 / a), c_math.power(v, 1.0 / b)
        if x + y <= 1.0:
            break
    if x + y > 0.0:
        return x / (x + y)
    log_x, log_y = log(u) / a, log(v) / b  # Both powers have underflowed.
    larger = log_x if log_x > log_y else log_y
    return exp(log_x - larger - log(exp(log_x - larger) + exp(log_y - larger)))


def chisquare(state: Any, df: Double) -> Double:
    return 2.0 * standard_gamma(state, df / 2.0)


def noncentral_chisquare(state: Any, df: Double, nonc: Double) -> Double:
    """One degree of freedom takes all of the offset. With none to spare, it is a Poisson mixture."""
    is_offset = df > 1.0 and nonc != 0.0
    central = chisquare(state, df - 1.0 if is_offset else df + 2 * discrete.poisson(state.bits, nonc / 2.0))
    if is_offset:
        offset = standard_normal(state) + np.sqrt(nonc)
        return central + offset * offset
    return nonc if np.isnan(nonc) else central


def f(state: Any, dfnum: Double, dfden: Double) -> Double:
    return chisquare(state, dfnum) * dfden / (chisquare(state, dfden) * dfnum)


def noncentral_f(state: Any, dfnum: Double, dfden: Double, nonc: Double) -> Double:
    return noncentral_chisquare(state, dfnum, nonc) * dfden / (chisquare(state, dfden) * dfnum)


def standard_t(state: Any, df: Double) -> Double:
    return np.sqrt(df / 2.0) * standard_normal(state) / np.sqrt(standard_gamma(state, df / 2.0))


def standard_cauchy(state: Any) -> Double:
    return standard_normal(state) / standard_normal(state)


def lognormal(state: Any, mean: Double, sigma: Double) -> Double:
    return exp(mean + sigma * standard_normal(state))


def pareto(state: Any, a: Double) -> Double:
    return exp(standard_exponential(state) / a) - 1.0


def weibull(state: Any, a: Double) -> Double:
    return np.float64(0.0) if a == 0.0 else c_math.power(standard_exponential(state), 1.0 / a)


def power(state: Any, a: Double) -> Double:
    return c_math.power(1.0 - exp(-standard_exponential(state)), 1.0 / a)


def rayleigh(state: Any, scale: Double) -> Double:
    return scale * np.sqrt(-2.0 * log1p(-state.bits.next_double()))


def wald(state: Any, mean: Double, scale: Double) -> Double:
    """Michael, Schucany and Haas's choice between two roots."""
    z = standard_normal(state)
    y = mean * z * z
    root = mean + mean / (2 * scale) * (y - np.sqrt(4 * scale * y + y * y))
    return root if state.bits.next_double() <= mean / (mean + root) else mean * mean / root


def vonmises(state: Any, mu: Double, kappa: Double) -> Double:
    """Best and Fisher's rejection from a wrapped Cauchy distribution."""
    if np.isnan(kappa):
        return kappa
    if kappa < 1e-8:
        return np.float64(math.pi * (2 * state.bits.next_double() - 1))
    tau = 1 + np.sqrt(1 + 4 * kappa * kappa)
    rho = (tau - np.sqrt(2 * tau)) / (2 * kappa)
    r = 1.0 / kappa + kappa if kappa < 1e-5 else (1 + rho * rho) / (2 * rho)
    while True:
        z = cos(math.pi * state.bits.next_double())
        cosine = (1 + r * z) / (r + z)
        c, v = kappa * (r - cosine), state.bits.next_double()
        if c * (2 - c) - v >= 0 or log(c / v) + 1 - c >= 0:
            break
    angle = acos(cosine) * (-1.0 if state.bits.next_double() < 0.5 else 1.0) + mu
    wrapped = np.fmod(np.abs(angle) + math.pi, 2 * math.pi) - math.pi
    return -wrapped if angle < 0 else wrapped


def negative_binomial(state: Any, n: Double, p: Double) -> Long:
    """A Poisson draw whose rate is a continuous one."""
    return discrete.poisson(state.bits, gamma(state, n, (1.0 - p) / p))
