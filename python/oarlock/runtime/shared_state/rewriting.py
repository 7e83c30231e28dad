"""Gives containers on the heap their new contents, where native code leaves that to Python.

Each function takes the container, the items or keys and the values that the call saw in it, and those that it now has.
What it saw is `None` in a container that the call made. Each returns whether all could be merged with others' changes.
"""

from __future__ import annotations

import collections
import operator
from typing import Any

from oarlock.runtime.shared_state.write_back import rewrite_items
from oarlock.runtime.storage import ABSENT


def rewrite_sequence(target: Any, seen: list[Any] | None, _: None, items: list[Any], __: None) -> bool:
    if seen is None:
        target.extend(items)
    return seen is None or rewrite_items(target, seen, items)


def rewrite_mapping(
    target: dict[Any, Any], seen_keys: list[Any], seen_values: list[Any], keys: list[Any], values: list[Any]
) -> bool:
    """For one from which the call has removed a key, or in which it has moved one."""
    ours, now = dict(zip(keys, values, strict=True)), [*target.keys(), *target.values()]
    is_merged = True
    if len(target) != len(seen_keys) or not all(map(operator.is_, now, seen_keys + seen_values)):
        is_merged = _take_their_changes(ours, dict(zip(seen_keys, seen_values, strict=True)), dict(target))
    update: Any = collections.OrderedDict.update if type(target) is collections.OrderedDict else dict.update
    try:
        target.clear()
    finally:  # Ctrl-C must not leave it empty.
        update(target, ours)
    return is_merged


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


def _take_their_changes(ours: dict[Any, Any], seen: dict[Any, Any], theirs: dict[Any, Any]) -> bool:
    is_merged = True
    for key in seen | theirs:
        if (value := theirs.get(key, ABSENT)) is not (before := seen.get(key, ABSENT)):
            is_merged &= ours.get(key, ABSENT) is before
            if value is ABSENT:
                ours.pop(key, None)
            else:
                ours[key] = value
    return is_merged
