"""Searching sorted arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.primitives import known, take
from oarlock.frontend.model.table import implements


def _precedes(a: Any, b: Any) -> Any:
    """In the order of `np.sort`, where NaN is last."""
    if a.dtype.kind == "c":
        mine, theirs = (2 * np.isnan(z.real) + np.isnan(z.imag) for z in (a, b))
        by_parts = (a.real < b.real) | (~(a.real > b.real) & (a.imag < b.imag))
        return (mine < theirs) | ((mine == theirs) & by_parts)
    return (a < b) | ((b != b) & (a == a)) if a.dtype.kind == "f" else a < b


def _in_order_of(items: Any, sorter: Any) -> Any:
    if sorter.ndim != 1 or sorter.dtype.kind not in "iu":
        raise TypeError("sorter must be one-dimensional and only contain integers")
    if len(sorter) != len(items):
        raise ValueError("sorter.size must equal a.size")
    if ((sorter < 0) | (sorter >= len(items))).any():
        raise ValueError("Sorter index out of range.")
    return take(items, sorter, 0, clip=True)


@implements(np.searchsorted, np.ndarray.searchsorted)
def _search_sorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    if known(side, "`side`") not in ("left", "right"):
        raise ValueError(f"search side must be 'left' or 'right' (got {side!r})")
    if np.ndim(a) != 1:
        raise ValueError("the array to search must be one-dimensional")
    dtype = np.result_type(np.asarray(a), np.asarray(v))
    items, keys = np.asarray(a, dtype), np.asarray(v, dtype)
    items = items if sorter is None else _in_order_of(items, np.asarray(sorter))
    # Every key takes the same halvings, with no branch, and two of them make one kernel.
    found, left = np.zeros(keys.shape, np.int64)[()], len(items)
    while left > 0:
        for _ in (0, 1) if keys.ndim else (0,):
            step = (left + 1) // 2
            probe = take(items, found + (step - 1), 0, clip=True)
            is_later = _precedes(probe, keys) if side == "left" else ~_precedes(keys, probe)
            found, left = found + step * is_later, left - step
    return found


@implements(np.digitize)
def _digitize(x: Any, bins: Any, right: Any = False) -> Any:
    edges = np.asarray(bins)
    side: Any = "left" if known(right, "`right`") else "right"
    if np.asarray(x).dtype.kind == "c":
        raise TypeError("x may not be complex")
    if edges.ndim != 1:
        raise ValueError("bins must be one-dimensional")
    if not (edges[1:] < edges[:-1]).any():
        return np.searchsorted(edges, x, side)
    if (edges[1:] > edges[:-1]).any():
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(edges) - np.searchsorted(edges[::-1], x, side)
