"""Gives the handles of instances, containers and arrays their contents. `taking` explains the conventions."""

from __future__ import annotations

import functools
from collections.abc import Callable

from oarlock_dialect.lanes import Lanes, greater, instruction, lesser, seldom, select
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
    while_,
    word,
)
from oarlock_transforms.native.core.frame import PERMANENT, Block, Frame
from oarlock_transforms.native.core.heap_cells import CellClass, cell_bytes, class_of
from oarlock_transforms.native.core.heap_objects import (
    RECORD,
    HeapObject,
    Vector,
    layout_code,
    object_bytes,
)
from oarlock_transforms.native.cpython.converting.members import Column, dict_of
from oarlock_transforms.native.cpython.converting.tables import (
    EMPTY_VECTOR_WORDS,
    FLOAT,
    INT,
    MEMBER_WORDS,
    NONE,
    REFERENCE,
    TUPLE,
    Cell,
    EmptyVector,
    Member,
    Release,
    Shape,
)
from oarlock_transforms.native.cpython.converting.taking import (
    FAILED,
    FITS,
    MISFIT,
    copy_int,
    is_sole,
    take_items,
    take_value,
    unless_fits,
    variant_for,
)
from oarlock_transforms.native.cpython.converting.twins import (
    RUN_LENGTH,
    TWIN_WORDS,
    Twin,
    Twins,
    no_memory_if,
    out_of_line,
)
from oarlock_transforms.native.cpython.converting.values import (
    Sized,
)
from oarlock_transforms.native.cpython.objects import (
    WRITEABLE,
    Descriptor,
    Dict,
    DictKeys,
    List,
    NumpyArray,
    Object,
    drop,
    owned,
)
from oarlock_transforms.native.cpython.storage import instance_dict
from oarlock_transforms.target import Target

_SHORTEST_RUN, _AHEAD = 6, 12


def define(unit: Unit, target: Target) -> None:
    _define_records(unit)
    _define_shapes(unit)


def _item(items: Pointer, position: Lanes, count: Lanes, step: Lanes) -> Lanes:
    """It fetches a later one too, since Python's objects may lie anywhere."""
    Pointer.at(items[lesser(position + _AHEAD, count - 1) * step]).prefetch()
    return items[position * step]


def _define_records(unit: Unit) -> None:
    function = functools.partial(out_of_line, unit)

    def fill_numbers(
        twins: Twins, column: Column, member: Member, first: Lanes, end: Lanes, step: Lanes
    ) -> None:
        """It adds no twins, so they stay where they are."""
        cell, seen, is_tagged = Cell(member.cell), member.seen, Release(twins.release).has_tagged_ints
        kind, offset, is_float = cell.type, cell.offset, cell.kind.eq(FLOAT)
        with for_(twins.twin(first).address, twins.twin(end).address, step * WORD) as at:
            twin = Twin(at)
            found, place = column.get(twin.object), HeapObject(twin.handle).fields + offset
            return_if(seldom(found.eq(0)), MISFIT)
            return_if(seldom(Object(found).type.ne(kind)), MISFIT)
            with when(is_float):
                Pointer.at(place)[0] = Object(found).payload
            with when(~is_float):
                copy_int(unit, is_tagged, found, place)
            with when(seen.ne(0)):
                twin.words[seen] = owned(found)

    def fill_member(
        twins: Twins, shape: Shape, member: Member, number: Lanes, found: Lanes, row: Lanes
    ) -> None:
        """`found` is its value, or 0."""
        return_if(seldom(found.eq(0) & member.rank_offset.eq(NONE)), MISFIT)
        with when(found.ne(0)):
            with when(is_written := member.seen.ne(0)):
                twins.twin(number).words[member.seen] = owned(found)
            with when(seldom(member.rank_offset.ne(NONE))):
                ranked = Pointer.at(row + shape.count_offset)
                Pointer.at(row + member.rank_offset)[0] = ranked[0] = ranked[0] + 1
            take_value(unit, twins, Cell(member.cell), found, row, 1 + is_written.astype(INT64), True)

    def require_own_dict(twins: Twins, owner: Lanes, offset: Lanes) -> None:
        """One that something else refers to could be changed in two ways. Looking up other keys could run Python."""
        with when(offset.ne(NONE)), when((entries := dict_of(owner, offset)).ne(0)):
            return_if(~DictKeys(Dict(entries).keys).are_strings, MISFIT)
            with when(seldom(Object(entries).references > 1)):
                unless_fits(unit.call("oar_set_apart", twins.address, entries))

    def note_address(twin: Twin, offset: Lanes) -> None:
        with when(offset.ne(NONE)):
            Pointer.at(HeapObject(twin.handle).fields + offset)[0] = twin.object

    @function
    def take_attribute_order(shape_address: Lanes, owner: Lanes, row: Lanes) -> Lanes:
        """For a shape that `is_whole`. The members that an instance may lack get their ranks anew."""
        shape, cursor, fits = Shape(shape_address), stack(2), Variable(1)
        return_if(shape.dict_offset.eq(0), FITS)
        return_if((entries := instance_dict(unit, owner)).eq(0), FAILED)
        cursor[0], expected = 0, Variable(shape.first)

        def has_next() -> Lanes:
            return unit.call(
                "PyDict_Next", entries, cursor.address, (cursor + 1).address, 0, returns=INT32
            ).ne(0)

        with while_(has_next):
            # The first member that is still to come and has no rank must be this one. Without one, any may be.
            found, is_barred = Variable(0), Variable(0)
            with for_(shape.first, shape.end, MEMBER_WORDS * WORD) as at, when(Member(at).is_slot.eq(0)):
                is_this = unit.call("PyUnicode_Compare", cursor[1], Member(at).key, returns=INT32).eq(0)
                with when(is_this & is_barred.get().eq(0)):
                    found.set(at)
                with when(~is_this & (at >= expected.get()) & Member(at).rank_offset.eq(NONE)):
                    is_barred.set(1)
            with when(found.get().eq(0)):
                fits.set(0)
            with when(found.get().ne(0)):
                expected.set(greater(expected.get(), found.get() + 1))
                with when((offset := Member(found.get()).rank_offset).ne(NONE)):
                    ranked = Pointer.at(row + shape.count_offset)
                    Pointer.at(row + offset)[0] = ranked[0] = ranked[0] + 1
        drop(unit, entries)
        return select(fits.get().ne(0), word(FITS), MISFIT)

    @function
    def fill_records(address: Lanes, shape_address: Lanes, first: Lanes, end: Lanes) -> Lanes:
        """A run of twins, one member at a time, so that the loops have little to decide."""
        twins, shape = Twins(address), Shape(shape_address)
        step, dict_offset = shape.twin_words, shape.dict_offset
        with for_(first, end, step) as number:
            note_address(twins.twin(number), shape.address_offset)
            require_own_dict(twins, twins.twin(number).object, dict_offset)
        with for_(shape.first, shape.end, MEMBER_WORDS * WORD) as at:
            column = Column(unit, shape, member := Member(at))
            with when(is_number := member.is_number):
                fill_numbers(twins, column, member, first, end, step)
            with when(~is_number), for_(first, end, step) as number:
                twin = twins.twin(number)
                fill_member(
                    twins, shape, member, number, column.get(twin.object), HeapObject(twin.handle).fields
                )
        with when(shape.is_whole.ne(0)), for_(first, end, step) as number:
            twin = twins.twin(number)
            unless_fits(take_attribute_order(shape_address, twin.object, HeapObject(twin.handle).fields))
        return word(FITS)

    @function
    def fill_record(address: Lanes, shape_address: Lanes, number: Lanes) -> Lanes:
        twins, shape = Twins(address), Shape(shape_address)
        owner, row = twins.twin(number).object, HeapObject(twins.twin(number).handle).fields
        note_address(twins.twin(number), shape.address_offset)
        require_own_dict(twins, owner, shape.dict_offset)
        with for_(shape.first, shape.end, MEMBER_WORDS * WORD) as at:
            fill_member(twins, shape, Member(at), number, Column(unit, shape, Member(at)).get(owner), row)
        with when(shape.is_whole.ne(0)):
            unless_fits(take_attribute_order(shape_address, owner, row))
        return word(FITS)

    @function
    def reach_records(
        address: Lanes, rows: Lanes, handle: Lanes, items_address: Lanes, item_step: Lanes, sole: Lanes
    ) -> Lanes:
        """As `reach` for each of a list's items, until one has another class than the first. Gives 1 more than it did."""
        twins, items, cell, vector = (
            Twins(address),
            Pointer.at(items_address),
            Cell(Shape(rows).item),
            Vector(handle),
        )
        shape, count, done, is_alike = (
            variant_for(twins, cell.shape, items[0]),
            vector.length,
            Variable(0),
            Variable(1),
        )
        return_if(shape.is_tested_in_python.ne(0), 1)  # That could change the list.
        kind, code, step, size = shape.type, shape.code, shape.twin_words, Shape(rows).size
        places, record_bytes = vector.first + cell.offset, cell_bytes(class_of(object_bytes(code)))
        with while_(lambda: (done.get() < count) & is_alike.get().ne(0)):
            with when(twins.used + RUN_LENGTH * step > twins.room):
                return_if(
                    unit.call("oar_widen_twins", address, (count - done.get() + RUN_LENGTH) * step).ne(0),
                    FAILED,
                )
            most = lesser(count - done.get(), RUN_LENGTH)
            cells = CellClass(unit.call("oar_heap_zeroed_cells", twins.frame, code, most))
            no_memory_if(unit, cells.address.eq(0), FAILED)
            first, made = twins.used, Variable(cells.cursor)
            stop, table = done.get() + lesser(most, (cells.limit - cells.cursor) // record_bytes), twins.table
            unit.call("memset", table + first * WORD, 0, most * step * WORD)
            number = Variable(first)
            with while_(lambda: (done.get() < stop) & is_alike.get().ne(0)):
                found, known = _item(items, done.get(), count, item_step), Variable(FITS)
                is_alike.set(Object(found).type.eq(kind).astype(INT64))
                with when(is_alike.get().ne(0)):
                    with when(~is_sole(found, sole)):
                        twins.used = number.get()
                        known.set(unit.call("oar_look_up_twin", address, found, shape.address))
                        unless_fits(known.get())
                    with when(known.get().eq(FITS)):
                        twin = Twin(table + number.get() * WORD)
                        twin.object, twin.handle, twin.shape = owned(found), made.get(), shape.address
                        HeapObject(made.get()).header = code | number.get() << 32
                        known.set(made.get())
                        made.set(made.get() + record_bytes)
                        number.set(number.get() + step)
                    Pointer.at(places + done.get() * size)[0] = known.get()
                    done.set(done.get() + 1)
            twins.used, cells.cursor = number.get(), made.get()
            unless_fits(fill_records(address, shape.address, first, number.get()))
        return done.get() + 1


def _define_shapes(unit: Unit) -> None:
    function = functools.partial(out_of_line, unit)

    @function
    def fill_rows(
        address: Lanes, shape: Lanes, handle: Lanes, first_item: Lanes, step: Lanes, sole: Lanes
    ) -> Lanes:
        """From objects that are `step` words apart. If the shape runs Python, nothing else may reach their holder."""
        twins, cell, size, vector = Twins(address), Cell(Shape(shape).item), Shape(shape).size, Vector(handle)
        first, count, kind, offset = vector.first, vector.length, cell.type, cell.offset
        items, is_tagged = Pointer.at(first_item), Release(twins.release).has_tagged_ints
        Frame(twins.frame).converted_bytes += (count + 4) * greater(size, WORD)  # Its header counts too.

        def copy_float(found: Lanes, row: Lanes) -> None:
            Pointer.at(row + offset)[0] = Object(found).payload

        loops: dict[int, Callable[[Lanes, Lanes], None]] = {
            FLOAT: copy_float,
            INT: lambda found, row: copy_int(unit, is_tagged, found, row + offset),
            TUPLE: lambda found, row: take_items(unit, twins, cell, found, row, sole),
        }
        for cell_kind, copy in loops.items():
            with when(cell.kind.eq(cell_kind)):
                with for_(0, count) as position:
                    found = (
                        _item(items, position, count, step) if cell_kind == TUPLE else items[position * step]
                    )
                    return_if(seldom(Object(found).type.ne(kind)), MISFIT)
                    copy(found, first + position * size)
                leave(FITS)
        with when(cell.kind.eq(REFERENCE)):
            done = Variable(0)
            with when((count >= _SHORTEST_RUN) & Shape(cell.shape).is_record.ne(0)):
                done.set(unit.call("oar_reach_records", address, shape, handle, first_item, step, sole) - 1)
                unless_fits(done.get() + 1)
            with for_(done.get(), count) as position:
                unless_fits(
                    made := unit.call(
                        "oar_reach", address, cell.shape, _item(items, position, count, step), sole
                    )
                )
                Pointer.at(first + position * size + offset)[0] = made
            leave(FITS)
        with for_(0, count) as position:
            found, row = _item(items, position, count, step), first + position * size
            unless_fits(unit.call_address(cell.take, address, cell.address, found, row, sole))
        return word(FITS)

    @function
    def fill_list(address: Lanes, shape: Lanes, number: Lanes) -> Lanes:
        twins = Twins(address)
        twin = twins.twin(number)
        target, handle = List(twin.object), twin.handle
        return_if(seldom(target.length.ne(Vector(handle).length)), MISFIT)
        with when(Shape(shape).twin_words.eq(TWIN_WORDS)):
            leave(fill_rows(address, shape, handle, target.items, 1, 1))
        twin.items = seen = unit.call("PyList_GetSlice", target.address, 0, target.length)
        return_if(seen.eq(0), FAILED)
        return fill_rows(address, shape, handle, List(seen).items, 1, 2)

    @function
    def fill_array(address: Lanes, shape_address: Lanes, number: Lanes) -> Lanes:
        twins, shape = Twins(address), Shape(shape_address)
        twin, rank, item_size = twins.twin(number), shape.size, Descriptor(shape.item).item_size
        given, words = NumpyArray(twin.object), Pointer.at(HeapObject(twin.handle).fields)
        twin.mark = holder = unit.call("oar_heap_record", twins.frame, layout_code(RECORD, 0, 2 * WORD))
        no_memory_if(unit, holder.eq(0), FAILED)
        block = Block(HeapObject(holder).fields)
        block.count, block.owner = PERMANENT, given.address
        words[0], words[1], words[3] = block.address, given.data, (given.flags & WRITEABLE).ne(0)
        shift = instruction("math.cttz", item_size)
        with for_(0, rank) as axis:
            words[axis + 4], words[axis + rank + 4] = given.size(axis), given.stride(axis) >> shift
        return word(FITS)

    def new_rows(twins: Twins, shape: Lanes, place: Lanes, count: Lanes) -> Lanes:
        made = unit.call("oar_heap_vector", twins.frame, Shape(shape).code, count)
        no_memory_if(unit, made.eq(0), FAILED)
        Pointer.at(place)[0] = made
        return made

    @function
    def fill_part(address: Lanes, shape: Lanes, place: Lanes, listed: Lanes, sole: Lanes) -> Lanes:
        """Put a vector of the items of a list at `place`."""
        return_if(listed.eq(0), FAILED)
        made = new_rows(Twins(address), shape, place, Sized(listed).length)
        return fill_rows(address, shape, made, List(listed).items, 1, sole)

    @function
    def fill_in_place(address: Lanes, shape_address: Lanes, fields: Lanes, found: Lanes) -> Lanes:
        """The lists of a dict, straight from its entries."""
        shape, keys = Shape(shape_address), DictKeys(Dict(found).keys)
        for position, (rows, offset) in enumerate(
            ((shape.keys, shape.keys_offset), (shape.entries, shape.entries_offset))
        ):
            made = new_rows(Twins(address), rows, fields + offset, keys.count)
            unless_fits(
                fill_rows(address, rows, made, (keys.any_entry(0) + position).address, keys.entry_words, 1)
            )
        return word(FITS)

    @function
    def fill_collection(address: Lanes, shape_address: Lanes, number: Lanes) -> Lanes:
        twins, shape = Twins(address), Shape(shape_address)
        twin = twins.twin(number)
        found, outer = twin.object, HeapObject(twin.handle).fields
        inner, sole = Variable(outer), select(shape.is_shareable.ne(0), word(0), 2)
        with when(shape.inner_code.ne(0)):
            no_memory_if(
                unit, (made := unit.call("oar_heap_record", twins.frame, shape.inner_code)).eq(0), FAILED
            )
            Pointer.at(outer + shape.inner_offset)[0] = made
            inner.set(HeapObject(made).fields)
        with for_(shape.first, shape.end, EMPTY_VECTOR_WORDS * WORD) as at:
            empty = EmptyVector(at)
            no_memory_if(
                unit, (made := unit.call("oar_heap_vector", twins.frame, empty.code, 0)).eq(0), FAILED
            )
            Pointer.at(select(empty.is_inner.ne(0), inner.get(), outer) + empty.offset)[0] = made
        with when(shape.is_read_in_place.ne(0)):
            with when(Dict(found).values.eq(0) & DictKeys(Dict(found).keys).count.eq(Dict(found).length)):
                leave(fill_in_place(address, shape_address, inner.get(), found))
        with when(shape.entries.eq(0)):
            twin.items = unit.call("PySequence_List", found)
        with when(shape.entries.ne(0)):
            twin.items = unit.call("PyMapping_Keys", found)
            return_if(twin.items.eq(0), FAILED)
            twin.values = values = unit.call("PyMapping_Values", found)
            unless_fits(fill_part(address, shape.entries, inner.get() + shape.entries_offset, values, sole))
            return_if(Sized(values).length.ne(Sized(twins.twin(number).items).length), MISFIT)
        return_if((keys := twins.twin(number).items).eq(0), FAILED)
        with when(shape.keys.ne(0)):
            unless_fits(fill_part(address, shape.keys, inner.get() + shape.keys_offset, keys, sole))
        return_if((cell := Cell(shape.extra)).address.eq(0), FITS)
        return_if((extra := unit.call("PyObject_GetAttr", found, shape.extra_name)).eq(0), FAILED)
        status = unit.call_address(cell.take, address, cell.address, extra, outer, 0)
        drop(unit, extra)
        return status
