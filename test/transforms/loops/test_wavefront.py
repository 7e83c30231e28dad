"""Tables that are filled along diagonals get the bits that the plain order gives."""

import numpy as np
import pytest

import oarlock
from oarlock.jit import backend
from oarlock_dialect.registration import mlir_session
from oracle import check, normal


def relaxation(down, across):
    def relax(u):
        for i in range(2, u.shape[0] - 2):
            for j in range(2, u.shape[1] - 2):
                u[i, j] = 0.5 * u[i, j - 1] + 0.25 * u[i + down, j + across] - u[i, j]

    return relax


def goes_by_diagonals(compiled):
    with mlir_session():
        return "loop_vectorize" in str(backend.fused(compiled.signatures[0]))


@pytest.mark.parametrize(
    ("down", "across", "is_legal"),
    [(-1, 1, True), (1, -1, True), (-2, 2, True), (0, 2, True), (-1, 2, False), (1, -2, False)],
)
def test_a_neighbour_is_read_before_or_after_its_write_as_in_python(down, across, is_legal):
    relax = relaxation(down, across)
    got, want = normal(23, 67), normal(23, 67)
    (compiled := oarlock.jit.to_static(relax))(got)
    relax(want)
    np.testing.assert_array_equal(got, want)
    assert goes_by_diagonals(compiled) == is_legal


def warp(a, b, cost, steps, rows, columns):
    for i in range(1, rows):
        here = a[i - 1]
        for j in range(1, columns):
            best = min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
            cost[i, j] = abs(here - b[j - 1]) + best
            steps[i, j] = best == cost[i, j - 1]


def test_any_bounds_and_layouts_and_an_error_half_way():
    def call(rows, columns, order="C"):
        cost = np.array(normal(20, 71), order=order)
        return lambda: (normal(19), normal(70), cost.copy("K"), np.zeros((20, 71), int), rows, columns)

    bounds = [(20, 71), (9, 49), (2, 71), (0, 71), (20, -3), (20, 5), (21, 71), (20, 72)]
    assert goes_by_diagonals(check(warp, *(call(*pair) for pair in bounds), call(20, 71, "F")))


def test_a_row_that_reads_the_end_of_the_row_before_keeps_its_order():
    def running(flat, rows, columns):
        for i in range(1, rows):
            for j in range(columns):
                flat[i * columns + j] += flat[i * columns + j - 1]

    check(running, (normal(1200), 20, 60))
