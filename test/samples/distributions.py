"""`scipy.stats`."""

from samples.sample import lines

_DISTRIBUTIONS = """
    scipy.stats.norm.pdf(x), scipy.stats.norm.cdf(x, 1, 2), scipy.stats.norm.ppf(abs(x / np.float64(3)))
    scipy.stats.gamma.logpdf(x, 2.5), scipy.stats.beta(2, 3).pdf(x), scipy.stats.t.logcdf(v, 4)
    scipy.stats.poisson.pmf(i % 20, 3.0), scipy.stats.binom.cdf(i % 20, 20, 0.3)
"""
_VECTORS = """
    scipy.stats.multivariate_normal.logpdf(np.resize(x, (x.size // 3 + 2, 3)), [0, 1, 2], np.eye(3) + 1)
"""
_SUMMARIES = """
    scipy.stats.zscore(np.asarray(x, float), 1), scipy.stats.sem(np.asarray(v, float)), scipy.stats.skew(np.asarray(x, float))
    scipy.stats.kurtosis(np.asarray(v, float), bias=False), scipy.stats.rankdata(np.asarray(v, float))
    scipy.stats.entropy(abs(np.asarray(x, float))), scipy.stats.entropy(abs(v + np.float64(1)), abs(w + np.float64(1)), 2)
"""

SAMPLES = [
    *lines(_SUMMARIES, "iuf"),
    *lines(_DISTRIBUTIONS, "iuf"),
    *lines(_VECTORS, "iuf", special_values=False),
]
