"""Whole quotients and remainders."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.lanes import Lanes, branch, fma, greater, instruction, repeat_while, seldom, select
from oarlock_dialect.ops.approximation import copysign, decompose, fraction_bits, power_of_two, to_bits
from oarlock_dialect.types import FLOAT32, FLOAT64, UINT64

_SHIFTER = np.float64(1.5 * 2**52)
"""Its last place is 1, so adding it turns a whole float below 2**51 into an integer, and back."""


def _float_fmod(a: Lanes, b: Lanes) -> Lanes:
    """Exact. A quotient with more digits than a float is taken in steps, by `b` times a power of two."""
    size, places = abs(b), fraction_bits(a)
    is_defined, unit = (abs(a) < np.inf) & (size > 0), decompose(size)[0] * 2.0 ** (2 - places)

    def step(rest: Lanes) -> list[Lanes]:
        divisor = greater(unit * power_of_two(to_bits(rest) >> places, rest), size)
        left = fma(-instruction("math.trunc", rest / divisor), divisor, rest)
        # The quotient may have been rounded up to a whole number.
        return [select(rest < size, rest, select(seldom(left < 0), left + divisor, left))]

    (rest,) = repeat_while(
        lambda rest: (rest >= size).any(), step, select(seldom(~is_defined), np.nan, abs(a))
    )
    return copysign(rest, a)


def divide_and_remainder(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """Division that rounds down, and a remainder with the divisor's sign."""
    if a.dtype.kind == "f":
        rest = _float_fmod(a, b)
        adjust = rest.ne(0) & ((b < 0) ^ (rest < 0))
        exact = (a - rest) / b - adjust.astype(a.dtype)
        whole = instruction("math.floor", exact)
        whole = select(exact.eq(0), copysign(a.like(0), a / b), whole + (exact - whole > 0.5).astype(a.dtype))
        rest = select(rest.eq(0), copysign(a.like(0), b), select(adjust, rest + b, rest))
        return select(b.eq(0), a / b, whole), rest
    if (
        b.known or 0
    ) > 0 and b.known.bit_count() == 1:  # LLVM does not see this through the correction below.
        return a >> b.known.bit_length() - 1, a & b.known - 1
    whole, rest = _truncating_division(a, b)
    adjust = rest.ne(0) & ((rest ^ b) < 0)
    return whole - adjust.astype(a.dtype), select(adjust, rest + b, rest)


def _truncating_division(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    # The machine traps on a zero divisor, and on the least integer over -1.
    negates = b.eq(-1) if b.dtype.kind == "i" else b.ne(b)
    divisor = select(b.eq(0) | negates, 1, b)
    whole = _quotient_by_floats(a, divisor) if a.width > 1 and b.known is None else a // divisor
    return select(b.eq(0), 0, select(negates, -a, whole)), a - whole * divisor


def _near_quotient(a: Lanes, b: Lanes) -> Lanes:
    """A divisor that does not change is inverted only once. The half keeps the result clear of every whole number."""
    return (a + copysign(0.5, a)) * (1 / b)


def _quotient_by_floats(a: Lanes, b: Lanes) -> Lanes:
    """No processor divides vectors of integers. Floats with three bits to spare give the exact whole part."""
    if a.bits < 64:
        real = FLOAT32 if a.bits < 32 else FLOAT64
        name = "arith.fptosi" if a.dtype.kind == "i" else "arith.fptoui"
        return instruction(name, _near_quotient(a.astype(real), b.astype(real)), dtype=a.dtype)
    shifter_bits = int(_SHIFTER.view(np.int64))

    def by_floats() -> Lanes:
        x, y = ((whole + shifter_bits).bitcast(FLOAT64) - _SHIFTER for whole in (a, b))
        return (instruction("math.trunc", _near_quotient(x, y)) + _SHIFTER).bitcast(a.dtype) - shifter_bits

    return branch(((abs(a) | abs(b)).bitcast(UINT64) >= 2**50).any(), lambda: a // b, by_floats, a)


def fmod(a: Lanes, b: Lanes) -> Lanes:
    return _float_fmod(a, b) if a.dtype.kind == "f" else _truncating_division(a, b)[1]
