"""Joins the steps that fetch from one object and test what they find, since each step costs an indirect call."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

Step = tuple[str, tuple[int, ...]]
"""A name and the operands."""


@dataclass
class Fetch:
    """One part of an `entries` or a `slots` step. The native `Fetch` describes its last fields."""

    step: str
    target: int
    source: int
    key: int
    kind: int = 0
    position: int = 0
    next_step: Step | None = None
    expected: int = 0


def batched(steps: Sequence[Step], write: Callable[[list[Fetch]], tuple[int, int]]) -> Iterator[Step]:
    """`write` puts fetches into the table, and gives the operands that say where they are."""
    for batch, group in itertools.groupby(
        _fused(steps), lambda x: isinstance(x, Fetch) and (x.step, x.source)
    ):
        parts = list(group)
        if batch:
            yield batch[0], (batch[1], *write([x for x in parts if isinstance(x, Fetch)]))
        else:
            yield from (x for x in parts if not isinstance(x, Fetch))


def _fused(steps: Sequence[Step]) -> list[Step | Fetch]:
    fused: list[Step | Fetch] = []
    for step in steps:
        name, operands = step
        if name in ("entries", "slots"):
            fused.append(Fetch(name, operands[0], operands[1], operands[2]))
        elif name in ("alike", "identical") and (fetch := _plain_fetch(fused[-1:], operands[0])):
            fetch.next_step, fetch.expected = step, operands[1]
        elif name in ("take_payload", "take_int") and (fetch := _plain_fetch(fused[-2:-1], operands[0])):
            match fused[-1]:
                case ("has_type", (tested, kind)) if tested == fetch.target:
                    del fused[-1]
                    fetch.kind, fetch.position = kind, operands[1]
                    fetch.next_step = step if name == "take_int" else None
                case _:
                    fused.append(step)
        else:
            fused.append(step)
    return fused


def _plain_fetch(steps: Sequence[Step | Fetch], target: int) -> Fetch | None:
    """The one among `steps` that fills the register `target`, and does nothing more yet."""
    fetches = (x for x in steps if isinstance(x, Fetch) and not (x.kind or x.next_step))
    return next((x for x in fetches if x.target == target), None)
