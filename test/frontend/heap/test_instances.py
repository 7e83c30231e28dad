"""Instances as run-time data."""

import copy
import dataclasses
import enum
import functools
import math
import sys

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from on_heap import agrees_on_heap, check_on_heap, floats, ints

import oarlock
from oracle import check, normal
from programs import outcome, refusal, same_as_cpython


class Node:
    left = right = None

    def __init__(self, key):
        self.key = key

    def add(self, key):
        side = self.left if key < self.key else self.right
        if side is not None:
            side.add(key)
        elif key < self.key:
            self.left = Node(key)
        else:
            self.right = Node(key)

    @functools.cached_property
    def size(self):
        return 1 + sum(side.size for side in (self.left, self.right) if side is not None)

    def __iter__(self):
        if self.left is not None:
            for key in self.left:  # noqa: UP028
                yield key
        yield self.key
        if self.right is not None:
            yield from self.right


def tree_of(keys):
    root = Node(keys[0])
    for key in keys[1:]:
        root.add(key)
    return root


def grown(root, keys):
    for key in keys:
        root.add(key)
    return root, root.size, list(root)


GROWN = oarlock.jit.to_static(grown, full_graph=True)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(0, 99), max_size=40))
def test_attributes_keep_the_order_in_which_they_were_set(keys):
    check(grown, lambda: (tree_of(ints(99, 80)), keys + ints(99, 40, seed=1)), compiled=GROWN)
    assert len(GROWN.signatures) <= 3


@agrees_on_heap((floats(300),))
def test_a_tree_is_made_and_returned(keys):
    return tree_of(keys)


@dataclasses.dataclass
class Link:
    value: int
    next: object = None


@agrees_on_heap((1000,), (0,))
def test_a_linked_list_is_reversed(n):
    head = back = None
    for k in range(n):
        head = Link(k, head)
    while head:
        head.next, back, head = back, head, head.next
    total = 0
    while back is not None:
        total, back = total * 3 % 1000 + back.value, back.next
    return total


def test_a_chain_longer_than_the_samples_has_another_type_at_its_end():
    def total(link):
        found = 0
        while link is not None:
            found, link = found + link.value, link.next
        return found

    head = functools.reduce(lambda rest, k: Link(k, rest), range(3000), Link(0.5))
    assert oarlock.jit.to_static(total)(head) == total(head)


class Member:
    def __init__(self):
        self.parent, self.rank = self, 0

    def find(self):
        if self.parent is not self:
            self.parent = self.parent.find()
        return self.parent


@agrees_on_heap((ints(400, 300, 2), 400))
def test_instances_that_refer_to_themselves(edges, n):
    members = [Member() for _ in range(n)]
    for a, b in edges:
        low, high = members[a].find(), members[b].find()
        if low is not high:
            low.parent, high.rank = high, max(high.rank, low.rank + 1)
    return sum(member.parent is member for member in members)


class Constant:
    def __init__(self, value):
        self.value = value

    def at(self, x):
        return self.value


class Variable:
    def at(self, x):
        return x


class Sum:
    def __init__(self, a, b):
        self.a, self.b = a, b

    def at(self, x):
        return self.a.at(x) + self.b.at(x)


class Wave(Sum):
    def at(self, x):
        return math.sin(super().at(x))


def expression(levels, k=1):
    if levels == 0:
        return Variable() if k % 2 else Constant(k / 100)
    return (Sum if k % 3 else Wave)(expression(levels - 1, 2 * k), expression(levels - 1, 2 * k + 1))


@agrees_on_heap((expression(6), 5))
def test_the_run_picks_the_class(given, levels):
    return given.at(0.5), expression(levels).at(2.0), isinstance(given.a.b, Wave)


class Phase(enum.Enum):
    NEW, OLD = range(2)


@dataclasses.dataclass(slots=True)
class Cell:
    phase: Phase
    charge: float
    neighbour: object = None


@same_as_cpython
def test_slots_and_enums_are_written_back_after_an_error(jit):
    def age(cells):
        for cell in cells:
            match cell:
                case Cell(phase=Phase.NEW):
                    cell.phase, cell.neighbour = Phase.OLD, cells[0]
                case _:
                    cell.charge = 1 / cell.charge

    cells = [Cell(Phase(k % 2), 151.0 - k) for k in range(200)]
    return outcome(jit(age), cells), cells, [cell.neighbour is cells[0] for cell in cells]


class Tree:
    def __init__(self):
        self.root, self.added, self.log = None, 0, sys.stderr

    def _with(self, link, value):
        if link is None:
            self.added += 1
            return Link(value)
        link.next = self._with(link.next, value)
        return link


@same_as_cpython
def test_attributes_that_are_not_touched_may_hold_anything(jit):
    def fill(tree, n):
        for value in range(n):
            tree.root = tree._with(tree.root, value)

    jit(fill)(tree := Tree(), 30)
    return vars(tree)


class Vertex:
    def __init__(self, number):
        self.number, self.edges, self.place = number, [], np.full(3, float(number))


@agrees_on_heap((100,))
def test_a_deep_copy_of_a_graph_with_cycles(n):
    graph = [Vertex(k) for k in range(n)]
    for vertex in graph:
        vertex.edges += [graph[(vertex.number * 7 + 1) % n], graph[(vertex.number + 2) % n]]
    other = copy.deepcopy(graph)
    other[1].place[0] = other[1].number = -1
    return other[0].edges[0] is other[1], other[0].edges[0].place, graph[1].place, graph[1].number


def fit(x, y, levels):
    if levels == 0 or len(y) < 4:
        return {"is_leaf": True, "value": float(y.mean())}
    border = float(np.median(x))
    low, high = (fit(x[side], y[side], levels - 1) for side in (x <= border, x > border))
    return {"is_leaf": False, "border": border, "low": low, "high": high}


@agrees_on_heap((normal(200), normal(200, seed=1)))
def test_dicts_with_constant_keys_are_records(x, y):
    node = tree = fit(x, y, 5)
    while not node["is_leaf"]:
        node = node["low"] if x[0] <= node["border"] else node["high"]
    return tree, node.get("value"), "low" in node


def rows():
    return ([{"n": k, "junk": object} | ({"on": k % 2 == 0} if k % 3 else {}) for k in range(100)],)


@agrees_on_heap(rows)
def test_records_from_outside_gain_keys(rows):
    for row in rows:
        if row.get("on", True):
            row["is_large"] = row["n"] > 50


def test_records_that_are_looped_over_become_hash_tables():
    check_on_heap(lambda rows: sum(len(row) + len([*row]) for row in rows), rows)


@same_as_cpython
def test_one_list_under_two_names(jit):
    def count(rows, extra):
        for row in rows:
            row[0] += 1
        extra.append(5)
        return rows[0] is extra

    compiled, table = jit(count), ints(9, 30, 5)
    return compiled(table, [1]), compiled(table, table[0]), compiled(table, table[1]), table


def test_a_flag_on_the_heap_is_not_waited_for():
    def run(links):
        for link in links:
            link.value += 1
        while not links[0].next:
            pass

    assert "may wait for another thread" in refusal(run, [Link(k, True) for k in range(5000)])
