"""Random operations leave compiled sets as they leave CPython's, slot for slot, and `hash` gives the same."""

import dataclasses
import enum
import random
import typing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oarlock
from oarlock.runtime.hashing import layout_of_set


def with_sets(sets, steps):
    log = []
    for action, first, second in steps:
        a, b = sets[first], sets[second]
        if action == 0:
            a |= b
        elif action == 1:
            a &= b
        elif action == 2:
            a -= b
        elif action == 3:
            a ^= b
        elif action == 4:
            sets[0] = a | b
        elif action == 5:
            sets[1] = a & b
        elif action == 6:
            sets[2] = a - b
        elif action == 7:
            sets[3] = a ^ b
        elif action == 8:
            sets[second] = a.copy()
        log.append((a == b, a <= b, a > b, a.isdisjoint(b)))
    return log


def with_keys(sets, steps):
    log = []
    for action, first, keys in steps:
        a = sets[first]
        if action == 0:
            a.update(keys)
        elif action == 1:
            for key in keys:
                a.discard(key)
        elif action == 2:
            log += [a.pop() for _ in keys if a]
        elif action == 3:
            log += [key for key in keys if key in a]
        elif action == 4:
            log += a
        elif action == 5 and len(keys) < 3:
            a.clear()
    return log


def with_other_iterables(sets, steps):
    for action, first, keys in steps:
        a, table = sets[first], dict.fromkeys(keys)
        if action == 0:
            a.update(table)
        elif action == 1:
            sets[0] = a.difference(table)
        elif action == 2:
            sets[1] = a.difference(keys)
        elif action == 3:
            sets[2] = a.intersection(keys)
        elif action == 4:
            sets[3] = a.symmetric_difference(keys)
        elif action == 5:
            a.symmetric_difference_update(table)
        elif action == 6:
            sets[first] = table.keys() - a
        elif action == 7:
            sets[first] = a & table.keys()
        else:
            sets[first] = a | table.keys()


def table(members):
    return list(members), layout_of_set(members)


def some(rng, member):
    bound = rng.choice([6, 40, 400])
    return [member(rng.randrange(-bound, bound)) for _ in range(rng.choice([0, 1, 4, 5, 9, 20, 80, 300]))]


def arguments(seed, member, takes_keys):
    rng, sets = random.Random(seed), []
    for _ in range(4):
        sets.append(set(some(rng, member)) | {member(0)})
        for key in some(rng, member)[1:]:
            sets[-1].discard(key)
    operand = (lambda: [*some(rng, member), member(1)]) if takes_keys else lambda: rng.randrange(4)
    return sets, [(rng.randrange(9), rng.randrange(4), operand()) for _ in range(rng.randint(1, 12))]


MEMBERS = {
    "ints": lambda k: k << 3 * (k % 17),
    "pairs": lambda k: (k % 5 - 2, k / 4),
    "words": lambda k: "aé€😀"[k % 4] * (k % 3) + str(k),
}


@pytest.mark.parametrize(
    ("function", "members"),
    [(with_sets, "ints"), (with_other_iterables, "ints"), *((with_keys, name) for name in MEMBERS)],
)
def test_operations_give_the_same_tables(function, members):
    compiled = oarlock.jit.to_static(function)

    @settings(max_examples=150)
    @given(st.integers(0, 2**32))
    def run(seed):
        ours, theirs = (arguments(seed, MEMBERS[members], function is not with_sets) for _ in range(2))
        were = [*ours[0]], [*theirs[0]]
        assert compiled(*ours) == function(*theirs)
        assert [*map(table, ours[0] + were[0])] == [*map(table, theirs[0] + were[1])]

    compiled(*arguments(1, MEMBERS[members], function is not with_sets))
    run()
    assert len(compiled.signatures) <= 3, compiled.report()


def test_a_large_set_grows_more_slowly():
    def spread(count):
        return {k * 7919 % 1000003 for k in range(count)}

    assert table(oarlock.jit.to_static(spread)(200_000)) == table(spread(200_000))


class Suit(enum.Enum):
    CLUBS, HEARTS = "c", "h"


class Level(enum.IntEnum):
    LOW, HIGH = -1, 5


class Pair(typing.NamedTuple):
    left: int
    right: float


@dataclasses.dataclass(frozen=True)
class Card:
    rank: int
    suit: Suit
    note: float = dataclasses.field(default=0.0, compare=False)


class Token:
    def __init__(self, code):
        self.code = code

    def __hash__(self):
        return self.code


def hashes(n, x, word, raw, unsigned, single):
    suit = Suit.CLUBS if n & 1 else Suit.HEARTS
    numbers = (
        hash(n),
        hash(x),
        hash(complex(x, n)),
        hash(n > 0),
        hash(unsigned),
        hash(single),
        hash(int(unsigned)),
    )
    wholes = hash((n, None, (x, word), ())), hash(frozenset([n, x])), hash(Pair(n, x)), hash(Card(n, suit, x))
    return numbers, wholes, hash(word), hash(raw), hash(Token(n)), hash(Level.LOW), hash(tuple(range(n & 7)))


def test_hash_is_cpythons():
    compiled = oarlock.jit.to_static(hashes)
    edges = st.sampled_from([-1, -2, 2**61 - 1, 2**61, -(2**61), 2**63 - 1, -(2**63)])

    @settings(max_examples=300)
    @given(
        st.integers(-(2**63), 2**63 - 1) | edges,
        st.floats(allow_nan=False) | edges.map(float),
        st.text() | st.text("aĀ", min_size=600),
        st.binary(),
        st.integers(0, 2**64 - 1).map(np.uint64),
        st.floats(allow_nan=False, width=32).map(np.float32),
    )
    def run(n, x, word, raw, unsigned, single):
        given = n, x, word, raw, unsigned, single
        assert compiled(*given) == hashes(*given)

    run()
