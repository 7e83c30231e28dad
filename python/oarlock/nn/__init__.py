"""Layers for inference, with PaddlePaddle's names and arguments."""

# fmt: off
# isort: off
from oarlock.nn import functional, initializer
from oarlock.nn.containers import LayerList, Sequential
from oarlock.nn.layer import Layer
from oarlock.nn.stateless import (
    ReLU, ReLU6, LeakyReLU, ELU, GELU, Silu, Swish, Sigmoid, Tanh, Softplus, Hardsigmoid, Hardswish,
    Softmax, LogSoftmax, MaxPool2D, AvgPool2D, AdaptiveAvgPool2D, AdaptiveMaxPool2D, Flatten, Identity,
    Dropout,
)
from oarlock.nn.weighted import Linear, Embedding, Conv2D, BatchNorm2D, LayerNorm

__all__ = [  # noqa: RUF022
    "AdaptiveAvgPool2D", "AdaptiveMaxPool2D", "AvgPool2D", "BatchNorm2D", "Conv2D", "Dropout", "ELU",
    "Embedding", "Flatten", "GELU", "Hardsigmoid", "Hardswish", "Identity", "Layer", "LayerList",
    "LayerNorm", "LeakyReLU", "Linear", "LogSoftmax", "MaxPool2D", "ReLU", "ReLU6", "Sequential", "Sigmoid",
    "Silu", "Softmax", "Softplus", "Swish", "Tanh", "functional", "initializer",
]
# fmt: on
