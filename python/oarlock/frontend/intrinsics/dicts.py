"""The core of dicts, whose keys are constants. `library.standard.mappings` builds the rest on it."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.boundary import dict_edits, entry_values, outside_lists
from oarlock.frontend.control import flow, lookup_tables
from oarlock.frontend.heap import placement, slots
from oarlock.frontend.intrinsics.sequences import select
from oarlock.frontend.limits import FEW_OBJECTS, SMALL_LIST
from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import HashDict
from oarlock.frontend.model.table import STAND_INS, intrinsic, primitive
from oarlock.frontend.objects import classes, instances, text_calls
from oarlock.frontend.objects.classes import MISSING
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.signatures import Source
from oarlock_dialect.schema import Unsupported


def _is_numeric(key: Any) -> bool:
    """Whether all that is unknown about `key` is text, or numbers such as the tags of choices."""
    return all(
        isinstance(part, tuple | v.Choice | v.Wide | v.String)
        or v.is_constant(part)
        or (isinstance(part, v.Runtime) and not part.type.shape and not getattr(part.type, "ref", False))
        for part in v.contained(key)
    )


def _known_key(t: Tracer, key: Any, box: v.Object) -> Any:
    if isinstance(key, v.Array | v.Object | slice) and v.public_type(key).__hash__ is None:
        t.throw(TypeError(f"unhashable type: '{v.public_type(key).__name__}'"))
    if not v.is_constant(key):
        t.unroll_for(key)
        if box.is_on_heap:
            slots.use_hash_tables(t, box.shape)
        text_calls.prepare_key(t, key)
        if box.site is not None and not _is_unreadable(key):
            t.hints.apply_with_heap(HashDict(box.site))
        if box.source is not None and t.hints.heap.is_available:
            t.move_to_heap(box)
        t.refuse_unknown(
            key,
            "this key depends on the data, so it must be made of numbers, and the dict made in compiled code",
            "make a new dict in compiled code and return it, for the caller to merge into its own",
        )
    if admission.compares_itself(key):
        raise Unsupported(
            f"compiled code cannot run the `__eq__` or `__hash__` of this {type(key).__name__} key"
        )
    return key


def _place_in_table(t: Tracer, box: v.Object, key: Any) -> Any:
    """The position of an integer among many keys that are integers close together, or -1. Otherwise `None`."""
    keys = t.read(box).key
    if isinstance(key, v.String):
        t.outside.note_keys(box)
        return text_calls.place_among(t, key, keys)
    if len(keys) <= SMALL_LIST or {*map(type, keys)} != {int} or v.python_type(key) not in (int, np.int64):
        return None
    low, high = min(keys), max(keys)
    if high - low > 16 * len(keys) or max(-low, high) > 2**32:
        return None
    t.outside.note_keys(box)
    places = {each: place for place, each in enumerate(keys)}
    table = [places.get(each, -1) for each in range(low - 1, high + 2)]
    if isinstance(key, v.Wide):
        key = t.call(min, t.call(max, key, low - 1), high + 1)
    offset = t.call(operator.sub, t.call(int, t.call(np.clip, key, low - 1, high + 1)), low - 1)
    return lookup_tables.entry(t, table, offset)


def _look_up(
    t: Tracer, box: v.Object, key: Any, found: Any, missing: flow.Body, needs_value: bool = True
) -> Any:
    """`found(get)`, where `get()` gives the value, or `missing()`. A run-time key is compared with each in turn."""
    if outside_lists.is_in_place(box):
        return dict_edits.look_up(t, box, key, found, missing, needs_value)
    dict_edits.prefer_in_place(t, box, key)
    if not v.is_constant(key) and box.source is not None and entry_values.of(t, key) is None:
        if any(isinstance(x, np.ndarray) for x in getattr(t.outside.target_of(box), "values", tuple)()):
            t.unroll_for(key)  # A model's weights keep their sizes, and are saved as its parameters.
        placement.prefer(t, box)
    if not v.is_constant(key) and _is_numeric(key) and not box.is_on_heap:
        t.unroll_for(key)
        if (place := _place_in_table(t, box, key)) is not None:
            values = t.read(box).parts
            return flow.branch(
                t,
                t.call(operator.ge, place, 0),
                lambda: found(lambda: classes.held_in(t, select(t, values, place))),
                missing,
            )

        if len(t.read(box).key) > SMALL_LIST and any(isinstance(x, v.String) for x in v.contained(key)):
            _known_key(t, key, box)  # It becomes a hash table.

        def search(remaining: list[tuple[Any, Any]]) -> Any:
            if not remaining:
                return missing()
            (candidate, value), *rest = remaining
            return flow.branch(
                t,
                t.truth(t.call(operator.eq, key, candidate)),
                lambda: found(lambda: value),
                lambda: search(rest),
            )

        return search(list(zip(_keys(t, box), classes.entries(t, box).values(), strict=True)))
    value = classes.entry(t, box, _known_key(t, key, box))
    if not isinstance(value, v.Choice) or all(x is not MISSING for x in value.options.values()):
        return missing() if value is MISSING else found(lambda: value)
    absent = next(tag for tag, option in value.options.items() if option is MISSING)
    return flow.branch(
        t, flow.is_option(t, value, absent), missing, lambda: found(lambda: flow.narrowed(t, value))
    )


@intrinsic(dict.__getitem__)
def _get_item(t: Tracer, box: v.Object, key: Any) -> Any:
    return _look_up(t, box, key, operator.call, lambda: t.throw(t.call(KeyError, key)))


@intrinsic(dict.get)
def _get(t: Tracer, box: v.Object, key: Any, default: Any = None) -> Any:
    return _look_up(t, box, key, operator.call, lambda: default)


@intrinsic(dict.__contains__)
def _contains(t: Tracer, box: v.Object, key: Any) -> Any:
    return _look_up(t, box, key, lambda get: True, lambda: False, needs_value=False)


@intrinsic(dict.__setitem__, keeps_choices=True)
def _set_item(t: Tracer, box: v.Object, key: Any, value: Any) -> None:
    if isinstance(key, v.Choice):
        return flow.split(t, key, lambda option: _set_item(t, box, option, value))
    if outside_lists.is_in_place(box):
        return dict_edits.store(t, box, key, value)
    dict_edits.prefer_in_place(t, box, key, is_store=True)
    if _goes_on_as_table(t, box, key):
        return t.call(operator.setitem, box, key, value)
    classes.set_entry(t, box, _known_key(t, key, box), value)


def _goes_on_as_table(t: Tracer, box: v.Object, key: Any) -> bool:
    """The next trace will make the dict a hash table. This one goes on as if it had, so that each dict costs none."""
    heap = t.hints.heap
    if not heap.is_on or box.site is None or box.is_on_heap or v.is_constant(key) or _is_unreadable(key):
        return False
    t.unroll_for(key)
    entries, kind = classes.entries(t, box), STAND_INS[dict]
    t.hints.apply_next_time(HashDict(box.site))
    heap.sites.add((t.site(), kind))
    made = instances.instantiate(t, kind, (), {})
    t.unify(heap.shape_at(box.site, kind), made.shape)
    for pair in entries.items():
        t.call(operator.setitem, made, *pair)
    t.seal(made)
    box.kind = kind
    placement.pretend_moved(t, box, made.shape)
    return True


def _is_unreadable(key: Any) -> bool:
    return any(isinstance(x, v.Text | v.Opaque) for x in v.contained(key))


@intrinsic(dict.__delitem__)
def _delete_item(t: Tracer, box: v.Object, key: Any) -> None:
    if outside_lists.is_in_place(box):
        flow.when(t, t.call(operator.not_, _contains(t, box, key)), lambda: t.throw(t.call(KeyError, key)))
        return dict_edits.store(t, box, key, MISSING)
    dict_edits.prefer_in_place(t, box, key, is_store=True)
    _get_item(t, box, key := _known_key(t, key, box))
    classes.set_entry(t, box, key, MISSING)


@intrinsic(dict.__len__)
def _length(t: Tracer, box: v.Object) -> Any:
    if outside_lists.is_in_place(box):
        return dict_edits.length(t, box)
    if (
        box.source and t.frame.is_users and len(t.read(box).key) > SMALL_LIST
    ):  # No guard need look at its keys.
        outside_lists.leave_in_place(t, box.hints)
    t.outside.note_keys(box)
    return len(t.read(box).key)


@primitive
def key_at(t: Tracer, mapping: v.Object, position: Any) -> Any:
    if mapping.kind is not dict:
        return t.call(classes.special(t, mapping, "__item_at__"), position)
    _prefer_heap_for_loops(t, mapping)
    t.outside.note_keys(mapping)
    keys = t.read(mapping).key
    return (
        _admitted(mapping, keys[position])
        if type(position) is int
        else select(t, _keys(t, mapping), position)
    )


def _prefer_heap_for_loops(t: Tracer, mapping: v.Object) -> None:
    """A loop over an outside dict is unrolled, unless the dict is data: a long one, or one whose keys are no names."""
    if mapping.source is None or mapping.is_on_heap:
        return
    placement.prefer(t, mapping)
    target = t.outside.target_of(mapping)
    if (
        (t.hints.heap.is_on or t.hints.is_rolled)
        and len(target) > FEW_OBJECTS
        and str not in map(type, target)
    ):
        placement.prefer_outside(t, mapping.source, target, has_varied=True)


def _keys(t: Tracer, mapping: v.Object) -> list[Any]:
    return [_admitted(mapping, key) for key in t.read(mapping).key]


def _admitted(mapping: v.Object, key: Any) -> Any:
    """A key of an outside dict may be any object. The guard on the keys holds it to its identity."""
    if type(key) in (str, int) or admission.is_constant_key(key):
        return key
    if type(key) is tuple:
        return tuple(_admitted(mapping, part) for part in key)
    return v.Opaque(Source.root(key).spelt(f"a key of {mapping.name}"), key)


@primitive
def value_at(t: Tracer, mapping: v.Object, position: Any) -> Any:
    if mapping.kind is not dict:
        return t.call(classes.special(t, mapping, "__value_at__"), position)
    return classes.held_in(t, select(t, t.read(mapping).parts, position))


@primitive
def tally(t: Tracer) -> v.Object:
    """An empty dict that will most likely get run-time keys. With the heap in use, no trace need find that out."""
    if t.hints.heap.is_on:
        t.hints.assume(HashDict(t.site()))
    return instances.new_mapping(t)


@intrinsic(dict)
def _dict(t: Tracer, given: Any = (), /, **keywords: Any) -> v.Object:
    made = instances.new_mapping(t)
    t.call(dict.update, made, given, **keywords)
    return made
