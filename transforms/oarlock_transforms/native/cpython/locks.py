"""The locks of the generators that a call draws from. It holds them whenever the interpreter is not running for it.

All these functions need the GIL.
"""

from __future__ import annotations

import functools

from oarlock_dialect.lanes import Lanes
from oarlock_transforms.native.core.builder import (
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
from oarlock_transforms.native.core.frame import Field, Frame, Record
from oarlock_transforms.native.cpython.guards import define_step
from oarlock_transforms.target import Target


class Locks(Record):
    """A part of a plan. The registers that hold the locks follow these fields."""

    count, acquire, release = map(Field, range(3))
    keeps_gil = Field(3)
    """Set if the call draws from a `random.Random`, which has no lock but the GIL."""

    def register(self, number: Lanes) -> Lanes:
        return self.words[number + 4]


def define(unit: Unit, target: Target) -> None:
    @unit.function
    def call_lock(frame_address: Lanes, number: Lanes, method: Lanes, arguments: Lanes) -> Lanes:
        """1 if the method gives anything but `False`, and -1 if it raises. Its second argument, if any, is `False`."""
        frame, given = Frame(frame_address), stack(2)
        locks, registers = Locks(frame.locks), Pointer.at(frame.registers)
        given[0], given[1] = registers[locks.register(number)], unit.address_of("_Py_FalseStruct")
        with for_(0, number) as earlier:  # Two generators may share a lock.
            return_if(registers[locks.register(earlier)].eq(given[0]), 1)
        result = unit.call("PyObject_VectorcallMethod", method, given.address, arguments, 0)
        return_if(result.eq(0), -1)
        unit.call("Py_DecRef", result)
        return_if(result.eq(given[1]), 0)
        return word(1)

    @unit.function
    def release_some(frame_address: Lanes, first: Lanes, count: Lanes) -> None:
        """An exception that is already set stays, unless there is a new one. Returns 1 if either is."""
        locks, error = Locks(Frame(frame_address).locks), stack(3)

        def keep_error() -> None:
            with when(unit.call("PyErr_Occurred").ne(0)):
                for k in range(3):
                    unit.call("Py_DecRef", error[k])
                unit.call("PyErr_Fetch", *((error + k).address for k in range(3)), returns=None)

        error[0] = error[1] = error[2] = 0
        keep_error()
        with for_(first, first + count) as number:
            call_lock(frame_address, number % locks.count, locks.release, 1)
            keep_error()
        with when(error[0].ne(0)):
            unit.call("PyErr_Restore", error[0], error[1], error[2], returns=None)
            leave(1)

    @unit.function
    def take_locks(frame_address: Lanes) -> None:
        """It waits for a lock only while it holds no other, so two calls cannot deadlock. Returns 1 if it raised."""
        frame = Frame(frame_address)
        locks, first, taken = Locks(frame.locks), Variable(0), Variable(0)

        def acquire(number: Lanes, arguments: Integer) -> Lanes:
            return call_lock(frame_address, number % locks.count, locks.acquire, arguments)

        with while_(lambda: taken.get() < locks.count):
            may_wait = taken.get().eq(0)
            outcome = acquire(first.get() + taken.get(), 2 - may_wait.astype(taken.get().dtype))
            with when(outcome.ne(1)):
                return_if(release_some(frame_address, first.get(), taken.get()).ne(0), 1)
                first.set((first.get() + taken.get()) % locks.count)
                taken.set(-1)
            taken.set(taken.get() + 1)
        frame.holds_locks = 1

    @unit.function
    def release_locks(frame_address: Lanes) -> Lanes:
        """Returns 1 if it held them, and an exception is set."""
        frame = Frame(frame_address)
        return_if(frame.holds_locks.eq(0))
        frame.holds_locks = 0
        return release_some(frame_address, 0, Locks(frame.locks).count)

    @unit.function
    def retake_locks(frame_address: Lanes) -> None:
        """After the interpreter has run. The program may yet catch an exception that is set, and draw again."""
        return_if(Frame(frame_address).locks.eq(0))
        parts = [stack(1) for _ in range(3)]
        unit.call("PyErr_Fetch", *(part.address for part in parts), returns=None)
        with when(take_locks(frame_address).ne(0)):
            for part in parts:
                unit.call("Py_DecRef", part[0])
            leave(1)
        unit.call("PyErr_Restore", *(part[0] for part in parts), returns=None)

    @functools.partial(define_step, unit)
    def lock(frame: Frame, locks: Lanes) -> None:
        frame.locks = locks
        return_if(take_locks(frame.address).ne(0))
