"""The ways out of the heap: the recipes for its templates, and the write-back as a call ends."""

from __future__ import annotations

import functools

from oarlock_dialect.lanes import Lanes, lesser, seldom, select
from oarlock_transforms.native.core.builder import (
    Pointer,
    Unit,
    Variable,
    for_,
    leave,
    return_if,
    stack,
    when,
    while_,
)
from oarlock_transforms.native.core.frame import Frame
from oarlock_transforms.native.cpython.converting.tables import (
    Shape,
)
from oarlock_transforms.native.cpython.converting.twins import (
    BOTTOM,
    FIRST_TWIN,
    RUN_LENGTH,
    Twins,
    out_of_line,
)
from oarlock_transforms.native.cpython.converting.values import (
    Sized,
    uncollected,
)
from oarlock_transforms.target import Target


def define(unit: Unit, target: Target) -> None:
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
    def view_heap(holder: Lanes, arguments: Lanes, count: Lanes, keywords: Lanes) -> Lanes:
        """A builtin function for `Filler`. It takes the arguments of `from_heap` or of `from_text`, as ints."""
        words = stack(5)
        with for_(0, count) as position:
            words[position] = unit.call("PyLong_AsLongLong", Pointer.at(arguments)[position])
            return_if(unit.call("PyErr_Occurred").ne(0))
        with when(count.eq(3)):
            leave(from_heap(words[0], words[1], words[2]))
        return from_text(*(words[position] for position in range(5)))

    @function
    def write_twins(address: Lanes) -> None:
        """Write back the changes of a call that has ended. An exception of this waits for `end_twins`."""
        twins, pending, at = Twins(address), stack(3), Variable(FIRST_TWIN)
        twins.is_last, end = 1, twins.used
        return_if(twins.has_writes.eq(0))
        unit.call("PyErr_Fetch", *((pending + k).address for k in range(3)), returns=None)
        with uncollected(unit), while_(lambda: at.get() < end):
            shape = Shape(twins.twin(at.get()).shape)
            first, step = at.get(), shape.twin_words
            at.set(first + step)
            with when(shape.is_written.ne(0) & shape.is_record.eq(0)):
                renew(twins, first)
            with when(shape.is_written.ne(0) & shape.is_record.ne(0)):
                stop = lesser(first + RUN_LENGTH * step, end)
                with while_(
                    lambda: (
                        twins.twin(select(at.get() < stop, at.get(), first)).shape.eq(shape.address)
                        & (at.get() < stop)
                    )
                ):
                    at.set(at.get() + step)
                unit.call("oar_renew_records", address, shape.address, first, at.get(), 0)
        unit.call("oar_rewrite_containers", address)
        for k in range(3):
            twins.place("last_error")[k] = twins.place("error")[k]
        twins.error = 0
        unit.call("PyErr_Restore", pending[0], pending[1], pending[2], returns=None)

    @function
    def end_twins(frame: Lanes, result: Lanes) -> Lanes:
        """Gives the call's `result`, unless the write-back has raised."""
        error = stack(3)
        for k in range(3):
            error[k] = Twins(Frame(frame).twins).place("last_error")[k]
        unit.call("oar_drop_twins", frame)
        return raise_noted(error, result)

    @function
    def box_frame(frame: Lanes, words: Lanes, unused: Lanes, spare: Lanes) -> Lanes:
        """Its address, for `view_heap`."""
        return unit.call("PyLong_FromLongLong", frame)
