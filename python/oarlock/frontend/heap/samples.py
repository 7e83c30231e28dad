"""Widens shapes for the outside objects that a call is given. Only the attributes that the program touches count.

It looks at a bounded number of objects. The entry tests them all, and a call with one that does not fit is traced again.
"""

from __future__ import annotations

import collections
import enum
import functools
import itertools
import types
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.frontend.heap import slots
from oarlock.frontend.integers import forms as wide
from oarlock.frontend.limits import MANY_PARTS, MAX_INLINE_DEPTH, MOST_TUPLE_LENGTHS, SMALL_LIST
from oarlock.frontend.model import admission, table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.admission import Model
from oarlock.frontend.model.bounds import WIDEST, Bounds
from oarlock.frontend.model.forms import Form, Hole, Parts, Reference, Same, shapes_in
from oarlock.frontend.model.hints import HashDict
from oarlock.frontend.model.shapes import ITEM, Namespace, Shape, common_prefix
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings.forms import any_string
from oarlock.runtime.storage import ABSENT, CELL, ENTRIES, peek, slots_of, stored_attributes
from oarlock_dialect import types as oar
from oarlock_dialect.schema import Unsupported

ITEMS_PER_SAMPLE = 64
"""The types of items are quick to read, so that many more are looked at."""

DEEPEST_LISTS = 8
"""Lists that lie deeper than this inside others share one shape."""

_WHOLE = "<whole>"


def kind_on_heap(target: Any) -> type | None:
    """The class under which the heap holds such a mutable object, or a tuple of open length, if it can."""
    kind = type(target)
    if kind is list:
        return list
    if (stand_in := table.STAND_INS.get(kind)) is not None:
        stand_in = getattr(stand_in, "__on_heap__", stand_in)
        return stand_in if hasattr(stand_in, "__stored__") else None
    return kind if admission.model_of(target) is Model.ENTRIES else None


def has_fields(keys: Collection[Any]) -> bool:
    """Whether a dict with these keys may be a record."""
    return 0 < len(keys) <= MANY_PARTS and all(type(key) is str for key in keys)


def add(t: Tracer, shape: Shape, targets: Iterable[Any]) -> None:
    heap = t.hints.heap
    if not (shape := shape.root).is_from_outside:
        shape.is_from_outside = True
        heap.note_widened(shape)
    for target in targets:
        if (known := heap.shape_of.get(id(target))) is not None:
            if known.kind is not shape.kind:
                slots.use_hash_tables(t, known if known.kind is dict else shape)
            slots.unify(t, shape, known)
        elif len((root := shape.root).samples) < heap.most_samples:
            heap.shape_of[id(target)] = root
            root.samples.append(target)


def catch_up(t: Tracer, shape: Shape, key: Hashable) -> None:
    """Widen a slot for the samples that it has not seen. That may find more, as in a linked list."""
    while (root := shape.root).sampled.get(key, 0) < len(root.samples):
        new = root.samples[root.sampled.get(key, 0) :]
        root.sampled[key] = len(root.samples)
        if key is ITEM:
            values = [*itertools.islice(itertools.chain(*new), ITEMS_PER_SAMPLE * t.hints.heap.most_samples)]
        else:
            values = [_stored(root.kind, x, key) for x in new]
        if key is not ITEM and any(x is ABSENT for x in values):
            values = [x for x in values if x is not ABSENT]
            _note_absent(t, root, key)
        slots.widen(t, root, key, None)
        for form in _forms_of(t, values, (root.places[0], root.kind, key), _depth_of(t, root)):
            slots.widen(t, root, key, form)


def catch_up_from(t: Tracer, shapes: Iterable[Shape]) -> None:
    """For all the slots that `shapes` lead to, which the entry must fill whether or not this trace reads them."""
    starts, seen = list(shapes), -1
    while seen < len(t.hints.heap.shape_of):
        seen, found = len(t.hints.heap.shape_of), list(starts)
        for shape in found:
            catch_up_whole(t, shape)
            for key in _filled_slots(shape.root):
                catch_up(t, shape, key)
                inner = shapes_in(shape.root.slots.get(key))
                found += [x.root for x in inner if x.root not in found]


def catch_up_whole(t: Tracer, shape: Shape) -> None:
    """If the shape `is_whole`, give it a slot for each attribute of its samples, and the order that they share."""
    while (root := shape.root).is_whole and root.sampled.get(_WHOLE, 0) < len(root.samples):
        orders = dict.fromkeys((*stored_attributes(x),) for x in root.samples[root.sampled.get(_WHOLE, 0) :])
        root.sampled[_WHOLE] = len(root.samples)
        shared = functools.reduce(
            common_prefix, orders, next(iter(orders)) if root.order is None else root.order
        )
        if shared != root.order:
            t.hints.heap.note_widened(root)
        root.order, root.is_sealed = shared, True
        for name in dict.fromkeys(itertools.chain(*orders, slots_of(root.kind))):
            catch_up(t, shape, name)


def _filled_slots(shape: Shape) -> list[Hashable]:
    stored = getattr(shape.kind, "__stored__", None)
    own = [ITEM] if shape.kind is list else stored(shape.samples[0]) if stored and shape.samples else ()
    return list(dict.fromkeys([*own, *shape.slots]))


def _stored(kind: Any, target: Any, name: Any) -> Any:
    if kind in (dict, Namespace, types.CellType):
        return (CELL if kind is types.CellType else ENTRIES).get(target, name)
    if is_stand_in(kind):
        return kind.__stored__(target).get(name, ABSENT)
    return peek(target, name)


def _note_absent(t: Tracer, shape: Shape, name: Hashable) -> None:
    if name not in shape.absent:
        shape.absent.add(name)
        slots.cut_order_at_absent(shape)
        t.hints.heap.note_widened(shape)


def _depth_of(t: Tracer, shape: Shape) -> int:
    return t.hints.heap.lasting((_depth_of, shape), 0)


def _forms_of(t: Tracer, values: Sequence[Any], place: Hashable, depth: int) -> list[Form]:
    """`place` names where the values are, the same in each trace."""
    kinds = dict.fromkeys(map(type, values))
    groups: Mapping[type, Sequence[Any]] = {
        kind: values if len(kinds) == 1 else [x for x in values if type(x) is kind] for kind in kinds
    }
    return [form for group in groups.values() for form in _forms_of_one_type(t, group, place, depth)]


def _forms_of_one_type(t: Tracer, values: Sequence[Any], place: Hashable, depth: int) -> list[Form]:
    first, few = values[0], values[: t.hints.heap.most_samples]
    kind, model = type(first), admission.model_of(first)
    if kind in oar.PYTHON_NUMBERS:
        if kind is int and any(map(v.is_long_integer, (min(values), max(values)))):
            if not WIDEST.holds(bounds := Bounds(min(values), max(values))):
                raise _cannot_hold(f"int of more than {64 * WIDEST.words} bits")
            return [wide.form_for(bounds)]
        return [Hole(v.Number, oar.PYTHON_NUMBERS[kind])]
    if model is Model.NUMBER:
        return [Hole(v.Array, oar.Array((), first.dtype))]
    if kind in (str, bytes):
        return [any_string(kind)]
    if kind is np.ndarray:
        return [_form_of_array(x) for x in {(x.dtype, x.shape): x for x in few}.values()]
    if issubclass(kind, tuple) and model is Model.STRUCTURE:
        lengths = {*map(len, few)}
        is_open = len(lengths) > MOST_TUPLE_LENGTHS or max(lengths) > SMALL_LIST or depth >= MAX_INLINE_DEPTH
        if t.hints.heap.has_tuple_trees and tuple in map(type, itertools.chain(*few)):
            is_open, place = True, None
        if kind is not tuple or not is_open:
            t.inputs.note_class(kind)
            return [
                _form_of_tuples(t, [x for x in few if len(x) == n], place, depth) for n in sorted(lengths)
            ]
    if (stored_as := kind_on_heap(first)) is not None:
        return [Reference(_shape_for(t, stored_as, few, place, depth))]
    distinct = {id(x): x for x in few}.values()
    if all(admission.model_of(x) is Model.FUNCTION for x in distinct):
        return [*map(slots.outside_function, distinct)]
    if all(admission.model_of(x) in (Model.VALUE, Model.SINGLETON) for x in distinct):
        is_plain = issubclass(kind, enum.Enum | str | bytes | type | types.NoneType) or callable(first)
        if is_plain:
            return [Same(x) for x in distinct]
    raise _cannot_hold(kind.__name__)


def _cannot_hold(what: str) -> Unsupported:
    return Unsupported(
        f"data of run-time size cannot hold this {what} in compiled code",
        "keep it apart from the data, and refer to it by a number",
    )


def _form_of_array(array: np.ndarray) -> Hole:
    if array.dtype not in oar.ELEMENT_NAMES or not array.flags.aligned:
        raise _cannot_hold(f"array of {array.dtype}" if array.flags.aligned else "unaligned array")
    return Hole(v.Array, oar.Array(array.shape, array.dtype, ref=True))


def _form_of_tuples(t: Tracer, tuples: Sequence[Any], place: Hashable, depth: int) -> Parts:
    """For those of one type and length."""
    if depth > MAX_INLINE_DEPTH:
        raise _cannot_hold("tree of named tuples")
    merger, parts = slots.SlotMerger(t), collections.deque[Form]()
    for position, column in enumerate(zip(*tuples, strict=True)):
        form, *others = _forms_of(t, column, (place, position), depth + 1)
        for other in others:
            form = merger.unite(form, other)
        parts.append(form)
    return Parts(tuple.__new__(type(tuples[0]), [None] * len(parts)), tuple(parts))


def _shape_for(t: Tracer, kind: type, targets: Sequence[Any], place: Hashable, depth: int) -> Shape:
    """The instances of a user's class have one shape wherever they are, so that a tree of them needs no more."""
    heap, is_users = t.hints.heap, kind is not list and not is_stand_in(kind)
    place = None if is_users or depth >= DEEPEST_LISTS else place
    if kind is table.STAND_INS[dict] and not t.hints.wants(HashDict(place)) and all(map(has_fields, targets)):
        kind = dict
    shape = heap.shape_at(place, kind)
    heap.lasting((_depth_of, shape), 0 if is_users else depth + 1)
    t.inputs.note_class(kind)
    add(t, shape, targets)
    return shape


def shape_for_input(t: Tracer, place: Hashable, target: Any, kind: type) -> Shape:
    return _shape_for(t, kind, [target], place, -1).root
