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
from oarlock_transforms.native.cpython.converting.tables import NONE, Member, Shape
from oarlock_transforms.native.cpython.converting.twins import out_of_line
from oarlock_transforms.native.cpython.objects import DictKeys, drop, owned
from oarlock_transforms.native.cpython.storage import entry_of, instance_dict, remembered_place
from oarlock_transforms.target import Target

_SIZE_BEFORE_VALUES, _CAPACITY_IN_HEADER, _SIZE_IN_HEADER = -2, -WORD, 1 - WORD
"""Bytes of an instance's values, from the first of them. They have a header from Python 3.13."""


def dict_of(owner: Lanes, offset: Lanes) -> Lanes:
    """The dict that has an object's attributes, or 0 if it has built none. Python 3.12 has an odd address there then."""
    held = Pointer.at(owner + select(offset.eq(NONE), 0, offset))[0]
    return select(offset.eq(NONE), owner, select(offset.ne(0) & (held & 1).eq(0), held, 0))


class Column:
    """One member of many objects. It reads the tables once, since LLVM must assume that any store changes them."""

    def __init__(self, unit: Unit, shape: Shape, member: Member) -> None:
        self._unit, self._shape, self._member = unit, shape, member
        self._probe, self._mask, self._offset = member.probe, member.mask, member.offset
        self._is_in_line = member.is_in_line.ne(0)
        self._dict_offset = select(member.is_slot.ne(0), 0, shape.dict_offset)

    def entries(self, owner: Lanes) -> Lanes:
        """The dict that has the member, if any."""
        return dict_of(owner, self._dict_offset)

    def own_place(self, owner: Lanes) -> Lanes:
        """The word in a slot or among the instance's values that holds the member or 0. It is 0 if none is known."""
        probed = Pointer.at(owner + self._probe)[0]
        return select((probed & self._mask).ne(0), select(self._is_in_line, owner, probed) + self._offset, 0)

    def place(self, owner: Lanes) -> Pointer:
        """As `own_place`, or in the dict. If none is known, a word that holds 0."""
        place = Variable(self.own_place(owner))
        with when(place.get().eq(0)):
            place.set(self._unit.state("nowhere", 1).address)
            with when((entries := self.entries(owner)).ne(0)):
                place.set(remembered_place(entries, self._member).address)
        return Pointer.at(place.get())

    def get(self, owner: Lanes) -> Lanes:
        """A borrowed reference, or 0."""
        found = Variable(self.place(owner)[0])
        with when(seldom(found.get().eq(0))):
            found.set(self._unit.call("oar_look_up_member", self._shape.address, self._member.address, owner))
        return found.get()


def define(unit: Unit, target: Target) -> None:
    function = functools.partial(out_of_line, unit)

    @function
    def look_up_member(shape_address: Lanes, address: Lanes, owner: Lanes) -> Lanes:
        """Shared keys are only ever added to, so a member's place among them holds for good."""
        shape, member = Shape(shape_address), Member(address)
        with when(member.mask.eq(0) & shape.shared_keys.ne(0)):
            keys = DictKeys(shape.shared_keys)
            with for_(member.index, keys.count) as position, when(member.mask.eq(0)):
                order = unit.call("PyUnicode_Compare", keys.entry(position)[0], member.key, returns=INT32)
                member.index = position + order.ne(0).astype(INT64)
                with when(order.eq(0)):
                    member.mask, member.offset = shape.values_mask, member.offset + position * WORD
        with when((place := (column := Column(unit, shape, member)).own_place(owner)).ne(0)):
            leave(Pointer.at(place)[0])
        return_if((entries := column.entries(owner)).eq(0))
        return entry_of(unit, entries, member)

    def note_insertion(member: Member, place: Pointer) -> None:
        """An instance's values keep the order in which they were first set, as a list of their positions."""
        values, is_in_line = (place + -member.index).to(UINT8), member.is_in_line.ne(0)
        size = values + select(is_in_line, word(_SIZE_IN_HEADER), _SIZE_BEFORE_VALUES)
        count, at = size[0].astype(INT64), Variable(0)
        at.set(_SIZE_BEFORE_VALUES - 1 - count)
        with when(is_in_line):
            at.set(values[_CAPACITY_IN_HEADER].astype(INT64) * WORD + count)
        values[at.get()], size[0] = member.index, count + 1

    @function
    def set_member(shape: Lanes, address: Lanes, owner: Lanes, value: Lanes) -> Lanes:
        """Returns 0 unless it raised."""
        member = Member(address)
        with when(seldom(member.mask.eq(0))):
            look_up_member(shape, address, owner)
        column = Column(unit, Shape(shape), member)
        with when((entries := column.entries(owner)).ne(0)):
            leave(unit.call("PyDict_SetItem", entries, member.key, value, returns=INT32).astype(INT64))
        with when((place := Pointer.at(column.own_place(owner))).address.ne(0)):
            old, place[0] = place[0], owned(value)
            with when(old.ne(0)):
                drop(unit, old)
            with when(old.eq(0) & member.is_slot.eq(0)):
                note_insertion(member, place)
            leave()
        with when(member.is_plain.ne(0)):
            leave(unit.call("PyObject_GenericSetAttr", owner, member.key, value, returns=INT32).astype(INT64))
        return_if((built := instance_dict(unit, owner)).eq(0), 1)
        status = unit.call("PyDict_SetItem", built, member.key, value, returns=INT32)
        drop(unit, built)
        return status.astype(INT64)
