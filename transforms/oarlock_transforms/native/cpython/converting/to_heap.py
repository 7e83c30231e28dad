"""Converts the objects that a call's inputs lead to.

`take_<cell>(twins, cell, value, row, sole)` puts a value into a record or a row, and `fill_<shape>(twins, shape, number)`
gives a twin's handle its contents. Each returns `FITS`, `MISFIT`, or `FAILED` with an exception set.

An object whose reference count is `sole` can be reached in no other way, and so is not looked up. A `sole` of 0 says
that the value's holder may itself be reached again.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from oarlock_dialect.lanes import Lanes, greater, instruction, lesser, seldom, select
from oarlock_dialect.types import INT32, INT64, UINT8
from oarlock_transforms.native.core.builder import (
    WORD,
    Integer,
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
from oarlock_transforms.native.core.heap_objects import (
    RECORD,
    VECTOR,
    HeapObject,
    Vector,
    kind_in,
    layout_code,
)
from oarlock_transforms.native.cpython.converting.members import Attributes
from oarlock_transforms.native.cpython.converting.tables import (
    CELL_WORDS,
    EMPTY_VECTOR_WORDS,
    FLOAT,
    INT,
    MEMBER_WORDS,
    NONE,
    REFERENCE,
    SHAPE_WORDS,
    TUPLE,
    Cell,
    EmptyVector,
    Member,
    Release,
    Shape,
)
from oarlock_transforms.native.cpython.converting.twins import (
    BOTTOM,
    FIRST_TWIN,
    TWIN_WORDS,
    Twins,
    no_memory_if,
    out_of_line,
    set_origin,
)
from oarlock_transforms.native.cpython.converting.values import (
    BYTES_OFFSET,
    TEXT_PREFIX,
    Sized,
    has_type,
    items_of_list,
    items_of_tuple,
    small_int,
    uncollected,
)
from oarlock_transforms.native.cpython.guards import define_step
from oarlock_transforms.native.cpython.objects import (
    ALIGNED,
    PY_EQ,
    WRITEABLE,
    Descriptor,
    Dict,
    DictKeys,
    NumpyArray,
    Object,
    Type,
    drop,
    owned,
)
from oarlock_transforms.target import Target

FAILED, MISFIT, FITS = -1, 0, 1
_LEAST_POOL, _LARGEST_POOL = 256, 64 << 10
_WIDENED_AT_ONCE = 8
"""The characters of a str are aligned to a word, so all of the word that has its last can be read."""
_COMPACT_ASCII = 0x60
_MANAGED_DICT, _MANAGED_DICT_AT = 1 << 4, -3 * WORD


def define(unit: Unit, target: Target) -> None:
    _define_identity(unit)
    _define_cells(unit)
    _define_texts(unit)
    _define_shapes(unit)
    _define_step(unit)


def _unless_fits(status: Lanes) -> None:
    return_if(seldom(status < FITS), status)


def _is_sole(found: Lanes, sole: Lanes) -> Lanes:
    return Object(found).references.astype(INT64).eq(sole)


def _copy_int(unit: Unit, is_tagged: Lanes, found: Lanes, place: Lanes) -> None:
    is_small, value = small_int(found, is_tagged)
    Pointer.at(place)[0] = value
    with when(seldom(~is_small)):
        return_if(unit.call("oar_take_large_int", found, place).eq(MISFIT), MISFIT)


def _take(unit: Unit, twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Integer) -> None:
    """Returns from the function unless the value fits."""
    kind = cell.kind
    with when(is_number := kind.eq(FLOAT) | kind.eq(INT)):
        return_if(seldom(Object(found).type.ne(cell.type)), MISFIT)
        with when(kind.eq(FLOAT)):
            Pointer.at(row + cell.offset)[0] = Object(found).payload
        with when(kind.eq(INT)):
            _copy_int(unit, Release(twins.release).has_tagged_ints, found, row + cell.offset)
    with when(~is_number):
        _unless_fits(unit.call_address(cell.take, twins.address, cell.address, found, row, sole))


def _take_items(unit: Unit, twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
    """Those of a tuple."""
    first, end = cell.first, cell.end
    return_if(seldom((Sized(found).length * (CELL_WORDS * WORD)).ne(end - first)), MISFIT)
    item, inner = Variable(items_of_tuple(unit, found).address), _is_sole(found, sole).astype(INT64)
    with for_(first, end, CELL_WORDS * WORD) as part:
        _take(unit, twins, Cell(part), Pointer.at(item.get())[0], row, inner)
        item.set(item.get() + WORD)


def _define_identity(unit: Unit) -> None:
    function = functools.partial(out_of_line, unit)

    @function
    def look_up_twin(address: Lanes, found: Lanes, shape_address: Lanes) -> Lanes:
        """The object's handle, if it has one under this shape. Otherwise `FITS`, and it must be the next twin."""
        twins, shape = Twins(address), Shape(shape_address)
        with when(seldom(twins.slots_left.eq(0))):
            return_if(unit.call("oar_widen_slots", address).ne(0), FAILED)
        position = Variable(twins.first_slot(found))
        with while_(lambda: twins.slot(position.get())[0].ne(0)):
            with when((slot := twins.slot(position.get()))[0].eq(found)):
                twin = twins.twin(slot[1])
                other = Shape(twin.shape)
                return_if(other.number.eq(shape.number), twin.handle)
                return_if((other.is_shareable & shape.is_shareable).eq(0), MISFIT)
            position.set(position.get() + 1 & twins.slot_count - 1)
        slot = twins.slot(position.get())
        slot[0], slot[1] = found, twins.used
        twins.slots_left -= 1
        return word(FITS)

    @function
    def set_apart(address: Lanes, found: Lanes) -> Lanes:
        """Keep an object off the heap. It is a `MISFIT` if it is there, or if it was set apart before."""
        twins, shape = Twins(address), Shape(unit.state("shape_apart", SHAPE_WORDS).address)
        shape.number, shape.twin_words = NONE, TWIN_WORDS
        status = look_up_twin(address, found, shape.address)
        return_if(status.ne(FITS), lesser(status, MISFIT))
        twins.add(unit, found, word(0), shape, FAILED)
        return word(FITS)

    @function
    def reach(address: Lanes, first_shape: Lanes, found: Lanes, sole: Lanes) -> Lanes:
        """The object's handle, or `MISFIT` or `FAILED`. Unless it is a leaf, its contents come later."""
        twins, variant = Twins(address), Variable(first_shape)
        with while_(lambda: seldom(Shape(variant.get()).type.ne(Object(found).type))):
            with when(Shape(variant.get()).type.eq(0)):
                twins.stranger = Object(found).type
            variant.set(Shape(variant.get()).variant)
            return_if(variant.get().eq(0), MISFIT)
        shape, handle = Shape(variant.get()), Variable(0)
        with when(~_is_sole(found, sole)):
            known = look_up_twin(address, found, shape.address)
            return_if(known.ne(FITS), known)
        with when(is_vector := kind_in(shape.code).eq(VECTOR)):
            handle.set(unit.call("oar_heap_vector", twins.frame, shape.code, Sized(found).length))
        with when(~is_vector):
            handle.set(unit.call("oar_heap_record", twins.frame, shape.code))
        no_memory_if(unit, handle.get().eq(0), FAILED)
        set_origin(handle.get(), number := twins.add(unit, found, handle.get(), shape, FAILED))
        with when(shape.is_leaf.eq(0)):
            twins.push("unfilled", number)
            leave(handle.get())
        _unless_fits(unit.call_address(shape.fill, address, shape.address, number))
        return handle.get()


def _define_cells(unit: Unit) -> None:
    function = functools.partial(out_of_line, unit)

    def taker(body: Callable[[Twins, Cell, Lanes, Lanes, Lanes], None]) -> None:
        def take(twins: Lanes, cell: Lanes, found: Lanes, row: Lanes, sole: Lanes) -> int:
            body(Twins(twins), Cell(cell), found, row, sole)
            return FITS

        take.__name__ = f"take_{body.__name__.rstrip('_')}"
        function(take)

    @function
    def take_large_int(found: Lanes, place: Lanes) -> Lanes:
        overflow = stack(1, INT32)
        Pointer.at(place)[0] = unit.call("PyLong_AsLongLongAndOverflow", found, overflow.address)
        return overflow[0].eq(0).astype(INT64)

    @taker
    def never(twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
        return_if(found.ne(0), MISFIT)

    @taker
    def bool_(twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
        return_if(Object(found).type.ne(cell.type), MISFIT)
        Pointer.at(row + cell.offset, UINT8)[0] = found.eq(unit.address_of("_Py_TrueStruct"))

    @taker
    def payload(twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
        """A complex or a NumPy scalar."""
        return_if(~has_type(cell, found), MISFIT)
        unit.call("memcpy", row + cell.offset, found + 2 * WORD, cell.size)

    @taker
    def constant(twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
        """Another object of its type may do: by its payload if the cell has a size, or by `==`, or by a test."""
        expected, test = Pointer.at(Frame(twins.frame).registers)[cell.operand], cell.second_operand
        return_if(found.eq(expected), FITS)
        return_if(Object(found).type.ne(Object(expected).type) | cell.size.eq(0), MISFIT)
        with when(cell.size > 0):
            order = unit.call("memcmp", found + 2 * WORD, expected + 2 * WORD, cell.size, returns=INT32)
            leave(order.eq(0).astype(INT64))
        with when(test.eq(0)):
            leave(unit.call("PyObject_RichCompareBool", found, expected, PY_EQ, returns=INT32).astype(INT64))
        return_if((verdict := unit.call("PyObject_CallOneArg", test, found)).eq(0), FAILED)
        drop(unit, verdict)
        return_if(verdict.ne(unit.address_of("_Py_TrueStruct")), MISFIT)

    @taker
    def held(twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
        """For a cell that may run Python, during which another thread could free the value."""
        inner = Cell(cell.first)
        status = unit.call_address(inner.take, twins.address, inner.address, owned(found), row, 0)
        drop(unit, found)
        _unless_fits(status)

    @taker
    def reference(twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
        _unless_fits(handle := unit.call("oar_reach", twins.address, cell.shape, found, sole))
        Pointer.at(row + cell.offset)[0] = handle

    @taker
    def tuple_(twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
        with when(~has_type(cell, found)):
            with when(cell.others.ne(0)):
                twins.stranger = Object(found).type
            leave(MISFIT)
        _take_items(unit, twins, cell, found, row, sole)

    @taker
    def number(twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
        _take(unit, twins, cell, found, row, sole)

    @taker
    def choice(twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
        tag = Variable(0)
        with for_(cell.first, cell.end, CELL_WORDS * WORD) as address:
            option = Cell(address)
            with when(option.type.eq(Object(found).type) | option.type.eq(0) | option.others.ne(0)):
                Pointer.at(row + cell.offset)[0] = tag.get()
                status = unit.call_address(option.take, twins.address, address, found, row, sole)
                return_if(status.ne(MISFIT), status)
            tag.set(tag.get() + 1)
        return_if(found.ne(0), MISFIT)

    @taker
    def array(twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
        """It is tested before it gets a twin, since the next option of a choice may be an array too."""
        given, shape = NumpyArray(found), Shape(cell.shape)
        return_if(given.type.ne(shape.type), MISFIT)
        dtype, wanted = Descriptor(given.descriptor), Descriptor(shape.item)
        differs = dtype.kind.ne(wanted.kind) | dtype.item_size.ne(wanted.item_size) | dtype.is_swapped
        return_if(differs | given.rank.ne(shape.size) | (given.flags & ALIGNED).eq(0), MISFIT)
        with for_(0, shape.size) as axis:
            expected, is_split = (
                Pointer.at(shape.first)[axis],
                (given.stride(axis) & wanted.item_size - 1).ne(0),
            )
            return_if(
                (expected >= 0) & expected.ne(given.size(axis)) | is_split & (given.size(axis) > 1), MISFIT
            )
        _unless_fits(unit.call("oar_take_reference", twins.address, cell.address, found, row, sole))


def _define_texts(unit: Unit) -> None:
    function = functools.partial(out_of_line, unit)

    @function
    def copy_text(twins: Lanes, shape: Lanes, found: Lanes, target: Lanes) -> Lanes:
        """It may write over `_WIDENED_AT_ONCE` more characters."""
        length = Sized(found).length
        with when(Shape(shape).size.eq(1)):
            unit.call("memcpy", target, found + BYTES_OFFSET, length)
            leave(FITS)
        with when((Pointer.at(found, UINT8)[4 * WORD] & _COMPACT_ASCII).ne(_COMPACT_ASCII)):
            leave(select(unit.call("PyUnicode_AsUCS4", found, target, length, 0).eq(0), word(FAILED), FITS))
        narrow = Pointer.at(found + Release(Twins(twins).release).ascii_offset, UINT8)
        with for_(0, length, _WIDENED_AT_ONCE) as at:
            (Pointer.at(target, np.uint32) + at).store((narrow + at).load(_WIDENED_AT_ONCE))
        return word(FITS)

    @function
    def new_pool(address: Lanes, shape_address: Lanes, needed: Lanes) -> None:
        """Returns 1 if it raised."""
        twins, shape = Twins(address), Shape(shape_address)
        size = greater(needed, lesser(greater(4 * twins.pool(shape)[1], _LEAST_POOL), _LARGEST_POOL))
        pool = unit.call("oar_heap_vector", twins.frame, shape.code, size // shape.size)
        no_memory_if(unit, pool.eq(0), 1)
        twins.pool(shape)[0], twins.pool(shape)[1] = pool, 0

    @function
    def take_text(address: Lanes, cell_address: Lanes, found: Lanes, row: Lanes, sole: Lanes) -> Lanes:
        """Texts share a few large vectors, so that each needs no object of its own."""
        twins, cell = Twins(address), Cell(cell_address)
        return_if(Object(found).type.ne(cell.type), MISFIT)
        shape, length = Shape(cell.shape), Sized(found).length
        size, pool, used = shape.size, twins.pool(shape), twins.pool(shape) + 1
        taken, room = TEXT_PREFIX + length * size, Variable(0)
        with when(pool[0].ne(0)):
            room.set(Vector(pool[0]).length * size - used[0])
        with when(seldom(room.get() < (needed := taken + _WIDENED_AT_ONCE * size))):
            return_if(new_pool(address, shape.address, needed).ne(0), FAILED)
        handle, at = pool[0], used[0]
        used[0], first, start = at + taken, Vector(handle).first + at, at + TEXT_PREFIX >> (size >> 1)
        twins.twin(number := twins.add(unit, found, handle, shape, FAILED)).mark = start
        Pointer.at(first).to_unaligned(INT32).store(number.astype(INT32))
        for offset, value in ((cell.offset, handle), (cell.operand, start), (cell.second_operand, length)):
            Pointer.at(row + offset)[0] = value
        return copy_text(address, shape.address, found, first + TEXT_PREFIX)

    @function
    def whole_text(address: Lanes, shape_address: Lanes, found: Lanes) -> Lanes:
        """The handle of an input, whose vector holds nothing else, or `MISFIT` or `FAILED`."""
        twins, shape = Twins(address), Shape(shape_address)
        return_if(Object(found).type.ne(shape.type), MISFIT)
        length = Sized(found).length
        vector = Vector(unit.call("oar_heap_vector", twins.frame, shape.code, length + _WIDENED_AT_ONCE))
        no_memory_if(unit, vector.address.eq(0), FAILED)
        vector.length = length
        set_origin(vector.address, twins.add(unit, found, vector.address, shape, FAILED))
        _unless_fits(copy_text(address, shape_address, found, vector.first))
        return vector.address


def _define_shapes(unit: Unit) -> None:
    function = functools.partial(out_of_line, unit)

    @function
    def fill_rows(address: Lanes, shape: Lanes, handle: Lanes, listed: Lanes, sole: Lanes) -> Lanes:
        """From the items of a list."""
        twins, cell, size, vector = Twins(address), Cell(Shape(shape).item), Shape(shape).size, Vector(handle)
        first, count, kind, offset = vector.first, vector.length, cell.type, cell.offset
        return_if(Sized(listed).length.ne(count), MISFIT)
        items, is_tagged = items_of_list(listed), Release(twins.release).has_tagged_ints

        def copy_float(found: Lanes, row: Lanes) -> None:
            Pointer.at(row + offset)[0] = Object(found).payload

        loops: dict[int, Callable[[Lanes, Lanes], None]] = {
            FLOAT: copy_float,
            INT: lambda found, row: _copy_int(unit, is_tagged, found, row + offset),
            TUPLE: lambda found, row: _take_items(unit, twins, cell, found, row, sole),
        }
        for cell_kind, copy in loops.items():
            with when(cell.kind.eq(cell_kind)):
                with for_(0, count) as position:
                    return_if(seldom(Object(found := items[position]).type.ne(kind)), MISFIT)
                    copy(found, first + position * size)
                leave(FITS)
        with when(cell.kind.eq(REFERENCE)):
            with for_(0, count) as position:
                _unless_fits(made := unit.call("oar_reach", address, cell.shape, items[position], sole))
                Pointer.at(first + position * size + offset)[0] = made
            leave(FITS)
        with for_(0, count) as position:
            return_if(Sized(listed).length.ne(count), MISFIT)  # The cell may have run Python.
            found, row = items_of_list(listed)[position], first + position * size
            _unless_fits(unit.call_address(cell.take, address, cell.address, found, row, sole))
        return word(FITS)

    @function
    def fill_list(address: Lanes, shape: Lanes, number: Lanes) -> Lanes:
        twins = Twins(address)
        twin = twins.twin(number)
        with when(Shape(shape).is_written.eq(0)):
            leave(fill_rows(address, shape, twin.handle, twin.object, 1))
        twin.items = seen = unit.call("PyList_GetSlice", twin.object, 0, Sized(twin.object).length)
        return_if(seen.eq(0), FAILED)
        return fill_rows(address, shape, twin.handle, seen, 2)

    @function
    def fill_record(address: Lanes, shape_address: Lanes, number: Lanes) -> Lanes:
        twins, shape, ranked = Twins(address), Shape(shape_address), Variable(0)
        owner, row = twins.twin(number).object, HeapObject(twins.twin(number).handle).fields
        attributes = Attributes(unit, shape, owner)
        with when((entries := attributes.entries.get()).ne(0) & entries.ne(owner)):
            return_if(~DictKeys(Dict(entries).keys).are_strings, MISFIT)
            with when(seldom(Object(entries).references > 1)):
                _unless_fits(unit.call("oar_set_apart", address, entries))
        with for_(shape.first, shape.end, MEMBER_WORDS * WORD) as at:
            found = attributes.get(member := Member(at))
            return_if(seldom(found.eq(0) & member.rank_offset.eq(NONE)), MISFIT)
            with when(found.ne(0)):
                with when(is_written := member.seen.ne(0)):
                    twins.twin(number).words[member.seen] = owned(found)
                _take(unit, twins, cell := Cell(member.cell), found, row, 1 + is_written.astype(INT64))
                with when(seldom(member.rank_offset.ne(NONE))):
                    ranked.set(ranked.get() + 1)
                    Pointer.at(row + member.rank_offset)[0] = Pointer.at(row + shape.count_offset)[0] = (
                        ranked.get()
                    )
                with when(seldom(cell.take.eq(unit.address_of("oar_take_held")))):
                    return_if(Object(owner).type.ne(shape.type), MISFIT)
                    attributes.locate()
        return word(FITS)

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

    @function
    def fill_part(address: Lanes, shape: Lanes, place: Lanes, listed: Lanes, sole: Lanes) -> Lanes:
        """Put a vector of the items of a list at `place`."""
        return_if(listed.eq(0), FAILED)
        made = unit.call("oar_heap_vector", Twins(address).frame, Shape(shape).code, Sized(listed).length)
        no_memory_if(unit, made.eq(0), FAILED)
        Pointer.at(place)[0] = made
        return fill_rows(address, shape, made, listed, sole)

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
        with when(shape.entries.eq(0)):
            twin.items = unit.call("PySequence_List", found)
        with when(shape.entries.ne(0)):
            twin.items = unit.call("PyMapping_Keys", found)
            return_if(twin.items.eq(0), FAILED)
            twin.values = values = unit.call("PyMapping_Values", found)
            _unless_fits(fill_part(address, shape.entries, inner.get() + shape.entries_offset, values, sole))
            return_if(Sized(values).length.ne(Sized(twins.twin(number).items).length), MISFIT)
        return_if((keys := twins.twin(number).items).eq(0), FAILED)
        with when(shape.keys.ne(0)):
            _unless_fits(fill_part(address, shape.keys, inner.get() + shape.keys_offset, keys, sole))
        return_if((cell := Cell(shape.extra)).address.eq(0), FITS)
        return_if((extra := unit.call("PyObject_GetAttr", found, shape.extra_name)).eq(0), FAILED)
        status = unit.call_address(cell.take, address, cell.address, extra, outer, 0)
        drop(unit, extra)
        return status


def _define_step(unit: Unit) -> None:
    function = functools.partial(out_of_line, unit)

    def own_dict(found: Lanes) -> Lanes:
        """That of an instance that has built it, or 0. A module's may be converted as a namespace."""
        kind, held = Type(Object(found).type), Variable(0)
        offset = select((kind.flags & _MANAGED_DICT).ne(0), _MANAGED_DICT_AT, greater(kind.dict_offset, 0))
        with when(offset.ne(0) & kind.address.ne(unit.address_of("PyModule_Type"))):
            held.set(Pointer.at(found + offset)[0])
        return select((held.get() & 1).eq(0), held.get(), 0)

    @function
    def convert_inputs(address: Lanes, inputs: Lanes, apart: Lanes, end: Lanes) -> Lanes:
        twins = Twins(address)
        frame = Frame(twins.frame)
        registers = Pointer.at(frame.registers)
        with for_(apart, end, WORD) as at:
            found = registers[Pointer.at(at)[0]]
            return_if(unit.call("oar_set_apart", address, found).eq(FAILED), FAILED)
            with when((entries := own_dict(found)).ne(0)):
                return_if(unit.call("oar_set_apart", address, entries).eq(FAILED), FAILED)
        with for_(inputs, apart, 3 * WORD) as at:  # An argument may be borrowed from what another leads to.
            owned(registers[Pointer.at(at)[0]])
        status = Variable(FITS)
        with for_(inputs, apart, 3 * WORD) as at, when(status.get() >= FITS):
            given = Pointer.at(at)
            found, shape = registers[given[0]], Shape(given[1])
            with when(shape.fill.eq(0)):
                status.set(unit.call("oar_whole_text", address, shape.address, found))
            with when(shape.fill.ne(0)):
                status.set(unit.call("oar_reach", address, shape.address, found, 0))
            Pointer.at(frame.inputs)[given[2]] = status.get()
        with while_(lambda: twins.unfilled.ne(BOTTOM) & (status.get() >= FITS)):
            shape = Shape(twins.twin(number := twins.pop("unfilled")).shape)
            status.set(unit.call_address(shape.fill, address, shape.address, number))
        with for_(inputs, apart, 3 * WORD) as at:
            drop(unit, registers[Pointer.at(at)[0]])
        twins.lasting = twins.settled = twins.used
        return status.get()

    @functools.partial(define_step, unit)
    def convert(frame: Frame, release: Lanes, inputs: Lanes, apart: Lanes, end: Lanes, admit: Lanes) -> None:
        """Each of the `inputs` is a register, a shape and a position. The registers that stay `apart` follow them.

        In a loaded program, `admit` takes a class, and says whether some shape has now learnt of it.
        """
        status = Variable(MISFIT)
        with while_(lambda: status.get().eq(MISFIT)):
            twins = Twins(unit.call("oar_begin_twins", frame.address, release))
            return_if(twins.address.eq(0))
            with uncollected(unit):
                status.set(convert_inputs(twins.address, inputs, apart, end))
            return_if(status.get().eq(FAILED))
            with when(status.get().eq(MISFIT)):
                return_if(admit.eq(0) | twins.stranger.eq(0))
                return_if((verdict := unit.call("PyObject_CallOneArg", admit, twins.stranger)).eq(0))
                drop(unit, verdict)
                return_if(verdict.ne(unit.address_of("_Py_TrueStruct")))
                unit.call("oar_forget_twins", twins.address, FIRST_TWIN, 0)
                frame.twins = 0
