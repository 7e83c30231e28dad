"""The `METH_FASTCALL` function behind every compiled call, and the way back into the interpreter."""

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
    stack_here,
    when,
    while_,
    word,
)
from oarlock_transforms.native.core.collector import postpone_collection
from oarlock_transforms.native.core.frame import FRAME_WORDS, PERMANENT, Field, Frame, Record
from oarlock_transforms.native.cpython.boxing import RECIPE_WORDS
from oarlock_transforms.native.cpython.metering import HANDED_ON, Ledger, Meter
from oarlock_transforms.native.cpython.objects import PY_EQ, Object, drop, owned
from oarlock_transforms.native.cpython.pausing import PAUSE_WORK, acquire_gil
from oarlock_transforms.target import Target

_NO_FIT = _FITS = 1
"""No object and no step has this address."""
_START_AGAIN = 2


class Plan(Record):
    """The table that `oarlock.runtime.plans` writes for one way of calling one compiled program."""

    fallback = Field(0)
    """What to call instead, if the arguments do not fit."""
    positional, keywords, arguments, registers, input_words, output_words = map(Field, range(1, 7))
    steps, program = Field(7), Field(8)
    result = Field(9)
    """A recipe."""
    site_recipes, site_handlers = Field(10), Field(11)
    roots, first_registers = Field(12), Field(13)
    """How many registers lie below number 0, and what all registers hold at first."""
    hands_to = Field(14)
    """What to call, if anything, with arguments that do fit. Such a plan has no program."""
    meter = Field(15)
    """Set if an interpreter can take over the calls that convert more than their work repays."""
    rerun, rerun_on = Field(16), Field(17)
    """What to call, if anything, when the program fails with an exception of that class. Its changes are dropped."""
    overtaken_by = Field(18)
    """A later plan to try before this one, if any."""


class Holder(Object):
    """The `self` of an entry, which keeps its plan alive."""

    plan = Field(2)


class NativeCallable(Object):
    called = Field(3)


def define(unit: Unit, target: Target) -> None:
    @unit.function
    def handle(frame_address: Lanes, site: Lanes, words: Lanes) -> Lanes:
        """What the site's handler gives for the values in `words`."""
        plan = Plan(Frame(frame_address).plan)
        values = unit.call("oar_box", frame_address, plan.site_recipes + site * (RECIPE_WORDS * WORD), words)
        return_if(values.eq(0))
        result = unit.call("PyObject_CallOneArg", Pointer.at(plan.site_handlers)[site], values)
        unit.call("Py_DecRef", values)
        return result

    @unit.function
    def write_checkpoint(frame_address: Lanes) -> None:
        """Write back the changes of a call that has failed. An error in doing so replaces the call's."""
        checkpoint, error = Pointer.at(Frame(frame_address).checkpoint), stack(3)
        parts = [(error + k).address for k in range(3)]
        unit.call("PyErr_Fetch", *parts, returns=None)
        with when(unit.call("oar_prepare_for_python", frame_address).eq(0)):
            unit.call("Py_DecRef", handle(frame_address, checkpoint[0] - 1, (checkpoint + 1).address))
        with when(unit.call("PyErr_Occurred").eq(0)):
            unit.call("PyErr_Restore", error[0], error[1], error[2], returns=None)
            leave()
        for k in range(3):
            unit.call("Py_DecRef", error[k])

    @unit.function
    def callback(frame_address: Lanes, site: Lanes) -> Lanes:
        """Give the staged values to the site's handler, and stage what it returns. Returns 1 if it raised."""
        acquire_gil(unit, frame := Frame(frame_address))
        return_if(unit.call("oar_release_locks", frame_address).ne(0), 1)
        result = handle(frame_address, site, frame.outputs)
        with when(frame.twins.ne(0)):
            unit.call("oar_end_callback", frame.twins, result.eq(0).astype(INT64))
        with when(unit.call("oar_retake_locks", frame_address).ne(0) | result.eq(0)):
            unit.call("Py_DecRef", result)
            leave(1)
        status = unit.call("oar_stage_answer", frame_address, result)
        unit.call("Py_DecRef", result)
        return status

    @unit.function
    def run(frame_address: Lanes) -> Lanes:
        frame, result = Frame(frame_address), Variable(0)
        plan, status = Plan(frame.plan), Variable(0)
        with when(frame.heap.ne(0)):
            postpone_collection(frame)
        with when(plan.program.ne(0)):
            status.set(unit.call_address(plan.program, frame.address, frame.inputs))
        acquire_gil(unit, frame)
        with when(frame.holds_locks.ne(0)):
            status.set(status.get() | unit.call("oar_release_locks", frame.address))
        with when(status.get().ne(0) & plan.rerun.ne(0) & frame.interrupted.eq(0)):
            with when(unit.call("PyErr_ExceptionMatches", plan.rerun_on, returns=INT32).ne(0)):
                unit.call("PyErr_Clear")
                leave(_START_AGAIN)
        with when(frame.twins.ne(0) & plan.program.ne(0)):
            unit.call("oar_write_twins", frame.twins)
        with when(status.get().eq(0)):
            result.set(unit.call("oar_box", frame.address, plan.result, frame.outputs))
        with when(status.get().ne(0)):
            with when(unit.call("PyErr_Occurred").eq(0)):
                unit.call("PyErr_NoMemory")
            with when(Pointer.at(frame.checkpoint)[0].ne(0)):
                write_checkpoint(frame.address)
        with when(frame.twins.ne(0)):
            result.set(unit.call("oar_end_twins", frame.address, result.get()))
        unit.call("oar_drop_held", frame.address)
        return_if(frame.interrupted.eq(0), result.get())
        unit.call("Py_DecRef", result.get())
        return unit.call("oar_raise_interrupt", frame.address)

    @unit.function
    def step_end(frame: Lanes, at: Lanes) -> int:
        return _FITS

    @unit.function
    def attempt(address: Lanes, arguments: Lanes, positional: Lanes, keywords: Lanes) -> Lanes:
        """The call's result, or 0 if it raised, or `_NO_FIT`."""
        plan = Plan(address)
        fits = Variable((positional.eq(plan.positional) & keywords.eq(plan.keywords)).astype(INT64))
        with when(positional.eq(plan.positional) & keywords.ne(0) & plan.keywords.ne(0)):
            fits.set(
                unit.call("PyObject_RichCompareBool", keywords, plan.keywords, PY_EQ, returns=INT32).astype(
                    INT64
                )
            )
        return_if(fits.get().ne(1), _NO_FIT)

        frame, lowest = Frame(stack(FRAME_WORDS).address), stack_here(plan.roots + plan.registers)
        unit.call("memcpy", lowest.address, plan.first_registers, (plan.roots + plan.registers) * WORD)
        registers = lowest + plan.roots
        for position in range(FRAME_WORDS):
            frame.words[position] = 0
        frame.plan, frame.registers, frame.budget = plan.address, registers.address, PAUSE_WORK
        frame.inputs, frame.outputs = (
            stack_here(plan.input_words).address,
            stack_here(plan.output_words).address,
        )
        frame.checkpoint, frame.permanent_block.count = stack_here(plan.output_words).address, PERMANENT
        Pointer.at(frame.checkpoint)[0] = 0
        with for_(0, plan.arguments) as number:
            registers[number] = Pointer.at(arguments)[number]

        step, result = Variable(plan.steps), Variable(0)
        with while_(lambda: step.get() > _FITS):
            step.set(unit.call_address(Pointer.at(step.get())[0], frame.address, step.get()))
        with when(step.get().eq(_FITS) & plan.hands_to.eq(0)):
            result.set(run(frame.address))
        with when(plan.meter.ne(0)), when((frame.converted_bytes | frame.packed_items).ne(0)):
            unit.call("oar_weigh_call", frame.address, plan.meter)
        with when(frame.twins.ne(0)):  # The program has not run, or its changes are dropped.
            unit.call("oar_end_twins", frame.address, 0)
        with when(frame.held.ne(0)):
            unit.call("oar_drop_held", frame.address)
        with when(frame.claim.ne(0)):
            unit.call("oar_end_claim", frame.claim)
        with for_(plan.arguments, plan.registers) as number, when((held := registers[number]).ne(0)):
            drop(unit, held)
        with when(step.get().eq(HANDED_ON)):
            taker = Ledger(Meter(plan.meter).ledger).hands_to
            leave(unit.call("oar_hand_on", taker, arguments, positional, keywords))
        with when(result.get().eq(_START_AGAIN)):
            leave(unit.call("oar_hand_on", plan.rerun, arguments, positional, keywords))
        with when(step.get().ne(0) & plan.hands_to.ne(0)):
            result.set(unit.call("PyObject_Vectorcall", plan.hands_to, arguments, positional, keywords))
        return_if(step.get().ne(0), result.get())
        return_if(unit.call("PyErr_Occurred").ne(0))
        return word(_NO_FIT)

    @unit.function
    def entry(holder: Lanes, arguments: Lanes, positional: Lanes, keywords: Lanes) -> Lanes:
        plan = Plan(Holder(holder).plan)
        with when(plan.overtaken_by.ne(0)):
            result = attempt(plan.overtaken_by, arguments, positional, keywords)
            return_if(result.ne(_NO_FIT), result)
        result = attempt(plan.address, arguments, positional, keywords)
        return_if(result.ne(_NO_FIT), result)
        return unit.call("oar_hand_on", plan.fallback, arguments, positional, keywords)

    @unit.function
    def vectorcall(instance: Lanes, arguments: Lanes, count: Lanes, keywords: Lanes) -> Lanes:
        """Calls what a `NativeCallable` has in its `__call__` slot."""
        called = owned(NativeCallable(instance).called)
        result = unit.call("oar_hand_on", called, arguments, count, keywords)
        drop(unit, called)
        return result
