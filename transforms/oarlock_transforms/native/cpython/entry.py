"""The `METH_FASTCALL` function behind every compiled call, and the way back into the interpreter."""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, select
from oarlock_dialect.types import INT32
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
from oarlock_transforms.native.core.frame import FRAME_WORDS, PERMANENT, Field, Frame, Record
from oarlock_transforms.native.cpython.boxing import RECIPE_WORDS
from oarlock_transforms.native.cpython.objects import Object
from oarlock_transforms.native.cpython.pausing import PAUSE_WORK, acquire_gil
from oarlock_transforms.target import Target

PY_EQ = 2


class Plan(Record):
    """The table that `oarlock.runtime.plans` writes for one way of calling one compiled program."""

    fallback = Field(0)
    """What to call instead, if the arguments do not fit."""
    positional, keywords, arguments, registers, input_words, output_words = map(Field, range(1, 7))
    steps, program = Field(7), Field(8)
    result, finish = Field(9), Field(10)
    """A recipe, and the function to pass its object through, if any."""
    site_recipes, site_handlers = Field(11), Field(12)


def define(unit: Unit, target: Target) -> None:
    def pass_through(function: Lanes, argument: Lanes) -> Lanes:
        result = unit.call("PyObject_CallOneArg", function, argument)
        unit.call("Py_DecRef", argument)
        return result

    @unit.function
    def callback(frame_address: Lanes, site: Lanes) -> Lanes:
        """Give the staged values to the site's handler, and stage an `int` that it returns. Returns 1 if it raised."""
        frame = Frame(frame_address)
        plan = Plan(frame.plan)
        acquire_gil(unit, frame)
        values = unit.call(
            "oar_box", frame.address, plan.site_recipes + site * (RECIPE_WORDS * WORD), frame.outputs
        )
        return_if(values.eq(0), 1)
        result = pass_through(Pointer.at(plan.site_handlers)[site], values)
        return_if(result.eq(0), 1)
        with when(Object(result).type.eq(unit.address_of("PyLong_Type"))):
            Pointer.at(frame.outputs)[0] = unit.call("PyLong_AsLongLong", result)
        unit.call("Py_DecRef", result)
        return word(0)

    @unit.function
    def run(frame_address: Lanes) -> Lanes:
        frame, result = Frame(frame_address), Variable(0)
        plan, status = Plan(frame.plan), Variable(0)
        with when(plan.program.ne(0)):
            status.set(unit.call_address(plan.program, frame.address, frame.inputs))
        acquire_gil(unit, frame)
        # A signal that is still waiting would strike `finish` while it hands the call's changes back.
        with (
            when(status.get().eq(0) & plan.finish.ne(0)),
            when(unit.call("PyErr_CheckSignals", returns=INT32).ne(0)),
        ):
            status.set(unit.call("oar_defer_interrupt", frame.address))
        with when(status.get().eq(0)):
            result.set(unit.call("oar_box", frame.address, plan.result, frame.outputs))
        with when(status.get().ne(0)), when(unit.call("PyErr_Occurred").eq(0)):
            unit.call("PyErr_NoMemory")
        unit.call("oar_drop_held", frame.address)
        with when(result.get().ne(0) & plan.finish.ne(0)):
            result.set(pass_through(plan.finish, result.get()))
        return_if(frame.interrupted.eq(0), result.get())
        unit.call("Py_DecRef", result.get())
        return unit.call("oar_raise_interrupt", frame.address)

    @unit.function
    def entry(holder: Lanes, arguments: Lanes, positional: Lanes, keywords: Lanes) -> Lanes:
        """`holder` is a tuple: the plan's address, then what keeps the plan alive."""
        plan = Plan(unit.call("PyLong_AsVoidPtr", unit.call("PyTuple_GetItem", holder, 0)))

        def fall_back() -> Lanes:
            return unit.call("PyObject_Vectorcall", plan.fallback, arguments, positional, keywords)

        fits = Variable((positional.eq(plan.positional) & keywords.eq(plan.keywords)).astype(holder.dtype))
        with when(positional.eq(plan.positional) & keywords.ne(0) & plan.keywords.ne(0)):
            fits.set(
                unit.call("PyObject_RichCompareBool", keywords, plan.keywords, PY_EQ, returns=INT32).astype(
                    holder.dtype
                )
            )
        with when(fits.get().ne(1)):
            leave(fall_back())

        frame, registers = Frame(stack(FRAME_WORDS).address), stack_here(plan.registers)
        for position in range(FRAME_WORDS):
            frame.words[position] = 0
        frame.plan, frame.registers, frame.budget = plan.address, registers.address, PAUSE_WORK
        frame.inputs, frame.outputs = (
            stack_here(plan.input_words).address,
            stack_here(plan.output_words).address,
        )
        frame.permanent_block.count = PERMANENT
        with for_(0, plan.arguments) as number:
            registers[number] = Pointer.at(arguments)[number]
        with for_(plan.arguments, plan.registers) as number:
            registers[number] = 0

        step, result = Variable(plan.steps), Variable(0)
        with while_(lambda: step.get().ne(0) & Pointer.at(_or_else(step.get(), plan.steps))[0].ne(0)):
            step.set(unit.call_address(Pointer.at(step.get())[0], frame.address, step.get()))
        with when(step.get().ne(0)):
            result.set(run(frame.address))
        with for_(plan.arguments, plan.registers) as number:
            unit.call("Py_DecRef", registers[number])
        return_if(step.get().ne(0), result.get())
        return_if(unit.call("PyErr_Occurred").ne(0))
        return fall_back()


def _or_else(address: Lanes, other: Lanes) -> Lanes:
    """Something safe to read, even where `address` is null."""
    return select(address.ne(0), address, other)
