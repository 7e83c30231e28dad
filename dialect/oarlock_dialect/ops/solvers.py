"""Pure ops that LAPACK carries out in single or double precision, on one matrix.

They give a status in place of an error, so that each library function can raise its own. It is 0 on success.
"""

from __future__ import annotations

import enum
from typing import Any

import numpy as np

from oarlock_dialect.ops.routines import DOUBLE, SINGLE, require_matrices, shorter_side
from oarlock_dialect.schema import Op, register, require
from oarlock_dialect.types import COMPLEX64, FLOAT64, INT64, Array, real_dtype

STATUS = Array((), INT64)


class Structure(enum.IntEnum):
    """What is known of a square matrix. The numbers are part of the saved format."""

    GENERAL = 0
    DEFINITE = 1
    """Hermitian, and an error unless it is positive definite."""
    HERMITIAN = 2
    LOWER = 3
    UPPER = 4
    TRIDIAGONAL = 5


class Solver(Op):
    """Its first `matrices` operands are matrices of one dtype."""

    operands: tuple[str, ...] = ("a",)
    matrices = 1
    first_format = 4

    def infer(self, *operands: Array, **attributes: Any) -> Any:
        require_matrices(*operands[: self.matrices], dtypes=DOUBLE + SINGLE)
        return self.types(*operands, **attributes)

    def types(self, *operands: Any, **attributes: Any) -> Any:
        raise NotImplementedError


class LuFactors(Solver):
    """`L` and `U` in one matrix, the row that each row was swapped with, and the number of the first zero pivot."""

    name = "lu_factors"
    results = ("factors", "swaps", "status")

    def types(self, a: Array) -> tuple[Array, ...]:
        return a, Array((shorter_side(a),), INT64), STATUS


lu_factors = register(LuFactors())


class CholeskyFactor(Solver):
    """As `cholesky`. The status is the order of the first minor that is not positive definite."""

    name = "cholesky_factor"
    results = ("factor", "status")

    def types(self, a: Array) -> tuple[Array, ...]:
        return a, STATUS


cholesky_factor = register(CholeskyFactor())


class TriangularSolve(Solver):
    """The `x` for which `t @ x` is `b`, where `t` is a triangle of `a`, with ones on its diagonal if `unit`."""

    name = "triangular_solve"
    operands = ("a", "b")
    attributes = {"lower": int, "unit": int}
    matrices = 2

    def types(self, a: Array, b: Array, lower: int, unit: int) -> Array:
        return b


triangular_solve = register(TriangularSolve())


class BandedSolve(Solver):
    """As `solve`, where the rows of `bands` are the diagonals from the highest down, `below` of them under the main one."""

    name = "banded_solve"
    operands = ("bands", "b")
    attributes = {"below": int}
    results = ("x", "status")
    matrices = 2

    def types(self, bands: Array, b: Array, below: int) -> tuple[Array, ...]:
        require(0 <= below < 2**31, "`below` must be a count")
        return b, STATUS


banded_solve = register(BandedSolve())


class StructuredSolve(Solver):
    """As `solve`, and an estimate of `1 / (norm * ‖a⁻¹‖₁)`, which is accurate only where it is near the dtype's epsilon or less.

    `structure` says what `a` is: 1 positive definite, 2 Hermitian, 3 lower triangular, 4 upper triangular, 5 tridiagonal.
    """

    name = "structured_solve"
    operands: tuple[str, ...] = ("a", "b", "structure", "norm")
    results = ("x", "rcond", "status")
    matrices = 2

    def types(self, *operands: Array) -> tuple[Array, ...]:
        *_, result, structure, norm = operands
        require(structure == STATUS, "`structure` must be an int64 tensor of rank 0")
        require(
            norm == Array((), real_dtype(result.dtype)), "`norm` must be a real scalar of the same precision"
        )
        return result, norm, STATUS


structured_solve = register(StructuredSolve())


class StructuredInverse(StructuredSolve):
    """As `structured_solve`, where `b` is the identity."""

    name = "structured_inverse"
    operands = ("a", "structure", "norm")
    matrices = 1


structured_inverse = register(StructuredInverse())


def complex_dtype(dtype: np.dtype) -> np.dtype:
    return np.result_type(dtype, COMPLEX64)


def _vectors(a: Array, wanted: int) -> Array:
    return a if wanted else a.with_shape((a.shape[0], 0))


class GeneralEigenpairs(Solver):
    """The eigenvalues `alpha / beta` of `a`, against `b` if `generalised`, and the `left` and `right` vectors if wanted.

    All are complex. Without `generalised`, `beta` is 1. An entry that is not finite counts as 0.
    """

    name = "general_eigenpairs"
    operands = ("a", "b")
    attributes = {"generalised": int, "left": int, "right": int}
    results = ("alpha", "beta", "left_vectors", "right_vectors", "status")
    matrices = 2

    def types(self, a: Array, b: Array, generalised: int, left: int, right: int) -> tuple[Array, ...]:
        a = Array(a.shape, complex_dtype(a.dtype))
        values = a.with_shape(a.shape[:1])
        return values, values, _vectors(a, left), _vectors(a, right), STATUS


general_eigenpairs = register(GeneralEigenpairs())

STANDARD_DRIVERS, GENERALISED_DRIVERS = ("ev", "evd", "evr", "evx"), ("gv", "gvd", "gvx")
SUBSET_DRIVERS = ("evr", "evx", "gvx")
EVERY_VALUE, BY_INDEX, BY_VALUE = range(3)


class HermitianEigenpairs(Solver):
    """The eigenvalues and, if wanted, `vectors` that LAPACK's `driver` gives from a triangle. Only the first `count` are set.

    A generalised driver takes `b` and the `problem` 1, 2 or 3. `subset` is 0 for all, 1 for those from the index `low` to
    `high`, or 2 for those between these values. An entry that is not finite, or a bound that is NaN, counts as 0.
    """

    name = "hermitian_eigenpairs"
    operands = ("a", "b", "low", "high")
    attributes = {"driver": str, "problem": int, "subset": int, "lower": int, "vectors": int}
    results = ("values", "eigenvectors", "count", "status")
    matrices = 2

    def types(self, a: Array, b: Array, low: Array, high: Array, **options: Any) -> tuple[Array, ...]:
        driver, subset = options["driver"], options["subset"]
        require(driver in STANDARD_DRIVERS + GENERALISED_DRIVERS, "there is no such driver")
        require(options["problem"] in (1, 2, 3), "`problem` must be 1, 2 or 3")
        require(subset in range(3 if driver in SUBSET_DRIVERS else 1), "the driver has no such `subset`")
        require(low == high == Array((), FLOAT64), "the bounds must be float64 tensors of rank 0")
        return Array(a.shape[:1], real_dtype(a.dtype)), _vectors(a, options["vectors"]), STATUS, STATUS


hermitian_eigenpairs = register(HermitianEigenpairs())
