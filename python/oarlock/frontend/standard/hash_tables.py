"""Dicts whose keys are known only at run time."""

from __future__ import annotations

import enum
import math
import zlib
from typing import Any

import numpy as np

from oarlock.frontend.primitives import refuse
from oarlock.frontend.standard.mappings import Mapping, copied, merged
from oarlock.frontend.table import stands_for

_PRIME, _MULTIPLIER = 2**31 - 1, 1_597_334_677


def _hash(key: Any) -> int:
    """Equal keys have equal hashes, whatever their types."""
    if isinstance(key, str):
        return zlib.crc32(key.encode(errors="replace"))
    if isinstance(key, tuple):
        mixed = 1
        for part in key:
            mixed = (mixed * _MULTIPLIER + _hash(part)) % _PRIME
        return mixed
    if isinstance(key, np.ndarray | list | dict | set):
        raise TypeError(f"unhashable type: '{type(key).__name__}'")
    if isinstance(key, int | np.integer | np.bool_):
        return int(key) % _PRIME * _MULTIPLIER % _PRIME
    if isinstance(key, float | np.floating):
        number = float(key)
        if not abs(number) < 2.0**63:
            return 0
        return (_hash(math.floor(number)) + int(number % 1 * 2.0**52)) % _PRIME
    if not (key is None or isinstance(key, enum.Enum)):
        refuse(f"this {type(key).__name__} cannot be a run-time key", "use numbers, or tuples of them")
    return 0


@stands_for(dict)
class HashTable(Mapping):
    """The entries are in order in three lists. Each slot holds an entry's position, or -1."""

    copy, __or__ = copied, merged

    def __init__(self) -> None:
        self.data: list[Any] = []
        self.extra: list[Any] = []
        self.hashes: list[int] = []
        self.slots = [-1]

    def _find(self, key: Any) -> tuple[int, int, int]:
        """The key's position or -1, its slot, and its hash."""
        mixed = _hash(key)
        slot = mixed % len(self.slots)
        while (position := self.slots[slot]) >= 0 and not self.data[position] == key:
            slot = (slot + 1) % len(self.slots)
        return position, slot, mixed

    def _rebuild(self) -> None:
        slots = self.slots
        slots.clear()
        for _ in range(4 * len(self.data) + 1):
            slots.append(-1)
        for position, mixed in enumerate(self.hashes):
            while slots[slot := mixed % len(slots)] >= 0:
                mixed += 1
            slots[slot] = position

    def _add(self, key: Any, value: Any, slot: int, mixed: int) -> None:
        self.slots[slot] = len(self.data)
        self.data.append(key)
        self.extra.append(value)
        self.hashes.append(mixed)
        if 2 * len(self.data) >= len(self.slots):
            self._rebuild()

    def __len__(self) -> int:
        return len(self.data)

    def __item_at__(self, position: int) -> Any:
        return self.data[position]

    def __contains__(self, key: Any) -> bool:
        return self._find(key)[0] >= 0

    def get(self, key: Any, default: Any = None, /) -> Any:
        position = self._find(key)[0]
        return self.extra[position] if position >= 0 else default

    def _position(self, key: Any) -> int:
        position = self._find(key)[0]
        if position < 0:
            raise KeyError(key)
        return position

    def __getitem__(self, key: Any) -> Any:
        return self.extra[self._position(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        position, slot, mixed = self._find(key)
        if position >= 0:
            self.extra[position] = value
        else:
            self._add(key, value, slot, mixed)

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        position, slot, mixed = self._find(key)
        if position < 0:
            self._add(key, default, slot, mixed)
        return self.extra[position]

    def __value_at__(self, position: int) -> Any:
        return self.extra[position]

    def __delitem__(self, key: Any) -> None:
        position = self._position(key)
        del self.data[position], self.extra[position], self.hashes[position]
        self._rebuild()
