"""Calls of every method of `np.random.Generator`, for the tests and the benchmark. Each draws about `n` values.

Where an algorithm has branches, there is a call for each.
"""

import textwrap

DRAWS = """
    rng.random(n)
    rng.random(n, np.float32)
    rng.uniform(-1, 2.5, n)
    rng.standard_normal(n)
    rng.standard_normal(n, np.float32)
    rng.normal(1, 2.5, n)
    rng.normal(np.arange(4.0), [[1], [2]], (n // 8, 2, 4))
    rng.lognormal(1, 2.5, n)
    rng.standard_exponential(n)
    rng.standard_exponential(n, np.float32)
    rng.standard_exponential(n, method='inv')
    rng.standard_exponential(n, np.float32, 'inv')
    rng.exponential(2.5, n)
    rng.integers(10, size=n)
    rng.integers(-5, 3 * 2**30, n)
    rng.integers(-(2**62), 2**62 + 2**61, n)
    rng.integers(0, 2**32, n)
    rng.integers(0, 2**64, n, np.uint64)
    rng.integers(-(2**31), 2**31 - 1, n, np.int32, True)
    rng.integers(-3, 20000, n, np.int16)
    rng.integers(3, 200, n, np.uint8)
    rng.integers(0, 2, n, bool)
    rng.integers(np.arange(n) % 7, [6], endpoint=True)
    rng.beta(0.3, 0.6, n)
    rng.beta(2, 3, n)
    rng.binomial(20, 0.3, n)
    rng.binomial([500, 4], 0.8, (n // 2, 2))
    rng.chisquare(3, n)
    rng.f(3, 7, n)
    rng.gamma(0.4, 2, n)
    rng.gamma(np.arange(n) % 5, 2)
    rng.geometric([0.1, 0.6], (n // 2, 2))
    rng.gumbel(1, 2, n)
    rng.hypergeometric(40, 70, [5, 50], (n // 2, 2))
    rng.laplace(1, 2, n)
    rng.logistic(1, 2, n)
    rng.logseries(0.9, n)
    rng.negative_binomial(5, 0.2, n)
    rng.noncentral_chisquare([0.5, 3], 2, (n // 2, 2))
    rng.noncentral_f(3, 7, 2, n)
    rng.pareto(3, n)
    rng.poisson([3, 40], (n // 2, 2))
    rng.power(3, n)
    rng.rayleigh(2, n)
    rng.standard_cauchy(n)
    rng.standard_gamma(3, n)
    rng.standard_gamma(3, n, np.float32)
    rng.standard_t(3, n)
    rng.triangular(-1, 0, 3, n)
    rng.vonmises(1, 4, n)
    rng.wald(1, 2, n)
    rng.weibull(1.5, n)
    rng.zipf(2.5, n)
    rng.choice(7, n)
    rng.choice(np.arange(10.0).reshape(2, 5), n // 2, axis=1)
    rng.choice([3, 5, 8], n, p=[0.2, 0, 0.8])
    rng.choice(3 * n, n, replace=False)
    rng.choice(100 * n, n, replace=False)
    rng.choice(30 * n, n, replace=False, shuffle=False)
    rng.choice(2 * n, n, False, np.full(2 * n, 0.5 / n))
    rng.permutation(n)
    rng.permutation(np.arange(n) * 0.5)
    rng.permutation(np.arange(n).reshape(4, -1), 1)
    rng.permuted(np.arange(n).reshape(4, -1, 2), axis=1)
    rng.permuted(np.arange(n).reshape(4, -1))
    rng.dirichlet([0.5, 2, 0, 3], n // 4)
    rng.dirichlet([0.01, 0.05, 0.02, 0], n // 4)
    rng.multinomial(50, [0.2, 0.3, 0, 0.5], n // 4)
    rng.multinomial([3, 900], [[0.2, 0.8], [0.5, 0.5]], (n // 4, 2))
    rng.multivariate_hypergeometric([30, 5, 0, 20], 40, n // 4)
    rng.multivariate_hypergeometric([30, 5, 0, 20], 9, n // 4, 'count')
"""

DRAWS_THROUGH_PRODUCTS = """
    rng.multivariate_normal([1, 2], [[2, 0.5], [0.5, 1]], n // 2)
    rng.multivariate_normal([1, 2], [[2, 0.5], [0.5, 1]], n // 2, method='eigh')
    rng.multivariate_normal([1, 2], [[2, 0.5], [0.5, 1]], n // 2, method='cholesky')
"""
"""These may round differently."""


def calls_in(table):
    return textwrap.dedent(table).strip().splitlines()


def function_of(source, folder):
    """The function `sample` in `source`, from a file of its own, since the compiler reads source."""
    path = folder / f"draws_{len(list(folder.iterdir()))}.py"
    path.write_text(f"import random\n\nimport numpy as np\n\n\n{source}\n")
    exec(compile(path.read_text(), path, "exec"), namespace := {"__name__": path.stem})
    return namespace["sample"]
