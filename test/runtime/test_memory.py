"""Leaks, lifetimes and very large sizes."""

import gc
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from workloads import heap_megabytes, resident_megabytes

import oarlock
from oarlock.jit import to_static
from oarlock.runtime.linking import linker
from oracle import check


def growth(action, times, measure=resident_megabytes):
    """In megabytes, after a fifth as many iterations have filled the caches."""
    for iteration in range(times // 5):
        action(iteration)
    before = measure()
    for iteration in range(times // 5, times // 5 + times):
        action(iteration)
    return measure() - before


def mixed_results(x, count):
    rows = [x * i for i in range(count)]
    return rows, x[1:], (x + 1)[::-1], x.sum(), count + 1000, 0.5 * count


def failing(x, i):
    rows = [x + k for k in range(i % 3 + 1)]
    if i % 2:
        raise ValueError(f"bad {i}", x * 2)
    return rows[-1][i + len(x)]


def test_a_million_calls_leave_memory_flat():
    compiled, x = to_static(mixed_results), np.ones(5)
    references = sys.getrefcount(x), sys.getrefcount(x.dtype)
    assert growth(lambda iteration: compiled(x, iteration % 3), 1_000_000) < 2
    assert sys.getrefcount(x) == references[0]
    assert sys.getrefcount(x.dtype) < references[1] + 1000


@pytest.mark.parametrize(("size", "times"), [(5, 30_000), (50_000, 1000)])
def test_calls_that_raise_leave_memory_flat(size, times):
    compiled, x = to_static(failing), np.ones(size)

    def call(iteration):
        with pytest.raises(ValueError if iteration % 2 else IndexError):
            compiled(x, iteration)

    assert growth(call, times) < 1


def test_a_long_loop_reuses_its_buffers():
    def churn(x, iterations):
        for i in range(iterations):
            x = np.concatenate([x[i % 7 :], x[: i % 5]])[: 3000 + i % 2000]
            x = np.concatenate([x, x])
            try:
                x[i * 1000] += 1
            except IndexError:
                continue
        return x

    compiled = check(churn, (np.arange(9.0), 30))
    assert growth(lambda iteration: compiled(np.arange(9.0), 10_000 * iteration), 5) < 2


def test_a_thousand_dropped_functions_leave_memory_flat():
    """llvmlite never frees 1.5 kB of each optimiser, and MLIR keeps each new constant."""

    def compile_one(number):
        assert to_static(lambda x: x * number + 1)(np.ones(3))[0] == number + 1

    def heap_and_mappings():
        return np.array([heap_megabytes(), len(Path("/proc/self/maps").read_text().splitlines())])

    megabytes, mappings = growth(compile_one, 1000, heap_and_mappings)
    assert megabytes < 4.5  # About 2, and 1 more if one of the interpreter's tables doubles meanwhile.
    assert mappings < 100  # Machine code is not on the heap: each function has two mappings.


def test_a_function_outlives_those_that_were_linked_with_it():
    functions = [to_static(lambda x, k=k: x + k) for k in range(2 * linker.LIBRARIES_PER_JIT + 1)]
    for function in functions:
        function(np.ones(3))
    del functions[1:], function
    gc.collect()
    assert functions[0](np.ones(3)).tolist() == [1, 1, 1]


def test_results_outlive_their_function():
    def make(x):
        doubled = x * 2
        return doubled, doubled[::-1], np.array([1.5, 2.5]), np.broadcast_to(np.array([3, 4]), (2, 2)), x[1:]

    for size in (5, 500_000):
        compiled = to_static(make)
        results, gone = compiled(np.arange(size)), weakref.ref(compiled)
        library = weakref.ref(next(iter(compiled._programs.values())).library)
        del compiled
        gc.collect()
        assert gone() is None and library() is None
        to_static(lambda x: (x - 9, np.array([7.0, 8.0])))(np.arange(size))
        for got, want in zip(results, make(np.arange(size)), strict=True):
            np.testing.assert_array_equal(got, want)


def test_a_result_can_be_resized():
    result = to_static(lambda x: x + 1)(np.zeros(3))
    result.resize(100_000, refcheck=False)
    assert result.sum() == 3


def zeros(n):
    return np.zeros((n, n))


def scratch(n):
    x = np.ones(3) * n
    big = np.empty((n, n))
    big[n // 2] = 1
    return x + big[n // 2, 0]


@pytest.mark.parametrize("function", [zeros, scratch])
def test_an_allocation_that_cannot_be_met_raises(function):
    compiled = to_static(function)
    with pytest.raises(MemoryError):
        compiled(2**28)
    check(function, (2**32,), (2**62,), (3,), compiled=compiled)


def test_arrays_past_two_billion_elements():
    def far(x):
        x[-1] = 7
        rows = x.reshape(-1, 64)
        return x.max(), x[2**31 :].argmax(), x[:: 2**30] + 1, rows[-2:].sum(axis=1), x.size, x > 0

    x = np.zeros(2**31 + 64, np.int8)
    x[2**31] = 3
    largest, position, stepped, sums, size, positive = to_static(far)(x)
    assert (largest, position, stepped.tolist(), sums.tolist(), size) == (7, 63, [1, 1, 4], [0, 10], x.size)
    assert np.flatnonzero(positive).tolist() == [2**31, 2**31 + 63]


def test_no_size_overflows_a_small_stack():
    def rows(x, w):
        e = np.exp(x - x.max(axis=1, keepdims=True))
        return e / e.sum(axis=1, keepdims=True), x.sum(axis=0), x @ w, w.T @ w, np.cumsum(x, axis=0)

    compiled, results = to_static(rows), []
    calls = [(np.ones((2, n)), np.ones((n, 3))) for n in (1_000_000, 2, 999_999)]
    calls.append((np.ones((500_000, 2)), np.ones((2, 3))))
    check(rows, *calls, compiled=compiled)
    usual = threading.stack_size(1 << 20)
    thread = threading.Thread(target=lambda: results.extend(compiled(*call) for call in calls))
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert len(results) == len(calls)


def test_compiling_works_on_a_small_stack():
    usual, results = threading.stack_size(1 << 20), []
    thread = threading.Thread(
        target=lambda: results.append(oarlock.jit.to_static(mixed_results)(np.ones(7), 2))
    )
    thread.start()
    threading.stack_size(usual)
    thread.join()
    assert results[0][3] == 7
