"""SciPy, which need not be installed: its functions and classes are registered by their dotted names."""

from oarlock.frontend.library.scipy import (  # noqa: F401
    convolution,
    designs,
    distance,
    fft,
    integrate,
    linalg,
    ndimage,
    recursive_filters,
    sparse,
    stats,
)
