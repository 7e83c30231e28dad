"""Pure ops that a library carries out: NumPy's sorts and FFTs, and the factorisations of `np.linalg` on one matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock_dialect.ops.arrays import require_tensors
from oarlock_dialect.ops.views import require_axes
from oarlock_dialect.schema import Errors, Invalid, Op, Sizes, errors_if, register, require
from oarlock_dialect.types import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, INT64, Array, Shape, real_dtype

NOT_SQUARE = "Last 2 dimensions of the array must be square"
NO_SVD = "SVD did not converge"
NO_VECTORS, REDUCED, COMPLETE = range(3)
DOUBLE, SINGLE = (FLOAT64, COMPLEX128), (FLOAT32, COMPLEX64)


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


class Partition(Op):
    """`x`, with each of the `places` along its last axis holding what a sort would put there, and nothing larger before it.

    On the CPU the order is NumPy's, and a place that is out of range ends the call.
    """

    name = "partition"
    operands = ("x", "places")
    first_format = 4

    def infer(self, x: Array, places: Array) -> Array:
        require_tensors(x, places)
        require_axes(x, (0,))
        require(places.rank == 1 and places.dtype == INT64, "`places` must be a vector of int64")
        return x


partition = register(Partition())


class Argpartition(Partition):
    """The positions along the last axis that partition `x`."""

    name = "argpartition"

    def infer(self, x: Array, places: Array) -> Array:
        return Array(super().infer(x, places).shape, INT64)


argpartition = register(Argpartition())


def require_matrices(*operands: Array, dtypes: tuple[np.dtype, ...] = DOUBLE) -> None:
    require_tensors(*operands)
    dtype = operands[0].dtype
    fits = all(x.rank == 2 and x.dtype == dtype for x in operands)
    require(fits and dtype in dtypes, f"operands must be {' or '.join(map(str, dtypes))} matrices")


def shorter_side(a: Array) -> int | None:
    rows, columns = a.shape
    return None if rows is None or columns is None else min(rows, columns)


class OnSquareMatrix(Op):
    operands: tuple[str, ...] = ("a",)

    def infer(self, *operands: Array) -> Any:
        require_matrices(*operands)
        a = operands[0]
        if None not in a.shape and a.shape[0] != a.shape[1]:
            raise Invalid(np.linalg.LinAlgError(NOT_SQUARE))
        return self.result(*operands)

    def result(self, *operands: Array) -> Any:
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
    """`eigenpairs`, as older files have it: each eigenvector as a row, and then a row of the eigenvalues."""

    name = "eigh"

    def result(self, *operands: Array) -> Array:
        rows, columns = operands[0].shape
        return operands[0].with_shape((None if rows is None else rows + 1, columns))


eigh = register(Eigh())


class Eigenpairs(OnSquareMatrix):
    """From the lower triangle: the eigenvalues, ascending, and the eigenvectors as columns."""

    name = "eigenpairs"
    results = ("values", "vectors")
    first_format = 3

    def result(self, *operands: Array) -> tuple[Array, Array]:
        return Array(operands[0].shape[:1], FLOAT64), operands[0]


eigenpairs = register(Eigenpairs())


class Eigvalsh(OnSquareMatrix):
    """From the lower triangle: the eigenvalues alone, ascending."""

    name = "eigvalsh"

    def result(self, *operands: Array) -> Array:
        return Array(operands[0].shape[:1], FLOAT64)


eigvalsh = register(Eigvalsh())


class Factorisation(Op):
    """Of a matrix of any shape."""

    operands: tuple[str, ...] = ("a",)
    first_format = 3
    dtypes: tuple[np.dtype, ...] = DOUBLE

    def in_single_precision(self) -> Factorisation:
        other = type(self)()
        other.name, other.dtypes, other.first_format = f"single_{self.name}", SINGLE, 4
        return other

    def infer(self, *operands: Array, **attributes: int) -> Any:
        require_matrices(*operands[:2], dtypes=self.dtypes)
        require(all(0 <= x <= COMPLETE for x in attributes.values()), "`vectors` must be 0, 1 or 2")
        return self.factors(operands, shorter_side(operands[0]), *attributes.values())

    def factors(self, operands: tuple[Array, ...], least: int | None, *attributes: int) -> tuple[Array, ...]:
        """The types of the results. `least` is the length of the shorter side."""
        raise NotImplementedError

    def raises(self, *operands: Array, **attributes: int) -> Errors:
        return (np.linalg.LinAlgError,)


class SvdFactors(Factorisation):
    """The singular values, `U` and `Vh`. `vectors` is 0 for empty matrices, 1 for reduced ones, or 2 for complete ones."""

    name = "svd_factors"
    attributes = {"vectors": int}
    results = ("values", "u", "vh")

    def factors(self, operands: tuple[Array, ...], least: int | None, *attributes: int) -> tuple[Array, ...]:
        (a,), (vectors,) = operands, attributes
        lefts, rights = ((0, 0), (least, least), a.shape)[vectors]
        return (
            Array((least,), real_dtype(a.dtype)),
            a.with_shape((a.shape[0], lefts)),
            a.with_shape((rights, a.shape[1])),
        )


svd_factors = register(SvdFactors())


class QrFactors(Factorisation):
    """A matrix whose upper triangle is `R`, and `Q`. `vectors` is as for `svd_factors`."""

    name = "qr_factors"
    attributes = {"vectors": int}
    results: tuple[str, ...] = ("r", "q")

    def factors(self, operands: tuple[Array, ...], least: int | None, *attributes: int) -> tuple[Array, ...]:
        (a,), (vectors,) = operands, attributes
        return a, a.with_shape((a.shape[0], (0, least, a.shape[0])[vectors]))


qr_factors = register(QrFactors())


class LeastSquaresFit(Factorisation):
    """The singular values, the solution, and further rows whose squares sum to each column's residual."""

    name = "least_squares_fit"
    operands = ("a", "b", "rcond")
    results = ("values", "solution", "remainder")

    def factors(self, operands: tuple[Array, ...], least: int | None, *attributes: int) -> tuple[Array, ...]:
        a, b, rcond = operands
        require(rcond == Array((), FLOAT64), "`rcond` must be a float64 tensor of rank 0")
        (rows, columns), count = a.shape, b.shape[1]
        spare = None if rows is None or least is None else rows - least
        return (
            Array((least,), real_dtype(a.dtype)),
            a.with_shape((columns, count)),
            a.with_shape((spare, count)),
        )


least_squares_fit = register(LeastSquaresFit())

for _op in (svd_factors, qr_factors, least_squares_fit):
    register(_op.in_single_precision())


class PivotedQrFactors(QrFactors):
    """`qr_factors` of `a[:, order]`, in either precision, where `order` makes the diagonal of `R` shrink."""

    name = "pivoted_qr_factors"
    results = ("r", "q", "order")
    first_format = 4
    dtypes = DOUBLE + SINGLE

    def factors(self, operands: tuple[Array, ...], least: int | None, *attributes: int) -> tuple[Array, ...]:
        return *super().factors(operands, least, *attributes), Array(operands[0].shape[1:], INT64)


pivoted_qr_factors = register(PivotedQrFactors())


class Packed(Factorisation):
    """A factorisation as older files have it: its results in one vector, each matrix column by column."""

    first_format = 1

    def __init__(self, name: str, unpacked: Factorisation) -> None:
        self.name, self.unpacked = name, unpacked
        self.operands, self.attributes = unpacked.operands, unpacked.attributes

    def infer(self, *operands: Array, **attributes: int) -> Array:
        self.unpacked.infer(*operands, **attributes)
        return operands[0].with_shape((None,))


svd, qr = register(Packed("svd", svd_factors)), register(Packed("qr", qr_factors))
least_squares = register(Packed("least_squares", least_squares_fit))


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
