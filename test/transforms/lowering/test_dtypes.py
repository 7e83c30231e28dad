"""float16 and complex arithmetic, and the ops that call a library."""

import numpy as np
import pytest

import oarlock
from oracle import check, normal


def complex_normal(*shape, dtype=np.complex128, seed=0):
    return (normal(*shape, seed=seed) + 1j * normal(*shape, seed=seed + 1)).astype(dtype)


def test_float16_rounds_after_every_op():
    def chain(x, y):
        return (x * y + x) / y - 0.1, x.astype(np.float64), x > y, -abs(x)

    args = normal(67, dtype=np.float16), normal(67, dtype=np.float16, seed=1)
    for got, want in zip(oarlock.jit.to_static(chain)(*args), chain(*args), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def test_float64_becomes_float16_by_one_rounding():
    ties = np.arange(1024, 2048) + 0.5
    x = np.concatenate([ties, ties + 1e-9, ties - 1e-9, [np.nan, np.inf, 1e300, 1e-300, -0.0, 65519.9999999]])
    with np.errstate(over="ignore"):
        want = x.astype(np.float16)
    np.testing.assert_array_equal(oarlock.jit.to_static(lambda x: x.astype(np.float16))(x), want)


def test_float16_sums_and_products_accumulate_in_float32():
    a = np.ones((40, 3000), np.float16)
    check(lambda a: (a.sum(axis=1), a @ a.T, a.max(), a[0, 0] + np.float16(1.5)), (a,))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_arithmetic(dtype):
    def mixed(z, w, c):
        quotient = (z * w - c) / w
        return (
            quotient,
            abs(z),
            np.exp(1j * z),
            np.sqrt(z),
            z**2,
            z**w,
            z.conj().sum(axis=0),
            z @ w.T,
            z == w,
            z[1, 2] * c,
        )

    z, w = complex_normal(5, 19, dtype=dtype), complex_normal(5, 19, dtype=dtype, seed=2)
    check(mixed, (z, w, 2 - 1j), (z[::-1, ::-2], w[:, :10], 0.5j))


def test_complex_special_values():
    parts = [0.0, -0.0, 1.0, -2.5, 1e200, np.inf, -np.inf, np.nan]
    z = np.array([complex(a, b) for a in parts for b in parts])
    check(lambda z: (np.exp(z), np.log(z), np.sqrt(z), abs(z), np.isfinite(z), z.astype(bool)), (z,))


def test_real_and_imaginary_parts_are_views():
    def rotate(z):
        real = z.real
        z *= 1j
        z.imag[0] = 7.0
        return real, (z * 2).imag, np.array([1 + 2j, 3j])[1].imag

    check(rotate, (complex_normal(9),))


def test_python_complex_numbers():
    def escape(x, y):
        z, c, steps = 0j, complex(x, y), 0
        while abs(z) < 2 and steps < 50:
            z, steps = z * z + c, steps + 1
        return z, z.real, steps, 1 / c

    check(escape, (0.3, 0.5), (1.0, 1.0), (0.0, 0.0))


@pytest.mark.parametrize("dtype", [np.bool_, np.int16, np.uint64, np.float16, np.float32, np.complex128])
def test_sorting_along_any_axis(dtype):
    def orders(x):
        return np.sort(x), np.sort(x, axis=0), np.sort(x, axis=None), x.argsort(axis=0, kind="stable")

    x = np.abs(normal(7, 50) * 4).astype(dtype)
    if x.dtype.kind == "f":
        x[2, 3] = np.nan
    check(orders, (x,), (x.T[::2],), (x[:0],))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
def test_factorisations(dtype):
    def everything(a, b):
        values, vectors = np.linalg.eigh(a)
        return (
            np.linalg.solve(a, b),
            np.linalg.inv(a),
            np.linalg.cholesky(a),
            np.linalg.det(a),
            values,
            vectors,
        )

    root = complex_normal(3, 6, 6) if dtype is np.complex128 else normal(3, 6, 6)
    a = (root @ root.conj().swapaxes(1, 2) + np.eye(6)).astype(dtype)
    check(
        everything,
        (a[0], normal(6)),
        (a, normal(6, 2)),
        (-a[0], normal(6)),
        (a[0] * 0, normal(6)),
        (a[0], normal(5)),
    )


def test_a_singular_matrix_can_be_caught():
    def solve_or_none(a, b):
        try:
            return np.linalg.solve(a, b), np.linalg.det(a[::-1])
        except np.linalg.LinAlgError as error:
            print(error)
            return None

    check(solve_or_none, (normal(3, 3), normal(3)), (np.ones((3, 3)), normal(3)), (normal(2, 3), normal(2)))
