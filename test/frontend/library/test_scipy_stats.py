"""The distributions of `scipy.stats`, beside the real ones.

`--hypothesis-profile=thorough` tries every family. An ordinary run tries the commonest.
"""

import warnings
from unittest import mock

import numpy as np
import pytest
from hypothesis import settings
from scipy import stats
from scipy.stats._distr_params import distcont, distdiscrete

import oarlock
from oarlock.runtime.distributions import CONTINUOUS, DISCRETE
from oarlock.static import InputSpec
from oracle import assert_same, check, normal

COMMONEST = "norm uniform expon gamma beta t chi2 lognorm laplace cauchy logistic binom poisson bernoulli geom".split()
EVERY = [name.rpartition(".")[2].removesuffix("_gen") for name in CONTINUOUS + DISCRETE]
FAMILIES = EVERY if settings.get_current_profile_name() == "thorough" else COMMONEST
SHAPES = {name: shapes for name, shapes in reversed(distcont + distdiscrete) if isinstance(name, str)}
POINTS = np.array([-np.inf, -3, -1, -0.0, 1e-3, 0.25, 0.5, 0.9, 1, 1.5, 2, 3, 4, 5, 6, 30, np.inf, np.nan])


def strict(function, **options):
    return oarlock.jit.to_static(function, full_graph=True, **options)


def agree(function, *calls, **options):
    with warnings.catch_warnings(action="ignore"):
        return check(function, *calls, compiled=strict(function, **options))


def parameters(name):
    """Each on an axis of its own, with good values and bad ones."""
    shapes = [[x, x + 1, 0, -1, np.nan] for x in SHAPES[name]]
    placing = [[0, 1]] if f"{name}_gen" in str(DISCRETE) else [[0, 1], [1, 2.5, 0, -1]]
    return np.ix_(*shapes, *placing, POINTS)


@pytest.mark.parametrize("name", FAMILIES)
def test_inside_and_outside_the_support_with_good_and_bad_parameters(name):
    family = getattr(stats, name)
    densities = ("pdf", "logpdf") if hasattr(family, "pdf") else ("pmf", "logpmf")

    def functions(*given):
        return [getattr(family, x)(given[-1], *given[:-1]) for x in (*densities, "cdf", "ppf")]

    agree(functions, parameters(name))


@pytest.mark.parametrize("name", ["gamma", "binom"])
def test_the_other_methods(name):
    family = getattr(stats, name)

    def functions(*given):
        frozen, x = family(*given[:-1]), given[-1]
        tails = frozen.logcdf(x), frozen.sf(x=x), frozen.logsf(x), frozen.isf(q=x)
        return *tails, frozen.mean(), frozen.std(), frozen.median(), frozen.interval(0.9)

    agree(functions, parameters(name))


def test_scalars_lists_keywords_and_narrow_dtypes():
    def densities(x, n):
        return (
            *(stats.norm.pdf(x[0], scale=2), stats.t.logpdf(x=x, df=n), stats.norm.ppf(x)),
            *(stats.poisson.pmf(k=n, mu=[1, 2.5]), stats.geom.pmf(n - 3, 1), stats.expon.cdf(n > 1)),
        )

    agree(densities, (normal(7, dtype="f4"), 3), (normal(7, dtype="f4"), -1))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: stats.gamma.pdf(x),
        lambda x: stats.poisson.cdf(x, 1, scale=2),
        lambda x: stats.norm(0, 1, 2),
        lambda x: stats.norm().pdf(x, 1),
        lambda x: stats.norm.pdf(x, x[:2]),
        lambda x: stats.norm.interval(x),
        lambda x: stats.norm().pmf(x),
        lambda x: stats.multivariate_normal.pdf(x, x, np.ones((3, 3))),
        lambda x: stats.multivariate_normal.pdf(x, x, -1),
        lambda x: stats.multivariate_normal.pdf(x, x, np.nan),
        lambda x: stats.multivariate_normal.pdf(x, x, np.eye(2)),
        lambda x: stats.multivariate_normal.pdf(x, x[:2]),
    ],
)
def test_bad_calls_raise_what_scipy_raises(call):
    with pytest.raises(Exception) as expected:
        call(np.arange(3.0))
    with pytest.raises(expected.type):
        strict(call)(np.arange(3.0))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: stats.truncnorm.pdf(x, 0, 1), "truncnorm"),
        (lambda x: stats.exponnorm.ppf(x, 1), "_ppfvec"),
        (lambda x: stats.nbinom.logcdf(x, 2, 0.5), "_logcdf"),
        (lambda x: stats.norm.cdf(x, 0, None), "NoneType"),
        (lambda x: stats.norm.fit(x), "fit"),
        (lambda x: stats.norm.name, "name"),
        (lambda x: stats.norm(x).dist, "dist"),
        (lambda x: stats.norm(x), "cannot leave"),
        (lambda x: stats.multivariate_normal.cdf(x), "cdf"),
    ],
)
def test_what_is_not_modelled_is_refused(call, cause):
    with pytest.raises(oarlock.CompileError, match=cause):
        strict(call)(np.arange(3.0))


class Model:
    def __init__(self, spread):
        self.priors = [stats.norm(0, scale=spread), stats.gamma(2.0), stats.poisson(mu=3)]

    def log_posterior(self, x, noise):
        total = self.priors[2].logpmf(len(x))
        for value in x:
            total += sum(prior.logpdf(abs(value)) for prior in self.priors[:2]) + noise.logpdf(value)
        return total, noise.args


def test_frozen_distributions_that_are_passed_in_or_held():
    compiled = strict(Model.log_posterior)
    for spread, noise in ((1.0, stats.t(3)), (2.0, stats.t(4)), (3.0, stats.t(5)), (3.0, stats.laplace(1))):
        given = Model(spread), normal(5), noise
        assert_same(compiled(*given), Model.log_posterior(*given))


def test_a_family_with_another_support_is_told_apart():
    def density(family, x):
        return family.pdf(x)

    compiled = strict(density)
    for family in (stats.norm, type(stats.norm)(a=0, badvalue=-7.0, name="half"), stats.norm):
        assert_same(compiled(family, POINTS), family.pdf(POINTS))


PRIOR, BLOB = stats.beta(2, np.array([3.0, 4.0])), stats.multivariate_normal([0, 1], [[2, 0.5], [0.5, 1]])


def test_captured_and_passed_distributions_save_and_load(tmp_path):
    def score(x, noise, blob):
        return (
            PRIOR.pdf(x).sum(1) + BLOB.logpdf(x) + blob.pdf(x) + noise.cdf(x[:, 0]) + stats.norm.sf(x[:, 1])
        )

    compiled, x = strict(score), abs(normal(4, 2))
    compiled(x, stats.gamma(np.array(2.0), scale=3), BLOB)
    oarlock.jit.save(compiled, tmp_path / "score")
    given = x, stats.gamma(np.array(5.0), scale=3), stats.multivariate_normal([1, 1], BLOB.cov)
    assert_same(oarlock.jit.load(tmp_path / "score")(*given), score(*given))


def test_multivariate_normal_of_any_sizes():
    def densities(x, mean, cov):
        frozen = stats.multivariate_normal(mean, cov, allow_singular=True)
        return frozen.logpdf(x), stats.multivariate_normal.pdf(x[0], mean, abs(np.diag(cov)) + 1), frozen.dim

    calls = []
    for count, size, rank in (5, 3, 3), (1, 2, 2), (4, 1, 1), (1, 1, 1), (6, 3, 2):
        root = normal(size, rank)
        points = normal(count, rank) @ root.T + 1 + np.eye(count, size)
        calls.append((points, np.ones(size), root @ root.T))
    agree(densities, *calls, input_spec=[InputSpec([None] * rank, "f8") for rank in (2, 1, 2)])


def test_a_mixture_with_open_sizes():
    def log_densities(x, means, covs):
        columns = [stats.multivariate_normal.logpdf(x, m, c) for m, c in zip(means, covs, strict=True)]
        return np.column_stack(columns)

    calls = [
        (normal(n, 2), normal(k, 2), np.stack([np.eye(2) + 0.5] * k)) for n, k in ((5, 3), (1, 2), (8, 1))
    ]
    agree(log_densities, *calls, input_spec=[InputSpec([None] * rank, "f8") for rank in (2, 2, 3)])


def test_a_patched_method_is_not_bypassed():
    def density(x):
        return stats.norm.pdf(x)

    compiled = agree(density, (POINTS,))
    with mock.patch("scipy.stats.norm.pdf"), pytest.raises(oarlock.CompileError, match="replaced"):
        compiled(POINTS)


SAMPLES = [[], [2], [1, 3], [5, 5, 5], [1, np.nan, 2], [0, np.inf, 1], [3, -1, 0, 3, 7]]


@pytest.mark.parametrize(
    ("summary", "dtype", "rank"),
    [
        (lambda x: (stats.skew(x, bias=False), stats.sem(x), stats.rankdata(x, "max")), "f8", 1),
        (lambda x: (stats.kurtosis(x, 1, False, False), stats.entropy(x, x[::-1], axis=1)), "f8", 2),
    ],
)
def test_summaries_of_awkward_samples_and_their_warnings(summary, dtype, rank):
    def observed(function, x):
        with warnings.catch_warnings(record=True, action="always") as caught, np.errstate(all="ignore"):
            return function(x), sorted({f"{w.category.__name__}: {w.message}" for w in caught})

    compiled = strict(summary, input_spec=[InputSpec([None] * rank, dtype)])
    for sample in SAMPLES:
        x = np.array(sample if rank == 1 else [sample, range(len(sample))], dtype)
        assert_same(observed(compiled, x), observed(summary, x))
