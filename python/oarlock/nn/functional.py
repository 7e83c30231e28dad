"""The computations of the layers, as functions of tensors or arrays. Everything here is for inference."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock.nn.windows import adaptive_avg_pool2d as adaptive_avg_pool2d
from oarlock.nn.windows import adaptive_max_pool2d as adaptive_max_pool2d
from oarlock.nn.windows import avg_pool2d as avg_pool2d
from oarlock.nn.windows import conv2d as conv2d
from oarlock.nn.windows import max_pool2d as max_pool2d
from oarlock.tensor.arithmetic import sigmoid as sigmoid
from oarlock.tensor.arithmetic import tanh as tanh
from oarlock.tensor.core import Name, elementwise, erf
from oarlock.tensor.overrides import overridable
from oarlock.tensor.reductions import logsumexp


@overridable
def relu(x: Any, name: Name = None) -> Any:
    return np.maximum(x, 0)


def relu6(x: Any, name: Name = None) -> Any:
    return np.minimum(np.maximum(x, 0), 6)


def leaky_relu(x: Any, negative_slope: float = 0.01, name: Name = None) -> Any:
    return np.where(x >= 0, x, x * negative_slope)


def _elu(x: Any, alpha: float) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


def elu(x: Any, alpha: float = 1.0, name: Name = None) -> Any:
    return elementwise(_elu, x, alpha)


def _gelu(x: Any) -> Any:
    return 0.5 * x * (1 + erf(x * math.sqrt(0.5)))


def _gelu_by_tanh(x: Any) -> Any:
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x)))


def gelu(x: Any, approximate: bool = False, name: Name = None) -> Any:
    return elementwise(_gelu_by_tanh, x) if approximate else elementwise(_gelu, x)


def _silu(x: Any) -> Any:
    return x / (1 + np.exp(-x))


def silu(x: Any, name: Name = None) -> Any:
    return elementwise(_silu, x)


swish = silu


def _softplus(x: Any, beta: float, threshold: float) -> Any:
    return np.where(x * beta > threshold, x, np.log1p(np.exp(np.minimum(x * beta, threshold))) / beta)


def softplus(x: Any, beta: float = 1, threshold: float = 20, name: Name = None) -> Any:
    return elementwise(_softplus, x, beta, threshold)


def _hardsigmoid(x: Any, slope: float, offset: float) -> Any:
    return np.minimum(np.maximum(x * slope + offset, 0), 1)


def hardsigmoid(x: Any, slope: float = 0.1666667, offset: float = 0.5, name: Name = None) -> Any:
    return elementwise(_hardsigmoid, x, slope, offset)


def hardswish(x: Any, name: Name = None) -> Any:
    return x * relu6(x + 3) / 6


@overridable
def softmax(x: Any, axis: int = -1, dtype: Any = None, name: Name = None) -> Any:
    x = x if dtype is None else x.astype(dtype)
    powers = np.exp(x - np.max(x, axis, keepdims=True))
    return powers / np.sum(powers, axis, keepdims=True)


def log_softmax(x: Any, axis: int = -1, dtype: Any = None, name: Name = None) -> Any:
    x = x if dtype is None else x.astype(dtype)
    shifted = x - np.max(x, axis, keepdims=True)
    return shifted - logsumexp(shifted, axis, True)


@overridable
def linear(x: Any, weight: Any, bias: Any = None, name: Name = None) -> Any:
    """`x @ weight + bias`. The weight's shape is `[in_features, out_features]`."""
    return x @ weight if bias is None else x @ weight + bias


def embedding(
    x: Any, weight: Any, padding_idx: int | None = None, sparse: bool = False, name: Name = None
) -> Any:
    """The rows of `weight` that `x` lists, with zeros for `padding_idx`."""
    if x.dtype.kind not in "iu":
        raise TypeError(f"the ids of an embedding must be integers, not {x.dtype}")
    if np.any(x < 0):
        raise IndexError("the ids of an embedding cannot be negative")
    rows = np.take(weight, x, 0)
    if padding_idx is None:
        return rows
    if not -len(weight) <= padding_idx < len(weight):
        raise ValueError(f"padding_idx {padding_idx} is outside a table of {len(weight)} rows")
    return np.where(np.expand_dims(x == padding_idx % len(weight), -1), 0, rows)


def one_hot(x: Any, num_classes: int, name: Name = None) -> Any:
    if np.any((x < 0) | (x >= num_classes)):
        raise ValueError(f"one_hot needs classes from 0 to {num_classes - 1}")
    return (np.expand_dims(x, -1) == np.arange(num_classes)).astype(np.float32)


@overridable
def batch_norm(
    x: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    name: Name = None,
) -> Any:
    """Normalise each channel by the running statistics."""
    if training:
        raise NotImplementedError("batch norm is for inference only: call `eval()` on the model")
    if data_format not in ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC"):
        raise ValueError(f"data_format must be like 'NCHW' or 'NHWC', not {data_format!r}")
    channels = x.shape[1 if data_format[1] == "C" else -1]
    if running_mean.shape != (channels,):
        raise ValueError(
            f"the input has {channels} channels, but the statistics have shape {running_mean.shape}"
        )
    along = (channels, *(1,) * (x.ndim - 2 if data_format[1] == "C" else 0))
    factor = (1 if weight is None else weight) / np.sqrt(running_var + epsilon)
    scaled = (x - running_mean.reshape(along)) * factor.reshape(along)
    return scaled if bias is None else scaled + bias.reshape(along)


@overridable
def layer_norm(
    x: Any,
    normalized_shape: Any,
    weight: Any = None,
    bias: Any = None,
    epsilon: float = 1e-5,
    name: Name = None,
) -> Any:
    """Normalise over the last axes, whose sizes are `normalized_shape`."""
    shape = tuple(normalized_shape) if isinstance(normalized_shape, (list, tuple)) else (normalized_shape,)
    if x.shape[-len(shape) :] != shape:
        raise ValueError(f"the input's shape {x.shape} does not end with normalized_shape {shape}")
    axes = tuple(range(-len(shape), 0))
    centred = x - np.mean(x, axes, keepdims=True)
    normal = centred / np.sqrt(np.mean(centred * centred, axes, keepdims=True) + epsilon)
    scaled = normal if weight is None else normal * weight.reshape(shape)
    return scaled if bias is None else scaled + bias.reshape(shape)


def normalize(x: Any, p: float = 2, axis: int = 1, epsilon: float = 1e-12, name: Name = None) -> Any:
    """`x` divided by its `p`-norm along `axis`."""
    return x / np.maximum(np.linalg.norm(x, p, axis, keepdims=True), epsilon)


def dropout(
    x: Any,
    p: float = 0.5,
    axis: Any = None,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: Name = None,
) -> Any:
    if not 0 <= p <= 1:
        raise ValueError(f"dropout's p must be from 0 to 1, not {p}")
    if mode not in ("upscale_in_train", "downscale_in_infer"):
        raise ValueError(f"mode must be 'upscale_in_train' or 'downscale_in_infer', not {mode!r}")
    if training and p != 0:
        raise NotImplementedError(
            "dropout is for inference only: call `eval()` on the model, or pass training=False"
        )
    return x * (1 - p) if mode == "downscale_in_infer" else x
