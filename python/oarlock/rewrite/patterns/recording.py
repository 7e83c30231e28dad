"""What a pattern or a replacement says while it runs, besides what it returns."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from oarlock.rewrite.patterns.binding import Binding
from oarlock.rewrite.patterns.expressions import STATED, Conditions, stated
from oarlock.rewrite.patterns.graph import Node


@dataclass(kw_only=True)
class Recording(Conditions):
    specified: Binding
    pattern: Sequence[Node]
    """While a replacement runs: the ops that its pattern created, in order."""
    created: list[Node] = field(default_factory=list)


@contextlib.contextmanager
def start(specified: Binding, pattern: Sequence[Node] = ()) -> Iterator[Recording]:
    token = STATED.set(recording := Recording(specified=specified, pattern=pattern))
    try:
        yield recording
    finally:
        STATED.reset(token)


def current() -> Recording:
    recording = stated()
    assert isinstance(recording, Recording)
    return recording
