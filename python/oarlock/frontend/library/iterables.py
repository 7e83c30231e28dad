"""Builtins that consume or transform iterables."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

from oarlock.frontend.table import implements


@implements(any)
def _any(items: Any) -> bool:
    for item in items:
        if item:
            return True
    return False


@implements(all)
def _all(items: Any) -> bool:
    for item in items:
        if not item:
            return False
    return True


@implements(sum)
def _sum(items: Any, /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


@implements(math.prod)
def _product(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@implements(functools.reduce)
def _reduce(function: Any, items: Any, total: Any = NotImplemented, /) -> Any:
    for item in items:
        total = item if total is NotImplemented else function(total, item)
    if total is NotImplemented:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total


def _best(name: str, given: Any, key: Any, default: Any) -> Any:
    best = best_score = NotImplemented
    for item in given[0] if len(given) == 1 else given:
        score = item if key is None else key(item)
        if best_score is NotImplemented or (score > best_score if name == "max" else score < best_score):
            best, best_score = item, score
    if best is NotImplemented:
        if default is NotImplemented:
            raise ValueError(f"{name}() arg is an empty sequence")
        return default
    return best


@implements(max)
def _max(*given: Any, key: Any = None, default: Any = NotImplemented) -> Any:
    return _best("max", given, key, default)


@implements(min)
def _min(*given: Any, key: Any = None, default: Any = NotImplemented) -> Any:
    return _best("min", given, key, default)


@implements(next)
def _next(items: Any, default: Any = NotImplemented, /) -> Any:
    for item in items:
        return item
    if default is NotImplemented:
        raise StopIteration
    return default


@implements(iter)
def _iter(items: Any, /) -> Iterator[Any]:
    yield from items


@implements(map)
def _map(function: Any, *iterables: Any) -> Iterator[Any]:
    if len(iterables) == 1:
        return (function(item) for item in iterables[0])
    return (function(*items) for items in zip(*iterables))  # noqa: B905


@implements(filter)
def _filter(function: Any, items: Any) -> Iterator[Any]:
    return (item for item in items if (item if function is None else function(item)))


@implements(sorted)
def _sorted(items: Any, /, *, key: Any = None, reverse: Any = False) -> list[Any]:
    ordered = list(items)
    ordered.sort(key=key, reverse=reverse)
    return ordered
