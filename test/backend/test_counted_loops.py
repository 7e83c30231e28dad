"""A loop whose first turn is peeled gives the same values and types after any number of turns."""

import numpy as np

from oracle import check, normal


def smoothed(x, start, stop, step):
    total, last, seen = 0.0, None, False
    for i in range(start, stop, step):
        total, last, seen = 0.5 * total + x[i], x[i], True
    return total, last, seen


def test_no_turn_one_turn_and_many():
    x = normal(9000, dtype=np.float32)
    ranges = [
        (0, 0, 1),
        (5, 2, 1),
        (3, 4, 1),
        (3, 5, 1),
        (3, 5, 2),
        (0, 9000, 1),
        (8999, 0, -7),
        (1, 9001, 1),
    ]
    check(smoothed, *((x, *bounds) for bounds in [*ranges, (1, 2, 2**63 - 1)]))
