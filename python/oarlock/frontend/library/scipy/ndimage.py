"""The linear filters of `scipy.ndimage`.

They add in float64. An integer result is truncated, so a last bit decides whether a flat region of 100 comes
out as 100 or as 99. Such a result is therefore added up in SciPy's order, with no fused multiply-add.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import as_tuple, axis_of, is_array, is_scalar, lined_up, require_real
from oarlock.frontend.library.numerics.calculus import window_sums
from oarlock.frontend.library.primitives import iota, known, refuse
from oarlock.frontend.library.scipy.compile_time import precomputed
from oarlock.frontend.library.scipy.recursive_filters import lines_along
from oarlock.frontend.model.table import implements

_PADDINGS: dict[str, Any] = {
    **dict.fromkeys(("reflect", "grid-mirror"), "symmetric"),
    **dict.fromkeys(("constant", "grid-constant"), "constant"),
    **dict.fromkeys(("wrap", "grid-wrap"), "wrap"),
    "nearest": "edge",
    "mirror": "reflect",
}
"""What `np.pad` calls each boundary mode."""

_NEGLIGIBLE = float(np.finfo(np.float64).eps)
_BLOCK = 1024
"""How many sums are built up together. They stay in the first-level cache from one tap to the next."""


def _operands(given: Any, output: Any) -> tuple[Any, Any]:
    """The input, and the array for the result."""
    x = np.asarray(given)
    result = output if is_array(output) else np.empty(x.shape, x.dtype if output is None else output)
    for array in (x, result):
        require_real(array, "scipy.ndimage")
    if result.dtype == bool:  # SciPy stores the low byte of each sum, which need not be 0 or 1.
        refuse("`scipy.ndimage` does not support a result of bool", "convert the input, or give `output`")
    if result.shape != x.shape:
        raise RuntimeError("output shape not correct")
    return x, result


def _weights(given: Any) -> Any:
    require_real(np.asarray(given), "scipy.ndimage")
    return np.asarray(given, np.float64)


def _for_each_axis(given: Any, count: int) -> tuple[Any, ...]:
    if is_scalar(given):
        return (given,) * count
    if len(given) != count:
        raise RuntimeError("sequence argument must have length equal to input rank")
    return tuple(given[k] for k in tuple(range(count)))


def _chosen_axes(axes: Any, rank: int) -> tuple[int, ...]:
    given = known(tuple(range(rank)) if axes is None else as_tuple(axes), "`axes`")
    if not all(-rank <= axis < rank for axis in given):
        raise ValueError("a specified axis is out of range")
    chosen = tuple(int(axis) % rank for axis in given)
    if any(chosen.count(axis) > 1 for axis in chosen):
        raise ValueError("axes must be unique")
    return chosen


def _axis_by_axis(step: Any, input: Any, output: Any, axes: Any, narrow: float, settings: Any) -> Any:
    """A separable filter. The first of its `settings` is a width, and an axis is skipped unless that exceeds `narrow`."""
    x, result = _operands(input, output)
    chosen = _chosen_axes(axes, x.ndim)
    columns = [_for_each_axis(given, len(chosen)) for given in settings]
    for axis, width, *rest in zip(chosen, *columns, strict=True):
        if width > narrow:
            x = step(x, result, axis, width, *rest)
    if not any(width > narrow for width in columns[0]):
        result[...] = x
    return result


def _margins(length: Any, origin: Any) -> tuple[Any, Any]:
    """How far a filter reaches before the element that it is placed on, and after it."""
    before = length // 2 + operator.index(origin)
    if not 0 <= before < length:
        raise ValueError("Invalid origin; it must lie within the filter")
    return before, length - 1 - before


def _margins_along(axis: int, rank: int, length: Any, origin: Any) -> Any:
    return [_margins(length, origin) if k == axis else (0, 0) for k in tuple(range(rank))]


def _reversed_origin(length: Any, origin: Any) -> Any:
    return length % 2 - 1 - origin


def _extended(x: Any, result: Any, margins: Any, mode: Any, cval: Any) -> Any:
    """`x` in float64, with the elements that `mode` puts around it."""
    if not is_scalar(mode):
        raise RuntimeError("A sequence of modes is not supported")
    if known(mode, "`mode`") not in _PADDINGS:
        raise RuntimeError("boundary mode not supported")
    if np.float16 in (x.dtype, result.dtype):
        raise RuntimeError("array type not supported")
    values = np.ascontiguousarray(x, np.float64)
    if x.size == 0 or _PADDINGS[mode] == "constant":
        return np.pad(values, margins, constant_values=float(cval))
    return np.pad(values, margins, _PADDINGS[mode])


def _store_sums(result: Any, padded: Any, start: float, taps: Any, pairs: Any = None) -> None:
    """Each sum is `start` plus its terms, in order. Offsets count elements of the flattened array.

    `taps` has the offsets and the weights of single elements. `pairs` comes after it, and has two offsets, a sign
    for the second, and the weights.
    """
    flat, sums = padded.reshape(-1), np.empty(padded.shape)
    line = sums.reshape(-1)
    count = 1 + sum((size - 1) * _step(padded, axis) for axis, size in enumerate(result.shape))
    for low in range(0, count, _BLOCK):
        block = line[low : min(low + _BLOCK, count)]
        for i in range(len(block)):
            block[i] = start
        for offset, weight in zip(*taps, strict=True):
            terms = flat[low + offset :]
            for i in range(len(block)):
                block[i] += terms[i] * weight
        if pairs is not None:
            lefts, rights, sign, weights = pairs
            for k in range(len(weights)):
                left, right, weight = flat[low + lefts[k] :], flat[low + rights[k] :], weights[k]
                for i in range(len(block)):
                    block[i] += (left[i] + sign * right[i]) * weight
    result[...] = sums[tuple(slice(size) for size in result.shape)]


def _step(x: Any, axis: int) -> Any:
    return math.prod(x.shape[axis + 1 :])


def _correlate_along(
    x: Any, weights: Any, axis: int, result: Any, mode: Any, cval: Any, origin: Any, cancels: Any = False
) -> None:
    """A filter that is even or odd about its middle has its two sides added before they are weighted.

    Floats need that only where the filter `cancels`, so that the slope of a flat region is exactly zero.
    """
    if weights.ndim != 1 or len(weights) < 1:
        raise RuntimeError("no filter weights given")
    length, middle = len(weights), len(weights) // 2
    padded = _extended(x, result, _margins_along(axis, x.ndim, length, origin), mode, cval)
    if x.size == 0:
        return
    if result.dtype.kind == "f" and not cancels:
        result[...] = window_sums(padded, lined_up(weights, axis, x.ndim)[(None,) * axis])
        return
    is_even = is_odd = length % 2 == 1
    for k in range(middle):
        is_even &= not abs(weights[length - 1 - k] - weights[k]) > _NEGLIGIBLE
        is_odd &= not abs(weights[length - 1 - k] + weights[k]) > _NEGLIGIBLE
    paired, step = middle if is_even or is_odd else 0, _step(padded, axis)
    # The first term is the middle one if there are pairs, and otherwise the last.
    singles = iota(length - 2 * paired) - 1
    singles[0] = length - 1 - paired
    lefts = iota(paired) * step
    pairs = lefts, (length - 1) * step - lefts, 1.0 if is_even else -1.0, weights[:paired].copy()
    _store_sums(result, padded, -0.0, (singles * step, weights[singles]), pairs)


@implements("scipy.ndimage.correlate1d")
def _correlate1d(
    input: Any,
    weights: Any,
    axis: Any = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    x, result = _operands(input, output)
    _correlate_along(x, _weights(weights), axis_of(axis, x.ndim), result, mode, cval, origin)
    return result


@implements("scipy.ndimage.convolve1d")
def _convolve1d(
    input: Any,
    weights: Any,
    axis: Any = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    flipped = np.asarray(weights)[::-1]
    return _correlate1d(input, flipped, axis, output, mode, cval, _reversed_origin(len(flipped), origin))


def _product_if_used(values: Any, weights: Any) -> Any:
    """An element under a weight of zero is not read, so a NaN there does not spread."""
    return np.where(abs(weights) > _NEGLIGIBLE, values * weights, 0.0)


def _define(name: str) -> None:
    @implements(f"scipy.ndimage.{name}")
    def over_all_axes(
        input: Any,
        weights: Any,
        output: Any = None,
        mode: Any = "reflect",
        cval: Any = 0.0,
        origin: Any = 0,
    ) -> Any:
        x, result = _operands(input, output)
        kernel, origins = _weights(weights), _for_each_axis(origin, x.ndim)
        if x.ndim == 0:
            refuse(f"`{name}` does not support an input with no dimensions")
        if kernel.ndim != x.ndim or kernel.size == 0:
            raise RuntimeError("filter weights array has incorrect shape.")
        if name == "convolve":
            kernel, origins = np.flip(kernel), tuple(map(_reversed_origin, kernel.shape, origins))
        padded = _extended(x, result, tuple(map(_margins, kernel.shape, origins)), mode, cval)
        if x.size == 0:
            return result
        if result.dtype.kind == "f":
            result[...] = window_sums(padded, kernel, _product_if_used)
            return result
        offsets: Any = sum(
            lined_up(iota(n) * _step(padded, k), k, x.ndim) for k, n in enumerate(kernel.shape)
        )
        is_used = abs(kernel) > _NEGLIGIBLE
        _store_sums(result, padded, 0.0, (offsets[is_used], kernel[is_used]))
        return result


for _name in ("correlate", "convolve"):
    _define(_name)


def _gaussian_weights(sigma: Any, order: int, radius: int) -> Any:
    """The derivatives of a Gaussian follow the recurrence of Hermite's polynomials."""
    variance, x = sigma * sigma, np.arange(radius, -radius - 1, -1)
    bell = np.exp(-0.5 / variance * x**2)
    previous, weights = np.zeros(len(x)), bell / bell.sum()
    for k in range(order):
        previous, weights = weights, (x * weights + k * previous) / -variance
    return weights


@implements("scipy.ndimage.gaussian_filter1d")
def _gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: Any = -1,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
) -> Any:
    x, result = _operands(input, output)
    reach = int(truncate * float(sigma) + 0.5) if radius is None else radius
    if not isinstance(reach, int | np.integer) or reach < 0:
        raise ValueError("Radius must be a nonnegative integer.")
    if order < 0:
        raise ValueError("order must be non-negative")
    shape = sigma, order, int(reach)
    if result.dtype.kind != "f":  # Only NumPy's own `exp` and `sum` give the weights to the last bit.
        known(shape, "for a result of integers, the shape of a Gaussian filter")
    weights = precomputed(_gaussian_weights, *shape)
    _correlate_along(x, weights, axis_of(axis, x.ndim), result, mode, cval, 0, cancels=order % 2 == 1)
    return result


@implements("scipy.ndimage.gaussian_filter")
def _gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Any:
    def step(x: Any, result: Any, axis: int, width: Any, derivative: Any, boundary: Any, reach: Any) -> Any:
        return _gaussian_filter1d(x, width, axis, derivative, result, boundary, cval, truncate, radius=reach)

    return _axis_by_axis(step, input, output, axes, 1e-15, (sigma, order, mode, radius))


@implements("scipy.ndimage.uniform_filter1d")
def _uniform_filter1d(
    input: Any,
    size: Any,
    axis: Any = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    """As in SciPy, one sum runs along each line, so a NaN spreads to the line's end."""
    x, result = _operands(input, output)
    k, width = axis_of(axis, x.ndim), operator.index(size)
    if width < 1:
        raise RuntimeError("incorrect filter size")
    padded = _extended(x, result, _margins_along(k, x.ndim, width, origin), mode, cval)
    if x.size == 0:
        return result
    sums = np.empty(x.shape)
    for source, target in zip(lines_along(padded, k), lines_along(sums, k), strict=True):
        if k == x.ndim - 1:
            _running_sums(source[:, 0], target[:, 0], width, 0.0)
        else:
            _running_sums(source, target, width, np.zeros(source.shape[1]))
    result[...] = sums / width
    return result


def _running_sums(source: Any, target: Any, width: int, total: Any) -> None:
    """`total` begins as zero: a number for one line, or a row for lines that lie side by side."""
    for i in range(width):
        total += source[i]
    target[0] = total
    for i in range(1, len(target)):
        total += source[i + width - 1] - source[i - 1]
        target[i] = total


@implements("scipy.ndimage.uniform_filter")
def _uniform_filter(
    input: Any,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    def step(x: Any, result: Any, axis: int, width: Any, boundary: Any, shift: Any) -> Any:
        return _uniform_filter1d(x, int(width), axis, result, boundary, cval, shift)

    return _axis_by_axis(step, input, output, axes, 1, (size, mode, origin))


def _define_edge_filter(name: str, smoothing: tuple[int, ...]) -> None:
    @implements(f"scipy.ndimage.{name}")
    def edges(input: Any, axis: Any = -1, output: Any = None, mode: Any = "reflect", cval: Any = 0.0) -> Any:
        x, result = _operands(input, output)
        across, modes = axis_of(axis, x.ndim), _for_each_axis(mode, x.ndim)
        _correlate1d(x, (-1, 0, 1), across, result, modes[across], cval)
        for k, boundary in enumerate(modes):
            if k != across:
                _correlate1d(result, smoothing, k, result, boundary, cval)
        return result


_define_edge_filter("sobel", (1, 2, 1))
_define_edge_filter("prewitt", (1, 1, 1))


@implements("scipy.ndimage.laplace")
def _laplace(input: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    x, result = _operands(input, output)
    if x.ndim == 0:
        result[...] = x
    for axis, boundary in enumerate(_for_each_axis(mode, x.ndim)):
        second = _correlate1d(x, (1, -2, 1), axis, result.dtype if axis else result, boundary, cval)
        if axis:
            result += second
    return result
