"""The methods of lists, tuples and ranges."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.frontend.intrinsics.identity_tests import are_equal_items
from oarlock.frontend.intrinsics.sequences import (
    append_copies,
    heap_items,
    insert_from,
    is_on_heap,
    item_at,
    position_in,
    remove_span,
    reverse_span,
    run_time_list,
    slice_positions,
    takes_rows,
    uses_heap,
)
from oarlock.frontend.library.common import is_array
from oarlock.frontend.library.primitives import is_known
from oarlock.frontend.limits import SMALL_LIST
from oarlock.frontend.model.table import implements


@implements(list.extend)
def _extend(self: list[Any], items: Any) -> None:
    if heap_items(items) is None and not isinstance(items, Iterator):  # One may read `self` as it grows.
        items = list(items)
    if (source := heap_items(items)) is not None and takes_rows(self):
        insert_from(self, len(self), source, 0, len(source))
        return
    for item in items:
        self.append(item)


@implements(list.__iadd__)
def _extended(self: list[Any], items: Any) -> Any:
    if is_array(items) or isinstance(items, np.generic):  # Python asks their `__radd__` first.
        return self + items
    self.extend(items)
    return self


@implements(list.__add__)
def _joined(self: list[Any], other: Any) -> Any:
    if not isinstance(other, list):
        return NotImplemented
    if not (is_on_heap(self) or is_on_heap(other)):
        return [*self, *other]
    (joined := run_time_list()).extend(self)
    joined.extend(other)
    return joined


@implements(list.__mul__, list.__rmul__)
def _repeated(self: list[Any], times: Any) -> list[Any]:
    times = operator.index(times)
    if (
        uses_heap()
        and is_known(len(self))
        and len(self) == 1
        and not (is_known(times) and times <= SMALL_LIST)
    ):
        append_copies(made := run_time_list(), self[0], times if times > 0 else 0)
        return made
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
    if is_on_heap(self):
        if not self:
            raise IndexError("pop from empty list")
        item = item_at(self, position := position_in(self, operator.index(index), "pop index out of range"))
        remove_span(self, position)
        return item
    if not -len(self) <= index < len(self):
        raise IndexError("pop index out of range" if self else "pop from empty list")
    item = self[index]
    del self[index]
    return item


@implements(list.reverse)
def _reverse(self: list[Any]) -> None:
    if is_on_heap(self):
        reverse_span(self, 0, len(self))
    else:
        self[:] = self[::-1]


@implements(list.__contains__, tuple.__contains__)
def _contains(self: Any, wanted: Any) -> bool:
    return any(are_equal_items(item, wanted) for item in self)


@implements(list.count, tuple.count)
def _count(self: Any, wanted: Any) -> int:
    return sum(int(are_equal_items(item, wanted)) for item in self)


@implements(list.index, tuple.index)
def _index(self: Any, wanted: Any, start: Any = None, stop: Any = None, /) -> int:
    return _position(
        self, wanted, start, stop, None if isinstance(self, list) else "tuple.index(x): x not in tuple"
    )


def _position(self: Any, wanted: Any, start: Any, stop: Any, complaint: str | None) -> int:
    searched = None if start is None else slice_positions(len(self), start, stop, 1)
    for position, item in enumerate(self):
        if (searched is None or position in searched) and are_equal_items(item, wanted):
            return position
    raise ValueError(complaint or f"{wanted!r} is not in list")


@implements(list.remove)
def _remove(self: list[Any], wanted: Any) -> None:
    del self[_position(self, wanted, None, None, "list.remove(x): x not in list")]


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
            if not are_equal_items(mine, theirs):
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
    if isinstance(number, np.datetime64 | np.timedelta64 | str | bytes):
        return any(item == number for item in self)
    return (number - self.start) % self.step == 0 and 0 <= (number - self.start) // self.step < len(self)
