"""Raising an exception in the program: to a handler in compiled code, or else out of the call."""

from __future__ import annotations

import functools
from typing import NoReturn

from oarlock.frontend.boundary import callbacks
from oarlock.frontend.control import flow
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import NumberErrors
from oarlock.frontend.state.labels import RAISE, Outcomes
from oarlock.frontend.state.path import Leave
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime import library_warnings
from oarlock_dialect.builder import Instruction
from oarlock_dialect.ops import effects, warnings
from oarlock_dialect.schema import Errors, Op

_SHELF = 0
"""The slot under which numbered exceptions are kept. No probe has it."""

_LASTING_SLOTS = 2**30


def throw(t: Tracer, error: BaseException | v.Raised) -> NoReturn:
    if isinstance(error, BaseException):
        arguments = (
            error.args
            if v.is_constant(error.args) and type(error).__module__ == "builtins"
            else (str(error),)
        )
        kind = next(base for base in type(error).__mro__ if not base.__name__.startswith(("_", "UFunc")))
        error = v.Raised((kind, tuple(t.emitter.call_stack()), None), (arguments, False, None))
    if issubclass(error.key[0], StopIteration) and _would_end_generator(t):
        throw(t, RuntimeError("generator raised StopIteration"))
    if t.catches(error.key[0]):
        flow.leave(t, RAISE, error)
    if error.key[0] not in t.calls.impossible:
        t.update_checkpoint()
    callbacks.send(t, effects.raise_, lambda encode: encode(error))
    raise Leave(Outcomes())


def _would_end_generator(t: Tracer) -> bool:
    lazy = [frame for frame in t.frame.users_frames() if frame.code.definition.is_lazy]
    return bool(lazy) and not issubclass(StopIteration, t.path.handlers[lazy[-1].outer_handlers :])


def new_slot(t: Tracer, op: Op) -> int:
    """An error that leaves a recursive callee is part of its result's form, and so has one slot in every trace."""
    if t.calls.families:
        return _LASTING_SLOTS + t.hints.heap.lasting_number((t.site(), op))
    return t.new_label("probe").number


def probe(t: Tracer, instruction: Instruction, errors: Errors) -> None:
    given, arguments = instruction.encode()
    slot = new_slot(t, instruction.op)
    code = v.Number(t.emit(effects.probe, *given, op=instruction.op.name, arguments=arguments, slot=slot))
    for number, error in enumerate(errors, 1):
        flow.when(t, t.equals(code, number), functools.partial(throw_kept, t, error, slot))


def warn(t: Tracer, category: str, message: str, value: v.Number) -> None:
    """Issue a warning. One that a filter makes an error goes on like any other."""
    slot, kind = new_slot(t, warnings.warn), library_warnings.category_named(category)
    if t.fits_checkpoint():
        t.update_checkpoint()
    has_raised = v.Number(t.emit(warnings.warn, t.ssa(value), category=category, message=message, slot=slot))
    # Only a handler needs a library's class itself, which a saved program cannot name.
    thrown = kind if kind.__module__ == "builtins" or issubclass(kind, t.path.handlers) else RuntimeWarning
    flow.when(t, has_raised, functools.partial(throw_kept, t, thrown, slot))


def throw_kept(t: Tracer, error: type[BaseException], slot: int) -> NoReturn:
    """The interpreter holds each probe's latest exception. One that must outlast the next gets a number."""
    if not t.hints.wants(NumberErrors()):
        throw(t, v.Raised((error, (), slot), ((), False, None)))
    number = v.Number(t.emit(effects.serial))
    callbacks.send(t, effects.host, lambda encode: ["keep", slot, _SHELF, encode(number)])
    throw(t, v.Raised((error, (), _SHELF), ((number,), False, None)))
