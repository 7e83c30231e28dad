"""Exponentials, and the hyperbolic functions made of them."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from oarlock_dialect.lanes import Lanes, fma, lesser, select
from oarlock_dialect.ops.approximation import (
    LN2,
    Polynomial,
    add_exactly,
    clamp,
    copysign,
    exponent_bias,
    fraction_bits,
    power_of_two,
    round_product,
    scale,
    split_constant,
)
from oarlock_dialect.ops.elementwise import elementwise

# (exp(r) - 1 - r) / r**2 for |r| <= ln(2) / 2.
_EXP_TAIL = Polynomial(
    float32=(0.49999997, 0.16666542, 0.04166753, 0.008366697, 0.001386219),
    float64=(
        0.5000000000000006,
        0.166666666666666,
        0.04166666666657191,
        0.00833333333338191,
        0.0013888888933072914,
        0.00019841269737950492,
        2.480150356965599e-05,
        2.75573888041116e-06,
        2.7626677705110434e-07,
        2.5060165639034048e-08,
    ),
)
# (sinh(x) - x) / x**3 in x**2, for |x| <= 1.
_SINH_TAIL = Polynomial(
    float32=(0.16666667, 0.008333311, 0.00019842635, 2.7839255e-06),
    float64=(
        0.16666666666666669,
        0.008333333333332915,
        0.00019841269841589247,
        2.7557319108485115e-06,
        2.505213067525577e-08,
        1.6056687161842063e-10,
        7.775688501599202e-13,
    ),
)


def _limit(x: Lanes) -> float:
    """The widest argument that `scale` can follow.

    At its negative both factors are zero, so a masked input such as -1e9 meets no slow subnormal.
    """
    return 2 * exponent_bias(x) * math.log(2)


def _reduce(x: Lanes, offset: int, parts: int = 2) -> tuple[Lanes, Lanes]:
    """Write `x` as `n * ln(2) + r`, with ln(2) held in `parts` floats. Gives `r` and `n + offset`."""
    n, biased = round_product(x, 1 / LN2, offset)
    for part in split_constant(LN2, x, parts):
        x = fma(n, -part, x)
    return x, biased


def _exp_reduced(r: Lanes) -> Lanes:
    return fma(fma(_EXP_TAIL(r), r, 1), r, 1)


def _expm1_reduced(r: Lanes) -> Lanes:
    return fma(_EXP_TAIL(r), r * r, r)


def exp(x: Lanes) -> Lanes:
    r, twice_biased = _reduce(clamp(x, -_limit(x), _limit(x)), 2 * exponent_bias(x))
    return scale(_exp_reduced(r), twice_biased)


def exp_of_sum(high: Lanes, low: Lanes) -> Lanes:
    """`exp(high + low)`, exact where a float can hold it. `low` is ignored where `high` is out of range."""
    ln2_high, ln2_low = split_constant(LN2, high)
    x = clamp(high, -_limit(high), _limit(high))
    n, twice_biased = round_product(x, 1 / LN2, 2 * exponent_bias(x))
    r, r_error = add_exactly(fma(n, -ln2_high, x), fma(n, -ln2_low, select(x.eq(high), low, 0)))
    head, head_error = add_exactly(x.like(1), r)
    return scale(head + fma(_EXP_TAIL(r), r * r, fma(r_error, head, head_error)), twice_biased)


def exp2(x: Lanes) -> Lanes:
    twice_bias = 2 * exponent_bias(x)
    x = clamp(x, -twice_bias, twice_bias)
    n, twice_biased = round_product(x, Fraction(1), twice_bias)
    return scale(_exp_reduced((x - n) * math.log(2)), twice_biased)


def _scaled_expm1(x: Lanes, shift: int, parts: int) -> Lanes:
    """`expm1(x) * 2**shift`, provided that `exp(x) * 2**shift` is well within the normal range."""
    r, biased = _reduce(x, exponent_bias(x) + shift, parts)
    factor = power_of_two(biased, x)
    return fma(_expm1_reduced(r), factor, factor - 2.0**shift)


def rough_expm1(x: Lanes) -> Lanes:
    """`expm1` of a modest `x`, for functions that level off: its error grows with `abs(x)`."""
    return _scaled_expm1(x, shift=0, parts=1)


def _saturation(x: Lanes) -> float:
    """The argument beyond which 1 is lost beside its exponential."""
    return (fraction_bits(x) + 4) * math.log(2)


def _expm1(x: Lanes) -> Lanes:
    # Working on half the result keeps the factor finite in the last binade, but would round a subnormal.
    overflowing = (exponent_bias(x) + 1.25) * math.log(2)
    half = _scaled_expm1(clamp(x, -_saturation(x), overflowing), shift=-1, parts=2)
    return select(abs(x) < np.finfo(x.dtype).eps / 4, x, half + half)


def _tanh(x: Lanes) -> Lanes:
    grown = rough_expm1(lesser(_saturation(x), abs(x + x)))
    return copysign(grown / (grown + 2), x)


def _half_exp(magnitude: Lanes) -> Lanes:
    """`exp(magnitude) / 2`, which is finite a little further than `exp` is."""
    r, twice_biased = _reduce(lesser(_limit(magnitude), magnitude), 2 * exponent_bias(magnitude) - 1)
    return scale(_exp_reduced(r), twice_biased)


def _sinh(x: Lanes) -> Lanes:
    # From 1 up, the two exponentials no longer cancel.
    half, square = _half_exp(abs(x)), x * x
    return copysign(select(square < 1, fma(_SINH_TAIL(square) * square, x, x), half - 0.25 / half), x)


def _cosh(x: Lanes) -> Lanes:
    half = _half_exp(abs(x))
    return half + 0.25 / half


elementwise("exp", exp)
elementwise("exp2", exp2)
elementwise("expm1", _expm1)
elementwise("tanh", _tanh)
elementwise("sinh", _sinh)
elementwise("cosh", _cosh)
