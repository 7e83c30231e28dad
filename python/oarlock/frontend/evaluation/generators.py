"""Generators, and the comprehensions that are made of them.

The loop that uses a generator has its body traced at each `yield`, so no state has to be kept. A generator
that turns out to be used twice is made resumable: it then remembers the `yield` at which it was left.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import gast

from oarlock.frontend.control import flow
from oarlock.frontend.evaluation import inlining, recursion, statements
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import ResumeIterator
from oarlock.frontend.objects import iteration
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.syntax.tree import holds_yield
from oarlock_dialect.schema import Unsupported

LoopBody = Callable[[Any], Any]
_START, _FINISHED = "start", "finished"


def new_generator(t: Tracer, code: v.Code, arguments: dict[str, Any]) -> v.Iteration:
    if not t.hints.wants(ResumeIterator(t.site())):
        return iteration.new_iterator(t, _OneUse(code, tuple(arguments)), tuple(arguments.values()))
    paused = (x for statement in code.definition.body for x in _pausing(statement))
    kept = v.Scope({node: v.Variable() for node in (code.definition.node, *paused)}, code.scope)
    t.path.set(kept.variables[code.definition.node], _START)
    made = iteration.new_iterator(t, _Resumable(code, inlining.new_scope(t, code, arguments, kept)), ())
    made.key.is_reusable = True
    return made


def _pausing(node: Any) -> Iterator[Any]:
    """The nodes from `node` down that hold a `yield`."""
    if holds_yield(node):
        yield node
        for child in gast.iter_child_nodes(node):
            yield from _pausing(child)


@dataclass
class _OneUse:
    code: v.Code
    names: tuple[str, ...]

    @property
    def scope(self) -> v.Scope | None:
        return self.code.scope

    def __call__(self, t: Tracer, arguments: Sequence[Any], consume: LoopBody) -> Any:
        run = recursion.call if self.code.definition in t.hints.heap.recursive else inlining.run
        return run(t, self.code, dict(zip(self.names, arguments, strict=True)), consume)


@dataclass
class _Resumable:
    """The parent of `scope` keeps the position under the function's node, and each loop's iterator under the loop's."""

    code: v.Code
    scope: v.Scope

    def __call__(self, t: Tracer, _: Sequence[Any], consume: LoopBody) -> Any:
        assert self.scope.parent is not None
        kept, body = self.scope.parent.variables, self.code.definition.body
        position = kept[self.code.definition.node]

        def pause(item: Any) -> None:
            t.path.set(position, frame.node)
            consume(item)
            t.path.set(position, _FINISHED)  # So it stays, if the generator returns or raises.

        def resume(at: Any) -> None:
            t.path.set(position, _FINISHED)
            if at is _START:
                statements.run(t, body)
            elif at is not _FINISHED:
                _run_after(t, body, at)

        frame = inlining.new_frame(t, self.code, self.scope, pause)
        frame.iterators = kept
        return inlining.enter(t, frame, lambda: flow.split(t, t.read(position), resume))


def _run_after(t: Tracer, body: Sequence[Any], at: Any) -> None:
    """Run what follows the `yield` at the node `at`, if that is in `body`."""
    for position, statement in enumerate(body):
        if at in _pausing(statement):
            t.frame.node = statement
            _finish(t, statement, at)
            return statements.run(t, body[position + 1 :])


def _finish(t: Tracer, statement: Any, at: Any) -> None:
    match statement:
        case gast.Expr(value=gast.YieldFrom()) if statement.value is at:
            t.frame.node = at
            t.each(t.read(t.frame.iterators[at]), t.frame.on_yield)
        case gast.Expr() if statement.value is at:
            pass
        case gast.For() | gast.While() if any(at in _pausing(inner) for inner in statement.body):
            statements.loop(statement, t, functools.partial(_run_after, t, statement.body, at))
        case gast.If() | gast.For() | gast.While():
            _run_after(t, statement.body, at)
            _run_after(t, statement.orelse, at)
        case _:
            raise Unsupported(
                "a generator cannot be used again after it has stopped at this `yield`",
                "if it need not be lazy, write `iter(list(...))` around it where it is made",
            )
