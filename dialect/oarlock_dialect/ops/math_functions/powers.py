"""Powers and roots."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from oarlock_dialect.lanes import Lanes, branch, fma, greater, instruction, repeat_while, seldom, select
from oarlock_dialect.ops.approximation import (
    Polynomial,
    copysign,
    decompose,
    exponent_bias,
    fraction_bits,
    multiply_exactly,
    power_of_two,
    round_product,
)
from oarlock_dialect.ops.elementwise import Elementwise, Operand, elementwise, multiply, not_equal
from oarlock_dialect.ops.math_functions.exponentials import exp_of_sum
from oarlock_dialect.ops.math_functions.logarithms import precise_log
from oarlock_dialect.schema import Errors, errors_if

# cbrt(m) to 16 bits, for m in [sqrt(1/2), sqrt(2)].
_CBRT_COEFFICIENTS = (0.45169556, 0.9046946, -0.53543365, 0.21680135, -0.03775358)
_CBRT_ESTIMATE = Polynomial(float32=_CBRT_COEFFICIENTS, float64=_CBRT_COEFFICIENTS)

MAX_MULTIPLIED = 64
"""Up to this, a constant exponent needs no logarithm."""


class Power(Elementwise):
    def raises(self, *operands: Operand) -> Errors:
        errors = super().raises(*operands)
        return errors + errors_if(
            self.loop(*operands)[1].kind == "i" and ValueError not in errors, ValueError
        )


def _is_whole(x: Lanes) -> Lanes:
    return instruction("math.trunc", x).eq(x)


def _float_power(base: Lanes, exponent: Lanes) -> Lanes:
    log_high, log_low = precise_log(abs(base))
    high, low = multiply_exactly(log_high, exponent)
    magnitude = exp_of_sum(high, fma(log_low, exponent, low))
    is_usual = (base > 0) & (base < np.inf) & (abs(exponent) < np.inf)
    return branch(
        (~is_usual).any(), lambda: _special_power(base, exponent, magnitude), lambda: magnitude, base
    )


def _special_power(base: Lanes, exponent: Lanes, magnitude: Lanes) -> Lanes:
    """`magnitude` is the power of `abs(base)`, where that is positive and finite."""
    growth = (abs(base) - 1) * select(exponent < 0, -1, select(exponent > 0, 1, exponent))
    limit = select(growth > 0, np.inf, select(growth < 0, 0, growth))
    magnitude = select(base.ne(0) & (abs(base) < np.inf), magnitude, limit)
    whole = _is_whole(exponent)
    signed = select(whole & ~_is_whole(exponent * 0.5), copysign(magnitude, base), magnitude)
    # These hold even for an infinity or a NaN in the other operand.
    is_one = exponent.eq(0) | base.eq(1) | (base.eq(-1) & abs(exponent).eq(np.inf))
    is_complex = (base < 0) & (base > -np.inf) & ~whole
    return select(is_one, 1, select(is_complex, np.nan, signed))


def square_or(any_power: Callable[[Lanes, Lanes], Lanes], base: Lanes, exponent: Lanes) -> Lanes:
    """An exponent that comes as an argument is often 2."""
    is_other, square = not_equal.emit(exponent, exponent.like(2)), multiply.emit(base, base)
    return branch(
        is_other.any(), lambda: select(is_other, any_power(base, exponent), square), lambda: square, base
    )


def _whole_power(base: Lanes, exponent: int) -> Lanes:
    """By squaring, with each product's rounding error carried beside it."""
    if exponent in (-1, 0, 1):
        return 1 / base if exponent < 0 else base if exponent else base.like(1)
    first = base if exponent > 0 else 1 / base
    first_error = None if exponent > 0 else fma(-first, base, 1) * first
    high, low = first, first_error
    for bit in f"{abs(exponent):b}"[1:]:
        squared, error = multiply_exactly(high, high)
        high, low = squared, error if low is None else fma(high + high, low, error)
        if bit == "1":
            product, error = multiply_exactly(high, first)
            error = error if first_error is None else fma(high, first_error, error)
            high, low = product, fma(low, first, error)
    return select(seldom(~(high.ne(0) & (abs(high) < np.inf))), high, high + low)


def is_multiplied(exponent: float | None) -> bool:
    """Whether a power of floats with this constant exponent takes only products and a square root."""
    return exponent is not None and 0 < abs(exponent) <= MAX_MULTIPLIED and (2 * exponent).is_integer()


def _by_multiplying(base: Lanes, exponent: float) -> Lanes:
    """For a whole exponent, or one that ends in a half."""
    if exponent.is_integer():
        return _whole_power(base, int(exponent))
    magnitude = select(base.eq(-np.inf), np.inf, base + 0)  # Only odd powers keep the sign of these two.
    whole, root = _whole_power(magnitude, int(exponent)), instruction("math.sqrt", magnitude)
    return whole * root if exponent > 0 else whole / root


def _power(base: Lanes, exponent: Lanes) -> Lanes:
    # Up to four factors, repeated multiplication stays within 2 ULP.
    match exponent.known:
        case 1:
            return base
        case 2:
            return base * base
        case 3:
            return base * base * base
        case 4:
            return (squared := base * base) * squared
        case 0.5:
            return select(seldom(base.eq(-np.inf)), np.inf, abs(instruction("math.sqrt", base)))
        case -1 if base.dtype.kind == "f":
            return 1 / base
    if base.dtype.kind == "f":
        if is_multiplied(exponent.known):
            return _by_multiplying(base, exponent.known)
        return _float_power(base, exponent) if exponent.known else square_or(_float_power, base, exponent)
    return repeat_while(
        lambda product, factor, bits: (bits > 0).any(),
        lambda product, factor, bits: (
            select((bits & 1).ne(0), product * factor, product),
            factor * factor,
            bits >> 1,
        ),
        base.like(1),
        base,
        exponent,
    )[0]


def _cbrt(x: Lanes) -> Lanes:
    mantissa, exponent = decompose(abs(x))
    third, biased = round_product(exponent, Fraction(1, 3), exponent_bias(x))
    left_over = fma(third, -3, exponent)  # -1, 0 or 1.

    def raised(factor: float) -> Lanes:
        return select(left_over > 0, factor, select(left_over < 0, x.like(1 / factor), 1))

    cube, root = mantissa * raised(2), _CBRT_ESTIMATE(mantissa) * raised(2 ** (1 / 3))
    for _ in range(x.bits // 32):  # Each of Newton's steps doubles the correct bits.
        square = root * root
        root -= fma(square, root, -cube) / (square * 3)
    return select(x.ne(0) & (abs(x) < np.inf), copysign(root * power_of_two(biased, x), x), x)


def _hypot(a: Lanes, b: Lanes) -> Lanes:
    # Scaling by a power of two keeps the larger square in range, and rounds nothing that matters.
    larger = greater(abs(a), abs(b))
    bound, step = 2.0 ** (exponent_bias(a) // 2 - fraction_bits(a)), 2.0 ** (exponent_bias(a) * 3 // 4)

    def rescaling(factor: float) -> Lanes:
        return select(larger > bound, 1 / factor, select(larger < 1 / bound, a.like(factor), 1))

    inward = rescaling(step)
    x, y = a * inward, b * inward
    length = instruction("math.sqrt", fma(x, x, y * y)) * rescaling(1 / step)
    return select(abs(a).eq(np.inf) | abs(b).eq(np.inf), np.inf, length)  # Even beside a NaN.


power = elementwise("power", _power, Power)
elementwise("cbrt", _cbrt)
elementwise("hypot", _hypot)
elementwise("float_power", _float_power)
