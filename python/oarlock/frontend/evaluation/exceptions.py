"""`raise`, `assert`, `try` and `with`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import gast
import numpy as np

from oarlock.frontend.control import flow
from oarlock.frontend.evaluation import names
from oarlock.frontend.evaluation.expressions import (
    condition,
    evaluate,
)
from oarlock.frontend.evaluation.statements import on, run, setting
from oarlock.frontend.model import values as v
from oarlock.frontend.objects import classes
from oarlock.frontend.state.labels import NEXT, RAISE, Label, Outcomes
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.syntax.tree import holds_yield
from oarlock_dialect.schema import Unsupported


@on(gast.Raise)
def _raise(node: Any, t: Tracer) -> None:
    if node.exc is None:
        if t.frame.handling is None:
            raise Unsupported(
                "a bare `raise` needs an exception that compiled code has caught", "raise it by its name"
            )
        return flow.split(t, t.frame.handling, t.throw)
    error = evaluate(t, node.exc)
    cause = False if node.cause is None else evaluate(t, node.cause)
    cause = t.call(cause) if isinstance(cause, type) else cause

    def throw(error: Any) -> None:
        error = t.call(error) if isinstance(error, type) else error
        if not isinstance(error, v.Raised):
            raise Unsupported(
                "only an exception that is made in compiled code can be raised there",
                "if nothing else holds the exception, make it at the `raise`",
            )
        t.throw(error if cause is False else v.Raised(error.key, (error.parts[0], cause, error.parts[2])))

    flow.split(t, error, throw)


@on(gast.Assert)
def _assert(node: Any, t: Tracer) -> None:
    def fail() -> None:
        t.throw(t.call(AssertionError, *([evaluate(t, node.msg)] if node.msg else [])))

    if __debug__:
        flow.branch(t, condition(t, node.test), lambda: None, fail)


@on(gast.Try)
def _try(node: Any, t: Tracer) -> None:
    _refuse_yield(node, "try")
    if not node.finalbody:
        return _try_except(node, t)

    then(t, lambda: _try_except(node, t), lambda error: run(t, node.finalbody))


def _refuse_yield(node: Any, keyword: str) -> None:
    if holds_yield(node):
        raise Unsupported(
            f"`yield` inside `{keyword}` cannot be compiled",
            "if it need not be lazy, collect the values in a list",
        )


def then(t: Tracer, body: flow.Body, finish: Callable[[Any], Any]) -> None:
    """Run `finish` on every way out of `body`, with the exception or `None`. True from it ends an exception."""
    outcomes = _guarded(t, (BaseException,), body)

    def go_on(label: Label) -> None:
        payload = t.path.forget(label)
        if label is RAISE:
            with setting(t.frame, "handling", payload):
                is_ended = finish(payload)
            flow.branch(t, is_ended, lambda: None, lambda: flow.leave(t, RAISE, payload))
            return
        finish(None)
        if label is not NEXT:
            flow.leave(t, label, payload)

    flow.handle(t, outcomes, {label: functools.partial(go_on, label) for label in outcomes.states})


def _guarded(t: Tracer, caught: tuple[type[BaseException], ...], body: flow.Body) -> Outcomes:
    def inside() -> None:
        t.path.add_handlers(caught)
        body()

    return flow.scope(t, inside)


def _try_except(node: Any, t: Tracer) -> None:
    wanted = [_exception_classes(t, handler.type) for handler in node.handlers]
    outcomes = _guarded(t, sum(wanted, ()), lambda: run(t, node.body))

    def dispatch(error: Any) -> None:
        for handler, kinds in zip(node.handlers, wanted, strict=True):
            if issubclass(error.key[0], kinds):
                return _run_handler(t, handler, error)
        t.throw(error)

    flow.handle(
        t,
        outcomes,
        {RAISE: lambda: flow.split(t, t.path.pop(RAISE), dispatch), NEXT: lambda: run(t, node.orelse)},
    )


def _run_handler(t: Tracer, handler: Any, error: v.Raised) -> None:
    def body() -> None:
        with setting(t.frame, "handling", error):
            run(t, handler.body)

    if handler.name is None:
        return body()
    names.bind(t, handler.name.id, error)
    outcomes = flow.scope(t, body)
    for state in outcomes.states.values():
        t.path.switch_to(state)
        names.bind(t, handler.name.id, v.UNBOUND)
    flow.handle(t, outcomes, {})


def _exception_classes(t: Tracer, node: Any) -> tuple[type[BaseException], ...]:
    named = BaseException if node is None else t.constant(evaluate(t, node), "the class after `except`")
    kinds = named if isinstance(named, tuple) else (named,)
    if MemoryError in kinds:
        raise Unsupported(
            "compiled code cannot catch MemoryError", "move this `try` out of the compiled function"
        )
    return kinds


@on(gast.With)
def _with(node: Any, t: Tracer, position: int = 0) -> None:
    if position == len(node.items):
        return run(t, node.body)
    item = node.items[position]
    if _is_quiet_errstate(t, item):
        return _with(node, t, position + 1)
    _refuse_yield(node, "with")
    on_enter, on_exit = flow.split(
        t, evaluate(t, item.context_expr), functools.partial(_methods_of_manager, t)
    )
    entered = t.call(on_enter)

    def body() -> None:
        if item.optional_vars:
            names.assign(t, item.optional_vars, entered, evaluate)
        _with(node, t, position + 1)

    def finish(error: Any) -> Any:
        if error is None:
            return t.call(on_exit, None, None, None)
        return t.truth(t.call(on_exit, t.call(type, error), error, None))

    then(t, body, finish)


def _methods_of_manager(t: Tracer, manager: Any) -> tuple[Any, ...]:
    methods = tuple(classes.special(t, manager, name) for name in ("__enter__", "__exit__"))
    if any(method is None for method in methods):
        t.throw(TypeError(f"'{v.public_type(manager).__name__}' object is not a context manager"))
    return methods


def _is_quiet_errstate(t: Tracer, item: Any) -> bool:
    """Compiled code issues no floating-point warnings, so `np.errstate` has nothing to do unless it raises."""
    call = item.context_expr
    is_named = isinstance(call, gast.Call) and not any(isinstance(x, gast.Call) for x in gast.walk(call.func))
    if not is_named or evaluate(t, call.func) is not np.errstate:
        return False
    if item.optional_vars or any(evaluate(t, x.value) not in ("ignore", "warn") for x in call.keywords):
        raise Unsupported(
            "`np.errstate` can only ignore errors in compiled code",
            "put the `with` around the call of the compiled function, if all of it may raise",
        )
    return True
