"""Medians and quantiles."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    array_like,
    into,
    other_sizes,
    require_real,
    unordered,
)
from oarlock.frontend.library.primitives import axes_of, dtype_from, known, refuse, take
from oarlock.frontend.model.table import implements

_INFERS_COUNT = np.lib.NumpyVersion(np.__version__) < "2.5.0"
"""Whether NumPy merges axes with `reshape(..., -1)`, which raises when another axis is empty."""


_LEAST_SELECTED = 1024
"""Fewer samples than this are sorted as fast as one is selected."""


def _lanes(x: Any, axes: tuple[int, ...]) -> Any:
    """`x` with `axes` merged into a last axis."""
    require_real(x, "an order statistic")
    moved = np.moveaxis(x, axes, tuple(range(x.ndim - len(axes), x.ndim)))
    count = -1 if _INFERS_COUNT else math.prod([x.shape[axis] for axis in axes])
    return moved if len(axes) == 1 else moved.reshape(*other_sizes(x, axes), count)


def _sorted_samples(x: Any, axes: tuple[int, ...]) -> Any:
    """`x` with `axes` merged into a sorted first axis."""
    return np.moveaxis(np.sort(_lanes(x, axes)), -1, 0)


def _selected_samples(x: Any, axes: tuple[int, ...], share: Any) -> Any:
    """As `_sorted_samples`, but right only on each side of that `share` of the way along, and at the end."""
    lanes = _lanes(x, axes)
    if (last := lanes.shape[-1] - 1) < _LEAST_SELECTED:
        return _sorted_samples(x, axes)
    above = min(int(share * last) + 1, last)
    parts = np.partition(lanes, above)
    parts[..., above - 1], parts[..., last] = parts[..., :above].max(-1), parts[..., above:].max(-1)
    return np.moveaxis(parts, -1, 0)


def _spoilt(statistic: Any, samples: Any) -> Any:
    """NaN sorts last, and spoils the statistic."""
    if samples.dtype.kind == "f" and len(samples):
        return np.where(np.isnan(samples[-1]), np.nan, statistic)
    return statistic


def _finished(statistic: Any, samples: Any, axes: tuple[int, ...], keepdims: Any) -> Any:
    if not known(keepdims, "`keepdims`"):
        return statistic[()]
    return np.expand_dims(statistic, [k + statistic.ndim - (samples.ndim - 1) for k in axes])


@implements(np.nanmedian)
def _median_of_numbers(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
    if np.asarray(a).dtype.kind != "f":
        return np.median(a, axis, out, keepdims=keepdims)
    if np.size(a) == 0:
        return np.nanmean(a, axis, None, out, keepdims)
    axes = axes_of(axis, np.ndim(a))
    samples = _sorted_samples(np.asarray(a), axes)
    count = (~np.isnan(samples)).sum(0, keepdims=True)
    middle = np.take_along_axis(samples, np.concatenate(((count - 1) // 2, count // 2)), 0)
    median = np.where(count[0] % 2, middle[:1].mean(0), middle.mean(0))
    return into(out, _finished(median, samples, axes, keepdims))


@implements(np.median)
def _median(a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False) -> Any:
    axes = axes_of(axis, np.ndim(a))
    samples = _selected_samples(np.asarray(a), axes, 0.5)
    middle = samples[(len(samples) - 1) // 2 : len(samples) // 2 + 1].mean(0)
    return into(out, _finished(_spoilt(middle, samples), samples, axes, keepdims))


def _interpolated(pick: Any, place: Any, last: Any, method: Any, dtype: Any, lane_rank: int) -> Any:
    """The value at `place`, a position from 0 to `last` among samples that `pick` reads."""
    if method in ("lower", "higher", "nearest"):
        return pick(
            {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}[method](place).astype(np.int64)
        )
    if method not in ("linear", "midpoint"):
        refuse(f"`method={method!r}` is not supported")
    if method == "linear" and place.dtype.kind != "f":
        return pick(place)
    below = np.floor(place).astype(np.int64)
    low, high = pick(below), pick(np.minimum(below + 1, last))
    share = place - below if method == "linear" else (place != below) * 0.5
    share = share.astype(dtype)[(..., *(None,) * lane_rank)]
    return np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))


def _quantiles(samples: Any, q: Any, method: Any, dtype: Any) -> Any:
    last = len(samples) - 1
    value = _interpolated(lambda at: take(samples, at, 0), q * last, last, method, dtype, samples.ndim - 1)
    return _spoilt(value, samples)


def _quantiles_of_numbers(samples: Any, q: Any, method: Any, dtype: Any) -> Any:
    """Each lane has its own count of samples."""
    last, lanes = np.maximum((~np.isnan(samples)).sum(0) - 1, 0), np.indices(samples.shape[1:], sparse=True)
    place = q[(..., *(None,) * last.ndim)] * last.astype(q.dtype if q.dtype.kind == "f" else np.int64)
    return unordered(_interpolated(lambda at: samples[(at, *lanes)], place, last, method, dtype, 0))


def _quantile_function(numpys: Any, whole: int, skips_nan: bool = False) -> Any:
    def function(
        a: Any, q: Any, axis: Any = None, out: Any = None, *, method: Any = "linear", keepdims: Any = False
    ) -> Any:
        x, given = np.asarray(a), array_like(q)
        dtype = dtype_from(numpys, x, given, None, None, False, known(method, "`method`"))
        shares, axes = np.asarray(given if whole == 1 else given / whole), axes_of(axis, x.ndim)
        if not np.all((shares >= 0) & (shares <= 1)):
            raise ValueError("Quantiles must be in the range [0, 1], and percentiles in the range [0, 100]")
        if skips_nan and x.size == 0:
            return np.nanmean(x, axis, None, out, keepdims)
        measure = _quantiles_of_numbers if skips_nan and x.dtype.kind == "f" else _quantiles
        is_single = measure is _quantiles and shares.ndim == 0 and shares.dtype == np.float64
        samples = _selected_samples(x, axes, shares[()]) if is_single else _sorted_samples(x, axes)
        return into(out, _finished(measure(samples, shares, method, dtype), samples, axes, keepdims))

    return function


implements(np.quantile)(_quantile_function(np.quantile, 1))
implements(np.percentile)(_quantile_function(np.percentile, 100))
implements(np.nanquantile)(_quantile_function(np.nanquantile, 1, skips_nan=True))
implements(np.nanpercentile)(_quantile_function(np.nanpercentile, 100, skips_nan=True))
