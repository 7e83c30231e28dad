"""Pure ops that a library carries out: NumPy's sorts, and LAPACK on one float64 or complex128 matrix."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.ops.arrays import require_tensors
from oarlock_dialect.ops.views import require_axes
from oarlock_dialect.schema import Errors, Invalid, Op, errors_if, register, require
from oarlock_dialect.types import COMPLEX128, FLOAT64, INT64, Array

NOT_SQUARE = "Last 2 dimensions of the array must be square"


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


class OnSquareMatrix(Op):
    operands: tuple[str, ...] = ("a",)

    def infer(self, *operands: Array) -> Array:
        require_tensors(*operands)
        a = operands[0]
        fits = all(x.rank == 2 and x.dtype == a.dtype for x in operands)
        require(fits and a.dtype in (FLOAT64, COMPLEX128), "operands must be float64 or complex128 matrices")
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
