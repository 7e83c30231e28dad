"""Numbers at which the obvious machine instruction gives another answer than Python or NumPy."""

import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from oarlock.jit import to_static
from oracle import check


@to_static
def compared(i, x):
    return i == x, i != x, i < x, i <= x, x < i, x <= i, complex(x) == i, x < 2**53 + 1


@given(st.integers(-(2**63), 2**63 - 1), st.sampled_from([-math.inf, None, math.inf]))
@example(2**53 + 1, None)
@example(2**63 - 1, None)
@example(-(2**63), None)
def test_an_int_and_a_float_compare_exactly(i, towards):
    near = float(i) if towards is None else math.nextafter(i, towards)
    check(compared.__wrapped__, (i, near), (i, math.nan), compiled=compared)


def test_a_power_of_a_half_is_a_root_only_for_arrays():
    def roots(a, half):
        results = (
            a**0.5,
            a**half,
            a ** np.full(len(a), half),
            a[0] ** 0.5,
            float(a[0]) ** 0.5,
            float(a[0]) ** half,
        )
        return [(x, np.signbit(x) & (x == 0)) for x in results]

    check(roots, *((np.array([x, 4.0]), half) for x in (-0.0, -np.inf, 9.0) for half in (0.5, 3.0)))


def quotients(a, b):
    return a // b, a % b, np.fmod(a, b), a // b[0], a % b[0]


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_vectors_of_integers_divide_exactly(dtype):
    random, limits, compiled = np.random.default_rng(0), np.iinfo(dtype), to_static(quotients)
    for bits in [*range(0, limits.bits, 3), *[13, 14, 15] * (limits.bits == 64)]:
        a, b = random.integers(limits.min, limits.max, (2, 999), dtype, endpoint=True) >> np.array(
            bits, dtype
        )
        b >>= random.integers(0, limits.bits - bits, len(b), dtype)
        a[:3], b[1:3] = limits.min, (0, ~b.dtype.type(0))
        check(
            quotients,
            *((a // b * b + step, b) for step in np.array([0, 1, -1]).astype(dtype)),
            (a, b),
            compiled=compiled,
        )
