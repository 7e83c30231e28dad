"""Ops on words, for Python ints whose intermediate results need more than 64 bits."""

from __future__ import annotations

import operator
from collections.abc import Callable

from oarlock_dialect.lanes import Lanes, align, branch, greater, seldom, select
from oarlock_dialect.ops.python_numbers import overflows
from oarlock_dialect.ops.random import UINT32, OnWords, leading_zeros, multiply_high
from oarlock_dialect.schema import register
from oarlock_dialect.types import INT64, UINT64


def _reciprocal(divisor: Lanes) -> Lanes:
    """`(2**128 - 1) // divisor - 2**64`, if its top bit is set, by Newton's steps as Möller and Granlund order them."""
    top_9, top_40 = (divisor >> 55 | 256).astype(UINT32), (divisor >> 24) + 1
    bits_11 = (top_9.like(2**19 - 3 * 2**8) // top_9).astype(UINT64)
    bits_21 = (bits_11 << 11) - (bits_11 * bits_11 * top_40 >> 40) - 1
    bits_34 = (bits_21 << 13) + (bits_21 * (2**60 - bits_21 * top_40) >> 47)
    is_odd = divisor & 1
    error = (bits_34 >> 1 & -is_odd) - bits_34 * ((divisor >> 1) + is_odd)
    near = (bits_34 << 31) + (multiply_high.lower(bits_34, error) >> 1)
    carry = (near * divisor + divisor < divisor).astype(UINT64)
    return near - (multiply_high.lower(near, divisor) + carry + divisor)


def _divided(high: Lanes, low: Lanes, divisor: Lanes) -> tuple[Lanes, Lanes]:
    """The quotient and the remainder, for `high < divisor`. A loop hoists all that depends on the divisor alone."""
    if divisor.known:
        places = 64 - divisor.known.bit_length()
        shift, divisor = divisor.like(places), divisor.like(divisor.known << places)
        inverse = divisor.like((2**128 - 1) // divisor.known - 2**64)
    else:
        shift = leading_zeros.lower(divisor)
        inverse = _reciprocal(divisor := divisor << shift)
    high, low = high << shift | low >> 1 >> 63 - shift, low << shift
    fraction = inverse * high + low
    guess = multiply_high.lower(inverse, high) + high + (fraction < low).astype(UINT64) + 1
    is_over = (rest := low - guess * divisor) > fraction
    is_under = seldom((rest := select(is_over, rest + divisor, rest)) >= divisor)
    quotient = guess - is_over.astype(UINT64) + is_under.astype(UINT64)
    return quotient, select(is_under, rest - divisor, rest) >> shift


def _mersenne_remainder(high: Lanes, low: Lanes, divisor: Lanes) -> Lanes:
    """Modulo `2**k - 1`, a number is the sum of its digits in base `2**k`."""
    bits = divisor.known.bit_length()
    upper = high << 64 - bits | low >> bits
    total = (low & divisor) + (upper & divisor) + (upper >> bits)
    total = (total & divisor) + (total >> bits)
    return select(seldom(total >= divisor), total - divisor, total)


def _nonzero(divisor: Lanes) -> Lanes:
    return divisor if divisor.known else greater(divisor, 1)


def _below(high: Lanes, divisor: Lanes) -> Lanes:
    return branch(seldom((high >= divisor).any()), lambda: high % divisor, lambda: high, high)


def _wide_quotient(high: Lanes, low: Lanes, divisor: Lanes) -> Lanes:
    """The low word of `(high * 2**64 + low) // divisor`, for uint64s. A divisor of 0 counts as 1."""
    high, low, divisor = align(high, low, _nonzero(divisor))
    return _divided(_below(high, divisor), low, divisor)[0]


def _wide_remainder(high: Lanes, low: Lanes, divisor: Lanes) -> Lanes:
    """`(high * 2**64 + low) % divisor`, for uint64s. A divisor of 0 counts as 1."""
    high, low, divisor = align(high, low, _nonzero(divisor))
    if (known := divisor.known) and 2**32 < known < 2**62 and not known & known + 1:
        return _mersenne_remainder(_below(high, divisor), low, divisor)
    return branch(
        high.ne(0).any(), lambda: _divided(_below(high, divisor), low, divisor)[1], lambda: low % divisor, low
    )


def _congruent(
    wrapped: Lanes, has_wrapped: Lanes, reduce: Callable[[Lanes, Lanes, Lanes], Lanes], *operands: Lanes
) -> Lanes:
    """`wrapped` where it is the true result. `reduce` gives another from the magnitudes of the operands."""

    def reduced() -> Lanes:
        a, b, modulus = operands
        size = abs(modulus).bitcast(UINT64)
        size = size.like(abs(modulus.known)) if modulus.known else _nonzero(size)
        return select(has_wrapped, reduce(abs(a).bitcast(UINT64), abs(b).bitcast(UINT64), size), wrapped)

    return branch(seldom(has_wrapped.any()), reduced, lambda: wrapped, wrapped)


def _congruent_sum(wrapped: Lanes, intrinsic: str, a: Lanes, b: Lanes, modulus: Lanes) -> Lanes:
    """A sum or a difference that overflows has the sum of the magnitudes, and the sign of `a`."""

    def reduce(x: Lanes, y: Lanes, size: Lanes) -> Lanes:
        total = (x % size + y % size - size).bitcast(INT64)
        return select(a < 0, -total, total)

    return _congruent(wrapped, overflows(intrinsic, a, b), reduce, a, b, modulus)


def _congruent_add(a: Lanes, b: Lanes, modulus: Lanes) -> Lanes:
    """`a + b`, or if that overflows, some int64 that differs from it by a multiple of `modulus`."""
    a, b, modulus = align(a, b, modulus)
    return _congruent_sum(a + b, "sadd", a, b, modulus)


def _congruent_subtract(a: Lanes, b: Lanes, modulus: Lanes) -> Lanes:
    """`a - b`, or if that overflows, some int64 that differs from it by a multiple of `modulus`."""
    a, b, modulus = align(a, b, modulus)
    return _congruent_sum(a - b, "ssub", a, b, modulus)


def _congruent_multiply(a: Lanes, b: Lanes, modulus: Lanes) -> Lanes:
    """`a * b`, or if that overflows, some int64 that differs from it by a multiple of `modulus`."""
    a, b, modulus = align(a, b, modulus)

    def reduce(x: Lanes, y: Lanes, size: Lanes) -> Lanes:
        if size.known and size.known <= 2**31:
            product = ((x % size) * (y % size)).bitcast(INT64)
        else:
            product = _wide_remainder(multiply_high.lower(x, y), x * y, size).bitcast(INT64)
        return select((a ^ b) < 0, -product, product)

    return _congruent(a * b, overflows("smul", a, b), reduce, a, b, modulus)


wide_quotient, wide_remainder = (
    register(OnWords(lower, UINT64, first_format=5, costly=True))
    for lower in (_wide_quotient, _wide_remainder)
)
CONGRUENT = {
    function: register(OnWords(lower, INT64, first_format=5, costly=True))
    for function, lower in (
        (operator.add, _congruent_add),
        (operator.sub, _congruent_subtract),
        (operator.mul, _congruent_multiply),
    )
}
