"""First values for parameters. An initializer is called with a parameter, and fills it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from oarlock.tensor import sampling
from oarlock.tensor.core import Tensor


@dataclass
class Constant:
    value: float = 0.0

    def __call__(self, parameter: Tensor) -> None:
        parameter[...] = self.value


@dataclass
class Assign:
    value: Any

    def __call__(self, parameter: Tensor) -> None:
        parameter.set_value(self.value)


@dataclass
class Normal:
    mean: float = 0.0
    std: float = 1.0

    def __call__(self, parameter: Tensor) -> None:
        parameter[...] = sampling.generator().normal(self.mean, self.std, parameter.shape)


@dataclass
class Uniform:
    low: float = -1.0
    high: float = 1.0

    def __call__(self, parameter: Tensor) -> None:
        parameter[...] = sampling.generator().uniform(self.low, self.high, parameter.shape)


def _fans(shape: tuple[int, ...]) -> tuple[int, int]:
    """How many inputs feed one output, and how many outputs one input feeds."""
    if len(shape) <= 2:
        return math.prod(shape[:1]), math.prod(shape[-1:])
    return math.prod(shape[1:]), shape[0] * math.prod(shape[2:])


class XavierUniform:
    def __call__(self, parameter: Tensor) -> None:
        limit = math.sqrt(6 / max(sum(_fans(parameter.shape)), 1))
        Uniform(-limit, limit)(parameter)


class KaimingNormal:
    def __call__(self, parameter: Tensor) -> None:
        Normal(0, math.sqrt(2 / max(_fans(parameter.shape)[0], 1)))(parameter)
