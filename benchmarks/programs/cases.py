"""A case is one program at one size and dtype."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


class Inputs:
    """Seeded random arrays of one dtype, so that every engine's process makes the same arguments."""

    def __init__(self, dtype):
        self.dtype, self.rng = dtype, np.random.default_rng(0)

    def normal(self, *shape, scale=1.0):
        return (scale * self.rng.standard_normal(shape)).astype(self.dtype)

    def uniform(self, *shape, low=0.0, high=1.0):
        return self.rng.uniform(low, high, shape).astype(self.dtype)

    def integers(self, limit, *shape):
        return self.rng.integers(0, limit, shape)


@dataclass(frozen=True)
class Case:
    family: str
    function: Callable
    make: Callable
    size: str
    dimensions: tuple
    dtype: str

    @property
    def program(self):
        return self.function.__name__

    @property
    def name(self):
        return f"{self.family}/{self.program}/{self.size}/{self.dtype}"

    def arguments(self):
        return tuple(self.make(Inputs(self.dtype), *self.dimensions))


CASES: list[Case] = []


def register(function, make, dtypes=("float32", "float64"), **sizes):
    """Add a program to its module's family. `make` takes an `Inputs` and one size's dimensions."""
    family = function.__module__.rpartition(".")[2]
    for size, dimensions in sizes.items():
        CASES.extend(Case(family, function, make, size, dimensions, dtype) for dtype in dtypes)
