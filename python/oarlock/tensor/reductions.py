"""Reductions, scans and orderings. `axis` is one axis, a list of them, or `None` or `[]` for all."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.tensor.core import Name
from oarlock.tensor.overrides import overridable


def _axes(axis: Any) -> Any:
    return (tuple(axis) or None) if isinstance(axis, (list, tuple)) else axis


def sum(x: Any, axis: Any = None, dtype: Any = None, keepdim: bool = False, name: Name = None) -> Any:
    return np.sum(x, _axes(axis), dtype, keepdims=keepdim)


def prod(x: Any, axis: Any = None, keepdim: bool = False, dtype: Any = None, name: Name = None) -> Any:
    return np.prod(x, _axes(axis), dtype, keepdims=keepdim)


@overridable
def mean(x: Any, axis: Any = None, keepdim: bool = False, name: Name = None) -> Any:
    return np.mean(x, _axes(axis), keepdims=keepdim)


def max(x: Any, axis: Any = None, keepdim: bool = False, name: Name = None) -> Any:
    return np.max(x, _axes(axis), keepdims=keepdim)


def min(x: Any, axis: Any = None, keepdim: bool = False, name: Name = None) -> Any:
    return np.min(x, _axes(axis), keepdims=keepdim)


def all(x: Any, axis: Any = None, keepdim: bool = False, name: Name = None) -> Any:
    return np.all(x, _axes(axis), keepdims=keepdim)


def any(x: Any, axis: Any = None, keepdim: bool = False, name: Name = None) -> Any:
    return np.any(x, _axes(axis), keepdims=keepdim)


def var(x: Any, axis: Any = None, unbiased: bool = True, keepdim: bool = False, name: Name = None) -> Any:
    return np.var(x, _axes(axis), ddof=int(unbiased), keepdims=keepdim)


def std(x: Any, axis: Any = None, unbiased: bool = True, keepdim: bool = False, name: Name = None) -> Any:
    return np.std(x, _axes(axis), ddof=int(unbiased), keepdims=keepdim)


def argmax(x: Any, axis: Any = None, keepdim: bool = False, dtype: Any = "int64", name: Name = None) -> Any:
    return np.argmax(x, axis, keepdims=keepdim).astype(dtype, copy=False)


def argmin(x: Any, axis: Any = None, keepdim: bool = False, dtype: Any = "int64", name: Name = None) -> Any:
    return np.argmin(x, axis, keepdims=keepdim).astype(dtype, copy=False)


def logsumexp(x: Any, axis: Any = None, keepdim: bool = False, name: Name = None) -> Any:
    largest = max(x, axis, True)
    shift = np.where(np.isfinite(largest), largest, 0)
    logarithm = np.log(sum(np.exp(x - shift), axis, keepdim=keepdim))
    return logarithm + shift.reshape(logarithm.shape)


def cumsum(x: Any, axis: Any = None, dtype: Any = None, name: Name = None) -> Any:
    return np.cumsum(x, axis, dtype)


def cumprod(x: Any, dim: Any = None, dtype: Any = None, name: Name = None) -> Any:
    return np.cumprod(x, dim, dtype)


def sort(x: Any, axis: int = -1, descending: bool = False, stable: bool = False, name: Name = None) -> Any:
    ordered = np.sort(x, axis)
    return np.flip(ordered, axis).copy() if descending else ordered


def argsort(x: Any, axis: int = -1, descending: bool = False, stable: bool = False, name: Name = None) -> Any:
    """Equal elements always keep their order."""
    if descending:
        return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)
    return np.argsort(x, axis, kind="stable")


def topk(
    x: Any, k: int, axis: Any = None, largest: bool = True, sorted: bool = True, name: Name = None
) -> tuple[Any, Any]:
    """The `k` largest or smallest values along `axis`, the last by default, and their indices."""
    axis = np.lib.array_utils.normalize_axis_index(-1 if axis is None else axis, x.ndim)
    if not 0 <= k <= x.shape[axis]:
        raise ValueError(f"topk cannot take {k} of {x.shape[axis]} elements")
    indices = argsort(x, axis, largest)[(*(slice(None),) * axis, slice(k))]
    return np.take_along_axis(x, indices, axis), indices
