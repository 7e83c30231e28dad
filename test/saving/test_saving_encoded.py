"""Saved programs that take, hold and give times and records."""

import numpy as np
import pytest

from oarlock import jit
from oarlock.runtime.encodings import Encoding, describe, dtype_from
from oracle import check

POINT = np.dtype([("x", "f8"), ("t", "m8[s]"), ("tag", "u1")])
TABLE = np.array([(1, 2, 3), (4, 5, 6)], POINT)


def lookup(points, k, wait):
    return (points if k else TABLE), TABLE[k]["x"], points[0], points["t"] + wait


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    compiled, path = jit.to_static(lookup, full_graph=True), tmp_path_factory.mktemp("saved") / "lookup"
    for count in (1, 2):
        compiled(np.zeros(count, POINT), 1, np.timedelta64(1, "m"))
    jit.save(compiled, path)
    return jit.load(path)


def test_it_takes_other_sizes_and_gives_its_argument_back(loaded):
    check(lookup, *((np.ones(5, POINT), k, np.timedelta64(k, "m")) for k in (0, 1, 2)), compiled=loaded)
    points = np.ones(3, POINT)
    assert loaded(points, 1, np.timedelta64(1, "m"))[0] is points


def test_compiled_code_can_call_it(loaded):
    def twice(function):
        return lambda p: function(function(p[1:], 1, np.timedelta64(1, "m"))[0], 1, np.timedelta64(2, "m"))

    check(twice(lookup), (np.ones(5, POINT),), compiled=jit.to_static(twice(loaded)))


@pytest.mark.parametrize(
    "points",
    [np.ones(3), np.ones(3, np.dtype(POINT.descr, align=True)), np.ones(3, POINT).view(np.recarray), 1],
)
def test_another_dtype_is_an_error(loaded, points):
    with pytest.raises(TypeError, match=r"`points` must be a \[\('x'"):
        loaded(points, 1, np.timedelta64(1, "m"))


@pytest.mark.parametrize(
    "changes",
    [
        {"formats": ["|O", "<m8[s]", "|u1"]},
        {"formats": ["|O8", "<m8[s]", "|u1"]},
        {"offsets": [0, 4, 16]},
        {"offsets": [0, 8, 17]},
        {"itemsize": 2**70},
        {"names": None},
        {"titles": []},
    ],
)
def test_a_file_cannot_describe_a_dtype_with_pointers_or_stray_fields(changes):
    assert dtype_from(describe(POINT)) == POINT
    with pytest.raises(ValueError, match=r"dtype|field"):
        Encoding.described("array", describe(POINT) | changes)
