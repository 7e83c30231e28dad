"""Factorisations and transforms at every kind of shape, empty ones included, and their errors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oarlock
from oarlock.static import InputSpec
from oracle import check, normal

SIDES = st.sampled_from([3, 5, 2, 17, 1, 0])


def singular_vectors(a, b):
    u, values, vh = np.linalg.svd(a)
    return u, values, vh, tuple(np.linalg.svd(np.stack([a, 2 * a]), full_matrices=False))


def orthogonal_factors(a, b):
    return np.linalg.qr(a).Q, tuple(np.linalg.qr(a, "complete")), np.linalg.qr(a[None], "r")


def least_squares(a, b):
    return np.linalg.lstsq(a, b), np.linalg.lstsq(a, b.sum(1), 0.3), np.linalg.pinv(a, rtol=None)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize("function", [singular_vectors, orthogonal_factors, least_squares])
def test_factors_are_numpys(function, dtype):
    compiled = oarlock.jit.to_static(function, input_spec=[InputSpec([None, None], dtype)] * 2)

    @given(SIDES, SIDES, SIDES)
    def compare(rows, columns, count):
        a = normal(rows, columns, dtype=dtype) + (
            1j * normal(rows, columns, seed=1) if dtype[0] == "c" else 0
        )
        check(function, (a, normal(rows, count, dtype=dtype, seed=2)), compiled=compiled)

    compare()


def test_a_repeated_column_lowers_the_rank():
    a = normal(6, 3)[:, [0, 1, 2, 1]]
    check(lambda a, b: (np.linalg.lstsq(a, b)[:3], np.linalg.matrix_rank(a)), (a, normal(6)))


def test_errors_can_be_caught():
    def attempt(a, b, points):
        try:
            return np.linalg.lstsq(a, b)[0], np.fft.rfft(b, points)
        except np.linalg.LinAlgError:
            return "no solution"
        except ValueError as error:
            return str(error)

    a, spoilt = normal(4, 2), np.full((4, 2), np.nan)
    check(attempt, *[(a, normal(n), points) for n in (4, 3, 9) for points in (5, 0)], (spoilt, normal(4), 2))


def test_an_infinity_is_refused_before_lapack_can_hang():
    with pytest.raises(np.linalg.LinAlgError):
        oarlock.jit.to_static(lambda a: np.linalg.svd(a)[1])(np.diag([np.inf, 1.0, 2.0]) + 1)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_single_precision_transforms_are_as_accurate_as_numpys(name):
    def transforms(x):
        return [getattr(np.fft, name)(x, norm=norm) for norm in (None, "ortho", "forward")]

    x = normal(1000, dtype=np.float32)
    results = oarlock.jit.to_static(transforms)(x), transforms(x), transforms(x.astype(np.float64))
    for got, want, exact in zip(*results, strict=True):
        assert got.dtype == want.dtype and abs(got - exact).max() <= 1.5 * abs(want - exact).max()


def test_a_spectral_solver_steps_in_one_call():
    def diffuse(u, steps):
        waves = 2 * np.pi * np.fft.rfftfreq(len(u), 1 / len(u))
        for _ in range(steps):
            u = np.fft.irfft(np.fft.rfft(u - 0.01 * u**3) * np.exp(-1e-4 * waves**2), len(u))
        return u

    check(diffuse, *[(normal(n), 10) for n in (64, 37, 1, 1000)])
