"""Text as a sequence: its length, items and slices, and its operators."""

from __future__ import annotations

import operator
from typing import Any

from oarlock.frontend.library.primitives import is_known, refuse
from oarlock.frontend.library.text.primitives import (
    ask,
    code_at,
    is_one_character,
    joined,
    length_of,
    on_strings,
    part,
    position_in,
    run,
)
from oarlock.frontend.model.table import implements

_LONGEST = 2**62
_COMPARED_IN_LINE = 3

on_strings("__len__")(length_of)


def nothing_like(text: Any) -> Any:
    return "" if isinstance(text, str) else b""


def is_same_kind(text: Any, other: Any) -> bool:
    return isinstance(other, str if isinstance(text, str) else bytes)


def as_count(number: Any) -> int:
    """Any constant that is past all lengths serves as well as another."""
    count = int(operator.index(number))
    return max(-_LONGEST, min(count, _LONGEST)) if is_known(count) else count


def bound(given: Any, default: Any, length: int, low: int = 0) -> int:
    """An end of a slice, between `low` and `length + low`."""
    if given is None:
        return default
    index = as_count(given)
    return max(index + length, low) if index < 0 else min(index, length + low)


def after(text: Any, count: int) -> Any:
    return part(text, count, len(text) - count)


@on_strings("__getitem__")
def _get_item(self: Any, index: Any) -> Any:
    if not isinstance(index, slice):
        position = position_in(self, operator.index(index))
        return part(self, position, 1) if isinstance(self, str) else code_at(self, position)
    length, step = len(self), 1 if index.step is None else as_count(index.step)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    if step > 0:
        low, high = bound(index.start, 0, length), bound(index.stop, length, length)
    else:
        low, high = bound(index.stop, -1, length, -1) + 1, bound(index.start, length - 1, length, -1) + 1
    covered = part(self, low, max(high - low, 0))
    return covered if is_known(step) and step == 1 else run("stride", covered, step)


def are_equal(a: Any, b: Any) -> bool:
    if is_known(len(a)) and is_known(len(b)) and len(a) != len(b):
        return False
    for short, other in ((a, b), (b, a)):
        if is_known(len(short)) and len(short) <= _COMPARED_IN_LINE:
            return len(other) == len(short) and _have_same_codes(short, other, len(short))
    return run("equal", a, b)


def _have_same_codes(a: Any, b: Any, count: int) -> bool:
    same = count == 0 or code_at(a, 0) == code_at(b, 0)
    if count > 1:
        same &= code_at(a, 1) == code_at(b, 1)
    return same & (code_at(a, 2) == code_at(b, 2)) if count > 2 else same


@on_strings("__eq__", takes_objects=True)
def _equal(self: Any, other: Any) -> Any:
    return are_equal(self, other) if is_same_kind(self, other) else NotImplemented


@on_strings("__ne__", takes_objects=True)
def _unequal(self: Any, other: Any) -> Any:
    return not are_equal(self, other) if is_same_kind(self, other) else NotImplemented


def _ordering(test: Any) -> Any:
    def compare(self: Any, other: Any) -> Any:
        if not is_same_kind(self, other):
            return NotImplemented
        if is_one_character(self) and is_one_character(other):
            return test(code_at(self, 0), code_at(other, 0))
        return test(run("order", self, other), 0)

    return compare


for _name in ("__lt__", "__le__", "__gt__", "__ge__"):
    on_strings(_name, takes_objects=True)(_ordering(getattr(operator, _name)))


@on_strings("__add__", takes_objects=True)
def _add(self: Any, other: Any) -> Any:
    return joined(self, other) if is_same_kind(self, other) else NotImplemented


@on_strings("__mul__", "__rmul__")
def _repeat(self: Any, times: Any) -> Any:
    return run("repeat", self, as_count(times))


@on_strings(sorted, takes_objects=True)
def _sorted(text: Any, /, *, key: Any = None, reverse: Any = False) -> list[Any]:
    if key is not None or is_known(text):
        return sorted(list(text), key=key, reverse=reverse)  # noqa: C414
    ordered = _in_order(text)
    return list(_backwards(ordered) if reverse else ordered)


@implements("text.sorted")
def _in_order(text: Any) -> Any:
    ordered = run("sort", text)
    return ask(str, (), "sorted", text) if isinstance(text, str) and len(ordered) != len(text) else ordered


@implements("text.reversed")
def _backwards(text: Any) -> Any:
    return text[::-1]


@on_strings("join", takes_objects=True)
def _join(self: Any, pieces: Any, /) -> Any:
    """CPython takes all the pieces before it looks at any, so the error for one that is not text waits."""
    if is_known(self) and isinstance(self, str) and not self and type(pieces) is str:
        return pieces
    made, count, wrong, complaint = part(nothing_like(self), 0, 0), 0, -1, ""
    for piece in pieces:
        if isinstance(self, bytes) and not isinstance(piece, bytes | str | int | float):
            piece = _buffer_of(piece)
        if not is_same_kind(self, piece):
            if wrong < 0:
                wrong, complaint = count, _complaint(self, piece)
        elif is_known(self) and not self:
            made = joined(made, piece)
        else:
            made = joined(made, part(self, 0, len(self) * (count > 0)), piece)
        count += 1
    if wrong >= 0:
        raise TypeError(f"sequence item {wrong}: expected {complaint} found")
    return made


def _buffer_of(piece: Any) -> bytes:
    if not isinstance(piece, bytearray):
        refuse(f"compiled code cannot join this {type(piece).__name__} to bytes")
    return bytes(piece)


def _complaint(separator: Any, piece: Any) -> str:
    return (
        f"{'str instance' if isinstance(separator, str) else 'a bytes-like object'}, {type(piece).__name__}"
    )
