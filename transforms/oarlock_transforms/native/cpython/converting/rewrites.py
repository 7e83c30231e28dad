"""The changes to containers that may run Python, such as the hash of a key, and so wait until all else is whole."""

from __future__ import annotations

import functools

from oarlock_dialect.lanes import Lanes, select
from oarlock_dialect.types import INT32, INT64
from oarlock_transforms.native.core.builder import (
    Pointer,
    Unit,
    Variable,
    for_,
    leave,
    return_if,
    when,
    while_,
)
from oarlock_transforms.native.cpython.converting.giving import replace
from oarlock_transforms.native.cpython.converting.tables import (
    Release,
    Shape,
)
from oarlock_transforms.native.cpython.converting.twins import (
    Twins,
    out_of_line,
)
from oarlock_transforms.native.cpython.converting.values import (
    Sized,
    is_unwatched,
    items_of_list,
    items_of_tuple,
)
from oarlock_transforms.native.cpython.objects import Dict, DictKeys, Object, Type, drop, owned
from oarlock_transforms.target import Target

REWRITE_WORDS = 6
"""An entry of `Twins.rewrites` is a shape's address, and then its `rewrite`'s arguments: the container, the items and
the values that it had, and those that it gets. It has `None` for each list that there is not."""
_HAS_COLLECTOR = 1 << 14


def define(unit: Unit, target: Target) -> None:
    function = functools.partial(out_of_line, unit)

    def none() -> Lanes:
        return unit.address_of("_Py_NoneStruct")

    def place_of(entries: Dict, cursor: Variable, key: Lanes) -> Lanes:
        """Where a dict has the key's value, if it is the entry at `cursor` or the next that is there, or else 0."""
        keys, place = DictKeys(entries.keys), Variable(0)
        count = select(entries.values.eq(0), keys.count, 0)
        is_gap = Variable(1)
        with while_(lambda: (cursor.get() < count) & is_gap.get().ne(0)):
            entry = keys.any_entry(cursor.get())
            is_gap.set(entry[0].eq(0).astype(INT64))
            place.set(select(entry[0].eq(key), (entry + 1).address, 0))
            cursor.set(cursor.get() + 1)
        return place.get()

    @function
    def set_entry(
        address: Lanes, shape: Lanes, entries: Lanes, key: Lanes, seen: Lanes, value: Lanes, place: Lanes
    ) -> None:
        """Unless others have changed it. `seen` and `value` are 0 for none, and `place` may be. Errors are noted."""
        now = Variable(0)
        with when(place.ne(0)):
            now.set(Pointer.at(place)[0])
        with when(place.eq(0)):
            now.set(unit.call("PyDict_GetItemWithError", entries, key))
            with when(now.get().eq(0)), when(unit.call("PyErr_Occurred").ne(0)):
                leave(unit.call("oar_note_error", address))
        with when(now.get().ne(seen)):
            leave(unit.call("oar_note_conflict", address, Shape(shape).conflict))
        with when(value.eq(0)):
            return_if(unit.call("PyObject_DelItem", entries, key, returns=INT32).eq(0))
            leave(unit.call("oar_note_error", address))
        # Only CPython knows whether the collector must now follow the dict.
        with when(place.ne(0) & (Type(Object(value).type).flags & _HAS_COLLECTOR).eq(0)):
            with when(is_unwatched(Dict(entries), Release(Twins(address).release))):
                replace(unit, Pointer.at(place), owned(value))
                leave()
        return_if(unit.call("PyObject_SetItem", entries, key, value, returns=INT32).eq(0))
        unit.call("oar_note_error", address)

    @function
    def rewrite_entries(address: Lanes, shape: Lanes, parts: Lanes) -> None:
        """The keys that have kept their order stay. The others are removed, and the rest of the new ones are added."""
        entries, seen_keys, seen_values, keys, values = (Pointer.at(parts)[k] for k in range(5))
        count, done, cursor = Sized(keys).length, Variable(0), Variable(0)
        with when(seen_keys.eq(none())):
            with for_(0, count) as position:
                pair = items_of_list(keys)[position], items_of_list(values)[position]
                with when(unit.call("PyObject_SetItem", entries, *pair, returns=INT32).ne(0)):
                    leave(unit.call("oar_note_error", address))
            leave()
        with for_(0, Sized(seen_keys).length) as position:
            key, seen, value = (
                items_of_list(seen_keys)[position],
                items_of_list(seen_values)[position],
                Variable(0),
            )
            place = place_of(Dict(entries), cursor, key)
            with when(done.get() < count), when(items_of_list(keys)[done.get()].eq(key)):
                value.set(items_of_list(values)[done.get()])
                done.set(done.get() + 1)
            with when(value.get().ne(seen)):
                set_entry(address, shape, entries, key, seen, value.get(), place)
        with for_(done.get(), count) as position:
            set_entry(
                address, shape, entries, items_of_list(keys)[position], 0, items_of_list(values)[position], 0
            )

    @function
    def rewrite_containers(address: Lanes) -> None:
        """The innermost come first, since the hash of a key may depend on them. Errors are noted."""
        twins = Twins(address)
        return_if((entries := twins.rewrites).eq(0))
        twins.rewrites = twins.settled_rewrites = 0
        with for_(0, count := Sized(entries).length) as done:
            entry = items_of_tuple(unit, items_of_list(entries)[count - 1 - done])
            shape, parts = Shape(unit.call("PyLong_AsLongLong", entry[0])), (entry + 1).address
            with when(shape.rewrite.eq(0)):
                rewrite_entries(address, shape.address, parts)
            with when(shape.rewrite.ne(0)):
                with when(unit.call("oar_prepare_for_python", twins.frame).ne(0)):
                    unit.call("oar_note_error", address)
                verdict = unit.call("PyObject_Vectorcall", shape.rewrite, parts, REWRITE_WORDS - 1, 0)
                unit.call("Py_DecRef", verdict)
                with when(verdict.eq(unit.address_of("_Py_FalseStruct"))):
                    unit.call("oar_note_conflict", address, shape.conflict)
                with when(verdict.eq(0)):
                    unit.call("oar_note_error", address)
        drop(unit, entries)
