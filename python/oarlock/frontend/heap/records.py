"""Instances on the heap, each a record with a place for each attribute that the program touches.

A dict is such a record too, for as long as it is used only with constant strings as its keys.

An attribute that every instance gets before anything else refers to it needs no test. Any other has a rank, which
is 0 while it is absent, and gives the order of the instance's `__dict__`.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Hashable
from typing import Any

from oarlock.frontend.control import flow
from oarlock.frontend.heap import samples, slots
from oarlock.frontend.heap.access import Fields
from oarlock.frontend.heap.layouts import Place, layout_of
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.model.shapes import Assigned, Shape, assigned, common_prefix
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import heap
from oarlock_dialect.schema import Unsupported


def new(t: Tracer, shape: Shape) -> v.Object:
    if (shape := shape.root).order is None:
        shape.order = ()
        t.hints.heap.note_widened(shape)
    made = v.on_heap(shape, t.emit(heap.record_new, **layout_of(t, shape).attributes))
    made.assigned = v.Box()
    t.path.set(made.assigned, assigned(shape, ()))
    return made


def _progress(t: Tracer, box: v.Object) -> list[Assigned]:
    """What a new instance may have been given on this path. For any other instance, nothing."""
    return [x for x in v.contained(t.path.state.get(box.assigned)) if isinstance(x, Assigned)]  # type: ignore[arg-type]


def seal(t: Tracer, box: v.Object) -> None:
    """Something else is about to refer to the instance."""
    for progress in _progress(t, box):
        seal_with(t, progress)


def seal_with(t: Tracer, progress: Assigned) -> None:
    shape = progress.shape.root
    order, shape.is_sealed = common_prefix(shape.order or (), progress.names), True
    if order != shape.order:
        shape.order = order
        t.hints.heap.note_widened(shape)


def extends_order(t: Tracer, shape: Shape, earlier: tuple[Hashable, ...], name: Hashable) -> bool:
    """Whether every new instance may be given `name` just after the `earlier` attributes."""
    if earlier == (shape := shape.root).order and not (shape.is_sealed or name in shape.absent):
        shape.order = (*earlier, name)
        t.hints.heap.note_widened(shape)
    return (shape.order or ())[: len(earlier) + 1] == (*earlier, name)


def get(t: Tracer, box: v.Object, name: Hashable) -> Any:
    """The attribute, which is `UNBOUND` on the paths where the instance lacks it."""
    if type(name) is not str:
        slots.use_hash_tables(t, box.shape)
    samples.catch_up(t, box.shape, name)
    t.hints.heap.note_read(box, name)
    if name not in t.hints.heap.note_used(box.shape).slots:
        return v.UNBOUND
    if not box.shape.root.is_optional(name) and any(name not in x.names for x in _progress(t, box)):
        seal(t, box)
    fields = Fields(t, box)
    if (place := fields.layout.places[name]).form is None and name in fields.layout.ranks:
        return v.UNBOUND
    if name not in fields.layout.ranks:
        return fields.load(place)
    is_there = t.call(operator.ne, v.Number(fields.get(fields.layout.ranks[name])), 0)
    return flow.branch(t, is_there, lambda: fields.load(place), lambda: v.UNBOUND)


def put(t: Tracer, box: v.Object, name: Hashable, value: Any) -> None:
    if box.kind is dict and (value is v.UNBOUND or type(name) is not str):
        slots.use_hash_tables(t, box.shape)
    if value is v.UNBOUND:
        raise Unsupported(
            f"`{name}` cannot be deleted from an object in data of run-time size", "set it to `None`"
        )
    samples.catch_up(t, box.shape, name)
    slots.admit(t, box.shape, name, value := flow.narrowed(t, value))
    if any(part is box for part in v.contained(value)):
        seal(t, box)
    progress = _progress(t, box)
    if any(name not in x.names for x in progress):
        if len(progress) == 1 and extends_order(t, box.shape, progress[0].names, name):
            t.path.set(box.assigned, assigned(progress[0].shape, (*progress[0].names, name)))  # type: ignore[arg-type]
        else:
            seal(t, box)
    box.shape.root.written.add(name)
    fields = Fields(t, box)
    fields.store(fields.layout.places[name], value)
    if (rank := fields.layout.ranks.get(name)) is not None:
        flow.when(t, t.equals(v.Number(fields.get(rank)), 0), lambda: _give_rank(t, fields, rank))


def _give_rank(t: Tracer, fields: Fields, rank: int) -> None:
    count = fields.layout.count
    assert count is not None
    with t.calls.never_raising(OverflowError):
        latest = t.ssa(t.call(operator.add, v.Number(fields.get(count)), 1))
    fields.set(count, latest)
    fields.set(rank, latest)


def address_of(t: Tracer, box: v.Object) -> Any:
    """That of the Python object which the instance came from, or else one that no other has during the call."""
    if not (shape := box.shape.root).keeps_address:
        shape.keeps_address = True
        t.hints.heap.note_widened(shape)
    own, fields = v.Number(t.emit(heap.identity, box.handle.value)), Fields(t, box)
    if fields.layout.address is None:
        return own
    twin = v.Number(fields.get(fields.layout.address))
    return flow.branch(t, t.equals(twin, 0), lambda: own, lambda: twin)


def require_whole(t: Tracer, shape: Shape) -> None:
    """From now on its slots are all the attributes that its instances have."""
    shape.root.is_whole = True
    samples.catch_up_whole(t, shape)


def duplicate(t: Tracer, box: v.Object) -> v.Object:
    """Another instance with the same attributes, in the same order."""
    seal(t, box)
    require_whole(t, box.shape)
    for name in [*box.shape.root.slots]:
        samples.catch_up(t, box.shape, name)
    made = new(t, box.shape)
    source, target, made.assigned = Fields(t, box), Fields(t, made), None
    layout = source.layout
    for offset in () if layout.count is None else (*layout.ranks.values(), layout.count):
        target.set(offset, source.get(offset))

    def copy_field(place: Place) -> None:
        target.store(place, source.load(place))

    for name, place in layout.places.items():
        if name not in layout.ranks:
            copy_field(place)
        elif place.form is not None:
            is_there = t.call(operator.ne, v.Number(source.get(layout.ranks[name])), 0)
            flow.when(t, is_there, functools.partial(copy_field, place))
    return made


def names_of(t: Tracer, box: v.Object) -> tuple[Any, ...]:
    """All the attributes that the instance has, in order."""
    shape = t.hints.heap.note_used(box.shape)
    seal(t, box)
    if shape.is_from_outside or any(shape.is_optional(x) for x, form in shape.slots.items() if form):
        if box.kind is dict:
            slots.use_hash_tables(t, shape)
        raise Unsupported(
            f"only the run can tell which attributes this {shape.kind.__name__} has", USE_OUTSIDE
        )
    return shape.order or ()
