"""What a trace has read from the objects outside it, and how it has written to them."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

from oarlock.frontend.model import values as v
from oarlock.runtime.signatures import Source

WHOLE = object()
"""As a key: a variable's value, or all that a container holds."""


class Read(NamedTuple):
    box: v.Box
    key: Hashable
    value: Any
    is_in_loop: bool


class Accesses:
    def __init__(self) -> None:
        self.reads: list[Read] = []
        self.last_read: dict[Source, int] = {}
        """By the clock of `values.tick`."""
        self.absent: set[tuple[v.Box, Hashable]] = set()
        """The entries that a guard wants to be missing."""
        self._read: set[tuple[v.Box, Hashable]] = set()
        self._overwritten: set[tuple[v.Box, Hashable]] = set()
        self._sum: Any = None
        """The result of the `+=` or `-=` that is being stored."""

    def note_source(self, source: Source) -> None:
        self.last_read[source] = v.tick()

    def note_read(self, box: v.Box, key: Hashable, value: Any = None, is_in_loop: bool = False) -> None:
        self.reads.append(Read(box, key, value, is_in_loop))
        self._read.add((box, key))

    def note_sum(self, value: Any) -> None:
        self._sum = value

    def note_write(self, box: v.Box, key: Hashable, value: Any) -> None:
        if value is not self._sum or value is None:
            self._overwritten.add((box, key))
        self._sum = None

    def is_read(self, box: v.Box, key: Hashable) -> bool:
        return (box, key) in self._read or (box, WHOLE) in self._read

    def is_counter(self, box: v.Box, key: Hashable) -> bool:
        """Whether the location is only ever added to."""
        return (box, key) not in self._overwritten
