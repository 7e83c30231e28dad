"""`np.random.RandomState` and the functions of `np.random` give NumPy's values and errors, and leave its state."""

import re
import warnings

import numpy as np
import pytest

import oarlock
from oarlock.frontend.library.random.random_state import RandomState
from oracle import assert_same, check, observe
from samples.draws import calls_in, function_of
from samples.legacy_draws import LEGACY_DRAWS, LEGACY_DRAWS_THROUGH_PRODUCTS

CALLS = calls_in(LEGACY_DRAWS)
GROUP = 11


def state_of(rng):
    return repr(rng.get_state(legacy=False))


def assert_identical(got, want, where):
    assert_same(got, want, where)
    np.testing.assert_array_equal(got, want, where)


def compare(calls, folder, n, make=np.random.RandomState, same=assert_identical):
    function = function_of(f"def sample(rng, n):\n    return [{', '.join(calls)}]", folder)
    ours, theirs = make(7), make(7)
    results = oarlock.jit.to_static(function)(ours, n), function(theirs, n)
    for got, want, call in zip(*results, calls, strict=True):
        same(got, want, call)
    assert state_of(ours) == state_of(theirs)


def test_every_method_has_a_call():
    tested = set(re.findall(r"rng\.(\w+)", LEGACY_DRAWS + LEGACY_DRAWS_THROUGH_PRODUCTS))
    tested |= {"shuffle", "seed", "get_state", "set_state", "random_integers"}
    assert {name for name in vars(RandomState) if not name.startswith("_")} == tested
    assert {name for name in vars(np.random.RandomState) if not name.startswith("_")} - tested == {"bytes"}


@pytest.mark.parametrize("first", range(0, len(CALLS), GROUP))
def test_a_hundred_thousand_draws_and_the_state_after_them(first, tmp_path):
    compare(CALLS[first : first + GROUP], tmp_path, 100_000)


def test_multivariate_normal(tmp_path):
    compare(calls_in(LEGACY_DRAWS_THROUGH_PRODUCTS), tmp_path, 100_000, same=assert_same)


@pytest.mark.parametrize("kind", [np.random.MT19937, np.random.PCG64], ids=lambda kind: kind.__name__)
def test_single_and_bulk_draws_share_the_spare_gaussian(kind, tmp_path):
    one = "rng.randn(k % 4).sum(), rng.rand(), rng.randint(k + 1), rng.normal(1, 2), rng.laplace()"
    calls = [f"np.array([({one}) for k in range(n)])"]
    compare(calls, tmp_path, 20_001, lambda seed: np.random.RandomState(kind(seed)), same=assert_same)


def test_one_draw_has_numpys_type(tmp_path):
    calls = """
        rng.rand(), rng.randn(), rng.uniform(np.float32(2)), rng.normal(size=()), rng.normal([1.0]), rng.randn(0, 2)
        rng.randint(5), rng.randint(5, dtype='i8'), rng.randint(2, dtype=bool), rng.randint(1.5, 7.5), rng.tomaxint()
        rng.exponential(np.array(2)), rng.poisson(), rng.binomial(np.int8(5), np.float32(0.5)), rng.binomial(5.5, 1)
        rng.choice(5), rng.choice(5, ()), rng.choice([1.5, 2]), rng.choice([1.5, 2], ()), rng.choice(range(3, 9))
        rng.choice(2, p=np.array([0.3, 0.7], 'f4')), rng.choice(4, replace=False), rng.choice(0, 0), rng.choice([], 0)
        rng.multinomial(5, [0.5, 0.5]), rng.multinomial(5, []), rng.dirichlet((1, 2))
        rng.permutation([4, 5, 6]), rng.permutation(np.uint8(3)), rng.permutation(np.uint64(3))
    """
    compare([x for line in calls_in(calls) for x in re.split(r", (?=rng)", line)], tmp_path, 0)


def walk(steps):
    moves, place, last = {"left": -1, "right": 1}, 0, None
    for _ in range(steps):
        last = np.random.choice(["left", "right", "stay"], p=[0.3, 0.5, 0.2])
        place += 0 if last == "stay" else moves[last]
    return place, last


def with_global_generator(seed, rows, items):
    np.random.seed(seed)
    np.random.shuffle(rows)
    np.random.shuffle(items)
    return walk(50), np.random.sample(2), np.random.ranf(), np.random.randn()


def test_the_functions_draw_from_the_global_generator():
    compiled = check(with_global_generator, (1, np.arange(12).reshape(4, 3), [1, 2, 3, 4]))
    after = state_of(np.random)
    with_global_generator(1, np.arange(12).reshape(4, 3), [1, 2, 3, 4])
    assert state_of(np.random) == after
    check(with_global_generator, (2**32, np.eye(4, 3, dtype=int), [1, 2, 3, 4]), compiled=compiled)


def reseeded(rng, seed):
    rng.randn()
    rng.seed(seed)
    return rng.randn(), np.random.RandomState(seed).rand()


@pytest.mark.parametrize(
    "seeds",
    [
        [0, 2**32 - 1, -1, 2**32],
        [[5], [2**32], [-1]],
        [np.arange(700), np.array([5]), np.array([-5]), np.arange(0), np.array([1, 2**32])],
        [np.array([[1, 2]], "u1"), np.array([[7]], "u1"), np.ones((2, 2), "u1")],
        [1.5],
    ],
    ids=["int", "list", "vector", "matrix", "float"],
)
def test_seeds(seeds):
    compiled = oarlock.jit.to_static(reseeded)
    for seed in seeds:
        got, want = (observe(run, (np.random.RandomState(1), seed)) for run in (compiled, reseeded))
        assert (got[0], type(got[1]), state_of(got[3][0])) == (want[0], type(want[1]), state_of(want[3][0]))


def test_no_seed_gives_a_new_stream_on_each_call():
    compiled = oarlock.jit.to_static(reseeded)
    assert len({x for _ in range(3) for x in compiled(np.random.RandomState(1), None)}) == 6


def rewound(rng, other):
    rng.randn()
    saved, named = rng.get_state(), rng.get_state(legacy=False)
    draws = [rng.randn(3)]
    for state in (saved, named, saved[:3], other):
        rng.set_state(state)
        draws.append(rng.randn(3))
    return saved, named, draws


def test_state_is_read_and_set():
    ours, theirs, other = (np.random.RandomState(seed) for seed in (1, 1, 2))
    assert_same(oarlock.jit.to_static(rewound)(ours, other.get_state()), rewound(theirs, other.get_state()))
    assert state_of(ours) == state_of(theirs)


def test_random_integers_warns_as_numpy_does():
    def dice(rng, sides):
        return rng.random_integers(sides), rng.random_integers(2, sides, 50)

    outcomes = []
    for run in (oarlock.jit.to_static(dice), dice):
        with warnings.catch_warnings(record=True, action="always") as issued:
            outcomes.append(
                (run(np.random.RandomState(1), 6), [(x.category, str(x.message)) for x in issued])
            )
    assert_same(*outcomes)
    with warnings.catch_warnings(action="error"), pytest.raises(DeprecationWarning):
        oarlock.jit.to_static(dice)(np.random.RandomState(1), 6)


CHECKED = """
    rng.normal(0, x)
    rng.normal(0, [1, x], 3)
    rng.uniform(0.5, x)
    rng.beta(x, 1)
    rng.gamma(x, 2)
    rng.weibull(x)
    rng.pareto(x)
    rng.power(x)
    rng.lognormal(x)
    rng.standard_t(x)
    rng.vonmises(x, min(x, 9.0))
    rng.wald(x, 1)
    rng.noncentral_chisquare(0.5, x)
    rng.binomial(3, x)
    rng.binomial(int(x > 0) - 1, 0.5)
    rng.geometric(x)
    rng.logseries(x)
    rng.zipf(min(x, 9.0))
    rng.poisson(x)
    rng.negative_binomial(2, x)
    rng.triangular(0.5, x, 2)
    rng.hypergeometric(3 - 4 * int(x < 0), 3, 6 * int(x > 1) + int(x != 0))
    rng.randint(int(x > 1), int(x > 0))
    rng.randn(-int(x < 0))
    rng.choice(2, p=[x, 0.5])
    rng.choice(int(x > 0), 1 + int(x > 1), False)
    rng.dirichlet([x, 1])
    rng.multinomial(3 - 4 * int(x == 0), [x, 0.25, 0])
"""


def test_extreme_parameters_give_numpys_value_or_error(tmp_path):
    calls = calls_in(CHECKED)
    branches = "".join(f"    if k == {k}:\n        out[:] = np.sum({call})\n" for k, call in enumerate(calls))
    function = function_of(f"def sample(rng, k, x, out):\n{branches}", tmp_path)
    compiled = oarlock.jit.to_static(function)
    for k, call in enumerate(calls):
        for x in (-1.0, -0.0, 0.0, 1e-300, 0.5, 1.0, 3.0, 1e300, np.inf, np.nan):
            got, want = (
                observe(run, (np.random.RandomState(k), k, x, np.zeros(1))) for run in (compiled, function)
            )
            assert (type(got[1]), state_of(got[3][0])) == (type(want[1]), state_of(want[3][0])), (call, x)
            assert_same(got[3][3], want[3][3], f"{call} of {x}")
            assert str(got[1]) == str(want[1]) or "shape mismatch" in str(want[1]), (call, x)
