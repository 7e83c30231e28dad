"""Puts Python values on the heap.

`take_<cell>(twins, cell, value, row, sole)` puts a value into a record or a row, and `fill_<shape>(twins, shape, number)`
gives a twin's handle its contents. Each returns `FITS`, `MISFIT`, or `FAILED` with an exception set.

An object whose reference count is `sole` can be reached in no other way, and so is not looked up. A `sole` of 0 says
that the value's holder may itself be reached again.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from oarlock_dialect.lanes import Lanes, lesser, seldom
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
from oarlock_transforms.native.core.frame import Frame
from oarlock_transforms.native.core.heap_objects import (
    VECTOR,
    kind_in,
)
from oarlock_transforms.native.cpython.converting.tables import (
    CELL_WORDS,
    FLOAT,
    INT,
    NONE,
    OPTIONAL,
    REFERENCE,
    SHAPE_WORDS,
    Cell,
    Release,
    Shape,
)
from oarlock_transforms.native.cpython.converting.twins import (
    TWIN_WORDS,
    Twins,
    no_memory_if,
    out_of_line,
    set_origin,
)
from oarlock_transforms.native.cpython.converting.values import (
    Sized,
    has_type,
    items_of_tuple,
    small_int,
)
from oarlock_transforms.native.cpython.objects import (
    ALIGNED,
    PY_EQ,
    Descriptor,
    NumpyArray,
    Object,
    drop,
    owned,
)
from oarlock_transforms.target import Target

FAILED, MISFIT, FITS = -1, 0, 1


def unless_fits(status: Lanes) -> None:
    return_if(seldom(status < FITS), status)


def is_sole(found: Lanes, sole: Lanes) -> Lanes:
    return Object(found).references.astype(INT64).eq(sole)


def copy_int(unit: Unit, is_tagged: Lanes, found: Lanes, place: Lanes) -> None:
    is_small, value = small_int(found, is_tagged)
    Pointer.at(place)[0] = value
    with when(seldom(~is_small)):
        return_if(unit.call("oar_take_large_int", found, place).eq(MISFIT), MISFIT)


def take_value(
    unit: Unit, twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Integer, expects_links: bool = False
) -> None:
    """Returns from the function unless the value fits. If it `expects_links`, references need no indirect call."""
    kind = cell.kind
    with when(is_number := kind.eq(FLOAT) | kind.eq(INT)):
        return_if(seldom(Object(found).type.ne(cell.type)), MISFIT)
        with when(kind.eq(FLOAT)):
            Pointer.at(row + cell.offset)[0] = Object(found).payload
        with when(kind.eq(INT)):
            copy_int(unit, Release(twins.release).has_tagged_ints, found, row + cell.offset)
    is_link = kind >= REFERENCE if expects_links else is_number
    if expects_links:
        with when(is_link):
            is_none = kind.eq(OPTIONAL) & found.eq(unit.address_of("_Py_NoneStruct"))
            with when(kind.eq(OPTIONAL)):
                Pointer.at(row + cell.offset)[0] = cell.size ^ is_none.astype(INT64)
            with when(~is_none):
                unless_fits(handle := unit.call("oar_reach", twins.address, cell.shape, found, sole))
                Pointer.at(row + cell.operand)[0] = handle
    with when(~is_number & ~is_link):
        unless_fits(unit.call_address(cell.take, twins.address, cell.address, found, row, sole))


def take_items(unit: Unit, twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
    """Those of a tuple."""
    first, end = cell.first, cell.end
    return_if(seldom((Sized(found).length * (CELL_WORDS * WORD)).ne(end - first)), MISFIT)
    item, inner = Variable(items_of_tuple(unit, found).address), is_sole(found, sole).astype(INT64)
    with for_(first, end, CELL_WORDS * WORD) as part:
        take_value(unit, twins, Cell(part), Pointer.at(item.get())[0], row, inner)
        item.set(item.get() + WORD)


def variant_for(twins: Twins, shape: Lanes, found: Lanes) -> Shape:
    """Returns `MISFIT` from the function if the shape has none for the object's class."""
    variant = Variable(shape)
    with while_(lambda: seldom(Shape(variant.get()).type.ne(Object(found).type))):
        with when(Shape(variant.get()).type.eq(0)):
            twins.stranger = Object(found).type
        variant.set(Shape(variant.get()).variant)
        return_if(variant.get().eq(0), MISFIT)
    return Shape(variant.get())


def define(unit: Unit, target: Target) -> None:
    _define_identity(unit)
    _define_cells(unit)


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
        twins = Twins(address)
        shape, handle = variant_for(twins, first_shape, found), Variable(0)
        with when(~is_sole(found, sole)):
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
        unless_fits(unit.call_address(shape.fill, address, shape.address, number))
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
        unless_fits(status)

    @taker
    def reference(twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
        unless_fits(handle := unit.call("oar_reach", twins.address, cell.shape, found, sole))
        Pointer.at(row + cell.offset)[0] = handle

    @taker
    def tuple_(twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
        with when(~has_type(cell, found)):
            with when(cell.others.ne(0)):
                twins.stranger = Object(found).type
            leave(MISFIT)
        take_items(unit, twins, cell, found, row, sole)

    @taker
    def number(twins: Twins, cell: Cell, found: Lanes, row: Lanes, sole: Lanes) -> None:
        take_value(unit, twins, cell, found, row, sole)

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
        unless_fits(unit.call("oar_take_reference", twins.address, cell.address, found, row, sole))
