"""Recursion as real calls."""

import collections
import math
import sys
import traceback

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from on_heap import agrees_on_heap, check_on_heap, floats, ints

import oarlock
from oracle import check, normal
from programs import outcome, refusal, same_as_cpython


def depth(n):
    return 0 if n == 0 else 1 + depth(n - 1)


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


def test_mutual_recursion():
    check_on_heap(is_even, (500,), (7,), (-1,), programs=1)


def test_the_limit_is_pythons():
    compiled, limit = oarlock.jit.to_static(depth), sys.getrecursionlimit()
    deepest = [max(n for n in range(limit - 200, limit) if outcome(f, n) == n) for f in (depth, compiled)]
    assert abs(deepest[0] - deepest[1]) <= 2
    assert outcome(compiled, limit) is RecursionError


@agrees_on_heap((100,), (5000,))
def test_a_caller_catches_recursion_error(n):
    try:
        return depth(n)
    except RecursionError:
        return -1


def checked_sum(x, i):
    if x[i] < 0:
        raise ValueError(f"{i} is negative")
    return x[i] + checked_sum(x, i + 1)


@agrees_on_heap((abs(normal(50)),), (normal(50),))
def test_errors_come_up_through_the_calls(x):
    try:
        return checked_sum(x, 0)
    except IndexError:
        return None
    except ValueError as error:
        print(error)


def test_a_traceback_has_every_level():
    with pytest.raises(ValueError, match="9 is negative") as raised:
        oarlock.jit.to_static(checked_sum)(8.5 - np.arange(20.0), 0)
    assert [x.name for x in traceback.extract_tb(raised.tb)].count("checked_sum") == 10


@agrees_on_heap((6,), (3,))
def test_a_closure_changes_its_variables(n):
    columns, count = [], 0

    def place(row):
        nonlocal count
        count += row == n
        for column in range(n * (row < n)):
            if all(column != x and abs(column - x) != row - k for k, x in enumerate(columns)):
                columns.append(column)
                place(row + 1)
                columns.pop()

    place(0)
    return count


CALLS = 0


@same_as_cpython
def test_a_global_is_written_back_after_an_error(jit):
    global CALLS

    def descend(n):
        global CALLS
        CALLS += 1
        return 1 // n + descend(n - 1)

    CALLS = 0
    return outcome(jit(descend), 50), CALLS


@same_as_cpython
def test_a_change_that_would_have_been_put_back(jit):
    def descend(state, n):
        state["busy"] = True
        share = 1 // n
        state["busy"] = False
        return share + descend(state, n - 1)

    return outcome(jit(descend), state := {"busy": False}, 50), state


def transform(x):
    if len(x) == 1:
        return x.astype(complex)
    even, odd = transform(x[::2]), transform(x[1::2])
    odd = odd * np.exp(-2j * np.pi * np.arange(len(odd)) / len(x))
    return np.concatenate([even + odd, even - odd])


def test_arrays_of_any_size_cross_the_calls():
    check_on_heap(transform, (normal(1024),), (normal(8),))


def quicksort(items, low=0, high=None):
    high = len(items) - 1 if high is None else high
    if low < high:
        border = low
        for k in range(low, high + 1):
            if items[k] <= items[high]:
                items[border], items[k], border = items[k], items[border], border + 1
        quicksort(items, low, border - 2)
        quicksort(items, border, high)


SORT = oarlock.jit.to_static(quicksort, full_graph=True)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(-9, 9), max_size=60))
def test_a_list_is_sorted_in_place(items):
    check(quicksort, (items + ints(9, 100),), compiled=SORT)
    assert len(SORT.signatures) == 1


def integral(f, a, b, tolerance):
    middle = (a + b) / 2
    fine, coarse = (b - a) / 6 * (f(a) + 4 * f(middle) + f(b)), (b - a) / 2 * (f(a) + f(b))
    if abs(fine - coarse) < tolerance:
        return fine
    return integral(f, a, middle, tolerance / 2) + integral(f, middle, b, tolerance / 2)


@agrees_on_heap((3.0,))
def test_a_closure_is_passed_down(k):
    return integral(lambda x: math.sin(k * x), 0.0, 2.0, 1e-4)


def branchings(rng, n):
    return 1 if n == 0 or rng.random() < 0.1 else branchings(rng, n - 1) + branchings(rng, n - 1)


def test_draws_come_in_order():
    check_on_heap(branchings, (np.random.default_rng(1), 10))


def hanoi(n, source=0, target=1, spare=2):
    if n:
        hanoi(n - 1, source, spare, target)
        print(n, source, target)
        hanoi(n - 1, spare, target, source)


def test_prints_come_in_order():
    check_on_heap(hanoi, (5,))


def determinant(rows):
    if len(rows) == 1:
        return rows[0][0]
    minors = ([row[:j] + row[j + 1 :] for row in rows[1:]] for j in range(len(rows)))
    return sum((-1) ** j * rows[0][j] * determinant(minor) for j, minor in enumerate(minors))


def test_a_call_inside_a_generator_expression():
    check_on_heap(determinant, (floats(5, 5),))


def leaves(nested):
    for item in nested:
        if isinstance(item, list):
            yield from leaves(item)
        else:
            yield item


def nest(n):
    return [1, 2] if n == 0 else [nest(n - 1), n, nest(n - 1), []]


@agrees_on_heap((nest(7), 100), (nest(7), 10**6))
def test_a_loop_leaves_a_recursive_generator(nested, most):
    total = 0
    for leaf in leaves(nested):
        if total > most:
            break
        if leaf == 7:
            return -total
        total += leaf
    return total


@agrees_on_heap((nest(8), nest(8)), (nest(8), nest(7)))
def test_lists_that_nest_without_bound_are_compared(a, b):
    return a == b, [*leaves(a)] == [*leaves(b)]


def pairs(n):
    return None if n == 0 else (pairs(n - 1), pairs(n - 1))


def count_pairs(tree):
    return 0 if tree is None else 1 + count_pairs(tree[0]) + count_pairs(tree[1])


def test_trees_of_tuples():
    check_on_heap(pairs, (7,))
    check_on_heap(count_pairs, (pairs(9),))


Fork = collections.namedtuple("Fork", "left right")


def test_a_tree_of_named_tuples_is_refused():
    def grow(x):
        return None if x[0] < 0 else Fork(grow(x[1:]), grow(x[2:]))

    assert "a tree of named tuples" in refusal(grow, normal(900))


def test_a_recursion_over_a_fixed_structure_is_inlined():
    def total(nested):
        return sum(map(total, nested)) if isinstance(nested, tuple) else nested.sum()

    assert not check(total, (((normal(3), (normal(2, 2),)), normal(1)),))._hints.heap.is_on


def report_on_return(x, n):
    try:
        return x[n]
    except IndexError as error:
        found = report_on_return(x, n - 1)
        print(error)
        return found


def first_error(x, n, first=None):
    try:
        x[n]
    except IndexError as error:
        return first_error(x, n - 1, first or error)
    return str(first)


@pytest.mark.parametrize("function", [report_on_return, first_error])
def test_each_call_keeps_its_own_exception(function):
    check_on_heap(function, (normal(3), 12))


def test_an_attribute_of_a_class_counts_the_calls_until_an_error():
    class Numbered:
        made = 0

        def __init__(self, height):
            Numbered.made += 1
            self.share = 100 // (500 - Numbered.made)
            self.children = [Numbered(height - 1) for _ in range(height)]

    compiled = oarlock.jit.to_static(lambda height: len(Numbered(height).children), full_graph=True)
    assert (compiled(3), compiled(4), Numbered.made) == (3, 4, 16 + 65)
    with pytest.raises(ZeroDivisionError):
        compiled(9)
    assert Numbered.made == 500
    assert compiled._hints.heap.is_on
