"""`np.random.Generator`, and `default_rng`."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_array
from oarlock.frontend.library.primitives import known
from oarlock.frontend.library.random import bounded, choosing, multivariate, permuting, ziggurat
from oarlock.frontend.library.random import constraints as must
from oarlock.frontend.library.random.pcg import PCG64
from oarlock.frontend.library.random.sampling import called, parameter, sampled, shifted, standard, stored_in
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import implements, stands_in
from oarlock.frontend.releases import BEFORE_2_2
from oarlock.runtime import generators


@implements("numpy.random.default_rng")
def _default_rng(seed: Any = None) -> Any:
    if isinstance(seed, np.random.Generator):
        return seed
    if isinstance(seed, np.random.RandomState) and not BEFORE_2_2:
        return Generator(seed.bits)  # type: ignore[attr-defined]
    return Generator(seed if isinstance(seed, np.random.BitGenerator) else PCG64(seed))


def _is_single(dtype: Any, method: str) -> bool:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise TypeError(f"Unsupported dtype {np.dtype(dtype)!r} for {method}")
    return np.dtype(dtype) == np.float32


def _single(word: Any) -> Any:
    return np.float32(np.int32(word >> 8)) * 2.0**-24


def _next_single(bits: Any) -> float:
    return float(_single(bits.next_uint32()))


def _singles(bits: Any, count: int) -> Any:
    return _single(bits.uint32s(count))


def _uniforms(bits: Any, is_single: bool, size: Any) -> Any:
    if is_single:
        return standard(functools.partial(_next_single, bits), functools.partial(_singles, bits), size)
    return standard(bits.next_double, bits.doubles, size)


def _by_ziggurat(bits: Any, kind: ziggurat.Ziggurat, size: Any) -> Any:
    return sampled(ziggurat.draw, size, kind.dtype, bits, kind)


def _inverted_exponential(bits: Any, is_single: bool) -> float:
    return -math.log1p(-(_next_single(bits) if is_single else bits.next_double()))


def _normal(bits: Any, loc: float, scale: float) -> float:
    return loc + scale * ziggurat.draw(bits, ziggurat.NORMAL)


def _lognormal(bits: Any, mean: float, sigma: float) -> float:
    exponent = _normal(bits, mean, sigma)
    return math.inf if exponent > 709.782712893384 else math.exp(exponent)


def _exponential(bits: Any, scale: float) -> float:
    return scale * ziggurat.draw(bits, ziggurat.EXPONENTIAL)


@stands_in("numpy.random.Generator")
class Generator:
    def __init__(self, bit_generator: Any) -> None:
        if not isinstance(bit_generator, np.random.BitGenerator):
            raise AttributeError(f"'{type(bit_generator).__name__}' object has no attribute 'capsule'")
        self.bits: Any = bit_generator

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        return {"bits": found.result_of(generators.bits_of)}

    @property
    def bit_generator(self) -> Any:
        return self.bits

    def spawn(self, n_children: Any) -> list[Generator]:
        return [Generator(child) for child in self.bits.spawn(n_children)]

    # The commonest draws are compiled whole.

    def random(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        return stored_in(
            out, size, dtype, functools.partial(_uniforms, self.bits, _is_single(dtype, "random"))
        )

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        first = parameter(low)
        span = parameter(high) - first
        if is_array(span):
            if not np.isfinite(span).all():
                raise OverflowError("Range exceeds valid bounds")
        elif not math.isfinite(span):
            raise OverflowError("high - low range exceeds valid bounds")
        must.non_negative(span, "high - low")
        return shifted(first, span, standard(self.bits.next_double, self.bits.doubles, size, span))

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: Any = False
    ) -> Any:
        return bounded.integers(self.bits, low, high, size, dtype, bool(known(endpoint, "`endpoint`")), False)

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        kind = ziggurat.SINGLE_NORMAL if _is_single(dtype, "standard_normal") else ziggurat.NORMAL
        return stored_in(out, size, dtype, functools.partial(_by_ziggurat, self.bits, kind))

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return sampled(
            _normal, size, np.float64, self.bits, parameter(loc), must.non_negative(scale, "scale")
        )

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        parameters = parameter(mean), must.non_negative(sigma, "sigma")
        return sampled(_lognormal, size, np.float64, self.bits, *parameters)

    def standard_exponential(
        self, size: Any = None, dtype: Any = np.float64, method: Any = "zig", out: Any = None
    ) -> Any:
        is_single = _is_single(dtype, "standard_exponential")
        if method == "zig":
            kind = ziggurat.SINGLE_EXPONENTIAL if is_single else ziggurat.EXPONENTIAL
            return stored_in(out, size, dtype, functools.partial(_by_ziggurat, self.bits, kind))
        return stored_in(
            out, size, dtype, lambda size: sampled(_inverted_exponential, size, dtype, self.bits, is_single)
        )

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return sampled(_exponential, size, np.float64, self.bits, must.non_negative(scale, "scale"))

    # These call NumPy's own functions, and so follow its releases.

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        return called(self.bits, "beta", size, must.positive(a, "a"), must.positive(b, "b"))

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return called(
            self.bits, "binomial", size, must.probability(p, "p"), must.non_negative(n, "n", np.int64)
        )

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return called(self.bits, "chisquare", size, must.positive(df, "df"))

    def f(self, dfnum: Any, dfden: Any, size: Any = None) -> Any:
        return called(self.bits, "f", size, must.positive(dfnum, "dfnum"), must.positive(dfden, "dfden"))

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        parameters = must.non_negative(shape, "shape"), must.non_negative(scale, "scale")
        return called(self.bits, "gamma", size, *parameters)

    def geometric(self, p: Any, size: Any = None) -> Any:
        return called(self.bits, "geometric", size, must.positive_probability(p, "p"))

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return called(self.bits, "gumbel", size, parameter(loc), must.non_negative(scale, "scale"))

    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
        good, bad, sample = (
            parameter(ngood, np.int64),
            parameter(nbad, np.int64),
            parameter(nsample, np.int64),
        )
        must.reject((good >= 10**9) | (bad >= 10**9), "both ngood and nbad must be less than 1000000000")
        must.reject(good + bad < sample, "ngood + nbad < nsample")
        for count, name in ((good, "ngood"), (bad, "nbad"), (sample, "nsample")):
            must.non_negative(count, name, np.int64)
        return called(self.bits, "hypergeometric", size, good, bad, sample)

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return called(self.bits, "laplace", size, parameter(loc), must.non_negative(scale, "scale"))

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return called(self.bits, "logistic", size, parameter(loc), must.non_negative(scale, "scale"))

    def logseries(self, p: Any, size: Any = None) -> Any:
        return called(self.bits, "logseries", size, must.probability_below_one(p, "p"))

    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        count, chance = must.positive_number(n, "n"), must.positive_probability(p, "p")
        is_too_large = (1 - chance) / chance * (count + 10 * np.sqrt(count)) > must.MOST_POISSON
        must.reject(is_too_large, "n too large or p too small, see Generator.negative_binomial Notes")
        return called(self.bits, "negative_binomial", size, count, chance)

    def noncentral_chisquare(self, df: Any, nonc: Any, size: Any = None) -> Any:
        parameters = must.positive(df, "df"), must.non_negative(nonc, "nonc")
        return called(self.bits, "noncentral_chisquare", size, *parameters)

    def noncentral_f(self, dfnum: Any, dfden: Any, nonc: Any, size: Any = None) -> Any:
        degrees = must.positive(dfnum, "dfnum"), must.positive(dfden, "dfden")
        return called(self.bits, "noncentral_f", size, *degrees, must.non_negative(nonc, "nonc"))

    def pareto(self, a: Any, size: Any = None) -> Any:
        return called(self.bits, "pareto", size, must.positive(a, "a"))

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return called(self.bits, "poisson", size, must.poisson_mean(lam, "lam"))

    def power(self, a: Any, size: Any = None) -> Any:
        return called(self.bits, "power", size, must.positive(a, "a"))

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        return called(self.bits, "rayleigh", size, must.non_negative(scale, "scale"))

    def standard_cauchy(self, size: Any = None) -> Any:
        return called(self.bits, "standard_cauchy", size)

    def standard_gamma(self, shape: Any, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        name = "standard_gamma_f" if _is_single(dtype, "standard_gamma") else "standard_gamma"
        checked = must.non_negative(shape, "shape")
        return stored_in(out, size, dtype, lambda size: called(self.bits, name, size, checked))

    def standard_t(self, df: Any, size: Any = None) -> Any:
        return called(self.bits, "standard_t", size, must.positive(df, "df"))

    def triangular(self, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
        return called(self.bits, "triangular", size, *must.triangle(left, mode, right))

    def vonmises(self, mu: Any, kappa: Any, size: Any = None) -> Any:
        return called(self.bits, "vonmises", size, parameter(mu), must.non_negative(kappa, "kappa"))

    def wald(self, mean: Any, scale: Any, size: Any = None) -> Any:
        return called(self.bits, "wald", size, must.positive(mean, "mean"), must.positive(scale, "scale"))

    def weibull(self, a: Any, size: Any = None) -> Any:
        return called(self.bits, "weibull", size, must.non_negative(a, "a"))

    def zipf(self, a: Any, size: Any = None) -> Any:
        return called(self.bits, "zipf", size, must.above_one(a, "a"))

    # Choices and orders.

    def choice(
        self, a: Any, size: Any = None, replace: Any = True, p: Any = None, axis: Any = 0, shuffle: Any = True
    ) -> Any:
        return choosing.choice(self.bits, a, size, replace, p, axis, shuffle)

    def shuffle(self, x: Any, axis: Any = 0) -> None:
        permuting.shuffle(self.bits, x, axis)

    def permutation(self, x: Any, axis: Any = 0) -> Any:
        return permuting.permutation(self.bits, x, axis)

    def permuted(self, x: Any, *, axis: Any = None, out: Any = None) -> Any:
        return choosing.permuted(self.bits, x, axis, out)

    # Draws that are vectors.

    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        return multivariate.dirichlet(self.bits, alpha, size)

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:
        return multivariate.multinomial(self.bits, n, pvals, size)

    def multivariate_hypergeometric(
        self, colors: Any, nsample: Any, size: Any = None, method: Any = "marginals"
    ) -> Any:
        return multivariate.hypergeometric(self.bits, colors, nsample, size, method)

    def multivariate_normal(
        self,
        mean: Any,
        cov: Any,
        size: Any = None,
        check_valid: Any = "warn",
        tol: Any = 1e-8,
        *,
        method: Any = "svd",
    ) -> Any:
        return multivariate.normal(self.standard_normal, mean, cov, size, check_valid, tol, method)
