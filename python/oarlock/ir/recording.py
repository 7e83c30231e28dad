"""What a pattern or a replacement says while it runs, besides what it returns."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from oarlock.ir.errors import RewriteError

if TYPE_CHECKING:
    from oarlock.ir.binding import Binding
    from oarlock.ir.expressions import Attr
    from oarlock.ir.graph import Node


@dataclass
class Recording:
    specified: Binding
    """The types that `input_specs` gives."""
    pattern: Sequence[Node]
    """While a replacement runs: the ops that its pattern created, in order."""
    created: list[Node] = field(default_factory=list)
    conditions: list[Attr] = field(default_factory=list)


_current: contextvars.ContextVar[Recording] = contextvars.ContextVar("recording")


@contextlib.contextmanager
def start(specified: Binding, pattern: Sequence[Node] = ()) -> Iterator[Recording]:
    token = _current.set(Recording(specified, pattern))
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def current() -> Recording:
    if (recording := _current.get(None)) is None:
        raise RewriteError("ops and conditions can be written only inside a pattern or a replacement")
    return recording
