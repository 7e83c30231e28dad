"""Marsaglia's polar method, which makes two Gaussians from a point in the unit disc."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.random.legacy.c_math import Double, log
from oarlock.frontend.library.random.spare import drop_spare, has_spare, keep_spare, spare_value
from oarlock.frontend.library.random.state import drawing


def _point(bits: Any) -> tuple[float, float, bool]:
    """One in the square around the disc, and whether it is in the disc."""
    x, y = 2.0 * bits.next_double() - 1.0, 2.0 * bits.next_double() - 1.0
    square = x * x + y * y
    return x, y, (square > 0.0) & (square < 1.0)


def _stretch(x: Double, y: Double) -> Double:
    square = x * x + y * y
    return np.sqrt(-2.0 * log(square) / square)


def standard_normal(state: Any) -> Double:
    if has_spare(state.spare):
        value = spare_value(state.spare)
        drop_spare(state.spare)
        return value
    while True:
        x, y, is_inside = _point(state.bits)
        if is_inside:
            stretch = _stretch(x, y)
            keep_spare(state.spare, stretch * x)
            return stretch * y


def standard_normals(state: Any, count: int) -> Any:
    """The points are all found first, so that no logarithm waits behind a branch that is hard to predict."""
    drawn = np.empty(count + 1)
    drawing(True)
    first = filled = int(has_spare(state.spare))
    drawn[0] = spare_value(state.spare)
    while filled < count:
        drawn[filled + 1], drawn[filled], is_inside = _point(state.bits)
        filled += 2 * is_inside
    for k in range(first, filled, 2):
        stretch = _stretch(drawn[k + 1], drawn[k])
        drawn[k], drawn[k + 1] = stretch * drawn[k], stretch * drawn[k + 1]
    if filled > count:
        keep_spare(state.spare, drawn[count])
    elif count > 0:
        drop_spare(state.spare)
    drawing(False)
    return drawn[:count].copy()
