"""Instances and collections that go to the heap and back, under CPython's own layouts."""

import collections
import copy
import dataclasses
import gc
import signal
import sys
import threading
import types
import weakref

import numpy as np
import pytest

import oarlock
from oracle import check, observe

MANY = 300


def on_heap(function, *calls):
    compiled = check(function, *calls)
    assert compiled.signatures[-1].shapes
    return compiled


class Plain:
    def __init__(self, place, hits):
        self.untouched, self.place, self.hits = None, place, hits


@dataclasses.dataclass(slots=True)
class Slotted:
    place: float
    hits: int


class Mixed:
    __slots__ = ("__dict__", "place")

    def __init__(self, place, hits):
        self.place, self.hits = place, hits


def with_dict(place, hits):
    vars(made := Plain(place, hits))
    return made


def crowded(place, hits):
    """It has more attributes than instances can share the keys of."""
    vars(made := Plain(place, hits)).update({f"extra_{n}": n for n in range(40)})
    return made


MAKERS = {
    "plain": Plain,
    "slots": Slotted,
    "both": Mixed,
    "dict": with_dict,
    "copied": lambda *values: copy.deepcopy(Plain(*values)),
    "crowded": crowded,
    "namespace": lambda place, hits: types.SimpleNamespace(hits=hits, place=place),
}


def step(things, limit):
    for thing in things:
        thing.place += 0.5
        if thing.place > limit:
            thing.hits += 2**40 if thing.hits % 2 else 1


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_attributes_are_written_where_they_are_kept(make):
    def things():
        return [make(n / 2, n) for n in range(MANY)]

    compiled = oarlock.jit.to_static(step)
    for _ in range(2):
        got, want = things(), things()
        held = [thing.place for thing in got[::2]]
        compiled(got + got[:9], 70.0)
        step(want + want[:9], 70.0)
        assert [(x.place, x.hits) for x in got] == [(x.place, x.hits) for x in want]
        assert held == [n / 2 for n in range(0, MANY, 2)]
    assert len(compiled.signatures) == 1 and compiled.signatures[0].shapes


def test_an_instance_builds_no_dict():
    class Fresh(Plain):
        pass

    compiled = oarlock.jit.to_static(step)
    compiled([Fresh(n / 2, n) for n in range(MANY)], 1.0)
    compiled(things := [Fresh(n / 2, n) for n in range(MANY)], 1.0)
    assert not any(type(x) is dict for thing in things for x in gc.get_referents(thing))


def test_a_dict_that_two_instances_share_is_not_split():
    compiled, things = oarlock.jit.to_static(step), [Plain(n / 2, n) for n in range(MANY)]
    compiled(things, 1e9)
    things[1].__dict__ = things[0].__dict__
    tester = compiled.plan_for_call(([Plain(n / 2, n) for n in range(MANY)], 1e9), {})
    tester.fall_back_to(lambda *args: "no fit")
    assert tester.entry(things, 1e9) == "no fit" and things[0].place == 0.5


class Node:
    def __init__(self, value, link):
        self.value, self.link = value, link


def chain(length):
    head = None
    for value in range(length):
        head = Node(value, head)
    return head


def reverse(head):
    behind = None
    while head is not None:
        head.link, behind, head = behind, head, head.link
    return behind


def test_a_very_long_chain_needs_no_stack():
    made, turned = oarlock.jit.to_static(chain), oarlock.jit.to_static(reverse)
    for length in (MANY, MANY + 1, 300_000):
        last = made(length)
        first = node = turned(last)
        for value in range(length - 1):
            assert node.value == value
            node = node.link
        assert node is last and last.link is None and [*vars(first)] == ["value", "link"]


def mark(nodes):
    made = []
    for node in nodes:
        made.append(new := Node(node.value, node))
        if node.value % 2:
            node.odd = new.odd = node.value
        if node.value % 3:
            node.third = new.third = 0.5
        if node.value % 5 and not node.value % 2:
            node.odd = new.odd = -1
    return made


def test_new_attributes_come_in_the_order_in_which_they_were_set():
    on_heap(mark, *[lambda: ([Node(n, None) for n in range(MANY)],)] * 2)


def link_all(nodes, rows):
    for position, node in enumerate(nodes):
        node.link = nodes[position - 1]
        rows[position].append(node)
        rows.append(rows[position])
    if len(rows) > 2 * MANY:
        raise ValueError(rows[0])
    return rows[0], [nodes[0]]


def test_sharing_and_cycles_survive_a_return_and_an_error():
    compiled = oarlock.jit.to_static(link_all)
    for count in (MANY, MANY + 1):
        nodes, rows = [Node(n, None) for n in range(count)], [[] for _ in range(count)]
        originals, watcher = [*rows], weakref.ref(nodes[0])
        result, error, *_ = observe(compiled, (nodes, rows))
        assert (error.args if count > MANY else result)[0] is originals[0]
        assert all(a is b for a, b in zip(rows, originals * 2, strict=True))
        assert all(
            row[0] is node and node.link is nodes[node.value - 1]
            for row, node in zip(rows, nodes, strict=False)
        )
        del nodes, rows, originals, result, error, _
        gc.collect()
        assert watcher() is None


def narrate(rows):
    for position, row in enumerate(rows):
        row.append(position)
        fresh = [row, [position]]
        if position % 100 == 0:
            print(row, fresh, rows[position - 1])
        fresh[1].append(1)
    return rows[5][7]


def test_a_print_shows_the_present_contents_and_a_failed_check_keeps_the_changes():
    on_heap(narrate, ([[n] * (n % 3) for n in range(MANY)],))


def churn(table, order, queue, counts, groups):
    for key in list(table):
        if key % 3 == 0:
            del table[key]
        elif key % 3 == 1:
            table[key + 1000] = table[key] + 1
        order[key] = 1.0
        order.move_to_end(key // 2)
        queue.append(key)
        counts[key % 7] += 1
        groups[key % 5].append(key)
    return table, groups


def test_collections_keep_their_identity_and_their_order():
    def arguments(size):
        return (
            {n: n * 0.5 for n in range(size)},
            collections.OrderedDict((n, 0.0) for n in reversed(range(size))),
            collections.deque(range(size), size),
            collections.Counter(range(size)),
            collections.defaultdict(list, {n: [n] for n in range(2, size)}),
        )

    compiled = on_heap(churn, arguments(MANY), arguments(MANY + 5))
    table, groups = compiled(*(given := arguments(MANY)))
    assert table is given[0] and groups is given[4]


@dataclasses.dataclass(frozen=True)
class Key:
    row: int
    column: int


def by_key(count):
    table = {}
    for n in range(count):
        table[Key(n % 50, n % 3)] = (Node(n, None), [n])
    return table


def test_a_key_is_whole_before_it_is_hashed():
    assert on_heap(by_key, (MANY,), (MANY + 1,))(MANY)[Key(1, 1)][1] == [151]


def rotate(arrays, extra):
    extra = extra * sum(array.sum() for array in arrays)
    arrays.append(arrays.pop(0))
    arrays.append(extra * 2)
    arrays[0][0] += 1
    return arrays[1][::-1]


def test_arrays_share_their_memory_and_stay_read_only():
    compiled = on_heap(rotate, ([np.ones(1 + n % 4) for n in range(MANY)], np.ones(2)))
    arrays = [np.ones(1 + n % 4) for n in range(MANY)]
    before = [*arrays]
    before[2].flags.writeable = False
    view = compiled(arrays, np.ones(2))
    assert all(a is b for a, b in zip(arrays, before[1:] + before[:1], strict=False)) and before[1][0] == 2
    assert view.base is before[2] and not view.flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        compiled(arrays, np.ones(2))


class Meddler:
    """A stream that runs an action when it is printed to."""

    def __init__(self, action):
        self.action = action

    def write(self, text):
        action, self.action = self.action, lambda: None
        action()


def edit(rows, things, table):
    for row in rows:
        row[0] += 1
    for thing in things:
        thing.hits += 1
    for key in table:
        table[key] += 1
    del table[5]
    print()


MEDDLING = {
    "append": (lambda rows, things, table: rows[0].append(7), None),
    "other item": (lambda rows, things, table: rows[0].__setitem__(1, 7), None),
    "other attribute": (lambda rows, things, table: setattr(things[0], "place", 7.0), None),
    "other entry": (lambda rows, things, table: table.__setitem__(-1, 7), None),
    "same item": (lambda rows, things, table: rows[0].__setitem__(0, 7), "a list"),
    "clear": (lambda rows, things, table: rows[0].clear(), "a list"),
    "same attribute": (lambda rows, things, table: setattr(things[0], "hits", 7), "`Plain.hits`"),
    "deleted attribute": (lambda rows, things, table: delattr(things[0], "hits"), "`Plain.hits`"),
    "removed entry": (lambda rows, things, table: table.__setitem__(5, 7), "a dict"),
    "same entry": (lambda rows, things, table: table.__setitem__(0, 7), "a dict"),
}


@pytest.fixture(scope="module")
def compiled_edit():
    return oarlock.jit.to_static(edit, full_graph=True)


@pytest.mark.parametrize(("meddle", "conflict"), MEDDLING.values(), ids=MEDDLING)
def test_what_others_change_meanwhile_is_never_undone(compiled_edit, monkeypatch, meddle, conflict):
    def arguments():
        return (
            [[n, n] for n in range(MANY)],
            [Plain(0.0, n) for n in range(MANY)],
            {n: n for n in range(MANY)},
        )

    got, want = arguments(), arguments()
    for function, given in ((edit, want), (compiled_edit, got)):
        monkeypatch.setattr(sys, "stdout", Meddler(lambda given=given: meddle(*given)))
        if conflict and function is compiled_edit:
            with pytest.raises(RuntimeError, match=f"changed {conflict} while"):
                function(*given)
        else:
            function(*given)
    assert (got[0], [*map(vars, got[1])], got[2]) == (want[0], [*map(vars, want[1])], want[2])


def labour(things, rounds):
    for _ in range(rounds):
        for thing in things:
            thing.hits += 1


def test_threads_that_change_the_same_objects_take_turns():
    compiled, things = oarlock.jit.to_static(labour), [Plain(0.0, 0) for _ in range(MANY)]
    for rounds in (1, 2):
        compiled(things, rounds)
    threads = [threading.Thread(target=compiled, args=(things, 50_000)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert {thing.hits for thing in things} == {200_003}


def grind(rows, rounds):
    for row in rows:
        row.append(0)
    for _ in range(rounds):
        for row in rows:
            row[0] = (row[0] * 3 + 1) % 1000


def test_ctrl_c_keeps_the_changes_so_far():
    compiled = on_heap(grind, *(([[n] for n in range(MANY)], rounds) for rounds in (1, 2)))
    rows = [[n] for n in range(MANY)]
    (timer := threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])).start()
    with pytest.raises(KeyboardInterrupt):
        compiled(rows, 10**12)
    timer.join()
    assert {len(row) for row in rows} == {2}


def grow(rows, nodes):
    for row, node in zip(rows, nodes):  # noqa: B905
        row.append(node.value + 1000)
        node.link = Node(node.value, Node(1000, None))
    return [[row[0]] for row in rows]


def test_a_failed_allocation_leaves_each_object_as_it_was_or_as_it_should_be():
    testing = pytest.importorskip("_testcapi")

    def arguments():
        return [[n] for n in range(MANY)], [Node(n, None) for n in range(MANY)]

    compiled, failures = on_heap(grow, arguments), 0
    for first in range(0, 15 * MANY, 37):
        rows, nodes = arguments()
        try:
            testing.set_nomemory(first, first + 1)
            try:
                compiled(rows, nodes)
            finally:
                testing.remove_mem_hooks()
        except MemoryError:
            failures += 1
        assert all(row in ([n], [n, n + 1000]) for n, row in enumerate(rows))
        assert all(x.link is None or (x.link.value, x.link.link.value) == (x.value, 1000) for x in nodes)
    assert failures > 10 and gc.isenabled()
