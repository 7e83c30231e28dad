"""Rearranging one array."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.primitives import axes_of, is_packed, known
from oarlock.frontend.table import implements

ndarray: Any = np.ndarray


@implements(np.size)
def _size(a: Any, axis: Any = None) -> int:
    return np.asarray(a).size if axis is None else np.shape(a)[axis]


@implements(np.copy)
def _copy(a: Any) -> Any:
    return np.array(a)


@implements(np.ascontiguousarray)
def _contiguous(a: Any, dtype: Any = None) -> Any:
    x = np.array(a, dtype, copy=None, ndmin=1)
    return x if is_packed(x) else x.copy()


@implements(np.ravel, ndarray.ravel)
def _ravel(a: Any) -> Any:
    return np.ascontiguousarray(a).reshape(-1)


@implements(ndarray.flatten)
def _flatten(a: Any) -> Any:
    return a.copy().reshape(-1)


@implements(ndarray.fill)
def _fill(a: Any, value: Any) -> None:
    a[...] = value


@implements(ndarray.tolist)
def _to_list(a: Any) -> Any:
    return a.item() if a.ndim == 0 else [part.tolist() for part in a]


@implements(ndarray.__contains__)
def _contains(a: Any, value: Any) -> bool:
    return bool((a == value).any())


@implements(np.swapaxes, ndarray.swapaxes)
def _swap_axes(a: Any, axis1: Any, axis2: Any) -> Any:
    (first,), (second,) = axes_of(axis1, np.ndim(a)), axes_of(axis2, np.ndim(a))
    return np.transpose(a, [{first: second, second: first}.get(axis, axis) for axis in range(np.ndim(a))])


@implements(np.moveaxis)
def _move_axes(a: Any, source: Any, destination: Any) -> Any:
    moved, places = axes_of(source, np.ndim(a)), axes_of(destination, np.ndim(a))
    if len(moved) != len(places):
        raise ValueError("`source` and `destination` arguments must have the same number of elements")
    order = [axis for axis in range(np.ndim(a)) if axis not in moved]
    for place, axis in sorted(zip(places, moved)):  # noqa: B905
        order.insert(place, axis)
    return a if order == list(range(np.ndim(a))) else np.transpose(a, order)


@implements(np.squeeze, ndarray.squeeze)
def _squeeze(a: Any, axis: Any = None) -> Any:
    x = np.asarray(a)
    if axis is None:
        axis = tuple(
            k for k, size in enumerate(known(x.shape, "the shape for `squeeze` without an axis")) if size == 1
        )
    dropped = axes_of(axis, x.ndim)
    if any(x.shape[k] != 1 for k in dropped):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return x[(*(0 if k in dropped else slice(None) for k in range(x.ndim)), ...)]
