"""What the collector frees, and what it keeps."""

import mmap
import threading
from pathlib import Path

import numpy as np
import pytest
from heap_programs import Objects, filled, item, loop, null, op, program

from oarlock_dialect.types import Array

NODE, INTS, HANDLES = Objects("record", 2, 24), Objects("vector", 0, 8), Objects("vector", 1, 8)


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20


def peak_growth(action):
    """In megabytes. A long call lets other threads run."""
    samples, is_done = [resident_megabytes()], threading.Event()

    def sample():
        while not is_done.wait(0.002):
            samples.append(resident_megabytes())

    (sampler := threading.Thread(target=sample)).start()
    try:
        action()
    finally:
        is_done.set()
        sampler.join()
    return max(*samples, resident_megabytes()) - samples[0]


def cycle(payload):
    first, second = NODE.new(), NODE.new()
    NODE.set(first, second)
    NODE.set(second, first)
    NODE.set(second, payload, offset=8)
    return first


def rows(count):
    INTS.insert(vector := INTS.new(), 0, count)
    return vector


@pytest.mark.parametrize(
    "payload, times",
    [
        (null, 10_000_000),
        (lambda: rows(100), 600_000),
        (lambda: rows(100_000), 800),
        (lambda: op("box", filled(100_000, 1)), 800),
    ],
    ids=["records", "short vectors", "long vectors", "arrays"],
)
def test_600_megabytes_of_cyclic_garbage_take_little_memory(payload, times):
    @program(lambda n: n + 1, 1)
    def churn(n):
        (last,) = loop(n, lambda _, last: [cycle(payload())], null())
        return NODE.get(last, offset=16)

    churn(1)
    assert peak_growth(lambda: churn(times)) < 50


def test_a_long_chain_survives_and_is_marked_without_recursion():
    @program(lambda n: n + 1, 1)
    def total(n):
        def link(k, rest):
            NODE.set(node := NODE.new(), rest)
            NODE.set(node, k, offset=16)
            cycle(node)
            return [node]

        def add(k, node, so_far):
            return NODE.get(node), op("py_add", so_far, NODE.get(node, offset=16))

        return loop(n, add, *loop(n, link, null()), 0)[1]

    assert total(2_000_000) == sum(range(2_000_000))


def test_arrays_in_a_vector_survive_among_garbage():
    @program(lambda n: n * 1.0, 1)
    def total(n):
        def keep(k):
            HANDLES.append(kept, op("box", op("new", op("add", op("read", filled(100, 0)), k))))
            cycle(op("box", filled(5000, -1)))

        def add(k, so_far):
            array = op("unbox", HANDLES.get(kept, k), type=Array((None,), np.dtype(float), ref=True))
            return [op("py_add", so_far, item(array, 99))]

        kept = HANDLES.new()
        loop(n, keep)
        return loop(n, add, 0.0)[0]

    assert total(3000) == sum(range(3000))


def test_the_end_of_a_call_frees_its_heap():
    @program(lambda n: n + 1, 1)
    def small(n):
        return INTS.position(NODE.get(NODE.get(cycle(rows(1000))), offset=8), n, message="")

    def call_often():
        for _ in range(20_000):
            small(0)
            with pytest.raises(IndexError):
                small(1000)

    small(0)
    assert peak_growth(call_often) < 20
