"""Cuts pieces out of a function: runs of statements, and loops that can be left and entered again.

A piece returns `(exit, progress, value, *outputs)`. `exit` is the number of the statement at which the interpreter
goes on, or else `RETURNED` or `RAISED`, with the `value`. `progress` says how far a loop has come.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import gast

from oarlock.frontend.fragments import CELLS, UNCHANGED, Fragment
from oarlock.frontend.syntax.liveness import Names, assigned_names
from oarlock.frontend.syntax.tree import Definition, Handover
from oarlock.jit.splitting import sequences
from oarlock.jit.splitting.outline import Outline, Statement, with_suites
from oarlock.runtime.storage import ABSENT

RETURNED, RAISED = -1, -2
FIRST_OUTPUT = 3
SEQUENCE, START, STOP = CURSOR = ("_oarlock_sequence", "_oarlock_start", "_oarlock_stop")
"""The parameters through which a `for` loop is told which of its iterations to run."""
_PROGRESS, _ERROR = "_oarlock_progress", "_oarlock_error"


@dataclass(frozen=True)
class Interface:
    """What the skeleton passes to a piece and takes back. It serves any piece that is later cut out at that place."""

    first: Statement
    is_loop: bool
    """The piece is the rest of the loop `first`, and is entered at the head of an iteration."""
    inputs: tuple[str, ...]
    may_be_unbound: Names
    cells: tuple[str, ...]
    outputs: tuple[str, ...]
    is_guarded: bool
    """Whether a handler in the skeleton may read the outputs if the piece raises."""

    @property
    def has_cursor(self) -> bool:
        return self.is_loop and isinstance(self.first.node, gast.For)

    @property
    def parameters(self) -> tuple[str, ...]:
        return (*self.inputs, *[CELLS] * bool(self.cells), *CURSOR * self.has_cursor)


def interface_at(outline: Outline, first: Statement, is_loop: bool) -> Interface:
    statements, liveness = [first] if is_loop else first.run, outline.liveness
    mentioned = frozenset().union(*(x.mentioned for x in statements))
    assigned = outline.private & frozenset().union(*(x.assigned for x in statements))
    live = (liveness.at_head if is_loop else liveness.before)[first.node]
    inputs = outline.private & mentioned & live
    if "super" in mentioned:  # It takes the first argument from the frame.
        mentioned |= {"__class__", *_instance(outline)}
        inputs |= outline.private & {*_instance(outline)}
    return Interface(
        first,
        is_loop,
        tuple(sorted(inputs)),
        inputs - first.bound,
        tuple(sorted(outline.shared & (mentioned | frozenset().union(*(x.assigned for x in statements))))),
        tuple(sorted(assigned)),
        not assigned.isdisjoint(liveness.on_error[first.node]),
    )


def _instance(outline: Outline) -> tuple[str, ...]:
    return outline.code.co_varnames[: min(outline.code.co_argcount, 1)]


def can_resume(loop: Statement) -> bool:
    """The interpreter and the piece both assign a `for` loop's target, so that must have no effect."""
    parts = gast.walk(loop.node.target) if isinstance(loop.node, gast.For) else ()
    return loop.is_loop and all(isinstance(x, gast.Name | gast.Tuple | gast.List | gast.Store) for x in parts)


def suspends(statement: Statement) -> bool:
    return any(isinstance(x, gast.Yield | gast.YieldFrom) for x in statement.header)


class Cutter:
    """Cuts one piece around the `interpreted` statements. It may leave only from the branches of its `if`s."""

    def __init__(self, outline: Outline, interface: Interface, interpreted: Collection[Statement]) -> None:
        self._outline, self._interface, self._interpreted = outline, interface, interpreted
        self._own_loop = interface.first if interface.is_loop else None
        self.held: list[Statement] = []
        """The statements that are in the piece."""

    def is_exit(self, statement: Statement) -> bool:
        if isinstance(statement.node, gast.If):
            return statement in self._interpreted
        return any(x in self._interpreted or self._leaves(x, statement) for x in statement.family)

    def _leaves(self, inner: Statement, outer: Statement) -> bool:
        """Whether `inner` would have to end the piece from inside `outer`."""
        match inner.node:
            case gast.Break() | gast.Continue():
                is_native = inner.loop is self._own_loop and isinstance(inner.node, gast.Continue)
                return not is_native and inner.loop not in outer.family
            case gast.Return():  # The outputs would be taken before a `finally` in the piece had run.
                has_finally = any(getattr(x.node, "finalbody", None) for x in outer.family)
                return self._interface.is_guarded and has_finally
            case gast.Raise(exc=None):
                return not any(isinstance(x.node, gast.Try) for x in outer.family)
        return False

    def run(self, statements: Sequence[Statement], namespace: dict[str, Any]) -> Fragment | None:
        """`None` if the first statement is for the interpreter."""
        if self.is_exit(statements[0]):
            return None
        last, liveness = statements[-1], self._outline.liveness
        number = last.following.number if last.following else last.block.end
        self._note_held(statements)
        body = [*self._block(statements), self._exit(last, number, liveness.after[last.node])]
        return self._fragment(body, namespace)

    def loop(self, namespace: dict[str, Any]) -> Fragment | None:
        """`None` if every iteration would leave it."""
        loop, at = self._interface.first, functools.partial(_at, self._interface.first.node)
        body, live = loop.blocks[0], self._outline.liveness.at_head[loop.node]
        for statement in body.statements:
            if self.is_exit(statement):
                return None
            if any(isinstance(x.node, gast.Continue) and x.loop is loop for x in statement.family):
                break
        self.held.append(loop)
        self._note_held(body.statements)
        iteration = self._block(body.statements)
        if isinstance(loop.node, gast.While):
            count = gast.AugAssign(_name(_PROGRESS, gast.Store), gast.Add(), _constant(1))
            statements = [
                at(gast.Assign([_name(_PROGRESS, gast.Store)], _constant(0), None)),
                at(gast.While(loop.node.test, [at(count), *iteration], [])),
                self._exit(loop, loop.number, live),
            ]
        else:
            item = gast.Assign([loop.node.target], _call(sequences.item_at, SEQUENCE, _PROGRESS), None)
            positions = _call(range, START, STOP)
            statements = [
                at(gast.For(_name(_PROGRESS, gast.Store), positions, [at(item), *iteration], [], None)),
                self._exit(loop, body.end, live, progress=gast.BinOp(_name(STOP), gast.Sub(), _constant(1))),
            ]
        return self._fragment(statements, namespace)

    def _note_held(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            if self.is_exit(statement):
                return
            self.held.append(statement)
            for block in statement.blocks:
                if isinstance(statement.node, gast.If):
                    self._note_held(block.statements)
                else:
                    self.held += [x for inner in block.statements for x in inner.family]

    @functools.cached_property
    def _assigned(self) -> Names:
        return frozenset().union(*(assigned_names(x.header) for x in self.held))

    def _block(self, statements: Sequence[Statement], may_exit: bool = True) -> list[Any]:
        nodes: list[Any] = []
        liveness = self._outline.liveness
        for statement in statements:
            node = statement.node
            if may_exit and self.is_exit(statement):
                return [*nodes, self._exit(statement, statement.number, liveness.before[node])]
            if isinstance(node, gast.Return):
                live = liveness.on_error[self._interface.first.node]
                nodes.append(self._exit(statement, RETURNED, live, node.value))
            elif statement.blocks:
                is_open = may_exit and isinstance(node, gast.If)
                nodes.append(
                    with_suites(node, [self._block(x.statements, is_open) for x in statement.blocks])
                )
            else:
                nodes.append(node)
        return nodes

    def _exit(self, at: Statement, number: int, live: Names, value: Any = None, progress: Any = None) -> Any:
        """A variable that is dead is unbound, since its old value would be wrong and its new one may cost a buffer."""

        def output(name: str) -> Any:
            if name not in self._assigned:
                return _constant(UNCHANGED)
            is_wanted = name in live or (number >= 0 and name in self._outline.always_live)
            return Handover(name, gast.Load(), None, None) if is_wanted else _constant(ABSENT)

        progress = progress or (_name(_PROGRESS) if self._own_loop and number != RAISED else _constant(0))
        parts = [_constant(number), progress, value or _constant(None), *map(output, self._interface.outputs)]
        return _at(at.node, gast.Return(gast.Tuple(parts, gast.Load())))

    def _fragment(self, body: list[Any], namespace: dict[str, Any]) -> Fragment:
        interface, original = self._interface, self._outline.definition
        first, live = interface.first, self._outline.liveness.on_error[interface.first.node]
        if not live.isdisjoint(self._assigned & self._outline.private):
            leave = self._exit(first, RAISED, live, _name(_ERROR))
            body = [gast.Try(body, [gast.ExceptHandler(None, _name(_ERROR, gast.Store), [leave])], [], [])]
        declared = [gast.Global(sorted(original.globals)), gast.Nonlocal(list(interface.cells))]
        names = [_name(name, gast.Param) for name in interface.parameters]
        parameters = gast.arguments(names, [], None, [], [], None, [])
        node = gast.FunctionDef(original.name, parameters, [*declared, *body], [], None, None, [])
        definition = Definition(_at(original.node, node), original.file, original.class_name)
        instance = next(iter(_instance(self._outline)), None) if "__class__" in interface.cells else None
        return Fragment(definition, namespace, interface.cells, interface.may_be_unbound, instance)


def _name(name: str, use: type = gast.Load) -> Any:
    return gast.Name(name, use(), None, None)


def _constant(value: object) -> Any:
    """The front end takes any object for a constant."""
    return gast.Constant(value, None)


def _call(function: object, *names: str) -> Any:
    return gast.Call(_constant(function), [*map(_name, names)], [])


def _at(place: Any, node: Any) -> Any:
    """`node`, with the position of `place` on all its parts that have none."""
    if not hasattr(node, "lineno"):
        gast.copy_location(node, place)
        for child in gast.iter_child_nodes(node):
            _at(place, child)
    return node
