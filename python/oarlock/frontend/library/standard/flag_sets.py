"""Sets of integers whose order the program never sees, such as the nodes that a search has visited.

While its members lie close to 0, such a set has one bit for each number, in the marks of its table. Otherwise it is an
ordinary table. It never pops, so its `finger` is free to say which.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.evaluation.library_callees import traced_last
from oarlock.frontend.heap.set_slots import (
    admit,
    empty_like,
    mark_at,
    may_hold_flags,
    member_at,
    next_member,
    set_mark,
    size_of,
)
from oarlock.frontend.library.primitives import apply
from oarlock.frontend.library.standard.set_tables import SetTable, plus, put_in_slot, size_above
from oarlock.runtime.hashing import LEAST_SET_SIZE

_FLAGS, _TABLE = 0, 1
_ROWS_FOR_A_MEMBER = 4
"""Flags then take no more memory than a table may."""


class FlagSet(SetTable):
    """A new table is all zeros, and so is an empty set in either form."""

    def _has(self, key: Any, mark: int) -> bool:
        if not (may_hold_flags(self.data, key) and self.finger == _FLAGS):
            return super()._has(key, mark)
        return (row := _row_of(key)) < size_of(self.data) and bool(mark_at(self.data, row) & _bit_of(key))

    def _put(self, key: Any, mark: int) -> None:
        admit(self.data, key)
        if not may_hold_flags(self.data, key):
            super()._put(key, mark)
        elif self.finger == _FLAGS and _row_of(key) < size_of(self.data):
            self.used = plus(self.used, _raise_flag(self.data, key))
        else:
            self._put_elsewhere(key, mark)

    def _take(self, key: Any, mark: int) -> bool:
        if not (may_hold_flags(self.data, key) and self.finger == _FLAGS):
            return super()._take(key, mark)
        if is_member := self._has(key, mark):
            set_mark(self.data, row := _row_of(key), int(mark_at(self.data, row) ^ _bit_of(key)))
            self.used = plus(self.used, -1)
        return is_member

    @traced_last
    def _put_elsewhere(self, key: Any, mark: int) -> None:
        if self.finger == _FLAGS and _row_of(key) < self._most_rows():
            table = empty_like(self.data, size_above(_row_of(key)))
            for row in range(size_of(self.data)):
                set_mark(table, row, mark_at(self.data, row))
            _raise_flag(table, key)
            self.data, self.used = table, plus(self.used, 1)
            return
        if self.finger == _FLAGS:
            self._become_table(type(key))
        size = size_of(self.data)
        put_in_slot(self, key, mark)
        if size_of(self.data) > size:  # Growing has paid for a look at all the members.
            self._consider_flags()

    def _most_rows(self) -> Any:
        return np.int64(self.used) * _ROWS_FOR_A_MEMBER + LEAST_SET_SIZE

    def _become_table(self, kind: Any) -> None:
        """The set changes only after the loops, which Ctrl-C may end."""
        if self.used:
            made = self._empty()
            for row in range(size_of(self.data)):
                flags = np.int64(mark_at(self.data, row))
                while flags:
                    bit = 63 - np.int64(apply("leading_zeros", np.uint64(flags)))
                    member = kind((np.int64(row) >> 1 ^ -(np.int64(row) & 1)) << 6 | bit)
                    put_in_slot(made, member, self._mark(member))
                    flags ^= _bit_of(bit)
            self.data, self.filled = made.data, made.filled
        self.finger = _TABLE

    def _consider_flags(self) -> None:
        table, rows, slot = self.data, 0, -1
        while (slot := next_member(table, slot)) >= 0:
            if (rows := max(rows, _row_of(member_at(table, slot)))) >= self._most_rows():
                return
        flags = empty_like(table, size_above(rows))
        while (slot := next_member(table, slot)) >= 0:
            _raise_flag(flags, member_at(table, slot))
        self.data, self.filled, self.finger = flags, 0, _FLAGS


def _row_of(key: Any) -> int:
    """Rows of 64 positive numbers and of 64 negative ones take turns."""
    word = np.int64(key) >> 6
    return int(word << 1 ^ word >> 63)


def _bit_of(key: Any) -> Any:
    return np.int64(1) << (np.int64(key) & 63)


def _raise_flag(table: Any, key: Any) -> bool:
    """Whether it was down."""
    flags = mark_at(table, row := _row_of(key))
    set_mark(table, row, int(flags | _bit_of(key)))
    return not flags & _bit_of(key)
