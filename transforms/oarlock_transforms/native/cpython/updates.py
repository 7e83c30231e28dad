"""The recipes that write a call's changes to the objects outside it. Each gives `None`.

They store a value only if the location still holds the very object that the call read. Otherwise someone else has
changed it, and the runtime's `WriteBack` merges the two changes.
"""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes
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
from oarlock_transforms.native.core.frame import Field, Frame
from oarlock_transforms.native.cpython.boxing import RECIPE_WORDS, drop_if
from oarlock_transforms.native.cpython.objects import Dict, Int, Object, drop, owned
from oarlock_transforms.native.cpython.storage import (
    ENTRIES,
    INSTANCE_DICT,
    Key,
    instance_dict,
    remembered_place,
)
from oarlock_transforms.target import Target

UNSEEN, SEEN_ABSENT = -1, -2
_LARGEST_SHARED_INT, _DIGIT_BASE = 1024, 1 << 30


class Location(Key):
    owner, storage = Field(4), Field(5)
    """The owner is in that register."""
    seen = Field(6)
    """The register of what the call read there, or `UNSEEN`, or `SEEN_ABSENT`."""
    absent = Field(7)
    """The value that asks for the entry to be removed."""
    write_back, merge = Field(8), Field(9)
    """The recipe for the `WriteBack`, and the function that takes it, the owner and the value."""
    model = Field(10)
    """A float, or an int of one digit, if the object that was read may take such a value. Otherwise the record ends."""
    value_position, keeper = Field(11), Field(12)
    """The value's word, and the register that keeps its object for other uses, or -1."""
    watcher_bits, version_step = Field(13), Field(14)
    """The bits of a `Dict`'s tag that say it is watched in this release, and what to add to the tag for a change."""


def define(unit: Unit, target: Target) -> None:
    def none() -> Lanes:
        return owned(unit.address_of("_Py_NoneStruct"))

    def register(frame: Lanes, number: Lanes) -> Lanes:
        return Pointer.at(Frame(frame).registers)[number]

    def held_at(frame: Lanes, location: Location) -> Lanes:
        return unit.call("oar_load", location.storage, register(frame, location.owner), location.address)

    @unit.function
    def merge(frame: Lanes, address: Lanes, value: Lanes) -> Lanes:
        location, arguments = Location(address), stack(3)
        drop_if(unit, unit.call("oar_prepare_for_python", frame).ne(0), value)
        arguments[0] = unit.call("oar_box", frame, location.write_back, 0)
        drop_if(unit, arguments[0].eq(0), value)
        arguments[1], arguments[2] = register(frame, location.owner), value
        result = unit.call("PyObject_Vectorcall", location.merge, arguments.address, 3, 0)
        for given in (arguments[0], value):
            drop(unit, given)
        return result

    @unit.function
    def box_set(frame: Lanes, words: Lanes, recipe: Lanes, address: Lanes) -> Lanes:
        location, value = Location(address), unit.call("oar_box", frame, recipe, words)
        return_if(value.eq(0))

        def merge_if(condition: Lanes) -> None:
            with when(condition):
                leave(merge(frame, address, value))

        merge_if(value.eq(location.absent))
        with when(location.seen >= 0):
            merge_if(held_at(frame, location).ne(register(frame, location.seen)))
        with when(location.seen.eq(SEEN_ABSENT)):
            merge_if(held_at(frame, location).ne(0))
        owner = register(frame, location.owner)
        status = unit.call("oar_store", location.storage, owner, location.key, value)
        drop(unit, value)
        return_if(status.ne(0))
        return none()

    @unit.function
    def box_extend(frame: Lanes, words: Lanes, recipe: Lanes, owner: Lanes) -> Lanes:
        given, target = Pointer.at(recipe), register(frame, owner)
        is_list = Object(target).type.eq(unit.address_of("PyList_Type"))
        with when(
            is_list & given[0].eq(unit.address_of("oar_box_list"))
        ):  # Its items need no list of their own.
            with for_(0, given[3]) as position:
                item = unit.call("oar_box", frame, given[2] + position * (RECIPE_WORDS * WORD), words)
                return_if(item.eq(0))
                status = unit.call("PyList_Append", target, item, returns=INT32)
                drop(unit, item)
                return_if(status.ne(0))
            leave(none())
        items = unit.call("oar_box", frame, recipe, words)
        return_if(items.eq(0))
        extended = unit.call("PySequence_InPlaceConcat", target, items)
        drop(unit, items)
        return_if(extended.eq(0))
        drop(unit, extended)
        return none()

    @unit.function
    def box_if_set(frame: Lanes, words: Lanes, recipe: Lanes, number: Lanes) -> Lanes:
        """Follows the recipe only if something has been put in the register."""
        with when(register(frame, number).ne(0)):
            leave(unit.call("oar_box", frame, recipe, words))
        return none()

    def reuse(frame: Lanes, words: Lanes, location: Location, is_done: Variable) -> None:
        """Put the new number into the object that the call read, if only its location and a register refer to it."""
        seen, model = Int(register(frame, location.seen)), Int(location.model)
        new = Pointer.at(words)[location.value_position]
        with when(seen.references.eq(2) & seen.type.eq(model.type)):
            with when(is_float := seen.type.eq(unit.address_of("PyFloat_Type"))):
                seen.payload = new
                is_done.set(1)
            with when(
                ~is_float & seen.size.eq(model.size) & (new > _LARGEST_SHARED_INT) & (new < _DIGIT_BASE)
            ):
                seen.first_digit.store(new.astype(INT32))
                is_done.set(1)
        with when(is_done.get().ne(0) & (location.keeper >= 0)):
            kept = Pointer.at(Frame(frame).registers) + location.keeper
            with when(kept[0].eq(0)):
                kept[0] = owned(seen.address)

    def is_unwatched(entries: Lanes, location: Location) -> Lanes:
        """Only CPython can tell a watcher of a change. Its own optimiser is one, which takes globals for constants."""
        return (Dict(entries).tag & location.watcher_bits).eq(0)

    def note_change(entries: Lanes, location: Location) -> None:
        """Cython and PyTorch go on using what they found in a dict for as long as it has the same version."""
        Dict(entries).tag += location.version_step

    def try_to_set_number(
        frame: Lanes, words: Lanes, recipe: Pointer, owner: Variable, entries: Variable
    ) -> Lanes:
        """`entries` is the dict that `owner` keeps its attributes in, and the next location may have the same."""
        location, is_done = Location(recipe[3]), Variable(0)
        seen = register(frame, location.seen)
        with when(is_attribute := location.storage.eq(INSTANCE_DICT)):
            with when(owner.get().ne(register(frame, location.owner))):
                owner.set(register(frame, location.owner))
                entries.set(instance_dict(unit, owner.get()))
                return_if(entries.get().eq(0))
                drop(unit, entries.get())
            place = remembered_place(entries.get(), location)
            with when(place[0].eq(seen) & is_unwatched(entries.get(), location)):
                note_change(entries.get(), location)
                reuse(frame, words, location, is_done)
                with when(is_done.get().eq(0)):
                    made = unit.call("oar_box", frame, recipe[2], words)
                    return_if(made.eq(0))
                    place[0] = made
                    drop(unit, seen)  # The register still holds it.
                    is_done.set(1)
        with when(~is_attribute), when(held_at(frame, location).eq(seen)):
            holder, is_free = register(frame, location.owner), Variable(1)
            with when(location.storage.eq(ENTRIES)):
                is_free.set(is_unwatched(holder, location).astype(INT64))
                note_change(holder, location)
            with when(is_free.get().ne(0)):
                reuse(frame, words, location, is_done)
        return is_done.get()

    @unit.function
    def box_after(frame: Lanes, words: Lanes, recipes: Lanes, count: Lanes) -> Lanes:
        """Follows the recipes of `count` updates, and gives what the one after them does."""
        last, owner, entries = recipes + count * (RECIPE_WORDS * WORD), Variable(0), Variable(0)
        with for_(recipes, last, RECIPE_WORDS * WORD) as address:
            recipe, is_done = Pointer.at(address), Variable(0)
            with when(recipe[0].eq(unit.address_of("oar_box_set"))), when(Location(recipe[3]).model.ne(0)):
                is_done.set(try_to_set_number(frame, words, recipe, owner, entries))
            with when(is_done.get().eq(0)):
                owner.set(0)  # Any code may run now.
                made = unit.call("oar_box", frame, address, words)
                return_if(made.eq(0))
                drop(unit, made)
        return unit.call("oar_box", frame, last, words)
