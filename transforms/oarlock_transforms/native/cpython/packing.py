"""Makes an array of a list, a tuple or a deque whose items are numbers of one type."""

from __future__ import annotations

from collections.abc import Callable

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.types import INT32, INT64, UINT8
from oarlock_transforms.native.core.builder import (
    WORD,
    Pointer,
    Unit,
    for_,
    leave,
    return_if,
    stack,
    when,
    word,
)
from oarlock_transforms.native.cpython.objects import Descriptor, List, NumpyArray, Object
from oarlock_transforms.target import Target


def define(unit: Unit, target: Target) -> None:
    @unit.function
    def copy_numbers(address: Lanes, kind: Lanes, data: Lanes, item_size: Lanes) -> Lanes:
        """Returns 0 at an item of another type, or at an `int` that does not fit. It runs no Python."""
        listed, overflow = List(address), stack(1, INT32)

        def each(copy: Callable[[Lanes, Lanes], None]) -> None:
            items = Pointer.at(listed.items)
            with for_(0, listed.length) as position:
                return_if(Object(item := items[position]).type.ne(kind))
                copy(position, item)

        def copy_int(position: Lanes, item: Lanes) -> None:
            Pointer.at(data)[position] = unit.call("PyLong_AsLongLongAndOverflow", item, overflow.address)
            return_if(overflow[0].ne(0))

        def copy_bool(position: Lanes, item: Lanes) -> None:
            Pointer.at(data, UINT8)[position] = item.eq(unit.address_of("_Py_TrueStruct"))

        def copy_word(position: Lanes, item: Lanes) -> None:
            Pointer.at(data, INT64)[position] = Object(item).payload

        def copy_bytes(position: Lanes, item: Lanes) -> None:
            unit.call("memmove", data + position * item_size, item + 2 * WORD, item_size)

        for test, copy in (
            (kind.eq(unit.address_of("PyLong_Type")), copy_int),
            (kind.eq(unit.address_of("PyBool_Type")), copy_bool),
            (item_size.eq(WORD), copy_word),
        ):
            with when(test):
                each(copy)
                leave(1)
        each(copy_bytes)
        return word(1)

    @unit.function
    def pack_list(address: Lanes, kind: Lanes, dtype: Lanes) -> Lanes:
        size = stack(1)
        size[0] = List(address).length
        unit.call("Py_IncRef", dtype)
        array_type = unit.address_of("PyArray_Type")
        made = unit.call("PyArray_NewFromDescr", array_type, dtype, 1, size.address, 0, 0, 0, 0)
        return_if(made.eq(0))
        with when(copy_numbers(address, kind, NumpyArray(made).data, Descriptor(dtype).item_size).eq(0)):
            unit.call("Py_DecRef", made)
            leave()
        return made

    @unit.function
    def pack(items: Lanes, kind: Lanes, dtype: Lanes) -> Lanes:
        """A new array, or 0, with an exception only if there is no memory or `items` cannot be listed."""
        with when(Object(items).type.eq(unit.address_of("PyList_Type"))):
            leave(pack_list(items, kind, dtype))
        return_if((listed := unit.call("PySequence_List", items)).eq(0))
        made = pack_list(listed, kind, dtype)
        unit.call("Py_DecRef", listed)
        return made
