"""`scipy.linalg`. Unlike NumPy, it computes in single precision where its operands have that."""

from oarlock.frontend.library.scipy.linalg import (  # noqa: F401
    eigenvalues,
    factorisations,
    functions,
    solving,
    special_matrices,
)
