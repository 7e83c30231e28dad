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
from oarlock.frontend.evaluation.recursion import Workspace
from oarlock.frontend.heap import lists, records, samples, slots
from oarlock.frontend.library.primitives import for_each_type, refuse
from oarlock.frontend.library.standard.copy_hooks import require_plain_copy
from oarlock.frontend.model import values as v
from oarlock.frontend.model.forms import hole_types, shapes_in
from oarlock.frontend.model.shapes import Shape
from oarlock.frontend.model.table import primitive
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.restarts import Restart
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import heap

_IMMUTABLE: Any = (bool, int, float, complex, str, bytes, np.number, np.bool_, enum.Enum, type(None))


class _Copies(Workspace):
    """For each shape, and each dtype and rank of array, a list of the copies that have been made."""

    def __init__(
        self, made: dict[Shape, v.Object], arrays: dict[Hashable, tuple[v.Object, v.Object]]
    ) -> None:
        super().__init__()
        self.made, self.arrays = made, arrays
        """With each list of arrays goes a dict of their positions."""


def deep_copy(t: Tracer, value: Any) -> Any:
    types, outermost = t.hints.heap, slots.SlotMerger(t).describe(value)
    samples.catch_up_from(t, shapes := [x.root for x in shapes_in(outermost)])
    for shape in shapes:
        if shape.kind not in (list, dict) and not is_stand_in(shape.kind):
            records.require_whole(t, shape)
            samples.catch_up_from(t, [shape])
        inner = (x.root for form in types.note_used(shape).slots.values() for x in shapes_in(form))
        shapes += [x for x in dict.fromkeys(inner) if x not in shapes]
    forms = [outermost, *(form for shape in shapes for form in shape.root.slots.values() if form)]
    kinds = ((x.dtype, x.rank) for form in forms for x in hole_types(form) if getattr(x, "ref", False))

    def new_list(of: Hashable) -> v.Object:
        return lists.new(t, types.shape_at((t.site(), of), list))

    arrays: Any = {kind: (new_list(kind), t.call(_new_dict)) for kind in dict.fromkeys(kinds)}
    return t.call(_copy_of_all, value, _Copies({shape: new_list(shape) for shape in shapes}, arrays))


def _new_dict() -> dict[Any, int]:
    return {}


def _copy_of_all(value: Any, copies: _Copies) -> Any:
    return _copy_of_any(value, copies, {})


def _copy_of_any(value: Any, copies: _Copies, places: dict[int, int]) -> Any:
    """`places` has, by the identity of each object that has been met, where its copy is in `copies`."""
    return for_each_type(lambda option: _copy_of(option, copies, places), value)


def _copy_of(value: Any, copies: _Copies, places: dict[int, int]) -> Any:
    if (made_so_far := _copies_like(value, copies)) is None:
        if isinstance(value, tuple):
            return _like(value, tuple([_copy_of_any(part, copies, places) for part in value]))
        return _copy_of_array(value, copies) if isinstance(value, np.ndarray) else copy.copy(value)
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


def _copy_of_array(array: Any, copies: _Copies) -> Any:
    """Compiled code knows an array only by its buffer, and where its elements lie."""
    made, places = _arrays_like(array, copies)
    # NumPy's `strides` are not known for every array, so the second element along each axis stands for them.
    seconds = [_first_address(np.moveaxis(array, axis, 0)[1:]) for axis in range(array.ndim)]
    place = places.setdefault((_buffer_of(array), _first_address(array), *seconds, *array.shape), len(made))
    if place == len(made):
        made.append(copy.copy(array))
    return made[place]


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
def _arrays_like(t: Tracer, array: v.Array, copies: _Copies) -> tuple[v.Object, v.Object]:
    if (found := copies.arrays.get((array.dtype, array.rank))) is None:
        raise Restart
    return found


@primitive
def _first_address(t: Tracer, array: v.Array) -> v.Number:
    return v.Number(t.emit(heap.first_address, array.value))


@primitive
def _buffer_of(t: Tracer, array: v.Array) -> v.Number:
    return v.Number(t.emit(heap.buffer_identity, array.value))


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
