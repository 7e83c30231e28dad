"""The iterables that a loop can resume at any position, described by tuples that compiled code can take.

Those are ranges, arrays and lists of data, and `enumerate` and `zip` of them. `item_at` runs both in the
interpreter and compiled.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from oarlock.frontend.heap.placement import is_data
from oarlock.frontend.limits import MANY_PARTS
from oarlock.runtime.signatures import Source

Sequence = tuple[Any, ...]


def item_at(sequence: Sequence, position: int) -> Any:
    kind = sequence[0]
    if kind == "range":
        return sequence[1] + position * sequence[2]
    if kind == "array":
        return sequence[1][position]
    if kind == "list":
        return sequence[1][position - sequence[2]]
    if kind == "enumerate":
        return sequence[2] + position, item_at(sequence[1], position)
    return tuple([item_at(part, position) for part in sequence[1:]])


def has_list(sequence: Sequence) -> bool:
    return sequence[0] == "list" or any(has_list(part) for part in sequence[1:] if type(part) is tuple)


def windows_in(sequence: Sequence, source: Source) -> Iterator[Source]:
    """Where its lists are, if it is at `source`."""
    for position, part in enumerate(sequence):
        if type(part) is list:
            yield source.item(position)
        elif type(part) is tuple:
            yield from windows_in(part, source.item(position))


def windowed(sequence: Sequence, start: int, stop: int) -> Sequence:
    """With only those items of each list, since a piece takes in all that it is given."""
    if sequence[0] == "list":
        return "list", sequence[1][start:stop], start
    return tuple([windowed(part, start, stop) if type(part) is tuple else part for part in sequence])


def length_of(sequence: Sequence) -> int:
    match sequence:
        case ("range", _, _, length):
            return length
        case ("array" | "list", items, *_):
            return len(items)
        case ("enumerate", inner, _):
            return length_of(inner)
    return min(map(length_of, sequence[1:]))


class Described(NamedTuple):
    sequence: Sequence
    bar: Any
    """The progress bar that counts its items, if it has one."""
    iterable: Callable[[], Any]
    """Makes what the user's expression would have given."""


def described(iterable: Any) -> Described | None:
    kind = type(iterable)
    if kind is Described:
        return iterable
    if kind is range and max(abs(iterable.start), abs(iterable.stop), abs(iterable.step)) < 2**62:
        return Described(("range", iterable.start, iterable.step, len(iterable)), None, lambda: iterable)
    if kind is np.ndarray and iterable.ndim:
        return Described(("array", iterable), None, lambda: iterable)
    if kind is list and _is_data(iterable):
        return Described(("list", iterable, 0), None, lambda: iterable)
    if _is_progress_bar(kind) and (inner := described(iterable.iterable)) and inner.bar is None:
        return Described(inner.sequence, None if iterable.disable else iterable, lambda: iterable)
    return None


def _is_data(items: list[Any]) -> bool:
    """Whether it begins with a number, or is long and begins with something that the heap can hold."""
    if items and isinstance(items[0], int | float | np.number):
        return True
    return len(items) > MANY_PARTS and is_data(items[:1], has_varied=True)


def _is_progress_bar(kind: type) -> bool:
    """One of tqdm's own, which only counts the items and closes at the end."""
    base = getattr(sys.modules.get("tqdm.std"), "tqdm", None)
    is_tqdms = base is not None and issubclass(kind, base) and kind.__module__.startswith("tqdm.")
    return is_tqdms and kind.__iter__ is base.__iter__  # type: ignore[attr-defined, union-attr]


def combined(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`function(*args, **kwargs)`, or a description in place of an `enumerate` or a `zip`."""

    def iterable() -> Any:
        return function(*map(as_iterable, args), **kwargs)

    if function is enumerate and args and (inner := described(args[0])):
        match [*args[1:], *kwargs.values()] or [0]:
            case [start] if type(start) is int and abs(start) < 2**62 and kwargs.keys() <= {"start"}:
                return Described(("enumerate", inner.sequence, start), inner.bar, iterable)
    if function is zip and args and not kwargs:
        parts = [part.sequence for part in map(described, args) if part and part.bar is None]
        if len(parts) == len(args):
            return Described(("zip", *parts), None, iterable)
    return iterable()


def as_iterable(given: Any) -> Any:
    return given.iterable() if type(given) is Described else given
