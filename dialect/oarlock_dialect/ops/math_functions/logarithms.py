"""Logarithms, and the inverse hyperbolic functions made of them."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from oarlock_dialect.lanes import Lanes, fma, greater, instruction, seldom, select
from oarlock_dialect.ops.approximation import (
    LN2,
    LN10,
    Polynomial,
    add_exactly,
    add_multiple,
    copysign,
    decompose,
    fraction_bits,
    multiply_exactly,
    split_constant,
)
from oarlock_dialect.ops.elementwise import elementwise
from oarlock_dialect.ops.math_functions.exponentials import exp, exp2

# With s = (m - 1) / (m + 1), log(m) is 2 * atanh(s). Both tables are in s**2, for |s| <= 3 - sqrt(8).
# (log(m) - 2 * s) / s**3:
_LOG_TAIL = Polynomial(
    float32=(0.66666776, 0.39977553, 0.29872137),
    float64=(
        0.6666666666666735,
        0.399999999994086,
        0.2857142874396623,
        0.2222219839146606,
        0.18183574683891718,
        0.15313764151117873,
        0.1479901471039477,
    ),
)
# (log(m) - 2 * s - 2 / 3 * s**3) / s**5:
_PRECISE_LOG_TAIL = Polynomial(
    float32=(0.40000153, 0.28547075, 0.2342026),
    float64=(
        0.4000000000000229,
        0.285714285700828,
        0.22222222523055665,
        0.1818178408179243,
        0.15386770953232018,
        0.132564901904691,
        0.1319945859798573,
    ),
)


def _log_mantissa(mantissa: Lanes) -> Lanes:
    excess = mantissa - 1
    s = excess / (mantissa + 1)
    square = s * s
    # 2 * s is excess - s * excess, which leaves the division's error in the lesser term only.
    return fma(s, fma(_LOG_TAIL(square), square, -excess), excess)


def _with_special_cases(x: Lanes, logarithm: Lanes) -> Lanes:
    """`logarithm` where `x` is positive and finite, and elsewhere what every logarithm gives."""
    not_positive = select(x.eq(0), x.like(-np.inf), np.nan)
    return select(seldom(~(x > 0)), not_positive, select(seldom(x.eq(np.inf)), x, logarithm))


def _log(x: Lanes) -> Lanes:
    mantissa, exponent = decompose(x)
    return _with_special_cases(x, add_multiple(_log_mantissa(mantissa), exponent, LN2))


def _log2(x: Lanes) -> Lanes:
    mantissa, exponent = decompose(x)
    return _with_special_cases(x, fma(_log_mantissa(mantissa), float(1 / LN2), exponent))


def _log10(x: Lanes) -> Lanes:
    mantissa, exponent = decompose(x)
    fraction = _log_mantissa(mantissa) * float(1 / LN10)
    return _with_special_cases(x, add_multiple(fraction, exponent, LN2 / LN10))


def precise_log(x: Lanes) -> tuple[Lanes, Lanes]:
    """The log of a positive finite `x` as two floats, precise enough to be multiplied up to the range of `exp`."""
    mantissa, exponent = decompose(x)
    excess = mantissa - 1
    divisor, divisor_error = add_exactly(x.like(2), excess)
    inverse = 1 / divisor
    s = excess * inverse
    s_error = fma(-s, divisor_error, fma(-s, divisor, excess)) * inverse

    square, square_error = multiply_exactly(s, s)
    cube, cube_error = multiply_exactly(square, s)
    two_thirds, two_thirds_error = split_constant(Fraction(2, 3), x)
    cubic, low = multiply_exactly(cube, two_thirds)
    low = fma(fma(square_error, s, cube_error), two_thirds, low)
    low = fma(s_error + s_error, fma(square, square + 1, 1), low)  # Times the slope of atanh.
    low = fma(fma(_PRECISE_LOG_TAIL(square), square, two_thirds_error), cube, low)

    ln2_high, ln2_low = split_constant(LN2, x)
    high, high_error = multiply_exactly(exponent, ln2_high)
    low += fma(exponent, ln2_low, high_error)
    for term in (s + s, cubic):
        high, high_error = add_exactly(high, term)
        low += high_error
    return add_exactly(high, low)


def _log1p(x: Lanes) -> Lanes:
    rounded = x + 1
    mantissa, exponent = decompose(rounded)
    lost = (x - (rounded - 1)) / rounded
    logarithm = add_multiple(_log_mantissa(mantissa) + lost, exponent, LN2)
    return select(x.eq(0), x, _with_special_cases(rounded, logarithm))


def _gap(a: Lanes, b: Lanes) -> Lanes:
    return select(a.eq(b), 0, abs(a - b))  # Equal infinities have no difference.


def _logaddexp(a: Lanes, b: Lanes) -> Lanes:
    return greater(a, b) + _log1p(exp(-_gap(a, b)))


def _logaddexp2(a: Lanes, b: Lanes) -> Lanes:
    return greater(a, b) + _log1p(exp2(-_gap(a, b))) * math.log2(math.e)


def _log1p_or_log_twice(excess: Lanes, x: Lanes) -> Lanes:
    """`log1p(excess)`, or its limit `log(2 * x)` for an `x` so large that `excess` may have overflowed."""
    large = x > 2.0 ** fraction_bits(x)
    return _log1p(select(large, x, excess)) + select(large, x.like(math.log(2)), 0)


def _arcsinh(x: Lanes) -> Lanes:
    magnitude = abs(x)
    excess = fma(magnitude, magnitude / (instruction("math.sqrt", fma(x, x, 1)) + 1), magnitude)
    return copysign(_log1p_or_log_twice(excess, magnitude), x)


def _arccosh(x: Lanes) -> Lanes:
    excess = (x - 1) + instruction("math.sqrt", fma(x, x, -1))
    return select(x < 1, np.nan, _log1p_or_log_twice(excess, x))


def _arctanh(x: Lanes) -> Lanes:
    magnitude = abs(x)
    return copysign(_log1p((magnitude + magnitude) / (1 - magnitude)) * 0.5, x)


elementwise("log", _log)
elementwise("log2", _log2)
elementwise("log10", _log10)
elementwise("log1p", _log1p)
elementwise("logaddexp", _logaddexp)
elementwise("arcsinh", _arcsinh)
elementwise("arccosh", _arccosh)
elementwise("arctanh", _arctanh)
elementwise("logaddexp2", _logaddexp2)
