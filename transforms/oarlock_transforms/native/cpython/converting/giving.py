"""Makes Python values of those on the heap.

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

from oarlock_dialect.lanes import Lanes, greater, seldom, select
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
from oarlock_transforms.native.cpython.converting.tables import (
    CELL_WORDS,
    Cell,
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
)
from oarlock_transforms.native.cpython.objects import List, Object, Type, drop, owned
from oarlock_transforms.target import Target

_LAST_ASCII, _LAST_CODE_POINT = 0x7F, 0x10FFFF


def fault_if(unit: Unit, twins: Twins, condition: Lanes, result: int = 0) -> None:
    with when(seldom(condition)):
        unit.call("oar_heap_fault", twins.frame)
        leave(result)


def require_layout(unit: Unit, twins: Twins, handle: Lanes, code: Lanes, result: int = 0) -> None:
    fault_if(unit, twins, handle.eq(0), result)
    fault_if(unit, twins, HeapObject(handle).code.ne(code), result)


def give_value(unit: Unit, twins: Twins, cell: Cell, row: Lanes, earlier: Integer) -> Lanes:
    return unit.call_address(cell.give, twins.address, cell.address, row, earlier)


def replace(unit: Unit, place: Pointer, value: Lanes) -> None:
    """Put a new reference where there is another, or 0."""
    old, place[0] = place[0], value
    with when(old.ne(0)):
        drop(unit, old)


def define(unit: Unit, target: Target) -> None:
    _define_objects(unit)
    _define_cells(unit)


def _define_objects(unit: Unit) -> None:
    function = functools.partial(out_of_line, unit)

    @function
    def object_of(address: Lanes, shape_address: Lanes, handle: Lanes) -> Lanes:
        """A new reference to the handle's twin, which is blank if it had none."""
        twins, shape = Twins(address), Shape(Shape(shape_address).made)
        require_layout(unit, twins, handle, shape.code)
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
    def blank_never(address: Lanes, shape: Lanes, handle: Lanes) -> Lanes:
        return unit.call("oar_heap_fault", Twins(address).frame)

    @function
    def blank_array(address: Lanes, shape_address: Lanes, handle: Lanes) -> Lanes:
        """While the program runs, it may yet reuse a block of its own."""
        twins, shape, box = Twins(address), Shape(shape_address), BoxedArray(handle)
        fault_if(unit, twins, box.block.eq(0))
        is_shared = twins.is_last.ne(0) | Block(box.block).owner.ne(0)
        boxer = select(is_shared, unit.address_of("oar_box_array"), unit.address_of("oar_box_copy"))
        return unit.call_address(boxer, twins.frame, box.fields, shape.item, shape.size)

    @function
    def text_of(address: Lanes, shape_address: Lanes, handle: Lanes, start: Lanes, length: Lanes) -> Lanes:
        """The very object that came in, if the view is all of one."""
        twins, shape, vector = Twins(address), Shape(shape_address), Vector(handle)
        size, first, number = shape.size, Variable(0), Variable(0)
        with when(length.ne(0)):
            require_layout(unit, twins, handle, shape.code)
            fault_if(unit, twins, (start < 0) | (length < 0) | (length > vector.length - start))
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
        fault_if(unit, twins, highest > _LAST_CODE_POINT)
        with when((highest > _LAST_ASCII) | (length <= 1)):
            leave(unit.call("PyUnicode_FromKindAndData", size, first.get(), length))
        return_if((made := unit.call("PyUnicode_New", length, _LAST_ASCII)).eq(0))
        narrow = Pointer.at(made + Release(twins.release).ascii_offset, UINT8)
        with for_(0, length) as at:
            narrow[at] = points[at]
        return made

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
        with when(earlier.ne(0) & cell.size.ne(0)):
            return_if(
                (status := unit.call("oar_take_constant", twins.address, cell.address, earlier, 0, 0)) < 0
            )
            with when(status > 0):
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
        return give_value(unit, twins, Cell(cell.first), row, earlier)

    @giver
    def choice(twins: Twins, cell: Cell, row: Lanes, earlier: Lanes) -> Lanes:
        tag, count = Pointer.at(row + cell.offset)[0], (cell.end - cell.first) // (CELL_WORDS * WORD)
        fault_if(unit, twins, tag.bitcast(UINT64) >= count.bitcast(UINT64))
        return give_value(unit, twins, Cell(cell.first + tag * (CELL_WORDS * WORD)), row, earlier)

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
            item = give_value(unit, twins, Cell(cell.first + position * (CELL_WORDS * WORD)), row, old.get())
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
