"""Gives containers on the heap their new contents, where native code leaves that to Python.

Each function takes the container, the items or keys and the values that the call saw in it, and those that it now has.
What it saw is `None` in a container that the call made. Each returns whether all could be merged with others' changes.
"""

from __future__ import annotations

from typing import Any

from oarlock.runtime.shared_state.write_back import rewrite_items


def rewrite_sequence(target: Any, seen: list[Any] | None, _: None, items: list[Any], __: None) -> bool:
    if seen is None:
        target.extend(items)
    return seen is None or rewrite_items(target, seen, items)


def rewrite_set(target: set[Any], seen: list[Any] | None, _: None, members: list[Any], __: None) -> bool:
    """If it has just those `members`, some may lie under hashes that held only in compiled code."""
    if seen is not None and seen is not members:
        before, after = set(seen), set(members)
        target -= before - after
        target |= after - before
    elif not all(map(target.__contains__, kept := [*target])):
        try:
            target.clear()
        finally:
            target.update(kept)
    return True
