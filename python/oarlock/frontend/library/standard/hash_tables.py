"""Dicts whose keys are known only at run time.

The entries lie in order in three lists. On the heap, removing one leaves a hole, which has `_HOLE` for its hash. An
error or Ctrl-C may hand the entries back to the interpreter in any loop, so each iteration leaves them whole.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.evaluation.library_callees import bookkeeping, traced_last, traced_once
from oarlock.frontend.heap import lists
from oarlock.frontend.heap import slots as heap_slots
from oarlock.frontend.intrinsics.sequences import (
    append_copies,
    is_on_heap,
    item_at,
    remove_span,
    run_time_list,
    set_at,
    uses_heap,
)
from oarlock.frontend.intrinsics.wide_integers import is_wide
from oarlock.frontend.library.primitives import is_from_outside, slower_than_python, without_effects
from oarlock.frontend.library.standard.key_hashes import are_one_key, key_hash
from oarlock.frontend.library.standard.mappings import Mapping, copied, merged
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Hole
from oarlock.frontend.model.shapes import ITEM
from oarlock.frontend.model.table import primitive, stands_for
from oarlock.frontend.objects import classes
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops.text import SHARED_HASHES
from oarlock_dialect.types import PY_INT

_HOLE, _HASH_BITS = -1, 2**63 - 1
_FREE, _VACATED = np.int32(0), np.int32(-1)
"""What a slot holds, if not an entry's position plus 1 under a `_tag`. A search goes on past one that is vacated."""

_MOST_ENTRIES = 2**29
_COUNTERS = ("room", "holes", "first", "removals", "steps", "run")


def stored_hash(key: Any) -> int:
    """Always a plain `int`, even if the key's type depends on the data: the write-back reads these to find holes."""
    if type(key) is str:
        return int(key_hash(key))
    return int(key & _HASH_BITS if type(key) is int and not is_wide(key) else _hash_of_other(key))


@traced_once
def _hash_of_other(key: Any) -> int:
    return key_hash(key) & _HASH_BITS


def _hash_again(key: Any) -> int:
    cause = (
        "the `__hash__` of this dict's keys has effects, and compiled code would call it once more for each"
    )
    return without_effects(
        lambda: stored_hash(key), cause, "look the entries up outside the compiled function"
    )


@stands_for(dict)
class HashTable(Mapping):
    copy, __or__ = copied, merged
    __bookkeeping__ = ("hashes", "slots", *_COUNTERS)
    """A search may change these, and leave nothing to write back."""

    def __init__(self) -> None:
        self.data, self.extra, self.hashes = run_time_list(), run_time_list(), run_time_list()
        self.slots = run_time_list()
        _share_shapes(self.hashes, self.slots)
        self.room = 0
        """How many more entries the slots may take. At 0 they are out of date, and the next search builds them."""
        self.holes = self.first = 0
        """The entry at `first` is no hole, and neither is the last one."""
        self.removals = 0
        """Changes whenever an entry is removed or moved, which an iterator must notice."""
        self.steps = 0
        """How many entries have been walked past to count holes."""
        self.run = 0
        """So many of the first keys are ints that count up by 1, as the nodes of a graph often do, and need no search."""

    @staticmethod
    def __stored__(real: Any) -> dict[str, Any]:
        entries = {"data": list(real), "extra": list(real.values())}
        return {**entries, "hashes": [], "slots": [], **dict.fromkeys(_COUNTERS, 0)}

    # The slots.

    @bookkeeping
    def _build_slots(self) -> None:
        if is_from_outside(self):  # It comes with its entries alone.
            _share_shapes(self.hashes, self.slots)
            for position in range(len(self.hashes), len(self.data)):
                self.hashes.append(_hash_again(item_at(self.data, position)))
        # Holes at the front cost less, and may have been put there on purpose.
        if _may_have_holes(self) and 2 * self.holes - self.first > len(self):
            self._close_holes()
        self.room = _fill_slots(self.slots, self.hashes) - len(self)
        self._lengthen_run()

    @traced_last
    def _lengthen_run(self) -> None:
        if _has_int_keys(self) and not (_may_have_holes(self) and self.holes):
            while self.run < len(self.data) and self._distance_to(item_at(self.data, self.run)) == self.run:
                self.run += 1

    def _distance_to(self, key: int) -> int:
        """From the first key. It may wrap around."""
        return int(np.int64(key) - item_at(self.data, 0))

    def _position_in_run(self, key: Any) -> int:
        """Or -1."""
        if _has_int_keys(self) and type(key) is int and not is_wide(key) and self.run:
            return position if 0 <= (position := self._distance_to(key)) < self.run else -1
        return -1

    def search(self, key: Any, mixed: int) -> tuple[int, int]:
        """The key's position and its slot, or else -1 and a free slot."""
        if self.room == 0:
            self._build_slots()
        return self._probe(key, mixed)

    def _position_or_slot(self, key: Any, mixed: int) -> tuple[int, int]:
        """As `search`, for a caller that needs a slot only if the key is missing."""
        return (position, 0) if (position := self._position_in_run(key)) >= 0 else self.search(key, mixed)

    @traced_once
    def _probe(self, key: Any, mixed: int) -> tuple[int, int]:
        slots = self.slots
        slot, rest = _first_slot(mixed, mask := len(slots) - 1), mixed
        tag, vacated = _tag(mixed, mask), -1
        while (held := int(item_at(slots, slot))) != 0:
            if held & ~mask == tag and self._has_key_at((held & mask) - 1, key, mixed):
                return (held & mask) - 1, slot
            if _may_have_holes(self) and held < 0 and vacated < 0:
                vacated = slot
            slot, rest = _next_slot(slot, rest, mask)
        return -1, slot if vacated < 0 else vacated

    def _has_key_at(self, position: int, key: Any, mixed: int) -> bool:
        stored = item_at(self.data, position)
        if type(key) is int and type(stored) is int:
            return stored == key
        if item_at(self.hashes, position) != mixed:
            return False
        is_text = type(key) is str and type(stored) is str and uses_heap()
        return (is_text and mixed < SHARED_HASHES) or are_one_key(stored, key)

    def position_of(self, key: Any) -> int:
        """Or -1."""
        return self._position_or_slot(key, stored_hash(key))[0]

    # Adding and removing entries.

    @traced_once
    def add(self, key: Any, value: Any, mixed: int, slot: int) -> None:
        self.extra.append(value)
        self.hashes.append(mixed)
        self.data.append(key)
        _point(self.slots, slot, len(self.data) - 1, mixed)
        self.room -= 1
        self._lengthen_run()

    @traced_once
    def _remove(self, position: int, slot: int) -> None:
        if not is_on_heap(self):
            slower_than_python("removing a key")
            del self.data[position], self.extra[position], self.hashes[position]
            self.room, self.removals = 0, self.removals + 1
            return
        set_at(self.slots, slot, _VACATED)
        self._leave_hole(position)

    @traced_once
    def _leave_hole(self, position: int) -> None:
        _expect_holes(self)
        hashes = self.hashes
        set_at(hashes, position, _HOLE)
        self.holes, self.removals, self.run = self.holes + 1, self.removals + 1, min(self.run, position)
        while hashes and item_at(hashes, len(hashes) - 1) == _HOLE:
            for column in (self.data, self.extra, hashes):
                remove_span(column, len(hashes) - 1)
            self.holes -= 1
        if not self.holes:
            self.first = 0
        while self.first < self.holes and item_at(hashes, self.first) == _HOLE:
            self.first += 1

    def _copy_entry(self, position: int, to: int) -> None:
        set_at(self.data, to, item_at(self.data, position))
        set_at(self.extra, to, item_at(self.extra, position))
        set_at(self.hashes, to, item_at(self.hashes, position))

    @traced_last
    def _close_holes(self) -> None:
        hashes, kept = self.hashes, 0
        self.room = self.steps = 0
        for position in range(self.first, len(hashes)):
            if item_at(hashes, position) != _HOLE:
                if kept < position:
                    self._copy_entry(position, kept)
                    set_at(hashes, position, _HOLE)
                    self.first = 0
                kept += 1
        for column in (self.data, self.extra, hashes):
            remove_span(column, kept, self.holes)
        self.holes = 0

    def move_to_end(self, key: Any, last: bool) -> None:
        """For an `OrderedDict` on the heap."""
        if not last and self.first == 0 and len(self.data) > 1:
            self._open_front()
        position, slot = self.search(key, stored_hash(key))
        if position < 0:
            raise KeyError(key)
        if last:
            self.make_last(position, slot)
        elif position != self.first:
            self._copy_entry(position, self.first - 1)
            _point(self.slots, slot, self.first - 1, item_at(self.hashes, position))
            self.first, self.holes = self.first - 1, self.holes - 1
            self._leave_hole(position)

    @traced_once
    def make_last(self, position: int, slot: int) -> None:
        if position != len(self.data) - 1:
            entry = (
                item_at(self.data, position),
                item_at(self.extra, position),
                item_at(self.hashes, position),
            )
            self.add(*entry, slot)
            self._leave_hole(position)

    @traced_once
    def _open_front(self) -> None:
        """Put enough holes before the entries to pay for building the slots again."""
        _expect_holes(self)
        if self.room == 0:
            self._build_slots()
        self._close_holes()
        self.run = 0
        for _ in range((len(self.data) >> 1) + 1):
            self.hashes.insert(0, _HOLE)
            self.extra.insert(0, item_at(self.extra, 0))
            self.data.insert(0, item_at(self.data, 0))
            self.first = self.holes = self.holes + 1

    # Entries by rank: their place in the order, holes apart.

    def _position_at(self, rank: int) -> int:
        return self._walk_to(rank) if _may_have_holes(self) and self.holes else rank

    @bookkeeping
    def _walk_to(self, rank: int) -> int:
        """From the nearer end. Once walking has cost as much as closing the holes would, they are closed."""
        from_end = len(self) - 1 - rank
        if self.holes == self.first:
            return self.first + rank
        if self.steps > len(self.data):
            self._close_holes()
            return rank
        start, step, left = (self.first, 1, rank) if rank < from_end else (len(self.data) - 1, -1, from_end)
        position = start
        while left:
            position += step
            left -= item_at(self.hashes, position) != _HOLE
        self.steps += abs(position - start)
        return position

    def __item_at__(self, rank: int) -> Any:
        return item_at(self.data, self._position_at(rank))

    def __value_at__(self, rank: int) -> Any:
        return item_at(self.extra, self._position_at(rank))

    def __removals__(self) -> int:
        return self.removals if _may_have_holes(self) or not is_on_heap(self) else 0

    # The methods of a dict.

    def __len__(self) -> int:
        return len(self.data) - self.holes if _may_have_holes(self) else len(self.data)

    def __contains__(self, key: Any) -> bool:
        return self.position_of(key) >= 0

    def get(self, key: Any, default: Any = None, /) -> Any:
        position = self.position_of(key)
        return item_at(self.extra, position) if position >= 0 else default

    def __getitem__(self, key: Any) -> Any:
        if (position := self.position_of(key)) < 0:
            raise KeyError(key)
        return item_at(self.extra, position)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.store(key, value, stored_hash(key))

    def store(self, key: Any, value: Any, mixed: int) -> None:
        position, slot = self._position_or_slot(key, mixed)
        if position < 0:
            self.add(key, value, mixed, slot)
        else:
            set_at(self.extra, position, value)

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        position, slot = self._position_or_slot(key, mixed := stored_hash(key))
        if position < 0:
            position = len(self.data)
            self.add(key, default, mixed, slot)
        return item_at(self.extra, position)

    def pop(self, key: Any, default: Any = NotImplemented, /) -> Any:
        position, slot = self.search(key, stored_hash(key))
        if position < 0:
            if default is NotImplemented:
                raise KeyError(key)
            return default
        value = item_at(self.extra, position)
        self._remove(position, slot)
        return value

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def take(self, last: bool) -> tuple[Any, Any]:
        """Remove the first or the last entry, which must be there. No key is compared."""
        if self.room == 0:
            self._build_slots()
        position = len(self.data) - 1 if last else self.first
        entry = item_at(self.data, position), item_at(self.extra, position)
        self._remove(position, self._slot_of(position))
        return entry

    @traced_once
    def _slot_of(self, position: int) -> int:
        slots, rest = self.slots, item_at(self.hashes, position)
        slot = _first_slot(rest, mask := len(slots) - 1)
        wanted = _tag(rest, mask) | position + 1
        while int(item_at(slots, slot)) != wanted:
            slot, rest = _next_slot(slot, rest, mask)
        return slot

    def popitem(self) -> Any:
        if not self:
            raise KeyError("popitem(): dictionary is empty")
        return self.take(True)

    def clear(self) -> None:
        _expect_holes(self)
        self.data.clear()
        self.extra.clear()
        self.hashes.clear()
        self.room = self.holes = self.first = self.run = 0
        self.removals += 1


@traced_once
def _fill_slots(slots: list[Any], hashes: list[int]) -> int:
    """Gives the number of entries that they may take. Small tables grow faster, as they cost little memory."""
    count, size = len(hashes), 8
    if count > _MOST_ENTRIES:
        raise MemoryError
    while size <= 3 * count or (size <= 4 * count and size < 2**16):
        size += size
    slots.clear()
    append_copies(slots, _FREE, size)
    for position in range(count):
        if (mixed := item_at(hashes, position)) != _HOLE:
            slot, rest = _first_slot(mixed, size - 1), mixed
            while item_at(slots, slot) != _FREE:
                slot, rest = _next_slot(slot, rest, size - 1)
            _point(slots, slot, position, mixed)
    return size >> 1


@primitive
def _share_shapes(t: Tracer, hashes: v.Object, slots: v.Object) -> None:
    """With the same shapes in all tables, one callee fills the slots of them all."""
    for box, item in ((hashes, _HOLE), (slots, _FREE)):
        if box.is_on_heap:
            site: Any = HashTable, type(item)
            heap_slots.admit(t, shared := t.hints.heap.shape_at(site, list), ITEM, item)
            t.unify(shared, box.shape)


@primitive
def _has_int_keys(t: Tracer, table: v.Object) -> bool:
    return table.is_on_heap and lists.item_form(t, classes.entry(t, table, "data")) == Hole(v.Number, PY_INT)


@primitive
def _may_have_holes(t: Tracer, table: v.Object) -> bool:
    return table.is_on_heap and _HOLE in t.hints.heap.note_used(table.shape).written


@primitive
def _expect_holes(t: Tracer, table: v.Object) -> None:
    """Tables of a shape that never loses an entry need none of the code for holes."""
    if table.is_on_heap and _HOLE not in (shape := table.shape.root).written:
        shape.written.add(_HOLE)
        t.hints.heap.note_widened(shape)


def _first_slot(mixed: int, mask: int) -> int:
    """The high bits count too, yet ints from 0 up still get a slot each."""
    return (mixed ^ (mixed >> 14) ^ (mixed >> 29)) & mask


def _tag(mixed: int, mask: int) -> int:
    """More of the hash, in the bits of a slot that no position needs. Most other keys are passed without a look."""
    return (mixed ^ (mixed >> 31)) & (2**31 - 1) & ~mask


def _point(slots: list[Any], slot: int, position: int, mixed: int) -> None:
    set_at(slots, slot, np.int32(_tag(mixed, len(slots) - 1) | position + 1))


def _next_slot(slot: int, rest: int, mask: int) -> tuple[int, int]:
    """Each step brings in more of the hash, so keys that share their low bits soon part. All slots are reached."""
    rest >>= 5
    return (5 * slot + 1 + (rest & mask)) & mask, rest
