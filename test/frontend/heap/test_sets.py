"""Programs on sets and frozensets agree with CPython, order included."""

import collections
import copy
import dataclasses
import gc
import random
import sys

import numpy as np
import pytest
from on_heap import agrees_on_heap, check_on_heap, ints

import oarlock
from oracle import check


def graph(count):
    edges = {node: set() for node in range(count)}
    for a, b in ints(count, 3 * count, 2):
        edges[a].add(b)
        edges[b].add(a)
    return edges


@agrees_on_heap((5,), (40,))
def test_a_search_with_a_set_of_places(size):
    seen, pending = {(0, 0)}, collections.deque([(0, 0)])
    while pending:
        x, y = pending.popleft()
        for turn in range(4):
            place = x + (turn - 1) % 2 * (turn - 1), y + turn % 2 * (turn - 2)
            if abs(place[0]) + abs(place[1]) < size and place not in seen:
                seen.add(place)
                pending.append(place)
    return seen


@agrees_on_heap(lambda: (graph(100),), lambda: (graph(2000),))
def test_a_graph_of_sets_is_changed_in_place(edges):
    low = {node for node in edges if len(edges[node]) < 5}
    while low:
        for other in list(edges[node := low.pop()]):
            edges[other].discard(node)
            if 0 < len(edges[other]) < 4:
                low.add(other)
    return edges[0]


@agrees_on_heap((3,), (7,))
def test_frozensets_as_members_and_keys(count):
    subsets = {frozenset()}
    for k in range(count):
        subsets.update([subset | {8 * k} for subset in subsets])
    sizes = {subset: len(subset) for subset in subsets}
    return subsets, sizes, {0, 8} in subsets


@agrees_on_heap((frozenset([1, 2]), 1), (frozenset([1, 9, 17]), 2), (frozenset(range(50)), 3))
def test_a_frozenset_as_an_argument(given, x):
    return x in given, given | {x}, given <= {1, 2, 3}


@agrees_on_heap((ints(9, 90, 30),), (ints(90, 40, 3),))
def test_any_number_of_operands(rows):
    sets = [set(row) for row in rows]
    return frozenset().union(*rows), set.intersection(*sets), set.issubset(sets[0], sets[1])


@agrees_on_heap((1,), (40,))
def test_displays_have_the_order_of_the_codes_constants(x):
    numbers = {32, 8, 0, 16, 64}
    text = f"{numbers}"
    numbers.add(x)
    print(text, {x, 8, 0}, set())
    return numbers, [word for word in {"a", "b", "c"}], {x, *numbers, 99, *[3, 4]}  # noqa: C416


def test_small_fixed_sets_need_no_heap():
    def function(x):
        names = {"a", "b"}
        tests = x in {1, 2, 3}, x in {x + 1, 5}, "a" in names, x in frozenset([1, 2])
        return tests, sorted({1, 2} | {3}), {9, 1}, [x * k for k in {8, 0, 16}]

    assert not check(function, (1,), (5,))._hints.heap.is_on


def test_a_set_that_is_left_in_place_gets_every_change():
    def function(seen, x):
        seen.add(x)
        seen.discard(x)
        seen.add(x + 256)

    ours, theirs, compiled = set(range(20)), set(range(20)), oarlock.jit.to_static(function)
    for x in range(100, 400, 7):
        compiled(ours, x)
        function(theirs, x)
        assert list(ours) == list(theirs)
    assert not compiled._hints.heap.is_on


@agrees_on_heap(*[({1e16, 1.0, -1e16, 3.0}, {(k % 2, k) for k in range(0, 40, 5)})] * 2)
def test_uses_that_can_tell_the_order(floats, pairs):
    return sum(floats), max(pairs, key=lambda pair: pair[0]), next(iter(pairs))


@agrees_on_heap((0, 5), (1, 5), (2, 5), (3, 5), (4, 50))
def test_errors_keep_the_changes_before_them(fault, count):
    numbers = set(range(count))
    try:
        if fault == 0:
            numbers.remove(count)
        elif fault == 1:
            for number in numbers:
                numbers.add(number + count)
        elif fault == 2:
            numbers.add((1, [count]))
        while fault == 3:
            numbers.pop()
    except (KeyError, RuntimeError, TypeError) as error:
        return type(error).__name__, numbers
    return "", numbers


@agrees_on_heap((4,), (30,))
def test_equal_numbers_are_one_member(count):
    mixed = {k / 2 for k in range(count)}
    mixed.update(range(count), np.arange(2 * count), [True])
    return mixed, 1 in mixed, (1,) in mixed


@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    y: int


class Colliding:
    def __init__(self, code):
        self.code = code

    def __hash__(self):
        return self.code % 3 - 1

    def __eq__(self, other):
        return self.code == other.code


@agrees_on_heap((3,), (40,))
def test_instances_that_are_hashed_by_value(count):
    return {Point(k % 7, k // 9) for k in range(count)}, {Colliding(k % 20) for k in range(count)}


class Node:
    def __init__(self, number):
        self.number = number


def test_instances_from_outside_are_hashed_by_their_addresses():
    def function(nodes, marked):
        marked.update(nodes[::3])
        return [node.number for node in marked], {node for node in nodes if node not in marked}

    nodes = [Node(k) for k in range(200)]
    compiled, ours, theirs = oarlock.jit.to_static(function), set(nodes[:9]), set(nodes[:9])
    got, want = compiled(nodes, ours), function(nodes, theirs)
    assert (got[0], list(got[1]), list(ours)) == (want[0], list(want[1]), list(theirs))


def test_new_instances_and_nans_are_found_in_a_set_that_has_left():
    def function(count):
        return {(Node(k), k) for k in range(count)}, {float("nan") * k for k in range(count)}

    for made in oarlock.jit.to_static(function)(100):
        assert len(made) == 100 and all(member in made for member in made)


def test_a_frozenset_of_new_instances_cannot_leave():
    with pytest.raises(oarlock.CompileError, match="hashed by address"):
        oarlock.jit.to_static(lambda count: frozenset(Node(k) for k in range(count)))(3)


@agrees_on_heap(lambda: (graph(70),))
def test_copies(edges):
    return copy.deepcopy(edges), copy.copy(edges[3])


def test_changes_by_another_thread_are_merged(monkeypatch):
    def function(numbers, count):
        numbers.difference_update(range(count))
        numbers.add(-1)
        print("now")

    class Meanwhile:
        def write(self, text):
            numbers.discard(50)
            numbers.add(500)

    numbers = set(range(100))
    monkeypatch.setattr(sys, "stdout", Meanwhile())
    oarlock.jit.to_static(function)(numbers, 10)
    assert numbers == {-1, *range(10, 100), 500} - {50}


def test_members_are_released():
    def function(words, others):
        words -= others
        return words | others

    word = "".join(random.Random(0).choices("abc", k=9))
    compiled = check_on_heap(function, ({word, *map(str, range(40))}, {"3", "x"}))
    gc.collect()
    before = sys.getrefcount(word)
    for others in ({word, "3"}, {"4", "y"}) * 20:
        assert word in compiled({word, *map(str, range(40))}, others)
    del others
    assert sys.getrefcount(word) == before
