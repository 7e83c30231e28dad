"""Where the program's checkpoint is known to hold all its changes. `boundary.checkpoints` makes them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mlir import ir

from oarlock.frontend.state.outside import Moment


class Checkpoints:
    def __init__(self) -> None:
        self.may_be_saved = True
        self._last: tuple[ir.Block, Moment] | None = None
        self._at_loop_head: Moment | None = None

    def note_never_saved(self) -> None:
        self.may_be_saved = False

    def note_made(self, block: ir.Block, moment: Moment) -> None:
        self._last = block, moment

    def forget(self) -> None:
        self._last = None

    def is_current(self, block: ir.Block, moment: Moment) -> bool:
        last = self._last[1] if self._last and self._last[0] is block else None
        return moment in (last, self._at_loop_head)

    @contextlib.contextmanager
    def in_iteration(self, head: Moment | None) -> Iterator[None]:
        """`head` is given if the checkpoint is current as each iteration begins."""
        outer, self._at_loop_head = self._at_loop_head, head
        try:
            yield
        finally:
            self._at_loop_head = outer
