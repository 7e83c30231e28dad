"""Structures under the bare decorator: whole where that pays, and never with a conversion for each small step."""

import random
import sys

import numpy as np
import pytest
from split_checks import MARKS, check_split, interpreted, pieces, unseen

import oarlock
from oarlock.jit.splitting import costs

pytestmark = MARKS


@pytest.fixture(autouse=True)
def little_credit(monkeypatch):
    """So that structures of thousands of items act as those of millions do."""
    monkeypatch.setattr(costs, "CONVERSION_CREDIT", 10_000)


class Node:
    def __init__(self, key, left=None, right=None):
        self.key, self.left, self.right = key, left, right


def tree(low, high):
    middle = (low + high) // 2
    return Node(middle, tree(low, middle), tree(middle + 1, high)) if low < high else None


def depth_of(node, key):
    depth = 0
    while node is not None and node.key != key:
        node, depth = node.left if key < node.key else node.right, depth + 1
    return depth


def total_depth(root, count):
    total = 0
    for key in range(count):
        total += depth_of(root, key)
    return total


def find(parents, x):
    while parents[x] != x:
        parents[x] = parents[parents[x]]
        x = parents[x]
    return x


def position(items, wanted):
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if items[middle] < wanted else (low, middle)
    return low


def interpreted_calls(compiled, calls):
    """Gives the results, and how many of the calls ran the function's own code."""
    frames, code = [], compiled.__wrapped__.__code__
    sys.setprofile(lambda frame, event, _: frames.append(event == "call" and frame.f_code is code))
    try:
        return [compiled(*arguments) for arguments in calls], sum(frames)
    finally:
        sys.setprofile(None)


def is_relieved(compiled):
    return any("converting them costs more" in step.reason for step in compiled.report().interpreted)


@pytest.mark.parametrize(
    ("function", "make"),
    [
        (depth_of, lambda: tree(0, 5000)),
        (find, lambda: [k // 2 for k in range(5000)]),
        (position, lambda: [*range(5000)]),
    ],
)
def test_small_steps_in_a_large_structure_go_to_the_interpreter(function, make):
    keys, ours, theirs = random.Random(0).choices(range(5000), k=1000), make(), make()
    compiled = oarlock.jit.to_static(function)
    assert compiled(ours, 1) == function(theirs, 1) and not is_relieved(compiled)
    results, count = interpreted_calls(compiled, [(ours, key) for key in keys])
    assert results == [function(theirs, key) for key in keys] and count >= 980 and is_relieved(compiled)
    assert function is depth_of or ours == theirs
    assert compiled.savable_signatures()


def test_work_that_repays_its_conversion_is_native_again():
    compiled, root = oarlock.jit.to_static(total_depth), tree(0, 2000)
    for count in (1, 2, 2000):
        compiled(root, count)
    assert interpreted_calls(compiled, [(root, 2000)] * 20) == ([total_depth(root, 2000)] * 20, 0)
    assert interpreted_calls(compiled, [(root, 1)] * 20)[1] >= 15
    assert interpreted_calls(compiled, [(root, 2000)] * 40)[1] <= 16


def test_one_pass_over_a_structure_stays_native():
    def total(nodes, weights):
        result = 0.0
        for node in nodes:
            result += node.key * 2
        for weight in weights:
            result += weight
        return result

    compiled, given = oarlock.jit.to_static(total), ([Node(k) for k in range(3000)], [0.5] * 3000)
    compiled(*given)
    assert interpreted_calls(compiled, [given] * 30) == ([total(*given)] * 30, 0)


def test_full_graph_converts_at_any_price():
    compiled, root = oarlock.jit.to_static(depth_of, full_graph=True), tree(0, 2000)
    compiled(root, 0)
    assert interpreted_calls(compiled, [(root, 0)] * 30)[1] == 0


def test_a_relieved_recursion_goes_as_deep_as_pythons_and_follows_its_defaults():
    @oarlock.jit.to_static
    def insert(node, key=0):
        if node is None:
            return Node(key)
        if key < node.key:
            node.left = insert(node.left, key)
        else:
            node.right = insert(node.right, key)
        return node

    root = tree(0, 5000)
    for key in range(5000, 5700):  # Each is one level deeper.
        assert insert(root, key) is root
    assert is_relieved(insert) and depth_of(root, 5699) > 700
    for key in (-1, -2):
        insert.__wrapped__.__defaults__ = (key,)
        assert depth_of(insert(root), key) == depth_of(root, -9) - 1


def test_a_piece_in_an_interpreted_loop_is_given_up():
    def run(root, count):
        total = 0
        for key in range(count):
            total += depth_of(root, key)
            unseen(key)
        return total

    assert is_relieved(check_split(run, (tree(0, 5000), 3000)))


@pytest.mark.parametrize(("period", "is_given_up"), [(5, True), (10_000, False)])
def test_a_loop_keeps_its_piece_if_it_leaves_seldom(period, is_given_up):
    def run(root, period):
        total = 0
        for key in range(30_000):
            total += depth_of(root, key % 2000)
            if key % period == 0:
                unseen(key)
        return total

    assert is_relieved(check_split(run, (tree(0, 2000), period))) == is_given_up


def test_pieces_keep_identity_and_sharing_across_a_step():
    def run(n):
        nodes = []
        for k in range(n):
            nodes.append(Node(k, nodes[k // 2] if k else None))
        last = nodes[-1]
        kept = unseen(nodes[n // 3])
        for node in nodes:
            node.right = last
            node.key += node.left.key if node.left is not None else 1
        same = unseen(all)([kept is nodes[n // 3], last is nodes[-1], *(x.right is last for x in nodes)])
        return same, kept.key, last.key, last.left is nodes[(n - 1) // 2]

    assert {4, 8} <= {last for _, last in pieces(check_split(run, (500,)))}


def visit(nodes, i):
    nodes[i % len(nodes)].key += 1
    return unseen(i) if i % 4000 == 7 else i


def enlarge(rows, i):
    rows[i % len(rows)].append(i)
    return unseen(i) if i % 4000 == 7 else i


def test_a_statement_that_has_written_to_the_heap_is_not_run_again():
    def visits(nodes, x):
        for i in range(len(x)):
            x[i] += visit(nodes, i)
        return [node.key for node in nodes]

    def enlarges(rows, x):
        for i in range(len(x)):
            x[i] += enlarge(rows, i)

    keys = oarlock.jit.to_static(visits)([Node(0) for _ in range(100)], np.zeros(10_000))
    assert keys == [100] * 100
    check_split(enlarges, ([[k] for k in range(100)], np.zeros(10_000)))


def look_at(nodes, i):
    key = nodes[i % len(nodes)].key
    return unseen(key) if i % 4000 == 7 else key


def test_a_statement_that_has_only_read_the_heap_is_run_again():
    def run(nodes, x):
        for i in range(len(x)):
            nodes[-i % len(nodes)].key += 1
            x[i] += look_at(nodes, i)

    assert (1, 3) in pieces(check_split(run, ([Node(0) for _ in range(100)], np.zeros(10_000))))


def test_structures_compile_whole():
    def grouped(pairs):
        groups = {}
        for key, value in pairs:
            groups.setdefault(key, []).append(Node(value))
        return [total_depth(tree(0, len(group)), 9) for group in groups.values()]

    compiled = check_split(grouped, *(([(k % 7, k) for k in range(n)],) for n in (100, 1000)))
    assert not interpreted(compiled) and len(compiled.signatures) <= 2


def test_a_loop_sees_what_it_stores_in_its_own_list_on_the_heap():
    def run(rows):
        total, row = 0, rows[0]
        for i, x in enumerate(row):
            total += x
            rows[i % 2][(i + 1) % len(row)] += x % 7 + 1
            if i % 900 == 0:
                unseen(i)
        return total

    check_split(run, ([[*range(2000)] for _ in range(3)],))


def test_a_loop_sees_the_objects_that_it_puts_in_its_own_list():
    def run(nodes):
        total = 0
        for i, node in enumerate(nodes):
            total += node.key
            nodes[(i + 1) % len(nodes)] = Node(node.key % 7 + i)
            if i % 900 == 0:
                unseen(i)
        return total

    check_split(run, ([Node(k) for k in range(2000)],))


def test_a_loop_over_objects_or_words_with_a_rare_step_is_native():
    def run(nodes, words):
        counts, best = {}, nodes[0]
        for node, word in zip(nodes, words):  # noqa: B905
            node.key += len(word)
            counts[word] = counts.get(word, 0) + node.key
            if node.key % 13 > best.key % 13:
                best = node
            if node.key % 1000 == 0:
                unseen(setattr)(node, "key", 1)
        return counts, best is nodes[best.key - len(words[0])]

    compiled = check_split(run, ([Node(k) for k in range(3000)], [f"w{k % 9}" for k in range(3000)]))
    assert (2, 7) in pieces(compiled) and interpreted(compiled) == {8}
