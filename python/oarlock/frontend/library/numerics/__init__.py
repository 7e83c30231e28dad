"""The mathematical and statistical functions of NumPy and SciPy."""

from oarlock.frontend.library.numerics import (  # noqa: F401
    calculus,
    fourier,
    histograms,
    missing_values,
    pointwise,
    quantiles,
    special,
    statistics,
)
