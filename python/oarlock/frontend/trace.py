"""Traces one call of a function into a program, with the guards that say which calls it serves."""

from __future__ import annotations

import bisect
import contextlib
import functools
import inspect
import itertools
import time
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import func

from oarlock.errors import CompileError
from oarlock.frontend import fragments
from oarlock.frontend.boundary import heap_shapes, heap_waits, waiting
from oarlock.frontend.boundary.encoding import Encoder
from oarlock.frontend.boundary.write_back import changes_of, with_changes
from oarlock.frontend.composites import emitting  # noqa: F401  (it adds its entries to the table)
from oarlock.frontend.control import flow
from oarlock.frontend.evaluator import Evaluator
from oarlock.frontend.intrinsics.integer_operators import clear_marks
from oarlock.frontend.limits import (
    FREE_FALLBACKS,
    MANY_PARTS,
    MAX_FALLBACK_STEPS,
    MAX_RESTARTS,
    MAX_STEPS,
    STEPS_FOR_UNROLLED_DATA,
    TooLarge,
)
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import Foreign, all_of, refusal_at
from oarlock.frontend.outermost import FAULTS, located, spread
from oarlock.frontend.retries import RetryingEvaluator
from oarlock.frontend.state.budget import Ration, too_large, weight_of
from oarlock.frontend.state.labels import NEXT, RAISE
from oarlock.frontend.state.restarts import AppliedHints, Restart
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.state.waits import Following
from oarlock.frontend.survey import survey
from oarlock.runtime.signatures import Change, Guard, Input, Signature, Source
from oarlock_dialect.locations import from_location
from oarlock_dialect.regions import walk
from oarlock_dialect.schema import Unsupported
from oarlock_transforms.analysis.aliasing import written_arguments
from oarlock_transforms.functions import body_of, new_function, remove_unused_functions, retype
from oarlock_transforms.program.lent_arrays import settle_lent_arrays
from oarlock_transforms.program.promote_references import promote_references
from oarlock_transforms.program.remove_dead_code import remove_dead_code

_TOO_DEEP = Unsupported(
    "this code, or a value that it builds, is too large or too deeply nested to compile",
    "keep the values in flat lists or arrays",
)


Traced = tuple[ir.Module, Signature]


@np.errstate(all="ignore")  # For what is computed at compile time.
def trace(
    function: Callable[..., Any] | fragments.Fragment,
    name: str,
    parameters: inspect.Signature,
    arguments: Mapping[str, Any],
    hints: AppliedHints,
    declared: Mapping[Source, Input],
    follows: bool = False,
    ration: Ration | None = None,
) -> list[Traced]:
    """The program that reads outside state once. If it `follows` and a loop waits on that state, a second one does.

    Each signature's `bytecode` is left empty. Arguments in `declared` get that type, whatever their value.
    Without a `ration` a refusal is a failure, and the error lists every line that is refused.
    """

    def traced(hints: AppliedHints, following: Following) -> tuple[Tracer, Traced]:
        try:
            return _settled(function, name, parameters, arguments, hints, declared, following, ration)
        finally:
            hints.heap.forget_samples()

    hints.begin_program()
    t, plain = traced(hints, Following())
    hints.note_program(plain[1])
    if not (follows and t.waits.found):
        return [plain]
    wanted = waiting.extended(Following(), t)
    *preferred, least = wanted, *wanted.fallbacks()
    for following in preferred:
        with contextlib.suppress(CompileError):  # A branch that a flag had ruled out may not compile.
            t, live = traced(own_hints := hints.copy(), following)
            while not following.covers(wider := waiting.extended(following, t)):
                t, live = traced(own_hints, following := wider)
            return [plain, live]
    return [plain, traced(hints.copy(), least)[1]]


def _settled(
    function: Callable[..., Any] | fragments.Fragment,
    name: str,
    parameters: inspect.Signature,
    arguments: Mapping[str, Any],
    hints: AppliedHints,
    declared: Mapping[Source, Input],
    following: Following,
    ration: Ration | None,
) -> tuple[Tracer, Traced]:
    """Trace until the hints stop changing."""

    def with_the_others(first: CompileError) -> CompileError:
        # Whoever asked for a program that follows outside state has another to fall back on.
        if ration or following.loops or isinstance(function, fragments.Fragment):
            return first
        others = survey(function, parameters, arguments, hints, declared)
        if not t.frame.users_frames():  # The survey finds a result that is refused again, at its `return`.
            others = [x for x in others if x.refusals[0].cause != first.refusals[0].cause]
        return all_of([first, *others])

    spent, spent_rolled, refusal_when_rolled, withheld, fallbacks = 0, 0, None, 0, list[int]()
    for attempt in itertools.count():
        module = ir.Module.create()
        program = new_function(module, name)
        was_rolled = hints.is_rolled
        # A trace with its loops rolled is only worth a try while it stays small.
        step_limit = MAX_STEPS // 2 - spent_rolled if was_rolled else None
        has_retries = isinstance(function, fragments.Fragment) and function.has_retries
        t = (RetryingEvaluator if has_retries else Evaluator)(
            body_of(program), hints, declared, following, step_limit
        )
        if ration:
            t.budget.leave_rest_to_interpreter(ration.steps - withheld, ration.deadline)
            t.outside.vet_guards(functools.partial(_vet, t, ration))
        try:
            template = _trace_call(t, function, parameters, arguments)
            changes = changes_of(t)
            if ration:
                _open_changed_numbers(t, changes)
            shapes = heap_shapes.described(t)
            if hints.heap.is_stale:
                raise Restart
            heap_waits.refuse_waits(t)
            break
        except (Restart, RecursionError, Unsupported, *FAULTS) as stop:
            spent, spent_rolled = spent + t.budget.steps, spent_rolled + t.budget.steps * was_rolled
            # A trace with stale shapes may have met what no run would.
            goes_again = isinstance(stop, Restart) or (hints.heap.is_stale and not isinstance(stop, TooLarge))
            if hints.heap.refusal is not None:
                fallbacks.append(t.budget.steps)
                goes_again &= len(fallbacks) <= FREE_FALLBACKS or sum(fallbacks) <= MAX_FALLBACK_STEPS
            if goes_again and attempt < MAX_RESTARTS and spent <= 4 * MAX_STEPS:
                if ration and not withheld:
                    ration.refund(t.budget.steps)
                continue
            error = located(t, function, _refusal_for(stop))
            if hints.heap.is_on and not isinstance(stop, Foreign) and not _is_used_up(t, ration):
                if ration and len(hints.heap.shape_of) > MANY_PARTS:
                    withheld = max(ration.steps - t.budget.steps - STEPS_FOR_UNROLLED_DATA, 0)
                hints.turn_heap_off(error)
                continue
            if hints.heap.refusal is not None and not isinstance(stop, Foreign) and not hints.is_rolled:
                first = hints.heap.refusal
                raise (first if first.refusals[0].is_too_large else with_the_others(first)) from None
            if isinstance(stop, FAULTS):
                raise with_the_others(error) from None
            if not hints.is_rolled or _is_used_up(t, ration):
                if isinstance(stop, Unsupported) and not isinstance(stop, TooLarge):
                    raise with_the_others(error) from None
                raise (isinstance(stop, TooLarge) and refusal_when_rolled) or error from None
            hints.undo_rolling()
            refusal_when_rolled = None if isinstance(stop, TooLarge) else error
        finally:
            if ration:
                ration.steps, ration.statements = ration.steps - t.budget.steps, t.budget.statements
    retype(program)
    remove_unused_functions(module)
    settle_lent_arrays(program)
    written = written_arguments(program)
    promote_references(module)
    remove_dead_code(module)
    clear_marks(module)
    if ration:
        _require_within(ration, module)
    return t, (
        module,
        Signature(
            arguments=tuple(arguments),
            guards=list(t.outside.guards),
            inputs=t.inputs.inputs,
            written=written,
            objects=list(t.outside.objects),
            result=template,
            bytecode=b"",
            function=name,
            tensors=frozenset(t.inputs.tensors),
            changes=changes,
            watched=waiting.watched(t),
            shapes=shapes,
            apart=heap_shapes.apart(t),
        ),
    )


def _refusal_for(stop: BaseException) -> Unsupported:
    """A fault must not pass for an error of the user's program, which a caller might catch."""
    if not isinstance(stop, FAULTS):
        return stop if isinstance(stop, Unsupported) else _TOO_DEEP
    place = traceback.extract_tb(stop.__traceback__)[-1]
    cause = f"this cannot be compiled, because of a fault in Oarlock ({stop!r} in `{place.name}`)"
    return Unsupported(cause, "write it another way, and report this")


def _is_used_up(t: Tracer, ration: Ration | None) -> bool:
    return ration is not None and (t.budget.steps > ration.steps or time.thread_time() > ration.deadline)


def _vet(t: Tracer, ration: Ration, guard: Guard) -> None:
    """One statement may look at any number of objects, so each new guard is a step."""
    t.budget.spend(guard not in t.outside.guards)
    ration.vet(guard)


def _open_changed_numbers(t: Tracer, changes: Mapping[Any, Change]) -> None:
    """A number that the program changes will have varied by the next call, so a program for its value is wasted."""
    changed = {change.source for change in changes.values()}
    fixed = [
        x.source
        for x in t.outside.guards
        if x.test == "equal" and isinstance(x.expected, int | float | np.number)
    ]
    if fresh := [source for source in fixed if source in changed and not t.hints.is_varying(source)]:
        for source in fresh:
            t.hints.note_varying(source)
        raise Restart


def _require_within(ration: Ration, module: ir.Module) -> None:
    """The refusal is at the op with which the ration runs out."""
    operations = walk(module.operation)
    spent = list(itertools.accumulate(map(weight_of, operations)))
    if spent[-1] > ration.ops:
        places = (from_location(x.location) for x in operations[bisect.bisect(spent, ration.ops) :])
        raise refusal_at(next(filter(None, places), []), too_large(True))
    ration.ops -= int(spent[-1])


def _call_of(
    t: Tracer, function: Any, parameters: inspect.Signature, arguments: Mapping[str, Any]
) -> flow.Body:
    if isinstance(function, fragments.Fragment):
        return lambda: fragments.run(t, function, arguments)
    args, kwargs = spread(parameters, {x: t.inputs.load(Source.argument(x), arguments[x]) for x in arguments})
    callee = t.inputs.load(Source.root(function), function)
    return lambda: t.call(callee, *args, **kwargs)


def _trace_call(t: Tracer, function: Any, parameters: inspect.Signature, arguments: Mapping[str, Any]) -> Any:
    """Fill the entry block, and return the template of the call's result."""
    call, result = _call_of(t, function, parameters, arguments), v.Variable()

    def finish() -> None:
        outcomes = flow.scope(t, lambda: t.assign(result, call()))
        flow.handle(t, outcomes, {RAISE: lambda: t.assign(result, v.Unwinding(None, (t.path.pop(RAISE),)))})

    encode, template = Encoder(t), None
    if (end := flow.scope(t, finish).states.get(NEXT)) is not None:
        t.path.switch_to(end)
        template = with_changes(t, encode, encode(t.path.state[result]))
        encode.require_identities()
    with ir.InsertionPoint(t.emitter.block):
        func.ReturnOp(encode.leaves)
    t.literals.finish()
    return template
