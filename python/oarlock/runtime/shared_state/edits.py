"""Makes a call's edits to a container that it left in place, without looking at the rest of that container."""

from __future__ import annotations

import collections
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.runtime.shared_state.write_back import WriteBack
from oarlock.runtime.signatures import ALL_ITEMS, Change, Source, same_constant
from oarlock.runtime.storage import ABSENT, ENTRIES


def edit_items(
    target: Any,
    name: str,
    size: int,
    seen: tuple[Any, ...] | list[Any],
    first: int,
    last: int,
    front: list[Any],
    back: list[Any],
    stores: list[tuple[int, Any]],
) -> None:
    """Of the `size` items that the call began with, replace some and remove the `first` and the `last` few. Then add.

    `seen` is a copy of them all, or a tuple of each position that the call has read and its item. Others may have
    appended to the list meanwhile.
    """
    if first or last or stores:
        touched = [*range(first), *range(size - last, size), *(place % size for place, _ in stores)]
        is_deque = type(target) is collections.deque
        if (
            len(target) < size
            or (last and is_deque and len(target) > size)
            or _differs(target, size, seen, touched)
        ):
            write_back = WriteBack({}, {})
            write_back.conflicts.append(Change(ALL_ITEMS, Source.argument(name)))
            write_back.end_publication()
        for place, item in stores:
            target[place % size] = item
        if is_deque:
            for remove in [target.popleft] * first + [target.pop] * last:
                remove()
        else:
            del target[size - last : size], target[:first]
    if front and type(target) is list:
        target[:0] = front
    elif front:
        target.extendleft(reversed(front))
    target.extend(back)


def _differs(target: Any, size: int, seen: tuple[Any, ...] | list[Any], places: list[int]) -> bool:
    pairs = enumerate(seen) if isinstance(seen, list) else zip(seen[::2], seen[1::2], strict=True)
    known = {position % size: item for position, item in pairs}
    for place in places:
        old = known.get(place, ABSENT)
        if old is not ABSENT and old is not target[place] and not same_constant(old, target[place]):
            return True
    return False


def edit_entries(target: Any, name: str, *edits: Sequence[Any]) -> None:
    """Each edit is a key and its value, or `ABSENT`. If the call read the entry, what it saw follows, and whether it
    only added to that."""
    written = set()  # What the call saw there at first says nothing about others any more.
    for key, value, *read in edits:
        if type(target) is set:
            target.discard(key) if value is ABSENT else target.add(key)
        elif not read or key in written or target.get(key, ABSENT) is read[0]:
            ENTRIES.set(target, key, value)
        else:
            change = Change(key, Source.argument(name).item(key), is_counter=read[1])
            write_back = WriteBack({(0, key): change}, {(0, key): read[0]})
            write_back.set(0, target, key, value)
            write_back.end_publication()
        written.add(key)


EDITS: dict[str, Callable[..., None]] = {"edit_items": edit_items, "edit_entries": edit_entries}
"""By the kind of their templates."""
