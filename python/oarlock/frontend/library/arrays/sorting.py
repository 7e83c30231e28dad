"""Sorting, along any axis."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import count_along, ordered_like
from oarlock.frontend.library.primitives import apply, known
from oarlock.frontend.model.table import implements


def _along(name: str, a: Any, axis: Any, kind: Any, stable: Any) -> Any:
    if kind not in (None, "quicksort", "heapsort", "mergesort", "stable"):
        raise ValueError(f"sort kind must be one of 'quick', 'heap', or 'stable' (got {kind!r})")
    if kind is not None and stable is not None:
        raise ValueError("`kind` and `stable` can't be provided at the same time. Use only one of them.")
    is_stable = int(known(kind in ("mergesort", "stable") or bool(stable), "the kind of a sort"))
    if axis is None or (name == "argsort" and np.ndim(a) == 0):
        return apply(name, np.reshape(a, -1), stable=is_stable)
    return np.moveaxis(apply(name, np.moveaxis(np.asarray(a), axis, -1), stable=is_stable), -1, axis)


@implements(np.sort)
def _sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    ordered = _along("sort", a, axis, kind, stable)
    return ordered_like(np.ascontiguousarray(ordered), a) if ordered.ndim > 1 else ordered


@implements(np.ndarray.sort)
def _sort_in_place(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = _along("sort", a, operator.index(axis), kind, stable)


@implements(np.argsort, np.ndarray.argsort)
def _argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return np.ascontiguousarray(_along("argsort", a, axis, kind, stable))


def _partitioning(sort: Any) -> Any:
    """NumPy leaves the order on each side of `kth` open, so a sorted array is one of its answers."""

    def function(a: Any, kth: Any, axis: Any = -1) -> Any:
        places, size = np.asarray(kth), count_along(a, axis)
        if places.dtype.kind == "b":
            raise ValueError("Booleans unacceptable as partition index")
        if places.dtype.kind not in "iu":
            raise TypeError("Partition index must be integer")
        if places.ndim > 1:
            raise ValueError("kth array must have dimension <= 1")
        if np.size(a) and np.any((places < -size) | (places >= size)):
            raise ValueError(f"kth out of bounds ({size})")
        return sort(a, axis)

    return function


implements(np.partition)(_partitioning(np.sort))
implements(np.ndarray.partition)(_partitioning(_sort_in_place))
implements(np.argpartition, np.ndarray.argpartition)(_partitioning(np.argsort))


@implements(np.lexsort)
def _lexsort(keys: Any, axis: Any = -1) -> Any:
    if len(keys) == 0:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    order = np.argsort(keys[0], axis, stable=True)
    for key in keys[1:]:
        if np.shape(key) != order.shape:
            raise ValueError("all keys need to be the same shape")
        ranks = np.argsort(np.take_along_axis(np.asarray(key), order, axis), axis, stable=True)
        order = np.take_along_axis(order, ranks, axis)
    return order
