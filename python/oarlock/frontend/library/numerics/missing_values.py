"""Reductions that leave NaN out."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import as_mask, into, require_real
from oarlock.frontend.model.table import implements


def _filled(a: Any, filler: Any) -> Any:
    x = np.asarray(a)
    return np.where(np.isnan(x), filler, x) if x.dtype.kind in "fc" else x


def _total(reduction: Any, filler: int) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        return reduction(_filled(a, filler), axis, dtype, out, keepdims, initial, where)

    return function


def _running(scan: Any, filler: int) -> Any:
    def function(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return scan(_filled(a, filler), axis, dtype, out)

    return function


implements(np.nansum)(_total(np.sum, 0))
implements(np.nanprod)(_total(np.prod, 1))
implements(np.nancumsum)(_running(np.cumsum, 0))
implements(np.nancumprod)(_running(np.cumprod, 1))


def _present(x: Any, dtype: Any, where: Any) -> Any:
    """The mask of the elements that count in a mean."""
    if x.dtype.kind not in "fc":
        return where
    if dtype is not None and np.dtype(dtype).kind not in "fc":
        raise TypeError("If a is inexact, then dtype must be inexact")
    return ~np.isnan(x) if where is True else ~np.isnan(x) & as_mask(where)


@implements(np.nanmean)
def _nanmean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
) -> Any:
    return np.mean(a, axis, dtype, out, keepdims, where=_present(np.asarray(a), dtype, where))


def _spread(spread: Any) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: Any = False,
        *,
        where: Any = True,
    ) -> Any:
        x = np.asarray(a)
        present = _present(x, dtype, where)
        if x.dtype.kind not in "fc":
            return spread(x, axis, dtype, out, ddof, keepdims, where=present)
        value = spread(x, axis, dtype, None, ddof, keepdims, where=present)
        return into(out, np.where(present.sum(axis, keepdims=keepdims) > ddof, value, np.nan)[()])

    return function


implements(np.nanvar)(_spread(np.var))
implements(np.nanstd)(_spread(np.std))


def _extreme(reduction: Any, loser: float) -> Any:
    def function(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
        require_real(np.asarray(a), "a reduction that leaves NaN out")
        extreme = reduction(_filled(a, loser), axis, keepdims=keepdims)
        if extreme.dtype.kind == "f" and np.any(extreme == loser):
            extreme = np.where(np.isnan(a).all(axis, keepdims=keepdims), np.nan, extreme)[()]
        return into(out, extreme)

    return function


def _position(reduction: Any, loser: float) -> Any:
    def function(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        if np.size(a) and np.isnan(a).all(axis).any():
            raise ValueError("All-NaN slice encountered")
        return reduction(_filled(a, loser), axis, keepdims=keepdims)

    return function


implements(np.nanmax)(_extreme(np.max, -np.inf))
implements(np.nanmin)(_extreme(np.min, np.inf))
implements(np.nanargmax)(_position(np.argmax, -np.inf))
implements(np.nanargmin)(_position(np.argmin, np.inf))
