"""The loops of a trace that wait on outside state. `boundary.waiting` finds them, and has them follow that state."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from oarlock.frontend.model import values as v
from oarlock.runtime.signatures import Source


@dataclass(frozen=True)
class Wait:
    """One test, in one run-time loop, whose outcome only someone outside the call could change."""

    loop: Hashable
    began: int
    """When the outermost loop around it was entered."""
    flags: dict[Source, Any]
    """The numbers that it reads, each with the `Unread` that it was at first, if it was there."""
    is_alone: bool
    reads_own_write: bool


@dataclass
class Following:
    """What a trace is to do about the waits of an earlier one."""

    loops: dict[Hashable, bool] = field(default_factory=dict)
    """For each loop, whether it must publish at once, before anyone can set a flag that it has just cleared."""
    flags: dict[Source, Any] = field(default_factory=dict)
    others: dict[Source, Any] = field(default_factory=dict)
    """The other numbers that are worth following, since some loop ends on a flag alone."""
    follows_others: bool = False

    def covers(self, other: Following) -> bool:
        return self.loops == other.loops and {*self.flags, *self.others} >= {*other.flags, *other.others}

    def fallbacks(self) -> list[Following]:
        """Ever less to follow, for a program that needs more of its numbers at compile time."""
        return [Following(self.loops, self.flags), Following(self.loops)]


class Waits:
    def __init__(self, following: Following) -> None:
        self.following = following
        self.found: dict[Hashable, Wait] = {}
        """By the site of the test."""
        self.followed_since: int | None = None
        """When the first loop that follows outside state was entered."""
        self.followed_sources: set[Source] = set()

    def note(self, site: Hashable, wait: Wait) -> None:
        self.found[site] = wait

    def forget(self, site: Hashable) -> None:
        self.found.pop(site, None)

    def note_following(self, since: int) -> None:
        self.followed_since = min(self.followed_since or v.tick(), since)

    def note_followed(self, sources: Iterable[Source]) -> None:
        self.followed_sources.update(sources)
