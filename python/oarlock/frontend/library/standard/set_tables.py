"""Sets on the heap. Each member lies in the very slot that CPython would give it, so that loops have its order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.frontend.evaluation.library_callees import traced_once
from oarlock.frontend.heap.set_slots import (
    Slots,
    admit,
    copy_slots,
    empty_like,
    empty_table,
    mark_at,
    member_at,
    set_mark,
    set_member,
    size_of,
)
from oarlock.frontend.library.standard.hashes import hash_of_members, scrambled
from oarlock.frontend.library.standard.key_hashes import are_one_key
from oarlock.frontend.limits import MAX_UNROLLED_NUMBERS
from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import shapes_in
from oarlock.frontend.model.shapes import Shape
from oarlock.frontend.model.table import STAND_INS, primitive
from oarlock.frontend.objects import classes
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.hashing import LEAST_SET_SIZE, has_portable_hash, layout_of_set
from oarlock.runtime.signatures import Source
from oarlock_dialect.ops.heap import EMPTY_SLOT, VACATED_SLOT
from oarlock_dialect.schema import Unsupported

_NEIGHBOURS, _LARGE = 9, 50_000


def _probes(hashed: int, mask: int) -> Iterator[int]:
    """A slot and those just after it, if they all fit. Then the same from elsewhere, by more of the hash's bits."""
    start = slot = hashed & mask
    while True:
        yield slot
        if slot - _NEIGHBOURS < start <= mask - _NEIGHBOURS:
            slot += 1
        else:
            hashed = hashed >> 5 & 2**59 - 1
            start = slot = start * 5 + 1 + hashed & mask


@traced_once
def _find(table: Any, key: Any, mark: int) -> Any:
    """The key's slot, or else the complement of the slot that it would be given."""
    reusable = -1
    for slot in _probes(~mark, size_of(table) - 1):
        found = mark_at(table, slot)
        if found == mark and are_one_key(member_at(table, slot), key):
            return slot
        if found == EMPTY_SLOT:
            return ~(slot if reusable < 0 else reusable)
        if found == VACATED_SLOT:
            reusable = slot


def _holds_member(mark: int) -> bool:
    return (mark != EMPTY_SLOT) & (mark != VACATED_SLOT)


@traced_once
def _spread(source: Any, size: int) -> Any:
    """A table of that size, into which the members have been put in the order of their old slots."""
    table = empty_like(source, size)
    for old in range(size_of(source)):
        if _holds_member(mark := mark_at(source, old)):
            for slot in _probes(~mark, size - 1):
                if mark_at(table, slot) == EMPTY_SLOT:
                    copy_slots(table, slot, source, old, 1)
                    break
    return table


def _duplicate(source: Any) -> Any:
    table = empty_like(source, size_of(source))
    copy_slots(table, 0, source, 0, size_of(source))
    return table


def _size_above(count: int) -> int:
    size = LEAST_SET_SIZE
    while size <= count:
        size += size
    return size


def _is_crowded(filled: int, size: int) -> bool:
    return filled * 5 >= (size - 1) * 3


@traced_once
def _refuse_hash(table: Any) -> None:
    raise NotImplementedError(f"a set in compiled code cannot hold a member with the hash {~VACATED_SLOT}")


class SetTable:
    """`used` counts the members, and `filled` the slots that are not empty. `finger` is where `pop` looks first.

    `own_mark` is that of a frozenset itself, once it is known.
    """

    data: Any
    used: int
    filled: int
    finger: int
    own_mark: int

    @staticmethod
    def __stored__(real: Any) -> dict[str, Any]:
        return {"data": Slots(real), **dict.fromkeys(("used", "filled", "finger", "own_mark"), 0)}

    def __len__(self) -> int:
        return self.used

    def __iter__(self) -> Iterator[Any]:
        return _members(self, self.used)

    def _empty(self) -> Any:
        return _around(self, empty_like(self.data, LEAST_SET_SIZE), 0, 0)

    def _mark(self, key: Any) -> int:
        mark = ~hash(key)
        if not isinstance(key, int | float | np.integer | np.floating) and mark == VACATED_SLOT:
            _refuse_hash(self.data)
        return mark

    def _entries(self) -> Iterator[tuple[Any, int]]:
        table = self.data
        for slot in range(size_of(table)):
            if _holds_member(mark := mark_at(table, slot)):
                yield member_at(table, slot), mark

    def _has(self, key: Any, mark: int) -> bool:
        return _find(self.data, key, mark) >= 0

    def _put(self, key: Any, mark: int) -> None:
        admit(self.data, key)
        if (slot := _find(self.data, key, mark)) < 0:
            _occupy(self, ~slot, key, mark)

    def _take(self, key: Any, mark: int) -> bool:
        if (slot := _find(self.data, key, mark)) >= 0:
            self._vacate(slot)
        return slot >= 0

    def _vacate(self, slot: int) -> None:
        set_mark(self.data, slot, VACATED_SLOT)
        self.used -= 1

    @traced_once
    def _resize(self, count: int) -> None:
        """To more slots than `count`."""
        size = _size_above(count)
        if not size == size_of(self.data) == LEAST_SET_SIZE or self.filled != self.used:
            self.data, self.filled = _spread(self.data, size), self.used

    def _refit(self) -> None:
        self._resize(self.used * (2 if self.used > _LARGE else 4))

    def _reserve(self, count: int) -> None:
        if _is_crowded(self.filled + count, size_of(self.data)):
            self._resize((self.used + count) * 2)

    def _tidy(self) -> None:
        """After many removals."""
        if self.filled - self.used > (size_of(self.data) - 1) >> 2:
            self._refit()

    @traced_once
    def _merge(self, other: Any) -> None:
        if other.used and not self.filled:
            self._copy_members(other)
        elif other.used:
            self._reserve(other.used)
            for member, mark in other._entries():
                self._put(member, mark)

    @traced_once
    def _copy_members(self, other: Any) -> None:
        """Into a set all of whose slots are empty."""
        size = size_of(self.data)
        size = _size_above(other.used * 2) if _is_crowded(other.used, size) else size
        is_alike = size == size_of(other.data) and other.filled == other.used
        self.data = _duplicate(other.data) if is_alike else _spread(other.data, size)
        self.used = self.filled = other.used

    def _become(self, other: Any) -> None:
        self.data, self.used, self.filled = other.data, other.used, other.filled

    def _clear(self) -> None:
        self.data, self.used, self.filled = empty_like(self.data, LEAST_SET_SIZE), 0, 0

    @traced_once
    def _pop(self) -> Any:
        table = self.data
        mask = size_of(table) - 1
        slot = self.finger & mask
        while not _holds_member(mark_at(table, slot)):
            slot = slot + 1 & mask
        self._vacate(slot)
        self.finger = slot + 1
        return member_at(table, slot)

    @traced_once
    def _hash(self) -> int:
        if self.own_mark == EMPTY_SLOT:
            shares, table = np.uint64(0), self.data
            for slot in range(size_of(table)):
                mark = mark_at(table, slot)
                shares ^= scrambled(~mark) * _holds_member(mark)
            self.own_mark = ~hash_of_members(shares, self.used)
        return ~self.own_mark

    def __shown__(self) -> Any:
        """The set as it is now, for the interpreter to format later."""
        _require_plain_members(self.data)
        return _around(self, _duplicate(self.data), self.used, self.filled)


@traced_once
def _occupy(members: Any, slot: int, key: Any, mark: int) -> None:
    table = members.data
    was_empty = mark_at(table, slot) == EMPTY_SLOT
    set_member(table, slot, key)
    set_mark(table, slot, mark)
    members.used += 1
    members.filled += was_empty
    if was_empty and _is_crowded(members.filled, size_of(table)):
        members._refit()


def _members(members: Any, count: int) -> Iterator[Any]:
    """The loop's body may give the set another table."""
    slot = 0
    while members.used == count:
        table = members.data
        if slot >= size_of(table):
            return
        slot += 1
        if _holds_member(mark_at(table, slot - 1)):
            yield member_at(table, slot - 1)
    raise RuntimeError("Set changed size during iteration")


def _new(t: Tracer, real: type, table: v.Object, used: Any = 0, filled: Any = 0) -> v.Object:
    """The sets that are made from one another share a shape, and so the code that works on them."""
    fields = {"data": table, "used": used, "filled": filled, "finger": 0, "own_mark": EMPTY_SLOT}
    return t.allocate((table.shape.root,), STAND_INS[real].__on_heap__, v.Entries.of(fields))


@primitive
def _around(t: Tracer, model: v.Object, table: v.Object, used: Any, filled: Any) -> v.Object:
    return _new(t, v.public_type(model), table, used, filled)


def new_table(t: Tracer, real: type, size: int = LEAST_SET_SIZE, count: int = 0) -> v.Object:
    return _new(t, real, empty_table(t, t.hints.heap.shape_at(t.site(), Slots), size), count, count)


def table_of(t: Tracer, constant: frozenset[Any]) -> v.Object:
    """A frozenset on the heap that has the same table. The heap must be available."""
    if (source := t.inputs.frozensets.get(id(constant))) is not None:
        t.hints.take_onto_heap(source)
    t.hints.turn_heap_on()
    size, taken, vacated, _ = layout_of_set(constant)
    if has_portable_hash(constant) and not vacated and len(taken) <= MAX_UNROLLED_NUMBERS:
        table = classes.entry(t, made := new_table(t, frozenset, size, len(taken)), "data")
        for slot, member in zip(taken, constant, strict=True):
            t.call(set_member, table, slot, member)
            t.call(set_mark, table, slot, ~hash(member))
        return made
    constant = t.hints.heap.lasting((table_of, v.Exactly(constant), size, *taken), constant)
    t.hints.heap.sources.add(source := Source.root(constant))
    return t.inputs.load(source, constant)


@primitive
def _require_plain_members(t: Tracer, table: v.Object) -> None:
    shapes: list[Shape] = [table.shape.root]
    for shape in shapes:
        inner = (x.root for form in t.hints.heap.note_used(shape).slots.values() for x in shapes_in(form))
        shapes += [x for x in inner if x not in shapes]
        if shape.kind is not list and not is_stand_in(shape.kind) and not _is_fixed_record(t, shape.kind):
            raise Unsupported(
                f"a set that holds a {shape.kind.__name__} cannot be formatted in compiled code",
                "format a list of its members",
            )


def _is_fixed_record(t: Tracer, kind: type) -> bool:
    is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    return is_frozen and classes.is_generated(t, kind, "__repr__") and not admission.obstacle(kind)
