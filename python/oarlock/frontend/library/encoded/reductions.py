"""Sums and extremes of times."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import along, axis_of, count_along
from oarlock.frontend.library.encoded.storage import outcome, storage, tail, wrapped
from oarlock.frontend.library.encoded.ufuncs import require_sum_fits
from oarlock.frontend.library.encoded.units import CHECKS_OVERFLOW, NAT, in_order, unless
from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.objects.overrides import overrides

ndarray: Any = np.ndarray


def counts_of(a: Any) -> Any:
    if tail(a):
        refuse(f"this function is not supported for {a.dtype}", "apply it to a field of numbers")
    return storage(a)


@overrides(np.min, np.amin, ndarray.min)
def _min(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return wrapped(np.min(counts_of(a), axis, keepdims=keepdims), a.dtype)  # NaT is the least count.


@overrides(np.max, np.amax, ndarray.max)
def _max(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return wrapped(np.max(in_order(counts_of(a)), axis, keepdims=keepdims) + 1, a.dtype)


@overrides(np.nanmin)
def _nan_min(a: Any) -> Any:
    return wrapped(np.min(in_order(counts_of(a))) + 1, a.dtype)


@overrides(np.nanmax)
def _nan_max(a: Any) -> Any:
    return wrapped(np.max(counts_of(a)), a.dtype)


@overrides(np.minimum.accumulate)
def _running_min(array: Any, axis: Any = 0) -> Any:
    return wrapped(np.minimum.accumulate(counts_of(array), axis), array.dtype)


@overrides(np.maximum.accumulate)
def _running_max(array: Any, axis: Any = 0) -> Any:
    return wrapped(np.maximum.accumulate(in_order(counts_of(array)), axis) + 1, array.dtype)


@overrides(np.argmin, ndarray.argmin)
def _argmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.argmin(counts_of(a), axis, keepdims=keepdims)


@overrides(np.argmax, ndarray.argmax)
def _argmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.argmax(in_order(counts_of(a)), axis, keepdims=keepdims)


@overrides(np.cumsum, ndarray.cumsum)
def _cumsum(a: Any, axis: Any = None) -> Any:
    counts, dtype = counts_of(a), outcome(np.cumsum, a)
    terms = np.reshape(counts, -1) if axis is None else np.atleast_1d(counts)
    axis = axis_of(axis or 0, terms.ndim)
    totals, is_missing = np.cumsum(terms, axis), np.zeros(terms.shape, bool)
    if np.any(terms == NAT):
        is_missing = np.logical_or.accumulate(terms == NAT, axis)
        totals[is_missing] = NAT
    if CHECKS_OVERFLOW:
        before, after = along(axis, slice(-1)), along(axis, slice(1, None))
        require_sum_fits("mm", totals[before], terms[after], totals[after], is_missing[after])
    return wrapped(totals, dtype)


@overrides(np.sum, ndarray.sum)
def _sum(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    counts, dtype = counts_of(a), outcome(np.sum, a)
    if CHECKS_OVERFLOW and np.sum(np.abs(np.where(counts == NAT, 0, counts).astype(np.float64))) > 2.0**62:
        if isinstance(axis, tuple):
            refuse("times can be summed only along one axis, or all", "sum along each axis in turn")
        np.cumsum(a, axis)  # It raises if a partial sum overflows.
    is_missing = np.any(counts == NAT, axis, keepdims=keepdims)
    return wrapped(unless(is_missing, np.sum(counts, axis, keepdims=keepdims)), dtype)


@overrides(np.mean, ndarray.mean)
def _mean(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.sum(a, axis, keepdims=keepdims) / count_along(a, axis)


@overrides(np.median)
def _median(a: Any) -> Any:
    outcome(np.median, a)
    ordered, count = np.sort(a, None), a.size
    middle = np.mean(ordered[(count - 1) // 2 : count // 2 + 1])
    return ordered[-1] if count and np.isnat(ordered[-1]) else middle
