"""Recursion as real calls.

Each outermost call of a recursive function has a family of callees, one for each function on the way round. A
parameter that every call passes on unchanged stays what it was outside. The others, and the result, have slots
that widen from one trace to the next.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from mlir import ir
from mlir.dialects import func

from oarlock.frontend.control import flow, merging
from oarlock.frontend.control.flattening import Flattener
from oarlock.frontend.evaluation import exceptions, inlining
from oarlock.frontend.heap import placement, records, slots
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Form, hole_types
from oarlock.frontend.model.hints import NumberErrors
from oarlock.frontend.model.shapes import Assigned
from oarlock.frontend.state.families import Family, Member
from oarlock.frontend.state.frames import Frame
from oarlock.frontend.state.labels import NEXT, RAISE, Label, Outcomes, State
from oarlock.frontend.state.path import Leave
from oarlock.frontend.state.restarts import Restart
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import effects, heap, views
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import PY_INT, to_mlir, type_of
from oarlock_transforms.analysis.aliasing import is_reference
from oarlock_transforms.functions import Kind, body_of, name_of, new_function, retype
from oarlock_transforms.program.outlining import close_over, forget_callers

_RESULT, _CAUGHT = "<result>", "<caught>"
Consumer = Callable[[Any], Any] | None


class Workspace:
    """A constant that holds run-time values for a recursion of the library's, which so needs a family of its own."""

    def __init__(self) -> None:
        self.born = v.tick()


def call(t: Tracer, code: v.Code, arguments: dict[str, Any], consumer: Consumer = None) -> Any:
    """A generator's `consumer` is traced inside the callee, so a loop over one begins a family of its own."""
    born = max([code.born, *(x.born for x in arguments.values() if isinstance(x, Workspace))])
    for family in t.calls.families:
        if born < family.began and consumer in (None, *(x.consumer for x in family.members.values())):
            _require_unchanged(t, family, t.path.state)
            _keep_errors(t, family)
            member = _member(t, family, code, arguments, consumer)
            result = _emit_call(t, member, _operands(t, member, arguments))
            return _after_call(t, result, functools.partial(flow.leave, t, family.onwards))
    if any(_closure_of(code) == key[1:-1] for x in t.calls.families for key in x.members if key[-1]):
        raise Unsupported(
            "a recursive generator can only pass on the items of its inner calls, as `yield from` does",
            "have it return a list",
        )
    return _with_class_attributes(t, lambda: _call_outermost(t, code, arguments, consumer))


def _keep_errors(t: Tracer, family: Family) -> None:
    """The inner call runs the very ops whose exceptions this one may still hold."""
    if t.frame.handling is not None:
        t.hints.apply(NumberErrors())
    merging.keep_errors(t, tuple(value for box, value in t.path.state.items() if box.born >= family.began))


def _changed_attributes(t: Tracer, site: Hashable) -> dict[tuple[type, str], None]:
    """The attributes of classes that the recursion which begins at `site` assigns to."""
    return t.hints.heap.lasting((site, _changed_attributes), {})


def _with_class_attributes(t: Tracer, body: flow.Body) -> Any:
    """A class is never on the heap, so each of those has a record for as long as `body` runs."""
    variables = [t.inputs.attribute_of(*place) for place in _changed_attributes(t, t.site())]
    if not (cells := {x: placement.cell_for(t, x) for x in variables if not x.is_on_heap}):
        return body()
    result = v.Variable()

    def run() -> None:
        with placement.kept_in(cells):
            t.assign(result, body())

    def copy_back(_: Any) -> None:
        for variable, cell in cells.items():
            t.assign(variable, records.get(t, cell, placement.CONTENTS))

    exceptions.then(t, run, copy_back)
    return t.path.pop(result)


def _move_variable(t: Tracer, family: Family, variable: v.Variable) -> None:
    if (kind := t.outside.classes.get(variable)) is not None and t.read(variable) is not v.UNBOUND:
        if (kind, variable.name) not in (changed := _changed_attributes(t, family.site)):
            changed[kind, variable.name] = None
            raise Restart
    placement.move_variable(t, variable)


def _call_outermost(t: Tracer, code: v.Code, arguments: dict[str, Any], consumer: Consumer) -> Any:
    if t.fits_checkpoint():
        t.update_checkpoint()
    family = Family(t.site(), v.tick(), dict(t.path.state), t.path.facts, t.new_label("onwards"))
    try:
        with t.calls.in_family(family):
            member = _member(t, family, code, arguments, consumer)
        operands = _operands(t, member, arguments)
    except BaseException:
        family.erase()
        raise
    if t.hints.heap.is_stale:
        family.erase()
    else:
        close_over([x.function for x in family.members.values()], t.calls.captured)

    def jump(leaving: v.Leaving) -> None:
        if leaving.key not in family.labels:  # Only an earlier trace went there.
            raise Leave(Outcomes())
        flow.leave(t, family.labels[leaving.key], *leaving.parts)

    return _after_call(t, _emit_call(t, member, operands), jump)


def _member(t: Tracer, family: Family, code: v.Code, arguments: dict[str, Any], consumer: Consumer) -> Member:
    """The callee for `code`, which is traced at its first call."""
    # The library's functions serve every type, and would otherwise mix all those that one structure has.
    types = tuple(_type_of(flow.narrowed(t, x)) for x in arguments.values()) if code.trusted else ()
    if (key := (types, *_closure_of(code), consumer)) not in family.members:
        twins = sum(other[:2] == key[:2] for other in family.members)
        slots_at = t.hints.heap.shape_at((family.site, *key[:2], twins), Member)
        name = f"callee.{t.new_label('callee').number}"
        function = new_function(t.emitter.entry.owner.operation.parent, name, kind=Kind.CALLEE)
        steady = {
            x: value for x, value in arguments.items() if x not in slots_at.slots and _is_older(value, family)
        }
        family.members[key] = member = Member(function, slots_at, steady, consumer)
        _admit(t, member, arguments)
        _trace(t, family, member, code, [*arguments])
    return family.members[key]


def _closure_of(code: v.Code) -> tuple[Hashable, ...]:
    """Two functions with one definition are the same one if they see the same variables."""
    return code.definition, *(code.scope.variables.values() if code.scope else ())


def _type_of(value: Any) -> Hashable:
    if isinstance(value, v.Choice):
        return frozenset(map(_type_of, value.options.values()))
    return value.shape.root if v.is_on_heap(value) else v.python_type(value)


def _is_older(value: Any, family: Family) -> bool:
    def is_older(part: Any) -> bool:
        born = part.key.born if isinstance(part, v.Function) else getattr(part, "born", 0)
        return born < family.began and not isinstance(part, v.Iteration)

    return all(map(is_older, v.contained(value)))


def _admit(t: Tracer, member: Member, arguments: dict[str, Any]) -> None:
    """Widen the callee's slots for one more call."""
    for name, value in arguments.items():
        if name in member.steady and not _is_same(member.steady[name], value):
            slots.admit(t, member.slots, name, member.steady.pop(name))
        if name not in member.steady:
            slots.admit(t, member.slots, name, flow.narrowed(t, value))
    caught = t.hints.heap.lasting((member.slots, _CAUGHT), {})
    for kind in t.path.handlers if t.fits_checkpoint() else [BaseException]:
        if kind not in caught:
            caught[kind] = None
            t.hints.heap.note_widened(member.slots)


def _is_same(a: Any, b: Any) -> bool:
    if isinstance(a, v.Function) and isinstance(b, v.Function):
        return a is b or (a.key.source is not None and a.key.source == b.key.source)
    return v.identical(a, b)


def _trace(t: Tracer, family: Family, member: Member, code: v.Code, names: list[str]) -> None:
    body, resumed, context = body_of(member.function), (t.emitter.block, t.path.state), t.path.context()
    forms, result, callers = t.hints.heap.note_used(member.slots).slots, v.Variable(), t.emitter.call_stack()
    flattener = Flattener(slots.SlotMerger(t))

    def received(form: Form) -> Any:
        given = [body.add_argument(to_mlir(type_), ir.Location.unknown()) for type_ in hole_types(form)]
        return flattener.fill(form, iter(given))

    def run() -> None:
        # A frame that tracebacks leave out marks where the callee begins.
        frame = Frame(replace(code, trusted=True), v.Scope({}), t.frame, member.slots.places[0])
        frame.frames_left = v.Number(body.add_argument(to_mlir(PY_INT), ir.Location.unknown()))
        t.path.restore((frame, (*t.hints.heap.lasting((member.slots, _CAUGHT), {}),), family.facts))
        given = {x: member.steady[x] if x in member.steady else received(forms[x]) for x in names}
        t.call(_require_room, frame.frames_left)
        t.emit(effects.poll)
        t.assign(result, inlining.run(t, code, given, member.consumer))

    def finish() -> None:
        outcomes = flow.scope(t, run)
        flow.handle(t, outcomes, {x: functools.partial(unwind, x) for x in outcomes.states if x is not NEXT})

    def unwind(label: Label) -> None:
        payload = t.path.pop(label)
        if label is RAISE:
            payload = v.Unwinding(None, (payload,))
        elif label is not family.onwards:
            names = {known: name for name, known in family.labels.items()}
            family.labels[name := names.get(label, (label.name, len(names)))] = label
            payload = v.Leaving(name, (payload,))
        t.assign(result, payload)

    t.resume_at(body, dict(family.state))
    version = t.outside.version
    with t.checkpoints.in_iteration(t.outside.moment()):
        end, returned = flow.scope(t, finish).states.get(NEXT), []
    if end is not None:
        t.path.switch_to(end)
        _require_unchanged(t, family, end)
        slots.admit(t, member.slots, _RESULT, end[result])
        returned = flattener.flatten(end[result], forms[_RESULT])
    elif forms.get(_RESULT):
        returned = flattener.filler(forms[_RESULT])
    for box in t.outside.changed_since(version):  # It may have put back what it changed, or raised.
        if isinstance(box, v.Variable):
            _move_variable(t, family, box)
        placement.move_outside(t, box)
    func.ReturnOp(returned, ip=ir.InsertionPoint(body))
    retype(member.function)
    forget_callers(member.function, len(callers))
    t.resume_at(*resumed)
    t.path.restore(context)


def _require_room(frames_left: int) -> None:
    if frames_left < 0:
        raise RecursionError("maximum recursion depth exceeded")


def _require_unchanged(t: Tracer, family: Family, state: State) -> None:
    """A callee shares only the heap with its callers, so whatever else it changes must move there."""
    for box, value in list(state.items()):
        before = family.state.get(box, box.initial)
        if box.born >= family.began or value is before or value is v.DEAD:
            continue
        if progress := [x for x in v.contained(before) if isinstance(x, Assigned)]:
            for option in progress:
                records.seal_with(t, option)
        elif isinstance(box, v.Variable):
            _move_variable(t, family, box)
        elif not box.is_on_heap:
            placement.move(t, box, before, value)


def _operands(t: Tracer, member: Member, arguments: dict[str, Any]) -> list[ir.Value]:
    _admit(t, member, arguments)
    flattener, forms = Flattener(slots.SlotMerger(t)), member.slots.slots
    varying = [
        (flow.narrowed(t, x), forms[name]) for name, x in arguments.items() if name not in member.steady
    ]
    return [t.ssa(_frames_left(t)), *(flat for pair in varying for flat in flattener.flatten(*pair))]


def _frames_left(t: Tracer) -> Any:
    """How many frames Python would allow beyond that of the call which is about to be made."""
    frame, taken = t.frame, 1
    while frame.caller is not None and frame.frames_left is None:
        is_counted = frame.caller.frames_left is not None  # It is the callee's own.
        frame, taken = frame.caller, taken + (frame.is_pythons and not is_counted)
    with t.calls.never_raising(OverflowError):
        return t.call(operator.sub, frame.frames_left or v.Number(t.emit(heap.depth_left)), taken)


def _emit_call(t: Tracer, member: Member, operands: list[ir.Value]) -> Any:
    form, flattener = member.slots.slots.get(_RESULT), Flattener(slots.SlotMerger(t))
    t.budget.spend_on_op()
    t.note_lasting_change()
    t.hints.heap.resized.append(None)
    if t.hints.heap.is_stale:
        results = flattener.filler(form) if form else []
    else:
        types = [*map(to_mlir, hole_types(form))] if form else []
        captured = t.calls.captured.get(name_of(member.function), ())
        with ir.InsertionPoint(t.emitter.block), t.emitter.location():
            results = list(func.CallOp(types, name_of(member.function), [*operands, *captured]).results)
    if form is None:
        t.meet_empty_slot()
    # An array that comes back may be one that the caller has under another name.
    results = [t.emit(views.relax, x, axes=()) if is_reference(x) and type_of(x).ref else x for x in results]
    return flattener.fill(form, iter(results))


def _after_call(t: Tracer, result: Any, jump: Callable[[v.Leaving], None]) -> Any:
    """The result, on the paths where the callee has returned one."""
    if isinstance(result, v.Unwinding):
        flow.split(t, result.parts[0], t.throw)
    if isinstance(result, v.Leaving):
        jump(result)
    for tag, option in result.options.items() if isinstance(result, v.Choice) else ():
        if isinstance(option, v.Unwinding | v.Leaving):
            flow.when(t, flow.is_option(t, result, tag), functools.partial(_after_call, t, option, jump))
    return flow.narrowed(t, result)
