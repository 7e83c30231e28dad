"""Functions of the library that are traced once for each set of types, and then called.

That needs all that they work on to be on the heap. Where it is not, or where they run a user's code, they are inlined.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mlir import ir
from mlir.dialects import func

from oarlock.frontend.control import flow
from oarlock.frontend.control.flattening import Flattener
from oarlock.frontend.heap.slots import SlotMerger
from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Form, Parts, form_key, hole_types, shapes_in
from oarlock.frontend.model.hints import InlineHelper
from oarlock.frontend.model.shapes import Shape
from oarlock.frontend.state.frames import Frame
from oarlock.frontend.state.labels import NEXT
from oarlock.frontend.state.restarts import Restart
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.types import to_mlir
from oarlock_transforms.functions import Kind, body_of, name_of, new_function
from oarlock_transforms.program.outlining import forget_callers, isolate

_BOUND_TO_CALLER = (v.Function, v.Iteration, v.Partial, v.Method, v.Raised, v.Text, v.Unread, v.Variable)


@dataclass(frozen=True)
class _Callee:
    name: str
    result: Form | None
    """`None` if it never returns."""
    resized: Sequence[Shape | None]
    visible_changes: int


def traced_once(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a function of the library that takes its arguments by position, and returns no array."""
    stand_in = table.primitive(function)
    table.intrinsic(stand_in, keeps_choices=True)(functools.partial(_call, function))
    return stand_in


def traced_last(function: Callable[..., None]) -> Callable[..., None]:
    """As `traced_once`, for one that gives nothing and widens no shape. A trace that will be repeated skips it."""

    def call(t: Tracer, *given: Any) -> None:
        if not t.hints.heap.is_stale:
            _call(function, t, *given)

    return table.primitive(call)


def bookkeeping(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `traced_once`, for a function whose changes no program can see."""

    def call(t: Tracer, *given: Any) -> Any:
        before, result = t.visible_changes, _call(function, t, *given)
        t.visible_changes = before
        return result

    return table.primitive(call)


def _call(function: Callable[..., Any], t: Tracer, *given: Any) -> Any:
    args = tuple(flow.narrowed(t, t.inputs.resolved(x)) for x in given)
    if not _may_call(t, function, args):
        return t.call(function, *args)
    flattener = Flattener(merger := SlotMerger(t))
    forms = Parts(args, tuple(map(merger.describe, args)))
    operands = flattener.flatten(args, forms)
    key: Any = function, form_key(forms), _versions(forms), t.path.handlers
    callee = t.calls.library_callees.get(key)
    if callee is None:
        callee = t.calls.library_callees[key] = _traced(t, function, forms)
    else:
        t.hints.heap.resized.extend(callee.resized)
        t.visible_changes += callee.visible_changes
    t.update_checkpoint()
    t.budget.spend_on_op()
    t.lasting_changes += 1
    types = [*map(to_mlir, hole_types(callee.result))] if callee.result else []
    with ir.InsertionPoint(t.emitter.block), t.emitter.location():
        results = func.CallOp(types, callee.name, operands).results
    return flattener.fill(callee.result, iter(results)) if callee.result else flow.end_path()


def _may_call(t: Tracer, function: Any, args: tuple[Any, ...]) -> bool:
    is_wanted = t.hints.heap.is_on and t.may_outline and not t.hints.wants(InlineHelper(function))
    return is_wanted and t.frame.rules is None and _can_cross(args) and t.fits_checkpoint()


def _can_cross(value: Any) -> bool:
    def can_cross(part: Any) -> bool:
        if isinstance(part, v.Array):
            return not (part.type.ref or part.tensor_info.tensor)
        return part.is_on_heap if isinstance(part, v.Object) else not isinstance(part, _BOUND_TO_CALLER)

    return all(map(can_cross, v.contained(value)))


def _versions(forms: Parts) -> tuple[int, ...]:
    """Of the shapes that the arguments lead to. A callee that was traced before one widened may have missed a path."""
    found = [*dict.fromkeys(x.root for x in shapes_in(forms))]
    for shape in found:
        found += [
            *dict.fromkeys(
                x.root for form in shape.slots.values() for x in shapes_in(form) if x.root not in found
            )
        ]
    return tuple(shape.widenings for shape in found)


def _traced(t: Tracer, function: Any, forms: Parts) -> _Callee:
    heap, flattener, result = t.hints.heap, Flattener(SlotMerger(t)), v.Variable()
    name, types = f"callee.{t.new_label('callee').number}", [*map(to_mlir, hole_types(forms))]
    callee = new_function(t.emitter.entry.owner.operation.parent, name, types, kind=Kind.CALLEE)
    resumed, resized = (t.emitter.block, t.path.state), len(heap.resized)
    changes = t.visible_changes

    def run() -> None:
        # A frame that tracebacks leave out marks where the callee begins.
        t.path.enter_frame(Frame(replace(t.frame.code, trusted=True), v.Scope({}), t.frame, function))
        t.assign(result, t.call(function, *flattener.fill(forms, iter(body_of(callee).arguments))))

    t.resume_at(body_of(callee), {})
    with (
        t.calls.in_library_callee(InlineHelper(function), bool(t.path.handlers)),
        t.checkpoints.in_iteration(None),
    ):
        ends, form, returned = flow.scope(t, run).states, None, []
    if NEXT in ends and _can_cross(value := ends[NEXT][result]):
        t.path.switch_to(ends[NEXT])
        returned = flattener.flatten(value, form := flattener.merger.describe(value))
    func.ReturnOp(returned, ip=ir.InsertionPoint(body_of(callee)))
    if isolate(callee) or [*ends] != [NEXT] * bool(form):  # It has an error for a handler, say.
        t.hints.apply(InlineHelper(function))
        raise Restart
    forget_callers(callee, len(t.emitter.call_stack()))
    t.resume_at(*resumed)
    return _Callee(name_of(callee), form, heap.resized[resized:], t.visible_changes - changes)
