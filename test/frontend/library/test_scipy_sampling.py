"""`rvs` gives SciPy's stream, and leaves the generator as SciPy does."""

import numpy as np
import pytest
from scipy import stats

import oarlock
from oarlock.static import InputSpec
from oracle import assert_same, check

BLOB = stats.multivariate_normal([0, 1], [[2, 0.5], [0.5, 1]])
NOISE = stats.t(4, scale=2)


def strict(function, **options):
    return oarlock.jit.to_static(function, full_graph=True, **options)


def assert_same_draws(function, make_generator, *calls, **options):
    compiled, ours, theirs = strict(function, **options), make_generator(7), make_generator(7)
    for call in calls or [()]:
        assert_same(compiled(*call, ours), function(*call, theirs))
    assert ours.bytes(9) == theirs.bytes(9)


@pytest.mark.parametrize(
    ("make_generator", "share"), [(np.random.default_rng, 0), (np.random.RandomState, 1)]
)
def test_each_common_family(make_generator, share):
    families = (
        *(stats.norm(1, 2), stats.uniform(-1, 3), stats.expon(), stats.gamma(0.7), stats.beta(2, 3)),
        *(stats.t(3), stats.chi2(4), stats.lognorm(0.5), stats.laplace(), stats.cauchy(), stats.logistic()),
        *(stats.binom(40, 0.3), stats.poisson(12, loc=1), stats.bernoulli(0.2), stats.geom(0.1)),
        *(stats.rayleigh(), stats.randint(-3, 9), BLOB),
    )[share::2]

    def draws(generator):
        return [family.rvs(200, generator) for family in families]

    assert_same_draws(draws, make_generator)


def test_draws_without_a_transform_are_equal_to_the_bit():
    def draws(seed):
        return stats.norm.rvs(0.1, 0.3, 1000, random_state=seed), stats.gamma.rvs(
            2.5, size=1000, random_state=seed
        )

    np.testing.assert_array_equal(strict(draws)(5), draws(5))


def test_the_shape_follows_the_parameters():
    def draws(rate, generator):
        return (
            stats.poisson.rvs(rate, random_state=generator),
            stats.norm.rvs(rate, rate, (2, *rate.shape), random_state=generator),
        )

    calls = [
        (np.full(shape, rate),) for shape in ((2, 3), (1, 3), (3, 1), (1, 1), (0, 2)) for rate in (0.0, 2.5)
    ]
    assert_same_draws(draws, np.random.default_rng, *calls, input_spec=[InputSpec([None, None], "f8"), None])


@pytest.mark.parametrize(
    "call",
    [
        lambda x: stats.norm.rvs(0, -1),
        lambda x: stats.poisson.rvs(x - 1),
        lambda x: stats.norm.rvs(x, size=2),
        lambda x: stats.norm.rvs(x, size=(3, 1)),
        lambda x: stats.norm.rvs(x[None], size=3, random_state=1),
        lambda x: stats.norm.rvs(size=-1),
        lambda x: stats.norm.rvs(random_state=1.5),
        lambda x: stats.binom.rvs(2.0, 0.5, random_state=1),
        lambda x: stats.betabinom.rvs(x.astype(int) + 5, 2, 3, random_state=1),
        lambda x: stats.binom.rvs(x + 0.5, 0.5, random_state=1),
        lambda x: stats.multivariate_normal.rvs(x, random_state=1),
    ],
)
def test_edge_cases(call):
    check(call, (np.arange(3.0),), compiled=strict(call))


def walk(steps):
    place = 0.0
    for _ in range(steps):
        place = stats.norm(place, 0.5).rvs() + NOISE.rvs() + stats.bernoulli.rvs(0.3) + np.random.rand()
    return place, BLOB.rvs()


def test_the_default_is_the_global_stream_even_in_a_saved_program(tmp_path):
    (compiled := strict(walk))(1)
    oarlock.jit.save(compiled, tmp_path / "walk")
    outcomes = []
    for function in (walk, compiled, oarlock.jit.load(tmp_path / "walk")):
        np.random.seed(3)
        outcomes.append((function(20), np.random.randn()))
    assert_same(outcomes[1:], outcomes[:1] * 2)


def test_a_distribution_may_be_given_a_generator_of_its_own():
    def draws(frozen):
        return frozen.rvs(3), np.random.rand()

    outcomes = []
    for function in (draws, strict(draws)):
        np.random.seed(1)
        first = function(frozen := stats.expon(scale=2))
        frozen.random_state = 4
        outcomes.append((first, function(frozen), frozen.rvs()))
    assert_same(*outcomes)
