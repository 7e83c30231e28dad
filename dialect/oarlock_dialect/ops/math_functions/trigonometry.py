"""The circular functions and their inverses."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.lanes import Lanes, branch, fma, instruction, select
from oarlock_dialect.ops.approximation import (
    PI,
    Polynomial,
    add_exactly,
    add_multiple,
    copysign,
    fraction_bits,
    multiply_exactly,
    round_product,
    split_constant,
    to_bits,
)
from oarlock_dialect.ops.elementwise import elementwise

# (sin(r) - r) / r**3 in r**2, for |r| a little beyond pi / 4.
_SIN_TAIL = Polynomial(
    float32=(-0.16666654, 0.008332102, -0.00019506847),
    float64=(
        -0.16666666666666627,
        0.008333333333321079,
        -0.00019841269828701057,
        2.7557313296340607e-06,
        -2.5050694581523292e-08,
        1.5893031296085774e-10,
    ),
)
# (cos(r) - 1) / r**2 in r**2, on the same interval.
_COS_TAIL = Polynomial(
    float32=(-0.5, 0.041666646, -0.0013887297, 2.4429863e-05),
    float64=(
        -0.5,
        0.04166666666666658,
        -0.001388888888887097,
        2.4801587287528147e-05,
        -2.755731379171388e-07,
        2.087564752724407e-09,
        -1.1355746993671507e-11,
    ),
)
# (arctan(t) - t) / t**3 in t**2, for |t| <= 1 / 2.
_ARCTAN_TAIL = Polynomial(
    float32=(-0.33333236, 0.19994287, -0.14175698, 0.10163129, -0.051375013),
    float64=(
        -0.33333333333332993,
        0.19999999999905674,
        -0.14285714276591874,
        0.11111110667893039,
        -0.09090896437126046,
        0.07692076732796205,
        -0.06663837711015899,
        0.058584720654970855,
        -0.05122735271804024,
        0.0418845065517035,
        -0.02746475205870389,
        0.010136797483298793,
    ),
)


def _reduce(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Write `abs(x)` as `n * pi / 2 + r`. Gives `sin(r)`, `cos(r)` and the low bits of `n`."""
    n, quadrant = round_product(abs(x), 2 / PI)
    high, middle, low = split_constant(-PI / 2, x, 3)
    product, product_error = multiply_exactly(n, middle)
    r, sum_error = add_exactly(fma(n, high, abs(x)), product)
    r_error = fma(n, low, product_error) + sum_error
    square = r * r
    sine = r + fma(_SIN_TAIL(square), square * r, r_error)
    cosine = fma(_COS_TAIL(square), square, -r * r_error) + 1
    return sine, cosine, quadrant


def _flip_sign(x: Lanes, bits: Lanes) -> Lanes:
    """`-x` where the highest of `bits` is set."""
    return (to_bits(x) ^ bits & 1 << x.bits - 1).bitcast(x.dtype)


def _shifted_sine(x: Lanes, quarter_turns: int) -> Lanes:
    """`sin(abs(x) + quarter_turns * pi / 2)`."""
    sine, cosine, quadrant = _reduce(x)
    quadrant += quarter_turns
    return _flip_sign(select((quadrant & 1).eq(0), sine, cosine), quadrant << x.bits - 2)


def _unless_huge(x: Lanes, inline: Lanes, library_op: str) -> Lanes:
    """`inline`, except in the rare lanes whose reduction needs more of pi than three floats hold."""
    huge = abs(x) > 2.0 ** (fraction_bits(x) - 6)
    return branch(huge.any(), lambda: select(huge, instruction(library_op, x), inline), lambda: inline, x)


def _sin(x: Lanes) -> Lanes:
    return _unless_huge(x, _flip_sign(_shifted_sine(x, 0), to_bits(x)), "math.sin")


def _cos(x: Lanes) -> Lanes:
    return _unless_huge(x, _shifted_sine(x, 1), "math.cos")


def _tan(x: Lanes) -> Lanes:
    sine, cosine, quadrant = _reduce(x)
    even = (quadrant & 1).eq(0)
    tangent = select(even, sine, -cosine) / select(even, cosine, sine)
    return _unless_huge(x, _flip_sign(tangent, to_bits(x)), "math.tan")


def _arctan2(y: Lanes, x: Lanes) -> Lanes:
    """A whole number of eighths of a turn, plus the arctangent of at most a half."""
    steep = abs(y) > abs(x)
    short, long = select(steep, abs(x), abs(y)), select(steep, abs(y), abs(x))
    diagonal = (short + short > long) | short.eq(np.inf)
    shrink = select(long > 1, x.like(0.5), 1)  # So that the sum cannot overflow.
    rise = select(diagonal, (short - long) * shrink, short)
    run = select(diagonal, fma(short, shrink, long * shrink), long)
    t = select(short.eq(long), 0, rise / run)  # Two zeros, or two infinities, have no quotient.
    square = t * t
    angle, eighths = fma(_ARCTAN_TAIL(square), square * t, t), select(diagonal, x.like(1), 0)
    for mirrored, mirror in ((steep, 2), (copysign(1, x) < 0, 4)):
        angle, eighths = select(mirrored, -angle, angle), select(mirrored, mirror - eighths, eighths)
    return copysign(add_multiple(angle, eighths, PI / 4), y)


def _other_leg(x: Lanes) -> Lanes:
    """The second leg of a right triangle whose hypotenuse is 1."""
    return instruction("math.sqrt", fma(-x, x, 1))


elementwise("sin", _sin)
elementwise("cos", _cos)
elementwise("tan", _tan)
elementwise("arctan2", _arctan2)
elementwise("arctan", lambda x: _arctan2(x, x.like(1)))
elementwise("arcsin", lambda x: _arctan2(x, abs(_other_leg(x))))
elementwise("arccos", lambda x: _arctan2(_other_leg(x), x))
for _name in ("deg2rad", "radians"):
    elementwise(_name, lambda x: x * (x.dtype.type(np.pi) / 180))
for _name in ("rad2deg", "degrees"):
    elementwise(_name, lambda x: x * (180 / x.dtype.type(np.pi)))
