"""Which special method an operator calls."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import oarlock
from oracle import observe
from programs import MIXED, RISING, agrees


class Pair(NamedTuple):
    x: float
    y: float

    def __mul__(self, k):
        return Pair(self.x * k, self.y * k)

    __rmul__ = __mul__

    def __truediv__(self, k):
        return Pair(self.x / k, self.y / k)

    def __abs__(self):
        print("measured")
        return self.x + self.y

    def __bool__(self):
        return bool(self.x)


@agrees(MIXED, MIXED)
def test_named_tuple_with_its_own_operators(x):
    pair = Pair(1.0, 2.0)
    return pair / x[0], pair * x[0], x[0] * pair, 2 * pair, abs(pair), bool(Pair(x[0] * 0, 1.0))


@dataclass
class Length:
    metres: float

    def __add__(self, other):
        return Length(self.metres + other) if other > 0 else NotImplemented

    def __iadd__(self, other):
        return NotImplemented

    def __rmul__(self, k):
        return Length(self.metres * k)


class Ranked(Length):
    __array_ufunc__ = None


@agrees(MIXED, -MIXED)
def test_a_method_may_decline(x):
    length = Length(1.0)
    length += x[0]
    return length


@agrees(MIXED)
def test_numpy_on_the_left_of_an_instance(x):
    return x[0] * Length(2.0), x[0] * Ranked(2.0), x * Ranked(2.0)


def test_an_array_of_objects_is_refused():
    with pytest.raises(oarlock.CompileError, match="array of objects"):
        oarlock.jit.to_static(lambda x: x * Length(2.0))(MIXED)


class Left:
    def __add__(self, other):
        return "add"

    def __radd__(self, other):
        return "radd"

    def __rsub__(self, other):
        return "rsub"


class Heir(Left):
    pass


@agrees(())
def test_a_subclass_goes_first_only_with_a_method_of_its_own():
    return Left() + Heir(), [1] + Left()  # noqa: RUF005


@pytest.mark.parametrize(
    "function",
    [lambda x: Left() - Left(), lambda x: -Left(), lambda x: float(x[0]) < None, lambda x: {1} | [2]],
)
def test_operands_that_no_method_takes(function):
    want, got = (observe(f, (MIXED,))[1] for f in (function, oarlock.jit.to_static(function)))
    assert repr(got) == repr(want)


@agrees(MIXED)
def test_a_number_is_no_string(x):
    return x[0] == "auto", "auto" != int(x[0]), x[0] in (None, "auto")


@pytest.mark.parametrize("root", ["__lt__", "__le__", "__gt__", "__ge__"])
def test_total_ordering(root):
    class Job:
        def __init__(self, rank):
            self.rank = rank

        def __eq__(self, other):
            return self.rank == other.rank

    setattr(Job, root, lambda self, other: getattr(self.rank, root)(other.rank))
    functools.total_ordering(Job)

    def compared():
        return [(a < b, a <= b, a > b, a >= b) for a in [Job(1)] for b in (Job(0), Job(1), Job(2))]

    assert oarlock.jit.to_static(compared)() == compared()


def descending(a, b):
    return b - a


@agrees(RISING)
def test_comparison_as_a_key(x):
    return max(x, key=functools.cmp_to_key(descending)), sorted(
        np.abs(x), key=functools.cmp_to_key(descending)
    )
