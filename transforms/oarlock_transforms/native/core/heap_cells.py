"""Where the objects of the heap lie: in cells of a few sizes, cut from chunks that are blocks of the call.

The end of the call frees every block, so the heap needs no clean-up of its own.
"""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, greater, instruction, select
from oarlock_transforms.native.core.builder import WORD, Integer, word
from oarlock_transforms.native.core.frame import Field, Record

LEAST_CELL, EXACT_UP_TO, LARGEST_CELL = 2 * WORD, 128, 128 << 10
"""Cells have every size in whole words up to the second of these, and then powers of two."""
_POWERS_FROM = EXACT_UP_TO // WORD - (EXACT_UP_TO - 1).bit_length()
CELL_CLASSES = _POWERS_FROM + LARGEST_CELL.bit_length()


def class_of(size: Lanes) -> Lanes:
    """The number of the least cell that holds `size` bytes."""
    power = 64 - instruction("math.ctlz", size - 1)
    return select(size <= EXACT_UP_TO, (greater(size, LEAST_CELL) + WORD - 1) >> 3, power + _POWERS_FROM)


def cell_bytes(number: Lanes) -> Lanes:
    return select(number <= EXACT_UP_TO // WORD, number * WORD, word(1) << greater(number - _POWERS_FROM, 0))


class CellClass(Record):
    WORDS = 4
    cursor, limit = Field(0), Field(1)
    """The free cells that are handed out next."""
    next_run = Field(2)
    chunk_bytes = Field(3)
    """Of the newest chunk."""


class FreeRun(Record):
    """Free cells in a row. The low half of each one's header is 0, and this one's high half has their bytes."""

    header, next = Field(0), Field(1)

    @property
    def end(self) -> Lanes:
        return self.address + (self.header >> 32)


class Chunk(Record):
    """The data of a block. Cells of one class follow these words."""

    WORDS = 3
    next, cell_class, end = Field(0), Field(1), Field(2)

    @property
    def start(self) -> Lanes:
        return self.address + self.WORDS * WORD


class Heap(Record):
    WORDS = 2 + CELL_CLASSES * CellClass.WORDS
    chunks = Field(0)
    collect_at = Field(1)
    """A collection is due once the call's blocks have more bytes than this."""

    def cells(self, number: Integer) -> CellClass:
        return CellClass((self.words + (2 + number * CellClass.WORDS)).address)
