"""Sums, products and extremes."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import as_mask, axis_of, count_along, into, is_scalar, lined_up
from oarlock.frontend.library.primitives import axes_of, fold, iota, known
from oarlock.frontend.model.table import implements
from oarlock.frontend.releases import BEFORE_2_3

ndarray: Any = np.ndarray


def reduced_axes(axis: Any, rank: int) -> tuple[int, ...]:
    """A scalar may be reduced along axis 0 or -1."""
    if rank == 0 and axis is not None and is_scalar(axis) and known(axis, "an axis") in (0, -1):
        return ()
    return axes_of(axis, rank)


def accumulator_dtype(x: Any, dtype: Any, out: Any) -> np.dtype:
    """The dtype in which NumPy sums and multiplies."""
    if dtype is not None:
        return np.dtype(dtype)
    if out is not None:
        return np.result_type(x, out)
    return np.dtype({"b": np.int64, "i": np.int64, "u": np.uint64}.get(x.dtype.kind, x.dtype))


def _masked(x: Any, where: Any, filler: Any) -> Any:
    if where is True:
        return x
    return np.where(np.broadcast_to(as_mask(where), x.shape), x, x.dtype.type(filler))


def _total(name: str, name_for_bool: str, combine: Any) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        x = np.asarray(a)
        axes, start = reduced_axes(axis, x.ndim), combine.identity
        if dtype is None and out is None:
            total = fold(name, _masked(x, where, start), axes, keepdims)
        else:
            terms = _masked(x.astype(accumulator_dtype(x, dtype, out), copy=False), where, start)
            total = fold(name_for_bool if terms.dtype == bool else name, terms, axes, keepdims)
            total = total.astype(terms.dtype, copy=False)
        return into(out, total if initial is None else combine(total, total.dtype.type(initial)))

    return function


implements(np.sum, ndarray.sum)(_total("sum", "any", np.add))
implements(np.prod, ndarray.prod)(_total("prod", "all", np.multiply))


def _extreme(name: str, combine: Any) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        x = np.asarray(a)
        axes = reduced_axes(axis, x.ndim)
        if initial is None:
            if where is not True:
                raise ValueError(
                    f"reduction operation '{name}imum' has no identity, so a where mask needs 'initial'"
                )
            return into(out, fold(name, x, axes, keepdims))
        x = x if out is None else x.astype(np.result_type(x, out), copy=False)
        start = x.dtype.type(initial)
        if count_along(x, axes) == 0:
            return into(out, np.full_like(fold("any", x, axes, keepdims), start, x.dtype)[()])
        return into(out, combine(fold(name, _masked(x, where, start), axes, keepdims), start))

    return function


implements(np.max, np.amax, ndarray.max)(_extreme("max", np.maximum))
implements(np.min, np.amin, ndarray.min)(_extreme("min", np.minimum))


def _test(name: str, neutral: bool) -> Any:
    def function(
        a: Any, axis: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
    ) -> Any:
        x = np.asarray(a)
        return into(out, fold(name, _masked(x, where, neutral), reduced_axes(axis, x.ndim), keepdims))

    return function


implements(np.any, ndarray.any)(_test("any", False))
implements(np.all, ndarray.all)(_test("all", True))


def _position_of(name: str, a: Any, axis: Any, keepdims: Any) -> Any:
    """The first position of the extreme, or of a NaN. Two plain reductions, so both are vectorised."""
    if axis is None or np.ndim(a) == 0:
        position = _position_of(name, np.reshape(a, -1), 0 if axis is None else axis, False)
        return np.reshape(position, (1,) * np.ndim(a)) if known(keepdims, "`keepdims`") else position
    x = np.asarray(a)
    axis = axis_of(axis, x.ndim)
    if x.shape[axis] == 0:
        raise ValueError(f"attempt to get arg{name} of an empty sequence")
    positions = lined_up(iota(x.shape[axis]), axis, x.ndim)
    found = (x == fold(name, x, (axis,), True)) | (x != x)
    return fold("min", np.where(found, positions, x.shape[axis]), (axis,), keepdims)


@implements(np.argmax, ndarray.argmax)
def _argmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
    return into(out, _position_of("max", a, axis, keepdims))


@implements(np.argmin, ndarray.argmin)
def _argmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
    return into(out, _position_of("min", a, axis, keepdims))


@implements(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    count = np.sum(np.asarray(a, bool), axis, keepdims=keepdims)
    return int(count) if BEFORE_2_3 and axis is None and not known(keepdims, "`keepdims`") else count


@implements(np.ptp)
def _peak_to_peak(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    return np.subtract(np.max(a, axis, keepdims=keepdims), np.min(a, axis, keepdims=keepdims), out=out)
