"""Each way of laying loops over a kernel, at sizes round the vector widths, with and without mask registers."""

import platform

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oarlock
from oracle import check, normal


def rows(x, y):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True), np.sqrt((x * y).sum(axis=1) ** 2 + 1), x.argmin(axis=1)


def columns(x, y):
    return (x - x.mean(axis=0)) / (x.std(axis=0) + 1), y[:, 0] @ x, x.max(axis=0)


def particles(x, y):
    y -= 0.1 * x / np.sqrt((x * x).sum(axis=1) + 1)[:, None]
    x += 0.1 * y
    y *= np.where(np.abs(x) > 1, -1, 1)
    return np.abs(x - y).max()


def spaced(x, y):
    x[:, 0] = 2 * y[:, -1]
    y[::2] += x[::2]
    return (x[:, None, :] - y[None, :5, :]).sum(axis=2), np.log(np.exp(x).sum(axis=1)).sum()


def neighbours(x, y):
    """Each statement reads other elements of what the one before it wrote, so none may be merged."""
    y[1:] = x[1:] + 1
    z = y[:-1] * 2
    x[:-1] = z - y[1:]
    y[1:] += x[1:]
    return z, (y[:-1] * x[:-1]).sum()


def crossed(x, y):
    turned = x.T.copy()
    y.T[...] += 2 * turned
    e = np.exp(turned.T - turned.T.max(axis=1, keepdims=True))
    return turned.T + y, e.sum(axis=1), (x > 0).T.copy(), np.stack([x, y]).transpose(2, 0, 1).copy()


PROGRAMS = [crossed, rows, columns, particles, spaced, neighbours]


def arguments(shape, dtype):
    return normal(*shape, dtype=dtype), normal(*shape, dtype=dtype, seed=1)


@pytest.mark.parametrize("function", PROGRAMS)
@settings(max_examples=5)
@given(
    st.tuples(st.sampled_from([2, 7, 16, 33, 4099]), st.sampled_from([2, 3, 4, 7, 10, 17, 50, 131])),
    st.sampled_from([np.float32, np.float64]),
)
def test_at_known_sizes(function, shape, dtype):
    check(function, arguments(shape, dtype))


@pytest.mark.parametrize("function", PROGRAMS)
def test_at_open_sizes(function):
    compiled = oarlock.jit.to_static(function, [oarlock.static.InputSpec([None, None], "float64")] * 2)
    shapes = [(m, n) for m in (1, 9, 40, 3001) for n in (3, 8, 13, 70)] + [(300, 1100)]
    check(function, *(arguments(shape, np.float64) for shape in shapes), compiled=compiled)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs AVX2 code")
@pytest.mark.parametrize("function", PROGRAMS)
@pytest.mark.parametrize("width", [3, 21])
def test_without_mask_registers(function, width, tmp_path):
    spec = [oarlock.static.InputSpec([None, width], "float32")] * 2
    oarlock.jit.export(function, tmp_path / "program", input_spec=spec, target="avx2")
    exported = oarlock.jit.load_exported(tmp_path / "program")
    check(function, *(arguments((height, width), np.float32) for height in (1, 13, 2050)), compiled=exported)
