"""Calls whose result has changed between the NumPy releases that Oarlock supports, or is easily mistaken."""

import warnings

import numpy as np
import pytest

from oarlock.jit import to_static
from oarlock_transforms.target import Target
from oracle import check


def store(x, value):
    x[0, 0] = value


def square_in_place(z):
    z **= 2
    return np.abs(z)


ONES, EMPTY, LARGE = np.ones((3, 3)), np.ones((3, 0)), np.array([-1e172 + 6e172j, 2j])
CASES = {
    "norm": (lambda x: np.linalg.norm(x, 1), (EMPTY,)),
    "rank": (lambda x: np.linalg.matrix_rank(x), (EMPTY,)),
    "sinc": (lambda x: np.sinc(x), (np.zeros(2, "f2"),)),
    "truth": (lambda x: bool(x), (EMPTY,)),
    "float": (lambda x: float(x), (np.ones(1),), (np.ones(2),)),
    "element": (store, (ONES, np.zeros(1)), (ONES, np.zeros(2))),
    "cov": (lambda x: np.cov(x, rowvar=False, bias=True), (ONES[:1],), (ONES,)),
    "cov with one row": (
        lambda x, y: np.cov(x, y, rowvar=False),
        (np.eye(3), np.eye(3)[:1]),
        (np.eye(3), np.eye(3)),
    ),
    "float power": (lambda x, n: x**n, *((np.float32([2]), np.float64(n)) for n in (2, 0.5, 3))),
    "int power": (lambda x, n: x**n, *((np.int8([2]), np.int64(n)) for n in (2, 3))),
    "complex square": (
        lambda z, n: (np.isnan(z**2), np.isnan(z**n), np.isnan(np.power(z, 2))),
        (LARGE, 2),
        (LARGE, 3),
    ),
    "complex square in place": (square_in_place, (LARGE,)),
    "position past 64 bits": (lambda n: np.ravel_multi_index((1, 1), (n, n)), (3,), (2**32,)),
    "shape past 64 bits": (lambda n: np.unravel_index(1, (n, n)), (3,), (2**32,)),
}


def test_repeats_whose_sum_wraps():
    with pytest.raises(ValueError, match="too big"):  # NumPy itself crashes.
        to_static(lambda x, counts: np.repeat(x, counts))(np.ones(4), np.full(4, 2**62))


def test_a_constant_is_cast_as_the_target_would(monkeypatch, tmp_path):
    monkeypatch.setattr(Target, "saturates_casts", True)
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path))
    assert to_static(lambda: np.full(1, np.inf, "int64"))().tolist() == [2**63 - 1]


@pytest.mark.parametrize("name", CASES)
def test_matches_the_installed_numpy(name):
    with warnings.catch_warnings(action="ignore"):
        check(*CASES[name])
