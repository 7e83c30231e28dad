"""The statistics of a sample: scores, ranks, moments and entropy."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import axis_of, flat_or_along, inexact, unordered
from oarlock.frontend.library.primitives import known, refuse, warn
from oarlock.frontend.library.scipy.compile_time import is_before
from oarlock.frontend.model.table import implements

_TOO_SMALL = (
    "One or more sample arguments is too small; all returned values will be NaN. ",
    "All axis-slices of one or more sample arguments are too small; all elements of returned arrays will be NaN. ",
)
"""How the warning begins for one sample, and for several."""


def _sample(given: Any, nan_policy: Any) -> Any:
    x = np.asarray(given)
    if known(nan_policy, "`nan_policy`") != "propagate":
        refuse("only the `nan_policy` 'propagate' is supported", "select the numbers with `np.isnan` first")
    if x.ndim == 0 or x.dtype.char in "?eFD":
        refuse("this statistic takes only arrays of integers, float32 or float64")
    if x.dtype not in (np.float64, np.int64, np.int32) and is_before(
        "1.17"
    ):  # They differ on the result's dtype.
        refuse(f"a statistic of {x.dtype} is supported from SciPy 1.17 on", "convert it to float64")
    return x


def _lines(given: Any, axis: Any, nan_policy: Any, least: int) -> tuple[Any, int]:
    """The samples as floats, and their axis. SciPy warns of empty ones, and of a lone one with under `least` elements."""
    x, k = flat_or_along(inexact(_sample(given, nan_policy)), axis)
    if x.shape[k] < (least if x.ndim == 1 else 1) and math.prod(x.shape[:k] + x.shape[k + 1 :]):
        advice = "See documentation for sample size requirements."
        warn("scipy.stats._axis_nan_policy.SmallSampleWarning", _TOO_SMALL[x.ndim > 1] + advice)
    return x, k


def _centred(x: Any, axis: Any) -> tuple[Any, Any]:
    """The deviations and the mean, with a warning where rounding may account for the deviations."""
    mean = x.mean(axis, keepdims=True)
    deviations = x - mean
    if x.size > mean.size:
        reach = abs(deviations).max(axis, keepdims=True)
        if (reach / abs(mean) < 10 * np.finfo(x.dtype).eps).any():
            warn(
                "builtins.RuntimeWarning",
                "Precision loss occurred in moment calculation due to catastrophic cancellation. "
                "This occurs when the data are nearly identical. Results may be unreliable.",
            )
    return deviations, mean


@implements("scipy.stats.zscore")
def _zscore(a: Any, axis: Any = 0, ddof: Any = 0, nan_policy: Any = "propagate") -> Any:
    x = inexact(_sample(a, nan_policy))
    if is_before("1.15"):  # It leaves out only the samples whose elements are all equal.
        if x.size == 0:
            return np.empty(x.shape)
        scores = (x - x.mean(axis, keepdims=True)) / x.std(axis, ddof=ddof, keepdims=True)
        return np.where(x.min(axis, keepdims=True) == x.max(axis, keepdims=True), np.nan, scores)
    deviations, mean = _centred(x, axis)
    count = x.size // max(mean.size, 1)
    spread = np.sqrt((deviations * deviations).sum(axis, keepdims=True) / x.dtype.type(count - ddof))
    is_undefined = (spread <= abs(np.finfo(x.dtype).eps * mean)) | (count <= ddof)
    return np.where(is_undefined, np.nan, deviations / spread)


@implements("scipy.stats.sem")
def _sem(a: Any, axis: Any = 0, ddof: Any = 1, nan_policy: Any = "propagate") -> Any:
    x, k = _lines(a, axis, nan_policy, 2)
    return x.std(k, ddof=ddof) / (math.nan if x.shape == (1,) else math.sqrt(x.shape[k]))


def _standard_moment(a: Any, axis: Any, nan_policy: Any, order: int) -> tuple[Any, int]:
    """The third or fourth one, and the size of a sample."""
    x, k = _lines(a, axis, nan_policy, 1)
    deviations, mean = _centred(x, k)
    squares = deviations * deviations
    variance, moment = squares.mean(k), (squares * (deviations if order == 3 else squares)).mean(k)
    is_constant = variance <= (np.finfo(x.dtype).eps * mean.squeeze(k)) ** 2
    return np.where(is_constant, np.nan, moment / variance ** (order / 2))[()], x.shape[k]


@implements("scipy.stats.skew")
def _skew(a: Any, axis: Any = 0, bias: Any = True, nan_policy: Any = "propagate") -> Any:
    skewness, n = _standard_moment(a, axis, nan_policy, 3)
    return skewness if bias or n < 3 else skewness * (math.sqrt((n - 1.0) * n) / (n - 2))


@implements("scipy.stats.kurtosis")
def _kurtosis(
    a: Any, axis: Any = 0, fisher: Any = True, bias: Any = True, nan_policy: Any = "propagate"
) -> Any:
    moment, n = _standard_moment(a, axis, nan_policy, 4)
    if not bias and n > 3:
        moment = ((n + 1.0) * moment - 3 * (n - 1.0)) * ((n - 1.0) / (n - 2) / (n - 3)) + 3
    return moment - 3 if fisher else moment


def _shares(x: Any, axis: Any) -> Any:
    return x / x.sum(axis, keepdims=True)


@implements("scipy.stats.entropy")
def _entropy(pk: Any, qk: Any = None, base: Any = None, axis: Any = 0) -> Any:
    if base is not None and base <= 0:
        raise ValueError("`base` must be a positive number or `None`.")
    counts = _sample(pk, "propagate")
    if qk is None:
        p = _shares(counts, axis)
        terms = np.where(p < 0, -np.inf, np.where(p == 0, 0, -p * np.log(p)))
    else:
        others = _sample(qk, "propagate")
        if others.ndim != counts.ndim or (others.dtype == np.float32) != (counts.dtype == np.float32):
            refuse("`entropy` needs a `pk` and a `qk` of one rank and one precision")
        p, q = [_shares(x, axis) for x in np.broadcast_arrays(counts, others)]
        edges = np.where(
            (p != p) | (q != q), np.nan, np.where((p == 0) & (q >= 0), 0, np.full_like(p, np.inf))
        )
        terms = np.where((p > 0) & (q > 0), p * _log_of_ratio(p, q), edges)
    return terms.sum(axis) if base is None else terms.sum(axis) / math.log(base)


def _log_of_ratio(p: Any, q: Any) -> Any:
    """It keeps its digits where the two are close, and stays finite where their ratio would not."""
    return np.where((p < 2 * q) & (q < 2 * p), np.log1p((p - q) / q), np.log(p) - np.log(q))


def _rank_line(line: Any, ranks: Any, method: str) -> None:
    order = np.argsort(line, kind="stable" if method == "ordinal" else None)
    ordered, start, runs = line[order], 0, 0
    for stop in range(1, len(line) + 1):
        if method == "ordinal" or stop == len(line) or ordered[stop] != ordered[start]:
            runs += 1
            rank = {"average": (start + 1 + stop) / 2, "min": start + 1, "dense": runs}.get(method, stop)
            for k in range(start, stop):
                ranks[order[k]] = rank
            start = stop


@implements("scipy.stats.rankdata")
def _rankdata(a: Any, method: Any = "average", *, axis: Any = None, nan_policy: Any = "propagate") -> Any:
    if known(method, "`method`") not in ("average", "min", "max", "dense", "ordinal"):
        raise ValueError(f'unknown method "{method}"')
    given = _sample(a, nan_policy)
    x = given.ravel() if axis is None else np.swapaxes(given, axis_of(axis, given.ndim), -1)
    floats = np.float64 if is_before("1.18") else inexact(x).dtype
    ranks = np.empty(x.shape, np.int64 if method != "average" and is_before("1.18") else floats)
    shape = math.prod(x.shape[:-1]), x.shape[-1]
    for line, row in zip(x.reshape(shape), ranks.reshape(shape), strict=True):
        _rank_line(line, row, method)
    if x.dtype.kind == "f" and np.isnan(x).any():
        ranks = np.where(np.isnan(x).any(-1, keepdims=True), np.nan, ranks)
    return ranks if axis is None else unordered(np.swapaxes(ranks, axis, -1))
