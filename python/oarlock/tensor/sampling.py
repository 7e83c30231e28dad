"""Random tensors. Compiled code refuses these, since it would otherwise repeat one draw for ever."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.tensor.core import Name, Tensor, eager_only
from oarlock.tensor.creation import dtype_or_default

_generator: np.random.Generator | None = None


def _outside_compiled_code() -> None:
    eager_only(
        "random numbers cannot be drawn or seeded in compiled code",
        "draw them outside the compiled function, and pass them in",
    )


def seed(seed: int | None) -> None:
    """Restart the generator that random tensors and new parameters come from."""
    global _generator
    _outside_compiled_code()
    _generator = np.random.default_rng(seed)


def generator() -> np.random.Generator:
    global _generator
    _outside_compiled_code()
    _generator = _generator or np.random.default_rng()  # Importing `np.random` is slow, so it waits.
    return _generator


def rand(shape: Any, dtype: Any = None, name: Name = None) -> Tensor:
    """Uniform on [0, 1)."""
    source, wanted = generator(), dtype_or_default(dtype)
    if wanted.kind != "f":
        raise TypeError(f"rand gives floats, not {wanted}; use randint")
    steps = 2 ** (np.finfo(wanted).nmant + 1)  # Rounding a finer draw could give 1.
    return Tensor(np.asarray(source.integers(steps, size=shape) / steps, wanted))


def uniform(shape: Any, dtype: Any = None, min: float = -1.0, max: float = 1.0, name: Name = None) -> Tensor:
    return rand(shape, dtype) * (max - min) + min


def randn(shape: Any, dtype: Any = None, name: Name = None) -> Tensor:
    return Tensor(generator().standard_normal(shape).astype(dtype_or_default(dtype)))


def normal(mean: Any = 0.0, std: Any = 1.0, shape: Any = None, name: Name = None) -> Tensor:
    return randn(np.broadcast_shapes(np.shape(mean), np.shape(std)) if shape is None else shape) * std + mean


def randint(
    low: int = 0, high: int | None = None, shape: Any = (1,), dtype: Any = None, name: Name = None
) -> Tensor:
    return Tensor(generator().integers(low, high, shape, np.int64 if dtype is None else dtype))


def randperm(n: int, dtype: Any = "int64", name: Name = None) -> Tensor:
    return Tensor(generator().permutation(n).astype(dtype))
