"""Reductions that leave NaN out."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import into, require_real
from oarlock.frontend.table import implements


def _filled(a: Any, filler: Any) -> Any:
    x = np.asarray(a)
    return np.where(np.isnan(x), filler, x) if x.dtype.kind in "fc" else x


def _as_if(reduction: Any, filler: int) -> Any:
    def function(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False) -> Any:
        return reduction(_filled(a, filler), axis, dtype, out, keepdims)

    return function


implements(np.nansum)(_as_if(np.sum, 0))
implements(np.nanprod)(_as_if(np.prod, 1))


@implements(np.nanmean)
def _nanmean(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    return np.mean(a, axis, dtype, out, keepdims, where=~np.isnan(a))


@implements(np.nanvar)
def _nanvar(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, ddof: Any = 0, keepdims: Any = False
) -> Any:
    x = np.asarray(a)
    if x.dtype.kind not in "fc":
        return np.var(x, axis, dtype, out, ddof, keepdims)
    present = ~np.isnan(x)
    variance = np.var(x, axis, dtype, None, ddof, keepdims, where=present)
    return into(out, np.where(present.sum(axis, keepdims=keepdims) > ddof, variance, np.nan)[()])


@implements(np.nanstd)
def _nanstd(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, ddof: Any = 0, keepdims: Any = False
) -> Any:
    return into(out, np.sqrt(np.nanvar(a, axis, dtype, None, ddof, keepdims)))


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
