"""A tracer that notes each refusal and goes on, with the result of the refused code unknown.

What is computed from an unknown value is unknown too, and a branch on one may go either way. So constants still rule
branches out, a helper is entered whatever its arguments are, and only what is certain to be refused is noted.
The IR that it leaves is incomplete, and is thrown away.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

import gast
from mlir import ir

from oarlock.errors import CompileError
from oarlock.frontend.boundary.encoding import Encoder
from oarlock.frontend.control import flow, loops
from oarlock.frontend.evaluation import expressions, inlining, names, statements
from oarlock.frontend.evaluator import Evaluator
from oarlock.frontend.limits import TooLarge
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import Foreign, installed_package
from oarlock.frontend.objects import classes
from oarlock.frontend.outermost import FAULTS, located
from oarlock.frontend.state.frames import Frame
from oarlock.frontend.state.labels import Outcomes
from oarlock.frontend.state.path import Leave
from oarlock.frontend.state.restarts import AppliedHints, Restart
from oarlock.frontend.survey import unknowns
from oarlock.frontend.survey.unknowns import GUESSED, UNKNOWN, NeedsUnknown, is_unknown
from oarlock.frontend.syntax.liveness import assigned_names, own_nodes
from oarlock.nn.layer import Layer
from oarlock.runtime.signatures import Input, Source
from oarlock_dialect.ops import effects
from oarlock_dialect.schema import Unsupported

_RECURSION_DEPTH = 3
"""More than one, because the calls of one decorator's wrapper, or of one layer's `forward`, may nest."""

_Kind = inspect.Parameter
_package_of = functools.lru_cache(maxsize=256)(installed_package)


class Surveyor(Evaluator):
    def __init__(
        self,
        function: Any,
        found: list[CompileError],
        on_heap: list[CompileError],
        entry: ir.Block,
        hints: AppliedHints,
        declared: Mapping[Source, Input],
        step_limit: int,
    ) -> None:
        """A refusal that might not come without the heap goes into `on_heap`."""
        super().__init__(entry, hints, declared, None, step_limit)
        self._function, self._found, self._on_heap = function, found, on_heap
        self._unknowns = 0
        """How many unknown values the trace has met. A refusal that comes after one may only follow from it."""
        self._calling: tuple[Frame, Any] | None = None
        """The syntax whose call is being traced. The calls that an intrinsic makes for it are part of that one."""
        self._has_fallback = False

    # Going on after a refusal.

    def _attempt(self, body: flow.Body, is_certain: Callable[[], bool], instead: Callable[[Any], Any]) -> Any:
        """Trace `body`. If it fails, go back to here, and trace `instead` with the syntax at which it stopped."""
        frame, block, state, depth = self.frame, self.emitter.block, self.path.state, len(self.path.forks)
        context, position = self.path.context(), (frame.node, frame.loop, frame.handling)
        try:
            return body()
        except (Unsupported, NeedsUnknown, *FAULTS) as stop:
            # What consumes a generator is traced inside its `yield`, which is not to blame.
            if isinstance(stop, TooLarge) or frame not in _callers(self.frame):
                raise
            if isinstance(stop, Unsupported) and (isinstance(stop, Foreign) or is_certain()):
                self._note(stop)
        stopped_at = frame.node
        frame.node, frame.loop, frame.handling = position
        # Each branch and loop works on a copy of the state, so this one holds nothing of the blocks that are left.
        self.resume_at(block, state)
        self.path.restore(context)
        while len(self.path.forks) > depth:
            self.path.close_fork()
        self._unknowns += 1
        return instead(stopped_at)

    def _note(self, refusal: Unsupported) -> None:
        if self.hints.is_rolled and not isinstance(
            refusal, Foreign
        ):  # It may compile with its loops unrolled.
            self.hints.undo_rolling()
            raise Restart
        if isinstance(refusal, Foreign):
            return self._found.append(located(self, self._function, refusal))
        flow.try_to_avoid(self, refusal)
        if not self.hints.heap.is_stale:  # Otherwise no run may meet it, and the next trace will tell.
            (self._on_heap if self.hints.heap.is_on else self._found).append(
                located(self, self._function, refusal)
            )

    def _can_go_on(self) -> bool:
        """Whether the code is the user's own. A refusal in Oarlock's or a package's is one of the line that calls it."""
        if self._has_fallback or not self.frame.is_users:
            return False
        package = _package_of(self.frame.code.definition.file)
        return package is None or package == _package_of(self.frame.users_frames()[0].code.definition.file)

    def call_with_fallback(self, function: Any, /, *args: Any) -> Any:
        outer, self._has_fallback = self._has_fallback, True
        try:
            return self.call(function, *args)
        finally:
            self._has_fallback = outer

    # Statements.

    def execute(self, handler: Callable[[Any, Any], None], statement: Any) -> None:
        if not self._can_go_on():
            return handler(statement, self)
        if isinstance(statement, gast.Return) and self._returns_to_interpreter():
            handler = self._return
        before = self._unknowns
        self._attempt(
            lambda: handler(statement, self),
            lambda: self._unknowns == before,
            functools.partial(self._skip, statement),
        )

    def _returns_to_interpreter(self) -> bool:
        """Whether this is the outermost function, or the `forward` of the outermost layer."""
        frame = self.frame
        return frame.depth <= 2 and len(frame.users_frames()) == 1 and not frame.code.definition.yields

    def _return(self, statement: Any, _: Any) -> None:
        """A trace encodes its result at the end, which a survey never reaches."""
        value = statement.value and expressions.evaluate(self, statement.value)
        if not unknowns.leads_to_unknown(self, [value]):
            Encoder(self)(value)
        statements.leave_with(self, statement, value)

    def _skip(self, statement: Any, stopped_at: Any) -> None:
        """Trace what can be of a statement that failed: the callee that lacked its arguments, and its blocks."""
        if isinstance(stopped_at, gast.Call) and _is_dotted_name(stopped_at.func):
            self._attempt(functools.partial(self._call_at, stopped_at), lambda: False, lambda _: None)
        if isinstance(statement, gast.Return):
            flow.leave(self, self.frame.on_return, UNKNOWN)
        if isinstance(statement, gast.Raise):
            raise Leave(Outcomes())
        # The names that a class binds in its body are its own.
        nodes = [statement] if isinstance(statement, gast.ClassDef) else own_nodes(statement)
        always, perhaps = _blocks(statement)
        certain = set(own_nodes(*always))
        assigned = sorted(assigned_names([node for node in nodes if node not in certain]))
        self._forget(assigned)
        statements.run(self, always)
        for block in filter(None, perhaps):
            self._run_perhaps(block, isinstance(statement, gast.For | gast.While) and block is statement.body)
            self._forget(assigned)

    def _call_at(self, node: Any) -> None:
        with statements.setting(self.frame, "node", node):
            self.call_with_any_arguments(expressions.evaluate(self, node.func))

    def _run_perhaps(self, block: list[Any], is_loop: bool) -> None:
        done = self.new_label("done")
        with statements.setting(self.frame, "loop", (done, done) if is_loop else self.frame.loop):
            flow.catch(
                self, done, lambda: flow.when(self, self._guess(), lambda: statements.run(self, block))
            )

    def _forget(self, assigned: list[str]) -> None:
        for name in assigned:
            names.bind(self, name, UNKNOWN)

    # Calls.

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        outer, here = self._calling, (self.frame, self.frame.node)
        if outer == here or not self._can_go_on():
            return self._counted(self._call(function, args, kwargs))
        before, self._calling = self._unknowns, here

        def is_certain() -> bool:
            if not unknowns.is_modelled(_unbound(function, ())[0]):
                return True
            given = function, *args, *kwargs.values()
            return self._unknowns == before and not unknowns.leads_to_unknown(self, given)

        try:
            return self._attempt(
                lambda: self._counted(self._call(function, args, kwargs)),
                is_certain,
                lambda _: self._not_traced(*_unbound(function, args)),
            )
        finally:
            self._calling = outer

    def _call(self, function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        if isinstance(function, v.Choice):
            return flow.split(self, function, lambda option: self._call(option, args, kwargs))
        if isinstance(function, v.Partial):
            inner, given, keywords = function.parts
            return self._call(inner, (*given, *args), {**classes.entries(self, keywords), **kwargs})
        callee, given = _unbound(function, args)
        # A recursion may end only by what is unknown.
        if callee is UNKNOWN or (self._unknowns and self._is_recursing(callee)):
            return self._not_traced(callee, given)
        if is_unknown(self, (*given, *kwargs.values())) and unknowns.is_modelled(callee):
            if not unknowns.only_stores(self, callee, given):
                return self._not_traced(callee, given)
        return super().call(function, *args, **kwargs)

    def _is_recursing(self, function: Any) -> bool:
        if not isinstance(function, v.Function):
            return False
        active = [frame.code.definition for frame in self.frame.users_frames()]
        return active.count(function.key.definition) >= _RECURSION_DEPTH

    def _not_traced(self, function: Any, args: tuple[Any, ...]) -> Any:
        """The result of a call that is left out. It may raise whatever a handler around it expects."""
        unknowns.forget_changed(self, function, args)
        for kind in dict.fromkeys(self.path.handlers) if self._can_go_on() else ():
            if kind is not BaseException:  # That stands for each `with` and `finally` too, which run anyway.
                error = v.Raised((kind, (), None), ((UNKNOWN,), False, None))
                flow.when(self, self._guess(), functools.partial(self.throw, error))
        return UNKNOWN

    def call_with_any_arguments(self, function: Any, *args: Any, **kwargs: Any) -> None:
        """Trace a call of which only these arguments are known, and not even how many others there are."""
        self._unknowns += 1
        function, args = _unbound(function, args)
        match function:
            case v.Partial(parts=(inner, given, keywords)):
                self.call_with_any_arguments(
                    inner, *given, *args, **classes.entries(self, keywords), **kwargs
                )
            case v.Object() if function.kind.__call__ is Layer.__call__:
                self.call_with_any_arguments(self.call(getattr, function, "forward"), *args, **kwargs)
            case v.Object() if (method := classes.special(self, function, "__call__")) is not None:
                self.call_with_any_arguments(method, *args, **kwargs)
            case v.Function(key=code) if not self._is_recursing(function):
                parameters = code.definition.signature.parameters
                known = {
                    name: value
                    for name, value in code.definition.bind(args, kwargs).items()
                    if parameters[name].kind not in (_Kind.VAR_POSITIONAL, _Kind.VAR_KEYWORD)
                }
                inlining.run(self, code, dict.fromkeys(parameters, UNKNOWN) | known, lambda item: None)
            case _:
                self.call(function, *args, UNKNOWN, **kwargs)

    # What else meets an unknown value.

    def _counted(self, value: Any) -> Any:
        self._unknowns += value is UNKNOWN
        return value

    def _guess(self, op: Any = effects.interrupted) -> v.Number:
        """A run-time bool, or with `effects.serial` an int, that stands for one which is unknown."""
        if not self._can_go_on():
            raise NeedsUnknown  # A library would refuse arguments that it may never be given.
        return v.Number(self.emit(op), GUESSED)

    def read(self, box: v.Box) -> Any:
        if type(self.path.state.get(box, box.initial)) is v.Unread and self._can_go_on():
            return self._attempt(functools.partial(super().read, box), lambda: True, lambda _: UNKNOWN)
        if self._counted(value := super().read(box)) is UNKNOWN and isinstance(box, v.Object):
            raise NeedsUnknown
        return value

    def meet_empty_slot(self) -> NoReturn:
        if self._unknowns or self._found or self._on_heap:  # What is stored there may be unknown.
            raise NeedsUnknown
        super().meet_empty_slot()

    def truth(self, value: Any) -> Any:
        return self._guess() if (truth := super().truth(value)) is UNKNOWN else truth

    def each(self, iterable: Any, body: Callable[[Any], Any], unroll_up_to: int = 0) -> Any:
        if isinstance(iterable, tuple | v.Choice) or not is_unknown(self, iterable):
            return super().each(iterable, body, unroll_up_to)
        loops.count(self, 0, self._guess(effects.serial), lambda _: body(UNKNOWN), GUESSED)
        return UNKNOWN

    def items(self, iterable: Any) -> list[Any]:
        if iterable is UNKNOWN:
            raise NeedsUnknown
        return super().items(iterable)

    def throw(self, error: BaseException | v.Raised) -> NoReturn:
        # An unknown value has no `__enter__`, and may stand for any number of arguments.
        if isinstance(error, TypeError) and self._unknowns:
            raise NeedsUnknown
        super().throw(error)


def _callers(frame: Frame | None) -> Iterator[Frame]:
    while frame is not None:
        yield frame
        frame = frame.caller


def _unbound(function: Any, args: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    while isinstance(function, v.Method):
        function, args = function.parts[0], (function.parts[1], *args)
    return function, args


def _is_dotted_name(node: Any) -> bool:
    return _is_dotted_name(node.value) if isinstance(node, gast.Attribute) else isinstance(node, gast.Name)


def _blocks(statement: Any) -> tuple[list[Any], list[list[Any]]]:
    """The statements under it that run whenever it does, and the blocks that may."""
    match statement:
        case gast.With():
            return statement.body, []
        case gast.If() | gast.For() | gast.While():
            return [], [statement.body, statement.orelse]
        case gast.Match():
            return [], [case.body for case in statement.cases]
        case gast.Try() | gast.TryStar():
            handlers = [handler.body for handler in statement.handlers]
            return [], [statement.body, *handlers, statement.orelse, statement.finalbody]
    return [], []
