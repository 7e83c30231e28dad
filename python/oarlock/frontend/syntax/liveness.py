"""Which local names may still be read after each statement. Only those are carried and merged."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import gast

Names = frozenset[str]
_FUNCTIONS = (gast.FunctionDef, gast.AsyncFunctionDef, gast.Lambda)


def own_nodes(*roots: Any) -> list[Any]:
    """`roots` and what is under them, but not the insides of nested functions."""
    nodes = list(roots)
    for node in nodes:
        if not isinstance(node, (gast.Name, gast.Constant, *_FUNCTIONS)):
            nodes += gast.iter_child_nodes(node)
    return nodes


def assigned_names(nodes: Sequence[Any]) -> set[str]:
    names: set[str] = set()
    private = {
        name for node in nodes if isinstance(node, gast.comprehension) for name in gast.walk(node.target)
    }
    for node in nodes:
        if isinstance(node, gast.Name) and not isinstance(node.ctx, gast.Load) and node not in private:
            names.add(node.id)
        elif isinstance(node, gast.FunctionDef | gast.AsyncFunctionDef | gast.ClassDef):
            names.add(node.name)
        elif isinstance(node, gast.MatchAs | gast.MatchStar | gast.MatchMapping):
            names.update(filter(None, [getattr(node, "name", None), getattr(node, "rest", None)]))
        elif isinstance(node, gast.alias):
            names.add(node.asname or node.name.partition(".")[0])
    return names


@functools.lru_cache(maxsize=4096)
def _mentioned(node: Any) -> tuple[Names, Names]:
    """The names that are read under `node`, and those that are written."""
    if isinstance(node, gast.Name):
        own = frozenset([node.id])
        return (frozenset(), own) if isinstance(node.ctx, gast.Store) else (own, frozenset())
    children = [*gast.iter_child_nodes(node)]
    updated = _written(node.target) if isinstance(node, gast.AugAssign) else frozenset()
    return _read(*children) | updated, _written(*children)


def _read(*nodes: Any) -> Names:
    return frozenset().union(*(_mentioned(node)[0] for node in nodes if node))


def _written(*targets: Any) -> Names:
    return frozenset().union(*(_mentioned(target)[1] for target in targets))


@dataclass(frozen=True)
class _Exits:
    """What is live where each kind of jump lands."""

    anywhere: Names
    on_break: Names = frozenset()
    on_continue: Names = frozenset()


def _evaluated_later(node: Any) -> list[Any]:
    """A generator expression reads the variable that it loops over at once."""
    if not (isinstance(node, gast.GeneratorExp) and isinstance(node.generators[0].iter, gast.Name)):
        return [node]
    first, *others = node.generators
    return [node.elt, first.target, *first.ifs, *others]


class Liveness:
    def __init__(self, body: Sequence[Any], nodes: Sequence[Any], captured: Names | None = None) -> None:
        """`captured` are the names that may be read at any time, if the caller knows better than by their looks."""
        self.before: dict[Any, Names] = {}
        self.after: dict[Any, Names] = {}
        self.on_error: dict[Any, Names] = {}
        """The names that may be read if a statement raises."""
        self.at_head: dict[Any, Names] = {}
        self.dying: dict[Any, Names] = {}
        """The names that a statement mentions, and that are not live after it."""
        # A closure or a generator can run at any time.
        delayed = [node for node in nodes if isinstance(node, (*_FUNCTIONS, gast.GeneratorExp))]
        read_later = _read(*(part for node in delayed for part in _evaluated_later(node)))
        self.captured = read_later | _written(*delayed) if captured is None else captured
        self._block(body, self.captured, _Exits(self.captured))

    def _block(self, statements: Sequence[Any], live: Names, exits: _Exits) -> Names:
        for statement in reversed(statements):
            self.before[statement] = live = self._statement(statement, live, exits) | exits.anywhere
            self.on_error[statement] = exits.anywhere
        return live

    def _statement(self, node: Any, live: Names, exits: _Exits) -> Names:
        jumps = {
            gast.Break: exits.on_break,
            gast.Continue: exits.on_continue,
            gast.Return: frozenset(),
            gast.Raise: frozenset(),
        }
        self.after[node] = live = jumps.get(type(node), live) | exits.anywhere
        self.dying[node] = (_read(node) | _written(node)) - live
        match node:
            case gast.If():
                return (
                    _read(node.test)
                    | self._block(node.body, live, exits)
                    | self._block(node.orelse, live, exits)
                )
            case gast.While() | gast.For():
                return self._loop(node, live, exits)
            case gast.Try():
                return self._try(node, live, exits)
            case gast.With():
                swallowed = replace(exits, anywhere=exits.anywhere | live)
                return _read(*node.items) | self._block(node.body, live, swallowed)
            case gast.Match():
                bodies = (self._block(case.body, live, exits) for case in node.cases)
                tests = _read(node.subject, *(x for case in node.cases for x in (case.pattern, case.guard)))
                return live.union(tests, *bodies)
            case gast.Assign():
                return (live - _written(*node.targets)) | _read(node)
            case gast.AnnAssign() if node.value:
                return (live - _written(node.target)) | _read(node.target, node.value)
            case gast.FunctionDef():
                return (live - {node.name}) | _read(node)
        return live | _read(node)

    def _loop(self, node: Any, live: Names, exits: _Exits) -> Names:
        is_for = isinstance(node, gast.For)
        head = self._block(node.orelse, live, exits) | _read(node.target if is_for else node.test)
        head |= self.at_head.get(node, frozenset())
        while True:
            entering = self._block(node.body, head, replace(exits, on_break=live, on_continue=head))
            entering -= (_written(node.target) if is_for else frozenset()) - exits.anywhere
            if entering <= head:
                self.at_head[node] = head
                return head | _read(node.iter if is_for else None)
            head |= entering

    def _try(self, node: Any, live: Names, exits: _Exits) -> Names:
        if node.finalbody:
            # The one `finally` continues along every way out.
            live = self._block(node.finalbody, live | exits.on_break | exits.on_continue, exits)
            exits = replace(exits, anywhere=exits.anywhere | live)
        handled = frozenset().union(
            *(self._block(h.body, live, exits) | _read(h.type) for h in node.handlers)
        )
        return self._block(
            node.body,
            self._block(node.orelse, live, exits),
            replace(exits, anywhere=exits.anywhere | handled),
        )
