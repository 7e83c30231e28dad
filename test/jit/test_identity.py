"""Which results are the very objects that were passed, or that other results are."""

import itertools

import numpy as np
import pytest

import oarlock


def itself(x, n):
    return x, x if n else x + 1, np.asarray(x)


def whole_views(x, n):
    return x[:n], x[0:], x.T, x.T.T, x.reshape(-1), x.ravel(), x[None][0]


def returned_early(x, n):
    if n > 5:
        return ()
    if n > 2:
        return (x[:n],)
    return (x[1:],)


def chunks(x, n):
    return [x[i : i + n] for i in range(0, len(x), n)]


def listed_itself(x, n):
    rows = [x[i:] for i in range(1, n)]
    rows.append(x)
    return rows


def one_view_twice(x, n):
    view = x[1:]
    return view, view


def new_and_its_view(x, n):
    y = x + 1
    return y.reshape(-1), y, y, y.T


@pytest.mark.parametrize(
    "function", [itself, whole_views, returned_early, chunks, listed_itself, one_view_twice, new_and_its_view]
)
def test_results_are_the_objects_that_numpy_gives(function, tmp_path):
    def identities(called):
        arrays = [x := np.arange(3.0), *called(x, 3)]
        return [(a is b, np.shares_memory(a, b), a.tolist()) for a, b in itertools.permutations(arrays, 2)]

    compiled = oarlock.jit.to_static(function)
    assert identities(compiled) == identities(function)
    oarlock.jit.save(compiled, tmp_path / "saved")
    assert identities(oarlock.jit.load(tmp_path / "saved")) == identities(function)
