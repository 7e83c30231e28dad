"""The distributions of `RandomState` whose draws are vectors."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_array
from oarlock.frontend.library.random import constraints as must
from oarlock.frontend.library.random.legacy import continuous, discrete
from oarlock.frontend.library.random.multivariate import by_rows, normalise, share_out
from oarlock.frontend.library.random.sampling import parameter
from oarlock.frontend.model.table import primitive
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops.random import TWISTER_WORDS


def dirichlet(state: Any, alpha: Any, size: Any) -> Any:
    count, weights = len(alpha), parameter(alpha)
    must.reject(weights.ndim != 1, "object too deep for desired array")
    must.reject(weights <= 0, "alpha <= 0")

    def fill(row: Any, number: int) -> None:
        for k in range(count):
            row[k] = continuous.standard_gamma(state, weights[k])
        normalise(row)

    return by_rows(fill, size, count, np.float64)


@functools.cache
def _find_binomial_habits() -> tuple[bool, bool]:
    state = np.random.RandomState(1)
    state.multinomial(1, [0.0, 1.0])
    return state.get_state(legacy=False)["state"]["pos"] == TWISTER_WORDS, bool(
        state.multinomial(10**18, [1e-17, 1.0])[0]
    )


@primitive
def _binomial_habits(t: Tracer) -> tuple[bool, bool]:
    """Whether a binomial within a multinomial draws nothing if it cannot succeed, and whether it uses `log1p`.

    Some releases of NumPy take it from `Generator` and others do not, so the installed one is asked.
    """
    return _find_binomial_habits()


def multinomial(bits: Any, n: Any, pvals: Any, size: Any) -> Any:
    trials, chances = int(n), parameter(pvals)
    if not is_array(chances):
        raise TypeError("pvals must be a 1-d sequence")
    must.reject(chances.ndim != 1, "object too deep for desired array")
    must.probability(chances, "pvals")
    must.reject(must.compensated_sum(chances[:-1]) > 1 + 1e-12, "sum(pvals[:-1]) > 1.0")
    must.reject(trials < 0, "n < 0")
    skips_zeros, uses_log1p = _binomial_habits()

    def binomial(p: float, n: int) -> int:
        if skips_zeros and (p == 0) | (n == 0):
            return 0
        return int(discrete.Binomial(uses_log1p).draw(bits, np.int64(n), np.float64(p)))

    def fill(row: Any, number: int) -> None:
        if len(row):
            share_out(binomial, trials, chances, row)

    return by_rows(fill, size, len(chances), np.int64)
