"""Pure ops that a library carries out: NumPy's sorts and FFTs, and LAPACK on one float64 or complex128 matrix."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.ops.arrays import require_tensors
from oarlock_dialect.ops.views import require_axes
from oarlock_dialect.schema import Errors, Invalid, Op, Sizes, errors_if, register, require
from oarlock_dialect.types import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, INT64, Array, Shape, real_dtype

NOT_SQUARE = "Last 2 dimensions of the array must be square"
NO_SVD = "SVD did not converge"
NO_VECTORS, REDUCED, COMPLETE = range(3)


class Sort(Op):
    """`x`, sorted along its last axis, with NaN last."""

    name = "sort"
    operands = ("x",)
    attributes = {"stable": int}

    def infer(self, x: Array, stable: int) -> Array:
        require_tensors(x)
        require_axes(x, (0,))
        return x


sort = register(Sort())


class Argsort(Sort):
    """The positions along the last axis that sort `x`."""

    name = "argsort"

    def infer(self, x: Array, stable: int) -> Array:
        return Array(super().infer(x, stable).shape, INT64)


argsort = register(Argsort())


def _require_matrices(*operands: Array) -> None:
    require_tensors(*operands)
    dtype = operands[0].dtype
    fits = all(x.rank == 2 and x.dtype == dtype for x in operands)
    require(fits and dtype in (FLOAT64, COMPLEX128), "operands must be float64 or complex128 matrices")


class OnSquareMatrix(Op):
    operands: tuple[str, ...] = ("a",)

    def infer(self, *operands: Array) -> Array:
        _require_matrices(*operands)
        a = operands[0]
        if None not in a.shape and a.shape[0] != a.shape[1]:
            raise Invalid(np.linalg.LinAlgError(NOT_SQUARE))
        return self.result(*operands)

    def result(self, *operands: Array) -> Array:
        return operands[-1]

    def raises(self, *operands: Array) -> Errors:
        return (np.linalg.LinAlgError, *errors_if(len(operands) > 1, ValueError))


class Solve(OnSquareMatrix):
    """The `x` for which `a @ x` is `b`."""

    name = "solve"
    operands = ("a", "b")


solve = register(Solve())


class Cholesky(OnSquareMatrix):
    """`a` with its lower triangle replaced by that triangle's Cholesky factor."""

    name = "cholesky"


cholesky = register(Cholesky())


class Pivots(OnSquareMatrix):
    """The pivots of an LU factorisation, negated where rows were swapped. Their product is the determinant."""

    name = "pivots"

    def result(self, *operands: Array) -> Array:
        return operands[0].with_shape(operands[0].shape[:1])


pivots = register(Pivots())


class Eigh(OnSquareMatrix):
    """From the lower triangle: each eigenvector as a row, and then a row of the eigenvalues, ascending."""

    name = "eigh"

    def result(self, *operands: Array) -> Array:
        rows, columns = operands[0].shape
        return operands[0].with_shape((None if rows is None else rows + 1, columns))


eigh = register(Eigh())


class Eigvalsh(OnSquareMatrix):
    """From the lower triangle: the eigenvalues alone, ascending."""

    name = "eigvalsh"

    def result(self, *operands: Array) -> Array:
        return Array(operands[0].shape[:1], FLOAT64)


eigvalsh = register(Eigvalsh())


class Factorisation(Op):
    """Of a matrix of any shape. The result is one vector of all the factors, each matrix column by column."""

    operands: tuple[str, ...] = ("a",)

    def infer(self, *operands: Array, **attributes: int) -> Array:
        _require_matrices(*operands[:2])
        require(all(0 <= x <= COMPLETE for x in attributes.values()), "`vectors` must be 0, 1 or 2")
        return operands[0].with_shape((None,))

    def raises(self, *operands: Array, **attributes: int) -> Errors:
        return (np.linalg.LinAlgError,)


class Svd(Factorisation):
    """The singular values, `U` and `Vh`, each by columns, in one vector. `vectors` is 0, 1 if reduced, or 2 if complete."""

    name = "svd"
    attributes = {"vectors": int}


svd = register(Svd())


class Qr(Factorisation):
    """A matrix whose upper triangle is `R`, and `Q`, each by columns, in one vector. `vectors` is as for `svd`."""

    name = "qr"
    attributes = {"vectors": int}


qr = register(Qr())


class LeastSquares(Factorisation):
    """The singular values, and for each column of `b` the solution and then its residuals, in one vector."""

    name = "least_squares"
    operands = ("a", "b", "rcond")

    def infer(self, *operands: Array, **attributes: int) -> Array:
        require(operands[2] == Array((), FLOAT64), "`rcond` must be a float64 tensor of rank 0")
        return super().infer(*operands)


least_squares = register(LeastSquares())


class Fourier(Op):
    """`scale` times the Fourier sums of `sizes[0]` points along `axis`, which is cut or padded to fit."""

    operands = ("x", "scale")
    attributes = {"axis": int, "sizes": Sizes}
    MESSAGE = "Invalid number of FFT data points ({}) specified."

    def __init__(self, name: str) -> None:
        self.name = name

    def infer(self, x: Array, scale: Array, axis: int, sizes: Shape) -> Array:
        require_tensors(x)
        require_axes(x, (axis,))
        require(len(sizes) == 1, "there must be one size")
        dtypes, (points,) = (FLOAT32, FLOAT64) if self is rfft else (COMPLEX64, COMPLEX128), sizes
        require(x.dtype in dtypes, f"the operand must be {dtypes[0]} or {dtypes[1]}")
        require(
            scale == Array((), real_dtype(x.dtype)), "`scale` must be a real scalar of the same precision"
        )
        if points is not None and points < 1:
            raise Invalid(ValueError(self.MESSAGE.format(points)))
        length = points // 2 + 1 if points and self is rfft else points
        dtype = real_dtype(x.dtype) if self is irfft else np.result_type(x.dtype, COMPLEX64)
        return Array((*x.shape[:axis], length, *x.shape[axis + 1 :]), dtype)

    def raises(self, x: Array, scale: Array, axis: int, sizes: Shape) -> Errors:
        return errors_if(None in sizes, ValueError)


fft, ifft, rfft, irfft = (register(Fourier(name)) for name in ("fft", "ifft", "rfft", "irfft"))
