"""Random tensors. Eager and compiled draws come from one generator, in the same order."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.tensor.core import Name, Tensor, tensor_over
from oarlock.tensor.creation import dtype_or_default

_generator: np.random.Generator | None = None


def seed(seed: int | None) -> None:
    """Restart the generator that random tensors and new parameters come from."""
    generator().bit_generator.state = np.random.PCG64(seed).state


def generator() -> np.random.Generator:
    global _generator
    _generator = _generator or np.random.default_rng()  # Importing `np.random` is slow, so it waits.
    return _generator


def rand(shape: Any, dtype: Any = None, name: Name = None) -> Tensor:
    """Uniform on [0, 1)."""
    wanted = dtype_or_default(dtype)
    if wanted.kind != "f":
        raise TypeError(f"rand gives floats, not {wanted}; use randint")
    steps = 2 ** (np.finfo(wanted).nmant + 1)  # Rounding a finer draw could give 1.
    return tensor_over(np.asarray(generator().integers(steps, size=_sizes(shape)) / steps, wanted))


def _sizes(shape: Any) -> Any:
    return shape if isinstance(shape, int) else tuple([int(size) for size in shape])


def uniform(shape: Any, dtype: Any = None, min: float = -1.0, max: float = 1.0, name: Name = None) -> Tensor:
    return rand(shape, dtype) * (max - min) + min


def randn(shape: Any, dtype: Any = None, name: Name = None) -> Tensor:
    return tensor_over(generator().standard_normal(_sizes(shape)).astype(dtype_or_default(dtype)))


standard_normal = randn


def normal(mean: Any = 0.0, std: Any = 1.0, shape: Any = None, name: Name = None) -> Tensor:
    return randn(np.shape(mean + std) if shape is None else shape) * std + mean


def randint(
    low: int = 0, high: int | None = None, shape: Any = (1,), dtype: Any = None, name: Name = None
) -> Tensor:
    return tensor_over(generator().integers(low, high, _sizes(shape), np.int64 if dtype is None else dtype))


def randperm(n: int, dtype: Any = "int64", name: Name = None) -> Tensor:
    return tensor_over(generator().permutation(n).astype(dtype))


def rand_like(x: Any, dtype: Any = None, name: Name = None) -> Tensor:
    return rand(x.shape, x.dtype if dtype is None else dtype)


def randn_like(x: Any, dtype: Any = None, name: Name = None) -> Tensor:
    return randn(x.shape, x.dtype if dtype is None else dtype)


def randint_like(
    x: Any, low: int = 0, high: int | None = None, dtype: Any = None, name: Name = None
) -> Tensor:
    return tensor_over(np.asarray(randint(low, high, x.shape)).astype(x.dtype if dtype is None else dtype))


def bernoulli(x: Any, name: Name = None) -> Tensor:
    """1 with the probability that each element gives, and otherwise 0."""
    chances = np.asarray(x)
    if not ((chances >= 0) & (chances <= 1)).all():
        raise ValueError("bernoulli's probabilities must be from 0 to 1")
    return tensor_over(np.asarray(generator().random(chances.shape) < chances, chances.dtype))


def poisson(x: Any, name: Name = None) -> Tensor:
    means = np.asarray(x)
    return tensor_over(generator().poisson(means, means.shape).astype(means.dtype))


def multinomial(x: Any, num_samples: int = 1, replacement: bool = False, name: Name = None) -> Tensor:
    """Positions in a vector of weights, or in each row of a matrix of them. The weights need not add up to 1."""
    weights = np.asarray(x, np.float64)
    if weights.ndim not in (1, 2):
        raise ValueError(f"multinomial takes a vector or a matrix, but this has {weights.ndim} dimensions")
    rows = np.atleast_2d(weights)
    totals = rows.sum(axis=1)
    if (rows < 0).any() or not ((totals > 0) & (totals < np.inf)).all():
        raise ValueError("multinomial's weights must be finite and not negative, and not all of a row's 0")
    drawn = np.empty((len(rows), num_samples), np.int64)
    for k in range(len(rows)):
        drawn[k] = generator().choice(rows.shape[1], num_samples, replacement, rows[k] / totals[k])
    return tensor_over(drawn.reshape(*weights.shape[:-1], num_samples))
