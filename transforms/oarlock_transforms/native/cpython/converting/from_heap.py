"""Makes Python objects of those on the heap, and writes a call's changes to the objects that came in.

`give_<cell>(twins, cell, row, earlier)` gives a new reference to the value in a record or a row, or 0 with an exception
set. `earlier` is the object that was in that place, or 0. It is given again if the value has not changed.

A new object is blank at first, and waits on a stack for its contents, so that cycles close and nothing recurses. An
object that Python can already see is changed only once all that it will refer to is whole.
`renew_<shape>(twins, shape, number, is_new)` does both, and returns 1 if it raised.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from oarlock_dialect.lanes import Lanes, greater, lesser, seldom, select
from oarlock_dialect.types import FLOAT64, INT32, INT64, UINT8, UINT64
from oarlock_transforms.native.core.builder import (
    WORD,
    Integer,
    Pointer,
    Unit,
    Variable,
    accumulate,
    for_,
    leave,
    return_if,
    stack,
    when,
    while_,
    word,
)
from oarlock_transforms.native.core.frame import Block, Frame
from oarlock_transforms.native.core.heap_objects import BoxedArray, HeapObject, Vector
from oarlock_transforms.native.cpython.boxing import drop_if
from oarlock_transforms.native.cpython.converting.members import Attributes
from oarlock_transforms.native.cpython.converting.tables import (
    CELL_WORDS,
    FLOAT,
    MEMBER_WORDS,
    NONE,
    Cell,
    Member,
    Release,
    Shape,
)
from oarlock_transforms.native.cpython.converting.twins import (
    BOTTOM,
    FIRST_TWIN,
    TWIN_WORDS,
    Twins,
    origin_of,
    out_of_line,
    set_origin,
)
from oarlock_transforms.native.cpython.converting.values import (
    TEXT_PREFIX,
    Sized,
    has_type,
    items_of_list,
    items_of_tuple,
    small_int,
    uncollected,
)
from oarlock_transforms.native.cpython.objects import Dict, List, Object, Type, drop, owned
from oarlock_transforms.target import Target

_LAST_CODE_POINT, _DELETED = 0x10FFFF, -1
_REWRITE_WORDS = 6
"""An entry of `Twins.rewrites` is a shape's address, and then its `rewrite`'s arguments: the container, the items and
the values that it had, and those that it gets. It has `None` for each list that there is not."""


def define(unit: Unit, target: Target) -> None:
    _define_objects(unit)
    _define_cells(unit)
    _define_containers(unit)
    _define_records(unit)
    _define_rewrites(unit)
    _define_entry_points(unit)


def _fault_if(unit: Unit, twins: Twins, condition: Lanes, result: int = 0) -> None:
    with when(seldom(condition)):
        unit.call("oar_heap_fault", twins.frame)
        leave(result)


def _require_layout(unit: Unit, twins: Twins, handle: Lanes, code: Lanes, result: int = 0) -> None:
    _fault_if(unit, twins, handle.eq(0), result)
    _fault_if(unit, twins, HeapObject(handle).code.ne(code), result)


def _give(unit: Unit, twins: Twins, cell: Cell, row: Lanes, earlier: Integer) -> Lanes:
    return unit.call_address(cell.give, twins.address, cell.address, row, earlier)


def _replace(unit: Unit, place: Pointer, value: Lanes) -> None:
    """Put a new reference where there is another, or 0."""
    old, place[0] = place[0], value
    with when(old.ne(0)):
        drop(unit, old)


def _none(unit: Unit) -> Lanes:
    return unit.address_of("_Py_NoneStruct")


def _define_objects(unit: Unit) -> None:
    function = functools.partial(out_of_line, unit)

    @function
    def object_of(address: Lanes, shape_address: Lanes, handle: Lanes) -> Lanes:
        """A new reference to the handle's twin, which is blank if it had none."""
        twins, shape = Twins(address), Shape(Shape(shape_address).made)
        _require_layout(unit, twins, handle, shape.code)
        with when((number := origin_of(handle)).ne(0)):
            twin = twins.twin(number)
            is_due = Shape(twin.shape).is_followed.ne(0) & (twin.mark <= 0) & twin.mark.ne(twins.walk)
            with when(twins.is_last.eq(0) & is_due):
                twins.push("stale", number)
            leave(owned(twin.object))
        return_if((made := unit.call_address(shape.blank, address, shape.address, handle)).eq(0))
        with when(shape.renew.eq(0) & twins.is_last.eq(0)):  # A copy of an array is not its twin.
            leave(made)
        with when(seldom(twins.used + shape.twin_words > twins.room)):
            drop_if(unit, unit.call("oar_widen_twins", address, shape.twin_words).ne(0), made)
        set_origin(handle, number := twins.add(unit, made, handle, shape, 0))
        with when(shape.renew.ne(0)):
            twins.push("unfilled", number)
        return made

    @function
    def settle(address: Lanes, made: Lanes) -> Lanes:
        """Fill the blank objects that `made` leads to, and give it. If that fails, or it is 0, they are dropped."""
        twins, has_failed = Twins(address), Variable(made.eq(0).astype(INT64))
        with while_(lambda: twins.unfilled.ne(BOTTOM) & has_failed.get().eq(0)):
            shape = Shape(twins.twin(number := twins.pop("unfilled")).shape)
            has_failed.set(unit.call_address(shape.renew, address, shape.address, number, 1))
        with when(has_failed.get().eq(0)):
            twins.settled = twins.used
            with when(twins.rewrites.ne(0)):
                twins.settled_rewrites = Sized(twins.rewrites).length
            leave(made)
        unit.call("Py_DecRef", made)
        with when((rewrites := List(twins.rewrites)).address.ne(0)):
            with while_(lambda: rewrites.length > twins.settled_rewrites):
                rewrites.length -= 1
                drop(unit, items_of_list(rewrites.address)[rewrites.length])
        twins.unfilled = BOTTOM
        return unit.call("oar_forget_twins", address, twins.settled, 1)

    @function
    def note_error(address: Lanes) -> None:
        """Put the exception aside if it is the first, so that all else is still written."""
        error = Twins(address).place("error")
        with when(error[0].ne(0)):
            unit.call("PyErr_Clear")
            leave()
        unit.call("PyErr_Fetch", *((error + k).address for k in range(3)), returns=None)

    @function
    def note_conflict(address: Lanes, message: Lanes) -> None:
        unit.call("PyErr_SetObject", Pointer.at(unit.address_of("PyExc_RuntimeError"))[0], message)
        note_error(address)

    @function
    def blank_array(address: Lanes, shape_address: Lanes, handle: Lanes) -> Lanes:
        """While the program runs, it may yet reuse a block of its own."""
        twins, shape, box = Twins(address), Shape(shape_address), BoxedArray(handle)
        _fault_if(unit, twins, box.block.eq(0))
        is_shared = twins.is_last.ne(0) | Block(box.block).owner.ne(0)
        boxer = select(is_shared, unit.address_of("oar_box_array"), unit.address_of("oar_box_copy"))
        return unit.call_address(boxer, twins.frame, box.fields, shape.item, shape.size)

    @function
    def text_of(address: Lanes, shape_address: Lanes, handle: Lanes, start: Lanes, length: Lanes) -> Lanes:
        """The very object that came in, if the view is all of one."""
        twins, shape, vector = Twins(address), Shape(shape_address), Vector(handle)
        size, first, number = shape.size, Variable(0), Variable(0)
        with when(length.ne(0)):
            _require_layout(unit, twins, handle, shape.code)
            _fault_if(unit, twins, (start < 0) | (length < 0) | (length > vector.length - start))
            first.set(vector.first + start * size)
            number.set(origin_of(handle))
            with when(number.get().eq(0) & (start * size >= TEXT_PREFIX)):
                number.set(Pointer.at(first.get() - TEXT_PREFIX).to_unaligned(INT32).load().astype(INT64))
        # Before a slice lies a character, not a twin's number. Only a true twin has the handle in its place.
        with when((number.get() >= FIRST_TWIN) & (number.get() + TWIN_WORDS <= twins.used)):
            twin = twins.twin(number.get())
            with when(twin.handle.eq(handle) & twin.shape.eq(shape_address) & twin.mark.eq(start)):
                with when(Sized(twin.object).length.eq(length)):
                    leave(owned(twin.object))
        with when(size.eq(1)):
            leave(unit.call("PyBytes_FromStringAndSize", first.get(), length))
        points = Pointer.at(first.get(), np.uint32)
        (highest,) = accumulate(
            0, length, 1, [word(0).astype(np.uint32)], lambda at, most: [greater(most, points[at])]
        )
        _fault_if(unit, twins, highest > _LAST_CODE_POINT)
        return unit.call("PyUnicode_FromKindAndData", size, first.get(), length)

    @function
    def blank_text(address: Lanes, shape: Lanes, handle: Lanes) -> Lanes:
        return text_of(address, shape, handle, 0, Vector(handle).length)


def _define_cells(unit: Unit) -> None:
    def giver(body: Callable[[Twins, Cell, Lanes, Lanes], Lanes]) -> None:
        def give(twins: Lanes, cell: Lanes, row: Lanes, earlier: Lanes) -> Lanes:
            return body(Twins(twins), Cell(cell), row, earlier)

        give.__name__ = f"give_{body.__name__.rstrip('_')}"
        out_of_line(unit, give)

    def keep_if(cell: Cell, earlier: Lanes, is_same: Callable[[], Lanes]) -> None:
        with when(earlier.ne(0)), when(has_type(cell, earlier)), when(is_same()):
            leave(owned(earlier))

    @giver
    def never(twins: Twins, cell: Cell, row: Lanes, earlier: Lanes) -> Lanes:
        return unit.call("oar_heap_fault", twins.frame)

    @giver
    def constant(twins: Twins, cell: Cell, row: Lanes, earlier: Lanes) -> Lanes:
        with when(earlier.ne(0) & cell.size.ne(0) & cell.second_operand.eq(0)):
            with when(unit.call("oar_take_constant", twins.address, cell.address, earlier, 0, 0) > 0):
                leave(owned(earlier))
        return owned(Pointer.at(Frame(twins.frame).registers)[cell.operand])

    @giver
    def bool_(twins: Twins, cell: Cell, row: Lanes, earlier: Lanes) -> Lanes:
        is_true = Pointer.at(row + cell.offset, UINT8)[0].ne(0)
        return owned(select(is_true, unit.address_of("_Py_TrueStruct"), unit.address_of("_Py_FalseStruct")))

    @giver
    def int_(twins: Twins, cell: Cell, row: Lanes, earlier: Lanes) -> Lanes:
        value = Pointer.at(row + cell.offset)[0]
        with when(earlier.ne(0)), when(Object(earlier).type.eq(cell.type)):
            is_small, held = small_int(earlier, Release(twins.release).has_tagged_ints)
            with when(is_small & held.eq(value)):
                leave(owned(earlier))
            with when(~is_small):
                place = stack(1)
                with when(unit.call("oar_take_large_int", earlier, place.address).ne(0) & place[0].eq(value)):
                    leave(owned(earlier))
        return unit.call("PyLong_FromLongLong", value)

    @giver
    def float_(twins: Twins, cell: Cell, row: Lanes, earlier: Lanes) -> Lanes:
        place = Pointer.at(row + cell.offset)
        keep_if(cell, earlier, lambda: Object(earlier).payload.eq(place[0]))
        return unit.call("PyFloat_FromDouble", place.to(FLOAT64)[0])

    @giver
    def payload(twins: Twins, cell: Cell, row: Lanes, earlier: Lanes) -> Lanes:
        """A NumPy scalar, or a complex if the cell has no dtype."""
        place = row + cell.offset
        keep_if(
            cell,
            earlier,
            lambda: unit.call("memcmp", earlier + 2 * WORD, place, cell.size, returns=INT32).eq(0),
        )
        with when(cell.operand.eq(0)):
            leave(unit.call("oar_box_complex", 0, place, 0, 0))
        return unit.call("PyArray_Scalar", place, cell.operand, 0)

    @giver
    def text(twins: Twins, cell: Cell, row: Lanes, earlier: Lanes) -> Lanes:
        view = (Pointer.at(row + offset)[0] for offset in (cell.offset, cell.operand, cell.second_operand))
        return unit.call("oar_text_of", twins.address, cell.shape, *view)

    @giver
    def reference(twins: Twins, cell: Cell, row: Lanes, earlier: Lanes) -> Lanes:
        return unit.call("oar_object_of", twins.address, cell.shape, Pointer.at(row + cell.offset)[0])

    @giver
    def held(twins: Twins, cell: Cell, row: Lanes, earlier: Lanes) -> Lanes:
        return _give(unit, twins, Cell(cell.first), row, earlier)

    @giver
    def choice(twins: Twins, cell: Cell, row: Lanes, earlier: Lanes) -> Lanes:
        tag, count = Pointer.at(row + cell.offset)[0], (cell.end - cell.first) // (CELL_WORDS * WORD)
        _fault_if(unit, twins, tag.bitcast(UINT64) >= count.bitcast(UINT64))
        return _give(unit, twins, Cell(cell.first + tag * (CELL_WORDS * WORD)), row, earlier)

    @giver
    def tuple_(twins: Twins, cell: Cell, row: Lanes, earlier: Lanes) -> Lanes:
        """No tuple is made until an item differs from the earlier one's."""
        count, before, made = (cell.end - cell.first) // (CELL_WORDS * WORD), Variable(0), Variable(0)

        def begin(kept: Lanes | int, *held: Lanes) -> None:
            made.set(unit.call("oar_blank_tuple", cell.type, count))
            drop_if(unit, made.get().eq(0), *held)
            with for_(0, kept) as position:
                items_of_tuple(unit, made.get())[position] = owned(Pointer.at(before.get())[position])

        with when(earlier.ne(0)), when(has_type(cell, earlier)), when(Sized(earlier).length.eq(count)):
            before.set(items_of_tuple(unit, earlier).address)
        with when(before.get().eq(0)):
            begin(0)
        with for_(0, count) as position:
            old = Variable(0)
            with when(before.get().ne(0)):
                old.set(Pointer.at(before.get())[position])
            item = _give(unit, twins, Cell(cell.first + position * (CELL_WORDS * WORD)), row, old.get())
            drop_if(unit, item.eq(0), made.get())
            with when(made.get().eq(0) & item.ne(old.get())):
                begin(position, item)
            with when(made.get().eq(0)):
                drop(unit, item)
            with when(made.get().ne(0)):
                items_of_tuple(unit, made.get())[position] = item
        return_if(made.get().ne(0), made.get())
        return owned(earlier)

    @functools.partial(out_of_line, unit)
    def blank_tuple(kind: Lanes, count: Lanes) -> Lanes:
        with when(kind.eq(unit.address_of("PyTuple_Type"))):
            leave(unit.call("PyTuple_New", count))
        return_if((made := unit.call_address(Type(kind).allocate, kind, count)).eq(0))
        with for_(3, Type(unit.address_of("PyTuple_Type")).basic_size // WORD) as position:
            Pointer.at(made)[position] = -1  # From Python 3.14, a hash that has not been computed.
        return made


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
            Pointer.at(items)[position] = made = _give(
                unit, twins, cell, first + position * size, earlier.get()
            )
            return_if(made.eq(0), 1)

    @function
    def listed(address: Lanes, shape: Lanes, handle: Lanes, most: Lanes, seen: Lanes) -> Lanes:
        """A new list of the values of at most that many rows."""
        _require_layout(unit, Twins(address), handle, Shape(shape).code)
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
        twins, parts = Twins(address), stack(_REWRITE_WORDS)
        twin = twins.twin(number)
        with when(twins.rewrites.eq(0)):
            twins.rewrites = unit.call("PyList_New", 0)
        entry = unit.call("PyTuple_New", _REWRITE_WORDS)
        shape = unit.call("PyLong_FromLongLong", twin.shape)
        with when(twins.rewrites.eq(0) | entry.eq(0) | shape.eq(0)):
            for made in (entry, shape, items, values):
                unit.call("Py_DecRef", made)
            leave(1)
        for position, part in enumerate((shape, twin.object, twin.items, twin.values, items, values)):
            parts[position] = part
        with for_(0, _REWRITE_WORDS) as at:
            items_of_tuple(unit, entry)[at] = owned(select(parts[at].eq(0), _none(unit), parts[at]))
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
            _replace(unit, twins.twin(number).place("items"), kept)
        for field in ("length", "items", "allocated"):
            ours, theirs = made.place(field), target.place(field)
            ours[0], theirs[0] = theirs[0], ours[0]
        drop(unit, made.address)

    def fields_with_lists(twins: Twins, shape: Shape, handle: Lanes, failure: int) -> Lanes:
        holder = Variable(handle)
        with when(shape.inner_code.ne(0)):
            holder.set(Pointer.at(HeapObject(handle).fields + shape.inner_offset)[0])
            _require_layout(unit, twins, holder.get(), shape.inner_code, failure)
        return HeapObject(holder.get()).fields

    @function
    def blank_collection(address: Lanes, shape_address: Lanes, handle: Lanes) -> Lanes:
        twins, shape, fields = Twins(address), Shape(shape_address), HeapObject(handle).fields
        with when(shape.is_shareable.ne(0)):
            _require_layout(
                unit, twins, items := Pointer.at(fields + shape.keys_offset)[0], Shape(shape.keys).code
            )
            leave(unit.call("PyTuple_New", Vector(items).length))
        with when(shape.extra.eq(0)):
            leave(unit.call("PyObject_CallNoArgs", shape.make))
        return_if((extra := _give(unit, twins, Cell(shape.extra), fields, 0)).eq(0))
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
        _require_layout(unit, twins, handles[0], Shape(shape.keys).code)
        count.set(Vector(handles[0]).length)
        with when(shape.entries.ne(0)):
            _require_layout(unit, twins, handles[1], Shape(shape.entries).code)
            count.set(lesser(count.get(), Vector(handles[1]).length))
        rows = Shape(select(is_for_values.ne(0), shape.entries, shape.keys))
        vector, marks, marked = Vector(select(is_for_values.ne(0), *handles[::-1])), Variable(0), Variable(0)
        with when(shape.hashes.ne(0)), when((hashes := Pointer.at(fields + shape.hashes_offset)[0]).ne(0)):
            _require_layout(unit, twins, hashes, Shape(shape.hashes).code)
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
                item = _give(unit, twins, Cell(rows.item), vector.first + position * rows.size, earlier.get())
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


def _define_records(unit: Unit) -> None:
    function = functools.partial(out_of_line, unit)

    @function
    def blank_record(address: Lanes, shape_address: Lanes, handle: Lanes) -> Lanes:
        shape = Shape(shape_address)
        with when(shape.make.ne(0)):
            leave(unit.call("PyObject_CallNoArgs", shape.make))
        new = Type(unit.address_of("PyBaseObject_Type")).new
        return unit.call_address(new, shape.type, Release(Twins(address).release).no_arguments, 0)

    @function
    def renew_member(address: Lanes, at: Lanes, number: Lanes, is_new: Lanes) -> None:
        """Returns 1 if it raised."""
        twins, member, seen = Twins(address), Member(at), Variable(0)
        twin = twins.twin(number)
        owner, shape = twin.object, Shape(twin.shape)
        with when(member.seen.ne(0)):
            seen.set(twin.words[member.seen])
        made = Variable(_give(unit, twins, Cell(member.cell), HeapObject(twin.handle).fields, seen.get()))
        with when(is_new.eq(0)):
            made.set(unit.call("oar_settle", address, made.get()))
        return_if(made.get().eq(0), 1)
        drop_if(unit, member.seen.eq(0) | made.get().eq(seen.get()), made.get())
        with when(is_new.eq(0)):
            is_ours = Variable(0)
            with when(Object(owner).type.eq(shape.type)):
                is_ours.set(Attributes(unit, shape, owner).get(member).eq(seen.get()).astype(INT64))
            with when(is_ours.get().eq(0)):
                drop(unit, made.get())
                leave(unit.call("oar_note_conflict", address, member.conflict))
        with when(unit.call("oar_set_member", shape.address, at, owner, made.get()).ne(0)):
            drop(unit, made.get())
            leave(1)
        _replace(unit, twins.twin(number).words + member.seen, made.get())

    def try_in_place(twins: Twins, member: Member, seen: Lanes, row: Lanes, attributes: Attributes) -> Lanes:
        """Whether a float is up to date, if need be by a new payload for the object that only its twin shares."""
        cell, is_done = Cell(member.cell), Variable(0)
        with when(cell.kind.eq(FLOAT) & seen.ne(0)):
            value, number = Pointer.at(row + cell.offset)[0], Object(seen)
            is_done.set(value.eq(number.payload).astype(INT64))
            with when(is_done.get().eq(0) & number.references.eq(2)), when(attributes.get(member).eq(seen)):
                is_done.set(1)
                with when((entries := Dict(attributes.entries.get())).address.ne(0) & member.slot.eq(0)):
                    release = Release(twins.release)
                    is_done.set((entries.tag & release.watcher_bits).eq(0).astype(INT64))
                    entries.tag += release.version_step
                number.payload = select(is_done.get().ne(0), value, number.payload)
        return is_done.get().ne(0)

    @function
    def add_members(address: Lanes, shape_address: Lanes, number: Lanes, is_new: Lanes) -> None:
        """Set those that may be absent and that the object lacks, in the order in which the program set them."""
        twins, shape = Twins(address), Shape(shape_address)
        row, last, chosen = HeapObject(twins.twin(number).handle).fields, Variable(0), Variable(1)
        with while_(lambda: chosen.get().ne(0)):
            least = Variable(2**63 - 1)
            chosen.set(0)
            with for_(shape.first, shape.end, MEMBER_WORDS * WORD) as at:
                with when((member := Member(at)).rank_offset.ne(NONE) & member.seen.ne(0)):
                    rank, is_absent = (
                        Pointer.at(row + member.rank_offset)[0],
                        twins.twin(number).words[member.seen].eq(0),
                    )
                    with when(is_absent & (rank > last.get()) & (rank < least.get())):
                        least.set(rank)
                        chosen.set(at)
            with when(chosen.get().ne(0)):
                return_if(renew_member(address, chosen.get(), number, is_new).ne(0), 1)
            last.set(least.get())

    @function
    def renew_record(address: Lanes, shape_address: Lanes, number: Lanes, is_new: Lanes) -> None:
        twins, shape, lacks_some = Twins(address), Shape(shape_address), Variable(0)
        owner, row = twins.twin(number).object, HeapObject(twins.twin(number).handle).fields
        with when(seldom(Object(owner).type.ne(shape.type))):
            leave(unit.call("oar_note_conflict", address, shape.conflict))
        attributes = Attributes(unit, shape, owner)
        with for_(shape.first, shape.end, MEMBER_WORDS * WORD) as at:
            member, seen = Member(at), Variable(0)
            is_due = Variable((member.seen.ne(0) | twins.is_last.eq(0)).astype(INT64))
            with when(member.seen.ne(0)):
                seen.set(twins.twin(number).words[member.seen])
            with when(seldom(member.rank_offset.ne(NONE))):
                is_present = Pointer.at(row + member.rank_offset)[0].ne(0)
                is_added = is_present & member.seen.ne(0) & seen.get().eq(0)
                lacks_some.set(lacks_some.get() | is_added.astype(INT64))
                is_due.set(is_due.get() & (is_present & ~is_added).astype(INT64))
            with when(is_due.get().ne(0)), when(~try_in_place(twins, member, seen.get(), row, attributes)):
                return_if(renew_member(address, at, number, is_new).ne(0), 1)
                attributes.locate()
        with when(seldom(lacks_some.get().ne(0))):
            leave(add_members(address, shape_address, number, is_new))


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
        with when(is_old := seen_keys.ne(_none(unit))):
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
                    "PyObject_Vectorcall", shape.rewrite, (entry + 1).address, _REWRITE_WORDS - 1, 0
                )
                status.set(verdict.eq(0).astype(INT64))
                unit.call("Py_DecRef", verdict)
                with when(verdict.eq(unit.address_of("_Py_FalseStruct"))):
                    unit.call("oar_note_conflict", address, shape.conflict)
            with when(status.get().ne(0)):
                unit.call("oar_note_error", address)
        drop(unit, entries)


def _define_entry_points(unit: Unit) -> None:
    function = functools.partial(out_of_line, unit)

    def renew(twins: Twins, number: Lanes) -> None:
        shape = Shape(twins.twin(number).shape)
        with when(seldom(unit.call_address(shape.renew, twins.address, shape.address, number, 0).ne(0))):
            unit.call("oar_note_error", twins.address)
        with when(seldom(twins.rewrites.ne(0))):
            twins.settled_rewrites = Sized(twins.rewrites).length

    def raise_noted(error: Pointer, result: Lanes) -> Lanes:
        """Gives `result`, unless there is an exception in the three words at `error`."""
        with when(error[0].ne(0)):
            unit.call("Py_DecRef", result)
            unit.call("PyErr_Restore", error[0], error[1], error[2], returns=None)
        given = select(error[0].ne(0), 0, result)
        error[0] = 0
        return given

    @function
    def from_heap(frame: Lanes, shape: Lanes, handle: Lanes) -> Lanes:
        """While the program runs, this also writes its changes so far to all that the object leads to."""
        twins = Twins(Frame(frame).twins)
        twins.walk -= 1
        with uncollected(unit):
            made = unit.call(
                "oar_settle", twins.address, unit.call("oar_object_of", twins.address, shape, handle)
            )
            with when(made.eq(0)):
                unit.call("oar_note_error", twins.address)
            with while_(lambda: twins.stale.ne(BOTTOM)):
                renew(twins, twins.pop("stale"))
        unit.call("oar_rewrite_containers", twins.address)
        return raise_noted(twins.place("error"), made)

    @function
    def from_text(frame: Lanes, shape: Lanes, handle: Lanes, start: Lanes, length: Lanes) -> Lanes:
        return unit.call("oar_text_of", Frame(frame).twins, shape, handle, start, length)

    @function
    def box_from_heap(frame: Lanes, words: Lanes, shape: Lanes, unused: Lanes) -> Lanes:
        return from_heap(frame, shape, Pointer.at(words)[0])

    @function
    def box_from_text(frame: Lanes, words: Lanes, shape: Lanes, bounds: Lanes) -> Lanes:
        """At `bounds`, the start and the length are each a word's position from `words`, and then what to add to it.

        For a constant the position is 0, and the handle there is left out.
        """
        given, table = Pointer.at(words), Pointer.at(bounds)
        start, length = (select(table[k].eq(0), 0, given[table[k]]) + table[k + 1] for k in (0, 2))
        return from_text(frame, shape, given[0], start, length)

    @function
    def write_twins(address: Lanes) -> None:
        """Write back the changes of a call that has ended. An exception of this waits for `end_twins`."""
        twins, pending, at = Twins(address), stack(3), Variable(FIRST_TWIN)
        twins.is_last, end = 1, twins.used
        unit.call("PyErr_Fetch", *((pending + k).address for k in range(3)), returns=None)
        with uncollected(unit), while_(lambda: at.get() < end):
            shape = Shape(twins.twin(at.get()).shape)
            with when(shape.is_written.ne(0)):
                renew(twins, at.get())
            at.set(at.get() + shape.twin_words)
        unit.call("oar_rewrite_containers", address)
        for k in range(3):
            twins.place("last_error")[k] = twins.place("error")[k]
        twins.error = 0
        unit.call("PyErr_Restore", pending[0], pending[1], pending[2], returns=None)

    @function
    def end_twins(frame: Lanes, result: Lanes) -> Lanes:
        """Gives the call's `result`, unless the write-back has raised."""
        twins = Twins(Frame(frame).twins)
        unit.call("oar_forget_twins", twins.address, FIRST_TWIN, 0)
        Frame(frame).twins = 0
        return raise_noted(twins.place("last_error"), result)

    @function
    def box_frame(frame: Lanes, words: Lanes, unused: Lanes, spare: Lanes) -> Lanes:
        """Its address, with which Python can call `from_heap` and `from_text`."""
        return unit.call("PyLong_FromLongLong", frame)
