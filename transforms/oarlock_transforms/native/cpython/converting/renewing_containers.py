"""Gives lists and collections their contents, or their changes. `giving` explains the conventions."""

from __future__ import annotations

import functools

from oarlock_dialect.lanes import Lanes, lesser, seldom, select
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
    word,
)
from oarlock_transforms.native.core.heap_objects import HeapObject, Vector
from oarlock_transforms.native.cpython.boxing import drop_if
from oarlock_transforms.native.cpython.converting.giving import give_value, replace, require_layout
from oarlock_transforms.native.cpython.converting.tables import (
    FLOAT,
    INT,
    Cell,
    Release,
    Shape,
)
from oarlock_transforms.native.cpython.converting.twins import (
    Twins,
    out_of_line,
)
from oarlock_transforms.native.cpython.converting.values import (
    Sized,
    items_of_list,
    items_of_tuple,
    small_int,
)
from oarlock_transforms.native.cpython.objects import List, Object, drop, owned
from oarlock_transforms.target import Target

_DELETED = -1
REWRITE_WORDS = 6
"""An entry of `Twins.rewrites` is a shape's address, and then its `rewrite`'s arguments: the container, the items and
the values that it had, and those that it gets. It has `None` for each list that there is not."""


def _swap_items(first: List, second: List) -> None:
    for field in ("length", "items", "allocated"):
        a, b = first.place(field), second.place(field)
        a[0], b[0] = b[0], a[0]


def define(unit: Unit, target: Target) -> None:
    _define_containers(unit)
    _define_rewrites(unit)


def _define_containers(unit: Unit) -> None:
    function = functools.partial(out_of_line, unit)

    @function
    def give_rows(
        address: Lanes, shape: Lanes, handle: Lanes, count: Lanes, items: Lanes, seen: Lanes
    ) -> None:
        """Put the values of the first rows at `items`. `seen` is the list of earlier ones, or 0. Returns 1 if it raised."""
        twins, cell, size, first = (
            Twins(address),
            Cell(Shape(shape).item),
            Shape(shape).size,
            Vector(handle).first,
        )
        known = Variable(0)
        with when(seen.ne(0)):
            known.set(Sized(seen).length)
        with for_(0, count) as position:
            earlier = Variable(0)
            with when(position < known.get()):
                earlier.set(items_of_list(seen)[position])
            Pointer.at(items)[position] = made = give_value(
                unit, twins, cell, first + position * size, earlier.get()
            )
            return_if(made.eq(0), 1)

    @function
    def listed(address: Lanes, shape: Lanes, handle: Lanes, most: Lanes, seen: Lanes) -> Lanes:
        """A new list of the values of at most that many rows."""
        require_layout(unit, Twins(address), handle, Shape(shape).code)
        return_if((made := unit.call("PyList_New", count := lesser(Vector(handle).length, most))).eq(0))
        drop_if(unit, give_rows(address, shape, handle, count, List(made).items, seen).ne(0), made)
        return made

    @function
    def same_items(first: Lanes, second: Lanes) -> Lanes:
        return_if(Sized(first).length.ne(Sized(second).length))
        order = unit.call(
            "memcmp", List(first).items, List(second).items, Sized(first).length * WORD, returns=INT32
        )
        return order.eq(0).astype(INT64)

    @function
    def defer_rewrite(address: Lanes, number: Lanes, items: Lanes, values: Lanes) -> None:
        """The twin takes the references to the new lists, of which `values` may be 0. Returns 1 if it raised."""
        twins, parts = Twins(address), stack(REWRITE_WORDS)
        twin = twins.twin(number)
        with when(twins.rewrites.eq(0)):
            twins.rewrites = unit.call("PyList_New", 0)
        entry = unit.call("PyTuple_New", REWRITE_WORDS)
        shape = unit.call("PyLong_FromLongLong", twin.shape)
        with when(twins.rewrites.eq(0) | entry.eq(0) | shape.eq(0)):
            for made in (entry, shape, items, values):
                unit.call("Py_DecRef", made)
            leave(1)
        for position, part in enumerate((shape, twin.object, twin.items, twin.values, items, values)):
            parts[position] = part
        with for_(0, REWRITE_WORDS) as at:
            items_of_tuple(unit, entry)[at] = owned(
                select(parts[at].eq(0), unit.address_of("_Py_NoneStruct"), parts[at])
            )
        status = unit.call("PyList_Append", twins.rewrites, entry, returns=INT32)
        for made in (entry, shape):
            drop(unit, made)
        for field, made in (("items", items), ("values", values)):
            old = twin.place(field)[0]
            twin.place(field)[0] = select(status.eq(0), made, old)
            unit.call("Py_DecRef", select(status.eq(0), old, made))
        return_if(status.ne(0), 1)

    @function
    def blank_list(address: Lanes, shape: Lanes, handle: Lanes) -> Lanes:
        return unit.call("PyList_New", Vector(handle).length)

    @function
    def renew_items(address: Lanes, shape: Lanes, number: Lanes) -> None:
        """For a list that has kept its length, and that nothing else has changed, once the program has ended.

        The twin's copy gets the new items and then changes places with the list, so a failure leaves the list whole.
        A float that only those two share takes the new value itself.
        """
        twins, cell, size = Twins(address), Cell(Shape(shape).item), Shape(shape).size
        twin = twins.twin(number)
        target, seen, first = List(twin.object), List(twin.items), Vector(twin.handle).first
        items, count, offset, is_float = Pointer.at(seen.items), seen.length, cell.offset, cell.kind.eq(FLOAT)
        is_int, is_tagged, has_new = cell.kind.eq(INT), Release(twins.release).has_tagged_ints, Variable(0)
        with for_(0, count) as position:
            old, row, is_kept = Object(items[position]), first + position * size, Variable(0)
            with when(is_float):
                is_kept.set(
                    (old.references.eq(2) | old.payload.eq(Pointer.at(row + offset)[0])).astype(INT64)
                )
            with when(is_int):
                is_small, held = small_int(old.address, is_tagged)
                is_kept.set((is_small & held.eq(Pointer.at(row + offset)[0])).astype(INT64))
            with when(is_kept.get().eq(0)):
                with when(seldom((made := give_value(unit, twins, cell, row, old.address)).eq(0))):
                    leave(unit.call("oar_settle", address, 0) + 1)
                has_new.set(has_new.get() | made ^ old.address)
                replace(unit, items + position, made)
        with when(has_new.get().ne(0)):
            return_if(unit.call("oar_settle", address, owned(seen.address)).eq(0), 1)
            drop(unit, seen.address)
            _swap_items(seen, target)
        with when(is_float), for_(0, count) as position:
            Object(items[position]).payload = Pointer.at(first + position * size + offset)[0]

    def copy_of(items: Lanes) -> Lanes:
        return unit.call("PyList_GetSlice", items, 0, Sized(items).length)

    @function
    def renew_list(address: Lanes, shape: Lanes, number: Lanes, is_new: Lanes) -> None:
        twins = Twins(address)
        target, handle = List(twins.twin(number).object), twins.twin(number).handle
        with when(is_new.ne(0)):
            return_if(give_rows(address, shape, handle, target.length, target.items, 0).ne(0), 1)
            return_if(twins.is_last.ne(0))
            twins.twin(number).items = kept = copy_of(target.address)
            leave(kept.eq(0).astype(INT64))
        seen = Variable(0)
        with when(Shape(shape).is_written.ne(0)):
            seen.set(twins.twin(number).items)
            is_alone = twins.is_last.ne(0) & Shape(shape).is_tested_in_python.eq(0)
            with when(is_alone & Vector(handle).length.eq(target.length)):
                with when(same_items(target.address, seen.get()).ne(0)):
                    leave(renew_items(address, shape, number))
        rows = listed(address, shape, handle, Vector(handle).length, seen.get())
        return_if((made := List(unit.call("oar_settle", address, rows))).address.eq(0), 1)
        is_changed = Variable(0)
        with when(seen.get().ne(0)):
            is_changed.set(1 - same_items(made.address, seen.get()))
        drop_if(unit, is_changed.get().eq(0), made.address)
        with when(same_items(target.address, seen.get()).eq(0)):
            leave(defer_rewrite(address, number, made.address, 0))
        with when(twins.is_last.eq(0)):
            with when((kept := copy_of(made.address)).eq(0)):
                drop(unit, made.address)
                leave(1)
            replace(unit, twins.twin(number).place("items"), kept)
        _swap_items(made, target)
        drop(unit, made.address)

    def fields_with_lists(twins: Twins, shape: Shape, handle: Lanes, failure: int) -> Lanes:
        holder = Variable(handle)
        with when(shape.inner_code.ne(0)):
            holder.set(Pointer.at(HeapObject(handle).fields + shape.inner_offset)[0])
            require_layout(unit, twins, holder.get(), shape.inner_code, failure)
        return HeapObject(holder.get()).fields

    @function
    def blank_collection(address: Lanes, shape_address: Lanes, handle: Lanes) -> Lanes:
        twins, shape, fields = Twins(address), Shape(shape_address), HeapObject(handle).fields
        with when(shape.is_shareable.ne(0)):
            require_layout(
                unit, twins, items := Pointer.at(fields + shape.keys_offset)[0], Shape(shape.keys).code
            )
            leave(unit.call("PyTuple_New", Vector(items).length))
        with when(shape.extra.eq(0)):
            leave(unit.call("PyObject_CallNoArgs", shape.make))
        return_if((extra := give_value(unit, twins, Cell(shape.extra), fields, 0)).eq(0))
        made = unit.call("PyObject_CallOneArg", shape.make, extra)
        drop(unit, extra)
        return made

    @function
    def live_entries(
        address: Lanes, shape_address: Lanes, fields: Lanes, is_for_values: Lanes, seen: Lanes
    ) -> Lanes:
        """A new list of a collection's items, keys or values. A failed call may have left one of those lists longer."""
        twins, shape, count = Twins(address), Shape(shape_address), Variable(0)
        handles = [Pointer.at(fields + offset)[0] for offset in (shape.keys_offset, shape.entries_offset)]
        require_layout(unit, twins, handles[0], Shape(shape.keys).code)
        count.set(Vector(handles[0]).length)
        with when(shape.entries.ne(0)):
            require_layout(unit, twins, handles[1], Shape(shape.entries).code)
            count.set(lesser(count.get(), Vector(handles[1]).length))
        rows = Shape(select(is_for_values.ne(0), shape.entries, shape.keys))
        vector, marks, marked = Vector(select(is_for_values.ne(0), *handles[::-1])), Variable(0), Variable(0)
        with when(shape.hashes.ne(0)), when((hashes := Pointer.at(fields + shape.hashes_offset)[0]).ne(0)):
            require_layout(unit, twins, hashes, Shape(shape.hashes).code)
            marks.set(Vector(hashes).first)
            marked.set(Vector(hashes).length)
        made = List(unit.call("PyList_New", count.get()))
        return_if(made.address.eq(0))
        made.length = 0
        with for_(0, count.get()) as position:
            is_live, earlier = Variable(1), Variable(0)
            with when(position < marked.get()):
                is_live.set(Pointer.at(marks.get())[position].ne(_DELETED).astype(INT64))
            with when(is_live.get().ne(0)):
                with when(seen.ne(0)), when(position < Sized(seen).length):
                    earlier.set(items_of_list(seen)[position])
                item = give_value(
                    unit, twins, Cell(rows.item), vector.first + position * rows.size, earlier.get()
                )
                drop_if(unit, item.eq(0), made.address)
                items_of_list(made.address)[made.length] = item
                made.length += 1
        return made.address

    @function
    def renew_collection(address: Lanes, shape_address: Lanes, number: Lanes, is_new: Lanes) -> None:
        twins, shape = Twins(address), Shape(shape_address)
        twin = twins.twin(number)
        fields, seen_items, seen_values = (
            fields_with_lists(twins, shape, twin.handle, 1),
            twin.items,
            twin.values,
        )
        with when(shape.is_shareable.ne(0) & is_new.ne(0)):
            rows, items = Pointer.at(fields + shape.keys_offset)[0], items_of_tuple(unit, twin.object).address
            leave(give_rows(address, shape.keys, rows, Sized(twin.object).length, items, 0))

        def entries(is_for_values: int, seen: Lanes) -> Lanes:
            made = Variable(live_entries(address, shape_address, fields, is_for_values, seen))
            with when(is_new.eq(0)):
                made.set(unit.call("oar_settle", address, made.get()))
            return made.get()

        return_if((items := entries(0, seen_items)).eq(0), 1)
        values, is_same = Variable(0), Variable(0)
        with when(shape.entries.ne(0)):
            values.set(entries(1, seen_values))
            with when(values.get().eq(0)):
                drop(unit, items)
                leave(1)
        with when(seen_items.ne(0)):
            is_same.set(same_items(items, seen_items))
            with when(values.get().ne(0)):
                is_same.set(is_same.get() & same_items(values.get(), seen_values))
        drop_if(unit, is_same.get().ne(0) | shape.is_written.eq(0), items, values.get())
        return_if(defer_rewrite(address, number, items, values.get()).ne(0), 1)


def _define_rewrites(unit: Unit) -> None:
    function = functools.partial(out_of_line, unit)
    declined = 2

    @function
    def add_entries(address: Lanes, shape: Lanes, parts_address: Lanes) -> Lanes:
        """Set the values that have changed in a dict, and add the new keys. Returns 1 if it raised.

        It declines if the call has removed or moved a key. What others have done to other entries stays.
        """
        target, seen_keys, seen_values, keys, values = (Pointer.at(parts_address)[k] for k in range(5))
        known = Variable(0)
        with when(is_old := seen_keys.ne(unit.address_of("_Py_NoneStruct"))):
            known.set(Sized(seen_keys).length)
            return_if(known.get() > Sized(keys).length, declined)
            order = unit.call(
                "memcmp", List(seen_keys).items, List(keys).items, known.get() * WORD, returns=INT32
            )
            return_if(order.ne(0), declined)
        with for_(0, Sized(keys).length) as position:
            key, value, seen = items_of_list(keys)[position], items_of_list(values)[position], Variable(0)
            with when(position < known.get()):
                seen.set(items_of_list(seen_values)[position])
            with when(value.ne(seen.get())):
                now = Variable(0)
                with when(is_old):
                    now.set(unit.call("PyDict_GetItemWithError", target, key))
                    with when(now.get().eq(0)):
                        return_if(unit.call("PyErr_Occurred").ne(0), 1)
                with when(is_ours := now.get().eq(seen.get())):
                    return_if(unit.call("PyObject_SetItem", target, key, value, returns=INT32).ne(0), 1)
                with when(~is_ours):
                    unit.call("oar_note_conflict", address, Shape(shape).conflict)
        return word(0)

    @function
    def rewrite_containers(address: Lanes) -> None:
        """The innermost come first, since the hash of a key may depend on them. Errors are noted."""
        twins = Twins(address)
        return_if((entries := twins.rewrites).eq(0))
        twins.rewrites = twins.settled_rewrites = 0
        with for_(0, count := Sized(entries).length) as done:
            entry = items_of_tuple(unit, items_of_list(entries)[count - 1 - done])
            shape, status = Shape(unit.call("PyLong_AsLongLong", entry[0])), Variable(declined)
            with when(shape.entries.ne(0)):
                status.set(add_entries(address, shape.address, (entry + 1).address))
            with when(status.get().eq(declined)):
                with when(unit.call("oar_prepare_for_python", twins.frame).ne(0)):
                    unit.call("oar_note_error", address)
                verdict = unit.call(
                    "PyObject_Vectorcall", shape.rewrite, (entry + 1).address, REWRITE_WORDS - 1, 0
                )
                status.set(verdict.eq(0).astype(INT64))
                unit.call("Py_DecRef", verdict)
                with when(verdict.eq(unit.address_of("_Py_FalseStruct"))):
                    unit.call("oar_note_conflict", address, shape.conflict)
            with when(status.get().ne(0)):
                unit.call("oar_note_error", address)
        drop(unit, entries)
