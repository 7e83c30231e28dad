"""The run-time loops around the point that is being traced, and what earlier attempts at each loop found."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from mlir import ir

from oarlock.frontend.model.forms import Form
from oarlock.frontend.model.hints import Hints


class Enclosing(NamedTuple):
    site: Any
    began: int
    """When it was entered, by the clock of `values.tick`."""


class LoopContext:
    def __init__(self) -> None:
        self.enclosing: tuple[Enclosing, ...] = ()
        """The outermost comes first."""
        self.indices: tuple[ir.Value, ...] = ()
        """Those of the enclosing loops that count to their end."""
        self.hints: Hints = frozenset()
        """What might unroll the enclosing loops."""
        self.text_grows = False
        """Whether an enclosing loop builds a string, so that `+` on strings must wait for run time."""
        self.in_long_loop = False
        """Whether an enclosing loop has a known length, but is too long to unroll."""
        self.begun = 0
        """How many loops the trace has begun. One in which this does not change is innermost."""
        self.with_exits: set[Hashable] = set()
        """The sites of the counted loops whose body has a way out."""
        self.repeated_kinds: set[type] = set()
        """The classes of which run-time lists and loops may hold one object more than once."""
        self._forms: dict[Hashable, dict[Hashable, Form]] = {}

    @contextlib.contextmanager
    def entered(self, loop: Enclosing, hints: Hints, text_grows: bool) -> Iterator[None]:
        outer = self.enclosing, self.hints, self.text_grows
        self.enclosing, self.hints = (*self.enclosing, loop), self.hints | hints
        self.text_grows |= text_grows
        self.begun += 1
        try:
            yield
        finally:
            self.enclosing, self.hints, self.text_grows = outer

    @contextlib.contextmanager
    def counted(self, is_long: bool) -> Iterator[None]:
        outer, self.in_long_loop = self.in_long_loop, self.in_long_loop or is_long
        try:
            yield
        finally:
            self.in_long_loop = outer

    @contextlib.contextmanager
    def indexed_by(self, index: ir.Value) -> Iterator[None]:
        outer, self.indices = self.indices, (*self.indices, index)
        try:
            yield
        finally:
            self.indices = outer

    def count_begun(self, loops: int) -> None:
        """For the loops of a callee, which is not traced again."""
        self.begun += loops

    def known_forms(self, site: Hashable) -> Mapping[Hashable, Form]:
        """By name, the forms that an earlier attempt found for the variables that a loop carries."""
        return self._forms.get(site, {})

    def note_form(self, site: Hashable, name: Hashable, form: Form) -> None:
        self._forms.setdefault(site, {})[name] = form

    def note_exit(self, site: Hashable) -> None:
        self.with_exits.add(site)

    def note_repeated(self, kind: type) -> None:
        self.repeated_kinds.add(kind)
