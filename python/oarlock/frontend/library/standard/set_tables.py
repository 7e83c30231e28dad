"""Sets on the heap. Each member lies in the very slot that CPython would give it, so that loops have its order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.frontend.evaluation.library_callees import traced_last, traced_once
from oarlock.frontend.heap.set_slots import (
    Slots,
    admit,
    duplicate,
    empty_like,
    empty_table,
    in_order,
    mark_at,
    member_at,
    next_member,
    probe,
    set_mark,
    set_member,
    size_of,
    spread,
    vacancy,
)
from oarlock.frontend.library.primitives import apply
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
from oarlock_dialect.ops.set_tables import CURSOR_BITS, EMPTY_SLOT, VACATED_SLOT
from oarlock_dialect.schema import Unsupported

_LARGE = 50_000


@traced_once
def _find(table: Any, key: Any, mark: int) -> int:
    """The key's slot, or else the complement of the empty one at which the search ends."""
    cursor = -1
    while (cursor := probe(table, mark, cursor)) >= 0:
        if are_one_key(member_at(table, cursor >> CURSOR_BITS), key):
            return cursor >> CURSOR_BITS
    return cursor


def size_above(count: Any) -> int:
    zeros = apply("leading_zeros", np.uint64(count | LEAST_SET_SIZE - 1))
    return int(np.int64(1) << 64 - np.int64(zeros))


def _is_crowded(filled: Any, size: int) -> bool:
    return bool(np.int64(filled) * 5 >= (np.int64(size) - 1) * 3)


def plus(count: int, more: Any) -> int:
    """Without a test for overflow."""
    return int(np.int64(count) + more)


@traced_once
def _refuse_hash(table: Any) -> None:
    raise NotImplementedError(f"a set in compiled code cannot hold a member with the hash {~VACATED_SLOT}")


class SetTable:
    """`used` counts the members, and `filled` the slots that are not empty. `finger` is where `pop` looks first.

    `own_mark` is that of a frozenset itself, once it is known. Only searching, adding and removing one member, and
    clearing, may use a table that has not been through `in_order`.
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
        table, slot = in_order(self.data), -1
        while (slot := next_member(table, slot)) >= 0:
            yield member_at(table, slot), mark_at(table, slot)

    def _has(self, key: Any, mark: int) -> bool:
        return _find(self.data, key, mark) >= 0

    def _put(self, key: Any, mark: int) -> None:
        put_in_slot(self, key, mark)

    def _take(self, key: Any, mark: int) -> bool:
        if (slot := _find(self.data, key, mark)) >= 0:
            self._vacate(slot)
        return slot >= 0

    def _vacate(self, slot: int) -> None:
        set_mark(self.data, slot, VACATED_SLOT)
        self.used = plus(self.used, -1)

    @traced_last
    def _resize(self, count: Any) -> None:
        """To more slots than `count`."""
        size = size_above(count)
        if not size == size_of(self.data) == LEAST_SET_SIZE or self.filled != self.used:
            self.data, self.filled = spread(self.data, size), self.used

    def _refit(self) -> None:
        self._resize(np.int64(self.used) << 1 + (self.used <= _LARGE))

    def _reserve(self, count: int) -> None:
        if _is_crowded(plus(self.filled, count), size_of(in_order(self.data))):
            self._resize(np.int64(plus(self.used, count)) * 2)

    def _tidy(self) -> None:
        """After many removals."""
        if self.filled - self.used > (size_of(in_order(self.data)) - 1) >> 2:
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
        size = size_of(in_order(self.data))
        size = size_above(np.int64(other.used) * 2) if _is_crowded(other.used, size) else size
        is_alike = size == size_of(in_order(other.data)) and other.filled == other.used
        self.data = duplicate(other.data) if is_alike else spread(other.data, size)
        self.used = self.filled = other.used

    def _become(self, other: Any) -> None:
        self.data, self.used, self.filled = in_order(other.data), other.used, other.filled

    def _clear(self) -> None:
        self.data, self.used, self.filled = empty_like(self.data, LEAST_SET_SIZE), 0, 0

    @traced_once
    def _pop(self) -> Any:
        table = in_order(self.data)
        slot = next_member(table, (self.finger & size_of(table) - 1) - 1)
        slot = next_member(table, -1) if slot < 0 else slot
        self._vacate(slot)
        self.finger = slot + 1
        return member_at(table, slot)

    @traced_once
    def _hash(self) -> int:
        if self.own_mark == EMPTY_SLOT:
            shares, table = np.uint64(0), in_order(self.data)
            for slot in range(size_of(table)):
                mark = mark_at(table, slot)
                shares ^= scrambled(~mark) * ((mark != EMPTY_SLOT) & (mark != VACATED_SLOT))
            self.own_mark = ~hash_of_members(shares, self.used)
        return ~self.own_mark

    def __shown__(self) -> Any:
        """The set as it is now, for the interpreter to format later."""
        _require_plain_members(self.data)
        return _around(self, duplicate(in_order(self.data)), self.used, self.filled)


def put_in_slot(members: Any, key: Any, mark: int) -> None:
    admit(members.data, key)
    if (slot := _find(members.data, key, mark)) < 0:
        _occupy(members, ~slot, key, mark)


@traced_once
def _occupy(members: Any, slot: int, key: Any, mark: int) -> None:
    table = members.data
    slot = slot if members.filled == members.used else vacancy(table, mark)
    was_empty = mark_at(table, slot) == EMPTY_SLOT
    set_member(table, slot, key)
    set_mark(table, slot, mark)
    members.used, members.filled = plus(members.used, 1), plus(members.filled, was_empty)
    if was_empty and _is_crowded(members.filled, size_of(table)):
        members._refit()


def _members(members: Any, count: int) -> Iterator[Any]:
    """The loop's body may give the set another table."""
    slot = -1
    while members.used == count:
        table = in_order(members.data)
        if (slot := next_member(table, slot)) < 0:
            return
        yield member_at(table, slot)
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
        t.call(in_order, table)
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
