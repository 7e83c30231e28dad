"""A loop whose first iteration is peeled gives the same values and types after any number of iterations."""

import numpy as np

from oarlock.jit import backend
from oarlock.runtime.signatures import Layout
from oarlock_dialect.registration import mlir_session
from oracle import check, normal


def smoothed(x, start, stop, step):
    total, last, seen = 0.0, None, False
    for i in range(start, stop, step):
        total, last, seen = 0.5 * total + x[i], x[i], True
    return total, last, seen


def test_no_iteration_one_iteration_and_many():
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


def neighbours(a, margin):
    totals = np.zeros_like(a)
    for i in range(margin, a.shape[0] - margin):
        for j in range(margin, a.shape[1] - margin):
            total = 0
            for down in range(-1, 2):
                for across in range(-2, 3, 2):
                    total += a[i + down, j + across]
            totals[i, j] = total
    return totals


def test_short_loops_are_unrolled_and_raise_on_the_right_iteration():
    compiled = check(neighbours, *((np.arange(630.0).reshape(9, 70), margin) for margin in (2, 0)))
    with mlir_session():
        module, _ = backend.lowered(compiled.signatures[0], Layout(), backend.host_target())
        assert "full = true" in str(module)
