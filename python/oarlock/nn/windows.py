"""Convolution and pooling, which both slide a window over an image."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oarlock.tensor.core import Name
from oarlock.tensor.overrides import overridable

Pair = tuple[int, int]
Margins = tuple[Pair, Pair]
"""The padding before and after the rows, and before and after the columns."""

_FEW_TAPS = 25
"""Up to this size, a window is unrolled into elementwise ops on shifted images, which run along the rows."""


def pair(value: Any, what: str) -> Pair:
    """One positive size, or one for the rows and one for the columns."""
    sizes = tuple(value) if isinstance(value, (list, tuple)) else (value, value)
    if len(sizes) != 2 or min(sizes) < 1:
        raise ValueError(f"{what} must be one or two positive integers, not {value}")
    return sizes[0], sizes[1]


def _channels_first(x: Any, data_format: str) -> Any:
    if data_format not in ("NCHW", "NHWC"):
        raise ValueError(f"data_format must be 'NCHW' or 'NHWC', not {data_format!r}")
    if x.ndim != 4:
        raise ValueError(f"the input must have 4 dimensions, {data_format}, but its shape is {x.shape}")
    return x if data_format == "NCHW" else x.transpose(0, 3, 1, 2)


def _in_format(x: Any, data_format: str) -> Any:
    return x if data_format == "NCHW" else x.transpose(0, 2, 3, 1)


def _same_margins(size: int, extent: int, stride: int) -> Pair:
    total = max((size - 1) // stride * stride + extent - size, 0)
    return total // 2, total - total // 2


def _margins(padding: Any, x: Any, extent: Pair, stride: Pair) -> Margins:
    if isinstance(padding, str):
        if padding.upper() == "SAME":
            return _same_margins(x.shape[2], extent[0], stride[0]), _same_margins(
                x.shape[3], extent[1], stride[1]
            )
        if padding.upper() != "VALID":
            raise ValueError(f"padding must be 'SAME', 'VALID' or integers, not {padding!r}")
        return (0, 0), (0, 0)
    given = tuple(padding) if isinstance(padding, (list, tuple)) else (padding, padding)
    if len(given) not in (2, 4) or isinstance(given[0], (list, tuple)) or min(given) < 0:
        raise ValueError(f"padding must be 1, 2 or 4 integers that are not negative, not {padding}")
    if len(given) == 2:
        return (given[0], given[0]), (given[1], given[1])
    return (given[0], given[1]), (given[2], given[3])


def _windows(x: Any, extent: Pair, stride: Pair, margins: Margins, fill: Any) -> Any:
    """A view whose axes are the batch, the channels, the output's rows and columns, and the window's."""
    if margins != ((0, 0), (0, 0)):
        x = np.pad(x, ((0, 0), (0, 0), *margins), constant_values=fill)
    if x.shape[2] < extent[0] or x.shape[3] < extent[1]:
        raise ValueError(f"a window of {extent} does not fit in an image that is padded to {x.shape[2:]}")
    return sliding_window_view(x, extent, (2, 3))[:, :, :: stride[0], :: stride[1]]


def _taps(windows: Any) -> list[Any]:
    """For each place in the window, the image of the elements that fall on it."""
    return [windows[..., i, j] for i in range(windows.shape[-2]) for j in range(windows.shape[-1])]


def _combined(ufunc: np.ufunc, images: list[Any]) -> Any:
    result = images[0].copy()
    for image in tuple(images[1:]):
        result = ufunc(result, image)
    return result


def _reduced(ufunc: np.ufunc, reduction: Any, windows: Any) -> Any:
    is_small = windows.shape[4] * windows.shape[5] <= _FEW_TAPS
    return _combined(ufunc, _taps(windows)) if is_small else reduction(windows, (4, 5))


def _by_matrix_product(windows: Any, weight: Any, groups: int) -> Any:
    (batch, _, rows, columns), filters = windows.shape[:4], len(weight)
    taps = math.prod(weight.shape[1:])
    patches = windows.transpose(0, 1, 4, 5, 2, 3).copy().reshape(batch, groups, taps, rows * columns)
    return (weight.reshape(groups, filters // groups, taps) @ patches).reshape(batch, filters, rows, columns)


@overridable
def conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: Name = None,
) -> Any:
    """Cross-correlation with a weight of shape `[out_channels, in_channels // groups, rows, columns]`."""
    x = _channels_first(x, data_format)
    filters, depth, height, width = weight.shape
    if groups < 1 or x.shape[1] != depth * groups or filters % groups != 0:
        raise ValueError(
            f"a weight of shape {weight.shape} does not fit {x.shape[1]} channels in {groups} groups"
        )
    steps, gaps = pair(stride, "stride"), pair(dilation, "dilation")
    extent = (height - 1) * gaps[0] + 1, (width - 1) * gaps[1] + 1
    windows = _windows(x, extent, steps, _margins(padding, x, extent, steps), 0)[..., :: gaps[0], :: gaps[1]]
    if depth == 1 and filters == groups and height * width <= _FEW_TAPS:
        result = _combined(
            np.add, [tap * k for tap, k in zip(_taps(windows), _taps(weight[:, None]), strict=True)]
        )
    else:
        result = _by_matrix_product(windows, weight, groups)
    return _in_format(result if bias is None else result + bias.reshape(filters, 1, 1), data_format)


def _covering(size: int, extent: int, stride: int, margins: Pair) -> Pair:
    """Margins for `ceil_mode`: a last window may hang over the end, if it starts before the padding there."""
    before, after = margins
    last = -((extent - size - before - after) // stride) * stride
    return before, (max(last + extent - size - before, after) if last < size + before else after)


def _pooling(
    x: Any, kernel_size: Any, stride: Any, padding: Any, ceil_mode: bool
) -> tuple[Pair, Pair, Margins]:
    extent = pair(kernel_size, "kernel_size")
    steps = extent if stride is None else pair(stride, "stride")
    rows, columns = _margins(padding, x, extent, steps)
    if max(rows) >= extent[0] or max(columns) >= extent[1]:
        raise ValueError(f"the padding {padding} must be smaller than the window {extent}")
    if ceil_mode:
        rows = _covering(x.shape[2], extent[0], steps[0], rows)
        columns = _covering(x.shape[3], extent[1], steps[1], columns)
    return extent, steps, (rows, columns)


def _without_mask(return_mask: bool) -> None:
    if return_mask:
        raise NotImplementedError("pooling does not support return_mask=True")


def max_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: Name = None,
) -> Any:
    _without_mask(return_mask)
    x = _channels_first(x, data_format)
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    windows = _windows(x, *_pooling(x, kernel_size, stride, padding, ceil_mode), lowest)
    return _in_format(_reduced(np.maximum, np.max, windows), data_format)


def avg_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: Name = None,
) -> Any:
    """With `exclusive`, the padding does not count towards the mean."""
    if x.dtype.kind != "f":
        raise TypeError(f"avg_pool2d needs floats, not {x.dtype}")
    x = _channels_first(x, data_format)
    extent, steps, margins = _pooling(x, kernel_size, stride, padding, ceil_mode)
    totals = _reduced(np.add, np.sum, _windows(x, extent, steps, margins, 0))
    if divisor_override is not None:
        return _in_format(totals / divisor_override, data_format)
    counted = ((0, 0), (0, 0)) if exclusive else _margins(padding, x, extent, steps)
    rows, columns = [
        _counts(x.shape[2 + k], totals.shape[2 + k], extent[k], steps[k], margins[k][0], counted[k])
        for k in (0, 1)
    ]
    return _in_format(totals / (rows[:, None] * columns).astype(totals.dtype), data_format)


def _counts(size: int, outputs: int, extent: int, stride: int, before: int, counted: Pair) -> Any:
    """How much of each window along one axis is in the image, or in the `counted` margins."""
    starts = np.arange(outputs) * stride - before
    return np.minimum(starts + extent, size + counted[1]) - np.maximum(starts, -counted[0])


def _adaptive_along(reduction: Any, x: Any, axis: int, count: int) -> Any:
    size = x.shape[axis]
    parts = [
        x[(*(slice(None),) * axis, slice(k * size // count, -(-(k + 1) * size // count)))]
        for k in range(count)
    ]
    return np.stack([reduction(part, axis) for part in parts], axis)


def _adaptive(reduction: Any, x: Any, output_size: Any) -> Any:
    rows, columns = output_size if isinstance(output_size, (list, tuple)) else (output_size, output_size)
    if (rows, columns) == (1, 1):
        return reduction(x, (2, 3), keepdims=True)
    pair((1 if rows is None else rows, 1 if columns is None else columns), "output_size")
    shorter = x.copy() if rows is None else _adaptive_along(reduction, x, 2, rows)
    return shorter if columns is None else _adaptive_along(reduction, shorter, 3, columns)


def adaptive_avg_pool2d(x: Any, output_size: Any, data_format: str = "NCHW", name: Name = None) -> Any:
    """`None` in `output_size` keeps the input's size."""
    return _in_format(_adaptive(np.mean, _channels_first(x, data_format), output_size), data_format)


def adaptive_max_pool2d(x: Any, output_size: Any, return_mask: bool = False, name: Name = None) -> Any:
    _without_mask(return_mask)
    return _adaptive(np.max, _channels_first(x, "NCHW"), output_size)
