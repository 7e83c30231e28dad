"""The table of a set on the heap: a vector with a row for each slot, which holds a mark and a member."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.frontend.control import flow
from oarlock.frontend.heap import samples, slots
from oarlock.frontend.heap.access import Fields
from oarlock.frontend.heap.layouts import layout_of
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Hole
from oarlock.frontend.model.shapes import ITEM, Shape
from oarlock.frontend.model.table import STAND_INS, primitive
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import heap, set_tables
from oarlock_dialect.schema import Op

MARK = "<mark>"
_INTEGERS = (int, np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32)


class Slots:
    """The kind of such a vector. An instance is the sample of one, which a set from outside gives."""

    def __init__(self, members: Any) -> None:
        self._members = members

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members)

    @staticmethod
    def __stored__(real: Any) -> dict[str, Any]:
        return {MARK: 0, ITEM: None}


STAND_INS[Slots] = Slots


def _sampled(t: Tracer, shape: Shape) -> Shape:
    samples.catch_up(t, shape, ITEM)
    slots.admit(t, shape, MARK, 0)
    return shape


def _row(t: Tracer, table: v.Object, slot: Any) -> Fields:
    _sampled(t, table.shape)
    return Fields(t, table, slot)


def require_order(t: Tracer, shape: Shape) -> None:
    shape = shape.root
    if shape.has_flags:
        t.hints.heap.note_widened(shape)
    shape.is_order_seen, shape.has_flags = True, False


@primitive
def in_order(t: Tracer, table: v.Object) -> v.Object:
    """The table, which from now on has CPython's slots."""
    require_order(t, table.shape)
    return table


@primitive
def may_hold_flags(t: Tracer, table: v.Object, key: Any) -> bool:
    """Whether it is only ever asked about integers, and its members are of one type."""
    shape = t.hints.heap.note_used(_sampled(t, table.shape))
    is_wide = isinstance(key, v.Wide) or v.is_long_integer(key)
    if shape.is_from_outside or is_wide or v.python_type(key) not in _INTEGERS:
        require_order(t, shape)
    form = shape.slots.get(ITEM)
    shape.has_flags = isinstance(form, Hole) and not shape.is_order_seen
    return shape.has_flags


def empty_table(t: Tracer, shape: Shape, size: Any) -> v.Object:
    layout = layout_of(t, _sampled(t, shape)).attributes
    t.emit(heap.vector_insert, made := t.emit(heap.vector_new, **layout), t.ssa(0), t.ssa(size), **layout)
    return v.on_heap(shape, made)


@primitive
def empty_like(t: Tracer, table: v.Object, size: Any) -> v.Object:
    return empty_table(t, table.shape, size)


@primitive
def size_of(t: Tracer, table: v.Object) -> v.Number:
    layout = layout_of(t, _sampled(t, table.shape)).attributes
    return v.Number(t.emit(heap.vector_length, table.handle.value, **layout))


@primitive
def mark_at(t: Tracer, table: v.Object, slot: Any) -> Any:
    row = _row(t, table, slot)
    return row.load(row.layout.places[MARK])


@primitive
def set_mark(t: Tracer, table: v.Object, slot: Any, mark: Any) -> None:
    row = _row(t, table, slot)
    row.store(row.layout.places[MARK], mark)


@primitive
def member_at(t: Tracer, table: v.Object, slot: Any) -> Any:
    row = _row(t, table, slot)
    return row.load(row.layout.places.get(ITEM))


def _admit(t: Tracer, table: v.Object, member: Any) -> None:
    slots.admit(t, _sampled(t, table.shape), ITEM, flow.narrowed(t, member))


def _set_member(t: Tracer, table: v.Object, slot: Any, member: Any) -> None:
    _admit(t, table, member)
    row = Fields(t, table, slot)
    row.store(row.layout.places[ITEM], flow.narrowed(t, member))


admit, set_member = primitive(_admit, keeps_choices=True), primitive(_set_member, keeps_choices=True)


@primitive
def duplicate(t: Tracer, source: v.Object) -> v.Object:
    made, start = empty_table(t, source.shape, size := t.call(size_of, source)), t.ssa(0)
    operands = made.handle.value, start, source.handle.value, start, t.ssa(size)
    t.emit(heap.vector_copy, *operands, **layout_of(t, source.shape).attributes)
    return made


def _emit(op: Op, t: Tracer, table: v.Object, *others: Any) -> Any:
    layout = layout_of(t, _sampled(t, table.shape))
    operands = (x.handle.value if isinstance(x, v.Object) else t.ssa(x) for x in (table, *others))
    result = t.emit(op, *operands, **layout.attributes, offset=layout.places[MARK].offset)
    return v.Number(result) if op.has_result else None


@primitive
def probe(t: Tracer, table: v.Object, mark: Any, after: Any) -> Any:
    return _emit(set_tables.probe, t, table, mark, after)


@primitive
def vacancy(t: Tracer, table: v.Object, mark: Any) -> Any:
    return _emit(set_tables.vacancy, t, table, mark)


@primitive
def next_member(t: Tracer, table: v.Object, slot: Any) -> Any:
    return _emit(set_tables.next_member, t, table, slot)


@primitive
def spread(t: Tracer, source: v.Object, size: Any) -> v.Object:
    """A table of that size, into which the members have been put in the order of their old slots."""
    _emit(set_tables.spread, t, made := empty_table(t, source.shape, size), source)
    return made
