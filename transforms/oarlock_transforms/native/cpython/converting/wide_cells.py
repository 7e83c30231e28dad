"""The cell of an int of one to three words. Its `operand` says whether it is signed, and its `second_operand` where
the byte is that says whether it has outgrown them."""

from __future__ import annotations

import functools

import numpy as np

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.types import INT32, UINT8
from oarlock_transforms.native.core.builder import WORD, Pointer, Unit, leave, return_if, stack, when
from oarlock_transforms.native.cpython.converting.tables import NONE, Cell
from oarlock_transforms.native.cpython.converting.taking import FITS, MISFIT
from oarlock_transforms.native.cpython.converting.twins import out_of_line
from oarlock_transforms.native.cpython.objects import Object, owned
from oarlock_transforms.target import Target

_MOST_WORDS = 3
_LOWEST_FIRST = _RAISES = 1
_OUTGROWN = f"a Python int in compiled code has at most {64 * _MOST_WORDS} bits, and this one needs more"


def define(unit: Unit, target: Target) -> None:
    function = functools.partial(out_of_line, unit)

    @function
    def copy_words(address: Lanes, found: Lanes, place: Lanes) -> int:
        cell = Cell(address)
        return_if(Object(found).type.ne(cell.type), MISFIT)
        # Before Python 3.13 it has no last parameter, and always raises.
        arguments = found, place, cell.size, _LOWEST_FIRST, cell.operand, _RAISES
        with when(unit.call("_PyLong_AsByteArray", *arguments, returns=INT32).ne(0)):
            unit.call("PyErr_Clear")
            leave(MISFIT)
        return FITS

    @function
    def take_wide(twins: Lanes, address: Lanes, found: Lanes, row: Lanes, sole: Lanes) -> Lanes:
        with when((cell := Cell(address)).second_operand.ne(NONE)):
            Pointer.at(row + cell.second_operand, UINT8)[0] = 0
        return copy_words(address, found, row + cell.offset)

    @function
    def give_wide(twins: Lanes, address: Lanes, row: Lanes, earlier: Lanes) -> Lanes:
        cell = Cell(address)
        place, held = row + cell.offset, stack(_MOST_WORDS).address
        with when(cell.second_operand.ne(NONE)), when(Pointer.at(row + cell.second_operand, UINT8)[0].ne(0)):
            error = Pointer.at(unit.address_of("PyExc_OverflowError"))[0]
            unit.call(
                "PyErr_SetString",
                error,
                unit.literal(np.frombuffer(_OUTGROWN.encode() + b"\0", UINT8)).address,
            )
            leave()
        with when(earlier.ne(0)), when(copy_words(address, earlier, held).eq(FITS)):
            with when(unit.call("memcmp", held, place, cell.size, returns=INT32).eq(0)):
                leave(owned(earlier))
        with when(cell.size.eq(WORD) & cell.operand.eq(0)):
            leave(unit.call("PyLong_FromUnsignedLongLong", Pointer.at(place)[0]))
        return unit.call("_PyLong_FromByteArray", place, cell.size, _LOWEST_FIRST, cell.operand)
