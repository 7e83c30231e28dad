"""Ops on a sparse matrix, which they take in CSR form as `data`, `indices` and `indptr`.

The entries of a row may be in any order, and those in one place add up.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock_dialect.ops.arrays import require_tensors
from oarlock_dialect.ops.views import require_shape
from oarlock_dialect.schema import Errors, Op, Sizes, register, require
from oarlock_dialect.types import FLOAT16, INT32, INT64, Array, Shape

MALFORMED = "the `indices` or the `indptr` of this sparse matrix are not valid for its shape"


class OnSparseMatrix(Op):
    operands: tuple[str, ...] = ("data", "indices", "indptr")
    first_format = 4

    def raises(self, *operands: Array, **attributes: Any) -> Errors:
        return (ValueError,)


def _require_matrix(data: Array, indices: Array, indptr: Array) -> None:
    require_tensors(data, indices, indptr)
    require(data.rank == indices.rank == indptr.rank == 1, "the parts of the matrix must be vectors")
    require({indices.dtype, indptr.dtype} <= {INT32, INT64}, "indices must be int32 or int64")


class SparseProduct(OnSparseMatrix):
    """`a @ x`, or `a.T @ x` if `transposed` is 1, where `a` is the CSR matrix of the first three operands.

    `x` is a vector or a matrix, and the result has its dtype and `sizes[0]` rows. Indices or sizes that do not
    fit raise `ValueError`.
    """

    name = "sparse_product"
    operands = (*OnSparseMatrix.operands, "x")
    attributes = {"transposed": int, "sizes": Sizes}
    MOST_PARTS = 8
    """A transposed product adds up at most this many partial results, however many threads there are."""

    def infer(
        self, data: Array, indices: Array, indptr: Array, x: Array, transposed: int, sizes: Shape
    ) -> Array:
        _require_matrix(data, indices, indptr)
        require_tensors(x)
        require(x.rank in (1, 2) and x.dtype != FLOAT16, "`x` must be a vector or a matrix, and not float16")
        require(np.can_cast(data.dtype, x.dtype), "the dtype of `x` must be able to hold the data")
        require(transposed in (0, 1) and len(sizes) == 1, "`transposed` must be 0 or 1, with one size")
        require_shape(shape := (*sizes, *x.shape[1:]), x.dtype)
        return x.with_shape(shape)


sparse_product = register(SparseProduct())


class SparseDiagonal(OnSparseMatrix):
    """For each row `i` of the CSR matrix of that `shape`, its element in column `i + offsets[0]`, or else 0.

    Indices or sizes that do not fit raise `ValueError`.
    """

    name = "sparse_diagonal"
    attributes = {"shape": Sizes, "offsets": Sizes}

    def infer(self, data: Array, indices: Array, indptr: Array, shape: Shape, offsets: Shape) -> Array:
        _require_matrix(data, indices, indptr)
        require(len(shape) == 2 and len(offsets) == 1, "there must be two sizes and one offset")
        require_shape(shape[:1], data.dtype)
        return data.with_shape(shape[:1])


sparse_diagonal = register(SparseDiagonal())
