"""Runs the inner loop of a ufunc, on several threads where its record allows that."""

from __future__ import annotations

import errno

from oarlock_dialect.lanes import Lanes, lesser
from oarlock_dialect.types import INT32, INT64
from oarlock_transforms.native.core.builder import (
    Pointer,
    Unit,
    Variable,
    ceiling,
    for_,
    leave,
    return_if,
    stack,
    stack_here,
    when,
    word,
)
from oarlock_transforms.native.core.frame import Field, Frame, Record
from oarlock_transforms.native.cpython.pausing import acquire_gil
from oarlock_transforms.target import Target

ELEMENTS_PER_THREAD = 4096
"""At some 10 ns each, so many repay a fork, a join and the question to the interpreter."""

_GRAIN = 64
_TRANSFORM_SIZES, _POINTS_PER_THREAD = 3, 16_384
_LINES_PER_VECTOR = 4
"""NumPy transforms up to so many lines side by side. No chunk parts them, so the thread count changes no rounding."""
_THREAD_STATE_WORDS = 20
"""Every supported Python keeps a thread's exception among the first so many words of its state."""


class Loop(Record):
    """The record that `oarlock.runtime.linking.ufuncs` writes for one inner loop."""

    function, state, operands, clear_float_flags = map(Field, range(4))
    may_share = Field(4)
    """If it is set: a Python function that says whether helper threads may run the loop now."""
    hold = Field(5)
    """A Python function that keeps an exception for the next callback."""
    errno_location = Field(6)
    """Set for a Fourier transform, whose count is of lines. On a helper thread, only `errno` shows that it lacked memory."""


class _Call(Record):
    """A loop and its three tables."""

    loop, addresses, sizes, steps, lacks_memory = map(Field, range(5))


def define(unit: Unit, target: Target) -> None:
    error_word = "inner_loop_error_word"

    @unit.function
    def find_error_word(frame_address: Lanes) -> None:
        """Python has no call that tests for an exception without the GIL, so see which word clearing one clears."""
        acquire_gil(unit, Frame(frame_address))
        thread, before = Pointer.at(unit.call("PyThreadState_Get")), stack(_THREAD_STATE_WORDS)
        unit.call("PyErr_SetNone", Pointer.at(unit.address_of("PyExc_RuntimeError"))[0])
        with for_(0, _THREAD_STATE_WORDS) as position:
            before[position] = thread[position]
        unit.call("PyErr_Clear")
        with for_(0, _THREAD_STATE_WORDS) as position, when(before[position].ne(0) & thread[position].eq(0)):
            unit.state(error_word, 1)[0] = position
            leave()

    @unit.function
    def inner_loop_part(call_address: Lanes, begin: Lanes, end: Lanes) -> None:
        call = _Call(call_address)
        loop, sizes = Loop(call.loop), stack(_TRANSFORM_SIZES)
        addresses, sizes[0] = stack_here(loop.operands), end - begin
        with for_(0, loop.operands) as k:
            addresses[k] = Pointer.at(call.addresses)[k] + begin * Pointer.at(call.steps)[k]
        with when(loop.errno_location.eq(0)):
            unit.call_address(loop.function, addresses.address, sizes.address, call.steps, loop.state)
            leave()
        for position in range(1, _TRANSFORM_SIZES):
            sizes[position] = Pointer.at(call.sizes)[position]
        error = Pointer.at(unit.call_typed(loop.errno_location, [], INT64), INT32)
        error[0] = 0
        unit.call_address(loop.function, addresses.address, sizes.address, call.steps, loop.state)
        with when(error[0].eq(errno.ENOMEM)):
            call.lacks_memory = 1

    @unit.function
    def share_lines(frame_address: Lanes, call_address: Lanes) -> Lanes:
        """Returns 1 if the threads have transformed them. Each chunk makes a plan, so the chunks are few."""
        call, threads = _Call(call_address), unit.call("oar_thread_count")
        lines, length = Pointer.at(call.sizes)[0], Pointer.at(call.sizes)[_TRANSFORM_SIZES - 1]
        sharers = lesser(lesser(threads, lines // _LINES_PER_VECTOR), lines * length // _POINTS_PER_THREAD)
        return_if(sharers < 2)
        grain, call.lacks_memory = ceiling(lines, 2 * sharers * _LINES_PER_VECTOR) * _LINES_PER_VECTOR, 0
        part = unit.address_of("oar_inner_loop_part")
        unit.call("oar_parallel", frame_address, part, call_address, lines, grain, sharers)
        return call.lacks_memory ^ 1

    @unit.function
    def share_inner_loop(frame_address: Lanes, call_address: Lanes) -> Lanes:
        """Returns 1 if the threads have run it, 0 if they may not, and -1 if asking raised."""
        return_if(unit.call("oar_thread_count") < 2)
        acquire_gil(unit, Frame(frame_address))
        call = _Call(call_address)
        answer = unit.call("PyObject_CallNoArgs", Loop(call.loop).may_share)
        return_if(answer.eq(0), -1)
        is_allowed = unit.call("PyObject_IsTrue", answer, returns=INT32)
        unit.call("Py_DecRef", answer)
        unit.call("oar_begin_blocking", frame_address)
        return_if(is_allowed.eq(0))
        part, count = unit.address_of("oar_inner_loop_part"), Pointer.at(call.sizes)[0]
        unit.call(
            "oar_parallel", frame_address, part, call_address, count, _GRAIN, count // ELEMENTS_PER_THREAD
        )
        return word(1)

    @unit.function
    def inner_loop(
        frame_address: Lanes, record: Lanes, addresses: Lanes, sizes: Lanes, steps: Lanes
    ) -> Lanes:
        """Returns 1 if it raised. A loop over numbers takes the GIL itself, if it needs it."""
        frame, loop, count = Frame(frame_address), Loop(record), Pointer.at(sizes)[0]
        return_if(count.eq(0))
        with when(unit.state(error_word, 1)[0].eq(0)):
            find_error_word(frame_address)

        def described() -> Lanes:
            call = _Call(stack(5).address)
            call.loop, call.addresses, call.sizes, call.steps = record, addresses, sizes, steps
            return call.address

        with when(loop.errno_location.ne(0)):
            return_if(share_lines(frame_address, described()).ne(0))
        with when(loop.may_share.ne(0) & (count >= 2 * ELEMENTS_PER_THREAD)):
            outcome = share_inner_loop(frame_address, described())
            return_if(outcome.ne(0), (outcome < 0).astype(INT64))
        unit.call_address(loop.clear_float_flags)  # The loop would report those of earlier code as its own.
        unit.call_address(loop.function, addresses, sizes, steps, loop.state)
        position, may_have_raised = unit.state(error_word, 1)[0], Variable(1)
        with when(frame.thread_state.ne(0) & position.ne(0)):
            may_have_raised.set(Pointer.at(frame.thread_state)[position])
        return_if(may_have_raised.get().eq(0))
        acquire_gil(unit, frame)
        return unit.call("PyErr_Occurred").ne(0).astype(INT64)

    @unit.function
    def hold_error(record: Lanes) -> Lanes:
        """Take back the exception that is set. Returns 1 if it must end the call, as a `KeyboardInterrupt` must."""
        exception = Pointer.at(unit.address_of("PyExc_Exception"))[0]
        return_if(unit.call("PyErr_ExceptionMatches", exception, returns=INT32).eq(0), 1)
        error = stack(3)
        for step in ("PyErr_Fetch", "PyErr_NormalizeException"):
            unit.call(step, *((error + k).address for k in range(3)), returns=None)
        result = unit.call("PyObject_CallOneArg", Loop(record).hold, error[1])
        for held in (error[0], error[1], error[2], result):
            unit.call("Py_DecRef", held)
        return result.eq(0).astype(INT64)
