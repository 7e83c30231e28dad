"""The recipes that are made of other recipes: containers, choices, and objects that are mentioned twice."""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.types import INT32
from oarlock_transforms.native.core.builder import (
    WORD,
    Pointer,
    Unit,
    Variable,
    for_,
    leave,
    return_if,
    stack_here,
    when,
    while_,
)
from oarlock_transforms.native.core.frame import Frame, Records
from oarlock_transforms.native.cpython.boxing import RECIPE_WORDS, drop_if, none_if
from oarlock_transforms.native.cpython.objects import List, drop, owned
from oarlock_transforms.target import Target


def define(unit: Unit, target: Target) -> None:
    def box(frame: Lanes, recipes: Lanes, words: Lanes, position: Lanes | int = 0) -> Lanes:
        return unit.call("oar_box", frame, recipes + position * (RECIPE_WORDS * WORD), words)

    def sequence(kind: str, frame: Lanes, words: Lanes, recipes: Lanes, count: Lanes) -> Lanes:
        whole = unit.call(f"Py{kind}_New", count)
        return_if(whole.eq(0))
        with for_(0, count) as position:
            made = box(frame, recipes, words, position)
            drop_if(unit, made.eq(0), whole)
            if kind == "List":
                Pointer.at(List(whole).items)[position] = made
            else:
                unit.call("PyTuple_SetItem", whole, position, made)
        return whole

    @unit.function
    def box_tuple(frame: Lanes, words: Lanes, recipes: Lanes, count: Lanes) -> Lanes:
        return sequence("Tuple", frame, words, recipes, count)

    @unit.function
    def box_list(frame: Lanes, words: Lanes, recipes: Lanes, count: Lanes) -> Lanes:
        return sequence("List", frame, words, recipes, count)

    @unit.function
    def box_columns(frame: Lanes, words: Lanes, item: Lanes, address: Lanes) -> Lanes:
        """A list with an item for each row of some run-time lists. The recipe `item` reads the row's words.

        At `address` are the size of a row, the number of columns, and then each column's position and size.
        """
        table = Pointer.at(address)

        def column(number: Lanes | int) -> Records:
            return Records(Pointer.at(words)[table[2 + 2 * number] + 1])

        none_if(unit, column(0).address.eq(0))
        whole, row = unit.call("PyList_New", column(0).length), stack_here(table[0])
        return_if(whole.eq(0))
        with for_(0, column(0).length) as position:
            filled = Variable(0)
            with for_(0, table[1]) as number:
                record, size = column(number).record(position), table[3 + 2 * number]
                row[filled.get()] = record[0]  # Most columns have one word, and so skip the loop.
                with for_(1, size) as offset:
                    row[filled.get() + offset] = record[offset]
                filled.set(filled.get() + size)
            made = box(frame, item, row.address)
            drop_if(unit, made.eq(0), whole)
            Pointer.at(List(whole).items)[position] = made
        return whole

    @unit.function
    def box_uncollected(frame: Lanes, words: Lanes, recipe: Lanes, unused: Lanes) -> Lanes:
        """For a recipe that runs no Python and makes many containers, which each collection would visit in vain."""
        was_enabled = unit.call("PyGC_Disable", returns=INT32)
        made = box(frame, recipe, words)
        with when(was_enabled.ne(0)):
            unit.call("PyGC_Enable", returns=INT32)
        return made

    @unit.function
    def box_filled(frame: Lanes, words: Lanes, recipes: Lanes, storages: Lanes) -> Lanes:
        """A dict or an instance: a recipe for the empty one, and then one for each key and each value.

        At `storages` are the number of keys, and then the storage of each.
        """
        whole = box(frame, recipes, words)
        return_if(whole.eq(0))
        with for_(0, Pointer.at(storages)[0]) as number:
            key = box(frame, recipes, words, 2 * number + 1)
            drop_if(unit, key.eq(0), whole)
            value = box(frame, recipes, words, 2 * number + 2)
            drop_if(unit, value.eq(0), whole, key)
            status = unit.call("oar_store", Pointer.at(storages)[number + 1], whole, key, value)
            for part in (key, value):
                drop(unit, part)
            drop_if(unit, status.ne(0), whole)
        return whole

    @unit.function
    def box_empty_dict(frame: Lanes, words: Lanes, unused: Lanes, spare: Lanes) -> Lanes:
        return unit.call("PyDict_New")

    @unit.function
    def box_choice(frame: Lanes, words: Lanes, recipes: Lanes, address: Lanes) -> Lanes:
        """At `address` are the tag's position, the number of options, and then the tag of each."""
        table, option = Pointer.at(address), Variable(0)
        tag = Pointer.at(words)[table[0]]
        with while_(lambda: (option.get() < table[1] - 1) & table[option.get() + 2].ne(tag)):
            option.set(option.get() + 1)
        return box(frame, recipes, words, option.get())

    @unit.function
    def box_call(frame: Lanes, words: Lanes, function: Lanes, arguments: Lanes) -> Lanes:
        """What `function` gives for the items of the tuple that the recipe `arguments` makes."""
        given = box(frame, arguments, words)
        return_if(given.eq(0))
        made = unit.call("PyObject_CallObject", function, given)
        unit.call("Py_DecRef", given)
        return made

    @unit.function
    def box_interpreted(frame: Lanes, words: Lanes, function: Lanes, arguments: Lanes) -> Lanes:
        """As `box_call`, for a function that is written in Python."""
        return_if(unit.call("oar_prepare_for_python", frame).ne(0))
        return box_call(frame, words, function, arguments)

    @unit.function
    def box_once(frame: Lanes, words: Lanes, recipe: Lanes, register: Lanes) -> Lanes:
        """One object, however often it is asked for. The register keeps it."""
        kept = Pointer.at(Frame(frame).registers) + register
        with when(kept[0].eq(0)):
            kept[0] = box(frame, recipe, words)
            return_if(kept[0].eq(0))
        return owned(kept[0])

    @unit.function
    def box_identified(frame: Lanes, words: Lanes, recipes: Lanes, unused: Lanes) -> Lanes:
        """One object for each serial number. The recipes make the dict of those, the number and the object."""
        known = box(frame, recipes, words)
        return_if(known.eq(0))
        unit.call("Py_DecRef", known)  # A register holds it.
        serial = box(frame, recipes, words, 1)
        return_if(serial.eq(0))
        with when((found := unit.call("PyDict_GetItemWithError", known, serial)).ne(0)):
            unit.call("Py_DecRef", serial)
            leave(owned(found))
        made = box(frame, recipes, words, 2)
        drop_if(unit, made.eq(0), serial)
        status = unit.call("PyDict_SetItem", known, serial, made, returns=INT32)
        unit.call("Py_DecRef", serial)
        drop_if(unit, status.ne(0), made)
        return made
