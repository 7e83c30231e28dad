"""The native form of the runtime's `edits`, for a container in which nothing that the call read has changed.

Each recipe takes the address of the runtime's function and of `ABSENT`, and the recipe for that function's arguments.
It leaves all other cases to that function, malformed arguments from a damaged file among them.
"""

from __future__ import annotations

from collections.abc import Callable

from oarlock_dialect.lanes import Lanes, lesser, select
from oarlock_dialect.types import INT32
from oarlock_transforms.native.core.builder import WORD, Pointer, Unit, for_, leave, return_if, when, word
from oarlock_transforms.native.cpython.objects import List, Object, drop, owned
from oarlock_transforms.target import Target

_FAILED, _DONE, _DECLINED = range(3)


def define(unit: Unit, target: Target) -> None:
    def part(parts: Lanes, position: Lanes | int) -> Lanes:
        return unit.call("PyTuple_GetItem", parts, position)

    def number(parts: Lanes, position: Lanes | int) -> Lanes:
        return unit.call("PyLong_AsLongLong", part(parts, position))

    def is_a(thing: Lanes, name: str) -> Lanes:
        return Object(thing).type.eq(unit.address_of(f"Py{name}_Type"))

    def must(name: str, *arguments: Lanes | int) -> None:
        return_if(unit.call(name, *arguments, returns=INT32) < 0, _FAILED)

    def decline_if(condition: Lanes) -> None:
        return_if(condition | unit.call("PyErr_Occurred").ne(0), _DECLINED)

    @unit.function
    def holds_seen(items: Lanes, seen: Lanes) -> Lanes:
        """`seen` is a copy of the whole list, or a tuple of positions and items."""
        with when(is_a(seen, "List")):
            return_if((now := List(unit.call("PySequence_List", items))).address.eq(0))
            size = lesser(now.length, List(seen).length) * WORD
            is_same = unit.call("memcmp", now.items, List(seen).items, size, returns=INT32).eq(0)
            drop(unit, now.address)
            leave(select(is_same, word(1), 0))
        with for_(0, unit.call("PyTuple_Size", seen), 2) as position:
            return_if((found := unit.call("PySequence_GetItem", items, number(seen, position))).eq(0))
            drop(unit, found)
            return_if(found.ne(part(seen, position + 1)))
        return word(1)

    @unit.function
    def edit_items(given: Lanes, absent: Lanes) -> Lanes:
        items, seen, front, back, stores = (part(given, position) for position in (0, 3, 6, 7, 8))
        size, first, last = (number(given, position) for position in (2, 4, 5))
        decline_if(unit.call("PyObject_Size", items).ne(size) | unit.call("PyList_Size", front).ne(0))
        decline_if(holds_seen(items, seen).eq(0) | ~is_a(stores, "List"))
        with for_(0, List(stores).length) as position:
            return_if((store := unit.call("PyList_GetItem", stores, position)).eq(0), _FAILED)
            return_if(part(store, 1).eq(0), _FAILED)
            must("PySequence_SetItem", items, number(store, 0), part(store, 1))
        with for_(0, last):
            must("PySequence_DelItem", items, -1)
        with when(is_list := is_a(items, "List")), when(first > 0):
            must("PyList_SetSlice", items, 0, first, 0)
        with for_(0, select(is_list, 0, first)):
            must("PySequence_DelItem", items, 0)
        return_if((extended := unit.call("PySequence_InPlaceConcat", items, back)).eq(0), _FAILED)
        drop(unit, extended)
        return word(_DONE)

    @unit.function
    def edit_entries(given: Lanes, absent: Lanes) -> Lanes:
        entries, count = part(given, 0), unit.call("PyTuple_Size", given)
        with for_(2, count) as position:
            decline_if(unit.call("PyTuple_Size", part(given, position)) < 2)
        with when(is_a(entries, "Set")):
            with for_(2, count) as position:
                key, value = (part(part(given, position), k) for k in (0, 1))
                with when(value.eq(absent)):
                    must("PySet_Discard", entries, key)
                with when(value.ne(absent)):
                    must("PySet_Add", entries, key)
            leave(_DONE)
        with for_(2, count) as position:
            edit = part(given, position)
            decline_if(part(edit, 1).eq(absent))
            with when(unit.call("PyTuple_Size", edit) > 2):
                found = unit.call("PyDict_GetItemWithError", entries, part(edit, 0))
                decline_if(select(found.eq(0), absent, found).ne(part(edit, 2)))
        with for_(2, count) as position:
            must("PyObject_SetItem", entries, *(part(part(given, position), k) for k in (0, 1)))
        return word(_DONE)

    def recipe(name: str, edit: Callable[..., Lanes]) -> None:
        def box(frame: Lanes, words: Lanes, table: Lanes, arguments: Lanes) -> Lanes:
            return_if((given := unit.call("oar_box", frame, arguments, words)).eq(0))
            with when((outcome := edit(given, Pointer.at(table)[1])).ne(_DECLINED)):
                drop(unit, given)
                return_if(outcome.eq(_FAILED))
                leave(owned(unit.address_of("_Py_NoneStruct")))
            unit.call("PyErr_Clear")
            with when(unit.call("oar_prepare_for_python", frame).ne(0)):
                drop(unit, given)
                leave()
            made = unit.call("PyObject_CallObject", Pointer.at(table)[0], given)
            drop(unit, given)
            return made

        box.__name__ = f"box_{name}"
        unit.function(box)

    recipe("edit_items", edit_items)
    recipe("edit_entries", edit_entries)
