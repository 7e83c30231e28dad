"""The methods of lists, tuples and ranges."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.frontend.intrinsics.identity_tests import is_surely
from oarlock.frontend.intrinsics.sequences import holds_one_real_type, slice_positions
from oarlock.frontend.library.common import is_array
from oarlock.frontend.library.primitives import is_known, sorted_now
from oarlock.frontend.library.standard.records import compared_fields, is_ordered_by_fields
from oarlock.frontend.model.table import implements

_NAN = "compiled code cannot sort NaN as Python does; use `np.sort`"


@implements(list.extend)
def _extend(self: list[Any], items: Any) -> None:
    for item in (
        items if isinstance(items, Iterator) else list(items)
    ):  # An iterator may read `self` as it grows.
        self.append(item)


@implements(list.__iadd__)
def _extended(self: list[Any], items: Any) -> Any:
    if is_array(items) or isinstance(items, np.generic):  # Python asks their `__radd__` first.
        return self + items
    self.extend(items)
    return self


@implements(list.__add__)
def _joined(self: list[Any], other: Any) -> Any:
    return [*self, *other] if isinstance(other, list) else NotImplemented


@implements(list.__mul__, list.__rmul__)
def _repeated(self: list[Any], times: Any) -> list[Any]:
    return [item for _ in range(times) for item in self]


@implements(list.__imul__)
def _repeated_in_place(self: list[Any], times: Any) -> Any:
    if is_array(times):
        return self * times
    self[:] = self * times
    return self


@implements(list.copy)
def _copy(self: list[Any]) -> list[Any]:
    return list(self)


@implements(list.pop)
def _pop(self: list[Any], index: Any = -1, /) -> Any:
    if not -len(self) <= index < len(self):
        raise IndexError("pop index out of range" if self else "pop from empty list")
    item = self[index]
    del self[index]
    return item


@implements(list.reverse)
def _reverse(self: list[Any]) -> None:
    self[:] = self[::-1]


def _equal(a: Any, b: Any) -> bool:
    return is_surely(a, b) or (a is not None and b is not None and bool(a == b)) or (a is None and b is None)


@implements(list.__contains__, tuple.__contains__)
def _contains(self: Any, wanted: Any) -> bool:
    return any(_equal(item, wanted) for item in self)


@implements(frozenset.__contains__)
def _set_contains(self: Any, wanted: Any) -> bool:
    return wanted in tuple(self)


@implements(list.count, tuple.count)
def _count(self: Any, wanted: Any) -> int:
    return sum(int(_equal(item, wanted)) for item in self)


@implements(list.index, tuple.index)
def _index(self: Any, wanted: Any, start: Any = None, stop: Any = None, /) -> int:
    searched = None if start is None else slice_positions(len(self), start, stop, 1)
    for position, item in enumerate(self):
        if (searched is None or position in searched) and _equal(item, wanted):
            return position
    raise ValueError(f"{wanted!r} is not in list")


@implements(list.remove)
def _remove(self: list[Any], wanted: Any) -> None:
    del self[self.index(wanted)]


@implements(list.sort)
def _sort(self: list[Any], *, key: Any = None, reverse: Any = False) -> None:
    keys = self if key is None else [key(item) for item in self]
    order = sorted_now(keys, reverse) if is_known(len(keys)) and is_known(reverse) else None
    ordered = [self[position] for position in (_order(keys, reverse) if order is None else order)]
    for position, item in enumerate(ordered):
        self[position] = item


def _order(keys: Any, reverse: bool) -> np.ndarray:
    """The positions of `keys` in sorted order, ties as they came."""
    if not holds_one_real_type(keys):
        return _merge_order(keys, reverse)
    numbers = np.array(keys)
    if len(keys) > 1 and (numbers != numbers).any():
        raise NotImplementedError(_NAN)
    if reverse:
        return (len(keys) - 1 - np.argsort(numbers[::-1], kind="stable"))[::-1]
    return np.argsort(numbers, kind="stable")


def _merge_order(keys: Any, reverse: bool) -> np.ndarray:
    count, order, width = len(keys), np.arange(len(keys)), 1
    merged = np.empty_like(order)
    while width < count:
        left = middle = right = end = 0
        for place in range(count):
            if place == end:
                left, right, end = place, place + width, place + 2 * width
                right, end = right if right < count else count, end if end < count else count
                middle = right
            if left == middle or (right < end and _precedes(keys[order[right]], keys[order[left]], reverse)):
                merged[place], right = order[right], right + 1
            else:
                merged[place], left = order[left], left + 1
        order, merged, width = merged, order, 2 * width
    return order


def _precedes(a: Any, b: Any, reverse: bool) -> bool:
    if _are_ordered_by_items(a, b):
        for mine, theirs in zip(a, b):  # noqa: B905
            if not _equal(mine, theirs):
                return _precedes(mine, theirs, reverse)
        return len(b) < len(a) if reverse else len(a) < len(b)
    if type(a) is type(b) and is_ordered_by_fields(type(a)):
        return _precedes(compared_fields(a), compared_fields(b), reverse)
    if _is_nan(a) or _is_nan(b):
        raise NotImplementedError(_NAN)
    return bool(b < a if reverse else a < b)


def _are_ordered_by_items(a: Any, b: Any) -> bool:
    is_sequence = isinstance(a, tuple | list) and type(a) is type(b)
    return is_sequence and (type(a).__lt__ is tuple.__lt__ or type(a) is list)


def _is_nan(key: Any) -> bool:
    return isinstance(key, float | np.floating | np.datetime64 | np.timedelta64) and bool(key != key)


def _comparison(test: Any) -> Any:
    def compare(self: Any, other: Any) -> Any:
        if not isinstance(other, list if isinstance(self, list) else tuple):
            return NotImplemented
        if (
            (test is operator.eq or test is operator.ne)
            and isinstance(self, list)
            and len(self) != len(other)
        ):
            return test is operator.ne
        for mine, theirs in zip(self, other):  # noqa: B905
            if not _equal(mine, theirs):
                return False if test is operator.eq else True if test is operator.ne else test(mine, theirs)
        return test(len(self), len(other))

    return compare


for _name in ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"):
    implements(getattr(list, _name), getattr(tuple, _name))(_comparison(getattr(operator, _name)))


@implements(range.__len__)
def _range_length(self: range) -> int:
    return max(-((self.start - self.stop) // self.step), 0)


@implements(range.__getitem__)
def _range_item(self: range, index: Any) -> Any:
    if isinstance(index, slice):
        chosen = slice_positions(len(self), index.start, index.stop, index.step)
        start, stop = (self.start + self.step * end for end in (chosen.start, chosen.stop))
        return range(start, stop, self.step * chosen.step)
    if not -len(self) <= index < len(self):
        raise IndexError("range object index out of range")
    return self.start + self.step * (operator.index(index) + len(self) * bool(index < 0))


@implements(range.__contains__)
def _range_contains(self: range, number: Any) -> bool:
    if isinstance(number, np.datetime64 | np.timedelta64):
        return any(item == number for item in self)
    return (number - self.start) % self.step == 0 and 0 <= (number - self.start) // self.step < len(self)
