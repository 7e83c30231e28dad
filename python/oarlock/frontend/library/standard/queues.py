"""Sequences that keep their items in a list: `deque`, and a tuple whose length is known only at run time."""

from __future__ import annotations

import collections.abc
import operator
from typing import Any

from oarlock.frontend.intrinsics.sequences import growing_end
from oarlock.frontend.library.primitives import slower_than_python
from oarlock.frontend.model.table import stands_for


def _steady(items: Any) -> Any:
    """A container is copied, since it may be the deque that grows. A generator may read it, so is left lazy."""
    return items if isinstance(items, collections.abc.Iterator) else list(items)


def _ordering(test: Any) -> Any:
    return lambda self, other: (
        test(self.data, list(other)) if isinstance(other, type(self)) else NotImplemented
    )


class _Sequence:
    data: list[Any]

    def __len__(self) -> int:
        return len(self.data)

    def __item_at__(self, position: int) -> Any:
        return self.data[position]

    def _checked(self, index: Any, kind: str) -> int:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"{kind} index out of range")
        return operator.index(index)

    def __contains__(self, item: Any) -> bool:
        return item in self.data

    def count(self, item: Any, /) -> int:
        return self.data.count(item)

    def index(self, item: Any, /) -> int:
        return self.data.index(item)

    def __eq__(self: Any, other: Any) -> Any:
        return self.data == list(other) if isinstance(other, type(self)) else NotImplemented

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
        return (
            tuple(self.data[index]) if isinstance(index, slice) else self.data[self._checked(index, "tuple")]
        )

    def __add__(self: Any, other: Any) -> Any:
        return _Tuple([*self, *other]) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, times: Any) -> Any:
        return _Tuple(self.data * times)

    __rmul__ = __mul__

    def __radd__(self: Any, other: Any) -> Any:
        return _Tuple([*other, *self]) if isinstance(other, tuple) else NotImplemented


@stands_for(collections.deque, extra="maxlen")
class _Deque(_Sequence):
    def __init__(self, iterable: Any = (), maxlen: Any = None) -> None:
        if maxlen is not None and maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        self.data, self.extra = [], None if maxlen is None else operator.index(maxlen)
        self.extend(iterable)

    @staticmethod
    def __stored__(real: Any) -> dict[str, Any]:
        return {"data": list(real), "extra": real.maxlen}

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

    def appendleft(self, item: Any, /) -> None:
        if self.extra is None:
            slower_than_python("`appendleft`")
        self.data.insert(0, item)
        if self.extra is not None and len(self) > self.extra:
            del self.data[-1]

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
        del self.data[operator.index(index)]

    def _take(self, position: int) -> Any:
        if not self:
            raise IndexError("pop from an empty deque")
        return self.data.pop(position)

    def pop(self) -> Any:
        return self._take(-1)

    def popleft(self) -> Any:
        return self._take(0)

    def rotate(self, steps: Any = 1, /) -> None:
        for _ in range(-steps % len(self) if self else 0):
            self.append(self.popleft())

    def remove(self, item: Any, /) -> None:
        self.data.remove(item)

    def reverse(self) -> None:
        self.data.reverse()

    def clear(self) -> None:
        self.data.clear()

    def copy(self) -> Any:
        return _Deque(self, self.extra)
