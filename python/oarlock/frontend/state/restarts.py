"""What one trace of a function learns for the next. A trace that learns something begins again."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from oarlock.errors import CompileError
from oarlock.frontend.limits import MAX_SPECIALISATIONS
from oarlock.frontend.model.forms import Form
from oarlock.frontend.model.hints import GrowList, Hint, Hints, UnrollLoop
from oarlock.frontend.state.heap_types import HeapTypes
from oarlock.runtime.signatures import Signature, Source, same_constant

_STAGGERED_PROGRAMS = 3
"""Once this many programs have each found new parts of an object to vary, all its parts are taken to."""

_SIBLINGS = 3
"""Once this many items of a container have needed a hint, the others get it too."""

_UNSIGNED = "unsigned"
"""In the history: the sources of the ints that are taken as unsigned words."""


def _family(source: Source) -> Hashable:
    """The same for all the parts of one object, and for those of all the items of one list."""
    steps = source.path[:-1]
    return Source, *(int if x.step == "item" and type(x.key) is int else (x.step, x.identity) for x in steps)


class Restart(Exception):
    """The hints have changed, and the trace must begin again."""


@dataclass
class AppliedHints:
    """The hints that a function is traced with, and what else its earlier traces have found."""

    _history: dict[Hashable, Any] = field(default_factory=dict)
    """The sizes and numbers that have been seen, with `None` where they varied."""
    applied: set[Hint] = field(default_factory=set)
    item_forms: dict[Hashable, Form] = field(default_factory=dict)
    optional: set[Hint] = field(default_factory=set)
    """The loops that were unrolled by choice."""
    _before_rolling: set[Hint] | None = None
    _may_roll: bool = True
    _preferred: set[Hint] = field(default_factory=set)
    _programs: int = 0
    heap: HeapTypes = field(default_factory=HeapTypes)
    _before_heap: set[Hint] | None = None

    @staticmethod
    def for_device(device: str) -> AppliedHints:
        return AppliedHints(heap=HeapTypes(is_allowed=device == "cpu"))

    def wants(self, hint: Hint) -> bool:
        return hint in self.applied

    def apply(self, hint: Hint) -> None:
        """Trace again with `hint`, unless this trace already has it."""
        self.restart_with(frozenset([hint]))

    def note_item_form(self, site: Hashable, form: Form) -> None:
        self.item_forms[site] = form

    def open_shape(self, source: Source, shape: tuple[int, ...]) -> tuple[int | None, ...]:
        """`shape`, with `None` for each dimension that has been seen with two sizes."""
        seen = self._history.get(key := (source, len(shape)), shape)
        self._history[key] = tuple(
            x if x == earlier else None for x, earlier in zip(shape, seen, strict=True)
        )
        return self._history[key]

    def has_varied(self, source: Hashable, number: Any) -> bool:
        """Whether the number at `source` has been seen with another value."""
        return not same_constant(self._history.setdefault(source, number), number)

    def is_varying(self, source: Source) -> bool:
        return self._history.get(source, ...) is None

    def note_varying(self, source: Source) -> None:
        if source.parent is not None and not self.is_varying(source):
            self._history.setdefault(_family(source), set()).add(self._programs)
        self._history[source] = None

    def do_siblings_vary(self, source: Source) -> bool:
        """Whether others beside it have begun to vary one after another, so that each would cost a program."""
        is_in_list = source.step == "item" and type(source.key) is int  # Those are seldom sizes or settings.
        return len(self._history.get(_family(source), ())) >= _STAGGERED_PROGRAMS - is_in_list

    def follow_siblings(self, kind: Any, source: Source) -> None:
        """Give an item that is not yet in use the hint which several of its container's have, to save a trace each."""
        if source.step == "item" and source.parent and source.parent.step != "root":
            siblings = (
                x for x in self.applied if type(x) is kind and vars(x)["source"].parent == source.parent
            )
            if sum(1 for _ in itertools.islice(siblings, _SIBLINGS)) == _SIBLINGS:
                self.applied.add(kind(source))

    def is_unsigned(self, source: Source, number: int) -> bool:
        """Whether to take an int as an unsigned word. Once one has needed that, other large ones probably will."""
        sources = self._history.setdefault(_UNSIGNED, set())
        if is_word := (0 if source in sources else 2**48 if sources else 2**63) <= number < 2**64:
            sources.add(source)
        return is_word

    def take_unsigned(self, source: Source) -> None:
        """Trace again with an int input as an unsigned word, unless that has been tried."""
        if source not in (sources := self._history.setdefault(_UNSIGNED, set())):
            sources.add(source)
            raise Restart

    def count_applied(self, kind: type[Hint]) -> int:
        return sum(type(hint) is kind for hint in self.applied)

    def count_lengths(self, source: Source, length: Hashable) -> int:
        """How many lengths the container at `source` has been seen with, this one included."""
        (lengths := self._history.setdefault((source, len), set())).add(length)
        return len(lengths)

    def lengths_seen(self, source: Source) -> int:
        return len(self._history.get((source, len), ()))

    def turn_heap_on(self) -> None:
        """Trace again with the heap in place of run-time lists and copies of objects, if that is still untried."""
        if self.heap.is_available and not self.heap.is_on:
            self.heap.is_on, self._before_heap = True, set(self.applied)
            self._forget_types()
            self.applied = {hint for hint in self.applied if not hint.is_for_copies}
            raise Restart

    def take_as_data(self, sources: Collection[Source]) -> None:
        """Put these arguments on the heap from the first trace on, so that one program serves all their sizes."""
        if sources and self.heap.is_allowed:
            self.heap.sources.update(sources)
            with contextlib.suppress(Restart):
                self.turn_heap_on()

    def allow_tuple_trees(self) -> None:
        """Trace again with nested tuples on the heap, if that is still untried."""
        if self.heap.is_available and not self.heap.has_tuple_trees:
            self.heap.forget_shapes()
            self.heap.has_tuple_trees = True
            self.turn_heap_on()
            raise Restart

    def take_onto_heap(self, source: Source) -> None:
        """Trace again with an outside object on the heap, if that is still untried."""
        if self.heap.is_available and source not in self.heap.sources:
            self.heap.sources.add(source)
            self.turn_heap_on()
            raise Restart

    def assume(self, hint: Hint) -> None:
        """Add a hint about which this trace has not yet asked."""
        self.applied.add(hint)

    def apply_next_time(self, hint: Hint) -> None:
        """As `apply`, but this trace goes on, to learn what else is needed."""
        self.applied.add(hint)
        self.heap.is_stale = True

    def apply_with_heap(self, *hints: Hint) -> None:
        """As `restart_with` and `turn_heap_on`, for the cost of one more trace."""
        try:
            self.turn_heap_on()
        finally:
            self.restart_with(frozenset(hints))

    def turn_heap_off(self, refusal: CompileError) -> None:
        self.heap.give_up(refusal)
        self.forget_heap_hints()

    def forget_heap_hints(self) -> None:
        self._forget_types()
        self.applied = set(self.applied if self._before_heap is None else self._before_heap)
        self.applied -= {hint for hint in self.applied if isinstance(hint, GrowList)}

    def copy(self) -> AppliedHints:
        sets = {name: set(getattr(self, name)) for name in ("applied", "optional", "_preferred")}
        return replace(self, item_forms=dict(self.item_forms), **sets)  # type: ignore[arg-type]

    def note_program(self, signature: Signature) -> None:
        self.heap.latest = signature

    def begin_program(self) -> None:
        self._forget_types()
        self.heap.begin_program()
        self._programs, self._may_roll = self._programs + 1, True
        if self._programs > MAX_SPECIALISATIONS:
            self.applied -= self._preferred
            self._preferred.clear()

    def restart_with(self, hints: Hints) -> None:
        """Trace again, if some of `hints` are still untried. Unrolling is tried first."""
        if untried := hints - self.applied:
            if self._before_rolling is not None and untried & self.optional:
                # It must be unrolled after all, so what was learnt while it was a loop does not hold.
                self._forget_types()
                self.applied = {
                    x for x in self.applied if isinstance(x, UnrollLoop) or x in self._before_rolling
                }
            self.applied |= {hint for hint in untried if isinstance(hint, UnrollLoop)} or untried
            if any(hint.changes_forms for hint in untried):
                self._forget_types()
            raise Restart

    def prefer(self, hints: Hints) -> None:
        """As `restart_with`, for hints that only make a better program. They are not worth one for each call."""
        if self._programs <= MAX_SPECIALISATIONS:
            self._preferred |= hints - self.applied
            self.restart_with(hints)

    @property
    def is_rolled(self) -> bool:
        """Whether loops are unrolled only where they have to be."""
        return self._before_rolling is not None

    def unroll_by_choice(self, hints: Hints) -> None:
        if not self.is_rolled:
            loops = frozenset(hint for hint in hints if isinstance(hint, UnrollLoop))
            self.optional |= loops - self.applied
            self.restart_with(loops)

    def roll(self) -> None:
        """Trace again without the loops that were unrolled by choice, unless that has been tried."""
        if self._may_roll and not self.is_rolled:
            self._forget_types()
            self._before_rolling = self.applied
            self.applied = self.applied - self.optional
            raise Restart

    def undo_rolling(self) -> None:
        assert self._before_rolling is not None
        self._forget_types()
        self.applied, self._before_rolling, self._may_roll = self._before_rolling, None, False

    def _forget_types(self) -> None:
        """Learn anew what the run-time lists hold."""
        self.applied -= {GrowList(site) for site in self.item_forms}
        self.item_forms.clear()
