"""What holds on the path that is being traced. Each arm of a run-time branch begins with a copy of it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from mlir import ir

from oarlock.frontend.model import values as v
from oarlock.frontend.state.frames import Frame
from oarlock.frontend.state.labels import Outcomes, State
from oarlock_dialect.regions import Draft


class Leave(Exception):
    """Unwinds the tracer to the end of the scope: no path goes on from here."""

    def __init__(self, outcomes: Outcomes) -> None:
        self.outcomes = outcomes


@dataclass
class Arm:
    draft: Draft
    outcomes: Outcomes


@dataclass
class Fork:
    """An `scf.if` that is being built. If only one arm goes on, it stays open until the enclosing scope ends."""

    condition: v.Number
    since: int
    entry: State
    parent: ir.Block
    location: ir.Location
    arms: list[Arm]
    open_arm: int = 0


Context = tuple[Frame, tuple[type[BaseException], ...], v.Facts]


class PathState:
    def __init__(self) -> None:
        self.state: State = {}
        """What each box holds, unless that is still its `initial`."""
        self.frame = Frame.outermost()
        self.handlers: tuple[type[BaseException], ...] = ()
        """The exceptions that an enclosing `try` has something to do about."""
        self.facts: v.Facts = {}
        self.forks: list[Fork] = []
        """The branches that are still open, because only this path goes on from them."""

    def set(self, box: v.Box, value: Any) -> None:
        """For the tracer's own bookkeeping. An assignment that the program makes goes through `Tracer.assign`."""
        self.state[box] = value

    def set_all(self, boxes: Iterable[v.Box], value: Any) -> None:
        self.state |= dict.fromkeys(boxes, value)

    def pop(self, box: v.Box) -> Any:
        return self.state.pop(box)

    def forget(self, box: v.Box) -> Any:
        """As `pop`, but gives `None` for a box that this path has not set."""
        return self.state.pop(box, None)

    def switch_to(self, state: State) -> None:
        self.state = state

    def enter_frame(self, frame: Frame) -> None:
        self.frame = frame

    def add_handlers(self, kinds: tuple[type[BaseException], ...]) -> None:
        self.handlers += kinds

    def assume(self, facts: v.Facts) -> None:
        self.facts = facts

    def context(self) -> Context:
        """What the end of a scope restores: the frame, the handlers and the facts."""
        return self.frame, self.handlers, self.facts

    def restore(self, context: Context) -> None:
        self.frame, self.handlers, self.facts = context

    def open_fork(self, fork: Fork) -> None:
        self.forks.append(fork)

    def close_fork(self) -> Fork:
        return self.forks.pop()

    @contextlib.contextmanager
    def at_start(self) -> Iterator[None]:
        """Meanwhile nothing has been assigned and no `try` entered, as at the start of the program."""
        resumed = self.state, self.handlers
        self.state, self.handlers = {}, ()
        yield
        self.state, self.handlers = resumed
