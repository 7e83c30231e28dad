"""What one trace of a function learns for the next. A trace that learns something begins again."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from oarlock.frontend import values as v
from oarlock.frontend.limits import MAX_SPECIALISATIONS

if TYPE_CHECKING:
    from oarlock.frontend.forms import Form


class Restart(Exception):
    """The hints have changed, and the trace must begin again."""


@dataclass
class Hints:
    """A hint is the name of a change, followed by where it applies.

    `fix` makes an input a constant, and `read` takes in the items of an outside list. `unroll` unrolls a
    loop, `text` lets strings grow in one, and `share` lets objects of a class have two names in one.
    `grow` makes a list a run-time one from the start, and `hash` makes a dict a hash table.
    `cell` lets the copies of an object share an entry, `resume` lets an iterator be used again, `keep`
    numbers caught errors, and `convert` makes an array of a list before NumPy's function gets it.
    `append` takes an outside list for one that is only appended to, `identify` numbers the objects of a class,
    `audit` has a deep copy look for repeats, `interpret` leaves a class's text to the interpreter, and `steady`
    keeps a waiting loop from following a number.
    """

    history: dict[Hashable, Any] = field(default_factory=dict)
    """The sizes and numbers that have been seen, with `None` where they varied."""
    applied: set[v.Hint] = field(default_factory=set)
    item_forms: dict[Hashable, Form] = field(default_factory=dict)
    optional: set[v.Hint] = field(default_factory=set)
    """The loops that were unrolled by choice."""
    _before_rolling: set[v.Hint] | None = None
    _may_roll: bool = True
    _preferred: set[v.Hint] = field(default_factory=set)
    _programs: int = 0

    def wants(self, hint: v.Hint) -> bool:
        return hint in self.applied

    def copy(self) -> Hints:
        sets = {name: set(getattr(self, name)) for name in ("applied", "optional", "_preferred")}
        return replace(self, item_forms=dict(self.item_forms), **sets)  # type: ignore[arg-type]

    def begin_program(self) -> None:
        self._forget_types()
        self._programs, self._may_roll = self._programs + 1, True
        if self._programs > MAX_SPECIALISATIONS:
            self.applied -= self._preferred
            self._preferred.clear()

    def restart_with(self, hints: v.Hints) -> None:
        """Trace again, if some of `hints` are still untried. Unrolling is tried first."""
        if untried := hints - self.applied:
            if self._before_rolling is not None and untried & self.optional:
                # It must be unrolled after all, so what was learnt while it was a loop does not hold.
                self._forget_types()
                self.applied = {x for x in self.applied if x[0] == "unroll" or x in self._before_rolling}
            self.applied |= {hint for hint in untried if hint[0] == "unroll"} or untried
            if any(
                hint[0] in ("cell", "hash", "identify", "keep") for hint in untried
            ):  # Some values will take other forms.
                self._forget_types()
            raise Restart

    def prefer(self, hints: v.Hints) -> None:
        """As `restart_with`, for hints that only make a better program. They are not worth one for each call."""
        if self._programs <= MAX_SPECIALISATIONS:
            self._preferred |= hints - self.applied
            self.restart_with(hints)

    @property
    def is_rolled(self) -> bool:
        """Whether loops are unrolled only where they have to be."""
        return self._before_rolling is not None

    def unroll_by_choice(self, hints: v.Hints) -> None:
        if not self.is_rolled:
            loops = frozenset(hint for hint in hints if hint[0] == "unroll")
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
        self.applied -= {("grow", site) for site in self.item_forms}
        self.item_forms.clear()
