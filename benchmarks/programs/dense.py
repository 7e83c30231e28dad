"""Programs whose time is in matrix products."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from programs.cases import register


def product(a, b):
    return a @ b


def _layers(given, batch, width, hidden):
    first = given.normal(width, hidden, scale=width**-0.5), given.normal(hidden)
    return given.normal(batch, width), *first, given.normal(hidden, 10), given.normal(10)


def perceptron(x, w1, b1, w2, b2):
    return np.maximum(x @ w1 + b1, 0) @ w2 + b2


def _gates(given, batch, width, hidden):
    gates = [given.normal(hidden, width, scale=width**-0.5) for _ in range(2)]
    return given.normal(batch, width), *gates, given.normal(width, hidden)


def gated_layer(x, gate, up, down):
    opened = x @ gate.T
    return (opened / (1 + np.exp(-opened)) * (x @ up.T)) @ down.T


def attention(q, k, v):
    scores = q @ np.swapaxes(k, 1, 2) * q.shape[-1] ** -0.5
    e = np.exp(scores - np.max(scores, axis=-1, keepdims=True))
    return e / np.sum(e, axis=-1, keepdims=True) @ v


def _images(given, batch, channels, side, filters):
    return (
        given.normal(batch, channels, side, side),
        given.normal(filters, channels, 3, 3),
        given.normal(filters),
    )


def convolution(images, filters, bias):
    windows = sliding_window_view(images, filters.shape[2:], axis=(2, 3))
    return np.maximum(
        np.einsum("nchwij,fcij->nfhw", windows, filters, optimize=True) + bias[:, None, None], 0
    )


register(
    product, lambda g, m, k, n: (g.normal(m, k), g.normal(k, n)), small=(33, 47, 29), large=(512, 512, 512)
)
register(perceptron, _layers, small=(4, 30, 60), large=(256, 784, 500))
register(gated_layer, _gates, small=(1, 64, 172), large=(24, 512, 1376))
register(
    attention, lambda g, *shape: [g.normal(*shape) for _ in range(3)], small=(2, 17, 16), large=(8, 500, 64)
)
register(convolution, _images, small=(1, 3, 14, 8), large=(4, 32, 58, 64))
