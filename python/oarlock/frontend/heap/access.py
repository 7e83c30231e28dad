"""Loads and stores of whole values, at their places in a record or a row."""

from __future__ import annotations

from typing import Any

from mlir import ir

from oarlock.frontend.control import flow
from oarlock.frontend.control.flattening import Flattener
from oarlock.frontend.control.lookup_tables import translate
from oarlock.frontend.heap.layouts import Place, layout_of
from oarlock.frontend.heap.slots import SlotMerger
from oarlock.frontend.integers import forms as wide
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Hole, OneOf, Parts, Reference, hole_types
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings.forms import is_string_form
from oarlock.frontend.strings.views import as_string
from oarlock_dialect import types
from oarlock_dialect.ops import heap


class Fields:
    """Those of the record `box`, or of the row at `position` in the vector `box`."""

    def __init__(self, t: Tracer, box: v.Object, position: Any = None) -> None:
        self.t, self.layout, self._flattener = t, layout_of(t, box.shape), Flattener(SlotMerger(t))
        self._is_row = position is not None
        self._operands = [box.handle.value, *([t.ssa(position)] if self._is_row else [])]

    def get(self, offset: int, type_: Any = types.PY_INT) -> ir.Value:
        op = heap.vector_get if self._is_row else heap.record_get
        return self.t.emit(op, *self._operands, **self.layout.attributes, offset=offset, type=type_)

    def set(self, offset: int, value: ir.Value) -> None:
        op = heap.vector_set if self._is_row else heap.record_set
        self.t.emit(op, *self._operands, value, **self.layout.attributes, offset=offset)

    def load(self, place: Place | None) -> Any:
        if place is None or place.form is None:
            self.t.meet_empty_slot()
        match form := place.form:
            case Hole() if place.is_array:
                return v.Array(self.t.emit(heap.unbox, self.get(place.offset, types.HANDLE), type=form.type))
            case Parts():
                return v.with_parts(form.model, [*map(self.load, place.parts)])
            case OneOf():
                tag, options = v.Number(self.get(place.offset)), dict(enumerate(place.parts))
                if place.holds_arrays:  # Only the option that is there has a box to open.
                    return flow.split(self.t, v.Choice(tag, options), self.load)
                return v.Choice(tag, {number: self.load(option) for number, option in options.items()})
        return self._flattener.fill(form, (self.get(place.offset, type_) for type_ in hole_types(form)))

    def store(self, place: Place, value: Any) -> None:
        """The place's form must have been widened for `value`."""
        t, value = self.t, self._flattener.merger.resolved(value)
        if is_string_form(place.form):
            value = as_string(t, value)
        if isinstance(place.form, OneOf):
            self._store_choice(place, value)
        elif isinstance(value, v.Choice):
            flow.split(t, value, lambda option: self.store(place, option))
        elif isinstance(place.form, Parts):
            value = wide.in_form(t, value, place.form) if wide.is_wide_form(place.form) else value
            for part, item in zip(place.parts, v.parts_of(value), strict=True):
                self.store(part, item)
        elif isinstance(place.form, Hole | Reference):
            (flat,) = self._flattener.flatten(value, place.form)
            self.set(place.offset, t.emit(heap.box, flat) if place.is_array else flat)

    def _store_choice(self, place: Place, value: Any) -> None:
        t, merger = self.t, self._flattener.merger
        categories = [merger.category(option.form) for option in place.parts if option.form]
        given = value.options if isinstance(value, v.Choice) else {0: value}
        numbers = {tag: categories.index(merger.category(merger.describe(x))) for tag, x in given.items()}
        stored = [tag for tag, number in numbers.items() if place.parts[number].is_stored]
        if isinstance(value, v.Choice) and (stored[1:] or place.holds_arrays):
            return flow.split(t, value, lambda option: self.store(place, option))
        self.set(
            place.offset,
            t.ssa(translate(t, value.tag, numbers) if isinstance(value, v.Choice) else numbers[0]),
        )
        for tag in stored:
            self.store(place.parts[numbers[tag]], given[tag])
