"""Builtins that consume or transform iterables."""

from __future__ import annotations

import functools
import math
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.frontend.library.primitives import is_known
from oarlock.frontend.library.standard.sets import in_any_order
from oarlock.frontend.model.table import implements

_GENERATORS = (types.GeneratorType, enumerate, zip, reversed)


def _is_integer(item: Any) -> bool:
    return isinstance(item, int | np.integer | np.bool_)


def _has_one_place(item: Any) -> bool:
    """Whether distinct items of its type sort to the same from any order."""
    if type(item) is not tuple:
        return _is_integer(item) or isinstance(item, float | np.floating | str | bytes)
    is_ordered = True
    for part in item:
        is_ordered &= _has_one_place(part)
    return is_ordered


@implements(any)
def _any(items: Any) -> bool:
    for item in in_any_order(items):
        if item:
            return True
    return False


@implements(all)
def _all(items: Any) -> bool:
    for item in in_any_order(items):
        if not item:
            return False
    return True


@implements(sum)
def _sum(items: Any, /, start: Any = 0) -> Any:
    for item in in_any_order(items, _is_integer):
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
    if len(given) > 1 and default is not NotImplemented:
        raise TypeError(f"Cannot specify a default for {name}() with multiple positional arguments")
    best = best_score = NotImplemented
    for item in (
        given if len(given) != 1 else in_any_order(given[0], _has_one_place) if key is None else given[0]
    ):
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
    if len(given) == 2 and key is None and default is NotImplemented:  # The usual call takes fewer steps so.
        return given[1] if given[1] > given[0] else given[0]
    return _best("max", given, key, default)


@implements(min)
def _min(*given: Any, key: Any = None, default: Any = NotImplemented) -> Any:
    if len(given) == 2 and key is None and default is NotImplemented:  # The usual call takes fewer steps so.
        return given[1] if given[1] < given[0] else given[0]
    return _best("min", given, key, default)


@implements("spread.max")
def _spread_max(given: list[Any], *, key: Any = None, default: Any = NotImplemented) -> Any:
    return _best("max", given, key, default)


@implements("spread.min")
def _spread_min(given: list[Any], *, key: Any = None, default: Any = NotImplemented) -> Any:
    return _best("min", given, key, default)


@implements(next)
def _next(items: Any, default: Any = StopIteration, /) -> Any:
    try:
        if not isinstance(items, _GENERATORS):
            if not hasattr(items, "__next__"):
                raise TypeError(f"'{type(items).__name__}' object is not an iterator")
            return items.__next__()
        for item in items:
            return item
        raise StopIteration
    except StopIteration:
        if default is StopIteration:
            raise
    return default


@implements("spread.zip")
def _transposed(rows: list[Any], strict: bool = False) -> Any:
    """`zip(*rows)`. The number of rows may be known only at run time."""
    if is_known(len(rows)):
        return functools.partial(zip, strict=strict)(*rows)
    width = min([len(row) for row in rows], default=0)
    if strict and any(len(row) != width for row in rows):
        raise ValueError("the arguments of zip() differ in length")
    if not rows:
        return ()
    columns = range(len(rows[0]) if isinstance(rows[0], tuple) and is_known(len(rows[0])) else width)
    return [tuple([row[position] for row in rows]) for position in columns]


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
    ordered = list(in_any_order(items, _has_one_place) if key is None else items)
    ordered.sort(key=key, reverse=reverse)
    return ordered
