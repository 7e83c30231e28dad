"""What the traces of one function have learnt of its heap: which objects are on it, and their shapes.

A trace that widens a shape which it has already used goes on, to learn more, but its ops are thrown away.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from oarlock.errors import CompileError
from oarlock.frontend.model.shapes import Shape
from oarlock.runtime.signatures import Signature, Source

FIRST_SAMPLES, SAMPLES_GROWTH, MOST_MISFITS = 256, 32, 4
"""How many outside objects of one shape are looked at. If the call then does not fit its own program, the next
looks at that many times more, and after so many tries it does without the heap."""

FRESH_PROGRAMS = 2
"""Later programs begin with the shapes of the one before, so that data of many types need not have one each."""


class HeapTypes:
    def __init__(self, is_allowed: bool = True) -> None:
        self.is_allowed, self.is_on = is_allowed, False
        self.refusal: CompileError | None = None
        """Why this program is being traced without the heap after all."""
        self.sites: set[Hashable] = set()
        """Where the objects and variables that are on the heap are made."""
        self.sources: set[Source] = set()
        """The outside objects and variables that are on it."""
        self.recursive: set[Any] = set()
        """The definitions of the functions whose calls are real ones."""
        self.has_tuple_trees = False
        """Whether a tuple that holds another is an object of its own, since they nest without bound."""
        self.shape_of: dict[int, Shape] = {}
        """By `id`, for this call's samples."""
        self.latest: Signature | None = None
        self._misfits = 0
        self.is_stale = False
        """Whether this trace has emitted ops for shapes that have widened since."""
        self.layouts: dict[Shape, Any] = {}
        """Those that this trace has used, or `None` for a shape of which it has only read the slots."""
        self.numbers: dict[Shape, int] = {}
        """Of the shapes that this trace's inputs and templates mention."""
        self.readers: list[Callable[[Any, Hashable], None]] = []
        """Each is told the box and the slot of every attribute or length that is read."""
        self.waits: dict[Hashable, tuple[list[tuple[Shape, Hashable]], Any]] = {}
        """The slots that each of its loops may be waiting on, and the lines that lead to that loop."""
        self.resized: list[Shape | None] = []
        """The lists whose lengths this trace has changed so far, in order, with `None` where that may be any."""
        self._shapes: dict[Hashable, Shape] = {}
        self._lasting: dict[Hashable, Any] = {}
        self._programs = 0

    @property
    def is_available(self) -> bool:
        return self.is_allowed and self.refusal is None and self._misfits <= MOST_MISFITS

    @property
    def most_samples(self) -> int:
        return FIRST_SAMPLES * SAMPLES_GROWTH**self._misfits

    def shape_at(self, place: Hashable, kind: type) -> Shape:
        if (place, kind) not in self._shapes:
            self._shapes[place, kind] = Shape(kind, [place])
        return self._shapes[place, kind].root

    def number(self, shape: Shape) -> int:
        return self.numbers.setdefault(self.note_used(shape), len(self.numbers))

    def lasting(self, name: Hashable, first: Any) -> Any:
        """What the first trace to ask gave for `name`. Forms outlast a trace, so what they hold must too."""
        return self._lasting.setdefault(name, first)

    def lasting_number(self, name: Hashable) -> int:
        return self.lasting(name, len(self._lasting))

    def note_used(self, shape: Shape) -> Shape:
        self.layouts.setdefault(root := shape.root, None)
        return root

    def note_read(self, box: Any, slot: Hashable) -> None:
        for reader in self.readers:
            reader(box, slot)

    def note_widened(self, shape: Shape) -> None:
        shape.widenings += 1
        if shape in self.layouts:
            self.is_stale, self.layouts[shape] = True, None

    def has_resized(self, shapes: Sequence[Shape], since: int) -> bool:
        """Whether a list of these shapes may be among those in `resized` from that place on."""
        return any(x is None or x.root is shape.root for shape in shapes for x in self.resized[since:])

    def begin_trace(self) -> None:
        self.is_stale, self.layouts, self.numbers, self.waits = False, {}, {}, {}
        self.resized = []

    def begin_program(self) -> None:
        has_missed = self.latest is not None and self.latest.missed_its_call and self.is_on
        self.refusal, self.latest, self._misfits = None, None, (self._misfits + 1) * has_missed
        if self._misfits > MOST_MISFITS:
            self.give_up(None)
        elif self.is_on and not has_missed:
            self._programs += 1
            if self._programs < FRESH_PROGRAMS:
                self._shapes.clear()

    def forget_samples(self) -> None:
        """They are the caller's objects, which must not be kept alive."""
        self.shape_of.clear()
        for shape in self._shapes.values():
            shape.samples, shape.sampled = [], {}

    def forget_shapes(self) -> None:
        self.forget_samples()
        self._shapes.clear()

    def give_up(self, refusal: CompileError | None) -> None:
        self.forget_samples()
        self.is_on, self.has_tuple_trees, self.refusal = False, False, refusal
        for learnt in (self.sites, self.sources, self.recursive, self._shapes):
            learnt.clear()
