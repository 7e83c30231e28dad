"""The native form of the runtime's `storage`: reads and writes an entry or an attribute where it is kept.

A storage is `ENTRIES`, `INSTANCE_DICT`, `CLASS_DICT`, or the address of the descriptor of a slot or a cell.
"""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, seldom, select
from oarlock_dialect.types import INT32, INT64
from oarlock_transforms.native.core.builder import (
    WORD,
    Pointer,
    Unit,
    Variable,
    for_,
    leave,
    return_if,
    stack,
    when,
)
from oarlock_transforms.native.core.frame import Field, Record
from oarlock_transforms.native.cpython.objects import Dict, DictKeys, Object, SlotDescriptor, Type, drop
from oarlock_transforms.target import Target

ENTRIES, INSTANCE_DICT, CLASS_DICT = range(3)
_MAX_SEARCHES, _MAX_SEARCHED_KEYS = 8, 4096


class Key(Record):
    """A key, and where in its dict it was last time. Looking there is several times as fast as hashing."""

    key, position, searches = Field(0), Field(1), Field(2)
    values_offset = Field(3)
    """The bytes that this release has before the first of a `Dict`'s `values`."""


def remembered_place(entries: Lanes, key: Key) -> Pointer:
    """Where a dict has the key's value. If the key is not where it was, a word that holds 0."""
    nowhere = stack(1)
    nowhere[0], given, place = 0, Dict(entries), Variable(nowhere.address)
    keys = DictKeys(given.keys)
    with when(keys.are_strings & (key.position < keys.count)):
        entry, apart = keys.entry(key.position), given.values + key.values_offset + key.position * WORD
        with when(entry[0].eq(key.key)):
            place.set(select(given.values.eq(0), (entry + 1).address, apart))
    return Pointer.at(place.get())


def entry_of(unit: Unit, entries: Lanes, key: Key) -> Lanes:
    """A borrowed reference, or 0. No exception is left set."""
    found = Variable(remembered_place(entries, key)[0])
    with when(seldom(found.get().eq(0))):
        found.set(unit.call("oar_search_entry", entries, key.address))
    return found.get()


def instance_dict(unit: Unit, owner: Lanes) -> Lanes:
    """A new reference, or 0 with an exception set."""
    return unit.call("PyObject_GenericGetDict", owner, 0)


def define(unit: Unit, target: Target) -> None:
    @unit.function
    def search_entry(entries: Lanes, address: Lanes) -> Lanes:
        """A key that keeps moving, or that only equals the dict's, is soon no longer searched for."""
        key = Key(address)
        with when((found := unit.call("PyDict_GetItemWithError", entries, key.key)).eq(0)):
            unit.call("PyErr_Clear")
            leave()
        keys = DictKeys(Dict(entries).keys)
        with when(keys.are_strings & (key.searches < _MAX_SEARCHES) & (keys.count < _MAX_SEARCHED_KEYS)):
            key.searches += 1
            with for_(0, keys.count) as position, when(keys.entry(position)[0].eq(key.key)):
                key.position = position
        return found

    @unit.function
    def load(storage: Lanes, owner: Lanes, key: Lanes) -> Lanes:
        """A borrowed reference, or 0. No exception is left set."""
        with when(storage.eq(INSTANCE_DICT)), when((entries := instance_dict(unit, owner)).ne(0)):
            drop(unit, entries)  # The owner holds it.
            leave(entry_of(unit, entries, Key(key)))
        with when(storage.eq(ENTRIES) & Type(Object(owner).type).is_dict):
            leave(entry_of(unit, owner, Key(key)))
        with when(storage.eq(CLASS_DICT)):
            leave(entry_of(unit, Type(owner).namespace, Key(key)))
        with when(storage > CLASS_DICT):
            with when(Object(storage).type.eq(unit.address_of("PyMemberDescr_Type"))):
                leave(SlotDescriptor(storage).value_in(owner))
            found = unit.call_address(Type(Object(storage).type).descriptor_get, storage, owner, 0)
            with when(found.ne(0)):
                drop(unit, found)
                leave(found)
        return unit.call("PyErr_Clear") & 0

    @unit.function
    def store(storage: Lanes, owner: Lanes, key: Lanes, value: Lanes) -> Lanes:
        """Returns 0 unless it raised."""

        def leave_with(function: Lanes, *arguments: Lanes) -> None:
            leave(unit.call_address(function, *arguments).astype(INT32).astype(INT64))

        with when(storage.eq(ENTRIES)):
            leave(unit.call("PyObject_SetItem", owner, key, value, returns=INT32).astype(INT64))
        with when(storage.eq(CLASS_DICT)):
            leave_with(Type(unit.address_of("PyType_Type")).set_attribute, owner, key, value)
        with when(storage > CLASS_DICT):
            leave_with(Type(Object(storage).type).descriptor_set, storage, owner, value)
        entries = instance_dict(unit, owner)
        return_if(entries.eq(0), 1)
        status = unit.call("PyDict_SetItem", entries, key, value, returns=INT32)
        drop(unit, entries)
        return status.astype(INT64)
