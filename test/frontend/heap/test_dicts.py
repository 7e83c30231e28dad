"""Dicts with run-time keys. One program applies whichever operations it is given, so many sequences cost one compile."""

import collections
import dataclasses
import enum
import functools
import time

import numpy as np
import pytest
from on_heap import agrees_on_heap, check_on_heap, ints

import oarlock


def random_steps(kinds, seed):
    """Rows of an operation and a key. Each sequence favours some operations, so that tables both grow and drain."""
    rng = np.random.default_rng(seed)
    count, keys = int(rng.integers(1, 800)), int(rng.choice([3, 20, 400]))
    chosen = rng.choice(kinds, count, p=rng.dirichlet(np.full(kinds, 0.7)))
    return np.stack([chosen, rng.integers(-keys, keys, count) * int(rng.choice([1, 2**20, 2**45]))], axis=1)


def apply_to_dict(table, steps):
    seen = []
    for number in range(len(steps)):
        kind, key = int(steps[number, 0]), int(steps[number, 1])
        if kind < 2:
            table[key] = number
        elif kind == 2:
            seen.append(table.pop(key, -1))
        elif kind == 3:
            seen.append(table.setdefault(key, number) + len(table))
        elif kind == 4 and number % 50 == 0:
            table.clear()
        elif kind == 5 and table:
            seen.append(table.popitem()[1])
        elif kind == 6 and table:
            del table[next(iter(table))]
        elif kind == 7:
            for rank, (earlier, value) in enumerate(reversed(table.items())):
                if rank > key % 7:
                    break
                seen.append(earlier + value)
    return seen, list(table.values())


def test_random_operations_on_a_dict():
    calls = [(dict.fromkeys(range(70 + seed), 0), random_steps(8, seed)) for seed in range(40)]
    check_on_heap(apply_to_dict, *calls)


def apply_to_ordered_dict(steps):
    table, seen = collections.OrderedDict(), []
    for number in range(len(steps)):
        kind, key = int(steps[number, 0]), (int(steps[number, 1]), None)
        if kind < 2:
            table[key] = number
        elif kind < 4 and key in table:
            table.move_to_end(key, last=kind == 2)
        elif kind < 6 and table:
            seen.append(table.popitem(last=kind == 4)[1])
        elif kind == 6:
            seen.append(table.pop(key, -1))
        elif number % 20 == 0:
            seen.extend(table.values())
    return seen, table


def test_random_operations_on_an_ordered_dict():
    check_on_heap(apply_to_ordered_dict, *[(random_steps(8, seed),) for seed in range(40)])


def test_removing_and_moving_take_constant_time():
    def churn(size):
        table = collections.OrderedDict()
        for key in range(size):
            table[key] = key
        for key in range(size):
            table.move_to_end(key + size - 1, last=key % 2 == 0)
            del table[next(iter(table))]
            table[key + size] = key
        return len(table)

    compiled, began = check_on_heap(churn, (100,), (101,)), time.thread_time()
    assert compiled(300_000) == 300_000 and time.thread_time() - began < 2


class Suit(enum.Enum):
    RED, BLACK = 1, 2


@dataclasses.dataclass(frozen=True)
class Card:
    rank: int
    suit: Suit
    note: float = dataclasses.field(compare=False)


class Residue:
    def __init__(self, number):
        self.number = number

    def __hash__(self):
        return self.number % 3

    def __eq__(self, other):
        if other.number == 99:
            raise ArithmeticError
        return self.number % 6 == other.number % 6


class Plain:
    pass


@agrees_on_heap((12,), (40,))
def test_equal_numbers_are_one_key(count):
    table = {}
    for k in range(count):
        for key in (k / 2, k % 5, k > 6, np.int16(k), float(2**63) * k, -0.0):
            table[key] = table.get(key, 0) + 1
    return table


@agrees_on_heap((12,), (40,))
def test_instances_as_keys(count):
    things, cards, owners = [Plain() for _ in range(count)], collections.Counter(), collections.Counter()
    for k in range(3 * count):
        cards[Card(k % 4, Suit.RED if k % 3 else Suit.BLACK, k / 2)] += 1
        owners[things[k * k % count]] += k
    return [(card.note, times) for card, times in cards.items()], [owners[thing] for thing in things]


def test_an_error_from_a_key_leaves_the_entries_whole():
    def tally(table, numbers):
        for number in numbers:
            table[Residue(int(number))] = table.pop(Residue(int(number)), 0) + 1

    table, want, numbers = {Residue(1): 5}, {Residue(1): 5}, np.array([*range(40), 99, 1])
    for function, given in ((oarlock.jit.to_static(tally), table), (tally, want)):
        with pytest.raises(ArithmeticError):
            function(given, numbers)
    assert [(x.number, n) for x, n in table.items()] == [(x.number, n) for x, n in want.items()]


@agrees_on_heap(*[(np.arange(9), change) for change in np.arange(4)])
def test_changes_during_iteration(keys, change):
    table = {int(key): 0 for key in keys}
    for key in table:
        table[key] += key
        if change == 1 or (change == 3 and key == 8):
            del table[key]
        if change >= 2:
            table[key + 100 * (change == 2 or key == 8)] = 0
    return table


@agrees_on_heap((np.array(ints(500, 300)),), (np.array(ints(9, 50)),))
def test_nested_tallies(numbers):
    groups = collections.defaultdict(lambda: collections.defaultdict(list))
    for number in numbers.tolist():
        groups[number % 5][number % 3].append(number)
    return groups[0], [len(inner) for inner in groups.values()]


@pytest.mark.parametrize(("maxsize", "typed"), [(None, False), (5, True), (0, False)])
def test_a_cache_evaluates_the_calls_that_cpythons_does(maxsize, typed):
    def cached(count):
        evaluated = []

        @functools.lru_cache(maxsize, typed)
        def ways(n, step=2):
            evaluated.append(n)
            return 1 if n < 2 else ways(n - 1) + ways(n - 2.0, step=2)

        total = 0
        for n in range(count):
            total += ways(n)
            if n == 7:
                ways.cache_clear()
        return total, evaluated, ways.cache_info()

    check_on_heap(cached, (11,), (14,))


def with_counted_keys(table, first, count, steps):
    for number in range(count):
        table[first + number] = number
    return apply_to_dict(table, steps), [table.get(first + number - 2) for number in range(count + 4)]


def test_keys_that_count_up():
    calls = [
        (
            dict.fromkeys(range(first, first + 70 * (seed % 2)), 1) or {first: 0},
            first,
            90,
            steps % [99, 64] - [0, 9],
        )
        for seed, first in enumerate([0, 1, -7, 0, 1, 2**50, -(2**50), 0, 3, 0] * 2)
        for steps in [random_steps(8, seed)[: 10 * seed + 1]]
    ]
    check_on_heap(with_counted_keys, *calls)


def test_a_handler_does_not_have_a_dicts_code_inlined():
    def tally(keys):
        counts, seen = {}, set()
        try:
            for key in keys.tolist():
                counts[key, 0] = counts.pop((key // 2, 0), 0) + 100 // key
                seen.add(key)
        finally:
            print(len(counts), len(seen))
        return counts

    compiled = check_on_heap(tally, (np.arange(1, 300),), (np.arange(-90, 9),))
    assert [hint for hint in compiled._hints.applied if type(hint).__name__ == "InlineHelper"] == []


def test_weights_that_a_loop_names_stay_off_the_heap():
    weights = {f"layer.{number}.{part}": np.full(3, number / 9) for number in range(40) for part in "ab"}

    def forward(x):
        for layer in range(6):
            x = x * weights[f"layer.{layer}.a"] + weights[f"layer.{layer}.b"]
        return x

    np.testing.assert_allclose((compiled := oarlock.jit.to_static(forward))(np.ones(3)), forward(np.ones(3)))
    assert not compiled._hints.heap.is_on
