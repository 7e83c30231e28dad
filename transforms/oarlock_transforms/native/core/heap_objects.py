"""How the objects of the heap lie in memory. A handle is the address of an object's header, or 0."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.types import ELEMENT_NAMES, INT32, INT64
from oarlock_transforms.native.core.builder import WORD, Pointer
from oarlock_transforms.native.core.frame import Field, Record

RECORD, VECTOR, ARRAY = 1, 2, 3
_HANDLES_SHIFT, _SIZE_SHIFT = 2, 14


def layout_code(kind: int, handles: Any, size: Any) -> Any:
    """The low half of a header. It says all that the collector, and the safety of an access, depend on."""
    return kind | handles << _HANDLES_SHIFT | size << _SIZE_SHIFT


def array_code(dtype: np.dtype, rank: int) -> int:
    return layout_code(ARRAY, [*ELEMENT_NAMES].index(dtype), rank)


class HeapObject(Record):
    """A record's fields follow the header."""

    @property
    def code(self) -> Lanes:
        return self.words.to(INT32).load().astype(INT64)

    @property
    def origin(self) -> Pointer:
        """The high half of the header: 0, or the number under which the call keeps this object's Python twin."""
        return self.words.to(INT32) + 1

    @property
    def fields(self) -> Lanes:
        return self.address + WORD


class Vector(HeapObject):
    length = Field(1)
    first = Field(2)
    """The address of the first row."""


class BoxedArray(HeapObject):
    """After the header come the words of an array as a result has them: its block, of which it holds a count, its
    data, offset, whether it is writable, sizes and strides."""

    block = Field(1)
