"""Cuts pieces out of a function: runs of statements, and loops that can be left and entered again.

A piece returns `(exit, progress, value, *outputs)`. `exit` is the number of the statement at which the interpreter
goes on, or else `RETURNED` or `RAISED`, with the `value`. `progress` says how far a loop has come.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gast

from oarlock.frontend.fragments import CELLS, UNCHANGED, Fragment
from oarlock.frontend.retries import Retry
from oarlock.frontend.syntax.liveness import Names, assigned_names
from oarlock.frontend.syntax.tree import Definition, Dropped, Handover, Path
from oarlock.jit.splitting import sequences
from oarlock.jit.splitting.extents import Extent, can_enter
from oarlock.jit.splitting.outline import Outline, Statement, with_suites
from oarlock.runtime.storage import ABSENT

RETURNED, RAISED = -1, -2
FIRST_OUTPUT = 3
CURSOR_PARTS = ("sequence", "start", "stop", "whole")
SEQUENCE, START, STOP, WHOLE = CURSOR = tuple(f"_oarlock_{part}" for part in CURSOR_PARTS)
"""The parameters through which a `for` loop is told which of its iterations to run. Only the entry looks at the last."""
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
    inner_loops = [
        x for x in first.family[1:] if is_loop and isinstance(x.node, gast.For) and can_enter(x, outline)
    ]
    return Interface(
        first,
        is_loop,
        tuple(sorted(inputs)),
        inputs - first.bound,
        tuple(sorted(outline.shared & (mentioned | frozenset().union(*(x.assigned for x in statements))))),
        (*sorted(assigned), *map(rest_of, inner_loops)),
        not assigned.isdisjoint(liveness.on_error[first.node]),
    )


def _instance(outline: Outline) -> tuple[str, ...]:
    return outline.code.co_varnames[: min(outline.code.co_argcount, 1)]


def rest_of(loop: Statement) -> str:
    """The output that has the bounds of an inner loop's remaining iterations, if the piece has left from inside it."""
    return f"_oarlock_rest_{loop.number}"


class Cutter:
    """Cuts one piece around the `interpreted` statements."""

    def __init__(
        self,
        outline: Outline,
        interface: Interface,
        interpreted: Collection[Statement],
        retries: Mapping[Statement, frozenset[Path]],
    ) -> None:
        """`retries` has the rare paths on which an interpreted statement is given back: see `frontend.retries`."""
        self._outline, self._interface, self._retries = outline, interface, retries
        self._own_loop = interface.first if interface.is_loop else None
        self._extent = Extent(outline, interpreted, self._own_loop, interface.is_guarded, retries)
        self.held: list[Statement] = []
        """The statements that are in the piece."""

    def run(self, statements: Sequence[Statement], namespace: dict[str, Any]) -> Fragment | None:
        """`None` if the first statement is for the interpreter."""
        self.held = list(self._extent.held(statements))
        if not self.held:
            return None
        last, liveness = statements[-1], self._outline.liveness
        number = last.following.number if last.following else last.block.end
        body = [*self._block(statements), self._exit(last, number, liveness.after[last.node])]
        return self._fragment(body, namespace)

    def loop(self, namespace: dict[str, Any]) -> Fragment | None:
        """`None` if every iteration would leave it."""
        loop, at = self._interface.first, functools.partial(_at, self._interface.first.node)
        if self._extent.leaves_every_iteration(loop):
            return None
        body, live = loop.blocks[0], self._outline.liveness.at_head[loop.node]
        self.held = [loop, *self._extent.held(body.statements)]
        iteration = self._block(body.statements)
        if isinstance(loop.node, gast.While):
            statements = [
                at(gast.Assign([_name(_PROGRESS, gast.Store)], _constant(0), None)),
                at(gast.While(loop.node.test, [at(_increment(_PROGRESS)), *iteration], [])),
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

    @functools.cached_property
    def _assigned(self) -> Names:
        return frozenset().union(*(assigned_names(x.header) for x in self.held))

    def _block(self, statements: Sequence[Statement], may_exit: bool = True) -> list[Any]:
        nodes: list[Any] = []
        liveness = self._outline.liveness
        for statement in statements:
            node, leave = statement.node, functools.partial(self._exit, statement, statement.number)
            if may_exit and self._extent.is_exit(statement):
                return [*nodes, leave(liveness.before[node])]
            is_open = may_exit and self._extent.is_open(statement)
            retried = [statement] if is_open else statement.family if may_exit else []
            if paths := frozenset().union(*(self._retries.get(x, ()) for x in retried)):
                nodes.append(_at(node, retry := Retry(leave(liveness.before[node]).value)))
                retry.paths = paths
            if isinstance(node, gast.Return):
                node = self._exit(
                    statement, RETURNED, liveness.on_error[self._interface.first.node], node.value
                )
            elif statement.blocks:
                node = with_suites(node, [self._block(x.statements, is_open) for x in statement.blocks])
            if is_open and isinstance(node, gast.For):
                nodes.append(_at(node, gast.Assign([_name(rest_of(statement), gast.Store)], node.iter, None)))
                node.iter = _at(node, _name(rest_of(statement)))
            nodes.append(node)
        return nodes

    def _exit(self, at: Statement, number: int, live: Names, value: Any = None, progress: Any = None) -> Any:
        """A variable that is dead is unbound, since its old value would be wrong and its new one may cost a buffer."""
        inside = (x for x in at.enclosing() if number > 0 and at.number < x.blocks[0].end)
        rests = {rest_of(x): x for x in inside}

        def output(name: str) -> Any:
            if name in rests:
                bounds = (gast.Attribute(_name(name), part, gast.Load()) for part in ("stop", "step"))
                return gast.Tuple([_name(rests[name].node.target.id), *bounds], gast.Load())
            if name not in self._assigned:
                return _constant(UNCHANGED)
            if name in live or (number >= 0 and name in self._outline.always_live):
                return Handover(name, gast.Load(), None, None)
            if number < 0:
                return _constant(ABSENT)
            dropped = Dropped(ABSENT, None)
            dropped.variable = name
            return dropped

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
        definition = Definition(_at(original.node, node), original.file, original.class_name, original.code)
        instance = next(iter(_instance(self._outline)), None) if "__class__" in interface.cells else None
        return Fragment(
            definition, namespace, interface.cells, interface.may_be_unbound, instance, bool(self._retries)
        )


def _name(name: str, use: type = gast.Load) -> Any:
    return gast.Name(name, use(), None, None)


def _constant(value: object) -> Any:
    """The front end takes any object for a constant."""
    return gast.Constant(value, None)


def _increment(name: str) -> Any:
    return gast.AugAssign(_name(name, gast.Store), gast.Add(), _constant(1))


def _call(function: object, *names: str) -> Any:
    return gast.Call(_constant(function), [*map(_name, names)], [])


def _at(place: Any, node: Any) -> Any:
    """`node`, with the position of `place` on all its parts that have none."""
    if not hasattr(node, "lineno"):
        gast.copy_location(node, place)
        for child in gast.iter_child_nodes(node):
            _at(place, child)
    return node
