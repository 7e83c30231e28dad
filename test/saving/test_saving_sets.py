"""Saved programs keep the order of sets, and take the hashes of strings from the process that runs them."""

import inspect
import os
import subprocess
import sys

import pytest

import oarlock

SPARSE = set(range(0, 4000, 32))
SPARSE -= set(range(640, 960))


def gathered(words, extra):
    words.update(extra, [None])
    words.discard("3")
    return list(words), list(SPARSE | {len(words)}), hash((None, "a"))


def arguments():
    return {str(k) for k in range(50)}, [f"é{k}" for k in range(70)]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    compiled, path = (
        oarlock.jit.to_static(gathered, full_graph=True),
        tmp_path_factory.mktemp("sets") / "sets",
    )
    compiled(*arguments())
    oarlock.jit.save(compiled, path)
    return path


def test_another_process_has_its_own_order(path):
    script = "\n".join(
        [
            "import oarlock, sys",
            "SPARSE = set(range(0, 4000, 32)); SPARSE -= set(range(640, 960))",
            *map(inspect.getsource, (gathered, arguments)),
            "assert oarlock.jit.load(sys.argv[1])(*arguments()) == gathered(*arguments())",
        ]
    )
    subprocess.run(
        [sys.executable, "-c", script, path], check=True, env=os.environ | {"PYTHONHASHSEED": "77"}
    )


def test_a_member_that_does_not_fit_is_named(path):
    with pytest.raises(TypeError, match=r"`words \(a member\)` must be"):
        oarlock.jit.load(path)({1.5}, ["a"])
