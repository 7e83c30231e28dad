"""Values to and from the holes of a form.

Values are flattened into the holes at the end of a block, and the form is filled again from the results
of the `scf` op.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from mlir import ir

from oarlock.frontend.control import merging
from oarlock.frontend.control.lookup_tables import translate
from oarlock.frontend.control.merging import ALWAYS, Merger
from oarlock.frontend.integers import forms as wide
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import Form, Fresh, Hole, OneOf, Outside, Parts, Reference, Same, hole_types
from oarlock.frontend.model.hints import ShareObjects
from oarlock.frontend.strings.forms import is_string_form, with_text_as_strings
from oarlock.frontend.strings.views import as_string
from oarlock_dialect import types
from oarlock_dialect.ops import arrays, elementwise, python_numbers, views
from oarlock_dialect.regions import assemble


class Flattener:
    """Flattens and fills the forms that `merger` made."""

    def __init__(self, merger: Merger) -> None:
        self.t, self.merger = merger.t, merger
        self.copied: list[v.Object] = []

    def flatten(self, value: Any, form: Form) -> list[ir.Value]:
        """The SSA values that fill the holes of `form` so as to give `value`."""
        t = self.t
        if isinstance(form, Same | Outside):
            return []
        value = self.merger.resolved(value)
        if is_string_form(form):
            value = as_string(t, value)
        if isinstance(form, OneOf):
            return self._flatten_choice(value, form)
        if isinstance(value, v.Choice):  # Objects of one class, of which only a copy goes on.
            return self._flatten_either(value, form)
        if isinstance(form, Reference):
            t.seal(value)
            return [value.handle.value]
        if isinstance(form, Fresh):
            if (value in self.copied or value.copied) and not self.merger.shares(value.kind):
                t.hints.apply(ShareObjects(self.merger.site, value.kind))
            self.copied.append(value)
            is_older = self.merger.since == ALWAYS and any(
                value.born < loop.began for loop in t.loops.enclosing
            )
            if value.copied or is_older:
                t.loops.note_repeated(value.kind)
            held, model = t.read(value), getattr(form.contents, "model", None)
            if self.merger.shares(value.kind):
                value.copied = True
                if isinstance(held, v.Items) and isinstance(model, v.Growing):
                    merging.grow_from_start(t, held, model)
            serial = [t.ssa(t.path.state[value.serial])] if form.has_serial else []
            return serial + self.flatten(held, form.contents)
        if isinstance(form, Parts):
            if isinstance(form.model, v.Growing) and isinstance(value, v.Items):
                value = t.grown(value, form.model.key)
            elif wide.is_wide_form(form):
                value = wide.in_form(t, value, form)
            return [
                x for pair in zip(v.parts_of(value), form.parts, strict=True) for x in self.flatten(*pair)
            ]
        flat = t.ssa(value)
        given = types.type_of(flat)
        if given == form.type:
            return [flat]
        opened = tuple(axis for axis, size in enumerate(form.type.shape) if size != given.shape[axis])
        return [t.emit(views.relax, flat, axes=opened)]

    def _flatten_choice(self, value: Any, form: OneOf) -> list[ir.Value]:
        categories = [self.merger.category(option) for option in form.options]
        given = value.options if isinstance(value, v.Choice) else {0: value}
        described = with_text_as_strings([*map(self.merger.describe, given.values()), *form.options])
        places = {
            tag: categories.index(self.merger.category(option))
            for tag, option in zip(given, described, strict=False)
        }
        if len({*places.values()}) < len(places):
            return self._flatten_either(value, form)
        tag = translate(self.t, value.tag, places) if isinstance(value, v.Choice) else places[0]
        payloads = {place: given[tag] for tag, place in places.items()}
        t, flat = self.t, [self.t.ssa(tag)]
        for place, host in form.hosts.items():
            if place in payloads:
                shared = t.emit(elementwise.cast, t.ssa(payloads[place]), dtype=form.options[host].type.dtype)
                if host in payloads:
                    shared = t.emit(
                        elementwise.where, t.ssa(t.equals(tag, place)), shared, t.ssa(payloads[host])
                    )
                payloads[host] = v.Array(shared)
        for place, option in form.with_holes.items():
            flat += self.flatten(payloads[place], option) if place in payloads else self.filler(option)
        return flat

    def _flatten_either(self, choice: v.Choice, form: Form) -> list[ir.Value]:
        """Flatten each option in a branch of its own."""
        t, (tag, *others) = self.t, choice.options
        if not others:
            return self.flatten(choice.options[tag], form)
        condition, parent, drafts = t.ssa(t.equals(choice.tag, tag)), t.emitter.block, []
        for value in (choice.options[tag], v.Choice(choice.tag, {x: choice.options[x] for x in others})):
            drafts.append(t.emitter.open_block())
            with t.emitter.location():
                drafts[-1].end(self.flatten(value, form))
            t.emitter.move_to(parent)
        with ir.InsertionPoint(parent), t.emitter.location():
            return assemble("scf.if", [condition], [*map(types.to_mlir, hole_types(form))], *drafts)

    def filler(self, form: Form) -> list[ir.Value]:
        return [self.t.emit(arrays.undefined, type=type_) for type_ in hole_types(form)]

    def fill(self, form: Form, given: Iterator[ir.Value]) -> Any:
        match form:
            case Same():
                return form.value
            case Outside():
                return self.t.inputs.resolved(form.origin)
            case Hole():
                return form.kind(next(given), form.hints, form.tensor_info)
            case Reference():
                return v.on_heap(form.shape, next(given))
            case Parts():
                return v.with_parts(form.model, [self.fill(part, given) for part in form.parts])
            case OneOf():
                tag = v.Number(next(given), form.hints)
                options = {
                    place: self.merger.resolved(self.fill(option, given))
                    for place, option in form.with_holes.items()
                }
                for place, host in form.hosts.items():
                    number = self.t.emit(python_numbers.item, options[host].value)
                    options[place] = self.fill(form.options[place], iter([number]))
                return v.Choice(tag, dict(sorted(options.items())))
        serial = v.Number(next(given)) if form.has_serial else None
        made = self.t.new_object(form.kind, self.fill(form.contents, given), serial)
        made.copied, made.site, made.hints = self.merger.shares(form.kind), form.site, self.merger.hints
        return made
