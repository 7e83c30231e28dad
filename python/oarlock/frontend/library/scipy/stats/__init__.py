"""The distributions and the statistics of `scipy.stats`."""

from oarlock.frontend.library.scipy.stats import multivariate, summaries, univariate  # noqa: F401
