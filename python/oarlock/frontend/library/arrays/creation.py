"""New arrays, from sizes."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    array_like,
    as_element,
    is_scalar,
    lined_up,
    ordered_like,
    require_real,
)
from oarlock.frontend.library.primitives import iota, is_known, known, refuse
from oarlock.frontend.model.table import implements


@implements(np.full)
def _full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    # A float is cast as an array is, so NaN and infinity do not raise.
    filler = np.asarray(np.float64(fill_value) if type(fill_value) is float else fill_value, dtype)
    if filler.ndim:
        filled = np.empty(shape, filler.dtype, order)
        filled[...] = filler
        return filled
    return np.broadcast_to(filler, shape).copy(order)


@implements(np.zeros)
def _zeros(shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    return np.full(shape, 0, np.dtype(dtype), order)


@implements(np.ones)
def _ones(shape: Any, dtype: Any = None, order: Any = "C") -> Any:
    return np.full(shape, 1, np.dtype(dtype), order)


def _like(make: Any, a: Any, dtype: Any, order: Any, shape: Any, *fill: Any) -> Any:
    x, follows = np.asarray(a), known(order, "`order`") == "K"
    made = make(
        x.shape if shape is None else shape,
        *fill,
        x.dtype if dtype is None else dtype,
        "C" if follows else order,
    )
    return ordered_like(made, x) if follows and made.ndim == x.ndim else made


@implements(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    return _like(np.full, a, dtype, order, shape, fill_value)


@implements(np.zeros_like)
def _zeros_like(a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    return _like(np.zeros, a, dtype, order, shape)


@implements(np.ones_like)
def _ones_like(a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    return _like(np.ones, a, dtype, order, shape)


@implements(np.empty_like)
def _empty_like(prototype: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Any:
    return _like(np.empty, prototype, dtype, order, shape)


@implements(np.arange)
def _arange(start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    if start is None and stop is None:
        raise TypeError("arange() requires stop to be specified.")
    start, stop = (stop, None) if start is None else (start, stop)
    counts_up = stop is None and step is None
    start, stop, step = (
        0 if stop is None else start,
        start if stop is None else stop,
        1 if step is None else step,
    )
    natural = np.result_type(np.int64, np.asarray(start), np.asarray(stop), np.asarray(step))
    dtype = natural if dtype is None else np.dtype(dtype)
    if counts_up and natural == np.int64 and dtype.kind != "b":
        return iota(stop).astype(dtype, copy=False)
    # A span of NumPy's integers wraps, as it does there.
    count = -(-int(stop - start) // int(step)) if natural == np.int64 else _count_of_steps(stop - start, step)
    if dtype.kind == "b":
        if count > 2:
            raise TypeError("arange() is only supported for booleans when the result has at most length 2.")
        return (start + iota(count) * step).astype(bool)
    # NumPy takes the step from the first two elements, in the result's dtype.
    if dtype != natural and dtype.kind in "iu":  # Only those that are stored must fit.
        first, second = (
            as_element(start * (count > 0), dtype),
            as_element((start + step) * (count > 1), dtype),
        )
    else:
        first, second = np.asarray(start).astype(dtype), np.asarray(start + step).astype(dtype)
    points = first + iota(count).astype(dtype) * (second - first)
    is_plain = natural == np.int64 or (
        is_known((start, step)) and str(start) != "-0.0" and math.isfinite(step)
    )
    return points if is_plain else np.where(iota(count) == 0, first, points)  # A sum may not give it back.


def _count_of_steps(span: Any, step: Any) -> int:
    require_real(np.asarray(span * step), "np.arange")
    steps = float(span / step) if step != 0 else float(span) / 0.0
    if not abs(steps) < 2.0**63:
        raise ValueError("Maximum allowed size exceeded")
    # A quotient that underflows still stands for one element.
    return int(math.copysign(1, steps) > 0) if steps == 0 and span != 0 else math.ceil(steps)


@implements(np.linspace)
def _linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
    axis: Any = 0,
) -> Any:
    count = operator.index(num)
    if count < 0:
        raise ValueError(f"Number of samples, {count}, must be non-negative.")
    natural = np.result_type(array_like(start), array_like(stop), 1.0)
    first, last = np.asarray(start, natural), np.asarray(stop, natural)
    intervals, span = count - 1 if endpoint else count, last - first
    ticks = lined_up(iota(count), 0, span.ndim + 1).astype(natural)
    step = span / intervals if intervals > 0 else span * np.nan
    # A step may round to 0 where its multiples do not.
    points = (
        ticks * step + first
        if intervals > 0 and np.all(step != 0)
        else ticks / max(intervals, 1) * span + first
    )
    if endpoint and count > 1:
        points[-1] = last
    if dtype is not None:
        points = (np.floor(points) if np.dtype(dtype).kind in "iu" else points).astype(dtype, copy=False)
    points = np.moveaxis(points, 0, axis)
    if not known(retstep, "`retstep`"):
        return points
    return points, step if intervals > 0 else np.nan


@implements(np.logspace)
def _logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: Any = 0,
) -> Any:
    if not is_scalar(base):
        refuse("`np.logspace` supports only a single `base`")
    points = np.power(base, np.linspace(start, stop, num, endpoint, axis=axis))
    return points if dtype is None else points.astype(dtype, copy=False)


@implements(np.geomspace)
def _geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, dtype: Any = None, axis: Any = 0
) -> Any:
    natural = np.result_type(np.asarray(start), np.asarray(stop), 1.0, np.dtype(dtype))
    first, last = np.asarray(start, natural), np.asarray(stop, natural)
    require_real(first, "np.geomspace")
    if np.any(first == 0) or np.any(last == 0):
        raise ValueError("Geometric sequence cannot include zero")
    sign = np.sign(first)
    points = np.logspace(np.log10(first / sign), np.log10(last / sign), num, endpoint) * sign
    points[:1] = first  # The logarithms have rounded the ends.
    if endpoint and len(points) > 1:
        points[-1] = last
    return np.moveaxis(points, 0, axis).astype(natural if dtype is None else dtype, copy=False)


@implements(np.bartlett)
def _bartlett(M: Any) -> Any:
    return np.ones(1) if M == 1 else 1 - np.abs(np.arange(1.0 - M, M, 2)) / (M - 1.0)


def _window(*weights: float) -> Any:
    """A sum of cosines, over `M` points."""

    def function(M: Any) -> Any:
        angles = np.pi * np.arange(1.0 - M, M, 2) / max(M - 1, 1)
        total = weights[0] + weights[1] * np.cos(angles)
        return np.ones(1) if M == 1 else total + weights[2] * np.cos(2 * angles) if weights[2:] else total

    return function


implements(np.hanning)(_window(0.5, 0.5))
implements(np.hamming)(_window(0.54, 0.46))
implements(np.blackman)(_window(0.42, 0.5, 0.08))
