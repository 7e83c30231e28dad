"""`copy.deepcopy` of objects on the heap. Each is copied shallowly, and then its parts are replaced by their copies."""

from __future__ import annotations

import collections
import copy
import enum
import functools
from collections.abc import Hashable
from typing import Any

import numpy as np

from oarlock.frontend.control import flow
from oarlock.frontend.heap import lists, records, samples, slots
from oarlock.frontend.library.primitives import for_each_type, refuse
from oarlock.frontend.library.standard.copy_hooks import require_plain_copy
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import shapes_in
from oarlock.frontend.model.shapes import Shape
from oarlock.frontend.model.table import primitive
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.restarts import Restart
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import heap

_IMMUTABLE: Any = (bool, int, float, complex, str, bytes, np.number, np.bool_, enum.Enum, type(None))


class _Copies:
    """For each shape, a list of the copies that have been made of its objects."""

    def __init__(self, made: dict[Shape, v.Object]) -> None:
        self.made = made


def deep_copy(t: Tracer, value: Any) -> Any:
    types = t.hints.heap
    samples.catch_up_from(t, shapes := [x.root for x in shapes_in(slots.SlotMerger(t).describe(value))])
    for shape in shapes:
        if shape.kind not in (list, dict) and not is_stand_in(shape.kind):
            records.require_whole(t, shape)
            samples.catch_up_from(t, [shape])
        inner = (x.root for form in types.note_used(shape).slots.values() for x in shapes_in(form))
        shapes += [x for x in dict.fromkeys(inner) if x not in shapes]
    made = {shape: lists.new(t, types.shape_at((t.site(), shape), list)) for shape in shapes}
    return t.call(_copy_of_all, value, _Copies(made))


def _copy_of_all(value: Any, copies: _Copies) -> Any:
    return _copy_of_any(value, copies, {})


def _copy_of_any(value: Any, copies: _Copies, places: dict[int, int]) -> Any:
    """`places` has, by the identity of each object that has been met, where its copy is in `copies`."""
    return for_each_type(lambda option: _copy_of(option, copies, places), value)


def _copy_of(value: Any, copies: _Copies, places: dict[int, int]) -> Any:
    if (made_so_far := _copies_like(value, copies)) is None:
        if isinstance(value, tuple):
            return _like(value, tuple([_copy_of_any(part, copies, places) for part in value]))
        return copy.copy(value)
    if _identity(value) in places:
        return made_so_far[places[_identity(value)]]
    if isinstance(value, tuple):
        return tuple([_copy_of_any(item, copies, places) for item in value])
    made = _with_same_keys(value)
    places[_identity(value)] = len(made_so_far)
    made_so_far.append(made)
    if isinstance(value, list | collections.deque):
        for position, item in enumerate(value):
            made[position] = _copy_of_any(item, copies, places)
    elif isinstance(value, dict):
        for key, item in value.items():
            made[key] = _copy_of_any(item, copies, places)
    elif not isinstance(value, set | frozenset):
        _replace_attributes(made, lambda item: _copy_of_any(item, copies, places))
    return made


def _with_same_keys(value: Any) -> Any:
    if isinstance(value, dict | set | frozenset):
        for key in value:
            for_each_type(_require_immutable, key)
    # A set is filled again from a list of its members, which decides its order.
    return type(value)(list(value)) if isinstance(value, set | frozenset) else copy.copy(value)


def _require_immutable(key: Any) -> None:
    if isinstance(key, tuple):
        for part in key:
            for_each_type(_require_immutable, part)
    elif not isinstance(key, _IMMUTABLE):
        refuse(f"a {type(key).__name__} that is a key cannot be deep-copied in compiled code")


@primitive
def _copies_like(t: Tracer, value: Any, copies: _Copies) -> v.Object | None:
    require_plain_copy(t, value, "__deepcopy__", "__copy__")
    if not v.is_on_heap(value):
        return None
    found = [made for shape, made in copies.made.items() if shape.root is value.shape.root]
    if not found:  # The shapes have widened since they were listed.
        raise Restart
    return found[0]


@primitive
def _identity(t: Tracer, box: v.Object) -> v.Number:
    return v.Number(t.emit(heap.identity, box.handle.value))


@primitive
def _like(t: Tracer, model: Any, parts: tuple[Any, ...]) -> Any:
    return v.with_parts(model, parts)


@primitive
def _replace_attributes(t: Tracer, instance: v.Object, copy_of: Any) -> None:
    def replace(name: Hashable, held: Any) -> None:
        if held is not v.UNBOUND:
            records.put(t, instance, name, t.call(copy_of, held))

    for name in [*t.hints.heap.note_used(instance.shape).slots]:
        flow.split(t, records.get(t, instance, name), functools.partial(replace, name))
