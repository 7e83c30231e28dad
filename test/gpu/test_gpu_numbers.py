"""Views that overlap themselves, and sizes past 64 bits, on the simulated GPU."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import oarlock
from oracle import check


def test_a_window_that_overlaps_itself_is_updated_once(gpu):
    def bump(a, v):
        a += v
        a[v == 4] = -1

    def window():
        return sliding_window_view(np.zeros(6), 3, writeable=True), np.arange(12.0).reshape(4, 3)

    check(bump, window, compiled=oarlock.jit.to_static(bump, device="cuda"))
