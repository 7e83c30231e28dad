"""New arrays, from sizes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.primitives import iota
from oarlock.frontend.table import implements


@implements(np.full)
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return np.broadcast_to(np.asarray(fill_value, dtype), shape).copy()


@implements(np.zeros)
def _zeros(shape: Any, dtype: Any = None) -> Any:
    return np.full(shape, 0, np.dtype(dtype))


@implements(np.ones)
def _ones(shape: Any, dtype: Any = None) -> Any:
    return np.full(shape, 1, np.dtype(dtype))


@implements(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return np.full(
        np.shape(a) if shape is None else shape, fill_value, np.asarray(a).dtype if dtype is None else dtype
    )


@implements(np.zeros_like)
def _zeros_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return np.full_like(a, 0, dtype, shape=shape)


@implements(np.ones_like)
def _ones_like(a: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return np.full_like(a, 1, dtype, shape=shape)


@implements(np.empty_like)
def _empty_like(prototype: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    return np.empty(
        np.shape(prototype) if shape is None else shape,
        np.asarray(prototype).dtype if dtype is None else dtype,
    )


@implements(np.arange)
def _arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    counts_up = stop is None and step is None
    start, stop, step = (
        0 if stop is None else start,
        start if stop is None else stop,
        1 if step is None else step,
    )
    natural = np.result_type(np.int64, np.asarray(start), np.asarray(stop), np.asarray(step))
    dtype = natural if dtype is None else np.dtype(dtype)
    if counts_up and natural == np.int64:
        return iota(stop).astype(dtype, copy=False)
    if natural == np.int64:
        count = -((int(start) - int(stop)) // int(step))
    else:
        count = math.ceil(float(stop - start) / float(step))
    # NumPy takes the step from the first two elements, in the result's dtype.
    first = np.asarray(start).astype(dtype)
    return first + iota(count).astype(dtype) * (np.asarray(start + step).astype(dtype) - first)


@implements(np.eye)
def _eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return (iota(N)[:, None] + k == iota(N if M is None else M)).astype(dtype)
