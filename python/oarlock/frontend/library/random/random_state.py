"""`np.random.RandomState`, whose methods are also the functions of `np.random`."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_array, is_scalar
from oarlock.frontend.library.primitives import known, warn
from oarlock.frontend.library.random import bounded, permuting
from oarlock.frontend.library.random import constraints as must
from oarlock.frontend.library.random.bit_generators import MT19937, blank_twister
from oarlock.frontend.library.random.legacy import (
    choosing,
    continuous,
    discrete,
    multivariate,
    normals,
    seeding,
)
from oarlock.frontend.library.random.multivariate import normal as correlated_normal
from oarlock.frontend.library.random.sampling import called, parameter, sampled, shifted, standard
from oarlock.frontend.library.random.spare import drop_spare
from oarlock.frontend.library.random.state import state_in
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import stands_in
from oarlock.runtime import generators


def _sampled(dtype: Any, algorithm: Any, source: Any, size: Any, *parameters: Any) -> Any:
    """An algorithm takes and gives NumPy scalars, whose arithmetic is C's."""

    def draw_one(*numbers: Any) -> Any:
        return algorithm(source, *[np.int64(x) if type(x) is int else np.float64(x) for x in numbers]).item()

    return sampled(draw_one, size, dtype, *parameters)


def _floats(algorithm: Any, state: RandomState, size: Any, *parameters: Any) -> Any:
    return _sampled(np.float64, algorithm, state, size, *parameters)


def _counts(algorithm: Any, source: Any, size: Any, *parameters: Any) -> Any:
    return _sampled(np.int64, algorithm, source, size, *parameters)


def _normals(state: RandomState, size: Any, *parameters: Any) -> Any:
    draw_many = functools.partial(normals.standard_normals, state)
    return standard(lambda: float(normals.standard_normal(state)), draw_many, size, *parameters)


@stands_in("numpy.random.RandomState")
class RandomState:
    def __init__(self, seed: Any = None) -> None:
        self.spare = np.zeros(2, np.uint64)
        if isinstance(seed, np.random.BitGenerator):
            self.bits: Any = seed
        elif seed is None:
            self.bits = MT19937()
        else:
            self.bits = blank_twister()
            self.seed(seed)

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        return {"bits": found.result_of(generators.bits_of), "spare": state_in(found, generators.spare_of)}

    def seed(self, seed: Any = None) -> None:
        seeding.seed(self, seed)
        drop_spare(self.spare)

    def get_state(self, legacy: Any = True) -> Any:
        return seeding.get_state(self, legacy)

    def set_state(self, state: Any) -> None:
        seeding.set_state(self, state)

    # Uniform and normal draws.

    def random_sample(self, size: Any = None) -> Any:
        return standard(self.bits.next_double, self.bits.doubles, size)

    random = random_sample

    def rand(self, *args: Any) -> Any:
        return self.random_sample(args or None)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        first = parameter(low)
        span = parameter(high) - first
        if not (np.isfinite(span).all() if is_array(span) else math.isfinite(span)):
            raise OverflowError("Range exceeds valid bounds")
        return shifted(first, span, standard(self.bits.next_double, self.bits.doubles, size, span))

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        return bounded.integers(self.bits, low, high, size, dtype, False, True)

    def random_integers(self, low: Any, high: Any = None, size: Any = None) -> Any:
        first, last = (
            (1, low) if high is None else (known(low, "`low` of the deprecated `random_integers`"), high)
        )
        message = f"This function is deprecated. Please call randint({first}, {{}} + 1) instead"
        warn("builtins.DeprecationWarning", message, last if isinstance(last, float) else int(last))
        return self.randint(first, int(last) + 1, size, np.long)

    def tomaxint(self, size: Any = None) -> Any:
        return _counts(lambda bits: np.int64(bits.next_uint64() >> 1), self.bits, size)

    def standard_normal(self, size: Any = None) -> Any:
        return _normals(self, size)

    def randn(self, *args: Any) -> Any:
        return _normals(self, args or None)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        centre, spread = parameter(loc), must.non_negative(scale, "scale")
        return shifted(centre, spread, _normals(self, size, centre, spread))

    # The other continuous distributions.

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        return _floats(continuous.beta, self, size, must.positive(a, "a"), must.positive(b, "b"))

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return _floats(continuous.chisquare, self, size, must.positive(df, "df"))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return _floats(continuous.exponential, self, size, must.non_negative(scale, "scale"))

    def f(self, dfnum: Any, dfden: Any, size: Any = None) -> Any:
        return _floats(continuous.f, self, size, must.positive(dfnum, "dfnum"), must.positive(dfden, "dfden"))

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return _floats(
            continuous.gamma, self, size, must.non_negative(shape, "shape"), must.non_negative(scale, "scale")
        )

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return _floats(continuous.lognormal, self, size, parameter(mean), must.non_negative(sigma, "sigma"))

    def noncentral_chisquare(self, df: Any, nonc: Any, size: Any = None) -> Any:
        return _floats(
            continuous.noncentral_chisquare,
            self,
            size,
            must.positive(df, "df"),
            must.non_negative(nonc, "nonc"),
        )

    def noncentral_f(self, dfnum: Any, dfden: Any, nonc: Any, size: Any = None) -> Any:
        degrees = must.positive(dfnum, "dfnum"), must.positive(dfden, "dfden")
        return _floats(continuous.noncentral_f, self, size, *degrees, must.non_negative(nonc, "nonc"))

    def pareto(self, a: Any, size: Any = None) -> Any:
        return _floats(continuous.pareto, self, size, must.positive(a, "a"))

    def power(self, a: Any, size: Any = None) -> Any:
        return _floats(continuous.power, self, size, must.positive(a, "a"))

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        return _floats(continuous.rayleigh, self, size, must.non_negative(scale, "scale"))

    def standard_cauchy(self, size: Any = None) -> Any:
        return _floats(continuous.standard_cauchy, self, size)

    def standard_exponential(self, size: Any = None) -> Any:
        return _floats(continuous.standard_exponential, self, size)

    def standard_gamma(self, shape: Any, size: Any = None) -> Any:
        return _floats(continuous.standard_gamma, self, size, must.non_negative(shape, "shape"))

    def standard_t(self, df: Any, size: Any = None) -> Any:
        return _floats(continuous.standard_t, self, size, must.positive(df, "df"))

    def vonmises(self, mu: Any, kappa: Any, size: Any = None) -> Any:
        return _floats(continuous.vonmises, self, size, parameter(mu), must.non_negative(kappa, "kappa"))

    def wald(self, mean: Any, scale: Any, size: Any = None) -> Any:
        return _floats(
            continuous.wald, self, size, must.positive(mean, "mean"), must.positive(scale, "scale")
        )

    def weibull(self, a: Any, size: Any = None) -> Any:
        return _floats(continuous.weibull, self, size, must.non_negative(a, "a"))

    # NumPy shares these with `Generator`, and exports their C functions.

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return called(self.bits, "gumbel", size, parameter(loc), must.non_negative(scale, "scale"))

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return called(self.bits, "laplace", size, parameter(loc), must.non_negative(scale, "scale"))

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return called(self.bits, "logistic", size, parameter(loc), must.non_negative(scale, "scale"))

    def triangular(self, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
        return called(self.bits, "triangular", size, *must.triangle(left, mode, right))

    # Counts.

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        trials, chance = parameter(n, np.int64), must.probability(p, "p")
        return _counts(
            discrete.Binomial().draw, self.bits, size, must.non_negative(trials, "n", np.int64), chance
        )

    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
        good, bad, sample = (
            parameter(ngood, np.int64),
            parameter(nbad, np.int64),
            parameter(nsample, np.int64),
        )
        must.reject(good + bad < sample, "ngood + nbad < nsample")
        must.non_negative(good, "ngood", np.int64)
        must.non_negative(bad, "nbad", np.int64)
        must.at_least_one(sample, "nsample", np.int64)
        return _counts(discrete.hypergeometric, self.bits, size, good, bad, sample)

    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return _counts(
            continuous.negative_binomial, self, size, must.positive(n, "n"), must.probability(p, "p")
        )

    def geometric(self, p: Any, size: Any = None) -> Any:
        return _counts(discrete.geometric, self.bits, size, must.positive_probability(p, "p"))

    def logseries(self, p: Any, size: Any = None) -> Any:
        return _counts(discrete.logseries, self.bits, size, must.probability_below_one(p, "p"))

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return _counts(discrete.poisson, self.bits, size, must.poisson_mean(lam, "lam"))

    def zipf(self, a: Any, size: Any = None) -> Any:
        return _counts(discrete.zipf, self.bits, size, must.above_one(a, "a"))

    # Choices and orders.

    def choice(self, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
        return choosing.choice(self.bits, a, size, replace, p)

    def shuffle(self, x: Any) -> None:
        permuting.shuffle(self.bits, x)

    def permutation(self, x: Any) -> Any:
        if isinstance(x, int | np.integer):
            order = permuting.shuffled_range(self.bits, int(x))
            return order.astype(np.float64) if isinstance(x, np.uint64) else order
        if is_scalar(x):
            raise IndexError("x must be an integer or at least 1-dimensional")
        return permuting.permutation(self.bits, x)

    # Draws that are vectors.

    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        return multivariate.dirichlet(self, alpha, size)

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:
        return multivariate.multinomial(self.bits, n, pvals, size)

    def multivariate_normal(
        self, mean: Any, cov: Any, size: Any = None, check_valid: Any = "warn", tol: Any = 1e-8
    ) -> Any:
        return correlated_normal(
            self.standard_normal, mean, cov, size, check_valid, tol, "svd", is_legacy=True
        )
