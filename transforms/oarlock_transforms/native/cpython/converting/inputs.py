"""The step that converts all that a call's inputs lead to, and turns the call down if some of it does not fit."""

from __future__ import annotations

import functools

from oarlock_dialect.lanes import Lanes, greater, select
from oarlock_transforms.native.core.builder import (
    WORD,
    Pointer,
    Unit,
    Variable,
    for_,
    return_if,
    when,
    while_,
)
from oarlock_transforms.native.core.frame import Frame
from oarlock_transforms.native.cpython.converting.members import dict_of
from oarlock_transforms.native.cpython.converting.tables import (
    Shape,
)
from oarlock_transforms.native.cpython.converting.taking import (
    FAILED,
    FITS,
    MISFIT,
)
from oarlock_transforms.native.cpython.converting.twins import (
    BOTTOM,
    Twins,
    out_of_line,
)
from oarlock_transforms.native.cpython.converting.values import (
    uncollected,
)
from oarlock_transforms.native.cpython.guards import define_step
from oarlock_transforms.native.cpython.objects import (
    Object,
    Type,
    drop,
    owned,
)
from oarlock_transforms.target import Target

_MANAGED_DICT, _MANAGED_DICT_AT = 1 << 4, -3 * WORD

_BYTES_FOR_LINKS = 160
"""An object that refers to others takes as long to convert as so many more bytes would."""


def define(unit: Unit, target: Target) -> None:
    function = functools.partial(out_of_line, unit)

    def own_dict(found: Lanes) -> Lanes:
        """That of an instance that has built it, or 0. A module's may be converted as a namespace."""
        kind = Type(Object(found).type)
        offset = select((kind.flags & _MANAGED_DICT).ne(0), _MANAGED_DICT_AT, greater(kind.dict_offset, 0))
        return dict_of(found, select(kind.address.eq(unit.address_of("PyModule_Type")), 0, offset))

    @function
    def convert_inputs(address: Lanes, inputs: Lanes, apart: Lanes, end: Lanes) -> Lanes:
        twins = Twins(address)
        frame = Frame(twins.frame)
        registers = Pointer.at(frame.registers)
        with for_(apart, end, WORD) as at:
            found = registers[Pointer.at(at)[0]]
            return_if(unit.call("oar_set_apart", address, found).eq(FAILED), FAILED)
            with when((entries := own_dict(found)).ne(0)):
                return_if(unit.call("oar_set_apart", address, entries).eq(FAILED), FAILED)
        with for_(inputs, apart, 3 * WORD) as at:  # An argument may be borrowed from what another leads to.
            owned(registers[Pointer.at(at)[0]])
        status = Variable(FITS)
        with for_(inputs, apart, 3 * WORD) as at, when(status.get() >= FITS):
            given = Pointer.at(at)
            found, shape = registers[given[0]], Shape(given[1])
            with when(shape.fill.eq(0)):
                status.set(unit.call("oar_whole_text", address, shape.address, found))
            with when(shape.fill.ne(0)):
                status.set(unit.call("oar_reach", address, shape.address, found, 0))
            Pointer.at(frame.inputs)[given[2]] = status.get()
        with while_(lambda: twins.unfilled.ne(BOTTOM) & (status.get() >= FITS)):
            shape = Shape(twins.twin(number := twins.pop("unfilled")).shape)
            status.set(unit.call_address(shape.fill, address, shape.address, number))
            frame.converted_bytes += _BYTES_FOR_LINKS
        with for_(inputs, apart, 3 * WORD) as at:
            drop(unit, registers[Pointer.at(at)[0]])
        twins.lasting = twins.settled = twins.used
        frame.converted_bytes += twins.used * WORD
        return status.get()

    @functools.partial(define_step, unit)
    def convert(
        frame: Frame, release: Lanes, inputs: Lanes, apart: Lanes, end: Lanes, admit: Lanes, writes: Lanes
    ) -> None:
        """Each of the `inputs` is a register, a shape and a position. The registers that stay `apart` follow them.

        In a loaded program, `admit` takes a class, and says whether some shape has now learnt of it.
        """
        status = Variable(MISFIT)
        with while_(lambda: status.get().eq(MISFIT)):
            twins = Twins(unit.call("oar_begin_twins", frame.address, release))
            return_if(twins.address.eq(0))
            twins.has_writes = writes
            with uncollected(unit):
                status.set(convert_inputs(twins.address, inputs, apart, end))
            return_if(status.get().eq(FAILED))
            with when(status.get().eq(MISFIT)):
                return_if(admit.eq(0) | twins.stranger.eq(0))
                return_if((verdict := unit.call("PyObject_CallOneArg", admit, twins.stranger)).eq(0))
                drop(unit, verdict)
                return_if(verdict.ne(unit.address_of("_Py_TrueStruct")))
                unit.call("oar_drop_twins", frame.address)
