"""Calls of every method of `np.random.RandomState` and `random.Random`, for the tests and the benchmark.

Where an algorithm has branches, there is a call for each.
"""

import sys

LEGACY_DRAWS = """
    rng.random_sample(n)
    rng.random((n // 2, 2))
    rng.rand(2, n // 2)
    rng.uniform(-1, 2.5, n)
    rng.uniform([3, 1], np.arange(n // 2)[:, None])
    rng.randn(n + 1)
    rng.standard_normal((n // 2, 2))
    rng.normal(1, 2.5, n)
    rng.normal(np.arange(4.0), [[1], [2]], (n // 8, 2, 4))
    rng.randint(10, size=n)
    rng.randint(-5, 3 * 2**30, n)
    rng.randint(-(2**62), 2**62 + 2**61, n)
    rng.randint(0, 2**64, n, np.uint64)
    rng.randint(0, 2**32, n, np.uint32)
    rng.randint(-3, 20000, n, np.int16)
    rng.randint(3, 200, n, np.uint8)
    rng.randint(0, 2, n, bool)
    rng.randint(np.arange(n) % 7, [7])
    rng.randint(np.arange(n) % 7, 7, dtype=np.int8)
    rng.tomaxint(n)
    rng.beta(0.5, 0.25, n)
    rng.beta([2, 1e-3], [0.3, 1e-4], (n // 2, 2))
    rng.chisquare(3, n)
    rng.exponential(2.5, n)
    rng.f(3, 7, n)
    rng.gamma(0.5, 2, n)
    rng.gamma(np.arange(n) % 5 / 2, 2)
    rng.gumbel(1, 2, n)
    rng.laplace(1, 2, n)
    rng.logistic(1, 2, n)
    rng.lognormal(1, 2.5, n)
    rng.noncentral_chisquare([0.5, 0.5, 3, 3], [2, 50, 2, 0], (n // 4, 4))
    rng.noncentral_f(3, 7, 2, n)
    rng.pareto(3, n)
    rng.power(2, n)
    rng.rayleigh(2, n)
    rng.standard_cauchy(n)
    rng.standard_exponential(n)
    rng.standard_gamma(3, n)
    rng.standard_t(3, n)
    rng.triangular(-1, 0, 3, n)
    rng.vonmises([1, -9, 0, 2], [4, 1e-6, 0, 1e7], (n // 4, 4))
    rng.wald(1, 2, n)
    rng.weibull(2, n)
    rng.binomial(20, 0.3, n)
    rng.binomial(n // 10, 0.8, n)
    rng.binomial([100, 4, 0, 5, 10**18], [0.5, 0.9, 0.5, 1, 0.3], (n // 5, 5))
    rng.geometric([0.01, 0.6], (n // 2, 2))
    rng.hypergeometric(1000, 3000, 500, n)
    rng.hypergeometric([40, 70, 70, 0], [70, 40, 40, 20], [5, 10, 100, 15], (n // 4, 4))
    rng.logseries(0.9, n)
    rng.negative_binomial(5, 0.2, n)
    rng.poisson(3, n)
    rng.poisson(n / 100, n)
    rng.poisson([0, 9.9, 10, 1e15], (n // 4, 4))
    rng.zipf([1.05, 3], (n // 2, 2))
    rng.choice(7, n)
    rng.choice([3, 5, 8], n, p=[0.2, 0, 0.8])
    rng.choice(np.arange(2.0 * n), (n // 2, 2), replace=False)
    rng.choice(2 * n, n, False, np.full(2 * n, 0.5 / n))
    rng.permutation(n)
    rng.permutation(np.arange(n).reshape(-1, 4))
    rng.dirichlet([0.01, 1, 3, 0.5], n // 4)
    rng.multinomial(150, [0.1, 0, 0.4, 0.5, 0], n // 5)
"""
"""Each draws about `n` values."""

LEGACY_DRAWS_THROUGH_PRODUCTS = """
    rng.multivariate_normal([1, 2], [[2, 0.5], [0.5, 1]], n // 2)
    rng.multivariate_normal([1, 2], [[1, 2], [2, 1]], n // 2, 'ignore')
"""
"""These may round differently."""

STANDARD_DRAWS = """
    rng.random()
    rng.getrandbits(1) + rng.getrandbits(32) + rng.getrandbits(0)
    rng.getrandbits(63)
    rng.randrange(k + 1)
    rng.randrange(k, -(2**40), -3)
    rng.randint(-k, 6)
    rng.choice([1.5, 2.5, 4.0])
    rng.choice(range(k + 1))
    rng.choices(range(k + 1), k=2)[1]
    rng.choices([3, 5, 8], [0.2, 0, k + 1])[0]
    rng.choices([3, 5, 8], cum_weights=(1, 4, 9))[0]
    rng.sample(range(k % 40 + 2), 2)[1]
    sum(rng.sample(range(k % 100 + 30), k % 23))
    rng.sample([3, 5, 8], 2, counts=[1, k + 1, 3])[1]
    rng.uniform(-1, k)
    rng.triangular(0, k % 3, 0.25)
    rng.gauss(1, 2.5)
    rng.normalvariate(1, 2.5)
    rng.lognormvariate(1, 0.5)
    rng.expovariate(2.5)
    rng.vonmisesvariate(1, k % 5)
    rng.gammavariate(k % 5 / 2 + 0.5, 2)
    rng.betavariate(0.5, 2)
    rng.paretovariate(2)
    rng.weibullvariate(1.5, 2)
"""
"""Each gives one number, and `k` counts the calls."""

if sys.version_info >= (3, 12):
    STANDARD_DRAWS += "    rng.binomialvariate(k % 300, k % 11 / 10)\n"
