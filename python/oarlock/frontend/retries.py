"""Lets a fragment give a statement back to the interpreter from the middle, on a rare path that cannot be compiled.

The interpreter then runs the statement from its start. That is exact only while the statement has done nothing
that lasts, so the fragment hands over its variables, and its changes to outside objects, as they were before it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gast
from mlir import ir

from oarlock.frontend.control import flow
from oarlock.frontend.evaluation import expressions, statements
from oarlock.frontend.evaluator import Evaluator
from oarlock.frontend.state.frames import Frame
from oarlock.frontend.state.labels import State
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.syntax.tree import Path, path_of


class Retry(gast.stmt):
    """Stands before such a statement. `result` is what the fragment is to return if it gets to one of `paths`."""

    _fields = ("result",)
    paths: frozenset[Path]


@dataclass
class _Saved:
    node: Retry
    frame: Frame
    state: State
    block: ir.Block
    depth: tuple[int, int]
    effects: int


class RetryingEvaluator(Evaluator):
    _saved: _Saved | None = None
    may_outline = False
    """A statement may be left from inside a helper."""

    def _depth(self) -> tuple[int, int]:
        """An earlier iteration may have had effects, and a `finally` would have them on the way out."""
        return len(self.loops.enclosing), self.path.handlers.count(BaseException)

    def execute(self, handler: Callable[[Any, Tracer], None], statement: Any) -> None:
        if isinstance(statement, Retry):
            state = dict(self.path.state)
            self._saved = _Saved(
                statement, self.frame, state, self.emitter.block, self._depth(), self.lasting_changes
            )
        else:
            self.reach()
            handler(statement, self)

    def reach(self) -> None:
        """Where it cannot leave, the trace goes on and is refused as before."""
        saved = self._saved
        if saved is None or (saved.effects, saved.depth) != (self.lasting_changes, self._depth()):
            return
        if (
            saved.block != self.emitter.block
            and path_of(x.node for x in self.frame.users_frames()) in saved.node.paths
        ):
            self._saved, inner = None, self.frame
            self.path.switch_to(dict(saved.state))
            self.path.enter_frame(saved.frame)
            result = expressions.evaluate(self, saved.node.result)
            statements.forget_all_but(self, frozenset())
            self.path.enter_frame(inner)
            self._saved = saved
            flow.leave(self, saved.frame.on_return, result)
