"""Makes calls run one at a time where each would read and then change the same entry, attribute or list.

A call works on its own copy of those, and may release the GIL meanwhile. Unless they wait for each other, the
later of two such calls would undo the earlier one's change. The GIL protects the list of claims.
"""

from __future__ import annotations

import functools

from oarlock_dialect.lanes import Lanes, lesser
from oarlock_dialect.types import INT32
from oarlock_transforms.native.core.builder import (
    WORD,
    Integer,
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
from oarlock_transforms.native.core.frame import Field, Frame, Record
from oarlock_transforms.native.cpython.guards import define_step
from oarlock_transforms.target import Target

_FIRST_WAIT, _LONGEST_WAIT = 20, 2000
"""In microseconds."""
_HEADER_WORDS = 5


class Claim(Record):
    """A call's hold on some locations. It is on the heap, since a thread's stack may vanish while it is listed."""

    next, thread, is_wanted, count, capacity = map(Field, range(_HEADER_WORDS))

    def location(self, number: Lanes) -> Pointer:
        """The object's address, and the hash of the key in it."""
        return self.words + _HEADER_WORDS + 2 * number


def define(unit: Unit, target: Target) -> None:
    def held() -> Pointer:
        return unit.state("claims", 2)

    def spare() -> Pointer:
        """The last claim that ended, whose memory the next one takes."""
        return held() + 1

    def sleep(microseconds: Integer) -> None:
        state = unit.call("PyEval_SaveThread")
        unit.call("usleep", microseconds, returns=INT32)
        unit.call("PyEval_RestoreThread", state)

    def unlist(claim: Claim) -> None:
        """A fork, or an interrupted wait, may have done it already."""
        link = Variable(held().address)
        with while_(lambda: (listed := Pointer.at(link.get())[0]).ne(0) & listed.ne(claim.address)):
            link.set(Claim(Pointer.at(link.get())[0]).place("next").address)
        with when(Pointer.at(link.get())[0].ne(0)):
            Pointer.at(link.get())[0] = claim.next

    @unit.function
    def find_rival(address: Lanes) -> Lanes:
        """A claim of another thread's. One of this thread's is a caller's, as under a signal handler."""
        claim, cursor = Claim(address), Variable(held()[0])
        with while_(lambda: cursor.get().ne(0)):
            other = Claim(cursor.get())
            with when(other.thread.ne(claim.thread)), for_(0, claim.count) as i, for_(0, other.count) as j:
                ours, theirs = claim.location(i), other.location(j)
                return_if(ours[0].eq(theirs[0]) & ours[1].eq(theirs[1]), other.address)
            cursor.set(other.next)
        return word(0)

    @unit.function
    def acquire_claim(address: Lanes) -> None:
        """All locations are taken at once, so two calls cannot each wait for the other. Returns 1 if it raised."""
        claim, wait, rival = Claim(address), Variable(_FIRST_WAIT), Variable(find_rival(address))
        with while_(lambda: rival.get().ne(0)):
            Claim(rival.get()).is_wanted = 1
            sleep(wait.get())
            return_if(unit.call("PyErr_CheckSignals", returns=INT32).ne(0), 1)
            wait.set(lesser(2 * wait.get(), _LONGEST_WAIT))
            rival.set(find_rival(address))
        claim.next, claim.is_wanted, held()[0] = held()[0], 0, address

    @functools.partial(define_step, unit)
    def claim(frame: Frame, count: Lanes, locations: Lanes) -> None:
        """Each of the `locations` is a register and a hash."""
        memory = Variable(spare()[0])
        spare()[0] = 0
        with when(memory.get().ne(0)), when(Claim(memory.get()).capacity < count):
            unit.call("free", memory.get())
            memory.set(0)
        with when(memory.get().eq(0)):
            memory.set(unit.call("malloc", (_HEADER_WORDS + 2 * count) * WORD))
            with when(memory.get().eq(0)):
                leave(unit.call("PyErr_NoMemory"))
            Claim(memory.get()).capacity = count
        made, frame.claim = Claim(memory.get()), memory.get()
        made.thread, made.count = unit.call("pthread_self"), count
        with for_(0, count) as number:
            given, location = Pointer.at(locations) + 2 * number, made.location(number)
            location[0], location[1] = Pointer.at(frame.registers)[given[0]], given[1]
        return_if(acquire_claim(made.address).ne(0))

    @unit.function
    def end_claim(address: Lanes) -> None:
        unlist(Claim(address))
        with when(spare()[0].ne(0)):
            unit.call("free", spare()[0])
        spare()[0] = address

    @unit.function
    def give_way(address: Lanes) -> None:
        """Let a call that is waiting go first."""
        with when(Claim(address).is_wanted.ne(0)):
            unlist(Claim(address))
            sleep(2 * _LONGEST_WAIT)
            acquire_claim(address)

    @unit.function
    def box_claim(frame: Lanes, words: Lanes, unused: Lanes, spare: Lanes) -> Lanes:
        return unit.call("PyLong_FromLongLong", Frame(frame).claim)

    @unit.function
    def reset_claims() -> None:
        """In a forked child, where the other threads' calls never end."""
        held()[0] = 0
