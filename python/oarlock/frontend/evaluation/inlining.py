"""Inlining: tracing the body of a Python function in a frame of its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock.frontend.control import flow
from oarlock.frontend.evaluation import statements
from oarlock.frontend.heap import placement
from oarlock.frontend.limits import (
    DEEP_CALLS,
    INLINED_RECURSION_DEPTH,
    INLINED_RECURSIVE_CALLS,
    MANY_HINTS,
    MAX_CALL_DEPTH,
    MAX_LIBRARY_NESTING,
    MAX_NESTED_GENERATORS,
    MAX_RECURSIVE_CALLS,
    RATIONED_RECURSIVE_CALLS,
)
from oarlock.frontend.model import values as v
from oarlock.frontend.state.frames import Frame
from oarlock.frontend.state.restarts import Restart
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported


def bind(t: Tracer, function: v.Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The value of each parameter, in order. Raises `TypeError` if the arguments do not fit."""
    definition = function.key.definition
    bound, defaults = (
        definition.bind(args, kwargs),
        dict(zip(function.key.defaulted, function.parts, strict=True)),
    )
    for name, parameter in definition.signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            bound[name] = t.new_dict(bound.get(name, {}))
        elif name not in bound:
            bound[name] = t.inputs.resolved(defaults.get(name, ()))
            if name not in defaults and parameter.kind is not parameter.VAR_POSITIONAL:
                raise TypeError(f"missing a required argument: '{name}'")
    return bound


def new_scope(t: Tracer, code: v.Code, arguments: Mapping[str, Any], parent: v.Scope | None) -> v.Scope:
    site = t.site()
    scope = v.Scope({name: v.Variable(name, call_site=site) for name in code.definition.locals}, parent)
    for variable in scope.variables.values() if t.hints.heap.recursive else ():
        placement.share_variable(t, variable)
    for name, value in arguments.items():
        t.assign(scope.variables[name], value)
    return scope


def run(
    t: Tracer, code: v.Code, arguments: dict[str, Any], on_yield: Callable[[Any], Any] | None = None
) -> Any:
    outer = (
        [] if code.trusted else [x for x in t.frame.users_frames() if x.code.definition is code.definition]
    )
    if outer and code.definition not in t.hints.heap.recursive:
        t.calls.count_recursive()
        _consider_real_calls(t, code, outer)
    if code.trusted and t.frame.depth >= 2 * MAX_LIBRARY_NESTING and t.hints.heap.is_on:
        _stop_library_recursion(t, code)
    most = RATIONED_RECURSIVE_CALLS if t.budget.can_interpret else MAX_RECURSIVE_CALLS
    if len(outer) > MAX_NESTED_GENERATORS and code.definition.yields and outer[0].block != t.emitter.block:
        most = MAX_NESTED_GENERATORS
    if t.frame.depth >= DEEP_CALLS or t.calls.recursive > most:
        _limit_recursion(t, most)
    definition, scope = code.definition, new_scope(t, code, arguments, code.scope)
    frame = new_frame(t, code, scope, on_yield)
    frame.arguments = tuple(arguments.values())
    result = enter(t, frame, lambda: statements.run(t, definition.body))
    for name, variable in scope.variables.items():
        if name not in definition.liveness.captured:
            t.path.forget(variable)
    return result


def _consider_real_calls(t: Tracer, code: v.Code, outer: Sequence[Frame]) -> None:
    """A small recursion over a fixed structure stays inlined. `outer` are the function's frames so far."""
    heap, is_decided_by_data = t.hints.heap, outer[0].block != t.emitter.block
    is_deep = len(outer) > INLINED_RECURSION_DEPTH - heap.is_on and is_decided_by_data
    # A hint for one level of a recursion serves no other, and each has cost a trace.
    is_costly = t.calls.recursive > INLINED_RECURSIVE_CALLS or len(t.hints.applied) > MANY_HINTS
    is_wanted = is_deep or (len(outer) > 1 and is_costly)
    if is_wanted and heap.is_available and not (code.definition.yields and code.definition.name[0] == "<"):
        heap.recursive.add(code.definition)
        t.hints.turn_heap_on()
        raise Restart


def _stop_library_recursion(t: Tracer, code: v.Code) -> None:
    """Comparing or hashing nested data goes round for ever if their shapes refer to themselves."""
    frame, times = t.frame, 0
    while frame.caller is not None and frame.frames_left is None and not frame.is_users:
        frame, times = frame.caller, times + (frame.code.definition is code.definition)
    is_plain = not (code.definition.yields or code.born)
    if times > MAX_LIBRARY_NESTING and is_plain and code.definition not in t.hints.heap.recursive:
        t.hints.heap.recursive.add(code.definition)
        raise Restart


def _limit_recursion(t: Tracer, most: int) -> None:
    """Making arguments constant may end a recursion. Counts and sizes are tried first, and other numbers last."""
    given = v.contained(tuple(frame.arguments for frame in t.frame.users_frames()[-8:]))
    if t.emitter.block != t.emitter.entry:
        t.hints.restart_with(
            v.hints_of(*(x for x in given if isinstance(x, v.Runtime) and _is_count_or_array(x)))
        )
    if t.frame.depth >= MAX_CALL_DEPTH or t.calls.recursive > most:
        t.hints.restart_with(v.hints_of(*given))
        raise Unsupported(
            f"calls are nested more than {MAX_CALL_DEPTH} deep: recursion must end at a depth known at compile time"
            if t.frame.depth >= MAX_CALL_DEPTH
            else f"calls are inlined, and this recursion makes more than {most} of them",
            "write it as a loop, with a list as its stack",
        )


def _is_count_or_array(value: v.Runtime) -> bool:
    return isinstance(value, v.Number | v.Array) and (value.type.dtype.kind in "iu" or bool(value.type.shape))


def new_frame(t: Tracer, code: v.Code, scope: v.Scope, on_yield: Callable[[Any], Any] | None) -> Frame:
    frame = Frame(code, scope, t.frame, code.definition.node, t.new_label("return"), on_yield=on_yield)
    frame.handling, frame.outer_handlers = t.frame.handling, len(t.path.handlers)
    frame.block = t.emitter.block
    return frame


def enter(t: Tracer, frame: Frame, body: flow.Body) -> Any:
    """Trace `body` in `frame`, and give what it returns."""

    def inside() -> None:
        t.path.enter_frame(frame)
        body()
        statements.forget_all_but(t, frame.code.definition.liveness.captured)

    return flow.catch(t, frame.on_return, inside)
