"""Counting values into bins."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    array_like,
    inexact,
    is_array,
    is_scalar,
    require_real,
    require_safe_cast,
)
from oarlock.frontend.library.primitives import known, refuse, take
from oarlock.frontend.model.table import implements


def _tally(bins: Any, weights: Any, count: int, dtype: Any) -> Any:
    totals = np.zeros(count, dtype)
    for k in range(len(bins)):
        totals[bins[k]] += 1 if weights is None else weights[k]
    return totals


@implements(np.bincount)
def _bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    if np.ndim(x) != 1:
        raise ValueError("the array to count must be one-dimensional")
    if is_array(x) and x.dtype.kind in "fc":
        require_safe_cast(x, np.int64)
    bins = np.asarray(x, np.int64)
    if minlength < 0:
        raise ValueError("'minlength' must not be negative")
    highest = bins.astype(np.uint64).max(initial=0).astype(np.int64)  # Negative if any is.
    if highest < 0:
        raise ValueError("'list' argument must have no negative elements")
    count = max(int(highest) + min(len(bins), 1), operator.index(minlength))
    if weights is None or len(bins) == 0:
        return _tally(bins, None, count, np.int64)
    require_safe_cast(weights, np.float64)
    if np.shape(weights) != bins.shape:
        raise ValueError("The weights and list don't have the same length.")
    return _tally(bins, np.asarray(weights, np.float64), count, np.float64)


def _equal_edges(x: Any, count: int, span: Any, follows_data: bool) -> Any:
    if count < 1:
        raise ValueError("`bins` must be positive, when an integer")
    if span is None:
        no_ends = np.array((0, 1), x.dtype if follows_data else float)
        ends = inexact((x.min(), x.max())) if x.size else inexact(no_ends)
        first, last = ends[0], ends[1]
    else:
        first, last = [end * 1.0 for end in span]
    if not (np.isfinite(first) and np.isfinite(last) and first <= last):
        raise ValueError(f"range of [{first}, {last}] is not finite and increasing")
    margin = 0.5 if first == last else 0.0
    dtype = np.result_type(first, last, x) if follows_data else None
    edges = np.linspace(first - margin, last + margin, count + 1, dtype=dtype)
    if (edges[:-1] >= edges[1:]).any():
        raise ValueError(f"Too many bins for data range. Cannot create {count} finite-sized bins.")
    return edges


def _equal_slots(x: Any, edges: Any) -> Any:
    """How many edges are not above each element: a guess from their spacing, which may be off by one."""
    first, last = np.float64(edges[0]), np.float64(edges[-1])
    place = (
        (x.astype(np.float64) / 2 - first / 2) / (last / 2 - first / 2) * (len(edges) - 1)
    )  # Halves cannot overflow.
    guess = np.fmin(np.fmax(place, 0), len(edges) - 2).astype(np.int64)
    return guess + (x >= take(edges, guess, 0, clip=True)) + (x >= take(edges, guess + 1, 0, clip=True))


def _slots(x: Any, edges: Any, is_even: bool) -> Any:
    """The first and last slots collect what lies outside. The last bin includes its right edge."""
    slots = _equal_slots(x, edges) if is_even else np.searchsorted(edges, x, "right")
    return np.where(x == edges[-1], len(edges) - 1, slots)


def _edges(x: Any, bins: Any, span: Any, follows_data: bool = True) -> Any:
    """With `follows_data`, edges that are made here take the precision of `x`."""
    require_real(x, "np.histogram")
    if isinstance(bins, str):
        refuse(
            "`np.histogram` does not estimate the number of bins",
            "compute the edges outside with `np.histogram_bin_edges`, and pass them in",
        )
    edges = _equal_edges(x, operator.index(bins), span, follows_data) if is_scalar(bins) else np.asarray(bins)
    if edges.ndim != 1 or (edges[:-1] > edges[1:]).any():
        raise ValueError("`bins` must be 1d and increase monotonically, when an array")
    return edges


@implements(np.histogram_bin_edges)
def _bin_edges(a: Any, bins: Any = 10, range: Any = None) -> Any:
    return _edges(np.asarray(a), bins, range)


@implements(np.histogram)
def _histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    if weights is not None and np.shape(weights) != np.shape(a):
        raise ValueError("weights should have the same shape as a.")
    x = np.reshape(a, -1)
    edges = _edges(x, bins, range)
    slots = _slots(x, edges, is_scalar(bins))
    amounts = None if weights is None else np.reshape(weights, -1)
    dtype = np.dtype(np.int64) if amounts is None else amounts.dtype
    if dtype.kind == "b":
        refuse("`np.histogram` does not support boolean weights")
    is_inexact = dtype.kind in "fc"
    totals = _tally(
        slots, amounts, len(edges) + 1, np.result_type(dtype, np.float64) if is_inexact else dtype
    )
    if is_inexact and not is_scalar(bins):  # NumPy subtracts running sums, so a NaN spoils the later bins.
        totals[1:] += 0 * totals[:-1].cumsum()
    counts = totals[1:-1].astype(dtype)
    if known(density, "`density`"):
        return counts / np.diff(edges).astype(np.float64) / counts.sum(), edges
    return counts, edges


@implements(np.histogram2d)
def _histogram_2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if len(x) != len(y):
        raise ValueError("x and y must have the same length.")
    if np.ndim(x) != 1 or np.ndim(y) != 1:
        raise ValueError("x and y must be one-dimensional.")
    is_pair = not is_scalar(bins) and known(len(bins), "the length of `bins`") <= 2
    (x_bins, y_bins), (x_span, y_span) = (
        bins if is_pair else (array_like(bins),) * 2,
        (None, None) if range is None else range,
    )
    dtype = np.result_type(np.asarray(x), np.asarray(y))
    x, y = np.asarray(x, dtype), np.asarray(y, dtype)
    rows, columns = _edges(x, x_bins, x_span, False), _edges(y, y_bins, y_span, False)
    shape = len(rows) + 1, len(columns) + 1
    slots = _slots(x, rows, is_scalar(x_bins)) * shape[1] + _slots(y, columns, is_scalar(y_bins))
    counts = np.bincount(slots, weights, shape[0] * shape[1]).reshape(shape).astype(np.float64)[1:-1, 1:-1]
    if known(density, "`density`"):
        counts = counts / np.diff(rows)[:, None] / np.diff(columns) / counts.sum()
    return counts, rows, columns
