"""Diagonals and triangles."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import require_writable
from oarlock.frontend.library.primitives import iota, known, main_diagonal
from oarlock.frontend.model.table import implements


@implements(np.eye)
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    matrix = np.zeros((N, N if M is None else M), dtype)
    _writable_diagonal(matrix, operator.index(k))[...] = 1
    return matrix


def _writable_diagonal(packed: Any, k: int) -> Any:
    rows, columns = packed.shape
    length = max(min(rows + min(k, 0), columns - max(k, 0)), 0)
    return packed.reshape(-1)[max(k, 0) - min(k, 0) * columns :: columns + 1][:length]


@implements(np.identity)
def _identity(n: Any, dtype: Any = None) -> Any:
    return np.eye(n, dtype=dtype)


@implements(np.diagonal, np.ndarray.diagonal)
def _diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    if np.ndim(a) < 2:
        raise ValueError("diag requires an array of at least two dimensions")
    x, k = np.moveaxis(np.asarray(a), (axis1, axis2), (-2, -1)), operator.index(offset)
    return main_diagonal(x[..., max(-k, 0) :, max(k, 0) :])


@implements(np.diag)
def _diag(v: Any, k: Any = 0) -> Any:
    x = np.asarray(v)
    if x.ndim == 2:
        return x.diagonal(k)
    if x.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    matrix = np.zeros((len(x) + abs(k),) * 2, x.dtype)
    _writable_diagonal(matrix, operator.index(k))[...] = x
    return matrix


@implements(np.diagflat)
def _flat_diag(v: Any, k: Any = 0) -> Any:
    return np.diag(np.reshape(v, -1), k)


@implements(np.trace, np.ndarray.trace)
def _trace(
    a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None, out: Any = None
) -> Any:
    return np.diagonal(a, offset, axis1, axis2).sum(-1, dtype, out)


@implements(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim < 2:
        raise ValueError("array must be at least 2-d")
    if a.ndim > 2 and a.shape != a.shape[:1] * a.ndim:
        raise ValueError("All dimensions of input must be of equal length")
    require_writable(a)
    values = np.asarray(val, a.dtype).reshape(-1)
    for k in range(min(a.shape) if len(values) else 0):
        a[(k,) * a.ndim] = values[k % len(values)]


@implements(np.tri)
def _tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return (iota(N)[:, None] + operator.index(k) >= iota(N if M is None else M)).astype(dtype)


def _lower_mask(x: Any, k: Any) -> Any:
    return np.tri(x.shape[-2:][0], x.shape[-1], k, bool)


@implements(np.tril)
def _tril(m: Any, k: Any = 0) -> Any:
    x = np.asarray(m)
    return np.where(_lower_mask(x, k), x, x.dtype.type(0))


@implements(np.triu)
def _triu(m: Any, k: Any = 0) -> Any:
    x = np.asarray(m)
    return np.where(_lower_mask(x, operator.index(k) - 1), x.dtype.type(0), x)


def _triangle(n: Any, k: Any, m: Any, is_upper: bool) -> tuple[Any, Any]:
    width = max(operator.index(n if m is None else m), 0)
    cuts = np.clip(iota(n) + (k if is_upper else k + 1), 0, width)
    count = (width - cuts if is_upper else cuts).sum()
    rows, columns, filled = np.empty(count, np.int64), np.empty(count, np.int64), 0
    for row, cut in enumerate(cuts):
        start, length = (int(cut), width - int(cut)) if is_upper else (0, int(cut))
        rows[filled : filled + length], columns[filled : filled + length] = row, iota(length) + start
        filled += length
    return rows, columns


@implements(np.tril_indices)
def _tril_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return _triangle(n, k, m, False)


@implements(np.triu_indices)
def _triu_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return _triangle(n, k, m, True)


@implements(np.diag_indices)
def _diag_indices(n: Any, ndim: Any = 2) -> Any:
    return (np.arange(n),) * known(ndim, "`ndim`")


@implements(np.diag_indices_from)
def _diag_indices_from(arr: Any) -> Any:
    if arr.ndim < 2 or arr.shape != arr.shape[:1] * arr.ndim:
        raise ValueError("input array must be at least 2-d, with all dimensions of equal length")
    return np.diag_indices(len(arr), arr.ndim)


def _from_matrix(indices: Any) -> Any:
    def function(arr: Any, k: Any = 0) -> Any:
        if arr.ndim != 2:
            raise ValueError("input array must be 2-d")
        return indices(arr.shape[0], k, arr.shape[1])

    return function


implements(np.tril_indices_from)(_from_matrix(np.tril_indices))
implements(np.triu_indices_from)(_from_matrix(np.triu_indices))


@implements(np.vander)
def _vander(x: Any, N: Any = None, increasing: Any = False) -> Any:
    points = np.asarray(x)
    if points.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    matrix = np.empty((len(points), len(points) if N is None else N), np.promote_types(points.dtype, int))
    powers = matrix if increasing else matrix[:, ::-1]
    for row in range(len(points)):
        power = matrix.dtype.type(1)
        for column in range(matrix.shape[1]):
            powers[row, column] = power
            power = power * points[row] if column else matrix.dtype.type(points[row])
    return matrix
