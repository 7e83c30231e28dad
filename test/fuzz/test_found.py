"""The smallest case of each kind of fault that generated programs have found."""

import numpy as np

from oracle import check


def test_a_float_product_meets_its_zero_before_it_overflows():
    def product(a):
        return a.prod()

    check(product, (np.array([0.0] + [1e30] * 100_000, np.float32),))


def test_an_update_that_cannot_be_cast_raises():
    def add_half(a, i):
        if i:
            a += 0.5

    check(add_half, (np.arange(3), 0), (np.arange(3), 1))


def test_booleans_squared_are_int8():
    def powers(a, i):
        return a**2, a**3, a**i, a[0] ** 2

    check(powers, *((np.array([True, False]), i) for i in (1, 2)))
