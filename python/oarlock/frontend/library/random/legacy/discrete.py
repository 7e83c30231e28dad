"""One draw of each discrete distribution, from a bit generator."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.random.legacy.c_math import (
    Double,
    Long,
    exp,
    floored,
    log,
    log1p,
    power,
    truncated,
)

_STIRLING_SERIES = (
    1.796443723688307e-01,
    -2.955065359477124e-02,
    6.410256410256410e-03,
    -1.917526917526918e-03,
    8.417508417508418e-04,
    -5.952380952380952e-04,
    7.936507936507937e-04,
    -2.777777777777778e-03,
    8.333333333333333e-02,
)
"""From the highest power but one, rounded as NumPy rounds them."""


def _log_factorial(k: Long) -> Double:
    """Stirling's series, taken at 7 or more and brought down from there."""
    if k <= 1:
        return np.float64(0.0)
    wanted = np.float64(k) + 1.0
    x = np.maximum(wanted, 7.0)
    inverse_square, series = (1.0 / x) * (1.0 / x), -1.39243221690590
    for coefficient in _STIRLING_SERIES:
        series = series * inverse_square + coefficient
    result = series / x + 0.5 * 1.8378770664093453 + (x - 0.5) * log(x) - x
    while x > wanted:
        x -= 1.0
        result -= log(x)
    return result


def poisson(bits: Any, lam: Double) -> Long:
    if lam >= 10:
        return _poisson_by_rejection(bits, lam)
    count, product, limit = np.int64(0), 1.0, exp(-lam)
    while lam != 0:
        product *= bits.next_double()
        if not product > limit:
            break
        count += 1
    return count


def _poisson_by_rejection(bits: Any, lam: Double) -> Long:
    """Hörmann's transformed rejection with a squeeze, PTRS."""
    b = 0.931 + 2.53 * np.sqrt(lam)
    a = -0.059 + 0.02483 * b
    while True:
        u, v = bits.next_double() - 0.5, bits.next_double()
        margin = 0.5 - np.abs(u)
        k = floored((2 * a / margin + b) * u + lam + 0.43)
        if (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2)):
            return k
        if (k < 0) | ((margin < 0.013) & (v > margin)):
            continue
        height = log(v) + log(1.1239 + 1.1328 / (b - 3.4)) - log(a / (margin * margin) + b)
        if height <= -lam + k * log(lam) - _log_factorial(k):
            return k


class Binomial:
    """It remembers the mass at zero for the last `n` and `p`. With `uses_log1p`, a tiny `p` is not lost in `1 - p`."""

    def __init__(self, uses_log1p: bool = False) -> None:
        self.uses_log1p, self.n, self.p, self.mass_at_zero = (
            uses_log1p,
            np.int64(-1),
            np.float64(0),
            np.float64(1),
        )

    def draw(self, bits: Any, n: Long, p: Double) -> Long:
        """It counts the rarer outcome."""
        is_rarer = p <= 0.5
        rare = p if is_rarer else 1.0 - p
        if rare * n <= 30.0:
            if (n != self.n) | (rare != self.p):
                self.n, self.p = n, rare
                self.mass_at_zero = exp(n * (log1p(-rare) if self.uses_log1p else log(1.0 - rare)))
            count = _binomial_by_inversion(bits, n, rare, self.mass_at_zero)
        else:
            count = _binomial_by_rejection(bits, n, rare)
        return count if is_rarer else n - count


def _binomial_by_inversion(bits: Any, n: Long, p: Double, mass_at_zero: Double) -> Long:
    """It begins again past ten standard deviations, where rounding may have left no mass to find."""
    q, mean = 1.0 - p, n * p
    most = truncated(np.minimum(n, mean + 10.0 * np.sqrt(mean * q + 1)))
    while True:
        k, mass, u = np.int64(0), mass_at_zero, np.float64(bits.next_double())
        while (u > mass) & (k < most):
            k += 1
            u -= mass
            mass = (n - k + 1) * p * mass / (k * q)
        if not u > mass:
            return k


def _binomial_by_rejection(bits: Any, n: Long, p: Double) -> Long:
    """Kachitvichyanukul and Schmeiser's BTPE: a triangle, two parallelograms and two exponential tails."""
    q, peak = 1.0 - p, n * p + p
    mode = floored(peak)
    radius = np.floor(2.195 * np.sqrt(n * p * q) - 4.6 * q) + 0.5
    middle = mode + 0.5
    left, right = middle - radius, middle + radius
    height = 0.134 + 20.5 / (15.3 + mode)
    left_slope, right_slope = (peak - left) / (peak - left * p), (right - peak) / (right * q)
    left_rate, right_rate = left_slope * (1.0 + left_slope / 2.0), right_slope * (1.0 + right_slope / 2.0)
    # The areas of the parts, accumulated. The triangle's is `radius`.
    body = radius * (1.0 + 2.0 * height)
    with_left_tail = body + height / left_rate
    total = with_left_tail + height / right_rate
    while True:
        u, v = bits.next_double() * total, np.float64(bits.next_double())
        if not u > radius:
            return floored(middle - radius * v + u)
        if u <= body:
            x = left + (u - radius) / height
            k, v = floored(x), v * height + 1.0 - np.abs(mode - x + 0.5) / radius
            is_outside = v > 1.0
        elif u <= with_left_tail:
            k = floored(left + log(v) / left_rate)
            is_outside, v = (k < 0) | (v == 0.0), v * (u - body) * left_rate
        else:
            k = floored(right - log(v) / right_rate)
            is_outside, v = (k > n) | (v == 0.0), v * (u - with_left_tail) * right_rate
        if not (is_outside or _exceeds_mass_ratio(v, n, p, k, mode)):
            return k


def _exceeds_mass_ratio(v: Double, n: Long, p: Double, k: Long, mode: Long) -> Any:
    """Whether `v` is above the binomial mass at `k`, as a share of that at the mode."""
    q, distance = 1.0 - p, np.abs(k - mode)
    variance = n * p * q
    if (distance <= 20) | (distance >= variance / 2.0 - 1):
        odds, ratio, i = p / q, np.float64(1.0), np.minimum(k, mode)
        while i < np.maximum(k, mode):
            i += 1
            step = odds * (n + 1) / i - odds
            ratio = ratio * step if k > mode else ratio / step
        return v > ratio
    slack = (distance / variance) * ((distance * (distance / 3.0 + 0.625) + 1 / 6) / variance + 0.5)
    estimate, log_v = -distance * distance / (2 * variance), log(v)
    if (log_v < estimate - slack) | (log_v > estimate + slack):
        return log_v > estimate + slack
    at_k, at_mode = k + 1.0, mode + 1.0
    past_k, past_mode = np.float64(n) - k + 1.0, n + 1.0 - mode
    log_ratio = (
        (mode + 0.5) * log(at_mode / at_k)
        + (n - mode + 0.5) * log(past_mode / past_k)
        + (k - mode) * log(past_k * p / (at_k * q))
    )
    # The paper's errors are part of the stream: 13680 should be 13860, and two terms should be subtracted.
    for x in (at_mode, past_mode, at_k, past_k):
        square = x * x
        log_ratio += (13680 - (462 - (132 - (99 - 140 / square) / square) / square) / square) / x / 166320
    return log_v > log_ratio


def hypergeometric(bits: Any, good: Long, bad: Long, sample: Long) -> Long:
    """It counts the rarer kind."""
    rare, total = np.minimum(good, bad), good + bad
    if sample <= 10:
        left, steps = np.float64(rare), np.int64(0)
        while (left > 0.0) & (steps < sample):
            left -= np.floor(bits.next_double() + left / (total - steps))
            steps += 1
        count = truncated(rare - left)
        return sample - count if good > bad else count
    smaller = np.minimum(sample, total - sample)
    count = _hypergeometric_by_rejection(bits, rare, total, smaller, sample)
    count = smaller - count if good > bad else count
    return good - count if smaller < sample else count


def _hypergeometric_by_rejection(bits: Any, rare: Long, total: Long, smaller: Long, sample: Long) -> Long:
    """Stadlober's ratio of uniforms, HRUA. `smaller` is the size of the sample or of the rest."""

    def log_weight(k: Long) -> Double:
        return (
            _log_factorial(k)
            + _log_factorial(rare - k)
            + _log_factorial(smaller - k)
            + _log_factorial(total - rare - smaller + k)
        )

    share = rare / total
    centre = smaller * share + 0.5
    spread = np.sqrt(np.float64(total - smaller) * sample * share * (1.0 - share) / (total - 1) + 0.5)
    width = 1.7155277699214135 * spread + 0.8989161620588988  # 2 sqrt(2 / e) and 3 - 2 sqrt(3 / e).
    at_mode = log_weight(floored(np.float64(smaller + 1) * (rare + 1) / (total + 2)))
    end = np.minimum(np.minimum(smaller, rare) + 1.0, np.floor(centre + 16 * spread))
    while True:
        u, v = bits.next_double(), bits.next_double()
        x = centre + width * (v - 0.5) / u
        if (x < 0.0) | (x >= end):
            continue
        k = floored(x)
        log_ratio = at_mode - log_weight(k)
        if u * (4.0 - u) - 3.0 <= log_ratio or (u * (u - log_ratio) < 1 and 2.0 * log(u) <= log_ratio):
            return k


def zipf(bits: Any, a: Double) -> Long:
    """Devroye's rejection method, cut off where a `long` ends."""
    exponent = a - 1.0
    bound = power(2.0, exponent)
    while True:
        u, v = 1.0 - bits.next_double(), bits.next_double()
        k = np.floor(power(u, -1.0 / exponent))
        if (k > 2.0**63) | (k < 1.0):
            continue
        ratio = power(1.0 + 1.0 / k, exponent)
        if v * k * (ratio - 1.0) / (bound - 1.0) <= ratio / bound:
            return truncated(k)


def geometric(bits: Any, p: Double) -> Long:
    u = bits.next_double()
    if p < 1 / 3:
        return truncated(np.ceil(log1p(-u) / log(1.0 - p)))
    k, mass, below = np.int64(1), p, p
    while u > below:
        mass *= 1.0 - p
        below += mass
        k += 1
    return k


def logseries(bits: Any, p: Double) -> Long:
    """Kemp's algorithm LK."""
    log_q = log(1.0 - p)
    while True:
        v = bits.next_double()
        if v >= p:
            return np.int64(1)
        limit = 1.0 - exp(log_q * bits.next_double())
        if v > limit * limit:
            return np.int64(1 if v >= limit else 2)
        k = floored(1 + log(v) / log(limit))
        if (k >= 1) & (v != 0.0):
            return k
