"""The ops behind `scipy.linalg`, and partitions."""

import numpy as np
import scipy.linalg as la
from golden_programs import golden, ramp

SQUARE = np.sin(ramp(4, 4) * 99) + 9 * np.eye(4)


@golden((SQUARE, ramp(4)), (np.triu(SQUARE), ramp(4)))
def linear_systems(a, b):
    factors = la.lu_solve(la.lu_factor(a), b), la.cho_solve(la.cho_factor(a.T @ a), b)
    return la.solve(a, b), la.inv(a), factors, la.solve_banded((1, 2), a + 9, b)


@golden((SQUARE, SQUARE.astype(np.float32)))
def decompositions(a, single):
    spectra = np.sort(np.linalg.eigvals(a).real), la.eigvalsh(a, a.T @ a, subset_by_index=(1, 2))
    return spectra, la.qr(a, pivoting=True), la.qr(single), la.svdvals(single), la.lstsq(single, single[0])[0]


@golden((np.sin(ramp(3, 9) * 99), 4))
def partitions(x, k):
    return np.partition(x, k)[:, k], np.argpartition(x, k)[:, k]
