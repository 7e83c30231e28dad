"""Reductions and statistics."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.primitives import axes_of, fold, iota
from oarlock.frontend.table import implements

ndarray: Any = np.ndarray


def _accumulated(a: Any, dtype: Any) -> Any:
    """`a` in the dtype that sums and products use."""
    x = np.asarray(a)
    return x.astype(
        {"b": np.int64, "i": np.int64, "u": np.uint64}.get(x.dtype.kind, x.dtype) if dtype is None else dtype,
        copy=False,
    )


@implements(np.sum, ndarray.sum)
def _sum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    return fold("sum", _accumulated(a, dtype), axes_of(axis, np.ndim(a)), keepdims)


@implements(np.prod, ndarray.prod)
def _prod(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    return fold("prod", _accumulated(a, dtype), axes_of(axis, np.ndim(a)), keepdims)


@implements(np.max, np.amax, ndarray.max)
def _max(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return fold("max", a, axes_of(axis, np.ndim(a)), keepdims)


@implements(np.min, np.amin, ndarray.min)
def _min(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return fold("min", a, axes_of(axis, np.ndim(a)), keepdims)


@implements(np.any, ndarray.any)
def _any(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.sum(a, axis, bool, keepdims=keepdims)


@implements(np.all, ndarray.all)
def _all(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.prod(a, axis, bool, keepdims=keepdims)


def _count(a: Any, axis: Any) -> int:
    return math.prod([np.shape(a)[k] for k in axes_of(axis, np.ndim(a))])


def _divided(total: Any, count: Any) -> Any:
    return total / count if total.dtype.kind == "f" else (total / count).astype(total.dtype)


@implements(np.mean, ndarray.mean)
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    x = np.asarray(a)
    return _divided(
        x.sum(axis, np.float64 if dtype is None and x.dtype.kind in "biu" else dtype, keepdims=keepdims),
        _count(x, axis),
    )


@implements(np.var, ndarray.var)
def _var(a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    centred = np.asarray(a) - np.mean(a, axis, dtype, keepdims=True)
    return _divided(np.sum(centred * centred, axis, dtype, keepdims=keepdims), max(_count(a, axis) - ddof, 0))


@implements(np.std, ndarray.std)
def _std(a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(np.var(a, axis, dtype, ddof=ddof, keepdims=keepdims))


def _position_of(name: str, a: Any, axis: Any, keepdims: Any) -> Any:
    """The first position of the extreme, or of a NaN. Two plain reductions, so both are vectorised."""
    if axis is None:
        position = _position_of(name, np.reshape(a, -1), 0, False)
        return np.reshape(position, (1,) * np.ndim(a)) if keepdims else position
    x = np.asarray(a)
    (axis,) = axes_of(axis, x.ndim)
    if x.shape[axis] == 0:
        raise ValueError(f"attempt to get arg{name} of an empty sequence")
    positions = iota(x.shape[axis])[(slice(None), *(None,) * (x.ndim - 1 - axis))]
    found = (x == fold(name, x, (axis,), True)) | (x != x)
    return fold("min", np.where(found, positions, x.shape[axis]), (axis,), keepdims)


@implements(np.argmax, ndarray.argmax)
def _argmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _position_of("max", a, axis, keepdims)


@implements(np.argmin, ndarray.argmin)
def _argmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _position_of("min", a, axis, keepdims)


@implements(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.sum(np.asarray(a, bool), axis, keepdims=keepdims)


@implements(np.clip, ndarray.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None) -> Any:
    raised = np.asarray(a) if a_min is None else np.maximum(np.asarray(a), a_min)
    return np.positive(raised, out=out) if a_max is None else np.minimum(raised, a_max, out=out)
