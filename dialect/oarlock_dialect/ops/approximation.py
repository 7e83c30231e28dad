"""What the math functions share: polynomials, and the fields of a float.

The functions are plain arithmetic on float32 or float64, so that every vector width gives the same bits.
Each polynomial minimises the largest relative error of the function that uses it.
"""

from __future__ import annotations

import decimal
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from oarlock_dialect.lanes import Lanes, align, fma, greater, instruction, lesser, seldom, select

_PRECISE = decimal.Context(prec=60)
LN2, LN10 = Fraction(_PRECISE.ln(2)), Fraction(_PRECISE.ln(10))
PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494")


class Polynomial(NamedTuple):
    """Coefficients for each dtype, the constant term first."""

    float32: Sequence[float]
    float64: Sequence[float]

    def __call__(self, x: Lanes) -> Lanes:
        coefficients = self.float32 if x.bits == 32 else self.float64
        if len(coefficients) < 8:
            return _horner(coefficients, x)
        # One long chain would wait on its own latency. The leading terms stay in order, for accuracy.
        square = x * x
        rest = fma(_horner(coefficients[3::2], square), x, _horner(coefficients[2::2], square))
        return _horner([*coefficients[:2], rest], x)


def _horner(coefficients: Sequence[Lanes | float], x: Lanes) -> Lanes:
    total = align(coefficients[-1], x)[0]
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def fraction_bits(x: Lanes) -> int:
    return np.finfo(x.dtype).nmant


def exponent_bias(x: Lanes) -> int:
    return np.finfo(x.dtype).maxexp - 1


def to_bits(x: Lanes) -> Lanes:
    return x.bitcast(f"u{x.dtype.itemsize}")


def split_constant(number: Fraction, like: Lanes, count: int = 2) -> list[float]:
    """`count` numbers of the dtype of `like`, the largest first, whose sum is nearest to `number`."""
    parts = []
    for _ in range(count):
        parts.append(float(like.dtype.type(float(number))))
        number -= Fraction(parts[-1])
    return parts


def add_multiple(x: Lanes, count: Lanes, number: Fraction) -> Lanes:
    """`x + count * number`, without the error of rounding `number` to one float."""
    high, low = split_constant(number, x)
    return fma(count, high, fma(count, low, x))


def clamp(x: Lanes, least: float, greatest: float) -> Lanes:
    """`x` brought within the bounds. NaN stays NaN."""
    return lesser(greatest, greater(least, x))


def copysign(magnitude: Any, sign: Lanes) -> Lanes:
    return instruction("math.copysign", magnitude, sign)


def add_exactly(coarse: Lanes, fine: Lanes) -> tuple[Lanes, Lanes]:
    """The rounded sum and its rounding error. `coarse` must be a multiple of the last place of `fine`."""
    total = coarse + fine
    return total, (coarse - total) + fine


def multiply_exactly(a: Lanes, b: Lanes | float) -> tuple[Lanes, Lanes]:
    """The rounded product and its rounding error."""
    product = a * b
    return product, fma(a, b, -product)


def round_product(x: Lanes, factor: Fraction, offset: int = 0) -> tuple[Lanes, Lanes]:
    """The integer nearest to a modest `x * factor`: as a float, and plus `offset` in a word's low bits.

    Adding a number whose last place is 1 does the rounding, and spares a conversion that AVX2 lacks.
    """
    shifter = 1.5 * 2.0 ** fraction_bits(x) + offset
    shifted = fma(x, float(factor), shifter)
    return shifted - shifter, to_bits(shifted)


def power_of_two(biased: Lanes, like: Lanes) -> Lanes:
    """The float whose exponent field is the low bits of `biased`."""
    return (biased << fraction_bits(like)).bitcast(like.dtype)


def scale(x: Lanes, twice_biased: Lanes) -> Lanes:
    """`x * 2**n`, given `n + 2 * bias` in the low bits. Two factors reach subnormals and infinity."""
    half = twice_biased >> 1
    return x * power_of_two(half, x) * power_of_two(twice_biased - half, x)


def decompose(x: Lanes) -> tuple[Lanes, Lanes]:
    """Floats `m` in [sqrt(1/2), sqrt(2)) and `e` with `x == m * 2**e`, for a positive finite `x`."""
    places = fraction_bits(x)
    subnormal = seldom(x < np.finfo(x.dtype).smallest_normal)
    bits = to_bits(select(subnormal, x * 2.0**places, x))
    one, least, shifter = np.array([1, 0.5**0.5, 2.0**places], x.dtype).view(bits.dtype).tolist()
    bits += one - least  # Carries into the exponent from sqrt(2) up.
    mantissa = ((bits & (1 << places) - 1) + least).bitcast(x.dtype)
    shifted = (bits >> places | shifter).bitcast(x.dtype)
    excess = 2.0**places + exponent_bias(x)
    return mantissa, shifted - select(subnormal, x.like(excess + places), excess)
