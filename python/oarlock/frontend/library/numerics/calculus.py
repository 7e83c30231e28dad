"""Differences, integrals, interpolation and convolution of sampled functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import (
    along,
    axis_of,
    conjugated,
    inexact,
    is_scalar,
    lined_up,
    require_real,
    require_safe_cast,
    widened,
)
from oarlock.frontend.library.primitives import axes_of, known, refuse, windows
from oarlock.frontend.model.table import implements

_FEW_TAPS = 64


def _part(x: Any, axis: int, start: Any, stop: Any) -> Any:
    return x[along(axis, slice(start, stop))]


@implements(np.diff)
def _diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    if known(n, "the order `n`") == 0:
        return a
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    x = np.asarray(a)
    if x.ndim == 0:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = axis_of(axis, x.ndim)
    if prepend is not None or append is not None:
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        parts = [part for part in (prepend, x, append) if part is not None]
        x = np.concatenate([np.broadcast_to(part, edge) if is_scalar(part) else part for part in parts], axis)
    for difference in (np.not_equal if x.dtype == bool else np.subtract,) * n:
        x = difference(_part(x, axis, 1, None), _part(x, axis, None, -1))
    return x


@implements(np.ediff1d)
def _flat_diff(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    x = np.reshape(ary, -1)
    if to_end is None and to_begin is None:
        return x[1:] - x[:-1]
    parts = [np.reshape(part, -1) for part in (to_begin, x[1:] - x[:-1], to_end) if part is not None]
    return np.concatenate(parts, dtype=x.dtype)


@implements(np.polyder)
def _polynomial_derivative(p: Any, m: Any = 1) -> Any:
    if known(m, "the order `m`") < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    coefficients = np.asarray(p)
    for _ in (None,) * int(m):
        coefficients = coefficients[:-1] * np.arange(len(coefficients) - 1, 0, -1)
    return coefficients


def _derivative(f: Any, axis: int, spacing: Any, edge_order: int) -> Any:
    result = np.empty_like(f)
    slopes, y = np.moveaxis(result, axis, -1), np.moveaxis(f, axis, -1)
    if not is_scalar(spacing) and (np.ndim(spacing) != 1 or len(spacing) != y.shape[-1]):
        raise ValueError(
            "distances must be scalars, or 1d and match the length of the corresponding dimension"
        )
    gaps = None if is_scalar(spacing) else np.diff(inexact(spacing))
    step = spacing if gaps is None else gaps[0]
    if f.shape[axis] < edge_order + 1:
        raise ValueError("Shape of array too small to calculate a numerical gradient")
    steps = (step,) * 4 if gaps is None else (step, gaps[edge_order - 1], gaps[-edge_order], gaps[-1])
    if gaps is None or (gaps == step).all():
        slopes[..., 1:-1] = (y[..., 2:] - y[..., :-2]) / (2.0 * step)
    else:
        left, right = gaps[:-1], gaps[1:]
        slopes[..., 1:-1] = (
            -right / (left * (left + right)) * y[..., :-2]
            + (right - left) / (left * right) * y[..., 1:-1]
            + left / (right * (left + right)) * y[..., 2:]
        )
    if edge_order == 1:
        slopes[..., 0], slopes[..., -1] = (y[..., 1] - y[..., 0]) / step, (y[..., -1] - y[..., -2]) / steps[3]
    else:
        slopes[..., 0] = _slope_at_start(y, 1.0 * steps[0], 1.0 * steps[1])
        slopes[..., -1] = _slope_at_start(y[..., ::-1], -1.0 * steps[3], -1.0 * steps[2])
    return result


def _slope_at_start(y: Any, near: Any, far: Any) -> Any:
    """Of the parabola through the first three samples, which are `near` and then `far` apart."""
    return (
        -(2.0 * near + far) / (near * (near + far)) * y[..., 0]
        + (near + far) / (near * far) * y[..., 1]
        - near / (far * (near + far)) * y[..., 2]
    )


@implements(np.gradient)
def _gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    if np.asarray(f).dtype == bool:
        raise TypeError("numpy boolean subtract, the `-` operator, is not supported")
    y = inexact(f)
    axes = axes_of(axis, y.ndim)
    spacings = varargs if len(varargs) else (1.0,)
    spacings = spacings * len(axes) if len(spacings) == 1 and is_scalar(spacings[0]) else spacings
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    if known(edge_order, "`edge_order`") not in (1, 2):
        raise ValueError("'edge_order' greater than 2 not supported")
    slopes = tuple(_derivative(y, k, spacing, edge_order) for k, spacing in zip(axes, spacings, strict=True))
    return slopes[0] if len(slopes) == 1 else slopes


@implements(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    heights = np.asarray(y)
    k = axis_of(axis, heights.ndim)
    widths = dx
    if x is not None:
        widths = lined_up(np.diff(x), k, heights.ndim) if np.ndim(x) == 1 else np.diff(x, axis=axis)
    return (widths * (_part(heights, k, 1, None) + _part(heights, k, None, -1)) / 2.0).sum(axis)


@implements(np.unwrap)
def _unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * np.pi) -> Any:
    steps, half = np.diff(p, axis=axis), period / 2
    if np.result_type(steps, period).kind != "f":
        refuse("`np.unwrap` supports only real floats")
    folded = (steps + half) % period - half
    folded = np.where((folded == -half) & (steps > 0), half, folded)
    jumps = np.where(abs(steps) < (half if discont is None else discont), 0, folded - steps)
    result = np.array(p, jumps.dtype)
    result[along(axis_of(axis, result.ndim), slice(1, None))] += jumps.cumsum(axis)
    return result


def _one_period(knots: Any, values: Any, period: Any) -> tuple[Any, Any]:
    """The samples within a period, in order, and one more on each side."""
    if period == 0:
        raise ValueError("period must be a non-zero value")
    order = np.argsort(knots % period)
    x, y = (knots % period)[order], values[order]
    return np.concatenate((x[-1:] - period, x, x[:1] + period)), np.concatenate((y[-1:], y, y[:1]))


@implements(np.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    require_real(np.asarray(fp), "np.interp")
    require_safe_cast(np.asarray(x), np.float64)
    require_safe_cast(np.asarray(xp), np.float64)
    at, knots, values = np.asarray(x, np.float64), np.asarray(xp, np.float64), np.asarray(fp, np.float64)
    if knots.ndim != 1 or values.ndim != 1 or len(knots) != len(values):
        raise ValueError("fp and xp are not one-dimensional and of the same length.")
    if period is not None:
        return np.interp(at % abs(period), *_one_period(knots, values, abs(period)))
    if len(knots) == 0:
        raise ValueError("array of sample points is empty")
    ends = values[0] if left is None else np.float64(left), values[-1] if right is None else np.float64(right)
    return _interpolated(at.reshape(-1), knots, values, *ends).reshape(at.shape)[()]


def _interpolated(points: Any, knots: Any, values: Any, left: Any, right: Any) -> Any:
    """Points tend to come in order, so the last interval is kept for as long as it serves."""
    result, first, last = np.empty(len(points)), knots[0], knots[-1]
    x0 = x1 = y0 = y1 = slope = np.float64(np.nan)
    for k, x in enumerate(points):
        if not (first <= x) & (x <= last):
            result[k] = left if x < first else right if x > last else x if len(knots) > 1 else values[0]
            continue
        if not (x0 <= x) & (x < x1):
            below = int(np.searchsorted(knots, x, "right")) - 1
            above = min(below + 1, len(knots) - 1)
            x0, x1, y0, y1 = knots[below], knots[above], values[below], values[above]
            slope = (y1 - y0) / (x1 - x0)
        y = y0 if x == x0 else slope * (x - x0) + y0
        if y != y and x != x0:  # An infinite sample makes the line NaN from one side, perhaps not from both.
            y = slope * (x - x1) + y1
            y = y0 if y != y and y0 == y1 else y
        result[k] = y
    return result


def window_sums(signal: Any, kernel: Any, product: Any = np.multiply) -> Any:
    """The sum of the products of `kernel` with each part of `signal` that has its shape."""
    parts, axes = signal, tuple(range(signal.ndim, 2 * signal.ndim))
    for axis, width in enumerate(kernel.shape):
        parts = windows(parts, axis, width)
    if kernel.shape[-1] > _FEW_TAPS:
        return product(parts, kernel).sum(axes, signal.dtype)
    # Taps that are not neighbours in memory make the vectors run along the signal.
    taps = np.empty((*kernel.shape, 2), kernel.dtype)[..., 0]
    taps[...] = kernel
    return product(parts, taps).sum(axes, signal.dtype)


def _correlation(signal: Any, kernel: Any, mode: Any) -> Any:
    """The kernel is not the longer. The ends are summed apart, as padding with 0 would turn infinity into NaN."""
    if known(mode, "`mode`") not in ("full", "same", "valid"):
        raise ValueError(f"mode must be one of 'valid', 'same', or 'full' (got {mode!r})")
    width, dtype = len(kernel), signal.dtype
    before = {"full": width - 1, "same": width // 2, "valid": 0}[mode]
    after = {"full": width - 1, "same": width - 1 - before, "valid": 0}[mode]
    count = len(signal) - width + 1
    result = np.empty(before + count + after, dtype)
    signal, kernel = widened(signal), widened(kernel)
    result[before : before + count] = window_sums(signal, kernel)
    for k in range(before):
        result[k] = (signal[: width - before + k] * kernel[before - k :]).sum(dtype=signal.dtype)
    for k in range(after):
        result[before + count + k] = (signal[count + k :] * kernel[: width - 1 - k]).sum(dtype=signal.dtype)
    return result


def _signals(a: Any, v: Any) -> tuple[Any, Any]:
    x, y = np.atleast_1d(a, v)
    if x.ndim > 1 or y.ndim > 1:
        raise ValueError("object too deep for desired array")
    if len(x) == 0 or len(y) == 0:
        raise ValueError("an argument cannot be empty")
    return x.astype(np.result_type(x, y), copy=False), y.astype(np.result_type(x, y), copy=False)


@implements(np.convolve)
def _convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    x, y = _signals(a, v)
    longer, shorter = (y, x) if len(y) > len(x) else (x, y)
    return _correlation(longer, shorter[::-1], mode)


@implements(np.correlate)
def _correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    if np.ndim(a) == 0 or np.ndim(v) == 0:
        raise ValueError("object of too small depth for desired array")
    x, y = _signals(a, v)
    y = conjugated(y)
    return _correlation(y, x, mode)[::-1].copy() if len(y) > len(x) else _correlation(x, y, mode)
