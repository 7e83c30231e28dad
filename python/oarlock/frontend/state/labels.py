"""How a block ends: the labels that it may reach, and the state at each."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from oarlock.frontend.model import values as v

State = dict[v.Box, Any]


@dataclass(eq=False)
class Label(v.Box):
    """A place that control goes to. As a box, it holds what is returned or raised."""

    number: int = 0


NEXT, RAISE = Label("next", born=0, number=0), Label("raise", born=0, number=1)


@dataclass
class Outcomes:
    """The state at each label that a block may reach, and the number of the one that it did."""

    states: dict[Label, State] = field(default_factory=dict)
    reached: Any = 0

    @staticmethod
    def only(label: Label, state: State) -> Outcomes:
        return Outcomes({label: state}, label.number)
