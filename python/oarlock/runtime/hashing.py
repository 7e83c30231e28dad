"""What this process's own hashes and sets are, where compiled code must agree with them."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

_NUMBERS = (bool, int, float, complex)
_MASK_AT, _TABLE_AT = 4, 5
"""Words of a set object. Each slot of its table is a member's address, or 0, and then a hash."""


def has_portable_hash(value: Any) -> bool:
    """Whether it is a constant with the same hash in every process, and in every release that is supported."""
    if type(value) in (tuple, frozenset):
        return all(map(has_portable_hash, value))
    is_scalar = isinstance(value, np.number | np.bool_) and value.dtype.kind != "m"
    return (is_scalar or type(value) in _NUMBERS) and bool(value == value)


def slots_of(members: frozenset[Any]) -> tuple[int, list[int]]:
    """The size of its table, and the slots that hold a member or once did."""
    words = (ctypes.c_ssize_t * (_TABLE_AT + 1)).from_address(id(members))
    size = words[_MASK_AT] + 1
    addresses = (ctypes.c_ssize_t * (2 * size)).from_address(words[_TABLE_AT])[::2]
    return size, [slot for slot, address in enumerate(addresses) if address]
