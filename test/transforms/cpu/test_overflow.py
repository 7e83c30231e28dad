"""Complex products that overflow, and floats that no integer can hold."""

import re

import numpy as np
import pytest
from test_machine_code import assembly_of

from oarlock.jit import to_static
from oarlock_transforms.target import Target

COMPLEX = {
    "product": lambda z, w: z * w,
    "by one number": lambda z, w: z * w[40],
    "square": lambda z, w: np.square(z),
    "cube": lambda z, w: z**3,
    "fourth power": lambda z, w: z**4,
    "higher power": lambda z, w: z**8,
    "negative power": lambda z, w: z**-2,
    "reciprocal": lambda z, w: np.reciprocal(z),
    "quotient": lambda z, w: z / w,
    "size": lambda z, w: np.abs(z),
    "sign": lambda z, w: np.sign(z),
    "product of rows": lambda z, w: np.stack([z, w]).prod(axis=0),
    "product along rows": lambda z, w: np.stack([z, w], axis=1).prod(axis=1),
    "scalars": lambda z, w: np.array([z[k] * w[k] for k in range(len(z))]),
}


@pytest.mark.parametrize(("dtype", "large"), [("complex128", 1e172), ("complex64", 1e25)])
@pytest.mark.parametrize("name", COMPLEX)
def test_complex_numbers_overflow_as_in_numpy(name, dtype, large):
    parts = [0, 1.5, large, -6 * large, 1 / large, np.inf, np.nan]
    points = np.array([complex(a, b) for a in parts for b in parts], dtype)
    z, w = (x.ravel() for x in np.meshgrid(points, points))
    with np.errstate(all="ignore"):
        want, got = COMPLEX[name](z, w), to_static(COMPLEX[name])(z, w)
        for part in (np.real, np.imag):
            is_finite = np.isfinite(part(want))
            np.testing.assert_array_equal(np.isfinite(part(got)), is_finite)
            np.testing.assert_array_equal(part(got)[~is_finite], part(want)[~is_finite])


INTEGERS = [np.dtype(f"{kind}{size}") for size in (1, 2, 4, 8) for kind in "iu"]
FLOATS = [np.nan, np.inf, -np.inf, -1.5, 300, -300, 7e4, 3e9, -3e9, 1e19, 2e19, -1e19]


def as_integers(x):
    return [x.astype(dtype) for dtype in INTEGERS]


def as_on_arm64(number, dtype):
    limits = np.iinfo(f"{dtype.kind}{max(dtype.itemsize, 4)}")
    nearest = 0 if np.isnan(number) else int(min(max(number, limits.min), limits.max))
    return limits.dtype.type(nearest).astype(dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_casts_saturate_where_the_processor_does(dtype, monkeypatch, tmp_path):
    monkeypatch.setattr(Target, "saturates_casts", True)
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path))
    with np.errstate(over="ignore"):
        x = np.array(FLOATS, dtype)
    arrays, scalars, constants = to_static(
        lambda x: (as_integers(x), as_integers(x[7]), as_integers(np.array(FLOATS).astype(dtype)))
    )(x)
    want = [[as_on_arm64(number, integer) for number in x.tolist()] for integer in INTEGERS]
    assert [x.tolist() for x in arrays] == [x.tolist() for x in constants] == want
    assert scalars == [row[7] for row in want]


def test_the_target_decides_how_a_cast_is_made():
    text = assembly_of(lambda x: x.astype(np.uint32), "neon", np.ones(64, np.float32))
    assert re.search(r"fcvtzu\s+v\d+\.4s", text) and "fcvtzs" not in text
