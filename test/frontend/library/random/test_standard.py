"""The standard library's `random` gives the interpreter's values and errors, and leaves its state."""

import random
import re

import numpy as np
import pytest

import oarlock
from oarlock.frontend.library.random.standard import Random
from oracle import check, observe
from samples.draws import calls_in, function_of
from samples.legacy_draws import STANDARD_DRAWS

CALLS = calls_in(STANDARD_DRAWS)
GROUP = 7


def assert_same_outcome(compiled, function, *arguments):
    got, want = (observe(run, (random.Random(7), *arguments)) for run in (compiled, function))
    assert (repr(got[:2]), got[3][0].getstate()) == (repr(want[:2]), want[3][0].getstate()), arguments


def test_every_method_has_a_call():
    tested = set(re.findall(r"rng\.(\w+)", STANDARD_DRAWS)) | {"seed", "shuffle"}
    ours, theirs = ({x for x in dir(kind) if x.islower() and x[0] != "_"} for kind in (Random, random.Random))
    assert ours & theirs == tested
    assert theirs - tested == {"getstate", "setstate", "randbytes"}


@pytest.mark.parametrize("first", range(0, len(CALLS), GROUP))
def test_a_hundred_thousand_draws_and_the_state_after_them(first, tmp_path):
    calls = CALLS[first : first + GROUP]
    lists = ", ".join(f"[{call} for k in range(n)]" for call in calls)
    function = function_of(f"def sample(rng, n):\n    return [{lists}]", tmp_path)
    ours, theirs = random.Random(7), random.Random(7)
    results = oarlock.jit.to_static(function)(ours, 100_001), function(theirs, 100_001)
    for got, want, call in zip(*results, calls, strict=True):
        assert np.array_equal(got, want) and [*map(type, got)] == [*map(type, want)], call
    assert ours.getstate() == theirs.getstate()


def with_global_generator(seed, items, vector):
    random.seed(seed)
    random.shuffle(items)
    random.shuffle(vector)
    pairs = [(k, k / 2) for k in range(len(vector))]
    random.shuffle(pairs)
    letters = random.choice("ACGT"), random.choice(["left", "right"]), random.sample(("a", "bc", "d"), 2)
    return pairs, letters, random.sample(items, 3), random.choices(vector, vector, k=2), random.gauss()


def test_the_functions_draw_from_the_global_generator():
    check(with_global_generator, (1, list(range(40)), np.arange(9.0)))
    after = random.getstate()
    with_global_generator(1, list(range(40)), np.arange(9.0))
    assert random.getstate() == after


def reseeded(rng, seed):
    rng.gauss()
    rng.seed(seed)
    return rng.gauss(), random.Random(seed).random()


def test_seeds_that_are_passed():
    compiled = oarlock.jit.to_static(reseeded)
    for seed in (0, 1, -5, 2**32 - 1, 2**32, 2**63 - 1, "text", b"bytes"):
        assert_same_outcome(compiled, reseeded, seed)
    assert len({x for _ in range(3) for x in compiled(random.Random(1), None)}) == 6
    with pytest.raises(TypeError, match="seed types"):
        compiled(random.Random(1), np.int64(1))


def test_seeds_that_are_constants():
    check(lambda: [random.Random(seed).random() for seed in (True, -(10**30), 1.5, "text")], ())


CHECKED = """
    rng.randrange(n)
    rng.randrange(1, n)
    rng.randrange(1, 3, n)
    rng.randint(1, n)
    rng.choice(range(n))
    rng.sample(range(2), n)
    rng.sample([1, 2], 1, counts=[n, 0])
    rng.sample(np.arange(3), n)
    rng.choices([1, 2], [n, 0])
    rng.choices(range(n), [1, 1])
    rng.choices(range(n))
    rng.expovariate(n)
    rng.gammavariate(n, 1)
    rng.paretovariate(n)
    rng.getrandbits(-1)
"""


def test_a_bad_argument_raises_pythons_error(tmp_path):
    calls = calls_in(CHECKED)
    branches = "".join(f"    if k == {k}:\n        {call}\n" for k, call in enumerate(calls))
    function = function_of(f"def sample(rng, k, n):\n{branches}", tmp_path)
    compiled = oarlock.jit.to_static(function)
    for k in range(len(calls)):
        for n in range(-1, 4):
            assert_same_outcome(compiled, function, k, n)


@pytest.mark.parametrize(
    "function",
    [lambda x: random.getrandbits(129), lambda x: random.randrange(2**64), lambda x: random.seed(x)],
    ids=["getrandbits", "randrange", "seed"],
)
def test_what_needs_more_than_64_bits_or_a_floats_hash_is_refused(function):
    with pytest.raises(oarlock.CompileError, match=r"64 bits|128 random bits|cannot be a seed"):
        oarlock.jit.to_static(function)(1.5)
