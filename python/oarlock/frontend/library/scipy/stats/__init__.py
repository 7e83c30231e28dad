"""The distributions of `scipy.stats`."""

from oarlock.frontend.library.scipy.stats import multivariate, univariate  # noqa: F401
