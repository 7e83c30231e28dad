"""The op that reads a field of a structured array, which a program holds as bytes."""

from __future__ import annotations

import math

import numpy as np

from oarlock_dialect.ops.views import View
from oarlock_dialect.schema import register, require
from oarlock_dialect.types import UINT8, Array


class Field(View):
    """The `dtype` elements that begin at `offset` in each row of bytes, with `shape` in place of the last axis.

    They need not be aligned. The bytes of a reference's rows must be neighbours in memory.
    """

    name = "field"
    attributes = {"offset": int, "dtype": np.dtype, "shape": tuple}
    first_format = 4

    def infer(self, x: Array, offset: int, dtype: np.dtype, shape: tuple[int, ...]) -> Array:
        require(isinstance(x, Array) and x.rank and x.dtype == UINT8, "the operand must be rows of bytes")
        require(offset >= 0 and all(size > 0 for size in shape), "the offset and the sizes must be positive")
        require(offset + math.prod(shape) * dtype.itemsize <= (x.shape[-1] or 0), "a row must hold the field")
        return Array((*x.shape[:-1], *shape), dtype, x.ref)


field = register(Field())
