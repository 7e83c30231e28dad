"""Lists on the heap, each a vector with a row for each item."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from oarlock.frontend.control import flow
from oarlock.frontend.heap import samples, slots
from oarlock.frontend.heap.access import Fields
from oarlock.frontend.heap.layouts import layout_of
from oarlock.frontend.limits import SMALL_LIST
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Form, Hole
from oarlock.frontend.model.shapes import ITEM, Shape
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect import types
from oarlock_dialect.ops import arrays, heap
from oarlock_dialect.schema import Op


def new(t: Tracer, shape: Shape, items: Iterable[Any] = ()) -> v.Object:
    values = [flow.narrowed(t, t.inputs.resolved(item)) for item in items]
    is_table = len(values) > SMALL_LIST and len({*map(type, values)}) == 1 and v.is_constant((*values,))
    for value in values[:1] if is_table and _is_word(values) else values:
        slots.admit(t, shape, ITEM, value)
    samples.catch_up(t, shape, ITEM)
    if is_table and _is_word(values) and isinstance(form := slots.form_of(t, shape, ITEM), Hole):
        table = np.array(values, form.type.dtype)
        held = t.emit(arrays.constant, value=table, type=types.Array(table.shape, table.dtype))
        return v.on_heap(shape, t.emit(heap.vector_of, held))
    made = v.on_heap(shape, t.emit(heap.vector_new, **layout_of(t, shape).attributes))
    if values:
        _emit(t, heap.vector_insert, made, 0, len(values))
    for position, value in enumerate(values):
        _store(t, made, position, value)
    return made


def _is_word(constants: list[Any]) -> bool:
    return type(constants[0]) in (bool, int, float) and not any(map(v.is_long_integer, constants))


def _emit(t: Tracer, op: Op, box: v.Object, *numbers: Any, **attributes: Any) -> Any:
    samples.catch_up(t, box.shape, ITEM)
    layout = layout_of(t, box.shape).attributes
    return t.emit(op, box.handle.value, *map(t.ssa, numbers), **layout, **attributes)


def item_form(t: Tracer, box: v.Object) -> Form | None:
    samples.catch_up(t, box.shape, ITEM)
    return slots.form_of(t, box.shape, ITEM)


def length(t: Tracer, box: v.Object) -> v.Number:
    t.hints.heap.reads.append((box, ITEM))
    return v.Number(_emit(t, heap.vector_length, box))


def position_of(t: Tracer, box: v.Object, index: Any, complaint: str) -> v.Number:
    """The position, from 0, that the int `index` means."""
    if v.is_long_integer(index):
        t.throw(IndexError("cannot fit 'int' into an index-sized integer"))
    return v.Number(_emit(t, heap.vector_position, box, index, message=complaint))


def item_at(t: Tracer, box: v.Object, position: Any) -> Any:
    """The item at a position that the list is known to have."""
    samples.catch_up(t, box.shape, ITEM)
    row = Fields(t, box, position)
    return row.load(row.layout.places.get(ITEM))


def set_at(t: Tracer, box: v.Object, position: Any, value: Any) -> None:
    _admit(t, box, value := flow.narrowed(t, value))
    _store(t, box, position, value)


def insert(t: Tracer, box: v.Object, position: Any, value: Any) -> None:
    _admit(t, box, value := flow.narrowed(t, value))
    _emit(t, heap.vector_insert, box, position, 1)
    _store(t, box, position, value)


def remove(t: Tracer, box: v.Object, position: Any, count: Any = 1) -> None:
    box.shape.root.written.add(ITEM)
    _emit(t, heap.vector_remove, box, position, count)


def _admit(t: Tracer, box: v.Object, value: Any) -> None:
    samples.catch_up(t, box.shape, ITEM)
    slots.admit(t, box.shape, ITEM, value)
    box.shape.root.written.add(ITEM)


def _store(t: Tracer, box: v.Object, position: Any, value: Any) -> None:
    row = Fields(t, box, position)
    row.store(row.layout.places[ITEM], value)
