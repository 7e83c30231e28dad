"""Lets other Python threads and signal handlers run during a long call."""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.types import INT32
from oarlock_transforms.native.core.builder import Pointer, Unit, leave, return_if, when
from oarlock_transforms.native.core.clock import now
from oarlock_transforms.native.core.frame import STALE, Frame
from oarlock_transforms.native.cpython.locks import Locks
from oarlock_transforms.target import Target

SIGNAL_NANOSECONDS = 50_000_000
PAUSE_WORK = 1 << 20
_WAKING_MICROSECONDS = 100
"""A lock goes to whoever asks first, so a thread that waits for one needs this long to wake and take it."""


def release_gil(unit: Unit, frame: Frame) -> None:
    with when(frame.thread_state.eq(0)):
        frame.thread_state = unit.call("PyEval_SaveThread")


def acquire_gil(unit: Unit, frame: Frame) -> None:
    with when(frame.thread_state.ne(0)):
        unit.call("PyEval_RestoreThread", frame.thread_state)
        frame.thread_state = 0


def work_done(frame: Frame) -> Lanes:
    return frame.earlier_work + PAUSE_WORK - frame.budget


def define(unit: Unit, target: Target) -> None:
    def keyboard_interrupt() -> Lanes:
        return Pointer.at(unit.address_of("PyExc_KeyboardInterrupt"))[0]

    @unit.function
    def begin_blocking(frame_address: Lanes) -> None:
        release_gil(unit, Frame(frame_address))

    @unit.function
    def end_blocking(frame_address: Lanes) -> None:
        frame = Frame(frame_address)
        with when(frame.locks.ne(0)), when(Locks(frame.locks).keeps_gil.ne(0)):
            acquire_gil(unit, frame)

    @unit.function
    def defer_interrupt(frame_address: Lanes) -> None:
        """Take back the exception that is set, if it is a `KeyboardInterrupt`. Returns 1 for any other."""
        return_if(unit.call("PyErr_ExceptionMatches", keyboard_interrupt(), returns=INT32).eq(0), 1)
        unit.call("PyErr_Clear")
        frame = Frame(frame_address)
        frame.interrupted, frame.budget = 1, -1

    @unit.function
    def prepare_for_python(frame_address: Lanes) -> Lanes:
        """Run the handlers of waiting signals, which would strike amid the call's changes. Returns 1 if one raised."""
        return_if(unit.call("PyErr_CheckSignals", returns=INT32).eq(0))
        return defer_interrupt(frame_address)

    @unit.function
    def raise_interrupt(frame_address: Lanes) -> None:
        acquire_gil(unit, frame := Frame(frame_address))
        frame.interrupted = 0
        unit.call("PyErr_SetNone", keyboard_interrupt())

    @unit.function
    def pause(frame_address: Lanes) -> None:
        """Release the GIL, and now and then run signal handlers. Returns 1 if one raised."""
        frame, time = Frame(frame_address), now(unit)
        with when(frame.interrupted.ne(0)):
            raise_interrupt(frame_address)
            leave(1)
        frame.earlier_work, frame.budget = work_done(frame), PAUSE_WORK
        with when((abs(time - frame.last_signal_check) > SIGNAL_NANOSECONDS) & frame.drawing.eq(0)):
            is_first = frame.last_signal_check.eq(0)
            frame.last_signal_check, frame.outside = time, STALE
            acquire_gil(unit, frame)
            return_if(unit.call("oar_release_locks", frame_address).ne(0), 1)
            with when(frame.locks.ne(0) & ~is_first):
                release_gil(unit, frame)
                unit.call("usleep", _WAKING_MICROSECONDS, returns=INT32)
                acquire_gil(unit, frame)
            has_raised = unit.call("PyErr_CheckSignals", returns=INT32).ne(0)
            return_if(unit.call("oar_retake_locks", frame_address).ne(0) | has_raised, 1)
        with when(frame.locks.ne(0)):
            return_if(Locks(frame.locks).keeps_gil.ne(0))
        release_gil(unit, frame)
