"""Sequences that keep their items in a list: `deque`, and a tuple whose length is known only at run time."""

from __future__ import annotations

import collections.abc
import operator
from typing import Any

from oarlock.frontend.intrinsics.identity_tests import are_equal_items
from oarlock.frontend.intrinsics.sequences import (
    growing_end,
    heap_items,
    is_on_heap,
    item_at,
    moves_in_loops,
    position_in,
)
from oarlock.frontend.library.primitives import slower_than_python
from oarlock.frontend.model.table import stands_for


def _steady(items: Any) -> Any:
    """A container is copied, since it may be the deque that grows. A generator may read it, so is left lazy."""
    return items if isinstance(items, collections.abc.Iterator) else list(items)


def _listed(items: Any) -> Any:
    """The items of a tuple or a deque, to be read."""
    return list(items) if (held := heap_items(items)) is None else held


def _ordering(test: Any) -> Any:
    return lambda self, other: (
        test(self.data, _listed(other)) if isinstance(other, type(self)) else NotImplemented
    )


class _Sequence:
    data: list[Any]

    def __len__(self) -> int:
        return len(self.data)

    def __item_at__(self, position: int) -> Any:
        return self.data[position]

    def _checked(self, index: Any, kind: str) -> int:
        if is_on_heap(self.data):
            return position_in(self.data, operator.index(index), f"{kind} index out of range")
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"{kind} index out of range")
        return operator.index(index)

    def __contains__(self, item: Any) -> bool:
        return item in self.data

    def count(self, item: Any, /) -> int:
        return self.data.count(item)

    def index(self, item: Any, /, *bounds: Any) -> int:
        return self.data.index(item, *bounds)

    def __eq__(self: Any, other: Any) -> Any:
        return self.data == _listed(other) if isinstance(other, type(self)) else NotImplemented

    def __ne__(self, other: Any) -> Any:
        return not self == other

    __lt__, __le__, __gt__, __ge__ = map(_ordering, (operator.lt, operator.le, operator.gt, operator.ge))


@stands_for(tuple)
class _Tuple(_Sequence):
    def __init__(self, items: list[Any]) -> None:
        self.data = items

    @staticmethod
    def __stored__(real: Any) -> dict[str, Any]:
        return {"data": list(real)}

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _Tuple(self.data[index]) if is_on_heap(self.data) else tuple(self.data[index])
        return self.data[self._checked(index, "tuple")]

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(other, tuple):
            return NotImplemented
        if len(self.data) != len(other):
            return False
        for position, item in enumerate(other):
            if not are_equal_items(item_at(self.data, position), item):
                return False
        return True

    def __add__(self: Any, other: Any) -> Any:
        return _Tuple(self.data + _listed(other)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, times: Any) -> Any:
        return _Tuple(self.data * times)

    __rmul__ = __mul__

    def __radd__(self: Any, other: Any) -> Any:
        return _Tuple(_listed(other) + self.data) if isinstance(other, tuple) else NotImplemented


@stands_for(collections.deque, extra="maxlen")
class _Deque(_Sequence):
    def __init__(self, iterable: Any = (), maxlen: Any = None) -> None:
        if maxlen is not None and maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        self.data, self.extra = [], None if maxlen is None else operator.index(maxlen)
        self.removals = 0
        self.extend(iterable)

    @staticmethod
    def __stored__(real: Any) -> dict[str, Any]:
        return {"data": list(real), "extra": real.maxlen, "removals": 0}

    def __removals__(self) -> int:
        return self.removals if self._counts_removals() else 0

    def _counts_removals(self) -> bool:
        """Off the heap, a count would be one more thing that its copies and its write-back must share."""
        return is_on_heap(self.data) and hasattr(self, "removals")

    def _note_removal(self) -> None:
        if self._counts_removals():
            self.removals += 1

    @property
    def maxlen(self) -> Any:
        return self.extra

    def __getitem__(self, index: Any) -> Any:
        return self.data[self._checked(index, "deque")]

    def __setitem__(self, index: Any, item: Any) -> None:
        self.data[self._checked(index, "deque")] = item

    def append(self, item: Any, /) -> None:
        items = growing_end(self.data)
        items.append(item)
        if self.extra is not None and len(items) > self.extra:
            del items[0]
            self._note_removal()

    def appendleft(self, item: Any, /) -> None:
        if not moves_in_loops(self.data) and self.extra is None:
            slower_than_python("`appendleft`")
        self.data.insert(0, item)
        if self.extra is not None and len(self) > self.extra:
            del self.data[-1]
            self._note_removal()

    def extend(self, items: Any, /) -> None:
        for item in _steady(items):
            self.append(item)

    def extendleft(self, items: Any, /) -> None:
        for item in _steady(items):
            self.appendleft(item)

    def __iadd__(self, items: Any) -> Any:
        self.extend(items)
        return self

    def __delitem__(self, index: Any) -> None:
        del self.data[self._checked(index, "deque")]
        self._note_removal()

    def _take(self, position: int) -> Any:
        if not self:
            raise IndexError("pop from an empty deque")
        self._note_removal()
        return self.data.pop(position)

    def pop(self) -> Any:
        return self._take(-1)

    def popleft(self) -> Any:
        return self._take(0)

    def rotate(self, steps: Any = 1, /) -> None:
        steps, count = operator.index(steps), len(self)
        if count < 2:
            return
        self._note_removal()
        items, to_right = self.data, steps % count
        if moves_in_loops(items) and to_right < count - to_right:
            for _ in range(to_right):
                items.insert(0, items.pop())
        else:
            for _ in range(-to_right % count):
                items.append(items.pop(0))

    def insert(self, index: Any, item: Any, /) -> None:
        if len(self) == self.extra:
            raise IndexError("deque already at its maximum size")
        self.data.insert(index, item)

    def remove(self, item: Any, /) -> None:
        self.data.remove(item)
        self._note_removal()

    def reverse(self) -> None:
        self.data.reverse()
        self._note_removal()

    def clear(self) -> None:
        self.data.clear()
        self._note_removal()

    def copy(self) -> Any:
        return _Deque(self, self.extra)
