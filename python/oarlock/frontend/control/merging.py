"""Merging: finds the form that is common to the values that different paths give one variable."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from oarlock.frontend.integers import forms as wide
from oarlock.frontend.limits import FEW_OBJECTS, MAX_NESTING, MAX_OPTIONS, MAX_PROBES, MOST_TUPLE_LENGTHS
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import (
    Form,
    Fresh,
    Hole,
    OneOf,
    Outside,
    Parts,
    Reference,
    Same,
    column_types,
    depth_of,
    holds_objects,
    hole_types,
    is_same_form,
    list_site,
)
from oarlock.frontend.model.hints import GrowList, GrowText, Hints, NumberErrors, ShareObjects
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.restarts import Restart
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings.forms import is_string_form, with_text_as_strings
from oarlock.runtime.signatures import Source
from oarlock_dialect import types
from oarlock_dialect.schema import Unsupported

ALWAYS = -1
"""As `since`: nothing that is known only at run time may stay in the form."""


class Merger:
    """Makes and unites forms for blocks opened at the time `since`.

    With `copies`, objects born in the block lose their identity, which they must in order to reach
    the next iteration of a loop or to sit in a run-time list.
    """

    def __init__(self, t: Tracer, since: int, copies: bool = False, hints: Hints = frozenset()) -> None:
        self.t, self.since, self.copies, self.hints = t, since, copies, hints
        self.site = t.site() if copies else None

    def shares(self, kind: type) -> bool:
        """Whether several copies may be made of one object of this class. None can then be changed."""
        return self.since == ALWAYS or self.t.hints.wants(ShareObjects(self.site, kind))

    def resolved(self, value: Any) -> Any:
        value = (self.t.inputs.resolved if self.since == ALWAYS else self.t.inputs.merged)(value)
        return v.encoded(value) if type(value) in v.ENCODED_TYPES else value

    def describe(self, value: Any) -> Form:
        if self.copies and isinstance(value, v.Compound | v.Choice | tuple):
            keep_errors(self.t, value)
        if self.since == ALWAYS:
            return self._as_item(self.t.inputs.resolved(value))
        if isinstance(value, v.Runtime):
            return Same(value) if value.born < self.since else self._opened(value)
        if self._is_copied(value):
            return self._opened(value)
        inner = (
            x for x in v.contained(value) if isinstance(x, v.Runtime) or self._is_copied(x) or v.is_on_heap(x)
        )
        return self._opened(value) if any(part.born >= self.since for part in inner) else Same(value)

    def _as_item(self, value: Any) -> Form:
        if isinstance(value, v.Text):  # The interpreter would take far longer to format each item.
            self.t.hints.turn_heap_on()
        if isinstance(value, v.Object | v.Function | v.Opaque) and (
            origin := self.t.inputs.origins.get(value)
        ):
            return Outside(origin.source, origin)
        if isinstance(value, v.Iteration) or (isinstance(value, v.Function) and not value.key.source):
            self.t.hints.restart_with(self.t.loops.hints)
            raise Unsupported(
                f"this {v.python_type(value).__name__} cannot be kept in a list whose length is known only at run time",
                "keep the values that it is made from",
            )
        return self._opened(value)

    def _is_copied(self, value: Any) -> bool:
        return self.copies and isinstance(value, v.Object) and value.born >= self.since

    def _opened(self, value: Any) -> Form:
        """A form for `value` and for others of its type."""
        value = self.resolved(value)
        if isinstance(value, v.Runtime):
            return Hole(type(value), value.type, value.tensor_info, value.hints | self.hints)
        if wide.is_wide(value):
            return wide.opened(value, self.hints)
        if type(value) in types.PYTHON_NUMBERS and not v.is_long_integer(value):
            return Hole(v.Number, types.PYTHON_NUMBERS[type(value)], hints=self.hints)
        if isinstance(value, np.generic) and value.dtype in types.ELEMENT_NAMES:
            return Hole(v.Array, types.Array((), value.dtype), hints=self.hints)
        if isinstance(value, v.Choice):
            return self._one_of(map(self.describe, value.options.values()), value.tag.hints | self.hints)
        if isinstance(value, v.Compound | tuple | slice):
            return Parts(value, tuple(map(self.describe, v.parts_of(value))))
        if self._is_copied(value) and self._belongs_on_heap(value):
            self.t.move_to_heap(value)
        if v.is_on_heap(value):
            return Reference(value.shape)
        if self._is_copied(value):
            if isinstance(value, v.Attributes):
                self.t.hints.restart_with(self.t.loops.hints | self.hints)
                raise Unsupported(
                    "the `__dict__` of an instance cannot be kept in a list of run-time length, or from one "
                    "iteration of a loop to the next",
                    "keep the instance, and take its `__dict__` where it is needed",
                )
            return Fresh(value.kind, self.describe(self.t.read(value)), value.site, bool(value.serial))
        return Same(value)

    def _belongs_on_heap(self, box: v.Object) -> bool:
        """Without the heap, each link of a list or a tree would be a form inside the last."""
        if box.is_on_heap or box.made_at is None:
            return False
        heap = self.t.hints.heap
        return heap.is_on or (heap.is_available and _leads_to_its_like(self.t, box))

    def _open(self, form: Form) -> Form:
        return self._opened(form.value) if isinstance(form, Same) else form

    def category(self, form: Form) -> Any:
        """Forms of one category unite without a tag."""
        match form := self._open(form):
            case Hole(type=types.Array() as array):
                return array.dtype, array.rank, array.ref, form.tensor_info.tensor
            case Hole():
                return form.type
            case Parts(model=v.Wide()):
                return types.PY_INT
            case Parts(model=v.Items() | v.Growing()):
                return list
            case Parts(model=v.Method()):  # A function must stay with the instances of its own class.
                return v.Method, *map(self.category, form.parts)
            case Parts(model=v.Encoded() as model):
                return model.key, model.rank
            case Parts(model=v.Text(key="method", parts=(name, *_))):  # A template must spell the name out.
                return v.Text, name
            case Parts(model=v.Entries(key=keys)):
                return v.Entries, v.Exactly(keys)
            case Parts():
                return type(form.model), getattr(form.model, "key", None), len(form.parts)
            case Fresh():
                return Fresh, form.kind
            case Outside():
                return form.source
            case Reference():
                return Reference, form.shape.kind
        assert isinstance(form, Same)
        if isinstance(form.value, int | str | bytes):
            return type(form.value), form.value
        return v.Exactly(form.value) if isinstance(form.value, range | np.dtype) else id(form.value)

    def _one_of(self, forms: Any, hints: Hints = frozenset()) -> Form:
        options: dict[Hashable, Form] = {}
        for form in with_text_as_strings(forms, hints):
            category = self.category(form)
            options[category] = self.unite(options[category], form) if category in options else form
        if len(options) == 1 and is_string_form(only := next(iter(options.values()))):
            return self._open(only)
        self._limit_objects(options.values())
        self._limit_tuples(options.values())
        if len(options) > MAX_PROBES and any(map(_is_probed, options.values())):
            self.t.hints.apply(NumberErrors())
        if len(options) > MAX_OPTIONS:
            if self.t.loops.enclosing and any(
                isinstance(getattr(x, "value", None), str) for x in options.values()
            ):
                self.t.hints.turn_heap_on()
                self.t.hints.apply(GrowText(self.t.loops.enclosing[-1].site))
            raise Unsupported(
                f"a value here can be any of more than {MAX_OPTIONS} different strings, objects or types",
                "keep a number that says which it is",
            )
        places, hosts = [*options], {}
        for number in types.PYTHON_NUMBERS.values() if self.since != ALWAYS else ():
            is_plain = number in options and not wide.is_wide_form(self._open(options[number]))
            if is_plain and isinstance(options.get(scalar := (number.dtype, 0, False, False)), Hole):
                options[number] = self._open(options[number])
                hosts[places.index(number)] = places.index(scalar)
        return OneOf(tuple(options.values()), hints, hosts)

    def _limit_tuples(self, options: Iterable[Form]) -> None:
        """A tuple that grows or shrinks in a loop or a recursion would gain an option for each length."""
        held = [getattr(x, "model", getattr(x, "value", None)) for x in options]
        if self.copies and len(tuples := [x for x in held if type(x) is tuple]) > MOST_TUPLE_LENGTHS:
            derived, longest = self.t.calls.derived_tuples, max(map(len, tuples))
            hints = {derived[id(x)][1] for x in tuples if id(x) in derived} - self.t.hints.applied
            # One that has been through a branch is another object by now.
            hints = (
                hints or {hint for x, hint in derived.values() if len(x) == longest} - self.t.hints.applied
            )
            if hints and self.t.hints.heap.is_available:
                self.t.hints.heap.forget_shapes()
                self.t.hints.apply_with_heap(*hints)

    def _limit_objects(self, options: Iterable[Form]) -> None:
        """A loop that moves from one instance to the next would gain an option for each."""
        if self.copies and self.t.hints.heap.is_available:
            boxes = [x.value for x in options if isinstance(x, Same) and isinstance(x.value, v.Object)]
            for box in boxes:
                if sum(x.kind is box.kind for x in boxes) > FEW_OBJECTS:
                    self.t.move_to_heap(box)
                    raise Restart

    def unite(self, a: Form, b: Form) -> Form:
        if isinstance(a, Same) and a == b:
            return a
        for form in (a, b):
            if isinstance(form, Same) and form.value is v.DEAD:
                return form
        opened = self._open(a), self._open(b)
        if OneOf in map(type, opened) or self.category(opened[0]) != self.category(opened[1]):
            pairs = zip((a, b), opened, strict=True)
            options = [
                option for form, x in pairs for option in (x.options if isinstance(x, OneOf) else [form])
            ]
            hints = self.hints.union(*(x.hints for x in opened if isinstance(x, OneOf)))
            return self._one_of(options, hints)
        if any(map(wide.is_wide_form, opened)):
            return wide.united(a, b, self.hints)
        match opened:
            case Hole() as first, Hole() as second:
                return _common_hole(first, second)
            case Reference() as first, Reference() as second:
                self.t.unify(first.shape, second.shape)
                return first
            case Fresh() as first, Fresh() as second:
                return replace(first, contents=self.unite(first.contents, second.contents))
            case Parts() as first, Parts() as second:
                if v.Growing in (type(first.model), type(second.model)) or len(first.parts) != len(
                    second.parts
                ):
                    return self.growing(first, second)
                return Parts(first.model, tuple(map(self.unite, first.parts, second.parts)))
        return a

    def growing(self, *lists: Parts) -> Parts:
        """The form of a run-time list that can hold the items of all `lists`."""
        general, site = item_merger(self.t), list_site(lists[0].model)
        item = self.t.hints.item_forms.get(site)
        item = item and general.generalised(item)
        for given in lists:
            forms = (
                [general.generalised(given.model.key[1])]
                if isinstance(given.model, v.Growing)
                else map(general.generalised, given.parts)
            )
            for form in forms:
                item = form if item is None else general.unite(item, form)
        assert item is not None
        _prefer_heap(self.t, site, item)
        for given in lists:
            if isinstance(given.model, v.Growing) and not is_same_form(given.model.key[1], item):
                widen_items(self.t, list_site(given.model), item)
        hints = self.hints.union(
            *(part.hints for given in lists for part in given.parts if isinstance(part, Hole))
        )
        return _list_form(site, item, hints)

    def generalised(self, form: Form) -> Form:
        """`form`, with a hole for every number and array in it."""
        match form:
            case Same():
                return self.describe(form.value)
            case Parts(model=v.Growing(key=(site, item))):  # Its items may have widened since it was noted.
                latest = self.t.hints.item_forms.get(site, item)
                return _list_form(site, self.unite(self.generalised(item), self.generalised(latest)))
            case Parts() if not wide.is_wide_form(form):
                return Parts(form.model, tuple(map(self.generalised, form.parts)))
            case OneOf():
                return self._one_of(map(self.generalised, form.options))
            case Fresh():
                return replace(form, contents=self.generalised(form.contents))
        return form


def _leads_to_its_like(t: Tracer, box: v.Object) -> bool:
    """Whether an instance holds another of its class, or a container one that was made at the same site."""
    found = [box]
    for outer in found:
        for inner in v.contained(t.path.state.get(outer)):
            if isinstance(inner, v.Object) and inner.source is None:
                is_instance = box.kind not in (list, dict) and not is_stand_in(box.kind)
                if inner.kind is box.kind and (is_instance or inner.made_at == box.made_at):
                    return True
                found += [inner] * (inner not in found)
    return False


def _prefer_heap(t: Tracer, site: Hashable, item: Form) -> None:
    """Columns suit flat items. They also suit what is only added to an outside list, which can then stay in place."""
    sources = [x for x in v.contained(site) if isinstance(x, Source)]
    if holds_objects(item) and not sources:
        t.hints.turn_heap_on()
    if types.HANDLE in hole_types(item):
        for source in sources:
            t.hints.take_onto_heap(source)
        raise Unsupported("this sequence cannot hold data of run-time size", "make a list of it first")


def keep_errors(t: Tracer, value: Any) -> None:
    """The caught exceptions in `value` must outlast the next that the same ops raise."""
    if any(isinstance(x, v.Raised) and x.key[2] and not x.parts[0] for x in v.contained(value)):
        t.hints.apply(NumberErrors())


def _is_probed(form: Form) -> bool:
    held = form.value if isinstance(form, Same) else getattr(form, "model", None)
    return isinstance(held, v.Raised) and bool(held.key[2])


def _common_hole(a: Hole, b: Hole) -> Hole:
    common = a.type
    if isinstance(common, types.Array):
        common = common.with_shape(
            x if x == y else None for x, y in zip(a.type.shape, b.type.shape, strict=True)
        )
    return Hole(
        a.kind,
        common,
        a.tensor_info
        if a.tensor_info == b.tensor_info
        else v.TensorInfo.combined(a.tensor_info, b.tensor_info),
        a.hints | b.hints,
    )


def is_kept_on_heap(t: Tracer, box: v.Box, *contents: Any) -> bool:
    """Whether paths that give a box these contents need not merge them. A list whose length differs is moved."""
    if t.hints.heap.is_on and isinstance(box, v.Object) and box.kind is list and not box.is_on_heap:
        if len({len(x.parts) for x in contents if isinstance(x, v.Items)}) > 1:
            t.move_to_heap(box, *contents)
    return box.is_on_heap and isinstance(box, v.Object)


def item_merger(t: Tracer) -> Merger:
    return Merger(t, ALWAYS, copies=True)


def _list_form(site: Hashable, item: Form, hints: Hints = frozenset()) -> Parts:
    holes = tuple(Hole(v.Runtime, column, hints=hints) for column in column_types(item))
    return Parts(v.Growing((site, item), ()), holes)


def grow_from_start(t: Tracer, items: v.Items, later: v.Compound) -> None:
    """Trace again with a run-time list in place of `items`, wide enough for what it `later` holds."""
    lists = [Parts(held, tuple(map(Same, held.parts))) for held in (items, later)]
    t.hints.note_item_form(items.key, item_merger(t).growing(*lists).model.key[1])
    t.hints.apply(GrowList(items.key))


def widen_items(t: Tracer, site: Hashable, form: Form) -> NoReturn:
    """Trace again, with items of this form in the lists that are made at `site`."""
    _prefer_heap(t, site, form)
    if depth_of(form) > MAX_NESTING // 2:
        t.hints.allow_tuple_trees()
    if depth_of(form) > MAX_NESTING:
        t.hints.restart_with(t.loops.hints)
        raise Unsupported(
            "the items of this list are nested more deeply on each iteration, as the nodes of a tree are",
            "keep the nodes in a flat list, and link them by position",
        )
    t.hints.note_item_form(site, form)
    raise Restart
