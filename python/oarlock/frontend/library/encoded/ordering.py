"""Sorting and searching among times and records."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import axis_of, count_along
from oarlock.frontend.library.encoded.conversion import as_array, counts_in
from oarlock.frontend.library.encoded.fields import field_array
from oarlock.frontend.library.encoded.reductions import counts_of
from oarlock.frontend.library.encoded.storage import (
    as_words,
    by_numpy,
    bytes_as,
    common_dtype,
    is_encoded,
    literal,
    outcome,
    storage,
    tail,
    wrapped,
)
from oarlock.frontend.library.encoded.units import NAT, in_order
from oarlock.frontend.library.primitives import iota, known, refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import primitive
from oarlock.frontend.objects.overrides import overrides
from oarlock.frontend.state.tracer import Tracer

ndarray: Any = np.ndarray

_COMPARES_BYTES_OF_SUBARRAYS = bool(np.array([([1],), ([256],)], [("x", "<i2", (1,))]).argsort()[0])
"""A newer NumPy compares their elements."""

_SHORT = 16
"""NumPy leaves the order of equal times open, but keeps it among this many."""


@primitive
def _fields_in_order(t: Tracer, a: v.Encoded, order: Any) -> tuple[str, ...]:
    """Those that `order` leaves out break ties."""
    given = literal(t, order, "`order`")
    by_numpy(t, np.sort, np.atleast_1d(a.sample()), order=given)
    first = () if given is None else (given,) if isinstance(given, str) else tuple(given)
    return *first, *(name for name in a.dtype.names or () if name not in first)


@primitive
def _offset_of(t: Tracer, dtype: np.dtype, name: str) -> int:
    return dtype.fields[name][1]  # type: ignore[index]


def _keys(a: Any, names: tuple[str, ...]) -> tuple[Any, ...]:
    """The first decides first. Each is a vector, or a matrix whose columns are keys."""
    keys: tuple[Any, ...] = ()
    for name in names:
        dtype = a.dtype[name]
        if dtype.kind in "SU" or (dtype.shape and _COMPARES_BYTES_OF_SUBARRAYS):
            unit = np.dtype(f"{dtype.byteorder}u4" if dtype.kind == "U" else "u1")
            count = dtype.itemsize // unit.itemsize
            keys += (bytes_as(storage(a), _offset_of(a.dtype, name), unit, (count,)),)
        elif dtype.names:
            keys += _keys(field_array(a, name), dtype.names)
        else:
            field = field_array(a, name)
            key = in_order(counts_of(field)) if is_encoded(field) else field
            keys += (key.reshape(len(a), math.prod(dtype.shape)) if dtype.shape else key,)
    return keys


def _order_of_records(a: Any, axis: Any, order: Any) -> Any:
    if a.dtype.names is None or (a.ndim != 1 and axis is not None):
        refuse("only a one-dimensional array of records can be sorted in compiled code")
    axis_of(axis or 0, 1)
    keys = _keys(a.reshape(-1), _fields_in_order(a, order))
    positions = iota(a.size)
    if keys[0].ndim == 1:
        positions = np.argsort(keys[0], stable=True)
        ordered = keys[0][positions]
        if len(keys) == 1 or np.all(ordered[:-1] < ordered[1:]):
            return positions
        positions = iota(a.size)
    for key in keys[::-1]:
        columns = key if key.ndim == 2 else key[:, None]
        for column in range(columns.shape[1] - 1, -1, -1):
            positions = positions[np.argsort(columns[:, column][positions], stable=True)]
    return positions


@overrides(np.argsort, ndarray.argsort)
def _argsort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Any:
    outcome(np.argsort, np.zeros(1, a.dtype), kind=kind, order=order, stable=stable)
    if not tail(a):
        if kind in ("stable", "mergesort") or stable or count_along(a, axis if a.ndim else None) <= _SHORT:
            return np.argsort(in_order(storage(a)), axis, stable=True)
        return np.argsort(in_order(storage(a)), axis)
    positions = _order_of_records(a, axis, order)
    if isinstance(a, np.recarray) and _ARGSORT_KEEPS_CLASS:
        refuse("NumPy gives the order of a `recarray` as a `recarray` of integers", "sort `np.asarray` of it")
    return positions


_ARGSORT_KEEPS_CLASS = type(np.zeros(1, "i8,i8").view(np.recarray).argsort()) is not np.ndarray


@overrides(np.sort)
def _sort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Any:
    outcome(np.sort, np.zeros(1, a.dtype), kind=kind, order=order, stable=stable)
    if tail(a):
        return a.reshape(-1)[_order_of_records(a, axis, order)]
    return wrapped(np.sort(in_order(storage(a)), axis) + 1, a.dtype)


@overrides(ndarray.sort)
def _sort_in_place(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> None:
    stored, axis = storage(a), operator.index(axis)
    if not tail(a):
        stored[...] = storage(np.sort(a, axis, kind, order, stable=stable))
    else:  # NumPy moves the gaps between fields too, which may be the fields of another view.
        words = as_words(stored)
        words[...] = words[np.argsort(np.asarray(a), axis, kind, order, stable=stable)]


def _in_common_unit(a: Any, b: Any) -> tuple[Any, Any]:
    x, y = as_array(a), as_array(b)
    if not (is_encoded(x) and is_encoded(y)):
        refuse(
            "times can be searched only for times in compiled code", "make both of one dtype with `astype`"
        )
    counts_of(x)
    dtype = common_dtype(x, y)
    return counts_in(x, dtype), counts_in(y, dtype)


@overrides(np.searchsorted, ndarray.searchsorted)
def _search_sorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    items, keys = _in_common_unit(a, v)
    if sorter is not None or items.ndim != 1:
        return np.searchsorted(in_order(items), in_order(keys), side, sorter)
    # Leaving out the NaTs at the end saves a pass over the items.
    count = len(items)
    if count and items[-1] == NAT:
        count -= int(np.sum(items == NAT))
    found = np.searchsorted(items[:count], keys, side)
    return np.where(keys == NAT, count if side == "left" else len(items), found)[()]


@overrides(np.isin)
def _is_in(element: Any, test_elements: Any, *, invert: Any = False) -> Any:
    counts, members = _in_common_unit(element, test_elements)
    return np.asarray((np.isin(counts, members) & (counts != NAT)) ^ bool(invert))


@overrides(np.unique)
def _unique(
    ar: Any, return_index: Any = False, return_inverse: Any = False, return_counts: Any = False
) -> Any:
    wanted = known((return_index, return_inverse, return_counts), "what `np.unique` returns")
    found = np.unique(in_order(counts_of(ar)), *wanted)
    return (wrapped(found[0] + 1, ar.dtype), *found[1:]) if any(wanted) else wrapped(found + 1, ar.dtype)
