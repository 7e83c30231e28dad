"""The ops of the heap, against Python's lists."""

import random
import sys
from pathlib import Path

import numpy as np
import pytest
from heap_programs import Objects, callee, filled, item, loop, null, op, pick, program, when

from oarlock_dialect.builder import encode_attribute
from oarlock_dialect.types import HANDLE, PY_COMPLEX, Array

sys.path.insert(0, str(Path(__file__).parents[2] / "fuzz"))
from guard_pages import guarded

TABLE, INTS, CELL = Objects("vector", 1, 8), Objects("vector", 0, 8), Objects("record", 0, 8)
FLOATS = Array((None,), np.dtype(float), ref=True)
VECTORS, STEPS = 3, 400
INSERT, INSERT_ONE, REMOVE, SET, COPY, RENEW, READ = range(7)


def machine(rows, offset, dtype):
    """A program that runs commands on a few vectors, and gives what each `READ` finds."""

    def store(vector, position, number):
        if dtype is None:
            CELL.set(held := CELL.new(), number)
        rows.set(vector, position, held if dtype is None else op("cast", number, dtype=dtype), offset=offset)

    def show(place, vector, position):
        if dtype is not None:
            return op("write", place, rows.get(vector, position, offset=offset, type=Array((), dtype)))
        held = rows.get(vector, position, offset=offset)
        when(
            op("py_eq", op("same", held, null()), False),
            lambda: op("write", place, CELL.get(held, type=Array((), np.dtype(int)))),
        )

    @program(lambda commands: commands[:, 0].copy(), np.zeros((STEPS, 6), np.int64))
    def run(commands):
        table, seen = TABLE.new(), op("new", np.zeros(STEPS, np.int64))
        loop(VECTORS, lambda _: TABLE.append(table, rows.new()))

        def step(k):
            kind, which, at, count, other, start = (item(commands, k, column) for column in range(6))
            vector = TABLE.get(table, which)
            actions = {
                INSERT: lambda: rows.insert(vector, at, count),
                INSERT_ONE: lambda: rows.insert(vector, at, 1),
                REMOVE: lambda: rows.remove(vector, at, count),
                SET: lambda: store(vector, rows.position(vector, at, message=""), count),
                COPY: lambda: rows.copy(vector, at, TABLE.get(table, other), start, count),
                RENEW: lambda: TABLE.set(table, which, rows.new()),
                READ: lambda: show(pick(seen, k), vector, rows.position(vector, at, message="")),
            }
            for number, action in actions.items():
                when(op("py_eq", kind, number), action)

        loop(STEPS, step)
        return seen

    return run


def script(seed):
    """Commands, and what they should read."""
    chance, lists, commands, seen = random.Random(seed), [[] for _ in range(VECTORS)], [], []
    most = chance.choice([2, 5, 40, 3000])
    while len(commands) < STEPS:
        kind = chance.choices(range(7), [1, 6, 3, 12, 3, 0.2, 12])[0]
        which, other = chance.randrange(VECTORS), chance.randrange(VECTORS)
        items, count, start, found = lists[which], chance.randrange(most), 0, 0
        at = chance.choice([0, len(items), chance.randint(0, len(items))])
        if kind in (INSERT, INSERT_ONE):
            items[at:at] = [0] * (count if kind == INSERT else 1)
        elif kind == REMOVE:
            count = min(count, len(items))
            at = min(at, len(items) - count)
            del items[at : at + count]
        elif kind == COPY:
            start = chance.randint(0, len(lists[other]))
            count = min(len(items) - at, len(lists[other]) - start)
            items[at : at + count] = lists[other][start : start + count]
        elif kind == RENEW:
            items.clear()
        elif not items:
            continue
        elif kind == SET:
            items[at := chance.choice([0, -1, at - 1])] = count = chance.randrange(1, 100)
        else:
            at = chance.choice([at - 1, *(k for k, number in enumerate(items) if number)])
            found = items[at]
        commands.append((kind, which, at, count, other, start))
        seen.append(found)
    return np.array(commands), seen


@pytest.mark.parametrize(
    "handles, size, offset, dtype",
    [(0, 3, 2, "i1"), (0, 12, 8, "i4"), (2, 24, 8, None), (0, 200, 192, "i8")],
)
def test_vectors_behave_as_lists(handles, size, offset, dtype):
    run = machine(Objects("vector", handles, size), offset, dtype and np.dtype(dtype))
    for seed in range(40):
        commands, seen = script(seed)
        assert run(commands).tolist() == seen, seed


def test_vectors_survive_a_collection_at_every_allocation():
    run = guarded(machine(Objects("vector", 2, 24), 8, None))
    for seed in range(40):
        commands, seen = script(seed)
        assert run(commands).tolist() == seen, seed


def test_fields_that_share_bytes_show_each_others_stores():
    record = Objects("record", 0, 24)

    @program(lambda z: (z + 1, 0 * int(z.real)), 1j)
    def overlaid(z):
        record.set(made := record.new(), z, offset=8)
        record.set(made, 2.5, offset=16)
        return record.get(made, offset=8, type=PY_COMPLEX), record.get(made, offset=0)

    assert overlaid(3 + 4j) == (3 + 2.5j, 0)


def test_the_largest_record_and_rows_of_nothing():
    record, nothings = Objects("record", 4095, 65528), Objects("vector", 0, 0)

    @program(lambda n: n + 1, 1)
    def count(n):
        def grow(_):
            record.set(record.new(), vector := record.get(made, offset=4094 * 8))
            nothings.insert(vector, 0, 1)

        record.set(made := record.new(), nothings.new(), offset=4094 * 8)
        loop(n, grow)
        return nothings.length(record.get(made, offset=4094 * 8))

    assert count(500) == 500


def test_misuse_raises():
    def unboxed(type_):
        return item(op("unbox", op("box", filled(2, 0)), type=type_), 0)

    def after_removal(vector):
        position = INTS.position(vector, 0, message="")
        loop(2, lambda k: when(op("py_eq", k, 1), lambda: INTS.remove(vector, 0, 1)))
        return INTS.get(vector, position)

    misuses = [
        lambda vector: CELL.get(null()),
        lambda vector: CELL.get(vector),
        lambda vector: TABLE.length(vector),
        lambda vector: Objects("record", 0, 16).get(CELL.new()),
        lambda vector: INTS.get(vector, 1),
        lambda vector: INTS.set(vector, -1, 0),
        lambda vector: INTS.insert(vector, 2, 1),
        lambda vector: INTS.insert(vector, 0, -1),
        lambda vector: INTS.remove(vector, 1, 1),
        lambda vector: INTS.remove(vector, 1, -1),
        lambda vector: INTS.copy(vector, 1, vector, 0, 2**63 - 1),
        lambda vector: op("dim", op("vector_elements", vector, dtype=np.dtype("i4")), axis=0),
        lambda vector: unboxed(Array((3,), np.dtype(float), ref=True)),
        lambda vector: unboxed(Array((None,), np.dtype(int), ref=True)),
        after_removal,
    ]

    @program(lambda n: n + 1, 1)
    def misuse(n):
        INTS.append(vector := INTS.new(), 7)
        for number, action in enumerate(misuses):
            when(op("py_eq", n, number), lambda action=action: CELL.set(CELL.new(), action(vector) or 0))
        return INTS.get(vector, 0)

    assert misuse(-1) == 7
    for number in range(len(misuses)):
        with pytest.raises(RuntimeError, match="another layout"):
            misuse(number)


def test_a_bad_index_raises_or_can_be_probed():
    layout = {"handles": 0, "size": 8, "message": "no {item}"}

    @program(lambda i, j: (i + 1, j + 1), 1, 1)
    def find(i, j):
        INTS.insert(vector := INTS.new(), 0, 3)
        encoded = {name: encode_attribute(given) for name, given in layout.items()}
        probe = op("probe", vector, j, op="vector_position", arguments=encoded, slot=0)
        return op("vector_position", vector, i, **layout), probe

    assert [find(-3, 2), find(2, -4), find(-1, 3)] == [(0, 0), (2, 1), (2, 1)]
    for index in (3, -4, -(2**63)):
        with pytest.raises(IndexError, match=r"^no \{item\}$"):
            find(index, 0)


def test_too_many_rows_raise_memory_error():
    @program(lambda n: n + 1, 1)
    def grow(n):
        INTS.insert(vector := INTS.new(), 0, n)
        return INTS.length(vector)

    for count in (2**43, 2**61, 2**63 - 1):
        with pytest.raises(MemoryError):
            grow(count)
    assert grow(10) == 10


def test_elements_pass_through_a_vector_as_a_copy():
    @program(lambda x: x + 1, np.zeros(5))
    def turned(x):
        vector = op("vector_of", op("negative", op("read", x)))
        before = op("vector_elements", vector, dtype=np.dtype(float))
        INTS.set(vector, 0, 9.0)
        return op("add", before, op("vector_elements", vector, dtype=np.dtype(float)))

    assert turned(np.arange(5.0)).tolist() == [9, -2, -4, -6, -8]


@pytest.mark.parametrize("in_callee", [False, True])
def test_a_write_through_a_box_is_seen_in_order(in_callee):
    def add_one(box):
        array = op("unbox", box, type=FLOATS)
        op("write", array, op("add", op("read", array), 1.0))

    def add_often(box):
        for _ in range(30):  # Too large to be inlined.
            op("write", first := pick(op("unbox", box, type=FLOATS), 0), op("add", op("read", first), 1.0))

    @program(lambda n: (np.zeros(n), np.zeros(n)), 2)
    def written(n):
        box = op("box", array := filled(n, 1))
        change = callee("change", add_often, HANDLE) if in_callee else add_one
        before = op("multiply", op("read", array), 2.0)
        change(box)
        change(box)
        return before, op("read", array)

    before, after = written(2)
    assert (before.tolist(), after.tolist()) == ([2, 2], [61, 1] if in_callee else [3, 3])


def test_an_unboxed_array_outlives_its_box():
    @program(lambda n: n * 1.0, 2)
    def total(n):
        array = op("unbox", op("box", filled(n, 3)), type=FLOATS)
        loop(n, lambda _: TABLE.append(TABLE.new(), op("box", filled(n, 5))))
        return item(array, 1)

    assert guarded(total)(50) == 3
