"""Dicts whose keys are known only at run time."""

from __future__ import annotations

from typing import Any

from oarlock.frontend.intrinsics.sequences import item_at, set_at
from oarlock.frontend.library.primitives import is_from_outside, slower_than_python
from oarlock.frontend.library.standard.key_hashes import are_one_key, key_hash, mixed_with
from oarlock.frontend.library.standard.mappings import Mapping, copied, merged
from oarlock.frontend.model.table import stands_for


@stands_for(dict)
class HashTable(Mapping):
    """The entries are in order in three lists. Each of the 4**n slots holds an entry's position, or -1."""

    copy, __or__ = copied, merged

    def __init__(self) -> None:
        self.data: list[Any] = []
        self.extra: list[Any] = []
        self.hashes: list[int] = []
        self.slots = [-1]

    @staticmethod
    def __stored__(real: Any) -> dict[str, Any]:
        return {"data": list(real), "extra": list(real.values()), "hashes": [], "slots": []}

    def _index_new_entries(self) -> None:
        """A dict from outside comes with its entries alone."""
        size = 1
        for position in range(len(self.data)):
            self.hashes.append(mixed_with(0, key_hash(item_at(self.data, position))))
        while len(self.data) >= size >> 1:
            size <<= 2
        self._rebuild(size)

    def _find(self, key: Any) -> tuple[int, int, int]:
        """The key's position or -1, its slot, and its hash."""
        if is_from_outside(self) and len(self.slots) == 0:
            self._index_new_entries()
        mixed = mixed_with(0, key_hash(key))
        mask = len(self.slots) - 1
        slot = mixed & mask
        while (position := item_at(self.slots, slot)) >= 0 and not (
            item_at(self.hashes, position) == mixed and are_one_key(item_at(self.data, position), key)
        ):
            slot = (slot + 1) & mask
        return position, slot, mixed

    def _rebuild(self, size: int) -> None:
        slots = self.slots
        for slot in range(len(slots)):
            set_at(slots, slot, -1)
        while len(slots) < size:
            slots.append(-1)
        for position in range(len(self.hashes)):
            set_at(slots, self._slot_with(-1, item_at(self.hashes, position)), position)

    def _slot_with(self, position: int, mixed: int) -> int:
        mask = len(self.slots) - 1
        while item_at(self.slots, mixed & mask) != position:
            mixed = (mixed & mask) + 1
        return mixed & mask

    def _add(self, key: Any, value: Any, slot: int, mixed: int) -> None:
        set_at(self.slots, slot, len(self.data))
        self.data.append(key)
        self.extra.append(value)
        self.hashes.append(mixed)
        if len(self.data) >= len(self.slots) >> 1:
            self._rebuild(len(self.slots) << 2)

    def __len__(self) -> int:
        return len(self.data)

    def __item_at__(self, position: int) -> Any:
        return self.data[position]

    def __contains__(self, key: Any) -> bool:
        return self._find(key)[0] >= 0

    def get(self, key: Any, default: Any = None, /) -> Any:
        position = self._find(key)[0]
        return item_at(self.extra, position) if position >= 0 else default

    def _position(self, key: Any) -> int:
        position = self._find(key)[0]
        if position < 0:
            raise KeyError(key)
        return position

    def __getitem__(self, key: Any) -> Any:
        return item_at(self.extra, self._position(key))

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

    def clear(self) -> None:
        self.data.clear()
        self.extra.clear()
        self.hashes.clear()
        del self.slots[1:]
        self.slots[0] = -1

    def __delitem__(self, key: Any) -> None:
        slower_than_python("removing a key")
        position, hole, _ = self._find(key)
        if position < 0:
            raise KeyError(key)
        self._close(hole)
        # Each later entry moves up by one.
        for later in range(position + 1, len(self.hashes)):
            set_at(self.slots, self._slot_with(later, item_at(self.hashes, later)), later - 1)
        del self.data[position], self.extra[position], self.hashes[position]

    def _close(self, hole: int) -> None:
        """Empty a slot. The entries after it that a search would then miss move back."""
        mask, slot = len(self.slots) - 1, hole
        while (position := item_at(self.slots, slot := (slot + 1) & mask)) >= 0:
            if (slot - (item_at(self.hashes, position) & mask)) & mask >= (slot - hole) & mask:
                set_at(self.slots, hole, position)
                hole = slot
        set_at(self.slots, hole, -1)
