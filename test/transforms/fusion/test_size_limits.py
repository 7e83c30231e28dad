"""Arrays with more elements than 64 bits can count, or than any memory holds."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from oarlock.jit import to_static
from oracle import check


def row(n, dtype="float64"):
    return np.broadcast_to(np.ones((), dtype), n)


def grid(n):
    return row(n)[:, None] + row(n)


TOO_BIG = {
    "broadcast": (grid, 2**32),
    "fused into a sum": (lambda n: grid(n).sum(), 2**32),
    "only indexed": (lambda n: grid(n)[0, 0], 2**32),
    "bytes alone": (lambda n: np.empty(n, complex), 2**59),
    "widened": (lambda n: row(n, "uint8").astype(float), 2**62),
    "without elements": (lambda n: np.zeros((0, n, n)), 2**32),
    "product": (lambda n: (row((n, 2)) @ row((2, n))).sum(), 2**32),
    "product of nothing": (lambda n: np.empty((n, 0)) @ np.empty((0, n)), 2**32),
    "range": (lambda n: np.arange(n).sum(), 2**61),
    "gathered": (lambda n: row((1, n))[np.zeros(2**20, int)], 2**44),
    "windows": (lambda n: sliding_window_view(row(2 * n), n).shape, 2**32),
    "joined": (lambda n: np.stack([row(n)] * 4), 2**59),
    "too large for memory": (lambda n: grid(n).sum(), 2**25),
    "filled": (lambda n: np.ones((n, n)).sum(), 2**25),
    "narrow elements": (lambda n: np.empty(n, "uint8"), 2**63 - 1),
}


@pytest.mark.parametrize("name", TOO_BIG)
def test_an_array_that_is_too_big_raises_what_numpy_raises(name):
    function, size = TOO_BIG[name]
    with pytest.raises((ValueError, MemoryError)) as raised:
        function(size)
    error = ValueError if raised.type is ValueError else MemoryError
    with pytest.raises(error):
        to_static(function)(size)
    with pytest.raises(error):
        to_static(lambda: function(size))()


def test_lengths_whose_sum_wraps():
    with pytest.raises(ValueError, match="too big"):
        to_static(lambda n: np.concatenate([row(n, "uint8")] * 4))(2**62)


def test_arguments_that_are_vast_views():
    def total(a, b):
        return (a[:, None] * b).sum()

    compiled = to_static(total)
    for n in range(2, 5):  # The first sizes get code of their own, and the later ones share a build.
        with pytest.raises(ValueError, match="too big"):
            compiled(row(n << 31), row(n << 31))
        assert compiled(row(n), row(n)) == n * n


def test_a_vast_view_needs_no_memory():
    check(lambda n: (row(n, "uint8").shape, row(n, "uint8")[-3:] + 1), (2**62,))


def test_the_error_can_be_caught():
    def guarded(n):
        try:
            return np.zeros((n, n)).sum() + grid(2**32).sum()
        except ValueError:
            return np.float64(-1)

    check(guarded, (2**32,), (2,))
