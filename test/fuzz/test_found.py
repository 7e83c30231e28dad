"""The smallest case of each kind of fault that generated programs have found."""

import numpy as np

from oracle import check


def test_a_float_product_meets_its_zero_before_it_overflows():
    def product(a):
        return a.prod()

    check(product, (np.array([0.0] + [1e30] * 100_000, np.float32),))
