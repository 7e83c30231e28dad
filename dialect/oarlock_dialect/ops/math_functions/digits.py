"""Functions of the digits of numbers: neighbouring floats, binary exponents, common divisors."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.lanes import Lanes, greater, instruction, lesser, repeat_while, select
from oarlock_dialect.ops.approximation import copysign, decompose
from oarlock_dialect.ops.elementwise import Elementwise, Operand, elementwise
from oarlock_dialect.schema import register, require
from oarlock_dialect.types import FLOAT64, INT32, INT64, UINT8


def _stepped(x: Lanes, outward: Lanes) -> Lanes:
    bits = x.bitcast(f"i{x.dtype.itemsize}")
    return select(outward, bits + 1, bits - 1).bitcast(x.dtype)


def _nextafter(x: Lanes, goal: Lanes) -> Lanes:
    least = copysign(x.like(np.finfo(x.dtype).smallest_subnormal), goal)
    moved = select(x.eq(0), least, _stepped(x, (goal > x) ^ (x < 0)))
    return select(x.ne(x) | goal.ne(goal), np.nan, select(x.eq(goal), goal, moved))


def _spacing(x: Lanes) -> Lanes:
    start = select(x.eq(0), 0, x)
    # NumPy steps away from zero, but in float16 upward.
    moved = _nextafter(x, x.like(np.inf)) if x.bits == 16 else _stepped(start, x.eq(x))
    return select(abs(x) < np.inf, moved - start, np.nan)


def _ldexp(x: Lanes, exponent: Lanes) -> Lanes:
    scaled, left = x.astype(FLOAT64), exponent.astype(INT64)

    def times_two_to(power: Lanes) -> Lanes:
        return scaled * ((power + 1023) << 52).bitcast(FLOAT64)

    for _ in range(2):
        # A step down stops 53 bits short of the subnormals, so that only the last product rounds.
        step = select(left > 1023, 1023, select(left < -1022, left.like(53 - 1022), 0))
        scaled, left = times_two_to(step), left - step
    return times_two_to(greater(lesser(left, 1023), -1022)).astype(x.dtype)


class BinaryExponent(Elementwise):
    """The second result of `np.frexp`."""

    def loop(self, *operands: Operand) -> tuple[np.dtype, ...]:
        require(operands[0].dtype.kind == "f", "the operand must be a float")
        return operands[0].dtype, INT32


def _binary_exponent(x: Lanes) -> Lanes:
    mantissa, exponent = decompose(abs(x))
    return select(x.ne(0) & (abs(x) < np.inf), select(mantissa < 1, exponent, exponent + 1), 0).astype(INT32)


def _magnitude(x: Lanes) -> Lanes:
    return abs(x).bitcast(f"u{x.dtype.itemsize}")


def _gcd(a: Lanes, b: Lanes) -> Lanes:
    return repeat_while(
        lambda divisor, rest: rest.ne(0).any(),
        lambda divisor, rest: (select(rest.eq(0), divisor, rest), divisor % greater(rest, 1)),
        _magnitude(b),
        _magnitude(a),  # In a reduction this is the smaller, which saves an iteration.
    )[0].bitcast(a.dtype)


def _lcm(a: Lanes, b: Lanes) -> Lanes:
    divisor = greater(_gcd(_magnitude(a), _magnitude(b)), 1)
    return (_magnitude(a) // divisor * _magnitude(b)).bitcast(a.dtype)


def _heaviside(x: Lanes, at_zero: Lanes) -> Lanes:
    return select(x.eq(0), at_zero, select(x < 0, 0, select(x > 0, 1, x)))


elementwise("nextafter", _nextafter).rounds_float16 = False
elementwise("spacing", _spacing).rounds_float16 = False
elementwise("ldexp", _ldexp)
register(BinaryExponent("binary_exponent", _binary_exponent, None, "numpy.frexp"))
elementwise("gcd", _gcd)
elementwise("lcm", _lcm)
elementwise("heaviside", _heaviside)
elementwise("bitwise_count", lambda x: instruction("math.ctpop", _magnitude(x)).astype(UINT8))
