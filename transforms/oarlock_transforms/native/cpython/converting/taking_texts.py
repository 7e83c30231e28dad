"""Puts str and bytes on the heap, as code points and as bytes."""

from __future__ import annotations

import functools

import numpy as np

from oarlock_dialect.lanes import Lanes, greater, lesser, seldom, select
from oarlock_dialect.types import INT32, UINT8
from oarlock_transforms.native.core.builder import (
    WORD,
    Pointer,
    Unit,
    Variable,
    for_,
    leave,
    return_if,
    when,
    word,
)
from oarlock_transforms.native.core.frame import Frame
from oarlock_transforms.native.core.heap_objects import (
    Vector,
)
from oarlock_transforms.native.cpython.converting.tables import (
    Cell,
    Release,
    Shape,
)
from oarlock_transforms.native.cpython.converting.taking import (
    FAILED,
    FITS,
    MISFIT,
    unless_fits,
)
from oarlock_transforms.native.cpython.converting.twins import (
    Twins,
    no_memory_if,
    out_of_line,
    set_origin,
)
from oarlock_transforms.native.cpython.converting.values import (
    BYTES_OFFSET,
    TEXT_PREFIX,
    Sized,
)
from oarlock_transforms.native.cpython.objects import (
    Object,
)
from oarlock_transforms.target import Target

_LEAST_POOL, _LARGEST_POOL = 256, 64 << 10
_WIDENED_AT_ONCE = 8
"""The characters of a str are aligned to a word, so all of the word that has its last can be read."""
_COMPACT_ASCII = 0x60


def define(unit: Unit, target: Target) -> None:
    function = functools.partial(out_of_line, unit)

    @function
    def copy_text(twins: Lanes, shape: Lanes, found: Lanes, target: Lanes) -> Lanes:
        """It may write over `_WIDENED_AT_ONCE` more characters."""
        length = Sized(found).length
        Frame(Twins(twins).frame).converted_bytes += length * Shape(shape).size
        with when(Shape(shape).size.eq(1)):
            unit.call("memcpy", target, found + BYTES_OFFSET, length)
            leave(FITS)
        with when((Pointer.at(found, UINT8)[4 * WORD] & _COMPACT_ASCII).ne(_COMPACT_ASCII)):
            leave(select(unit.call("PyUnicode_AsUCS4", found, target, length, 0).eq(0), word(FAILED), FITS))
        narrow = Pointer.at(found + Release(Twins(twins).release).ascii_offset, UINT8)
        with for_(0, length, _WIDENED_AT_ONCE) as at:
            (Pointer.at(target, np.uint32) + at).store((narrow + at).load(_WIDENED_AT_ONCE))
        return word(FITS)

    @function
    def new_pool(address: Lanes, shape_address: Lanes, needed: Lanes) -> None:
        """Returns 1 if it raised."""
        twins, shape = Twins(address), Shape(shape_address)
        size = greater(needed, lesser(greater(4 * twins.pool(shape)[1], _LEAST_POOL), _LARGEST_POOL))
        pool = unit.call("oar_heap_vector", twins.frame, shape.code, size // shape.size)
        no_memory_if(unit, pool.eq(0), 1)
        twins.pool(shape)[0], twins.pool(shape)[1] = pool, 0

    @function
    def take_text(address: Lanes, cell_address: Lanes, found: Lanes, row: Lanes, sole: Lanes) -> Lanes:
        """Texts share a few large vectors, so that each needs no object of its own."""
        twins, cell = Twins(address), Cell(cell_address)
        return_if(Object(found).type.ne(cell.type), MISFIT)
        shape, length = Shape(cell.shape), Sized(found).length
        size, pool, used = shape.size, twins.pool(shape), twins.pool(shape) + 1
        taken, room = TEXT_PREFIX + length * size, Variable(0)
        with when(pool[0].ne(0)):
            room.set(Vector(pool[0]).length * size - used[0])
        with when(seldom(room.get() < (needed := taken + _WIDENED_AT_ONCE * size))):
            return_if(new_pool(address, shape.address, needed).ne(0), FAILED)
        handle, at = pool[0], used[0]
        used[0], first, start = at + taken, Vector(handle).first + at, at + TEXT_PREFIX >> (size >> 1)
        twins.twin(number := twins.add(unit, found, handle, shape, FAILED)).mark = start
        Pointer.at(first).to_unaligned(INT32).store(number.astype(INT32))
        for offset, value in ((cell.offset, handle), (cell.operand, start), (cell.second_operand, length)):
            Pointer.at(row + offset)[0] = value
        return copy_text(address, shape.address, found, first + TEXT_PREFIX)

    @function
    def whole_text(address: Lanes, shape_address: Lanes, found: Lanes) -> Lanes:
        """The handle of an input, whose vector holds nothing else, or `MISFIT` or `FAILED`."""
        twins, shape = Twins(address), Shape(shape_address)
        return_if(Object(found).type.ne(shape.type), MISFIT)
        length = Sized(found).length
        vector = Vector(unit.call("oar_heap_vector", twins.frame, shape.code, length + _WIDENED_AT_ONCE))
        no_memory_if(unit, vector.address.eq(0), FAILED)
        vector.length = length
        set_origin(vector.address, twins.add(unit, found, vector.address, shape, FAILED))
        unless_fits(copy_text(address, shape_address, found, vector.first))
        return vector.address
