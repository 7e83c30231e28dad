"""Loops whose end depends on outside state, as `while not stop:` does.

A first trace takes that state for constant, and notes such loops. A second gives each of them a rarely taken
branch, in which it publishes its changes and reads its flags again. See `runtime.shared_state.following`.
"""

from __future__ import annotations

import enum
import json
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.boundary import callbacks, encoding, heap_waits
from oarlock.frontend.control import flow
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import Hints, HoldSteady
from oarlock.frontend.state.accesses import WHOLE, Read
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.state.waits import Following, Wait
from oarlock.frontend.syntax.exit_tests import ExitTest
from oarlock.runtime.signatures import Guard, Source
from oarlock_dialect import types
from oarlock_dialect.builder import definition
from oarlock_dialect.ops import effects
from oarlock_dialect.regions import producer
from oarlock_dialect.schema import Effect
from oarlock_transforms.functions import callee_name, callees, is_callee_argument, returned_by

_BOOLS, _FLOATS = (bool, np.bool_), (float, np.floating)


def extended(following: Following, t: Tracer) -> Following:
    """`following`, and what the trace has found."""
    waits, loops = t.waits.found.values(), dict(following.loops)
    for wait in waits:
        loops[wait.loop] = loops.get(wait.loop, False) or wait.reads_own_write
    flags = following.flags | {source: first for wait in waits for source, first in wait.flags.items()}
    began = [wait.began for wait in waits if wait.is_alone and wait.flags and not following.loops]
    if following.follows_others and t.waits.followed_since:  # Only this trace has got past the loop.
        began.append(t.waits.followed_since)
    others = _numbers_since(t, min(began)) if began else {}
    return Following(loops, flags, following.others | others, following.follows_others or bool(began))


def _numbers_since(t: Tracer, began: int) -> dict[Source, Any]:
    """The floats that are read from then on, and the ints that no loop reads. A loop's ints are often sizes."""
    accesses = t.outside.accesses
    numbers = [(number, read) for read in accesses.reads if (number := _number_at(t, read))]
    in_loops = {source for (source, _), read in numbers if read.is_in_loop}
    return {
        source: first
        for (source, first), read in numbers
        if accesses.last_read.get(source, 0) > began
        if issubclass(kind := v.python_type(read.value), _FLOATS) or (kind is int and source not in in_loops)
    }


def _number_at(t: Tracer, read: Read) -> tuple[Source, Any] | None:
    if _type_of(read.value) is None or (read.key is WHOLE and isinstance(read.box, v.Object)):
        return None
    return t.outside.source_of(read.box, read.key), t.outside.first_held(read.box, read.key)


def _type_of(value: Any) -> Any:
    """The type under which a number can be followed, or `None` if the value is not one that can."""
    kind = v.python_type(value)
    if getattr(value, "tensor_info", v.TensorInfo()) != v.TensorInfo() or issubclass(
        kind, complex | np.complexfloating
    ):
        return None
    if kind in types.PYTHON_NUMBERS:
        return None if v.is_long_integer(value) else types.PYTHON_NUMBERS[kind]
    is_scalar = issubclass(kind, np.generic) and value.dtype in types.ELEMENT_NAMES
    return types.Array((), value.dtype) if is_scalar else None


def evaluate_test(t: Tracer, test: ExitTest, evaluate: flow.Body) -> Any:
    """Evaluate an exit test, and note whether its loop waits on it. The last attempt at the loop counts."""
    reads, site = t.outside.accesses.reads, t.site()
    is_own_loop = any(loop in outer for loop in test.loops for outer, _ in t.loops.enclosing)
    if not t.loops.enclosing or (test.loops and not is_own_loop):
        return evaluate()
    first, value = len(reads), heap_waits.evaluate_test(t, test, evaluate)
    state = [read for read in reads[first:] if _is_state(read)]
    is_steady = all(_is_steady(t, x.value) for x in v.contained(value) if isinstance(x, v.Runtime))
    is_flag = bool(state) and state[-1].value is value and v.python_type(value) in _BOOLS
    polls = test.may_poll_a_list and (
        _is_outside_container(value) or any(x.box.kind is list for x in state if isinstance(x.box, v.Object))
    )
    is_container = _is_outside_container(value) and _has_known_length(t, value)
    t.waits.forget(site)
    if is_flag or (
        test.loops and (polls or is_container or (state and is_steady and not isinstance(value, v.Object)))
    ):
        flags = dict(filter(None, (_number_at(t, read) for read in state))) if is_steady or is_flag else {}
        reads_own_write = is_steady and any(
            t.outside.is_assigned(x.box, x.key) for x in state if _type_of(x.value)
        )
        (_, began), (loop, _) = t.loops.enclosing[0], t.loops.enclosing[-1]
        t.waits.note(site, Wait(loop, began, flags, test.is_alone and is_steady, reads_own_write))
    return value


def _is_state(read: Read) -> bool:
    """Whether it read data, and not a function, a module or the way to some other object."""
    if read.key is WHOLE and isinstance(read.box, v.Object):
        return read.box.kind in (list, dict)
    return read.value is None or isinstance(read.value, str | enum.Enum) or _type_of(read.value) is not None


def _is_outside_container(value: Any) -> bool:
    return isinstance(value, v.Object) and value.source is not None and hasattr(v.public_type(value), "clear")


def _has_known_length(t: Tracer, container: v.Object) -> bool:
    """Whether no iteration of the loop changes it."""
    held = (
        t.read(container).as_dict()["data"] if container.kind is not v.public_type(container) else container
    )
    return held not in t.path.state and held.edits not in t.path.state


def _is_steady(t: Tracer, value: ir.Value, calls: tuple[ir.Operation, ...] = ()) -> bool:
    """Whether a number is computed from the program's number inputs alone, if `calls` lead to its function.

    The arguments of a callee that is still being traced may be. It is not outlined if that makes a loop wait.
    """
    if (operation := producer(value)) is None:
        if calls and is_callee_argument(value):
            return _is_steady(t, calls[-1].operands[ir.BlockArgument(value).arg_number], calls[:-1])
        is_input = value in t.emitter.entry.arguments or (is_callee_argument(value) and not t.calls.families)
        return is_input and not types.type_of(value).shape
    if operation.name == "func.call":
        if t.calls.families or callee_name(operation) in t.calls.captured:  # It is recursive.
            return False
        callee = callees(t.emitter.entry.owner.operation.parent)[callee_name(operation)]
        return _is_steady(t, returned_by(callee)[ir.OpResult(value).result_number], (*calls, operation))
    op = definition(operation)
    return (
        op is not None
        and op.effect is Effect.PURE
        and all(_is_steady(t, x, calls) for x in operation.operands)
    )


def keep_up(t: Tracer) -> None:
    """At the head of a loop that waits: publish and follow, if the interpreter has run since the last time."""
    loop, _ = t.loops.enclosing[-1]
    if loop in t.waits.following.loops:
        t.waits.note_following(t.loops.enclosing[0].began)
        is_due = v.Number(t.emit(effects.due, at_first=int(t.waits.following.loops[loop])))
        flow.when(t, is_due, lambda: flow.when(t, _ask(t, ["begin"], False), lambda: _follow(t)))


def _follow(t: Tracer) -> None:
    for box, contents in t.path.state.items():
        if isinstance(box, v.Object) and box.source is not None and isinstance(contents, v.Choice):
            return flow.split_contents(t, box, lambda: _follow(t))
    outside, numbers = t.outside, []
    wanted = {**t.waits.following.others, **t.waits.following.flags}
    wanted = {source: first for source, first in wanted.items() if not t.hints.wants(HoldSteady(source))}
    for box, contents in t.path.state.items():
        entries = contents.as_dict() if isinstance(contents, v.Entries) else {WHOLE: contents}
        for key, held in entries.items() if box.source is not None else ():
            if _type_of(held) and not t.hints.wants(HoldSteady(source := outside.source_of(box, key))):
                if wanted.pop(source, v.DEAD) is not v.DEAD or isinstance(held, v.Runtime):
                    numbers.append((source, box, key, held))
    for source, first in wanted.items():
        if isinstance(first, v.Unread) and _type_of(first.target):
            variable = t.inputs.follow(first)
            numbers.append((source, variable, WHOLE, t.read(variable)))
    t.waits.note_followed(source for source, *_ in numbers)

    def describe(encode: encoding.Encoder) -> Any:
        rows = [
            [
                "tuple",
                outside.live_object(source.path[-2]),
                outside.live_object(source)[1],
                encode(v.python_type(held)),
            ]
            for source, _, _, held in numbers
        ]
        return ["follow", ["list", *rows]]

    callbacks.publish(t)
    callbacks.send(t, effects.host, describe)
    for position, (source, box, key, held) in enumerate(numbers):
        fresh = _ask(t, ["followed", position], held, v.hints_of(held) | {HoldSteady(source)})
        t.path.set(box, fresh if key is WHOLE else v.Entries.of({**t.path.state[box].as_dict(), key: fresh}))


def _ask(t: Tracer, template: Any, otherwise: Any, hints: Hints = frozenset()) -> v.Runtime:
    answer = t.emit(effects.ask, t.ssa(otherwise), action=json.dumps(template))
    return (v.Number if isinstance(_type_of(otherwise), types.Number) else v.Array)(answer, hints)


def watched(t: Tracer) -> list[Guard | Source] | None:
    """The guards and the inputs that a waiting loop, or what comes after it, relies on."""
    if (since := t.waits.followed_since) is None:
        return None

    def is_watched(source: Source, time: int = 0) -> bool:
        is_late = max(time, t.outside.accesses.last_read.get(source, 0)) > since
        return is_late and source not in t.waits.followed_sources

    guards = [guard for guard, time in t.outside.guards.items() if is_watched(guard.source, time)]
    sources = (given.source for given in t.inputs.inputs if given.source.parent is not None)
    return [
        *guards,
        *(x for x in sources if is_watched(x) or (x.step == "result_of" and is_watched(x.path[-2]))),
    ]
