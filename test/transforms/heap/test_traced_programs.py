"""The heap under traced programs: arrays that come in on it, and collections amid recursion."""

import sys
from pathlib import Path

import numpy as np
import pytest

from oarlock.jit import to_static
from oracle import assert_same

sys.path.insert(0, str(Path(__file__).parents[2] / "fuzz"))
from guard_pages import guarded


class Link:
    def __init__(self, array, rest=None):
        self.array, self.rest = array, rest


def chain(*arrays):
    return Link(arrays[0], chain(*arrays[1:]) if arrays[1:] else None)


def add_along(link, x):
    if link is None:
        return 0.0
    doubled = x * 2.0
    link.array[:] += x
    return add_along(link.rest, x) + doubled.sum() + x[0]


def on_heap(function, *arguments):
    compiled = to_static(function)
    assert "unbox" in str(compiled.program(*arguments))
    return compiled


@pytest.fixture(scope="module")
def adding():
    return on_heap(add_along, chain(*np.zeros((300, 6))), np.zeros(6))


@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x[:6], x[:6]),
        lambda x: (x[1:7], x[:6]),
        lambda x: (x[5::-1], x[2:8]),
        lambda x: (np.lib.stride_tricks.as_strided(x, (6,), (0,)), x[2:8]),
    ],
    ids=["the same", "shifted", "reversed", "one element"],
)
def test_an_array_on_the_heap_may_overlap_an_argument_or_itself(adding, views):
    def outcome(function):
        held, given = views(memory := np.arange(8.0))
        return function(chain(held, *np.zeros((300, 6)), held), given), memory

    assert_same(outcome(adding), outcome(add_along))


def test_a_read_only_array_on_the_heap_is_not_written(adding):
    (frozen := np.zeros(6)).flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        adding(chain(*np.zeros((300, 6)), frozen), np.ones(6))
    assert not frozen.any()


def rebuilt(link, depth):
    """Each level holds handles in registers and on its stack while the deeper ones allocate."""
    if depth == 0:
        return Link(link.array + 1.0, link)
    first = rebuilt(link, depth - 1)
    second = rebuilt(Link(first.array * 0.5, None), depth - 1)
    return Link(first.array + second.array + link.array, first)


def test_recursion_survives_a_collection_at_every_allocation():
    def arrays(link):
        return [link.array, *arrays(link.rest)] if link else []

    def given():
        return chain(*np.arange(900.0).reshape(300, 3))

    compiled = guarded(to_static(rebuilt))
    assert_same(arrays(compiled(given(), 7)), arrays(rebuilt(given(), 7)))
