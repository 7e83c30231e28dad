"""Python's ways of iterating, in plain Python that is compiled like a user's code."""

from __future__ import annotations

import collections
from typing import Any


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

    def __iter__(self) -> Cursor:
        return self

    def __next__(self) -> Any:
        if self.position >= len(self.items):
            raise StopIteration
        self.position += 1
        if hasattr(self.items, "__item_at__"):
            return self.items.__item_at__(self.position - 1)
        return self.items[self.position - 1]


def same_size(collection: Any, size: int) -> int:
    if len(collection) != size:
        what = "deque mutated" if isinstance(collection, collections.deque) else "dictionary changed size"
        raise RuntimeError(f"{what} during iteration")
    return size


def check_equal_lengths(lengths: tuple[int, ...]) -> None:
    for number, length in enumerate(lengths, 1):
        if length != lengths[0]:
            raise ValueError(
                f"zip() argument {number} is {'shorter' if length < lengths[0] else 'longer'} than argument 1"
            )
