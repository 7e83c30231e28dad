"""The survey: a trace that goes on after each refusal, to find every line that cannot be compiled."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from mlir import ir

from oarlock.errors import CompileError
from oarlock.frontend.control import flow
from oarlock.frontend.limits import MAX_RESTARTS
from oarlock.frontend.outermost import located, spread
from oarlock.frontend.state.restarts import AppliedHints, Restart
from oarlock.frontend.survey.surveyor import Surveyor
from oarlock.frontend.survey.unknowns import UNKNOWN, SurveyHints
from oarlock.runtime.signatures import Input, Source
from oarlock_dialect.schema import Unsupported
from oarlock_transforms.functions import body_of, new_function

SURVEY_STEPS = 40_000
"""For all the traces of one survey, so that a refusal never takes more than a few seconds longer."""
STEPS_WITHOUT_HEAP = 15_000


def survey(
    function: Any,
    parameters: inspect.Signature,
    arguments: Mapping[str, Any] | None,
    hints: AppliedHints,
    declared: Mapping[Source, Input],
    imports: bool = True,
) -> Sequence[CompileError]:
    """The refusals, nearly in the order in which a call meets them. A line may be among them several times.

    Without `arguments`, all are unknown. Without `imports`, no module is loaded for the function.
    A survey that runs out of steps, or into a fault, gives what it has found.
    """
    found: list[CompileError] = []
    on_heap: list[CompileError] = []
    own_hints, steps = SurveyHints.after(hints), SURVEY_STEPS

    def settle(noted: list[CompileError]) -> None:
        nonlocal steps
        for _ in range(MAX_RESTARTS):
            module = ir.Module.create()
            entry = body_of(new_function(module, "survey"))
            t = Surveyor(function, noted, on_heap, entry, own_hints, declared, steps)
            if not imports:  # As in a branch that may never run, an import is then left to the interpreter.
                t.budget.leave_rest_to_interpreter(steps)
                t.emitter.open_block()
            with contextlib.suppress(Restart):
                flow.scope(t, functools.partial(_call, t, function, parameters, arguments, noted))
                if not own_hints.heap.is_stale:
                    return
            steps -= t.budget.steps

    with contextlib.suppress(Exception):
        settle(found)
        if on_heap:  # As a trace does, it tries without the heap. That counts if it refuses no other line.
            own_hints.turn_heap_off(on_heap[0])
            steps, without_heap = min(steps, STEPS_WITHOUT_HEAP), list[CompileError]()
            settle(without_heap)
            if _lines(without_heap) <= _lines([*found, *on_heap]):
                return [*found, *without_heap]
    return [*found, *on_heap]


def _lines(errors: Sequence[CompileError]) -> set[tuple[str, int]]:
    return {(error.refusals[0].file, error.refusals[0].line) for error in errors}


def _call(
    t: Surveyor,
    function: Any,
    parameters: inspect.Signature,
    arguments: Mapping[str, Any] | None,
    found: list[CompileError],
) -> None:
    def loaded(source: Source, value: Any) -> Any:
        try:
            return UNKNOWN if value is UNKNOWN else t.inputs.load(source, value)
        except Unsupported as refusal:
            found.append(located(t, function, refusal))
            return UNKNOWN

    callee = loaded(Source.root(function), function)
    if arguments is None:
        t.call_with_any_arguments(callee)
    else:
        args, kwargs = spread(parameters, {x: loaded(Source.argument(x), arguments[x]) for x in arguments})
        t.call(callee, *args, **kwargs)
