"""What a trace remembers of a recursion while `evaluation.recursion` is inside it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from mlir import ir

from oarlock.frontend.model import values as v
from oarlock.frontend.model.shapes import Shape
from oarlock.frontend.state.labels import Label, State


@dataclass(eq=False)
class Member:
    function: ir.Operation
    slots: Shape
    """The forms of its result, and of the parameters that vary."""
    steady: dict[str, Any]
    """The value of each other parameter."""
    consumer: Any
    """For a generator: what traces the body of the loop over it."""


@dataclass(eq=False)
class Family:
    """The callees of one outermost call."""

    site: Hashable
    began: int
    state: State
    facts: v.Facts
    onwards: Label
    """Inside the family, it stands for whichever label outside it a generator's consumer has jumped to."""
    labels: dict[Hashable, Label] = field(default_factory=dict)
    """Those labels, by names that are the same in each trace."""
    members: dict[tuple[Any, ...], Member] = field(default_factory=dict)

    def erase(self) -> None:
        """They use values of the caller's, which must have no users if its block is discarded."""
        for member in reversed(self.members.values()):
            member.function.erase()
