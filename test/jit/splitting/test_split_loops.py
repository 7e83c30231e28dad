"""Loops in a split function stay native."""

import io
import logging

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from split_checks import MARKS, check_split, interpreted, pieces, unseen
from tqdm import tqdm, trange

import oarlock
from oracle import check, normal

pytestmark = MARKS


def test_a_loop_over_an_unknown_result_is_native():
    def total(x):
        y = unseen(x)
        sum_ = 0.0
        for i in range(len(y)):
            sum_ += y[i]
        return sum_

    compiled = check_split(total, (normal(50),), (np.arange(7),))
    assert interpreted(compiled) == {1} and pieces(compiled) == {(2, 5)}


def test_a_rare_step_leaves_the_loop_whole(caplog):
    def decay(x):
        total = 0.0
        for i in range(len(x)):
            total = 0.5 * total + x[i]
            if i % 400 == 0:
                logging.getLogger("decay").warning("%d %.6f", i, total)
        return total, i

    compiled = check_split(decay, (normal(1000),))
    assert interpreted(compiled) == {5} and pieces(compiled) == {(2, 4)}
    assert caplog.messages == caplog.messages[:3] * 4


def walk(items, period, skip, stop, seen):
    total = 0
    for item in items:
        if item % 7 == skip:
            continue
        total += item
        if item % period == 0:
            total = unseen(seen.append)(total) or total - 1
            if item > stop:
                break
        total *= -1
    else:
        total += 1000
    return total


def count_down(n, period, skip, stop, seen):
    total = 0
    while (n := n - 1) > 0:
        if n % 7 == skip:
            continue
        total += n
        if n % period == 0:
            total = unseen(seen.append)(total) or total - 1
        if n == stop:
            break
    else:
        total += 1000
    return total, n


COMPILED = {}


@settings(max_examples=60)
@given(
    st.integers(-9, 9),
    st.integers(0, 300),
    st.sampled_from([1, 3, -2]),
    st.integers(1, 40),
    st.integers(0, 400),
)
def test_any_pattern_of_exits(start, length, step, period, stop):
    items = range(start, start + length * step, step)
    for function, first in ((walk, items), (walk, np.array(items, np.int64)), (count_down, length)):
        compiled = COMPILED.setdefault(function, oarlock.jit.to_static(function))
        check(function, (first, period, start % 7, stop, []), compiled=compiled)


def test_enumerate_and_zip_are_resumed():
    def weighted(x, rows):
        total = 0.0
        for k, (a, (b, c), i) in enumerate(zip(x, rows, range(5, 1000)), start=2):  # noqa: B905
            total += k * a + b * c - i
            if k % 50 == 0:
                total = unseen(total) / 2
        return total

    assert pieces(check_split(weighted, (normal(200), normal(150, 2)))) == {(2, 4)}


def test_other_iterables_keep_their_state():
    def halves(values):
        items, total = unseen(iter)(values), 0.0
        for k, item in enumerate(items):
            total += item
            if k == 2:
                unseen()
                break
        return total, list(items)

    check_split(halves, (normal(6),), ([1, 2, 3, 4],), (5,))


@pytest.mark.parametrize("stop", [-1, 0, 7777])
def test_a_progress_bar_counts_a_native_loop(stop):
    def run(x, bars):
        total = 0.0
        for i, item in enumerate(bar := tqdm(x, file=io.StringIO())):
            total += item * i
            if i == stop:
                break
        for i in trange(100, file=io.StringIO()):
            total -= i
        bars.append((bar.n, bar.disable))
        return total

    assert pieces(check_split(run, (normal(10_000), []))) == {(2, 4), (6, 7)}


def test_a_progress_bar_moves_while_the_loop_runs():
    def run(n, shown):
        total = 0
        for i in tqdm(range(n), file=shown, mininterval=0, miniters=1, bar_format="{n},"):
            total += i
        return total

    shown = io.StringIO()
    assert oarlock.jit.to_static(run)(100_000, shown) == sum(range(100_000))
    counts = [int(text) for text in shown.getvalue().split(",") if text.strip()]
    assert counts == sorted(counts) and 10 < len({*counts}) < 1000 and counts[-1] == 100_000


def test_the_split_goes_into_helpers_methods_and_closures():
    def helper(x):
        unseen()
        total = 0.0
        for item in x:
            total += item
        return total

    class Model:
        def __call__(self, x):
            return self.fit(x) + 1

        def fit(self, x):
            return helper(x) * 2

    def run(x, scale):
        def inner():
            unseen()
            total = 0.0
            for item in x:
                total += item * scale
            return total

        return [Model()(x) for _ in range(2)], inner()

    compiled = check_split(run, (normal(30), 2.0), (normal(30), 3.0))
    assert (2, 5) in pieces(compiled, helper) and (3, 6) in pieces(compiled)
    assert 1 in interpreted(compiled, helper)


def test_a_loop_that_leaves_on_every_iteration_is_given_up():
    def noisy(n, period):
        total = 0
        for i in range(n):
            total += i
            if i % period == 0:
                unseen()
        return total

    compiled = check_split(noisy, (5000, 1))
    assert not any(
        site.is_open and site.signatures for split in compiled._fallback.splits() for site in split.sites
    )


def test_a_generator_has_native_loops():
    def sums(x, counts):
        for count in counts:
            total = 0.0
            for i in range(count):
                total += x[i]
            reply = yield total
            x = x if reply is None else reply

    compiled = oarlock.jit.to_static(sums)
    for made in (sums(np.arange(9.0), [3, 9, 4]), compiled(np.arange(9.0), [3, 9, 4])):
        assert [next(made), made.send(np.ones(9)), *made] == [3.0, 9.0, 4.0]
    assert pieces(compiled) == {(2, 4)}


def test_a_rare_step_in_an_inner_loop_leaves_the_outer_one_whole():
    def sweep(grid, seen):
        total = 0.0
        for i in range(len(grid)):
            k = 3
            while (k := k - 1) > 0:
                for j in range(grid.shape[1] - 1, 0, -2):
                    grid[i, j] += k
                    if (i * j + k) % 97 == 0:
                        unseen(seen.append)((i, j, k))
                        if j == 3:
                            break
                    total += grid[i, j]
                else:
                    total += 1
        return total, j

    assert (2, 13) in pieces(check_split(sweep, (normal(300, 8), [])))


class Counter:
    def __init__(self):
        self.count, self.seen = 0, []

    def step(self, x, i):
        self.count += 1
        if i % 300 == 7:
            self.seen.append(unseen(self.count))
        return x[i] / 2

    def writing_step(self, x, i):
        x[i] += 1
        return self.step(x, i)


def in_a_helper(x, counter):
    total = 0.0
    for i in range(len(x)):
        total += counter.step(x, i)
    return total


def in_a_test(x, counter):
    total = 0.0
    for i in range(len(x)):
        total += x[i]
        if (total := total + 1) > 0 and i % 300 == 299 and unseen(i) > 500:
            break
    return total, i


def in_a_handler(x, counter):
    total = 0.0
    for i in range(len(x)):
        try:
            counter.count += 1
            total += 1 / (i % 300)
        except ZeroDivisionError:
            counter.seen.append(unseen(counter.count))
    return total


def after_a_write(x, counter):
    total = 0.0
    for i in range(len(x)):
        total += counter.writing_step(x, i)
    return total


@pytest.mark.parametrize("function", [in_a_helper, in_a_test, in_a_handler, after_a_write])
def test_a_statement_is_given_back_from_a_rare_path_only_if_it_has_done_nothing(function):
    compiled = check_split(function, (normal(1000), Counter()))
    assert any(first == 2 for first, _ in pieces(compiled)) == (function is not after_a_write)


def test_a_loop_over_a_list_sees_its_changes():
    def grows(items, changed):
        total = 0.0
        for k, item in enumerate(items):
            total += item
            if k % 200 == 150:
                unseen(items)[k + 1] = 5.0
                items.append(1.0)
        for k, item in enumerate(items):
            changed[(k + 1) % 900] += item / 4
            if k == 500:
                unseen()
        return total

    def arguments():
        return (items := normal(900).tolist()), items

    assert (2, 4) in pieces(check_split(grows, arguments, lambda: ([1, 2.5] * 450, [0.0] * 900)))


def test_the_split_goes_into_a_constructor():
    class Base:
        def __init__(self):
            self.total = unseen(0.0)

    class Fitted(Base):
        def __init__(self, x, *, scale=2):
            super().__init__()
            for item in x:
                self.total += item * scale

    def run(x):
        return Fitted(x), Fitted(x, scale=3).__init__(x)

    assert pieces(check_split(run, (normal(30),), (None,)), Fitted.__init__) >= {(2, 3)}
