"""Products of arrays, and `numpy.linalg`."""

from oarlock.frontend.library.linalg import (  # noqa: F401
    einsum,
    factorisations,
    lapack,
    products,
)
