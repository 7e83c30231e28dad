"""The layout of the CPython and NumPy 2 objects that the entry reads. Both promise to keep it."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.types import INT32, INT64
from oarlock_transforms.native.core.builder import Pointer
from oarlock_transforms.native.core.frame import Field, Record

C_CONTIGUOUS, OWNS_DATA, ALIGNED, WRITEABLE = 0x1, 0x4, 0x100, 0x400


class Object(Record):
    type = Field(1)
    payload = Field(2)
    """The value of a `float` or of a NumPy scalar."""


class NumpyArray(Object):
    data, sizes, strides, descriptor, memory_handler = Field(2), Field(4), Field(5), Field(7), Field(11)

    @property
    def rank(self) -> Lanes:
        return (self.words + 3).to(INT32).load().astype(INT64)

    @property
    def flags(self) -> Lanes:
        return (self.words + 8).to(INT32).load().astype(INT64)

    def add_flag(self, flag: int) -> None:
        (self.words + 8).to(INT32).store(self.flags | flag)

    def size(self, axis: Lanes) -> Lanes:
        return Pointer.at(self.sizes)[axis]

    def stride(self, axis: Lanes) -> Lanes:
        return Pointer.at(self.strides)[axis]


class Descriptor(Record):
    item_size = Field(5)

    @property
    def kind(self) -> Lanes:
        return Pointer.at(self.address, np.uint8)[24].astype(INT64)

    @property
    def is_swapped(self) -> Lanes:
        return Pointer.at(self.address, np.uint8)[26].eq(ord(">"))
