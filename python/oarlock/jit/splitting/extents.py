"""Which statements a piece holds, and at which it leaves for the interpreter."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import gast

from oarlock.jit.splitting.outline import Outline, Statement


def can_resume(loop: Statement) -> bool:
    """Whether it may be a piece by itself. That assigns a `for` loop's target again, which must have no effect."""
    parts = gast.walk(loop.node.target) if isinstance(loop.node, gast.For) else ()
    return loop.is_loop and all(isinstance(x, gast.Name | gast.Tuple | gast.List | gast.Store) for x in parts)


def can_enter(loop: Statement, outline: Outline) -> bool:
    """Whether the interpreter can take over in the middle of an iteration, from the piece for a loop around it."""
    match loop.node:
        case gast.For(target=gast.Name(id=name), iter=gast.Call(func=gast.Name(id="range"))):
            is_steady = not any(name in x.assigned for x in loop.blocks[0].statements)
            return is_steady and name in outline.private and outline.is_builtin("range")
    return isinstance(loop.node, gast.While)


def suspends(statement: Statement) -> bool:
    return any(isinstance(x, gast.Yield | gast.YieldFrom) for x in statement.header)


class Extent:
    """A piece may leave from the branches of its `if`s. A loop's piece may leave from inner loops too."""

    def __init__(
        self,
        outline: Outline,
        interpreted: Collection[Statement],
        own_loop: Statement | None,
        is_guarded: bool,
        retried: Collection[Statement] = (),
    ) -> None:
        """A statement that is `retried` is in the piece, which leaves only on its rare paths."""
        self._outline, self._own_loop, self._is_guarded = outline, own_loop, is_guarded
        self._interpreted = {x for x in interpreted if x not in retried}

    def is_open(self, statement: Statement) -> bool:
        """Whether the piece may leave from inside it."""
        if isinstance(statement.node, gast.If):
            return True
        if not (self._own_loop and statement.is_loop and can_enter(statement, self._outline)):
            return False
        otherwise = statement.blocks[1:]
        is_marked = any(x in self._interpreted for x in statement.family)
        ends_plainly = not any(self._is_whole_exit(x) for block in otherwise for x in block.statements)
        return is_marked and ends_plainly and not self.leaves_every_iteration(statement)

    def is_exit(self, statement: Statement) -> bool:
        return statement in self._interpreted or (
            not self.is_open(statement) and self._is_whole_exit(statement)
        )

    def leaves_every_iteration(self, loop: Statement) -> bool:
        for statement in loop.blocks[0].statements:
            if self.is_exit(statement):
                return True
            if any(isinstance(x.node, gast.Continue) and x.loop is loop for x in statement.family):
                break
        return False

    def _is_whole_exit(self, statement: Statement) -> bool:
        return any(x in self._interpreted or self._leaves(x, statement) for x in statement.family)

    def _leaves(self, inner: Statement, outer: Statement) -> bool:
        """Whether `inner` would have to end the piece from inside `outer`."""
        node: Any = inner.node
        if isinstance(node, gast.Break | gast.Continue):
            if inner.loop is self._own_loop:
                return isinstance(node, gast.Break)
            return inner.loop not in (self._own_loop or outer).family
        if isinstance(
            node, gast.Return
        ):  # The outputs would be taken before a `finally` in the piece had run.
            return self._is_guarded and any(getattr(x.node, "finalbody", None) for x in outer.family)
        is_reraise = isinstance(node, gast.Raise) and node.exc is None
        return is_reraise and not any(isinstance(x.node, gast.Try) for x in outer.family)

    def held(self, statements: Sequence[Statement]) -> Iterator[Statement]:
        for statement in statements:
            if self.is_exit(statement):
                return
            yield statement
            for block in statement.blocks:
                if self.is_open(statement):
                    yield from self.held(block.statements)
                else:
                    yield from (x for inner in block.statements for x in inner.family)
