"""What this process's own hashes and sets are, where compiled code must agree with them."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

import numpy as np

LEAST_SET_SIZE, _LARGEST, _WORD = 8, 2**31, 8
_allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("PyMem_Malloc", ctypes.pythonapi))
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_Free", ctypes.pythonapi))
_NUMBERS = (bool, int, float, complex)
_FILLED_AT, _MASK_AT, _TABLE_AT, _FINGER_AT, _OWN_TABLE_AT = 2, 4, 5, 7, 8
"""Words of a set object. Each slot of its table is a member's address, or 0, and then a hash."""


def has_portable_hash(value: Any) -> bool:
    """Whether it is a constant with the same hash in every process, and in every release that is supported."""
    if type(value) in (tuple, frozenset):
        return all(map(has_portable_hash, value))
    is_scalar = isinstance(value, np.number | np.bool_) and value.dtype.kind != "m"
    return (is_scalar or type(value) in _NUMBERS) and bool(value == value)


class Table(NamedTuple):
    """Where a set has its members. With them, this is all that decides the outcome of any operation on it."""

    size: int
    slots: list[int]
    """One for each member, in order."""
    vacated: list[int]
    finger: int
    """Where `pop` looks first."""

    def is_possible(self) -> bool:
        taken = [*self.slots, *self.vacated]
        if not all(type(x) is int for x in (self.size, self.finger, *taken)):
            return False
        is_sized = LEAST_SET_SIZE <= self.size <= _LARGEST and self.size.bit_count() == 1
        are_inside = 0 <= self.finger <= _LARGEST and all(0 <= slot < self.size for slot in taken)
        return is_sized and are_inside and len(taken) == len({*taken}) < self.size


def _words(address: int, count: int) -> Any:
    return (ctypes.c_ssize_t * count).from_address(address)


def layout_of_set(members: set[Any] | frozenset[Any]) -> Table:
    head = _words(id(members), _OWN_TABLE_AT)
    rows = _words(head[_TABLE_AT], 2 * (size := head[_MASK_AT] + 1))
    taken = [
        (slot, hashed) for slot, (key, hashed) in enumerate(zip(rows[::2], rows[1::2], strict=True)) if key
    ]
    slots, vacated = ([slot for slot, hashed in taken if (hashed != -1) is x] for x in (True, False))
    return Table(size, slots, vacated, head[_FINGER_AT])


def set_with_layout(kind: type, members: list[Any], table: Table) -> Any:
    """A new set or frozenset. The table must be possible."""
    made = kind(members)
    if not len(made) == len(members) == len(table.slots) or not has_portable_hash((*members,)):
        raise ValueError("a set does not have the members that its table is for")
    head, own = _words(id(made), _OWN_TABLE_AT), id(made) + _OWN_TABLE_AT * _WORD
    rows = np.zeros((table.size, 2), np.intp)
    rows[table.vacated] = ctypes.c_ssize_t.in_dll(ctypes.pythonapi, "_PySet_Dummy").value, -1
    rows[table.slots, 0], rows[table.slots, 1] = [*map(id, members)], [*map(hash, members)]
    if not (room := own if table.size == LEAST_SET_SIZE else _allocate(rows.nbytes)):
        raise MemoryError
    # The collector may look at the set between any two of these lines, and must find only its own members.
    old, head[_MASK_AT] = head[_TABLE_AT], 0
    ctypes.memmove(room, rows.ctypes.data, rows.nbytes)
    head[_TABLE_AT], head[_MASK_AT] = room, table.size - 1
    head[_FILLED_AT], head[_FINGER_AT] = len(members) + len(table.vacated), table.finger
    if old != own:
        _free(old)
    return made
