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
)
from oarlock_transforms.native.core.heap_objects import HeapObject, Vector
from oarlock_transforms.native.cpython.boxing import drop_if
from oarlock_transforms.native.cpython.converting.giving import give_value, replace, require_layout
from oarlock_transforms.native.cpython.converting.rewrites import REWRITE_WORDS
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
    can_hold,
    holds,
    is_unwatched,
    items_of_list,
    items_of_tuple,
    overwrite,
)
from oarlock_transforms.native.cpython.objects import Dict, DictKeys, List, Object, drop, owned
from oarlock_transforms.target import Target

_DELETED = -1


def _swap_items(first: List, second: List) -> None:
    for field in ("length", "items", "allocated"):
        a, b = first.place(field), second.place(field)
        a[0], b[0] = b[0], a[0]


def define(unit: Unit, target: Target) -> None:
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
        A number that only those two share takes the new value itself.
        """
        twins, cell, size = Twins(address), Cell(Shape(shape).item), Shape(shape).size
        twin = twins.twin(number)
        target, seen, first = List(twin.object), List(twin.items), Vector(twin.handle).first
        items, count, offset, is_float = Pointer.at(seen.items), seen.length, cell.offset, cell.kind.eq(FLOAT)
        is_number, is_tagged = is_float | cell.kind.eq(INT), Release(twins.release).has_tagged_ints
        has_new, has_reused = Variable(0), Variable(0)
        with for_(0, count) as position:
            old, row, is_kept = Object(items[position]), first + position * size, Variable(0)
            with when(is_number):
                is_kept.set(1)
                with when(~holds(old.address, is_float, is_tagged, value := Pointer.at(row + offset)[0])):
                    is_kept.set(can_hold(old.address, is_float, is_tagged, value).astype(INT64))
                    has_reused.set(has_reused.get() | is_kept.get())
            with when(is_kept.get().eq(0)):
                with when(seldom((made := give_value(unit, twins, cell, row, old.address)).eq(0))):
                    leave(unit.call("oar_settle", address, 0) + 1)
                has_new.set(has_new.get() | made ^ old.address)
                replace(unit, items + position, made)
        with when(has_new.get().ne(0)):
            return_if(unit.call("oar_settle", address, owned(seen.address)).eq(0), 1)
            drop(unit, seen.address)
            _swap_items(seen, target)
        with when(has_reused.get().ne(0)), for_(0, count) as position:
            value = Pointer.at(first + position * size + offset)[0]
            with when(can_hold(items[position], is_float, is_tagged, value)):
                overwrite(items[position], is_float, value)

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
    def overwrite_values(
        address: Lanes, shape_address: Lanes, number: Lanes, fields: Lanes, keys: Lanes
    ) -> None:
        """Once the program has ended: give new numbers to the objects of a dict that can hold them, for as long as its
        entries are where they were. `keys` are all that it now has."""
        twins, shape = Twins(address), Shape(shape_address)
        twin, rows, release = twins.twin(number), Shape(shape.entries), Release(twins.release)
        target, cell, vector = (
            Dict(twin.object),
            Cell(rows.item),
            Vector(Pointer.at(fields + shape.entries_offset)[0]),
        )
        is_float, is_tagged = cell.kind.eq(FLOAT), release.has_tagged_ints
        return_if(
            ~(is_float | cell.kind.eq(INT)) | target.values.ne(0) | Sized(keys).length.ne(vector.length)
        )
        return_if(~is_unwatched(target, release))
        entries, first, size = DictKeys(target.keys), vector.first + cell.offset, rows.size
        entry, step = entries.any_entry(0), entries.entry_words
        seen_keys, seen_values, new_keys = map(items_of_list, (twin.items, twin.values, keys))
        with for_(0, lesser(lesser(entries.count, vector.length), Sized(twin.items).length)) as position:
            key, old, value = (
                seen_keys[position],
                seen_values[position],
                Pointer.at(first + position * size)[0],
            )
            return_if(new_keys[position].ne(key) | entry[position * step].ne(key))
            with when(entry[position * step + 1].eq(old)), when(can_hold(old, is_float, is_tagged, value)):
                overwrite(old, is_float, value)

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
            with when(twins.is_last.ne(0) & seen_values.ne(0) & shape.is_written.ne(0)):
                overwrite_values(address, shape_address, number, fields, items)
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
