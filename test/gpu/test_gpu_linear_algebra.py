"""LAPACK has no GPU lowering, and a partition is a sort there."""

import numpy as np
import pytest
import scipy.linalg as la

import oarlock
from oracle import check, normal


@pytest.mark.parametrize(
    "function",
    [
        lambda a: la.solve(a, a),
        lambda a: la.solve_triangular(a, a),
        lambda a: np.linalg.eigvals(a),
    ],
)
def test_it_is_refused_at_its_line(gpu, function):
    with pytest.raises(
        oarlock.CompileError, match=r"test_gpu_linear_algebra.py:\d+:\d+: error: .* no GPU lowering"
    ):
        oarlock.jit.to_static(function, device="cuda")(np.eye(3))


def test_selection_runs(gpu):
    def selected(x):
        return np.partition(x, 9)[9], np.argpartition(x, 9)[9], np.median(x)

    check(selected, (normal(1030),), compiled=oarlock.jit.to_static(selected, device="cuda"))
