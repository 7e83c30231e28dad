"""Copies the tables of sets slot by slot, in both directions, so that they keep their order and nothing is hashed.

`taking` and `giving` explain the conventions.
"""

from __future__ import annotations

import functools

from oarlock_dialect.lanes import Lanes, seldom, select
from oarlock_dialect.ops.set_tables import EMPTY_SLOT, VACATED_SLOT
from oarlock_dialect.types import INT64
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
from oarlock_transforms.native.core.frame import Field, Record
from oarlock_transforms.native.core.heap_objects import HeapObject, Vector
from oarlock_transforms.native.cpython.boxing import drop_if
from oarlock_transforms.native.cpython.converting.giving import fault_if, give_value, replace, require_layout
from oarlock_transforms.native.cpython.converting.tables import Cell, Shape
from oarlock_transforms.native.cpython.converting.taking import FAILED, FITS, MISFIT, take_value
from oarlock_transforms.native.cpython.converting.twins import Twins, no_memory_if, out_of_line
from oarlock_transforms.native.cpython.converting.values import Sized, items_of_list
from oarlock_transforms.native.cpython.objects import List, Object, drop, owned
from oarlock_transforms.target import Target

_LEAST_SIZE, _SLOT_BYTES = 8, 2 * WORD
_NO_HASH = -1


class SetLayout(Record):
    """What the `first` of a set's shape points to. `oarlock.runtime.plans.set_tables` declares the same words."""

    table, used, filled, finger = map(Field, range(4))
    """The offsets of a record's fields."""
    table_code, mark = Field(4), Field(5)
    is_rehashed = Field(6)


class _Set(Object):
    """The same from Python 3.11 to 3.14. A slot has no key, or a key and its hash, or a dummy and no hash."""

    filled, used, mask, table = map(Field, range(2, 6))
    finger = Field(7)

    @property
    def own_table(self) -> Lanes:
        return self.address + 8 * WORD

    def slot(self, position: Lanes) -> Pointer:
        return Pointer.at(self.table) + 2 * position


def _has_key(slot: Pointer) -> Lanes:
    return slot[0].ne(0) & slot[1].ne(_NO_HASH)


def _has_member(mark: Lanes) -> Lanes:
    return mark.ne(EMPTY_SLOT) & mark.ne(VACATED_SLOT)


def define(unit: Unit, target: Target) -> None:
    function = functools.partial(out_of_line, unit)

    @function
    def fill_set(address: Lanes, shape_address: Lanes, number: Lanes) -> Lanes:
        twins, shape = Twins(address), Shape(shape_address)
        twin, layout, cell = twins.twin(number), SetLayout(shape.first), Cell(shape.item)
        given, fields = _Set(twin.object), HeapObject(twin.handle).fields
        with when(shape.is_written.ne(0)):
            twin.items = unit.call("PySequence_List", given.address)
            return_if(twin.items.eq(0), FAILED)
        sole = select(shape.is_shareable.ne(0), word(0), 1 + shape.is_written)
        mask, used, filled = given.mask, Variable(0), Variable(0)
        table = Vector(unit.call("oar_heap_vector", twins.frame, layout.table_code, mask + 1))
        no_memory_if(unit, table.address.eq(0), FAILED)
        Pointer.at(fields + layout.table)[0] = table.address
        first, size, mark = table.first, shape.size, layout.mark
        with for_(0, mask + 1) as position:
            return_if(seldom(given.mask.ne(mask)), MISFIT)  # The cell may have run Python.
            slot, row = given.slot(position), first + position * size
            with when(slot[0].ne(0)):
                filled.set(filled.get() + 1)
                Pointer.at(row + mark)[0] = select(_has_key(slot), ~slot[1], VACATED_SLOT)
            with when(_has_key(slot)):
                return_if(seldom(slot[1].eq(~VACATED_SLOT)), MISFIT)
                used.set(used.get() + 1)
                take_value(unit, twins, cell, slot[0], row, sole)
        return_if(used.get().ne(given.used) | filled.get().ne(given.filled), MISFIT)
        for offset, count in ((layout.used, used.get()), (layout.filled, filled.get())):
            Pointer.at(fields + offset)[0] = count
        Pointer.at(fields + layout.finger)[0] = given.finger
        return word(FITS)

    @function
    def blank_set(address: Lanes, shape: Lanes, handle: Lanes) -> Lanes:
        with when(Shape(shape).is_shareable.ne(0)):
            leave(unit.call("PyFrozenSet_New", 0))
        return unit.call("PySet_New", 0)

    @function
    def list_members(address: Lanes, shape_address: Lanes, handle: Lanes, found: Lanes) -> Lanes:
        """A new list of those of a table. One that is still in its slot of the set `found` stays the same object."""
        twins, shape, table, known = Twins(address), Shape(shape_address), Vector(handle), _Set(found)
        layout, cell = SetLayout(shape.first), Cell(shape.item)
        require_layout(unit, twins, handle, layout.table_code)
        count, first, size, mark = table.length, table.first, shape.size, layout.mark
        used, empty = Variable(0), Variable(0)
        with for_(0, count) as position:
            found_mark = Pointer.at(first + position * size + mark)[0]
            used.set(used.get() + _has_member(found_mark).astype(INT64))
            empty.set(empty.get() + found_mark.eq(EMPTY_SLOT).astype(INT64))
        # CPython's searches would not end in such a table.
        fault_if(unit, twins, (count < _LEAST_SIZE) | (count & count - 1).ne(0) | empty.get().eq(0))
        made = List(unit.call("PyList_New", used.get()))
        return_if(made.address.eq(0))
        made.length = 0
        with for_(0, count) as position:
            row, earlier = first + position * size, Variable(0)
            with when(_has_member(Pointer.at(row + mark)[0])):
                with when(position <= known.mask), when(_has_key(slot := known.slot(position))):
                    earlier.set(slot[0])
                member = give_value(unit, twins, cell, row, earlier.get())
                drop_if(unit, member.eq(0), made.address)
                items_of_list(made.address)[made.length] = member
                made.length += 1
        return made.address

    @function
    def has_members(found: Lanes, listed: Lanes) -> Lanes:
        """Whether the set has just those objects, in that order."""
        given, count = _Set(found), Variable(0)
        return_if(given.used.ne(Sized(listed).length))
        with for_(0, given.mask + 1) as position, when(_has_key(slot := given.slot(position))):
            return_if(slot[0].ne(items_of_list(listed)[count.get()]))
            count.set(count.get() + 1)
        return word(1)

    @function
    def replace_table(found: Lanes, shape_address: Lanes, fields: Lanes, listed: Lanes) -> None:
        """Something else must hold the set's present members, so that no finaliser runs. Returns 1 if it raised."""
        given, shape = _Set(found), Shape(shape_address)
        layout, room = SetLayout(shape.first), Variable(given.own_table)
        table = Vector(Pointer.at(fields + layout.table)[0])
        count, first, size, mark = table.length, table.first, shape.size, layout.mark
        with when(count > _LEAST_SIZE):
            room.set(unit.call("PyMem_Malloc", count * _SLOT_BYTES))
            no_memory_if(unit, room.get().eq(0), 1)
        with for_(0, given.mask + 1) as position, when(_has_key(slot := given.slot(position))):
            drop(unit, slot[0])
        with when(given.table.ne(given.own_table)):
            unit.call("PyMem_Free", given.table, returns=None)
        given.table, given.mask, given.finger = room.get(), count - 1, Pointer.at(fields + layout.finger)[0]
        dummy, used, filled = Pointer.at(unit.address_of("_PySet_Dummy"))[0], Variable(0), Variable(0)
        with for_(0, count) as position:
            slot, found_mark = given.slot(position), Pointer.at(first + position * size + mark)[0]
            is_filled = found_mark.ne(EMPTY_SLOT)
            slot[0], slot[1] = select(is_filled, dummy, 0), select(is_filled, word(_NO_HASH), 0)
            filled.set(filled.get() + is_filled.astype(INT64))
            with when(_has_member(found_mark)):
                slot[0], slot[1] = owned(items_of_list(listed)[used.get()]), ~found_mark
                used.set(used.get() + 1)
        given.used, given.filled = used.get(), filled.get()

    @function
    def renew_set(address: Lanes, shape_address: Lanes, number: Lanes, is_new: Lanes) -> None:
        """If something else has changed the set meanwhile, its `rewrite` merges the changes."""
        twins, shape = Twins(address), Shape(shape_address)
        twin, layout = twins.twin(number), SetLayout(shape.first)
        found, seen, fields = twin.object, twin.items, HeapObject(twin.handle).fields
        made = Variable(list_members(address, shape_address, Pointer.at(fields + layout.table)[0], found))
        with when(is_new.eq(0)):
            made.set(unit.call("oar_settle", address, made.get()))
        return_if((members := made.get()).eq(0), 1)
        is_changed = Variable(1)
        with when(is_new.eq(0)):
            drop_if(unit, shape.is_written.eq(0) | seen.eq(0), members)
            is_changed.set(1 - unit.call("oar_same_items", members, seen))
            with when(has_members(found, seen).eq(0)):
                drop_if(unit, is_changed.get().eq(0), members)
                leave(unit.call("oar_defer_rewrite", address, number, members, 0))
        with when(replace_table(found, shape_address, fields, members).ne(0)):
            drop(unit, members)
            leave(1)
        drop_if(unit, shape.is_written.eq(0), members)
        replace(unit, twins.twin(number).place("items"), members)
        with when(layout.is_rehashed.ne(0) & is_changed.get().ne(0)):
            leave(unit.call("oar_defer_rewrite", address, number, owned(members), 0))
