"""Numbers at which the obvious machine instruction gives another answer than Python or NumPy."""

import math

import numpy as np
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
