"""Sets of integers whose order is never seen keep flags, and any sight of the order gives them CPython's table."""

import copy

import numpy as np
import pytest
from on_heap import check_on_heap


def has_flags(compiled):
    return any(shape.root.has_flags for shape in compiled._hints.heap._shapes.values())


def random_steps(seed, dtype=np.int64):
    """Dense keys with a few strays, so that a set changes its form both ways."""
    rng = np.random.default_rng(seed)
    count, limits = int(rng.integers(1, 3000)), np.iinfo(dtype)
    reach = min(int(rng.choice([5, 300, 20_000, 2**40])), limits.max)
    keys = rng.integers(max(-reach * (seed % 2), limits.min), reach, count)
    strays = rng.choice([limits.min, limits.max, limits.max // 3, 64], count)
    keys = np.where(rng.random(count) < 0.002, strays, keys).astype(dtype)
    return rng.choice(5, count, p=[0.55, 0.2, 0.2, 0.049, 0.001]), keys


def apply_to_set(kinds, keys, kind):
    members, log = set(), []
    for action, key in zip(kinds, keys, strict=True):
        if action == 0:
            members.add(kind(key))
        elif action == 1:
            members.discard(key)
        elif action == 3 and len(log) > 9:
            members.discard(int(keys.max()))
        elif action == 4:
            members.clear()
        log.append((len(members), int(key) in members, keys[len(log) // 2] in members))
    return log


@pytest.mark.parametrize(("dtype", "kind"), [(np.int64, int), (np.int32, np.int32), (np.uint8, np.uint8)])
def test_random_operations(dtype, kind):
    calls = [(*random_steps(seed, dtype), kind) for seed in range(24)]
    assert has_flags(check_on_heap(apply_to_set, *calls))


def _shown(members):
    print(members)


def _in_a_list(members):
    return [members for _ in range(len(members))]


SIGHTS = [
    lambda members: members,
    lambda members: [*members],
    lambda members: members.pop(),
    lambda members: members | {3},
    lambda members: {3, len(members)} <= members,
    lambda members: hash(frozenset(members)),
    lambda members: (3.0 in members, np.uint64(3) in members, None in members),
    lambda members: (members.add(2**64 - len(members)), members.add(0.5), 3 in members),
    copy.deepcopy,
    _shown,
    _in_a_list,
]


@pytest.mark.parametrize("look", SIGHTS)
def test_a_sight_of_the_order(look):
    def collect(keys):
        members = set()
        for key in keys:
            if int(key) not in members:
                members.add(int(key))
        return look(members)

    check_on_heap(collect, *[(np.random.default_rng(n).integers(-50, 500, n),) for n in (40, 90, 9)])
