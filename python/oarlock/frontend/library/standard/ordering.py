"""`heapq`, `bisect` and `cmp_to_key`. A heap is laid out as CPython lays it out, since programs can see the list."""

from __future__ import annotations

import bisect
import functools
import heapq
from collections.abc import Iterator
from typing import Any

from oarlock.frontend.evaluation.library_callees import traced_once
from oarlock.frontend.intrinsics.sequences import is_on_heap, item_at, moves_in_loops, run_time_list, set_at
from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.model.table import implements


def _require_list(heap: Any) -> None:
    if not isinstance(heap, list):
        raise TypeError("the heap must be a list")
    moves_in_loops(heap)


def _swap(heap: list[Any], a: int, b: int) -> None:
    """Items are swapped, so that the list has them all if a comparison raises."""
    first, second = item_at(heap, a), item_at(heap, b)
    set_at(heap, a, second)
    set_at(heap, b, first)


@traced_once
def _rise(heap: list[Any], position: int, top: int) -> None:
    while position > top and item_at(heap, position) < item_at(heap, parent := (position - 1) >> 1):
        _swap(heap, position, parent)
        position = parent


@traced_once
def _sink(heap: list[Any], top: int) -> None:
    """The item at `top` sinks to a leaf, and rises from there."""
    position, count = top, len(heap)
    while position < count >> 1:
        child = 2 * position + 1
        if child + 1 < count:
            child += not item_at(heap, child) < item_at(heap, child + 1)
        _swap(heap, position, child)
        position = child
    _rise(heap, position, top)


def _replace_top(heap: list[Any], item: Any) -> Any:
    if not heap:
        raise IndexError("index out of range")
    old, heap[0] = heap[0], item
    _sink(heap, 0)
    return old


@implements(heapq.heappush)
def _push(heap: list[Any], item: Any, /) -> None:
    _require_list(heap)
    heap.append(item)
    _rise(heap, len(heap) - 1, 0)


@implements(heapq.heappop)
def _pop(heap: list[Any], /) -> Any:
    _require_list(heap)
    if not heap:
        raise IndexError("index out of range")
    last = heap.pop()
    return _replace_top(heap, last) if heap else last


@implements(heapq.heapreplace)
def _replace(heap: list[Any], item: Any, /) -> Any:
    _require_list(heap)
    return _replace_top(heap, item)


@implements(heapq.heappushpop)
def _push_pop(heap: list[Any], item: Any, /) -> Any:
    _require_list(heap)
    return _replace_top(heap, item) if heap and heap[0] < item else item


@implements(heapq.heapify)
def _heapify(heap: list[Any], /) -> None:
    _require_list(heap)
    for top in reversed(range(len(heap) // 2)):
        _sink(heap, top)


@implements(heapq.nsmallest)
def _smallest(n: int, iterable: Any, key: Any = None) -> list[Any]:
    return _first_in_order(n, list(iterable), key, False)


@implements(heapq.nlargest)
def _largest(n: int, iterable: Any, key: Any = None) -> list[Any]:
    return _first_in_order(n, list(iterable), key, True)


def _first_in_order(count: int, items: list[Any], key: Any, reverse: bool) -> list[Any]:
    """An item is passed over unless it beats the last of the best so far, which are sorted out now and then."""
    if count <= 0:
        return []
    if not is_on_heap(items) or isinstance(key, KeyFromComparison):
        return sorted(items, key=key, reverse=reverse)[:count]
    best, is_full = run_time_list(), False
    for position, item in enumerate(items):
        rank = item if key is None else key(item)
        if not is_full or (best[count - 1][0] < rank if reverse else rank < best[count - 1][0]):
            best.append((rank, item))
        if len(best) >> 1 > count or position == len(items) - 1:
            best.sort(key=_rank_of, reverse=reverse)
            del best[count:]
            is_full = True
    return [item for _, item in best]


def _rank_of(row: tuple[Any, Any]) -> Any:
    return row[0]


@implements(heapq.merge)
def _merge(*iterables: Any, key: Any = None, reverse: Any = False) -> Iterator[Any]:
    return _merged(list(iterables), key, reverse)


@implements("spread.merge")
def _merged(lists: list[Any], key: Any = None, reverse: Any = False) -> Iterator[Any]:
    """The least of the first items comes next, or of equal ones the earliest list's, even if a list is not sorted."""
    if reverse:
        refuse("`heapq.merge` with `reverse` is not supported", "sort the joined lists")
    heads = run_time_list()
    for number, items in enumerate(lists):
        if not isinstance(items, list | tuple | range):
            refuse(
                "`heapq.merge` takes only lists, tuples and ranges in compiled code", "make a list of each"
            )
        if items:
            heads.append((items[0] if key is None else key(items[0]), number, 0))
    heapq.heapify(heads)
    while heads:
        _, number, position = heads[0]
        yield (items := lists[number])[position]
        if (position := position + 1) < len(items):
            # As in CPython, the last list's keys are not computed.
            head = items[position] if key is None else key(items[position]) if len(heads) > 1 else heads[0][0]
            heapq.heapreplace(heads, (head, number, position))
        else:
            heapq.heappop(heads)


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


class KeyFromComparison:
    def __init__(self, compare: Any) -> None:
        self.compare = compare

    def __call__(self, obj: Any) -> _Compared:
        return _Compared(self.compare, obj)


@implements(functools.cmp_to_key)
def _key_from(mycmp: Any) -> Any:
    return KeyFromComparison(mycmp)
