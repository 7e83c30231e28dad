"""Gives instances, namespaces and cells their contents, or their changes. `giving` explains the conventions."""

from __future__ import annotations

import functools

from oarlock_dialect.lanes import Lanes, seldom, select
from oarlock_dialect.types import INT64
from oarlock_transforms.native.core.builder import (
    WORD,
    Pointer,
    Unit,
    Variable,
    for_,
    leave,
    return_if,
    when,
    while_,
    word,
)
from oarlock_transforms.native.core.heap_objects import HeapObject
from oarlock_transforms.native.cpython.converting.giving import give_value, replace
from oarlock_transforms.native.cpython.converting.members import Column
from oarlock_transforms.native.cpython.converting.tables import (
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
    Twins,
    out_of_line,
)
from oarlock_transforms.native.cpython.converting.values import (
    can_hold,
    holds,
    is_unwatched,
    overwrite,
)
from oarlock_transforms.native.cpython.objects import Dict, Object, Type, drop
from oarlock_transforms.target import Target


def define(unit: Unit, target: Target) -> None:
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
        owner, shape = twin.object, twin.shape
        with when(member.seen.ne(0)):
            seen.set(twin.words[member.seen])
        made = Variable(
            give_value(unit, twins, Cell(member.cell), HeapObject(twin.handle).fields, seen.get())
        )
        with when(is_new.eq(0) & (made.get().eq(0) | twins.unfilled.ne(BOTTOM))):
            made.set(unit.call("oar_settle", address, made.get()))
        return_if(made.get().eq(0), 1)
        with when(member.seen.eq(0) | made.get().eq(seen.get())):
            drop(unit, made.get())
            leave()
        with when(is_new.eq(0)), when(unit.call("oar_look_up_member", shape, at, owner).ne(seen.get())):
            drop(unit, made.get())
            leave(unit.call("oar_note_conflict", address, member.conflict))
        with when(unit.call("oar_set_member", shape, at, owner, made.get()).ne(0)):
            drop(unit, made.get())
            leave(1)
        replace(unit, twins.twin(number).words + member.seen, made.get())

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

    def note_if_raised(twins: Twins, status: Lanes, is_new: Lanes) -> None:
        """The other members of an object that came in are still written."""
        with when(seldom(status.ne(0))):
            return_if(is_new.ne(0), 1)
            unit.call("oar_note_error", twins.address)

    @function
    def replace_number(address: Lanes, at: Lanes, number: Lanes, place: Lanes) -> None:
        """`place` is the word that holds what the call saw, or 0 if there is more to it. Returns 1 if it raised."""
        with when(place.eq(0)):
            leave(renew_member(address, at, number, 0))
        twins = Twins(address)
        fields, seen = HeapObject(twins.twin(number).handle).fields, Pointer.at(place)[0]
        return_if((made := give_value(unit, twins, Cell(Member(at).cell), fields, seen)).eq(0), 1)
        replace(unit, Pointer.at(place), made)

    def renew_numbers(twins: Twins, shape: Shape, member: Member, first: Lanes, end: Lanes) -> None:
        """Once the program has ended. A number that only its twin shares takes the new value itself."""
        column, cell, position, release = (
            Column(unit, shape, member),
            Cell(member.cell),
            member.seen,
            Release(twins.release),
        )
        offset, is_float, is_tagged = cell.offset, cell.kind.eq(FLOAT), release.has_tagged_ints
        with for_(first, end, shape.twin_words) as number:
            twin = twins.twin(number)
            seen, value = Object(twin.words[position]), Pointer.at(HeapObject(twin.handle).fields + offset)[0]
            with when(~holds(seen.address, is_float, is_tagged, value)):
                place = column.place(twin.object)
                is_ours = Variable(place[0].eq(seen.address).astype(INT64))
                with when((entries := Dict(column.entries(twin.object))).address.ne(0)):
                    is_ours.set(select(is_unwatched(entries, release), is_ours.get(), 0))
                with when(
                    is_reused := is_ours.get().ne(0) & can_hold(seen.address, is_float, is_tagged, value)
                ):
                    overwrite(seen.address, is_float, value)
                with when(seldom(~is_reused)):
                    note_if_raised(
                        twins,
                        replace_number(twins.address, member.address, number, place.address * is_ours.get()),
                        word(0),
                    )

    @function
    def renew_records(address: Lanes, shape_address: Lanes, first: Lanes, end: Lanes, is_new: Lanes) -> None:
        """A run of twins, one member at a time."""
        twins, shape, has_ranks = Twins(address), Shape(shape_address), Variable(0)
        with for_(shape.first, shape.end, MEMBER_WORDS * WORD) as at:
            member, is_last = Member(at), twins.is_last.ne(0)
            with when(is_direct := is_last & is_new.eq(0) & member.seen.ne(0) & member.is_number):
                renew_numbers(twins, shape, member, first, end)
            with (
                when(~is_direct & (member.seen.ne(0) | ~is_last)),
                for_(first, end, shape.twin_words) as number,
            ):
                twin, is_due = twins.twin(number), Variable(1)
                with when(seldom(member.rank_offset.ne(NONE))):
                    has_ranks.set(1)
                    rank = Pointer.at(HeapObject(twin.handle).fields + member.rank_offset)[0]
                    # A member that is never written has 0 for `seen`, and that word of a twin is not 0.
                    is_due.set((rank.ne(0) & twin.words[member.seen].ne(0)).astype(INT64))
                with when(is_due.get().ne(0)):
                    note_if_raised(twins, renew_member(address, at, number, is_new), is_new)
        with when(seldom(has_ranks.get().ne(0))), for_(first, end, shape.twin_words) as number:
            note_if_raised(twins, add_members(address, shape_address, number, is_new), is_new)

    @function
    def renew_record(address: Lanes, shape: Lanes, number: Lanes, is_new: Lanes) -> Lanes:
        return renew_records(address, shape, number, number + Shape(shape).twin_words, is_new)
