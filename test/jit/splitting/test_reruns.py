"""A call in which an int outgrows 64 bits is made again by the interpreter, unless it has had an effect."""

import math

import numpy as np
import pytest
from split_checks import MARKS

import oarlock

pytestmark = MARKS
calls = 0


def reasons(function):
    return [step.reason for step in function.report().interpreted]


def test_a_recursion_is_made_again_once():
    @oarlock.jit.to_static
    def factorial(n):
        return 1 if n < 2 else n * factorial(n - 1)

    assert factorial(20) == math.factorial(20) and not reasons(factorial)
    assert factorial(500) == math.factorial(500) and "64 bits" in reasons(factorial)[0]
    assert factorial(19) == math.factorial(19)


def test_changes_to_outside_objects_are_made_once():
    def grow(rows, times):
        global calls
        calls += 1
        for _ in range(times):
            for row in rows:
                row.append(row[-1] * 3)

    compiled, before = oarlock.jit.to_static(grow), calls
    for times in (5, 60):
        ours, theirs = ([[k] for k in range(100)] for _ in range(2))
        compiled(ours, times), grow(theirs, times)
        assert ours == theirs
    assert calls == before + 4 and len(reasons(compiled)) == 1


def test_no_handler_sees_the_overflow():
    def digits(n):
        try:
            return len(str(3**n))
        except Exception:
            return -1

    assert [*map(oarlock.jit.to_static(digits), (5, 100))] == [3, 48]


def written(x, n):
    for _ in range(70):
        x[0] += 1
        n *= 2
    return n


def printed(x, n):
    for _ in range(70):
        print(n := n * 2)


def written_on_heap(x, n):
    for row in x:
        row[0] += 1
        n *= 2
    return n


@pytest.mark.parametrize(
    ("function", "x"),
    [(written, np.zeros(1)), (printed, None), (written_on_heap, [np.zeros(k + 1) for k in range(300)])],
)
def test_a_call_that_has_had_an_effect_raises(function, x):
    with pytest.raises(OverflowError, match="64 bits"):
        oarlock.jit.to_static(function)(x, 1)


def test_an_overflow_that_python_has_too_is_raised_natively():
    exp = oarlock.jit.to_static(lambda x: math.exp(x))
    with pytest.raises(OverflowError, match="math range"):
        exp(1000.0)
    assert not reasons(exp)
