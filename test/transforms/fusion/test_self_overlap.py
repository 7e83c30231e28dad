"""Writes through views in which several indices name one element."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import oarlock
from oarlock.runtime.layouts import overlaps_itself
from oarlock.static import InputSpec

VIEWS = {
    "window": ((40, 9), (1, 1)),
    "every other window": ((20, 9), (2, 1)),
    "one row": ((40, 9), (0, 1)),
    "one column": ((40, 9), (1, 0)),
    "backwards": ((40, 9), (-1, 2)),
    "for the pool": ((600, 500), (1, 1)),
    "apart": ((40, 9), (18, 2)),
}


def after(function, shape, strides):
    """The memory under a view once `function` has had it, and what that returned."""
    memory = np.arange(2400.0)
    view = as_strided(memory[1200:], shape, [8 * stride for stride in strides])
    values = np.random.default_rng(0).integers(9, size=shape).astype(float)
    return function(view, values), memory


def assert_as_numpy(compiled, function):
    for name, view in VIEWS.items():
        np.testing.assert_equal(after(compiled, *view), after(function, *view), name)


def update(a, v):
    a += 1
    a *= v
    return a.sum()


def update_parts(a, v):
    a[1:] -= v[1:]
    a[:, ::-2] += 3
    a.T[2] *= 2
    np.negative(a, out=a)


def assign(a, v):
    a[...] = v
    a.T[1:] = v.T[:-1] + 1
    a[::-1, 2:] = a[:, :-2]


def fill_table(a, v):
    for i in range(1, a.shape[0]):
        for j in range(1, a.shape[1]):
            a[i, j] = (a[i - 1, j] + a[i, j - 1] + v[i, j]) * 0.25


def update_elements(a, v):
    for i in range(a.shape[0]):
        a[i] += 1
        for j in range(a.shape[1]):
            a[i, j] += v[i, j]


def multiply(a, v):
    a[:9, :9] += v[:9] @ v[:9].T


def assign_where(a, v):
    a[v > 7] = -1
    np.copyto(a, -2, where=v == 1)
    np.negative(4, out=a[1::2], where=v[0] == 3)


@pytest.mark.parametrize(
    "function", [update, update_parts, assign, assign_where, fill_table, update_elements, multiply]
)
def test_writes_leave_what_numpy_leaves(function):
    assert_as_numpy(oarlock.jit.to_static(function), function)


def test_loaded_and_exported_programs_do_too(tmp_path):
    spec = [InputSpec([None, None], "float64")] * 2
    oarlock.jit.save(update, tmp_path / "f", input_spec=spec)
    assert_as_numpy(oarlock.jit.load(tmp_path / "f"), update)
    assert_as_numpy(oarlock.jit.load_exported(oarlock.jit.export(update, tmp_path / "f", spec)), update)


def test_an_ordinary_strided_array_gets_no_spare_copy():
    compiled = oarlock.jit.to_static(update)
    for name in ("apart", "window", "apart"):
        after(compiled, *VIEWS[name])
    plain, careful = compiled.report().signatures[0].builds
    assert "overlapping" in careful.layout and "overlapping" not in plain.layout
    assert len(plain.kernels) < len(careful.kernels)


def test_no_overlap_is_missed_and_no_slice_is_suspected():
    random = np.random.default_rng(0)
    for _ in range(500):
        shape, strides = random.integers(1, 5, 3).tolist(), random.integers(-9, 10, 3).tolist()
        places = np.tensordot(strides, np.indices(shape), 1)
        assert overlaps_itself(shape, strides) or len(np.unique(places)) == places.size
        part = np.empty((5, 6, 7))[tuple(np.s_[:: step or 1] for step in strides)].T
        assert not overlaps_itself(part.shape, part.strides)
