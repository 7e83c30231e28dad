"""Writes a call's changes to the objects outside it, without undoing what others have done to them meanwhile.

Each change is a three-way merge of what the call saw, what it made of that, and what is there now.
"""

from __future__ import annotations

import collections
import itertools
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from oarlock.runtime.signatures import ALL_ITEMS, Change, Source, same_constant
from oarlock.runtime.storage import ABSENT

UNSEEN = object()
"""What the call saw at a location that it only overwrites."""


class WriteBack:
    """One call's changes. A long call may publish them several times before it writes them for good."""

    __slots__ = (
        "_appended",
        "_changes",
        "_earlier",
        "_published",
        "_seen",
        "conflicts",
        "diverged",
        "follower",
        "is_last",
    )

    def __init__(
        self,
        changes: Mapping[tuple[int, Any], Change],
        seen: dict[tuple[int, Any], Any],
        is_last: bool = False,
    ) -> None:
        """Both are keyed by the number of the live object, and by the key in it."""
        self._changes, self._seen, self.is_last = changes, seen, is_last
        self._published: dict[tuple[int, Any], tuple[Any, Any]] = {}
        """The target of each entry that is being published, and what it held before the call first wrote it."""
        self._earlier = self._published.copy()
        self.follower: Any = None
        self._appended: dict[int, list[Any]] = {}
        self.conflicts: list[Change] = []
        """The changes that could not be made."""
        self.diverged: list[Change] = []
        """Those whose location the call reads, and someone else has changed."""

    def set(self, number: int, target: Any, key: Any, value: Any) -> None:
        """Set an entry or an attribute, or remove it if `value` is `ABSENT`."""
        place = number, key
        change, seen = self._changes[place], self._seen.get(place, UNSEEN)
        now = change.storage.get(target, key)
        if self._earlier or not self.is_last:
            self._note_published(place, target, now)
        merged = value
        if seen is not UNSEEN and now is not seen and not same_constant(now, seen):
            self.diverged += [change] * change.is_read
            if same_constant(value, seen):
                return
            if change.is_counter and all(isinstance(x, numbers.Number) for x in (now, seen, value)):
                merged = now + (value - seen)
            elif change.is_read:
                return self.conflicts.append(change)
        change.storage.set(target, key, merged)
        self._seen[place] = value

    def _note_published(self, place: tuple[int, Any], target: Any, now: Any) -> None:
        """New keys must end up in this publication's order, so those of an earlier one that stand before them go."""
        _, original = self._earlier.pop(place, self._published.get(place, (target, now)))
        self._published[place] = target, original
        pending = [x for x, (_, held) in self._earlier.items() if held is ABSENT and x[0] == place[0]]
        if original is ABSENT and pending:
            keys = list(target if isinstance(target, dict) else getattr(target, "__dict__", ()))
            position = keys.index(place[1]) if place[1] in keys else len(keys)
            for overtaken in (x for x in pending if x[1] in keys[:position]):
                self._changes[overtaken].storage.set(target, overtaken[1], ABSENT)
                self._seen[overtaken] = ABSENT

    def set_items(self, number: int, target: Any, items: list[Any]) -> None:
        change, seen = self._changes[number, ALL_ITEMS], self._seen[number, ALL_ITEMS]
        if not same_items(list(target), seen):
            self.diverged.append(change)
        if not rewrite_items(target, seen, items):
            return self.conflicts.append(change)
        self._seen[number, ALL_ITEMS] = items

    def extend_items(self, number: int, target: Any, items: list[Any]) -> None:
        """`items` are all that the call has appended. The mutable ones that it has published may have changed."""
        earlier = self._appended.get(number, [])
        newer = {
            id(old): new for old, new in zip(earlier, items, strict=False) if not same_constant(old, new)
        }
        for position, item in enumerate(list(target) if newer else ()):
            if id(item) in newer and position < len(target) and target[position] is item:
                target[position] = newer[id(item)]
        target.extend(items[len(earlier) :])
        self._appended[number] = [newer.get(id(old), old) for old in earlier] + items[len(earlier) :]

    def note_seen(self, source: Source, value: Any) -> None:
        """The call has read the location at `source` again."""
        for place, change in self._changes.items():
            if change.source == source:
                self._seen[place] = value
        self.diverged = [change for change in self.diverged if change.source != source]

    def end_publication(self) -> None:
        """Take back what only an earlier publication set. Raises if some change could not be made."""
        for place, (target, original) in self._earlier.items():
            self._changes[place].storage.set(target, place[1], original)
            self._seen[place] = original
        self._earlier, self._published = self._published, {}
        if self.conflicts:
            names = ", ".join(dict.fromkeys(f"`{change.source}`" for change in self.conflicts))
            self.conflicts = []
            raise RuntimeError(conflict_message(names))


def conflict_message(names: str) -> str:
    return (
        f"another thread or a signal handler changed {names} while compiled code was changing it too, "
        "and the two changes cannot be merged; the other change is kept"
    )


def same_items(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return same_constant(tuple(a), tuple(b))


def rewrite_items(target: Any, seen: list[Any], items: list[Any]) -> bool:
    """Give a list or a deque, in which the call saw `seen`, its new items. Returns whether they could be merged."""
    now = list(target)
    if (merged := items if same_items(now, seen) else _merged_items(seen, items, now)) is None:
        return False
    if type(target) is list:
        target[: len(now)] = merged  # In one step, which keeps what is appended just now.
    else:
        _replace_items(target, len(now), merged)
    return True


def _merged_items(seen: list[Any], ours: list[Any], theirs: list[Any]) -> list[Any] | None:
    """What both changes give, if one only appended or they replaced different items."""
    for first, second in ((ours, theirs), (theirs, ours)):
        if same_items(second[: len(seen)], seen):
            return first + second[len(seen) :]
    if not len(seen) == len(ours) == len(theirs):
        return None
    rows = [
        (same_constant(old, a), same_constant(old, b), a, b)
        for old, a, b in zip(seen, ours, theirs, strict=True)
    ]
    return [b if is_kept else a for is_kept, _, a, b in rows] if all(x or y for x, y, _, _ in rows) else None


def _replace_items(queue: collections.deque[Any], count: int, items: list[Any]) -> None:
    """Replace the first `count` items. Unless it is bounded, what is appended just now stays at the end."""
    if queue.maxlen is None:
        collections.deque(itertools.starmap(queue.popleft, itertools.repeat((), min(count, len(queue)))), 0)
        queue.extendleft(reversed(items))
    else:
        queue.clear()
        queue.extend(items)
