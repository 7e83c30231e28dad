"""Indexing, read and written, and the views that NumPy's functions return."""

import numpy as np
import pytest
from hypothesis import settings

import oarlock
from oracle import check, normal
from samples.sample import Sample

PARTS = "0 -1 k 5 : 1: ::-1 k: :k ::k -9:9:2 None ... i i[:,None] i[:0] [0,1] [] True k>1 b[0] b[:,0] b np.uint8(1) np.array(1)"
COUNT = 500 if settings.get_current_profile_name() == "thorough" else 12


def random_indices():
    random = np.random.default_rng(0)
    return [", ".join(random.choice(PARTS.split(), random.integers(1, 5))) for _ in range(COUNT)]


def run(code, folder, *cases):
    sample = Sample(code)
    calls = [tuple(case[letter] for letter in sample.letters) for case in cases]
    check(sample.function(folder), *calls)


def operands(k=1, i=(2, 0), dtype=np.float64):
    x = (normal(3, 3) * 50).astype(dtype)
    return {
        "z": normal(3, 3, 3),
        "x": x,
        "v": normal(3),
        "b": normal(3, 3, seed=1) > 0,
        "i": np.array(i),
        "k": k,
    }


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("index", random_indices())
def test_random_index(index, tmp_path):
    code = f"got = z[{index}]; before = got + 0; z[{index}] = before * 2 + 1; z[{index}] += 1; before, got"
    run(code, tmp_path, operands(), operands(-2, (-1, 1)), operands(0, (0, 3)), operands(3))


@pytest.mark.parametrize(
    "code",
    [
        "x[0, 0] = 300",
        "x[0, 0] = -1.5",
        "x[0, 0] = np.nan",
        "x[0, 0] = np.int64(300)",
        "x[0, 0] = 1j",
        "x[0] = [1, 2, 300]",
        "x[:] = [x[1], x[0], x[0]]",
        "x[0] = v * 100",
        "x[0] = [1, 2]",
        "x[0, 0] = v",
        "x[0, 0] = v[:1]",
        "x[i] = 300",
        "x[i] = v * 9",
        "x[i, i] = v",
        "x[b] = x",
        "x[b] = 2.5",
        "x[b[:2]] = 1",
        "x[[0, 0, 0], [1, 1, 1]] += 1",
        "x[[1, 1], 0] = [5, 6]",
        "x[i] = x[:2]",
        "x[...] = x.T",
        "x[0] += 0.5",
        "x[1.0]",
        "x[v]",
        "x[1.5:]",
        "x[i, [0, 1, 2]]",
        "x[[], [7]]",
        "x[:0][:, [7]]",
        "x[np.array([2**64 - 1], np.uint64)]",
        "x[2**70]",
        "x[0, 0][...], x[0, 0][None], x[0, 0][()]",
        "y = np.array(3); y[y > k] = 7; y[()], y[...], y[y > 9]",
        "i[i % 2] = i[::-1]",
        "np.broadcast_to(x, (3, 3))[[]] = 1",
        "x.diagonal()[0] = 1",
        "view = np.lib.stride_tricks.sliding_window_view(x, 2, 0), np.diag(x), np.flip(x); x += 1; view",
        "np.moveaxis(z, 0, 2)[0] = 1; np.split(z, 3, 1)[2][...] = 2; np.atleast_3d(x)[1] = 3",
        "x.ravel()[0] = 1; x.T.ravel()[1] = 2; x.flatten()[2] = 3; np.einsum('ij->ji', x)[2, 1] = 4",
    ],
)
def test_edge_case(code, tmp_path):
    case = operands(dtype=np.int8)
    run(code + "; None" * ("=" in code.rpartition("; ")[2]), tmp_path, {**case, "y": None})


def test_a_write_that_depends_on_the_order_of_a_like_array_is_refused(tmp_path):
    run("y = np.zeros_like(x); y.ravel()[1] = 1; y", tmp_path, {**operands(), "y": None})
    with pytest.raises(oarlock.CompileError, match="order"):
        run("y = np.zeros_like(x.T); y.ravel()[1] = 1; y", tmp_path, {**operands(), "y": None})


def test_what_is_not_numbers_is_refused(tmp_path):
    with pytest.raises(oarlock.CompileError, match="cannot make an array"):
        run("v[0] = {}; v", tmp_path, operands())
