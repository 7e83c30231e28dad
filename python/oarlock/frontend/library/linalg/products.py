"""Products and norms."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import conjugated, inexact, into, is_scalar, widened
from oarlock.frontend.library.numerics.statistics import squared_magnitude
from oarlock.frontend.library.primitives import axes_of, is_known, is_packed, known, refuse
from oarlock.frontend.model.table import implements
from oarlock.frontend.releases import BEFORE_2_3


def _product(x: Any, y: Any) -> Any:
    """`x @ y`. For two single elements `np.dot` takes no sum, and so a zero keeps its sign."""
    product = x @ y
    if is_known(x.shape + y.shape) and x.size == 1 == y.size and product.dtype.char in "fdFD":
        return (x * y).reshape(product.shape)[()] if max(x.ndim, y.ndim) <= 2 else product
    return product


@implements(np.dot, np.ndarray.dot)
def _dot(a: Any, b: Any, out: Any = None) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        product = np.asarray(a) * np.asarray(b)
    elif np.ndim(a) > 1 and np.ndim(b) > 2:
        product = np.tensordot(a, b, (-1, -2))
    else:
        product = _product(np.asarray(a), np.asarray(b))
    if out is not None and (out.dtype != product.dtype or not is_packed(out)):
        raise ValueError("output array is not acceptable (must have the right datatype and be a C-Array)")
    return into(out, product) if product.ndim or out is None else into(out, product)[()]


@implements(np.vdot)
def _vdot(a: Any, b: Any, /) -> Any:
    return conjugated(a).reshape(-1) @ np.reshape(b, -1)


@implements(np.inner)
def _inner(a: Any, b: Any, /) -> Any:
    return np.dot(a, b if np.ndim(a) == 0 or np.ndim(b) < 2 else np.swapaxes(b, -1, -2))


@implements(np.vecdot)
def _vecdot(x1: Any, x2: Any, /, out: Any = None, *, axis: Any = -1) -> Any:
    if np.ndim(x1) == 0 or np.ndim(x2) == 0:
        raise ValueError("vecdot: Input operand does not have enough dimensions")
    a, b = np.moveaxis(conjugated(x1), axis, -1), np.moveaxis(np.asarray(x2), axis, -1)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError("vecdot: Input operand 1 has a mismatch in its core dimension 0")
    dtype = np.result_type(a, b)
    products = widened(a.astype(dtype, copy=False)) * b
    return into(out, products.sum(-1, products.dtype).astype(dtype, copy=False))


if hasattr(np, "matvec"):  # From NumPy 2.2.

    @implements(np.matvec)
    def _matvec(x1: Any, x2: Any, /, out: Any = None) -> Any:
        if np.ndim(x1) < 2 or np.ndim(x2) < 1:
            raise ValueError("Input operand does not have enough dimensions")
        return into(out, (x1 @ np.asarray(x2)[..., None])[..., 0])

    @implements(np.vecmat)
    def _vecmat(x1: Any, x2: Any, /, out: Any = None) -> Any:
        return np.matvec(np.matrix_transpose(x2), conjugated(x1), out)


@implements(np.outer)
def _outer(a: Any, b: Any, out: Any = None) -> Any:
    return np.multiply(np.reshape(a, (-1, 1)), np.reshape(b, (1, -1)), out=out)


@implements(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    x, y = np.asarray(a), np.asarray(b)
    if is_scalar(axes):
        axes = tuple(range(-known(axes, "`axes`"), 0)), tuple(range(axes))
    summed_x, summed_y = axes_of(axes[0], x.ndim), axes_of(axes[1], y.ndim)
    if [x.shape[k] for k in summed_x] != [y.shape[k] for k in summed_y]:
        raise ValueError("shape-mismatch for sum")
    kept_x, kept_y = (
        [k for k in range(x.ndim) if k not in summed_x],
        [k for k in range(y.ndim) if k not in summed_y],
    )
    product = _product(grouped(x, (kept_x, summed_x)), grouped(y, (summed_y, kept_y)))
    return product.reshape([x.shape[k] for k in kept_x] + [y.shape[k] for k in kept_y])


def grouped(x: Any, groups: Any) -> Any:
    """`x` with one axis for each group of its axes. A product reads the copy from `x` itself."""
    order = [axis for group in groups for axis in group]
    return x.transpose(order).copy().reshape([math.prod([x.shape[k] for k in group]) for group in groups])


@implements(np.kron)
def _kron(a: Any, b: Any) -> Any:
    x, y = np.array(a, copy=None, ndmin=np.ndim(b)), np.array(b, copy=None, ndmin=np.ndim(a))
    blocks = x[(slice(None), None) * x.ndim] * y[(None, slice(None)) * x.ndim]
    return blocks.copy().reshape([m * n for m, n in zip(x.shape, y.shape, strict=True)])


@implements(np.cross)
def _cross(a: Any, b: Any, *, axis: Any = -1) -> Any:
    x, y = np.moveaxis(np.asarray(a), axis, -1), np.moveaxis(np.asarray(b), axis, -1)
    if x.shape[-1] not in (2, 3) or y.shape[-1] not in (2, 3):
        raise ValueError("incompatible dimensions for cross product (dimension must be 2 or 3)")
    lengths = known((x.shape[-1], y.shape[-1]), "the length of the vectors in `np.cross`")
    if lengths == (2, 2):
        return np.asarray(x[..., 0] * y[..., 1] - x[..., 1] * y[..., 0])
    if lengths != (3, 3):
        refuse("`np.cross` does not support a 2-vector with a 3-vector", "append a 0 to the shorter")
    components = [x[..., j] * y[..., k] - x[..., k] * y[..., j] for j, k in ((1, 2), (2, 0), (0, 1))]
    return np.moveaxis(np.stack(components, -1), -1, axis)


@implements(np.linalg.matrix_power)
def _matrix_power(a: Any, n: Any) -> Any:
    x, left = np.asarray(a), abs(operator.index(n))
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    factor = np.linalg.inv(x) if n < 0 else x
    if left == 0:
        return np.full_like(x, np.eye(x.shape[-1]))
    while left % 2 == 0:
        factor, left = factor @ factor, left // 2
    power = factor
    while left > 1:
        factor, left = factor @ factor, left // 2
        power = power @ factor if left % 2 else power
    return power


@implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x, order = inexact(x), known(ord, "`ord`")
    axes = axes_of(axis, x.ndim)
    if len(axes) not in (1, 2) and not (axis is None and order is None):
        raise ValueError("Improper number of dimensions to norm.")
    if len(axes) != 2:
        return _vector_norm(x, order, axes, keepdims)
    if order in (None, "fro", "f"):
        return _vector_norm(x, 2, axes, keepdims)
    if order in (2, -2, "nuc"):
        values = np.linalg.svdvals(np.moveaxis(x, axes, (-2, -1)))
        size = values.sum(-1) if order == "nuc" else _bound(values, order, -1, False)
        return np.expand_dims(size, axes) if known(keepdims, "`keepdims`") else size
    return _matrix_norm(np.abs(x), order, axes, keepdims)


def _vector_norm(x: Any, order: Any, axes: tuple[int, ...], keepdims: Any) -> Any:
    if order in (None, 2):
        return np.sqrt(squared_magnitude(x).sum(axes, keepdims=keepdims))
    if isinstance(order, str):
        raise ValueError(f"Invalid norm order '{order}' for vectors")
    sizes = np.abs(x)
    if order in (np.inf, -np.inf):
        return _bound(sizes, order, axes, keepdims)
    if order in (0, 1):
        return np.sum(sizes if order else x != 0, axes, sizes.dtype, keepdims=keepdims)
    return (sizes ** float(order)).sum(axes, keepdims=keepdims) ** (1 / float(order))


@implements(np.linalg.matrix_norm)
def _norm_of_matrices(x: Any, /, *, keepdims: Any = False, ord: Any = "fro") -> Any:
    return np.linalg.norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.vector_norm)
def _norm_of_vectors(x: Any, /, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Any:
    return _vector_norm(inexact(x), known(ord, "`ord`"), axes_of(axis, np.ndim(x)), keepdims)


def _bound(sizes: Any, order: Any, axes: Any, keepdims: Any) -> Any:
    if order > 0:
        return sizes.max(axes, keepdims=keepdims, initial=None if BEFORE_2_3 else 0)
    return sizes.min(axes, keepdims=keepdims)


def _matrix_norm(sizes: Any, order: Any, axes: tuple[int, ...], keepdims: Any) -> Any:
    if order not in (1, -1, np.inf, -np.inf):
        raise ValueError("Invalid norm order for matrices.")
    return _bound(sizes.sum(axes[abs(order) != 1], keepdims=True), order, axes, keepdims)
