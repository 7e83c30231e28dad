"""Reads and writes attributes where an instance keeps them, without making it build its `__dict__`."""

from __future__ import annotations

import functools

from oarlock_dialect.lanes import Lanes, seldom, select
from oarlock_dialect.types import INT32, INT64, UINT8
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
from oarlock_transforms.native.cpython.converting.tables import (
    NONE,
    VALUES_BEHIND_POINTER,
    VALUES_FOR_DICT,
    VALUES_IN_LINE,
    Member,
    Shape,
)
from oarlock_transforms.native.cpython.converting.twins import out_of_line
from oarlock_transforms.native.cpython.objects import DictKeys, Object, drop, owned
from oarlock_transforms.native.cpython.storage import entry_of, instance_dict
from oarlock_transforms.target import Target

_VALIDITY_BYTE = 3 - WORD
"""From the first of the values that lie in an instance: whether they are still its attributes."""


class Attributes:
    """Those of one object, until Python next runs. At most one of `entries` and `values` is not 0."""

    def __init__(self, unit: Unit, shape: Shape, owner: Lanes) -> None:
        self._unit, self._shape, self._owner = unit, shape, owner
        self.entries, self.values = Variable(0), Variable(0)
        self.locate()

    def locate(self) -> None:
        shape, owner = self._shape, self._owner
        self.entries.set(select(shape.dict_offset.eq(NONE), owner, 0))
        self.values.set(0)
        with when((shape.dict_offset > 0) | (shape.dict_offset < NONE)):
            place, held = shape.values_place, Pointer.at(owner + shape.dict_offset)[0]
            self.entries.set(held)
            with when(held.eq(0) & place.eq(VALUES_BEHIND_POINTER)):
                self.values.set(Pointer.at(owner + shape.values_offset)[0])
            with when(held.eq(0) & place.eq(VALUES_IN_LINE)):
                first = owner + shape.values_offset
                self.values.set(select(Pointer.at(first, UINT8)[_VALIDITY_BYTE].ne(0), first, 0))
            with when((held & 1).ne(0) & place.eq(VALUES_FOR_DICT)):
                self.values.set(held + 1)
                self.entries.set(0)

    def place_of(self, member: Member) -> Lanes:
        """The word that holds the member's value or 0, unless a dict has it or it has never been set."""
        values, index = self.values.get(), member.index
        shared = select(values.ne(0) & (index >= 0), values + index * WORD, 0)
        return select(member.slot.ne(0), self._owner + member.slot, shared)

    def get(self, member: Member) -> Lanes:
        """A borrowed reference, or 0."""
        found, place = Variable(0), self.place_of(member)
        with when(place.ne(0)):
            found.set(Pointer.at(place)[0])
        with when(place.eq(0)):
            given = self._shape.address, member.address, self.entries.get(), self.values.get()
            found.set(self._unit.call("oar_look_up_member", *given))
        return found.get()


def define(unit: Unit, target: Target) -> None:
    function = functools.partial(out_of_line, unit)

    @function
    def look_up_member(shape: Lanes, address: Lanes, entries: Lanes, values: Lanes) -> Lanes:
        """Shared keys are only ever added to, so a member's place among them holds for good."""
        member = Member(address)
        with when(entries.ne(0)):
            leave(entry_of(unit, entries, member))
        return_if(values.eq(0))
        keys = DictKeys(Shape(shape).shared_keys)
        with for_(member.searched, keys.count) as position:
            key = keys.entry(position)[0]
            with when(seldom(unit.call("PyUnicode_Compare", key, member.key, returns=INT32).eq(0))):
                member.index = position
                leave(Pointer.at(values)[position])
        member.searched = keys.count
        return word(0)

    @function
    def set_member(shape: Lanes, address: Lanes, owner: Lanes, value: Lanes) -> Lanes:
        """Returns 0 unless it raised."""
        member, attributes = Member(address), Attributes(unit, Shape(shape), owner)
        with when((place := Pointer.at(attributes.place_of(member))).address.ne(0)):
            with when((old := place[0]).ne(0) | member.slot.ne(0)):
                place[0] = owned(value)
                with when(old.ne(0)):
                    drop(unit, old)
                leave()
        with when(attributes.entries.get().ne(0)):
            status = unit.call("PyDict_SetItem", attributes.entries.get(), member.key, value, returns=INT32)
            leave(status.astype(INT64))
        with when(member.is_plain.ne(0) & Object(owner).type.eq(Shape(shape).type)):
            leave(unit.call("PyObject_GenericSetAttr", owner, member.key, value, returns=INT32).astype(INT64))
        return_if((entries := instance_dict(unit, owner)).eq(0), 1)
        status = unit.call("PyDict_SetItem", entries, member.key, value, returns=INT32)
        drop(unit, entries)
        return status.astype(INT64)
