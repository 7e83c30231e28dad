"""`scipy.linalg`, and the eigenvalues, condition numbers and chains of products of NumPy."""

from samples.sample import lines

# `s * np.float32(1)` has one of LAPACK's dtypes. SciPy has deprecated some others, and keeps others for an empty matrix.
_FACTORISED = """
    scipy.linalg.solve(s * np.float32(1), v * np.float32(1))
    scipy.linalg.solve(np.triu(s * np.float32(1), -2), x.T * np.float32(1))
    scipy.linalg.inv(s * np.float32(1)), scipy.linalg.det(s / np.float32(40 * len(s)))
    scipy.linalg.cholesky(s * np.float32(1)), scipy.linalg.cho_solve(scipy.linalg.cho_factor(s * np.float32(1)), v)
    scipy.linalg.lu(s * np.float32(1)), scipy.linalg.lu_solve(scipy.linalg.lu_factor(s * np.float32(1)), v)
    scipy.linalg.solve_triangular(s, v, lower=True), scipy.linalg.solve_banded((1, 1), np.stack((v, 99.0 + w, v)), w + 0.0)
    scipy.linalg.qr(s * np.float32(1)), scipy.linalg.svdvals(x * np.float32(1))
    scipy.linalg.svd(s * np.float32(1))[1], scipy.linalg.pinv(s * np.float32(1)), scipy.linalg.null_space(s * np.float32(1))
    scipy.linalg.lstsq(s.real.astype(float), v.real.astype(float))
    scipy.linalg.eigh(s * np.float32(1))[0], scipy.linalg.eigvalsh(s * np.float32(1))
    np.sort(scipy.linalg.eig(s * np.float32(1))[0].real), np.sort(scipy.linalg.eigvals(s * np.float32(1)).real)
    scipy.linalg.expm(s / np.float32(20 * len(s)))
    scipy.linalg.norm(v * np.float32(1)), scipy.linalg.norm(x * np.float32(1))
    np.sort(np.linalg.eig(s)[0].real), np.sort(np.linalg.eigvals(s).real), np.linalg.cond(s, 1)
"""

_ANY_DTYPE = """
    scipy.linalg.toeplitz(u, v), scipy.linalg.circulant(u), scipy.linalg.block_diag(x, v, y)
    np.partition(x, k), np.argpartition(v, k), np.argpartition(x, (0, k), 0)
"""

_PRODUCTS = """
    np.einsum("ij,kj,k->i", x, y, u, optimize=True), np.matmul(x, y.T, dtype=np.result_type(x, np.int32))
"""

SAMPLES = [
    *lines(_FACTORISED, "ifc", special_values=False),
    *lines(_ANY_DTYPE),
    *lines(_PRODUCTS, special_values=False),
]
