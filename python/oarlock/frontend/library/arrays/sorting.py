"""Sorting and partitioning, along any axis."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import ordered_like
from oarlock.frontend.library.primitives import apply, known, refuse
from oarlock.frontend.model.table import implements
from oarlock.frontend.releases import BEFORE_2_3


def _lanes(takes_scalars: bool, a: Any, axis: Any) -> tuple[Any, Any]:
    """`a` with `axis` last, and where that axis belongs in the result."""
    if axis is None or (takes_scalars and np.ndim(a) == 0):
        return np.reshape(a, -1), 0
    return np.moveaxis(np.asarray(a), axis, -1), axis


def _along(name: str, a: Any, axis: Any, kind: Any, stable: Any) -> Any:
    if kind not in (None, "quicksort", "heapsort", "mergesort", "stable"):
        raise ValueError(f"sort kind must be one of 'quick', 'heap', or 'stable' (got {kind!r})")
    if kind is not None and stable is not None:
        raise ValueError("`kind` and `stable` can't be provided at the same time. Use only one of them.")
    is_stable = int(known(kind in ("mergesort", "stable") or bool(stable), "the kind of a sort"))
    x, along = _lanes(name == "argsort", a, axis)
    return np.moveaxis(apply(name, x, stable=is_stable), -1, along)


def _laid_out_like(a: Any, ordered: Any) -> Any:
    return ordered_like(np.ascontiguousarray(ordered), a) if ordered.ndim > 1 else ordered


@implements(np.sort)
def _sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _laid_out_like(a, _along("sort", a, axis, kind, stable))


@implements(np.ndarray.sort)
def _sort_in_place(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = _along("sort", a, operator.index(axis), kind, stable)


@implements(np.argsort, np.ndarray.argsort)
def _argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return np.ascontiguousarray(_along("argsort", a, axis, kind, stable))


def _partitioned(name: str, a: Any, kth: Any, axis: Any, kind: Any) -> Any:
    if kind != "introselect":
        raise ValueError(f"select kind must be 'introselect' (got {kind!r})")
    x, along = _lanes(name == "argpartition", a, axis)
    places, size = np.asarray(kth), x.shape[-1]
    if places.dtype.kind == "b":
        if BEFORE_2_3:
            refuse("NumPy has deprecated a bool as the index of a partition", "convert it with `int`")
        raise ValueError("Booleans unacceptable as partition index")
    if places.dtype.kind not in "iu":
        raise TypeError("Partition index must be integer")
    if places.ndim > 1:
        raise ValueError("kth array must have dimension <= 1")
    if x.size and np.any((places < -size) | (places >= size)):
        raise ValueError(f"kth out of bounds ({size})")
    return np.moveaxis(apply(name, x, np.atleast_1d(places).astype(np.int64)), -1, along)


@implements(np.partition)
def _partition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> Any:
    return _laid_out_like(a, _partitioned("partition", a, kth, axis, kind))


@implements(np.ndarray.partition)
def _partition_in_place(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> None:
    a[...] = _partitioned("partition", a, kth, operator.index(axis), kind)


@implements(np.argpartition, np.ndarray.argpartition)
def _argpartition(a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect") -> Any:
    return np.ascontiguousarray(_partitioned("argpartition", a, kth, axis, kind))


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
