"""Outlining: tracing a user's helper into a function of its own, which later calls with the same types reuse.

That is exact only if nothing but arrays and numbers cross the call. Any other call is inlined.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mlir import ir
from mlir.dialects import func

from oarlock.frontend.control import flow
from oarlock.frontend.evaluation import inlining
from oarlock.frontend.limits import OUTLINE_AFTER_STEPS, SMALL_HELPER_STEPS, TooLarge
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import InlineHelper
from oarlock.frontend.state.frames import Frame
from oarlock.frontend.state.helpers import Outlined
from oarlock.frontend.state.labels import NEXT
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.templates import mentioned
from oarlock_dialect.regions import producer, walk
from oarlock_dialect.schema import Unsupported
from oarlock_transforms.analysis.aliasing import Aliasing, is_reference
from oarlock_transforms.functions import Kind, body_of, name_of, new_function
from oarlock_transforms.program.outlining import forget_callers, isolate


class _MustInline(Exception):
    """A value cannot cross a call."""


def call(t: Tracer, code: v.Code, arguments: dict[str, Any]) -> Any:
    """Inline the helper until that has taken many steps for these types, and from then on call it."""
    if not _may_outline(t, code):
        return inlining.run(t, code, arguments)
    given: list[v.Runtime] = []
    try:
        types = _described(t, tuple(arguments.values()), given)
    except _MustInline:
        return inlining.run(t, code, arguments)
    context = bool(t.loops.enclosing), t.loops.text_grows, t.calls.none_is_one_option, code.rules
    helper = t.calls.helper((code.source, code.definition, types, context))
    if helper.inlined_steps >= OUTLINE_AFTER_STEPS and not helper.is_settled:
        helper.settle(_outlined(t, code, arguments, given))
    elif helper.outlined is not None and _fits(helper.outlined, given):
        _repeat_bookkeeping(t, helper.outlined)
    if helper.outlined is not None and _fits(helper.outlined, given):
        return _emit_call(t, helper.outlined, given)
    steps, version = t.budget.steps, t.outside.version
    result = inlining.run(t, code, arguments)
    helper.note_inlined(steps := t.budget.steps - steps)
    if not helper.is_settled and (
        steps < SMALL_HELPER_STEPS or t.outside.version != version or not _is_plain(result)
    ):
        helper.settle(None)
    return result


def _may_outline(t: Tracer, code: v.Code) -> bool:
    """Whether the helper is one from outside, whose errors would end the program with nothing left to do."""
    return not (
        code.trusted
        or not t.may_outline
        or code.source is None
        or t.path.handlers
        or t.frame.handling is not None
        or t.calls.recursive
        or t.calls.order_check
        or t.calls.families
        or t.waits.following.loops
        or t.outside.has_pending_changes()
        or t.hints.wants(InlineHelper(code.definition))
        or any(frame.code.definition.is_lazy for frame in t.frame.users_frames())
    )


# Values that cross the call.


def _described(t: Tracer, value: Any, given: list[v.Runtime]) -> Any:
    """All that a trace can learn of an argument. Its run-time values are added to `given`, each once."""
    if type(value) in (bool, int, float, str, type(None)):
        return type(value), repr(value) if type(value) is float else value
    if type(value) in (v.Number, v.Array):
        if value not in given:
            is_second_name = is_reference(value.value) and any(x.value == value.value for x in given)
            if is_second_name or any(getattr(value, "implies", ())):
                raise _MustInline
            given.append(value)
        position = given.index(value)
        return position, value.type, value.hints, _numbered(value.tensor_info, position)
    if isinstance(value, tuple) and id(value) not in t.inputs.records:
        return type(value), *(_described(t, part, given) for part in value)
    if isinstance(value, v.Wide):
        return value.key, *(_described(t, part, given) for part in value.parts)
    if _is_from_outside(value):
        return value
    if v.is_constant(value) and not isinstance(value, tuple):
        return v.Exactly(value)
    raise _MustInline


def _is_from_outside(value: Any) -> bool:
    """Such an object is the same at every call, as long as no change to outside state is pending."""
    if isinstance(value, v.Function):
        return value.key.source is not None
    return isinstance(value, v.Object | v.Opaque) and value.source is not None


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return type(value) in (v.Number, v.Array, v.Wide) or v.is_constant(value)


def _numbered(info: v.TensorInfo, position: int) -> v.TensorInfo:
    """In a callee, the negative number `~position` stands for the program's inputs that an argument comes from."""
    inputs = frozenset([~position] if info.inputs else [])
    return replace(info, inputs=inputs, name=~position if isinstance(info.name, int) else info.name)


def _renumbered(info: v.TensorInfo, given: list[v.Runtime]) -> v.TensorInfo:
    inputs = frozenset().union(*(given[~k].tensor_info.inputs if k < 0 else {k} for k in info.inputs))
    name = given[~info.name].tensor_info.name if isinstance(info.name, int) and info.name < 0 else info.name
    return replace(info, inputs=inputs, name=name)


def _substituted(value: Any, replacement: Callable[[v.Runtime], v.Runtime]) -> Any:
    if isinstance(value, tuple | v.Wide) and not v.is_constant(value):
        return v.with_parts(value, [_substituted(part, replacement) for part in v.parts_of(value)])
    return replacement(value) if isinstance(value, v.Runtime) else value


# Making the callee.


def _outlined(t: Tracer, code: v.Code, arguments: dict[str, Any], given: list[v.Runtime]) -> Outlined | None:
    """`None` if the helper turns out to do more than compute numbers and new arrays, and write to old ones."""
    module, types = t.emitter.entry.owner.operation.parent, [x.value.type for x in given]
    function = new_function(module, f"callee.{t.new_label('callee').number}", types, kind=Kind.CALLEE)
    parameters = [
        type(x)(argument, x.hints, _numbered(x.tensor_info, position))
        for position, (x, argument) in enumerate(zip(given, body_of(function).arguments, strict=True))
    ]
    stand_in = dict(zip(given, parameters, strict=True))
    inner = {name: _substituted(value, stand_in.__getitem__) for name, value in arguments.items()}
    began, reads, before = (
        v.tick(),
        len(t.outside.accesses.reads),
        (t.budget.steps, t.budget.ops, t.loops.begun),
    )
    result = _traced_in(t, function, code, inner)
    if result is not v.UNBOUND and _is_plain(result) and not t.calls.recursive and not t.waits.found:
        returned = [
            x for x in dict.fromkeys(v.contained(result)) if isinstance(x, v.Runtime) and x.born > began
        ]
        func.ReturnOp([x.value for x in returned], ip=ir.InsertionPoint(body_of(function)))
        captured = isolate(function)
        older = [
            x for x in v.contained(result) if isinstance(x, v.Runtime) and x not in (*returned, *parameters)
        ]
        is_visible = all(
            producer(x) is None and x.owner == t.emitter.entry for x in (*captured, *(y.value for y in older))
        )
        if is_visible and _is_self_contained(function):
            forget_callers(function, len(t.emitter.call_stack()))
            after = t.budget.steps, t.budget.ops, t.loops.begun
            steps, ops, loops = (new - old for new, old in zip(after, before, strict=True))
            read = t.outside.accesses.reads[reads:]
            return Outlined(
                name_of(function), parameters, captured, returned, result, steps, ops, loops, read
            )
    function.erase()
    t.budget.refund(t.budget.steps - before[0], t.budget.ops - before[1])
    return None


def _traced_in(t: Tracer, function: ir.Operation, code: v.Code, arguments: dict[str, Any]) -> Any:
    """The helper's result, or `UNBOUND` if it never returns or has changed something that was there before it."""
    result, began, block, state = v.Variable(), v.tick(), t.emitter.block, t.path.state
    version = t.outside.version

    def body() -> None:
        # What loops and lists learn is kept by site, and has a callee's numbers for the inputs. A frame
        # that tracebacks leave out keeps those sites apart from the ones of inlined calls.
        infos = tuple(
            x.tensor_info for x in v.contained(tuple(arguments.values())) if isinstance(x, v.Runtime)
        )
        t.path.enter_frame(Frame(replace(code, trusted=True), v.Scope({}), t.frame, infos))
        t.assign(result, inlining.run(t, code, arguments))

    t.resume_at(body_of(function), {})
    try:
        ends = flow.scope(t, body).states
    except TooLarge:
        raise
    except Unsupported:
        # It may have needed to know where an argument came from. If not, the inlined call is refused too.
        t.hints.apply(InlineHelper(code.definition))
        raise
    t.resume_at(block, state)
    if [*ends] != [NEXT] or t.outside.version != version:
        return v.UNBOUND
    return ends[NEXT][result] if all(box is result or box.born > began for box in ends[NEXT]) else v.UNBOUND


def _is_self_contained(function: ir.Operation) -> bool:
    """Whether its results share memory with nothing, and it needs the interpreter only to raise plain errors."""
    for operation in walk(function):
        if operation.name in ("oar.host", "oar.interpret", "oar.probe", "oar.interrupted", "oar.checkpoint"):
            return False
        if operation.name == "oar.raise":
            template = json.loads(operation.attributes["error"].value)
            if any(mentioned(template, "object")) or any(mentioned(template, "array")):
                return False
    count = len(body_of(function).arguments)
    return all(max(group) < count for group in Aliasing(function.parent).summary(function).aliases)


# Calling it.


def _fits(outlined: Outlined, given: list[v.Runtime]) -> bool:
    """The callee took its arguments to be other objects than the globals that it reads."""
    return not any(x.value in outlined.captured for x in given)


def _repeat_bookkeeping(t: Tracer, outlined: Outlined) -> None:
    """The trace goes on, and meets its limits, as if it had inlined the call."""
    t.budget.spend(outlined.steps, outlined.ops)
    t.loops.count_begun(outlined.loops)
    for read in outlined.reads:
        t.outside.accesses.note_read(*read)


def _emit_call(t: Tracer, outlined: Outlined, given: list[v.Runtime]) -> Any:
    operands = [x.value for x in given] + outlined.captured
    with ir.InsertionPoint(t.emitter.block), t.emitter.location():
        results = func.CallOp([x.value.type for x in outlined.returned], outlined.name, operands).results
    t.note_lasting_change()  # The callee may write to its arguments.
    t.hints.heap.resized.append(None)
    actual = dict(zip(outlined.parameters, given, strict=True))
    for x, value in zip(outlined.returned, results, strict=True):
        actual[x] = type(x)(value, x.hints, _renumbered(x.tensor_info, given))
    return _substituted(outlined.result, lambda x: actual.get(x, x))
