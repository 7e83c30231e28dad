"""Lists on the heap, each a vector with a row for each item."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.control import flow, loops
from oarlock.frontend.heap import samples, slots
from oarlock.frontend.heap.access import Fields
from oarlock.frontend.heap.layouts import is_boxed, layout_of
from oarlock.frontend.limits import SMALL_LIST
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Form, Hole, Same, form_key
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


def of_elements(t: Tracer, shape: Shape, x: ir.Value) -> v.Object | None:
    """A list of Python numbers, for a tensor of rank 1 with their dtype. `None` if such lists hold other things too."""
    slots.widen(t, shape, ITEM, form := Hole(v.Number, types.Number(types.type_of(x).dtype)))
    samples.catch_up(t, shape, ITEM)
    return v.on_heap(shape, t.emit(heap.vector_of, x)) if slots.form_of(t, shape, ITEM) == form else None


def elements(t: Tracer, box: v.Object) -> ir.Value | None:
    """A tensor of the items, if they are numbers of one type."""
    if not isinstance(form := item_form(t, box), Hole) or is_boxed(form) or form.type == types.HANDLE:
        return None
    return t.emit(heap.vector_elements, box.handle.value, dtype=form.type.dtype)


def set_elements(t: Tracer, box: v.Object, x: ir.Value) -> None:
    """Replace the items by as many others of their dtype."""
    box.shape.root.written.add(ITEM)
    copied = t.ssa(0), t.emit(heap.vector_of, x), t.ssa(0), length(t, box).value
    t.emit(heap.vector_copy, box.handle.value, *copied, **layout_of(t, box.shape).attributes)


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
    t.hints.heap.note_read(box, ITEM)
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
    _resize(t, heap.vector_insert, box, position, 1)
    _store(t, box, position, value)


def remove(t: Tracer, box: v.Object, position: Any, count: Any = 1) -> None:
    _resize(t, heap.vector_remove, box, position, count)


def reserve(t: Tracer, box: v.Object, count: Any) -> None:
    """Make room for that many more items. It is what rows leave behind when they are removed from the end."""
    _resize(t, heap.vector_insert, box, end := length(t, box), count)
    remove(t, box, end, count)


def append_copies(t: Tracer, box: v.Object, value: Any, count: Any) -> None:
    """`count` is not negative. The list must be one that no write-back could find half filled."""
    _admit(t, box, value := flow.narrowed(t, value))
    _resize(t, heap.vector_insert, box, start := length(t, box), count)
    is_zero = (
        isinstance(value, int | float | np.integer | np.floating) and value == 0 and not np.signbit(value)
    )
    if not isinstance(item_form(t, box), (Same, Hole) if is_zero else Same):  # New rows are zeros.
        loops.count(t, start, length(t, box), lambda position: _store(t, box, position, value), frozenset())


def insert_from(t: Tracer, box: v.Object, position: Any, source: v.Object, start: Any, count: Any) -> None:
    """Insert `count` items that `source` has from `start` on. Of the list itself, they must lie before `position`."""
    if (form := item_form(t, source)) is None:
        return
    samples.catch_up(t, box.shape, ITEM)
    slots.widen(t, box.shape, ITEM, form)
    if not _have_same_rows(t, box, source):
        source, start = _converted(t, box.shape, source, start, count), 0
    _resize(t, heap.vector_insert, box, position, count)
    moved = t.ssa(position), source.handle.value, t.ssa(start), t.ssa(count)
    t.emit(heap.vector_copy, box.handle.value, *moved, **layout_of(t, box.shape).attributes)


def _have_same_rows(t: Tracer, a: v.Object, b: v.Object) -> bool:
    return form_key(item_form(t, a)) == form_key(item_form(t, b))


def _converted(t: Tracer, shape: Shape, source: v.Object, start: Any, count: Any) -> v.Object:
    def append(position: Any) -> None:
        insert(t, made, length(t, made), item_at(t, source, position))

    made = new(t, shape)
    loops.count(t, start, t.call(operator.add, start, count), append, frozenset())
    return made


def _resize(t: Tracer, op: Op, box: v.Object, position: Any, count: Any) -> None:
    box.shape.root.written.add(ITEM)
    t.hints.heap.resized.append(box.shape)
    _emit(t, op, box, position, count)


def _admit(t: Tracer, box: v.Object, value: Any) -> None:
    samples.catch_up(t, box.shape, ITEM)
    slots.admit(t, box.shape, ITEM, value)
    box.shape.root.written.add(ITEM)


def _store(t: Tracer, box: v.Object, position: Any, value: Any) -> None:
    row = Fields(t, box, position)
    row.store(row.layout.places[ITEM], value)
