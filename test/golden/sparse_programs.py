"""Golden programs for sparse matrices."""

import scipy.sparse
from golden_programs import golden, ramp

WEIGHTS = scipy.sparse.csc_matrix(ramp(3, 3) * (ramp(3, 3) > 0.35))


@golden((scipy.sparse.csr_array(ramp(2, 3)), ramp(3)))
def sparse_products(a, x):
    return a @ x, WEIGHTS @ x, a.sum(), a.diagonal(1), WEIGHTS.sum(axis=0), a.T
