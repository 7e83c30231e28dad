"""How the objects of the heap lie in memory. A handle is the address of an object's header, or 0."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from oarlock_dialect.lanes import Lanes, select
from oarlock_dialect.ops.heap import MOST_BYTES, MOST_HANDLES
from oarlock_dialect.types import ELEMENT_NAMES, INT32, INT64
from oarlock_transforms.native.core.builder import WORD, Integer, Pointer, Unit, when
from oarlock_transforms.native.core.frame import BLOCK_WORDS, Block, Field, Frame, Record

RECORD, VECTOR, ARRAY = 1, 2, 3
_HANDLES_SHIFT, _SIZE_SHIFT = 2, 14
ROWS_CODE = 1 << _HANDLES_SHIFT
"""Of a cell that holds the rows of a vector. No handle names it."""

LENGTH_AT, FIRST_AT, END_AT, START_AT, OWN_ROWS_AT = range(WORD, 6 * WORD, WORD)
VECTOR_BYTES = OWN_ROWS_AT + 4 * WORD
LARGEST_ROWS_IN_CELL = 2048 - WORD
ARRAY_FIELDS_AT = 3 * WORD


def layout_code(kind: int, handles: Any, size: Any) -> Any:
    """The low half of a header. It says all that the collector, and the safety of an access, depend on."""
    return kind | handles << _HANDLES_SHIFT | size << _SIZE_SHIFT


def kind_in(code: Any) -> Any:
    return code & (1 << _HANDLES_SHIFT) - 1


def handles_in(code: Any) -> Any:
    return code >> _HANDLES_SHIFT & MOST_HANDLES


def size_in(code: Any) -> Any:
    return code >> _SIZE_SHIFT & MOST_BYTES


def object_bytes(code: Any) -> Any:
    """Of a record or a boxed array, with its header."""
    of_record, of_array = size_in(code) + WORD, ARRAY_FIELDS_AT + (size_in(code) + 1) * (2 * WORD)
    if isinstance(code, Lanes):
        return select(kind_in(code).eq(RECORD), of_record, of_array)
    return of_record if kind_in(code) == RECORD else of_array


def region_of(code: int, offset: int, in_rows: bool = False) -> int:
    """The `Pointer.region` of one word of all the objects, or of all the rows, that have a layout."""
    return -(code << 16 | offset // WORD << 1 | in_rows)


def array_code(dtype: np.dtype, rank: int) -> int:
    return layout_code(ARRAY, [*ELEMENT_NAMES].index(dtype), rank)


class HeapObject(Record):
    """A record's fields follow the header."""

    header = Field(0)
    _layout: int | None = None

    @classmethod
    def of_layout(cls, address: Lanes, code: int) -> Self:
        """As a program sees it, with each word in a region of its own."""
        made = cls(address)
        made._layout = code
        return made

    def word(self, index: int) -> Pointer:
        place = super().word(index)
        return (
            place
            if self._layout is None
            else Pointer(place.value, region=region_of(self._layout, index * WORD))
        )

    @property
    def code(self) -> Lanes:
        return self.words.to(INT32).load().astype(INT64)

    def set_code(self, code: Lanes) -> None:
        self.words.to(INT32).store(code.astype(INT32))

    @property
    def origin(self) -> Pointer:
        """The high half of the header: 0, or the number under which the call keeps this object's Python twin."""
        return self.words.to(INT32) + 1

    @property
    def fields(self) -> Lanes:
        return self.address + WORD


class Vector(HeapObject):
    """A few rows lie in the object itself, more in a cell, and many in a block."""

    length = Field(LENGTH_AT // WORD)
    first = Field(FIRST_AT // WORD)
    """The address of the first row."""
    start, end = Field(START_AT // WORD), Field(END_AT // WORD)
    """Of the room that the rows may fill."""

    def make_empty(self, cell_bytes: Integer = VECTOR_BYTES) -> None:
        self.first = self.start = self.address + OWN_ROWS_AT
        self.length, self.end = 0, self.address + cell_bytes

    @property
    def has_block(self) -> Lanes:
        return self.end - self.start > LARGEST_ROWS_IN_CELL

    @property
    def has_cell(self) -> Lanes:
        return ~self.has_block & self.start.ne(self.address + OWN_ROWS_AT)

    def release_rows(self, unit: Unit, frame: Frame) -> None:
        """A cell of rows is left to the collector."""
        with when(self.has_block):
            Block(self.start - BLOCK_WORDS * WORD).release(unit, frame)


class BoxedArray(HeapObject):
    """After the header come the words of an array as a result has them: its block, of which it holds a count, its
    data, offset, whether it is writable, sizes and strides."""

    block, data = Field(1), Field(2)
