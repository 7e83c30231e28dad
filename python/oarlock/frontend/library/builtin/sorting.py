"""`list.sort`. A stable sort has one result, so it need not compare the pairs that CPython's does.

That fails where a NaN makes the order inconsistent, or where comparing has effects. Neither is let through.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.evaluation.library_callees import traced_once
from oarlock.frontend.intrinsics.identity_tests import are_equal_items
from oarlock.frontend.intrinsics.sequences import (
    holds_one_real_type,
    insert_from,
    item_at,
    moves_to_be_sorted,
    remove_span,
    reverse_span,
    run_time_list,
    set_at,
)
from oarlock.frontend.library.primitives import (
    elements_of,
    is_known,
    set_elements,
    sorted_now,
    without_effects,
)
from oarlock.frontend.library.standard.ordering import KeyFromComparison
from oarlock.frontend.library.standard.records import compared_fields, is_ordered_by_fields
from oarlock.frontend.library.text.sort_keys import TextKey, with_key_of_text
from oarlock.frontend.model.table import implements, primitive
from oarlock.frontend.state.tracer import Tracer

_NAN = "compiled code cannot sort NaN as Python does; use `np.sort`"


@implements(list.sort)
def _sort(self: list[Any], *, key: Any = None, reverse: Any = False) -> None:
    if moves_to_be_sorted(self):
        return _sort_on_heap(self, key, bool(reverse))
    keys = self if key is None else [key(item) for item in self]
    order = sorted_now(keys, reverse) if is_known(len(keys)) and is_known(reverse) else None
    ordered = [self[position] for position in (_order(keys, reverse) if order is None else order)]
    for position, item in enumerate(ordered):
        self[position] = item


def _sort_on_heap(items: list[Any], key: Any, reverse: bool) -> None:
    if key is None and holds_one_real_type(items):
        return _sort_numbers(items, reverse)
    # A comparison may be a closure, which a row could not hold.
    key, compare = (None, key.compare) if isinstance(key, KeyFromComparison) else (key, None)
    rows, count = run_time_list(), len(items)
    for position in range(count):
        item = items[position]
        row = (item,) if key is None else (key(item), item)
        rows.append(with_key_of_text(row) if compare is None else row)
    if len(items) != count:
        raise ValueError("list modified during sort")
    if reverse:
        reverse_span(rows, 0, count)
    rows = _merge_sorted(rows, compare)
    ordered = run_time_list()  # Ctrl-C must not find the list with some items twice.
    for position in range(count):
        ordered.append(item_at(rows, count - 1 - position if reverse else position)[-1])
    remove_span(items, 0, count)
    insert_from(items, 0, ordered, 0, count)


@traced_once
def _descents(numbers: list[Any]) -> int:
    """How many of them are less than the one before."""
    count = 0
    for position in range(1, len(numbers)):
        earlier, later = item_at(numbers, position - 1), item_at(numbers, position)
        if earlier != earlier or later != later:
            raise NotImplementedError(_NAN)
        count += bool(later < earlier)
    return count


def _sort_numbers(items: list[Any], reverse: bool) -> None:
    if (descents := _descents(items)) == 0 and not reverse:
        return
    numbers = elements_of(items)
    numbers = numbers[::-1].copy() if reverse else numbers
    # The stable sort gains from runs. The other is faster without them, but may swap 0.0 and -0.0.
    has_runs = not len(items) >> 4 < descents < len(items) - (len(items) >> 4)
    if has_runs or (numbers.dtype.kind == "f" and _has_negative_zero(items)):
        numbers.sort(kind="stable")
    else:
        numbers.sort()
    set_elements(items, numbers[::-1] if reverse else numbers)


@traced_once
def _has_negative_zero(numbers: list[Any]) -> bool:
    return any(number == 0 and np.signbit(number) for number in numbers)


@traced_once
def _merge_sorted(rows: list[Any], compare: Any) -> list[Any]:
    """The rows in the order of their first parts. The runs that are there already are merged in pairs."""
    ends, merged = _run_ends(rows, compare), list(rows)
    while len(ends) > 1:
        start = 0
        for run in range(0, len(ends), 2):
            middle, end = item_at(ends, run), item_at(ends, run + (run + 1 < len(ends)))
            _merge(rows, start, middle, end, merged, compare)
            set_at(ends, run >> 1, start := end)
        del ends[(len(ends) + 1) >> 1 :]
        rows, merged = merged, rows
    return rows


def _run_ends(rows: list[Any], compare: Any) -> list[int]:
    """A run that strictly falls is reversed, which keeps the sort stable."""
    ends, start, is_falling = run_time_list(), 0, False
    for position in range(1, len(rows) + 1):
        is_last = position == len(rows)
        falls = not is_last and _row_precedes(rows, position, position - 1, compare)
        if is_last or (position > start + 1 and falls != is_falling):
            reverse_span(rows, start, position if is_falling else start)
            ends.append(start := position)
        is_falling = falls
    return ends


def _merge(rows: list[Any], start: int, middle: int, end: int, merged: list[Any], compare: Any) -> None:
    left, right = start, middle
    for place in range(start, end):
        takes_right = left == middle or (right < end and _row_precedes(rows, right, left, compare))
        set_at(merged, place, item_at(rows, right if takes_right else left))
        left, right = left + (not takes_right), right + takes_right


def _row_precedes(rows: list[Any], first: int, second: int, compare: Any) -> bool:
    a, b = item_at(rows, first)[0], item_at(rows, second)[0]
    if isinstance(a, TextKey):
        is_open = (a.number == b.number) & (a.number & 1 == 1)
        return item_at(rows, first)[1] < item_at(rows, second)[1] if is_open else a.number < b.number
    return _precedes(a, b) if compare is None else _compared(lambda: bool(compare(a, b) < 0))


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
    """Off the heap the items cannot move without being copied, so their positions do."""
    count, order, width = len(keys), np.arange(len(keys)), 1
    merged = np.empty_like(order)
    while width < count:
        left = middle = right = end = 0
        for place in range(count):
            if place == end:
                left, right, end = place, place + width, place + 2 * width
                right, end = right if right < count else count, end if end < count else count
                middle = right
            if left == middle or (right < end and _is_before(keys[order[right]], keys[order[left]], reverse)):
                merged[place], right = order[right], right + 1
            else:
                merged[place], left = order[left], left + 1
        order, merged, width = merged, order, 2 * width
    return order


def _is_before(a: Any, b: Any, reverse: bool) -> bool:
    return _precedes(b, a) if reverse else _precedes(a, b)


def _precedes(a: Any, b: Any) -> bool:
    if _are_ordered_by_items(a, b):
        for mine, theirs in zip(a, b):  # noqa: B905
            if not are_equal_items(mine, theirs):
                return _precedes(mine, theirs)
        return len(a) < len(b)
    if type(a) is type(b) and is_ordered_by_fields(type(a)):
        return _precedes(compared_fields(a), compared_fields(b))
    if isinstance(a, np.datetime64 | np.timedelta64):
        _reject_nan(a, b)
    return _compared(lambda: bool(a < b))


def _are_ordered_by_items(a: Any, b: Any) -> bool:
    is_sequence = isinstance(a, tuple | list) and type(a) is type(b)
    return is_sequence and (type(a).__lt__ is tuple.__lt__ or type(a) is list)


def _reject_nan(*compared: Any) -> None:
    for key in compared:
        if isinstance(key, float | np.floating | np.datetime64 | np.timedelta64) and key != key:
            raise NotImplementedError(_NAN)


def _compared(comparison: Any) -> bool:
    """It may run a user's code, so all the floats that it compares are checked."""
    cause = "this comparison has effects, which would show that a compiled sort compares other pairs than Python's"
    return without_effects(lambda: _with_nan_check(comparison), cause, "sort with a `key`")


@primitive
def _with_nan_check(t: Tracer, comparison: Any) -> Any:
    with t.calls.checking_order(_reject_nan):
        return t.call(comparison)
