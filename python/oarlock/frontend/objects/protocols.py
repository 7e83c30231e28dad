"""Python's ways of iterating and searching, in plain Python that is compiled like a user's code."""

from __future__ import annotations

import collections
from typing import Any

_ENDED = 2**62
"""The position of an iterator that has stopped. It stays so, even if its list grows."""


def until_stopped(iterator: Any) -> Any:
    while (item := next(iterator, NotImplemented)) is not NotImplemented:
        yield item


def until_index_error(sequence: Any) -> Any:
    position = 0
    while True:
        try:
            item = sequence[position]
        except IndexError:
            return
        yield item
        position += 1


def numbered(items: Any, number: Any) -> Any:
    for item in items:
        yield number, item
        number += 1


def backwards(sequence: Any, count: Any = None) -> Any:
    if not isinstance(sequence, list | range) and hasattr(sequence, "__reversed__"):
        return sequence.__reversed__()
    return (sequence[k] for k in range((len(sequence) if count is None else count) - 1, -1, -1))


def zipped(iterators: tuple[Any, ...], strict: bool) -> Any:
    while True:
        row: tuple[Any, ...] = ()
        for number, iterator in enumerate(iterators, 1):
            item = next(iterator, NotImplemented)
            if item is NotImplemented:
                if strict and (
                    row or any(next(x, NotImplemented) is not NotImplemented for x in iterators[1:])
                ):
                    raise ValueError(f"zip() argument {number} is shorter than another")
                return
            row += (item,)
        yield row


class Cursor:
    """What `iter` gives for something whose items have positions."""

    def __init__(self, items: Any) -> None:
        self.items, self.position = items, 0
        self.size = len(items) if hasattr(items, "__item_at__") else None
        self.removals = removals_of(items)

    def __iter__(self) -> Cursor:
        return self

    def __next__(self) -> Any:
        if self.size is not None and self.position >= self.size and ends_unchecked(self.items):
            self.position = _ENDED
        if self.size is not None and self.position != _ENDED:
            same_size(self.items, self.size, self.removals)
        if self.position >= len(self.items):
            self.position = _ENDED
            raise StopIteration
        self.position += 1
        if self.size is not None:
            return self.items.__item_at__(self.position - 1)
        return self.items[self.position - 1]


def ends_unchecked(collection: Any) -> bool:
    """An `OrderedDict`'s iterator knows its last item when it gives it, and takes no further look."""
    is_view = hasattr(collection, "__viewed__")
    return isinstance(collection.__viewed__() if is_view else collection, collections.OrderedDict)


def removals_of(collection: Any) -> int:
    """A number that changes when it loses an item, if it keeps one."""
    return collection.__removals__() if hasattr(collection, "__removals__") else 0


def same_size(collection: Any, size: int, removals: int) -> int:
    if len(collection) != size or removals_of(collection) != removals:
        if isinstance(collection, collections.deque):
            raise RuntimeError("deque mutated during iteration")
        if ends_unchecked(collection):
            raise RuntimeError("OrderedDict mutated during iteration")
        if len(collection) == size:
            raise RuntimeError("dictionary keys changed during iteration")
        raise RuntimeError("dictionary changed size during iteration")
    return size


def check_equal_lengths(lengths: tuple[int, ...]) -> None:
    for number, length in enumerate(lengths, 1):
        if length != lengths[0]:
            raise ValueError(
                f"zip() argument {number} is {'shorter' if length < lengths[0] else 'longer'} than argument 1"
            )


def member_with_value(kind: Any, value: Any) -> Any:
    for member in kind:
        if member.value == value:
            return member
    raise ValueError(f"{value!r} is not a valid {kind.__qualname__}")
