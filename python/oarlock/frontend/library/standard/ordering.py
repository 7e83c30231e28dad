"""`heapq`, `bisect` and `cmp_to_key`. A heap is laid out as CPython lays it out, since programs can see the list."""

from __future__ import annotations

import bisect
import functools
import heapq
from typing import Any

from oarlock.frontend.model.table import implements


def _require_list(heap: Any) -> None:
    if not isinstance(heap, list):
        raise TypeError("the heap must be a list")


def _raise_item(heap: list[Any], item: Any, hole: int, top: int) -> None:
    while hole > top and item < heap[(hole - 1) // 2]:
        heap[hole] = heap[(hole - 1) // 2]
        hole = (hole - 1) // 2
    heap[hole] = item


def _replace_top(heap: list[Any], item: Any, top: int) -> Any:
    """The hole that the top leaves sinks to a leaf, and `item` rises from there."""
    old, hole = heap[top], top
    while (child := 2 * hole + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[hole], hole = heap[child], child
    _raise_item(heap, item, hole, top)
    return old


@implements(heapq.heappush)
def _push(heap: list[Any], item: Any, /) -> None:
    _require_list(heap)
    heap.append(item)
    _raise_item(heap, item, len(heap) - 1, 0)


@implements(heapq.heappop)
def _pop(heap: list[Any], /) -> Any:
    _require_list(heap)
    last = heap.pop()
    return _replace_top(heap, last, 0) if heap else last


@implements(heapq.heapreplace)
def _replace(heap: list[Any], item: Any, /) -> Any:
    _require_list(heap)
    return _replace_top(heap, item, 0)


@implements(heapq.heappushpop)
def _push_pop(heap: list[Any], item: Any, /) -> Any:
    _require_list(heap)
    return _replace_top(heap, item, 0) if heap and heap[0] < item else item


@implements(heapq.heapify)
def _heapify(heap: list[Any], /) -> None:
    _require_list(heap)
    for top in reversed(range(len(heap) // 2)):
        _replace_top(heap, heap[top], top)


@implements(heapq.nsmallest)
def _smallest(n: int, iterable: Any, key: Any = None) -> list[Any]:
    return sorted(iterable, key=key)[: max(n, 0)]


@implements(heapq.nlargest)
def _largest(n: int, iterable: Any, key: Any = None) -> list[Any]:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def _search(after_equals: bool) -> Any:
    def search(a: Any, x: Any, lo: int = 0, hi: Any = None, *, key: Any = None) -> int:
        if lo < 0:
            raise ValueError("lo must be non-negative")
        hi = len(a) if hi is None else hi
        while lo < hi:
            middle = (lo + hi) // 2
            found = a[middle] if key is None else key(a[middle])
            goes_right = not x < found if after_equals else found < x
            lo, hi = (middle + 1, hi) if goes_right else (lo, middle)
        return lo

    return search


def _insertion(search: Any) -> Any:
    def insert(a: Any, x: Any, lo: int = 0, hi: Any = None, *, key: Any = None) -> None:
        a.insert(search(a, x if key is None else key(x), lo, hi, key=key), x)

    return insert


implements(bisect.insort_left)(_insertion(implements(bisect.bisect_left)(_search(False))))
implements(bisect.insort_right)(_insertion(implements(bisect.bisect_right)(_search(True))))


class _Compared:
    def __init__(self, compare: Any, item: Any) -> None:
        self.compare, self.obj = compare, item

    def __lt__(self, other: _Compared) -> Any:
        return self.compare(self.obj, other.obj) < 0

    def __gt__(self, other: _Compared) -> Any:
        return self.compare(self.obj, other.obj) > 0

    def __eq__(self, other: Any) -> Any:
        return self.compare(self.obj, other.obj) == 0


@implements(functools.cmp_to_key)
def _key_from(mycmp: Any) -> Any:
    return lambda obj: _Compared(mycmp, obj)
