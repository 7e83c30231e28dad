"""How a call takes apart and builds the distributions of `scipy.stats`."""

# ruff: noqa: SLF001  (SciPy gives these parts no public names.)

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

_CONTINUOUS = """
alpha arcsine beta betaprime burr12 cauchy chi chi2 expon exponnorm f foldnorm gamma gompertz gumbel_l
gumbel_r halfcauchy halflogistic halfnorm hypsecant invgamma invgauss invweibull johnsonsu laplace levy
logistic loglaplace lognorm lomax maxwell nakagami norm pareto rayleigh reciprocal rice t triang truncexpon
uniform vonmises weibull_max weibull_min
"""
_DISCRETE = "bernoulli betabinom binom boltzmann geom logser nbinom planck poisson randint zipf"

CONTINUOUS = tuple(f"scipy.stats._continuous_distns.{name}_gen" for name in _CONTINUOUS.split())
DISCRETE = tuple(f"scipy.stats._discrete_distns.{name}_gen" for name in _DISCRETE.split())
"""The classes of the families, such as that of `scipy.stats.norm`."""

FROZEN_CONTINUOUS = "scipy.stats._distn_infrastructure.rv_continuous_frozen"
FROZEN_DISCRETE = "scipy.stats._distn_infrastructure.rv_discrete_frozen"
NORMAL = "scipy.stats._multivariate.multivariate_normal_gen"
FROZEN_NORMAL = "scipy.stats._multivariate.multivariate_normal_frozen"
COVARIANCE = "scipy.stats._covariance.CovViaPSD"

CLASSES = frozenset(
    [*CONTINUOUS, *DISCRETE, FROZEN_CONTINUOUS, FROZEN_DISCRETE, NORMAL, FROZEN_NORMAL, COVARIANCE]
)


def own_generator(family: Any) -> Any:
    """`None` for the `RandomState` of `np.random`, which belongs to the process and is never saved."""
    return None if family._random_state is np.random.mtrand._rand else family._random_state


def seed_of(family: Any) -> Any:
    """What a distribution that is frozen from this family is seeded with."""
    return family._ctor_param["seed"]


_METHODS = frozenset(
    "cdf freeze interval isf logcdf logpdf logpmf logsf median pdf pmf ppf rvs sf std var".split()
)


def is_patched(distribution: Any) -> bool:
    """Whether it has a method of its own, as after `mock.patch("scipy.stats.norm.rvs")`."""
    own = vars(distribution)
    return not own.keys().isdisjoint(_METHODS) or callable(own.get("mean"))


_ATTRIBUTES = (
    """a b badvalue dist args kwds mean cov_object _dist _LP _log_pdet _rank _covariance _psd.V _psd.eps"""
)
ATTRIBUTES = {name: operator.attrgetter(name) for name in _ATTRIBUTES.split()}

PARTS: dict[str, Callable[[Any], Any]] = {
    "distribution.generator": own_generator,
    "distribution.seed": seed_of,
    "distribution.is_patched": is_patched,
    **{f"distribution.{name}": function for name, function in ATTRIBUTES.items()},
}
