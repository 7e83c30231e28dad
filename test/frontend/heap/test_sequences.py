"""Lists, deques and tuples on the heap."""

import collections
import dataclasses
import functools
import heapq
import itertools
import math

import numpy as np
import pytest
from on_heap import agrees_on_heap, check_on_heap, floats, ints

import oarlock


def random_steps(kinds, seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 200))
    return np.column_stack([rng.integers(0, kinds, count), rng.integers(-25, 25, (count, 2))])


def rows(count, seed=0):
    return [(a, b / 2) for a, b in ints(9, count, 2, seed=seed)]


def apply_to_list(items, steps):
    for number in range(len(steps)):
        kind, a, b = int(steps[number, 0]), int(steps[number, 1]), int(steps[number, 2])
        if kind == 0:
            items[a:b] = items[b : b + 4]
        elif kind == 1:
            del items[a:b]
        elif kind == 2:
            del items[a :: b or 9]
        elif kind == 3:
            items += [(a, None)] * b
        elif kind == 4:
            items.extend(items if len(items) < 40 else items[:a] + items[b:])
        elif kind == 5:
            items.reverse()
        elif kind == 6:
            items.insert(b, items.pop(a // 8))
        else:
            for item in items:
                if item[0] == a % 9:
                    items.remove(item)
    return list(items)


def test_random_operations_on_a_list():
    check_on_heap(apply_to_list, *[(rows(70, seed), random_steps(8, seed)) for seed in range(60)])


def apply_to_deque(steps, maxlen):
    queue, seen = collections.deque(maxlen=maxlen), []
    for number in range(len(steps)):
        kind, a = int(steps[number, 0]), int(steps[number, 1])
        if kind < 2:
            queue.appendleft(a)
        elif kind == 2:
            queue.extend(range(a // 5))
        elif kind == 3:
            queue.rotate(a)
        elif kind < 6 and queue:
            seen.append(queue.pop() if kind == 4 else queue.popleft())
        elif a == 7:
            for item in queue:
                if item == 1:
                    queue.append(queue.popleft())
    return seen, list(queue)


def test_random_operations_on_a_deque():
    check_on_heap(apply_to_deque, *[(random_steps(7, seed), 3 + seed % 40) for seed in range(60)])


def patterns(seed):
    """Numbers with ties: at random, sorted, nearly sorted and falling."""
    drawn = ints(2 + seed * 9, seed * 7 % 150 + 1, seed=seed)
    nearly = sorted(drawn)
    nearly[len(nearly) // 2] = 0
    return [drawn, sorted(drawn), nearly, sorted(drawn, reverse=True)]


def test_sorts_are_stable():
    def sort_each(lists, reverse):
        pairs = [sorted(enumerate(x), key=lambda pair: pair[1], reverse=bool(reverse)) for x in lists]
        zeros = [sorted([(-1) ** k * (n / 2) for k, n in enumerate(x)], reverse=bool(reverse)) for x in lists]
        return pairs, [[math.copysign(1 + abs(n), n) for n in x] for x in zeros]

    check_on_heap(sort_each, *[(patterns(seed), np.bool_(seed % 2)) for seed in range(12, 50)])


@dataclasses.dataclass
class Job:
    cost: float

    def __lt__(self, other):
        return self.cost < other.cost


def test_a_nan_in_a_users_comparison_is_not_sorted_silently():
    compiled = check_on_heap(lambda jobs: jobs.sort(), ([*map(Job, floats(100))],))
    with pytest.raises(NotImplementedError, match="NaN"):
        compiled([*map(Job, [*floats(100), math.nan])])


def test_a_comparison_with_effects_is_refused():
    def comparisons(x):
        made, pairs = [], [(number,) for number in x]
        pairs.sort(key=functools.cmp_to_key(lambda a, b: made.append(a) or a[0] - b[0]))
        return len(made)

    with pytest.raises(oarlock.CompileError, match="this comparison has effects"):
        oarlock.jit.to_static(comparisons)(np.arange(100))


@agrees_on_heap((rows(100), rows(90, 1)), (rows(3000), rows(70, 2)))
def test_heaps_have_cpythons_layout(heap, more):
    heapq.heapify(heap)
    taken = []
    for item in more:
        heapq.heappush(heap, item)
        taken += [heapq.heappop(heap), heapq.heappushpop(heap, item), heapq.heapreplace(heap, item)]
    return taken


@agrees_on_heap((4,), (7,))
def test_a_tuple_that_grows(length):
    found, stack = {}, [()]
    while stack:
        path = stack.pop()
        found[path[len(path) // 2 :]] = path
        if len(path) < length:
            stack += [(*path, 0), path + (len(path),)]  # noqa: RUF005
    return found


@agrees_on_heap(*[(ints(9, 30, 5), np.array([n, r])) for n in range(6) for r in range(-1, 7)])
def test_selections_of_run_time_sizes(table, sizes):
    count, size = int(sizes[0]), int(sizes[1])
    pool = table[0][:count]
    return [
        list(itertools.permutations(pool, size)),
        list(itertools.combinations(pool, size)),
        list(itertools.combinations_with_replacement(pool, size)),
        list(itertools.product(*[row[:count] for row in table[: size // 2]], repeat=2)),
    ]
