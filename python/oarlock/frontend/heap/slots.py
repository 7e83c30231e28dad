"""The forms of what slots hold: the items of lists, the attributes of instances, and what crosses a recursive call."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NoReturn

import gast

from oarlock.frontend.control.merging import ALWAYS, Merger, keep_errors
from oarlock.frontend.limits import MAX_INLINE_DEPTH
from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import unusable
from oarlock.frontend.model.forms import Form, Hole, OneOf, Outside, Parts, Reference, Same, depth_of
from oarlock.frontend.model.hints import HashDict, Hints
from oarlock.frontend.model.shapes import Shape, common_prefix
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings.forms import any_string
from oarlock.frontend.strings.views import kind_of
from oarlock.runtime.signatures import Source
from oarlock_dialect.schema import Unsupported

_WHERE = "in data of run-time size, or be passed along by a recursive function"


class SlotMerger(Merger):
    """Its forms last from one trace to the next, so they hold no run-time value and no box."""

    def __init__(self, t: Tracer) -> None:
        super().__init__(t, ALWAYS, copies=True)

    def describe(self, value: Any) -> Form:
        t = self.t
        match value := t.inputs.resolved(value):
            case v.Object() if not value.is_on_heap:
                t.move_to_heap(value)
            case v.Runtime() if value.tensor_info.tensor:
                raise Unsupported(f"a Tensor cannot be kept {_WHERE}", "keep its `numpy()` array")
            case v.Runtime():
                return Hole(type(value), value.type)
            case _ if not isinstance(value, v.Opaque) and (kind := kind_of(value)):
                return any_string(kind)
            case v.Opaque():
                raise value.error or unusable(value.source, value.target)
            case v.Function():
                return self._function(value)
            case v.Iteration() | v.Partial():
                raise Unsupported(
                    f"this {v.python_type(value).__name__} cannot be kept {_WHERE}",
                    "keep the values that it is made from",
                )
        form = self._opened(value)
        return replace(form, hints=frozenset()) if isinstance(form, OneOf) else form

    def _function(self, function: v.Function) -> Form:
        if (origin := self.t.inputs.origins.get(function)) is not None:
            return outside_function(origin.target)
        code = function.key
        names = {x.id for x in gast.walk(code.definition.node) if isinstance(x, gast.Name)}
        is_closure = code.scope and any(map(code.scope.find, names.difference(code.definition.locals)))
        if is_closure or not v.is_constant(function.parts):
            raise Unsupported(f"a closure cannot be kept {_WHERE}", "keep the values that it is made from")
        name = code.definition, v.Exactly(function.parts)
        return Same(self.t.hints.heap.lasting(name, v.Function(replace(code, scope=None), function.parts)))

    def category(self, form: Form) -> Any:
        is_function = isinstance(form, Same) and isinstance(form.value, v.Function)
        return id(form.value) if is_function else super().category(form)  # type: ignore[union-attr]

    def _one_of(self, forms: Any, hints: Hints = frozenset()) -> Form:
        """The entry takes the first option that fits, and a tuple of open length would take every tuple."""
        if not isinstance(united := super()._one_of(forms, hints), OneOf):
            return united
        return replace(united, options=tuple(sorted(united.options, key=_is_open_tuple)))

    def _open(self, form: Form) -> Form:
        return form


def _is_open_tuple(form: Form) -> bool:
    return isinstance(form, Reference) and form.shape.kind is table.STAND_INS[tuple]


def outside_function(target: Any) -> Outside:
    return Outside(source := Source.root(target), v.Unread(source, target))


def form_of(t: Tracer, shape: Shape, key: Hashable) -> Form | None:
    """What the trace may rely on the slot to hold."""
    return t.hints.heap.note_used(shape).slots.get(key)


def admit(t: Tracer, shape: Shape, key: Hashable, value: Any) -> None:
    """Widen a slot so that it can hold `value`."""
    keep_errors(t, tuple(x for x in v.options_of(value) if not isinstance(x, v.Unwinding)))
    widen(t, shape, key, SlotMerger(t).describe(value))


def widen(t: Tracer, shape: Shape, key: Hashable, form: Form | None) -> None:
    known: Any = ...
    # Uniting two forms may unify this very shape with another, which brings forms of its own.
    while (latest := shape.root.slots.get(key)) is not known:
        known = latest
        form = SlotMerger(t).unite(known, form) if known and form else known or form
    if key not in (shape := shape.root).slots or form != known:
        if form and depth_of(form) > MAX_INLINE_DEPTH // 2:
            t.hints.allow_tuple_trees()
        if form and depth_of(form) > MAX_INLINE_DEPTH:
            raise Unsupported(
                "these tuples are nested more deeply each time, as the nodes of a tree are",
                "make the nodes plain tuples, lists or instances",
            )
        if form and _nesting_of_records(form) > MAX_INLINE_DEPTH // 2:
            raise Unsupported("a tree of named tuples cannot be compiled", "make its nodes dataclasses")
        shape.slots[key] = form
        t.hints.heap.note_widened(shape)


def _nesting_of_records(form: Form) -> int:
    inner = form.parts if isinstance(form, Parts) else form.options if isinstance(form, OneOf) else ()
    is_named = isinstance(form, Parts) and hasattr(type(form.model), "_fields")
    return is_named + max(map(_nesting_of_records, inner), default=0)


def use_hash_tables(t: Tracer, shape: Shape) -> NoReturn:
    """Trace again with hash tables for dicts that have been records, since more is asked of them than a record can do."""
    t.hints.heap.forget_shapes()
    t.hints.restart_with(frozenset(map(HashDict, shape.root.places)))
    raise Unsupported("the keys of this dict cannot depend on the data", "make a copy of it with `dict(...)`")


def unify(t: Tracer, a: Shape, b: Shape) -> None:
    if (a := a.root) is (b := b.root):
        return
    heap, b.merged_into = t.hints.heap, a
    if b in heap.layouts:
        heap.note_used(a)
    heap.note_widened(a)
    a.written, a.absent, a.samples = a.written | b.written, a.absent | b.absent, a.samples + b.samples
    a.places += b.places
    a.is_from_outside, b.samples = a.is_from_outside or b.is_from_outside, []
    a.keeps_address |= b.keeps_address
    a.is_whole |= b.is_whole
    a.is_order_seen |= b.is_order_seen
    _unify_orders(a, b)
    for key, form in b.slots.items():
        widen(t, a, key, form)


def _unify_orders(kept: Shape, other: Shape) -> None:
    made = sorted((x for x in (kept, other) if x.order is not None), key=lambda x: len(x.order or ()))
    if made:
        shorter, longer = made[0], made[-1]
        shared = common_prefix(shorter.order or (), longer.order or ())
        # An instance that is still being made may yet get the other's attributes.
        is_unfinished = shared == shorter.order and not shorter.is_sealed
        kept.order, kept.is_sealed = (longer.order, longer.is_sealed) if is_unfinished else (shared, True)
    cut_order_at_absent(kept)


def cut_order_at_absent(shape: Shape) -> None:
    if shape.order and (present := tuple(x for x in shape.order if x not in shape.absent)) != shape.order:
        shape.order, shape.is_sealed = common_prefix(shape.order, present), True
