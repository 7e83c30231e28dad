"""Functions of `scipy.special` that reduce along axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import inexact, require_real
from oarlock.frontend.library.primitives import axes_of, known
from oarlock.frontend.model.table import implements


@implements("scipy.special.softmax")
def _softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(x - np.max(x, axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def _finite_peak(x: Any, axis: Any) -> Any:
    peak = np.max(x, axis, keepdims=True)
    return np.where(np.isfinite(peak), peak, peak.dtype.type(0))


@implements("scipy.special.log_softmax")
def _log_softmax(x: Any, axis: Any = None) -> Any:
    shifted = x - _finite_peak(x, axis)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


@implements("scipy.special.logsumexp")
def _logsumexp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    x = np.atleast_1d(inexact(a))
    require_real(x, "logsumexp")
    if x.size == 0:
        return np.log(x.sum(axis, keepdims=keepdims))
    # The largest terms are left out of the sum, so that `log1p` keeps the digits of the others.
    peak = x.max(axis, keepdims=True)
    ties = np.sum(x == peak, axis, x.dtype, keepdims=True)
    rest = np.where(x == peak, 0, np.exp(x - peak)).sum(axis, keepdims=True)
    total = np.log1p(rest / ties) + np.log(ties) + peak
    return total if known(keepdims, "`keepdims`") else total.squeeze(axes_of(axis, x.ndim))[()]
