"""Each whole program gives CPython's outcome under the bare decorator."""

import functools
import sys
from pathlib import Path

import numpy as np
import pytest

import oarlock

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))

from whole_programs.catalogue import PROGRAMS, Program, assert_agree

pytestmark = pytest.mark.interpreter


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_agrees_with_cpython(name):
    ours, want = Program(name, "small", oarlock.jit.to_static), Program(name, "small").run()
    for _ in range(2):  # The second run meets the code that the first has left.
        assert_agree(ours.run(), want)
    assert not [step for step in ours.interpreted() if "fault in Oarlock" in step.reason]


def twice(function):
    @functools.wraps(function)
    def repeated(*args, **kwargs):
        function(*args, **kwargs)
        return function(*args, **kwargs)

    return repeated


@pytest.mark.parametrize("name", ["kalman_steps", "held_karp", "masked_climate"])
def test_a_repeated_change_print_or_warning_is_found(name):
    with pytest.raises(AssertionError):
        assert_agree(Program(name, "small", twice).run(), Program(name, "small").run())


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (1.0, np.float64(1.0)),
        (1.0, 1.0001),
        (np.ones(2), np.ones(2, np.float32)),
        (np.ones(1), np.ones(2)),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (np.ma.array([0.0], mask=True), np.ma.array([0.0])),
    ],
)
def test_outcomes_that_look_alike_are_told_apart(one, other):
    assert_agree(one, one)
    with pytest.raises(AssertionError):
        assert_agree(one, other)
