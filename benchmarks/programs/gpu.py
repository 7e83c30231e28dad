"""The GPU benchmark's cases. They need only NumPy."""

import dataclasses

import numpy as np

from programs import dense, loops
from programs.cases import CASES, Case, Inputs


def scaled_sum(x, y):
    return 2.5 * x + y


def swish(x):
    return x / (1 + np.exp(-x))


def log_softmax(x):
    shifted = x - np.max(x, axis=-1, keepdims=True)
    return shifted - np.log(np.sum(np.exp(shifted), axis=-1, keepdims=True))


def rms_norm(x):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 1e-5)


def column_means(x):
    return np.mean(x, axis=0)


def squared_error(x, y):
    return np.mean((x - y) ** 2)


_SIZES = {
    # The function, its dtypes, its dimensions for a GPU, and small ones for a quick trial.
    scaled_sum: ("float32 float16", (8192, 8192), (9, 40)),
    swish: ("float32", (8192, 8192), (9, 40)),
    log_softmax: ("float32", (32768, 2048), (9, 40)),
    rms_norm: ("float32", (65536, 1024), (9, 40)),
    column_means: ("float32", (16384, 4096), (40, 9)),
    squared_error: ("float32", (8192, 8192), (9, 40)),
    loops.conjugate_gradient: ("float64", (2048,), (20,)),
    loops.pagerank: ("float32", (2048,), (20,)),
    loops.kepler: ("float32", (1_000_003,), (50,)),
    loops.jacobi: ("float32", (1024,), (9,)),
    loops.heat: ("float32", (1_000_001, 100), (101, 3)),
    loops.recurrent: ("float32", (200, 256, 1024), (8, 10, 24)),
    loops.logistic_regression: ("float32", (100_000, 128, 30), (100, 5, 3)),
    dense.product: ("float32 float16", (4096, 4096, 4096), (33, 47, 29)),
    dense.perceptron: ("float32", (4096, 1024, 4096), (9, 30, 60)),
}


def _case(function, dimensions, dtype):
    for case in CASES:
        if case.function is function:
            return dataclasses.replace(case, size="gpu", dimensions=dimensions, dtype=dtype)

    def make(given, *shape):
        return [given.normal(*shape) for _ in range(function.__code__.co_argcount)]

    return Case("fused", function, make, "gpu", dimensions, dtype)


class _Zeros(Inputs):
    def normal(self, *shape, **_):
        return np.zeros(shape, self.dtype)


def blank_arguments(case):
    """Of the right types, and much quicker to make."""
    return tuple(case.make(_Zeros(case.dtype), *case.dimensions))


def cases(small=False):
    return [
        _case(function, sizes[small], dtype)
        for function, (dtypes, *sizes) in _SIZES.items()
        for dtype in dtypes.split()
    ]
