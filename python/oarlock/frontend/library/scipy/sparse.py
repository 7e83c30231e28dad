"""`scipy.sparse`: CSR and CSC arrays and matrices.

A *line* is a row of a CSR matrix or a column of a CSC one, so each is the other's transpose with the same parts.
"""

from __future__ import annotations

import operator
import sys
from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_array
from oarlock.frontend.library.primitives import known, refuse
from oarlock.frontend.library.scipy.dense_matrices import as_matrix
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.table import intrinsic, primitive, stands_in
from oarlock.frontend.objects import classes, operands
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.sparse_matrices import PARTS
from oarlock_dialect.ops.sparse import MALFORMED, sparse_diagonal, sparse_product
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import INT32, INT64


@intrinsic("scipy.sparse.issparse")
def _is_sparse(t: Tracer, x: Any) -> bool:
    module = sys.modules["scipy.sparse"]
    return issubclass(v.public_type(x), module.sparray | module.spmatrix)


@intrinsic("scipy.sparse.isspmatrix")
def _is_sparse_matrix(t: Tracer, x: Any) -> bool:
    return issubclass(v.public_type(x), sys.modules["scipy.sparse"].spmatrix)


@primitive
def _part(t: Tracer, matrix: v.Object, name: str) -> v.Array:
    """`data`, `indices` or `indptr`. Its length is left open, since no code gains by knowing it."""
    if type(held := t.read(matrix).as_dict()[f"_{name}"]) is v.Unread:
        t.hints.open_shape(held.source, (-1,))
    part = classes.entry(t, matrix, f"_{name}")
    if isinstance(part, v.Opaque):
        raise classes.refusal_of(part)
    is_vector = v.python_type(part) is np.ndarray and part.rank == 1
    if not is_vector or (part.dtype == np.float16 if name == "data" else part.dtype not in (INT32, INT64)):
        raise Unsupported(f"the `{name}` of this sparse matrix is not an array of a kind that SciPy makes")
    return part


@primitive
def _is_made_here(t: Tracer, matrix: v.Object) -> bool:
    return matrix.source is None


@primitive
def _require_canonical(t: Tracer, matrix: v.Object) -> None:
    if (origin := t.inputs.origins.get(matrix)) is not None:
        found = origin.result_of(PARTS["sparse_is_canonical"])
        t.outside.guard("equal", found.source, found.target)
        if found.target:
            return
    raise Unsupported(
        "SciPy would sort this matrix's entries and merge its duplicates in place",
        "call its `sum_duplicates()` before the compiled function, or sum the result of `sum(axis=0)`",
    )


@primitive
def _product(t: Tracer, parts: tuple[Any, ...], x: Any, transposed: bool, rows: Any) -> v.Array:
    tensors = [operands.tensor(t, operand) for operand in (*parts, x)]
    product = t.emit(sparse_product, *tensors, transposed=int(transposed), sizes=(operands.entry(t, rows),))
    return v.Array(operands.in_c_order(t, product), v.hints_of(rows, x))


@primitive
def _diagonal(t: Tracer, parts: tuple[Any, ...], shape: tuple[Any, ...], offset: Any) -> v.Array:
    tensors, sizes = [operands.tensor(t, x) for x in parts], tuple(operands.entry(t, n) for n in shape)
    found = t.emit(sparse_diagonal, *tensors, shape=sizes, offsets=(operands.entry(t, offset),))
    return v.Array(operands.in_c_order(t, found), v.hints_of(shape))


def _is_scalar(other: Any) -> bool:
    return np.isscalar(other) or (type(other) is np.ndarray and other.ndim == 0)


def _dense(other: Any) -> Any:
    if not (type(other) is np.ndarray or type(other) in (list, tuple)):
        refuse(
            "a sparse matrix can be multiplied only by a number or an `ndarray` in compiled code", USE_OUTSIDE
        )
    return np.asarray(other)


def _axis_of(axis: Any) -> Any:
    """0 or 1, or `None` for both."""
    if known(axis, "`axis`") is not None and (type(axis) is not int or not -2 <= axis < 2):
        refuse("the `axis` of a sparse matrix must be 0, 1 or `None` in compiled code")
    return None if axis is None else axis % 2


def _require_defaults(dtype: Any, out: Any) -> None:
    if dtype is not None or out is not None:
        refuse(
            "`dtype` and `out` of a sparse matrix's methods are not supported", "convert or copy the result"
        )


def _is_canonical(indices: Any, indptr: Any) -> Any:
    """Whether the indices of each line rise strictly."""
    falls = 0
    for line in range(len(indptr) - 1):
        for entry in range(indptr[line] + 1, indptr[line + 1]):
            falls += int(indices[entry] <= indices[entry - 1])
    return falls == 0


def _merge_duplicates(data: Any, indices: Any, indptr: Any) -> int:
    """Sort each line and add up its duplicates, in place. The result is how many entries are left."""
    start = count = 0
    for line in range(len(indptr) - 1):
        stop = int(indptr[line + 1])
        order = np.argsort(indices[start:stop], kind="stable")
        data[start:stop], indices[start:stop] = data[start:stop][order], indices[start:stop][order]
        for entry in range(start, stop):
            if entry > start and indices[entry] == indices[count - 1]:
                data[count - 1] += data[entry]
            else:
                data[count], indices[count] = data[entry], indices[entry]
                count += 1
        indptr[line + 1], start = count, stop
    return count


def _made(kind: Any, data: Any, indices: Any, indptr: Any, shape: Any) -> Any:
    made = object.__new__(kind)
    made._data, made._indices, made._indptr, made._shape = data, indices, indptr, shape
    return made


class _Compressed:
    __array_priority__ = 10.1
    __instance_attributes__ = ("data", "indices", "indptr")
    format: str
    _is_matrix = False
    _data: Any
    _indices: Any
    _shape: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        refuse("a sparse matrix cannot be built in compiled code", "build it outside, and pass it in")

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        parts = {
            name: found.result_of(PARTS[f"sparse_{name}"]) for name in ("data", "indices", "indptr", "shape")
        }
        return {
            f"_{name}": v.Unread(part.source.spelt(f"{found.source}.{name}"), part.target)
            for name, part in parts.items()
        }

    def _kinds(self) -> tuple[Any, Any]:
        """Its own class, and that of its transpose."""
        by_rows, by_columns = (_CsrMatrix, _CscMatrix) if self._is_matrix else (_CsrArray, _CscArray)
        return (by_rows, by_columns) if self.format == "csr" else (by_columns, by_rows)

    def _parts(self) -> tuple[Any, Any, Any]:
        return _part(self, "data"), _part(self, "indices"), _part(self, "indptr")

    def _sizes(self) -> tuple[Any, Any]:
        if len(self._shape) != 2:
            refuse("a 1-D sparse array is not supported", "reshape it to one row")
        return self._shape[0], self._shape[1]

    def _lines(self) -> tuple[Any, Any]:
        """How many lines there are, and how long each is."""
        rows, columns = self._sizes()
        return (rows, columns) if self.format == "csr" else (columns, rows)

    def _with_data(self, data: Any) -> Any:
        _, indices, indptr = self._parts()
        return _made(self._kinds()[0], data, indices.copy(), indptr.copy(), self._shape)

    def _index_part(self, name: str) -> Any:
        _, indices, indptr = self._parts()
        may_be_converted = indices.dtype != indptr.dtype or (self._is_matrix and indices.dtype == INT64)
        if _is_made_here(self) and may_be_converted:
            refuse(f"SciPy chooses the dtype of this matrix's `{name}` by its contents", USE_OUTSIDE)
        return _part(self, name)

    def _require_same(self, name: str, array: Any) -> None:
        """`matrix.data *= 2` assigns the array that is there."""
        if array is not _part(self, name):
            refuse(f"the `{name}` of this sparse matrix cannot be replaced", f"assign to `{name}[:]`")

    @property
    def data(self) -> Any:
        return _part(self, "data")

    @data.setter
    def data(self, array: Any) -> None:
        if _is_made_here(self) and is_array(array):
            self._data = array
        else:
            self._require_same("data", array)

    @property
    def indices(self) -> Any:
        return self._index_part("indices")

    @indices.setter
    def indices(self, array: Any) -> None:
        self._require_same("indices", array)

    @property
    def indptr(self) -> Any:
        return self._index_part("indptr")

    @indptr.setter
    def indptr(self, array: Any) -> None:
        self._require_same("indptr", array)

    @property
    def shape(self) -> Any:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def dtype(self) -> Any:
        return self.data.dtype

    @property
    def nnz(self) -> int:
        return int(_part(self, "indptr")[-1])

    size = nnz

    def transpose(self, axes: Any = None, copy: Any = False) -> Any:
        if axes is not None and axes != (1, 0):
            raise ValueError("the only permutation of a sparse matrix's axes is (1, 0)")
        rows, columns = self._sizes()
        data, indices, indptr = self._parts()
        turned = _made(self._kinds()[1], data[:], indices[:], indptr, (columns, rows))
        return turned.copy() if known(copy, "`copy`") else turned

    @property
    def T(self) -> Any:
        return self.transpose()

    def copy(self) -> Any:
        return self._with_data(self.data.copy())

    def _in_format(self, wanted: str, copy: Any) -> Any:
        if wanted != self.format:
            refuse("a sparse matrix cannot change its format in compiled code", "convert it before the call")
        return self.copy() if known(copy, "`copy`") else self

    def tocsr(self, copy: Any = False) -> Any:
        return self._in_format("csr", copy)

    def tocsc(self, copy: Any = False) -> Any:
        return self._in_format("csc", copy)

    def _times(self, x: Any, on_left: bool = False) -> Any:
        """`self @ x`, or `self.T @ x` for an `x` that was `on_left`."""
        rows, depth = self._sizes()[:: -1 if on_left else 1]
        if x.ndim > 2:
            raise ValueError("could not interpret dimensions")
        if len(x) != depth:
            raise ValueError(f"matmul: dimension mismatch with signature (n,k={depth}),(k={len(x)},m)->(n,m)")
        dtype = np.result_type(self.dtype, x.dtype)
        x = x.astype(np.float32 if dtype == np.float16 else dtype, copy=False)
        return _product(self._parts(), x, (self.format == "csc") != on_left, rows)

    def __matmul__(self, other: Any) -> Any:
        if _is_scalar(other):
            raise ValueError("Scalar operands are not allowed, use '*' instead")
        return self._times(_dense(other))

    def __rmatmul__(self, other: Any) -> Any:
        if _is_scalar(other):
            raise ValueError("Scalar operands are not allowed, use '*' instead")
        return self._times(_dense(other).T, on_left=True).T

    def dot(self, other: Any) -> Any:
        return self * other if np.isscalar(other) else self @ other

    def multiply(self, other: Any) -> Any:
        if not _is_scalar(other):
            refuse("an elementwise product with a sparse matrix is not supported", USE_OUTSIDE)
        return self._with_data(self.data * other)

    def __mul__(self, other: Any) -> Any:
        return self @ other if self._is_matrix and not _is_scalar(other) else self.multiply(other)

    def __rmul__(self, other: Any) -> Any:
        return self.__rmatmul__(other) if self._is_matrix and not _is_scalar(other) else self.multiply(other)

    def __truediv__(self, other: Any) -> Any:
        if not _is_scalar(other) or self.dtype not in (np.float64, np.complex64, np.complex128):
            refuse(
                "only a float64 or complex sparse matrix can be divided, by a number", "multiply it instead"
            )
        return self.multiply(1 / other)

    def __neg__(self) -> Any:
        if self.dtype == np.bool_:
            raise NotImplementedError("negating a boolean sparse array is not supported")
        return self._with_data(-self.data)

    def __imul__(self, other: Any) -> Any:
        if not _is_scalar(other):
            return NotImplemented
        np.multiply(self.data, other, out=self.data)
        return self

    def __itruediv__(self, other: Any) -> Any:
        return self.__imul__(1.0 / other) if _is_scalar(other) else NotImplemented

    def _shaped(self, sums: Any, axis: int) -> Any:
        return as_matrix(np.expand_dims(sums, axis)) if self._is_matrix else sums

    def _sums(self, axis: int, weight: Any) -> Any:
        """Of the entries, each times `weight`, which is a scalar of the result's dtype."""
        return self._times(np.full(self._sizes()[axis], weight), on_left=axis == 0)

    def sum_duplicates(self) -> None:
        """The arrays of an outside matrix cannot be replaced, so it must need no change."""
        self._check_pointers()
        if not _is_made_here(self):
            return _require_canonical(self)
        data, indices, indptr = self._parts()
        if not _is_canonical(indices, indptr):
            count = _merge_duplicates(data, indices, indptr)
            self._data, self._indices = data[:count], indices[:count]

    def sum(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        _require_defaults(dtype, out)
        if (axis := _axis_of(axis)) is None:
            self.sum_duplicates()
            return self.data[: self.nnz].sum()
        return self._shaped(self._sums(axis, self.data[:0].sum().dtype.type(1)), axis)

    def mean(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        _require_defaults(dtype, out)
        rows, columns = self._sizes()
        kind = self.dtype.type if self.dtype.kind in "fc" else np.float64
        if (axis := _axis_of(axis)) is None:
            return self._sums(int(self.format == "csr"), kind(1.0 / (rows * columns))).sum()
        return self._shaped(self._sums(axis, kind(1.0 / (rows, columns)[axis])), axis)

    def _check_pointers(self) -> None:
        data, indices, indptr = self._parts()
        if len(indptr) != self._lines()[0] + 1 or indptr[0] != 0 or indptr[-1] > min(len(data), len(indices)):
            raise ValueError(MALFORMED)
        if (indptr[1:] < indptr[:-1]).any():
            raise ValueError(MALFORMED)

    def diagonal(self, k: Any = 0) -> Any:
        offset = operator.index(k) if self.format == "csr" else -operator.index(k)
        found = _diagonal(self._parts(), self._lines(), offset)
        return found[max(-offset, 0) : max(self._lines()[1] - offset, 0)].copy()

    def trace(self, offset: Any = 0) -> Any:
        return self.diagonal(offset).sum()

    def toarray(self, order: Any = None, out: Any = None) -> Any:
        _require_defaults(None, out)
        self._check_pointers()
        data, indices, indptr = self._parts()
        dense, used = np.zeros(self._lines(), data.dtype), indices[: self.nnz]
        if ((used < 0) | (used >= dense.shape[1])).any():
            raise ValueError(MALFORMED)
        for line in range(len(dense)):
            for entry in range(indptr[line], indptr[line + 1]):
                dense[line, indices[entry]] += data[entry]
        return np.asarray(dense if self.format == "csr" else dense.T, order=order)

    def todense(self, order: Any = None, out: Any = None) -> Any:
        dense = self.toarray(order, out)
        return as_matrix(dense) if self._is_matrix else dense


@stands_in("scipy.sparse.csr_array")
class _CsrArray(_Compressed):
    format = "csr"


@stands_in("scipy.sparse.csc_array")
class _CscArray(_Compressed):
    format = "csc"


@stands_in("scipy.sparse.csr_matrix")
class _CsrMatrix(_Compressed):
    format, _is_matrix = "csr", True


@stands_in("scipy.sparse.csc_matrix")
class _CscMatrix(_Compressed):
    format, _is_matrix = "csc", True
