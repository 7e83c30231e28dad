"""The rules of `scipy.integrate` for sampled values."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import along, axis_of, inexact, lined_up
from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.library.scipy.compile_time import is_before
from oarlock.frontend.model.table import implements


def _areas(heights: Any, x: Any, dx: Any, axis: int) -> Any:
    """Of the trapezoid between each sample and the next."""
    widths = dx
    if x is not None:
        points = np.asarray(x)
        if points.ndim not in (1, heights.ndim) or points.dtype == bool:
            refuse("`x` must have numbers, along one axis or along as many as `y` has")
        widths = (
            lined_up(np.diff(points), axis, heights.ndim) if points.ndim == 1 else np.diff(points, 1, axis)
        )
    return widths * (heights[along(axis, slice(1, None))] + heights[along(axis, slice(-1))]) / 2.0


@implements("scipy.integrate.trapezoid")
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    if is_before("1.15"):
        return np.trapezoid(y, x, dx, axis)
    heights = np.asarray(y)
    k = axis_of(axis, heights.ndim)
    areas = _areas(
        heights, np.broadcast_to(x, heights.shape) if x is not None and np.ndim(x) > 1 else x, dx, k
    )
    return areas.sum(k, inexact(heights).dtype)


@implements("scipy.integrate.cumulative_trapezoid")
def _cumulative_trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1, initial: Any = None) -> Any:
    heights = np.asarray(y)
    k = axis_of(axis, heights.ndim)
    if heights.shape[k] == 0:
        raise ValueError("At least one point is required along `axis`.")
    if x is not None and max(np.shape(x)[k if np.ndim(x) > 1 else 0], 1) != heights.shape[k]:
        raise ValueError("If given, length of x along axis must be the same as y.")
    sums = _areas(heights, x, dx, k).cumsum(k)
    if initial is None:
        return sums
    if initial != 0:
        raise ValueError("`initial` must be `None` or `0`.")
    return np.concatenate((np.full((*sums.shape[:k], 1, *sums.shape[k + 1 :]), initial, sums.dtype), sums), k)
