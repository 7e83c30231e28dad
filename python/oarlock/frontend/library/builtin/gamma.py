"""`math.gamma`, `math.lgamma` and `math.erfc`, which have no op of their own."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.builtin.numbers import halves, sum_and_error
from oarlock.frontend.model.table import implements

# Lanczos's approximation in 13 terms. CPython uses the same one, so even its rounding errors are shared.
_G = 6.024680040776729583740234375
_NUMERATOR = (
    23531376880.410759688572007674451636754734846804940,
    42919803642.649098768957899047001988850926355848959,
    35711959237.355668049440185451547166705960488635843,
    17921034426.037209699919755754458931112671403265390,
    6039542586.3520280050642916443072979210699388420708,
    1439720407.3117216736632230727949123939715485786772,
    248874557.86205415651146038641322942321632125127801,
    31426415.585400194380614231628318205362874684987640,
    2876370.6289353724412254090516208496135991145378768,
    186056.26539522349504029498971604569928220784236328,
    8071.6720023658162106380029022722506138218516325024,
    210.82427775157934587250973392071336271166969580291,
    2.5066282746310002701649081771338373386264310793408,
)
_DENOMINATOR = tuple(np.poly(-np.arange(12.0))[::-1].tolist())
"""The coefficients of x (x + 1) ... (x + 11), from the lowest."""
_FACTORIALS = tuple(float(math.factorial(n)) for n in range(23))
"""Those that a float holds exactly."""
_TINY = 1e-20
"""Below it, gamma(x) rounds to 1 / x."""


def _polynomial(coefficients: tuple[float, ...], x: float, is_reversed: bool) -> float:
    """Reversed, it is divided by its highest power of `x`, and so cannot overflow."""
    value = 0.0
    for coefficient in coefficients if is_reversed else coefficients[::-1]:
        value = (value / x if is_reversed else value * x) + coefficient
    return value


def _lanczos_sum(x: float) -> float:
    if x < 5:
        return _polynomial(_NUMERATOR, x, False) / _polynomial(_DENOMINATOR, x, False)
    return _polynomial(_NUMERATOR, x, True) / _polynomial(_DENOMINATOR, x, True)


def _sine_of_pi_times(x: float) -> float:
    """For a positive `x`. It is reduced exactly before it meets pi."""
    turn = math.fmod(x, 2.0)
    quarters = int(2 * turn + 0.5)
    angle = math.pi * (turn - quarters / 2)
    value = math.cos(angle) if quarters % 2 else math.sin(angle)
    return -value if quarters in (2, 3) else value


def _require_no_pole(x: float) -> None:
    if x <= 0 and x.is_integer():
        raise ValueError("math domain error")


def _in_range(value: float) -> float:
    if math.isinf(value):
        raise OverflowError("math range error")
    return value


@implements(math.gamma)
def _gamma(x: Any, /) -> float:
    x = float(x)
    if x == -math.inf:
        raise ValueError("math domain error")
    if not math.isfinite(x):
        return x
    _require_no_pole(x)
    if x.is_integer() and x <= len(_FACTORIALS):
        return float(np.array(_FACTORIALS)[int(x) - 1])
    if abs(x) < _TINY:
        return _in_range(1 / x)
    if abs(x) > 200:
        return _in_range(math.inf) if x > 0 else math.copysign(0.0, -_sine_of_pi_times(-x))
    return _in_range(_lanczos_gamma(x))


def _lanczos_gamma(x: float) -> float:
    size, shift = abs(x), _G - 0.5
    base = size + shift
    excess = (base - size) - shift if size > shift else (base - shift) - size
    correction = excess * _G / base  # To first order, for the rounding of `base`.
    # Past 140 the power overflows before the result does, so it is applied in two halves.
    half = base ** (size / 2 - 0.25) if size >= 140 else 1.0
    power = half if size >= 140 else base ** (size - 0.5)
    if x > 0:
        value = _lanczos_sum(size) / math.exp(base)
        return (value + correction * value) * power * half
    value = -math.pi / _sine_of_pi_times(size) / size * math.exp(base) / _lanczos_sum(size)
    return (value - correction * value) / power / half


@implements(math.lgamma)
def _log_gamma(x: Any, /) -> float:
    x = float(x)
    if not math.isfinite(x):
        return abs(x)
    _require_no_pole(x)
    size = abs(x)
    if x in (1.0, 2.0):
        return 0.0
    if size < _TINY:
        return -math.log(size)
    value = math.log(_lanczos_sum(size)) - _G + (size - 0.5) * (math.log(size + _G - 0.5) - 1)
    if x < 0:
        value = math.log(math.pi) - math.log(abs(_sine_of_pi_times(size))) - math.log(size) - value
    return _in_range(value)


_RECIPROCAL_ROOT_OF_PI = 0.5641895835477563
_NODES = tuple((n * n / 4, n * n / 4 * math.exp(-n * n / 4) / math.pi) for n in range(13, 0, -1))
"""The squares of the multiples of 1/2, and their weights."""


@implements(math.erfc)
def _erfc(x: Any, /) -> float:
    """The trapezoid rule on the integral of t^2 exp(-t^2) / (t^2 + x^2), plus the term for its poles."""
    x = float(x)
    if not x > 0.6:
        return 1 - math.erf(x)
    if x > 28:
        return 0.0
    square, rest, error = x * x, _RECIPROCAL_ROOT_OF_PI, 0.0
    for node, weight in _NODES:
        rest, dropped = sum_and_error(rest, -weight / (node + square))
        error += dropped
    high, low = halves(x)  # The square of `high` is exact, and the exponential would magnify an error in it.
    scaled = (rest + error) / x
    tail = (scaled + scaled * math.expm1(-low * (x + high))) * math.exp(-high * high)
    return tail - 2 / math.expm1(4 * math.pi * x) if x < 2 * math.pi else tail
