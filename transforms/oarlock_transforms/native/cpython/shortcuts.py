"""Steps that remember what an earlier call found, as the interpreter's inline caches do."""

from __future__ import annotations

import functools

from oarlock_dialect.lanes import Lanes, seldom
from oarlock_transforms.native.core.builder import (
    WORD,
    Pointer,
    Unit,
    Variable,
    for_,
    leave,
    return_if,
    when,
)
from oarlock_transforms.native.core.frame import Field, Frame
from oarlock_transforms.native.cpython.guards import define_step, turn_down_if
from oarlock_transforms.native.cpython.objects import Object, SlotDescriptor, Type, owned
from oarlock_transforms.native.cpython.storage import Key, instance_dict, remembered_place
from oarlock_transforms.target import Target

FETCH_WORDS = 9


class Fetch(Key):
    """One object to fetch, with the steps that usually follow that."""

    target = Field(4)
    kind, position = Field(5), Field(6)
    """The type that it must have, if any, and then the input word that takes its payload."""
    next_step, expected = Field(7), Field(8)
    """A step to take, if any, unless the object is the expected one."""


def define(unit: Unit, target: Target) -> None:
    step = functools.partial(define_step, unit)

    @step
    def class_is(frame: Frame, address: Lanes, mro: Lanes, table_address: Lanes) -> None:
        """All the guards on a class. They still hold if it has the version that it had when they last did.

        The table has that version, the number of entries, and then each one's namespace, name and value.
        """
        kind, table = Type(address), Pointer.at(table_address)
        with when(kind.version.ne(table[0])):
            return_if(kind.mro.ne(mro))
            with for_(0, table[1]) as number:
                entry = table + 2 + 3 * number
                return_if(unit.call("PyDict_GetItemWithError", entry[0], entry[1]).ne(entry[2]))
            with when(kind.version.ne(0)):
                table[0] = kind.version

    @step
    def dict_of(frame: Frame, target: Lanes, source: Lanes) -> None:
        registers = Pointer.at(frame.registers)
        registers[target] = found = instance_dict(unit, registers[source])
        return_if(found.eq(0))

    def take(frame: Frame, field: Fetch, found: Lanes) -> None:
        """`found` is a new reference."""
        Pointer.at(frame.registers)[field.target] = found
        with when(field.kind.ne(0)):
            return_if(Object(found).type.ne(field.kind))
            Pointer.at(frame.inputs)[field.position] = Object(found).payload
        with when(field.next_step.ne(0) & found.ne(field.expected)):
            return_if(unit.call_address(Pointer.at(field.next_step)[0], frame.address, field.next_step).eq(0))

    @unit.function
    def fetch_slowly(frame: Lanes, source: Lanes, key: Lanes) -> Lanes:
        """A new reference, or 0 if the call does not fit."""
        holder = Pointer.at(Frame(frame).registers)[source]
        with when(Object(holder).type.eq(unit.address_of("PyDict_Type"))):
            found = unit.call("oar_search_entry", holder, key)
            return_if(found.eq(0))
            leave(owned(found))
        found = unit.call("PyObject_GetItem", holder, Key(key).key)
        turn_down_if(unit, found.eq(0))
        return found

    @step
    def entries(frame: Frame, source: Lanes, first: Lanes, end: Lanes) -> None:
        """Fetches several items, whose keys are strings."""
        holder = Pointer.at(frame.registers)[source]
        with for_(first, end, FETCH_WORDS * WORD) as address:
            field, found = Fetch(address), Variable(0)
            with when(Object(holder).type.eq(unit.address_of("PyDict_Type"))):
                found.set(remembered_place(holder, Key(address))[0])
            with when(found.get().ne(0)):
                owned(found.get())
            with when(seldom(found.get().eq(0))):
                found.set(fetch_slowly(frame.address, source, address))
                return_if(found.get().eq(0))
            take(frame, field, found.get())

    @step
    def slots(frame: Frame, source: Lanes, first: Lanes, end: Lanes) -> None:
        """Fetches several attributes, whose keys are the descriptors of their slots."""
        holder = Pointer.at(frame.registers)[source]
        with for_(first, end, FETCH_WORDS * WORD) as address:
            found = SlotDescriptor(Key(address).key).value_in(holder)
            return_if(found.eq(0))
            take(frame, Fetch(address), owned(found))
