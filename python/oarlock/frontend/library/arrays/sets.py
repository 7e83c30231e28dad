"""Distinct values, and arrays as sets."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib._arraysetops_impl import UniqueCountsResult, UniqueInverseResult

from oarlock.frontend.library.common import axis_of
from oarlock.frontend.library.primitives import iota, is_known, known, take
from oarlock.frontend.model.table import implements

_FEW_MEMBERS = 16
"""Up to so many, comparing with each is faster than searching."""


@implements(np.isin)
def _is_in(element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    x, members = np.asarray(element), np.reshape(test_elements, -1)
    if np.result_type(x, members).kind == "f" and x.dtype.kind in "iu" and members.dtype.kind in "iu":
        members = members[members == members.astype(x.dtype)].astype(x.dtype)  # Floats would round them.
    found = np.zeros(x.shape, bool)
    if len(members) > _FEW_MEMBERS:
        members = np.sort(members)
        found = take(members, np.searchsorted(members, x), 0, clip=True) == x
    else:
        for member in tuple(members) if is_known(len(members)) else members:
            found = found | (x == member)
    return np.asarray(found ^ bool(invert))


def _sorted_items(ar: Any, axis: Any, needs_order: bool, equal_nan: Any) -> tuple[Any, Any, Any]:
    """The elements or slices in order along axis 0, where each came from, and which differ from the last."""
    if axis is None:
        items = np.reshape(ar, -1)
        order = np.argsort(items, kind="stable") if needs_order else None
        ordered = np.sort(items) if order is None else items[order]
        differs = ordered[:-1] != ordered[1:]
        return ordered, order, differs & ~np.isnan(ordered[:-1]) if equal_nan else differs
    items = np.moveaxis(np.asarray(ar), axis, 0)
    keys = items.reshape(len(items), items[:1].size)
    order = np.lexsort(keys.T[::-1]) if keys.size else np.arange(len(items))
    rows = keys[order]
    return items[order], order, (rows[:-1] != rows[1:]).any(1)


@implements(np.unique)
def _unique(
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
    *,
    equal_nan: Any = True,
) -> Any:
    wanted = known((return_index, return_inverse, return_counts), "what `np.unique` returns")
    if axis is not None and np.ndim(ar) == 1:
        axis_of(axis, 1)
        axis = None
    ordered, order, differs = _sorted_items(ar, axis, wanted[0] or wanted[1], equal_nan)
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = differs
    starts = np.flatnonzero(is_first)
    results = [np.moveaxis(take(ordered, starts, 0, clip=True), 0, axis or 0)]
    if wanted[0]:
        results.append(order[starts])
    if wanted[1]:
        inverse = np.empty(len(ordered), np.int64)
        inverse[order] = np.cumsum(is_first) - 1
        results.append(inverse.reshape(np.shape(ar)) if axis is None else inverse)
    if wanted[2]:
        results.append(np.diff(starts, append=len(ordered)))
    return tuple(results) if len(results) > 1 else results[0]


@implements(np.union1d)
def _union(ar1: Any, ar2: Any) -> Any:
    return np.unique(np.concatenate((ar1, ar2), None))


@implements(np.unique_counts)
def _unique_counts(x: Any) -> Any:
    return UniqueCountsResult(*np.unique(np.asarray(x), return_counts=True, equal_nan=False))


@implements(np.unique_inverse)
def _unique_inverse(x: Any) -> Any:
    return UniqueInverseResult(*np.unique(np.asarray(x), return_inverse=True, equal_nan=False))


def _distinct(ar: Any, assume_unique: Any) -> Any:
    return np.reshape(ar, -1) if assume_unique else np.unique(ar)


@implements(np.intersect1d)
def _intersection(ar1: Any, ar2: Any, assume_unique: Any = False, return_indices: Any = False) -> Any:
    if not known(return_indices, "`return_indices`"):
        both = np.sort(np.concatenate((_distinct(ar1, assume_unique), _distinct(ar2, assume_unique))))
        return both[:-1][both[:-1] == both[1:]]
    (x, x_places), (y, y_places) = [
        (np.reshape(ar, -1), iota(np.size(ar))) if assume_unique else np.unique(ar, True) for ar in (ar1, ar2)
    ]
    both = np.concatenate((x, y))
    order = np.argsort(both, stable=True)
    is_pair = both[order[:-1]] == both[order[1:]]
    left, right = order[:-1][is_pair], order[1:][is_pair]
    return both[left], x_places[left], y_places[right - len(x)]


@implements(np.setdiff1d)
def _difference(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    distinct = _distinct(ar1, assume_unique)
    return distinct[np.isin(distinct, ar2, invert=True)]


@implements(np.setxor1d)
def _symmetric_difference(ar1: Any, ar2: Any, assume_unique: Any = False) -> Any:
    both = np.sort(np.concatenate((_distinct(ar1, assume_unique), _distinct(ar2, assume_unique))))
    is_edge = np.ones(len(both) + 1, bool)
    is_edge[1:-1] = both[:-1] != both[1:]
    return both[is_edge[:-1] & is_edge[1:]]
