"""`np.random.Generator` gives NumPy's own values, raises its errors, and is left in its state."""

import re

import numpy as np
import pytest

import oarlock
from oarlock.frontend.library.random.generator import Generator
from oracle import assert_same, check, observe
from samples.draws import DRAWS, DRAWS_THROUGH_PRODUCTS, calls_in, function_of

KINDS = [np.random.PCG64, np.random.MT19937, np.random.Philox, np.random.SFC64, np.random.PCG64DXSM]
CALLS = calls_in(DRAWS)
GROUP = 12


def assert_identical(got, want, where):
    assert_same(got, want, where)
    assert np.asarray(got).tobytes() == np.asarray(want).tobytes(), where


def compare(calls, kind, folder, *arguments, parameters="n", same=assert_identical):
    function = function_of(f"def sample(rng, {parameters}):\n    return [{', '.join(calls)}]", folder)
    ours, theirs = (np.random.Generator(kind(7)) for _ in range(2))
    results = oarlock.jit.to_static(function)(ours, *arguments), function(theirs, *arguments)
    for got, want, call in zip(*results, calls, strict=True):
        same(got, want, call)
    assert_same(ours, theirs)


def test_every_method_has_a_call():
    tested = set(re.findall(r"rng\.(\w+)", DRAWS + DRAWS_THROUGH_PRODUCTS)) | {
        "shuffle",
        "spawn",
        "bit_generator",
    }
    assert {name for name in vars(Generator) if not name.startswith("_")} == tested
    assert {name for name in vars(np.random.Generator) if not name.startswith("_")} - tested == {"bytes"}


@pytest.mark.parametrize("first", range(0, len(CALLS), GROUP))
def test_a_hundred_thousand_draws_and_the_state_after_them(first, tmp_path):
    compare(CALLS[first : first + GROUP], KINDS[first // GROUP % len(KINDS)], tmp_path, 100_000)


def test_multivariate_normal(tmp_path):
    compare(calls_in(DRAWS_THROUGH_PRODUCTS), KINDS[0], tmp_path, 100_000, same=assert_same)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_each_bit_generator_mixes_draws_of_every_width(kind, tmp_path):
    one = "rng.random(), rng.integers(k + 1), rng.normal(), rng.exponential(), rng.poisson(4), rng.random(None, 'f4')"
    one += ", rng.standard_normal(None, 'f4'), rng.standard_exponential(None, 'f4')"
    compare(
        [f"np.array([({one}) for k in range(n)])", "rng.random(n)", "rng.integers(9, size=n)"],
        kind,
        tmp_path,
        20_001,
    )


def test_one_draw_has_numpys_type(tmp_path):
    calls = """
        rng.uniform(), rng.integers(5), rng.integers(5, dtype=int), rng.integers(2, dtype=bool)
        rng.integers(np.uint8(3), np.array(9), dtype='u2'), rng.integers(4, 5), rng.integers(0, 0, (0, 2))
        rng.normal(size=()), rng.normal([1.0]), rng.standard_normal(dtype='f4'), rng.binomial(5, np.float32(0.5))
        rng.choice(5), rng.choice(5, ()), rng.choice([1.5, 2]), rng.choice([1.5, 2], ()), rng.choice(np.eye(3))
        rng.choice(2, p=np.array([0.3, 0.7], 'f4')), rng.choice(4, replace=False), rng.choice(0, 0)
        rng.choice(['heads', 'tails'], p=[0.3, 0.7]), rng.bit_generator.random_raw(3)
        rng.multinomial(5, [0.5, 0.5]), rng.dirichlet((1, 2)), rng.multivariate_hypergeometric([2, 3], 2)
        rng.random(out=np.empty((2, 3))), rng.standard_gamma(2, out=np.empty(3)), rng.permutation([4, 5, 6])
    """
    compare([x for line in calls_in(calls) for x in re.split(r", (?=rng)", line)], KINDS[0], tmp_path, 0)


def shuffles(rng, vector, matrix, items):
    rng.shuffle(vector[::2])
    rng.shuffle(matrix)
    rng.shuffle(matrix, axis=1)
    rng.shuffle(items)
    own = [(k, k / 2) for k in range(len(vector))]
    rng.shuffle(own)
    rng.permuted(matrix, axis=0, out=matrix)
    return own


def test_shuffles_work_in_place():
    matrix = np.arange(35).reshape(5, 7)
    check(shuffles, lambda: (np.random.default_rng(1), np.arange(40.0), matrix.copy().T, list(range(300))))


CHECKED = """
    rng.normal(0, x)
    rng.normal(0, [1, x], 3)
    rng.uniform(0.5, x)
    rng.uniform([0.5], x)
    rng.beta(x, 1)
    rng.binomial(3, x)
    rng.binomial(int(x > 0) - 1, [x])
    rng.geometric(x)
    rng.logseries(x)
    rng.zipf(x)
    rng.poisson(x)
    rng.poisson([x])
    rng.negative_binomial(x, 0.5)
    rng.triangular(0.5, x, 2)
    rng.hypergeometric(3, 3, 7 * int(x > 1) - int(x < 0))
    rng.integers(int(x > 1), int(x > 0), dtype='u1')
    rng.integers(-int(x < 0), 256 + int(x > 1), dtype='u1')
    rng.random(-int(x < 0))
    rng.choice(2, p=[x, 0.5])
    rng.choice(int(x > 0), 1 + int(x > 1), False)
    rng.dirichlet([x, 1])
    rng.multinomial(3, [x, 0.75, 0])
"""


def test_a_bad_parameter_raises_numpys_error(tmp_path):
    calls = calls_in(CHECKED)
    branches = "".join(f"    if k == {k}:\n        {call}\n" for k, call in enumerate(calls))
    function = function_of(f"def sample(rng, k, x):\n{branches}", tmp_path)
    compiled = oarlock.jit.to_static(function)
    for k, call in enumerate(calls):
        for x in (-1.0, -0.0, 0.0, 0.5, 1.0, 3.0, 1e300, np.inf, np.nan):
            got, want = (observe(run, (np.random.default_rng(0), k, x)) for run in (compiled, function))
            assert_same((type(got[1]), got[3]), (type(want[1]), want[3]), f"{call} for {x}")
            if np.lib.NumpyVersion(np.__version__) >= "2.2.0" and "shape mismatch" not in str(want[1]):
                assert str(got[1]) == str(want[1]), (call, x)


def test_a_matrix_that_is_no_covariance_warns_or_raises():
    def correlated(rng, cov, check_valid):
        return rng.multivariate_normal([0, 0], cov, 3, check_valid)

    cov = np.array([[1.0, 2.0], [2.0, 0.5]])
    with pytest.warns(RuntimeWarning, match="positive-semidefinite") as warned:
        check(correlated, *((np.random.default_rng(0), cov, how) for how in ("warn", "raise", "ignore")))
    assert len(warned) == 2
