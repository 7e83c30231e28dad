"""The layers that have parameters. Given an array, they return an array."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.nn import functional as F
from oarlock.nn.initializer import Constant, KaimingNormal
from oarlock.nn.layer import Layer
from oarlock.nn.windows import pair
from oarlock.tensor import creation
from oarlock.tensor.core import Name


def _arrays(*parameters: Any) -> tuple[Any, ...]:
    """Without these, every result would be a tensor because the parameters are."""
    return tuple([None if parameter is None else np.asarray(parameter) for parameter in parameters])


class Linear(Layer):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Any) -> Any:
        return F.linear(input, *_arrays(self.weight, self.bias))


class Embedding(Layer):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        sparse: bool = False,
        weight_attr: Any = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        self._padding_idx = padding_idx
        self.weight = self.create_parameter([num_embeddings, embedding_dim], weight_attr)
        if padding_idx is not None:
            self.weight[padding_idx] = 0

    def forward(self, x: Any) -> Any:
        return F.embedding(x, np.asarray(self.weight), self._padding_idx)


class Conv2D(Layer):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__()
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(f"{groups} groups do not divide {in_channels} and {out_channels} channels")
        if padding_mode != "zeros":
            raise NotImplementedError(
                "padding_mode must be 'zeros'; pad the input with np.pad for the others"
            )
        self._stride, self._dilation = pair(stride, "stride"), pair(dilation, "dilation")
        self._padding, self._groups, self._data_format = padding, groups, data_format
        shape = [out_channels, in_channels // groups, *pair(kernel_size, "kernel_size")]
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=KaimingNormal())
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Any) -> Any:
        weight, bias = _arrays(self.weight, self.bias)
        return F.conv2d(
            x, weight, bias, self._stride, self._padding, self._dilation, self._groups, self._data_format
        )


class BatchNorm2D(Layer):
    """For inference. After `train()` it raises, unless `use_global_stats` is set."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        self._epsilon, self._data_format, self._use_global_stats = epsilon, data_format, use_global_stats
        self.weight = self.create_parameter([num_features], weight_attr, default_initializer=Constant(1))
        self.bias = self.create_parameter([num_features], bias_attr, is_bias=True)
        self.register_buffer("_mean", creation.zeros([num_features]))
        self.register_buffer("_variance", creation.ones([num_features]))

    _mean: Any
    _variance: Any

    def forward(self, input: Any) -> Any:
        mean, variance, weight, bias = _arrays(self._mean, self._variance, self.weight, self.bias)
        training = self.training if self._use_global_stats is None else not self._use_global_stats
        return F.batch_norm(
            input,
            mean,
            variance,
            weight,
            bias,
            training,
            epsilon=self._epsilon,
            data_format=self._data_format,
        )


class LayerNorm(Layer):
    """As in PaddlePaddle, the weight and the bias are flat."""

    def __init__(
        self,
        normalized_shape: Any,
        epsilon: float = 1e-5,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        self._shape, self._epsilon = tuple(np.atleast_1d(normalized_shape).tolist()), epsilon
        size = [int(np.prod(self._shape))]
        self.weight = self.create_parameter(size, weight_attr, default_initializer=Constant(1))
        self.bias = self.create_parameter(size, bias_attr, is_bias=True)

    def forward(self, input: Any) -> Any:
        weight, bias = _arrays(self.weight, self.bias)
        return F.layer_norm(input, self._shape, weight, bias, self._epsilon)
