"""Statement syntax, but for what `exceptions` has."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import gast

from oarlock.frontend.control import flow, loops
from oarlock.frontend.evaluation import names, patterns
from oarlock.frontend.evaluation.expressions import (
    BINARY_OPERATORS,
    Handlers,
    closure,
    condition,
    evaluate,
    kept_iterator,
    on_nodes,
)
from oarlock.frontend.limits import MAX_UNROLLED
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import Foreign
from oarlock.frontend.model.hints import KeepVariables, UnrollLoop
from oarlock.frontend.state.frames import Frame
from oarlock.frontend.state.path import Leave
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported

_KEEP_VARIABLES = KeepVariables()


def run(t: Tracer, statements: Sequence[Any]) -> None:
    frame = t.path.frame
    outer = frame.node
    variables, dying = frame.scope.variables, frame.code.definition.liveness.dying
    for statement in statements:
        frame.node = statement
        t.budget.spend_on_statement(statement)
        t.execute(_HANDLERS.get(type(statement), _unknown), statement)
        if dead := dying[statement]:
            _forget(t, [name for name in sorted(dead) if name in variables])
    frame.node = outer


def _forget_dead(t: Tracer, statement: Any) -> None:
    forget_all_but(t, t.frame.code.definition.liveness.after[statement])


def forget_all_but(t: Tracer, live: frozenset[str]) -> None:
    _forget(t, [name for name in t.frame.scope.variables if name not in live])


def _forget(t: Tracer, dead: Iterable[str]) -> None:
    # Paths on which a resumable generator has got to different lines may meet, so it forgets nothing.
    frame = t.path.frame
    if not (frame.iterators or (frame.is_users and t.hints.wants(_KEEP_VARIABLES))):
        variables = map(frame.scope.variables.__getitem__, dead)
        t.path.set_all((x for x in variables if not x.is_on_heap), v.DEAD)


@contextlib.contextmanager
def setting(frame: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(frame, name)
    setattr(frame, name, value)
    try:
        yield
    except Leave:
        setattr(frame, name, before)
        raise
    setattr(frame, name, before)  # A refusal leaves the frame as it is, for the caret.


def _unknown(node: Any, t: Tracer) -> None:
    keyword = (
        type(node)
        .__name__.lower()
        .removesuffix("def")
        .replace("trystar", "except*")
        .replace("asyncfunction", "async def")
    )
    raise Unsupported(
        f"this `{keyword}` statement cannot be compiled", "move it out of the compiled function"
    )


_HANDLERS: Handlers = {}
on = functools.partial(on_nodes, _HANDLERS)


@on(gast.Pass, gast.Global, gast.Nonlocal)
def _nothing(node: Any, t: Tracer) -> None:
    pass


@on(gast.Expr)
def _expression(node: Any, t: Tracer) -> None:
    evaluate(t, node.value)


@on(gast.Assign, gast.AnnAssign)
def _assign(node: Any, t: Tracer) -> None:
    if node.value is not None:
        value = evaluate(t, node.value)
        for target in node.targets if isinstance(node, gast.Assign) else [node.target]:
            names.assign(t, target, value, evaluate)


@on(gast.AugAssign)
def _augment(node: Any, t: Tracer) -> None:
    def updated(old: Any) -> Any:
        new = names.call_as_written(
            t, getattr(operator, f"__i{BINARY_OPERATORS[type(node.op)]}__"), old, evaluate(t, node.value)
        )
        t.outside.accesses.note_sum(new if isinstance(node.op, gast.Add | gast.Sub) else None)
        return new

    target = node.target
    if isinstance(target, gast.Name):
        return names.bind(t, target.id, updated(names.load(t, target.id)))
    owner = evaluate(t, target.value)
    if isinstance(target, gast.Attribute):
        key, get, put = t.frame.code.definition.mangled(target.attr), getattr, setattr
    else:
        key, get, put = evaluate(t, target.slice), operator.getitem, operator.setitem  # type: ignore[assignment]
    names.call_as_written(t, put, owner, key, updated(t.call(get, owner, key)))


@on(gast.Delete)
def _delete(node: Any, t: Tracer) -> None:
    for target in node.targets:
        if isinstance(target, gast.Attribute):
            t.call(delattr, evaluate(t, target.value), t.frame.code.definition.mangled(target.attr))
        elif isinstance(target, gast.Name):
            names.load(t, target.id)
            names.bind(t, target.id, v.UNBOUND)
        elif isinstance(target, gast.Subscript):
            t.call(operator.delitem, evaluate(t, target.value), evaluate(t, target.slice))
        else:
            raise Unsupported("`del` cannot take a tuple in compiled code", "leave out the brackets")


@on(gast.FunctionDef)
def _define(node: Any, t: Tracer) -> None:
    decorators = [evaluate(t, decorator) for decorator in node.decorator_list]
    function = closure(t, node)
    for decorator in reversed(decorators):
        function = t.call(decorator, function)
    names.bind(t, node.name, function)


@on(gast.Import, gast.ImportFrom)
def _import(node: Any, t: Tracer) -> None:
    def imported(name: str) -> Any:
        package = t.frame.code.namespace.get("__package__")
        try:
            is_new = importlib.util.resolve_name(name, package) not in sys.modules
            if is_new and t.budget.can_interpret and t.emitter.block != t.emitter.entry:
                # The line may never run, and then neither may the module's own code.
                raise Foreign("importlib", f"`{name}` has not been imported yet", "import it beforehand")
            return importlib.import_module(name, package)
        except ImportError as error:
            t.throw(error)

    for alias in node.names:
        if isinstance(node, gast.ImportFrom):
            module = imported("." * (node.level or 0) + (node.module or ""))
            names.bind(t, alias.asname or alias.name, t.call(getattr, module, alias.name))
        else:
            module, package = imported(alias.name), alias.name.partition(".")[0]
            names.bind(t, alias.asname or package, module if alias.asname else imported(package))


@on(gast.If)
def _if(node: Any, t: Tracer) -> None:
    def arm(holds: bool) -> None:
        run(t, node.body if holds else node.orelse)
        t.frame.node = node
        _forget_dead(t, node)

    flow.branch(t, condition(t, node.test), lambda: arm(True), lambda: arm(False))


@on(gast.Match)
def _match(node: Any, t: Tracer) -> None:
    subject, done = evaluate(t, node.subject), t.new_label("matched")

    def enter(case: Any) -> None:
        def body() -> None:
            run(t, case.body)
            _forget_dead(t, node)
            flow.leave(t, done)

        flow.when(t, case.guard is None or condition(t, case.guard), body)

    def cases() -> None:
        for case in node.cases:
            patterns.when_matching(t, [(case.pattern, subject)], functools.partial(enter, case))
        _forget_dead(t, node)

    flow.catch(t, done, cases)


@on(gast.Return)
def _return(node: Any, t: Tracer) -> None:
    leave_with(t, node, node.value and evaluate(t, node.value))


def leave_with(t: Tracer, node: Any, value: Any) -> None:
    _forget_dead(t, node)
    flow.leave(t, t.frame.on_return, value)


@on(gast.Break, gast.Continue)
def _jump(node: Any, t: Tracer) -> None:
    assert t.frame.loop is not None
    _forget_dead(t, node)
    flow.leave(t, t.frame.loop[isinstance(node, gast.Continue)])


@on(gast.For, gast.While)
def loop(node: Any, t: Tracer, rest_of_iteration: flow.Body | None = None) -> None:
    """With `rest_of_iteration`, a generator is being resumed in the middle of this loop."""
    frame, on_break, definition = t.frame, t.new_label("break"), t.frame.code.definition
    live = definition.liveness.at_head[node]

    def iteration(work: flow.Body) -> None:
        caller = t.frame  # A generator calls this from its own frame.
        t.path.enter_frame(frame)
        on_continue = t.new_label("continue")
        with setting(frame, "loop", (on_break, on_continue)), setting(frame, "node", node):
            flow.catch(t, on_continue, work)
        forget_all_but(t, live)
        t.path.enter_frame(caller)

    def body(item: Any = None) -> None:
        if isinstance(node, gast.For):
            names.assign(t, node.target, item, evaluate)
        run(t, node.body)

    def whole() -> None:
        if rest_of_iteration is not None:
            iteration(rest_of_iteration)
        if isinstance(node, gast.While):
            forget_all_but(t, live)
            _while(t, node.test, lambda: iteration(body))
        else:
            items = (
                t.read(frame.iterators[node])
                if rest_of_iteration
                else kept_iterator(t, node, evaluate(t, node.iter))
            )
            forget_all_but(t, live)
            if definition in t.hints.heap.recursive and _only_yields_item(node, frame):
                t.each(items, frame.on_yield)  # A recursive generator needs one consumer at every depth.
            else:
                t.each(items, lambda item: iteration(lambda: body(item)), definition.unrolls_up_to)
        run(t, node.orelse)
        _forget_dead(t, node)

    flow.catch(t, on_break, whole)


def _only_yields_item(node: Any, frame: Frame) -> bool:
    """Whether the loop is `yield from`, written out."""
    match node:
        case gast.For(
            target=gast.Name(id=name), body=[gast.Expr(value=gast.Yield(value=gast.Name(id=given)))]
        ):
            liveness = frame.code.definition.liveness
            return name == given and name not in liveness.at_head[node] and not frame.iterators
    return False


def _while(t: Tracer, test: Any, body: flow.Body) -> None:
    done, hint = t.new_label("done"), UnrollLoop(t.site())

    def iteration() -> Any:
        flow.branch(t, going_on := condition(t, test), lambda: None, lambda: flow.leave(t, done))
        body()
        return going_on

    def iterations() -> None:
        for _ in range(MAX_UNROLLED * t.hints.wants(hint)):
            if iteration() is not True:
                break
            if hint in t.hints.optional:
                t.count_optional_iteration()
        loops.repeat(t, iteration, frozenset([hint]))

    flow.catch(t, done, iterations)
