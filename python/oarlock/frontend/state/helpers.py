"""What a trace remembers of the user's helpers, so that `evaluation.outlining` need not trace each call."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from mlir import ir

from oarlock.frontend.model import values as v
from oarlock.frontend.state.accesses import Read


@dataclass(frozen=True)
class Outlined:
    """A helper that has been traced into the callee `name`."""

    name: str
    parameters: list[v.Runtime]
    captured: list[ir.Value]
    """The program's inputs that it reads as globals or attributes. Each call passes them last."""
    returned: list[v.Runtime]
    result: Any
    """What the helper returns, made of `returned`, `parameters`, inputs and constants."""
    steps: int
    ops: int
    loops: int
    reads: list[Read]
    """With the three counts above: what inlining a call would have added to the trace's records."""


class Helper:
    """One helper, for one set of argument types."""

    def __init__(self) -> None:
        self.inlined_steps = 0
        self.is_settled = False
        """Whether it has been outlined, or never will be."""
        self.outlined: Outlined | None = None

    def note_inlined(self, steps: int) -> None:
        self.inlined_steps += steps

    def settle(self, outlined: Outlined | None) -> None:
        self.is_settled, self.outlined = True, outlined
