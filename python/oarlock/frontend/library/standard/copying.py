"""`copy.copy` and `copy.deepcopy`."""

from __future__ import annotations

import collections
import copy
import enum
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.frontend.control import flow
from oarlock.frontend.heap import placement, records
from oarlock.frontend.library.standard import copying_data
from oarlock.frontend.library.standard.copy_hooks import require_plain_copy
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import FindRepeats, Hint
from oarlock.frontend.model.table import intrinsic, primitive
from oarlock.frontend.objects import classes, identity
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported


@intrinsic(copy.copy)
def _copy(t: Tracer, x: Any) -> Any:
    kind = v.public_type(x)
    if isinstance(x, v.Array):
        return t.call(np.ndarray.copy, x, "K") if x.type.ref else x
    if issubclass(kind, list | dict | set | collections.deque) and isinstance(x, v.Object):
        return t.call(t.call(getattr, x, "copy"))
    if isinstance(x, v.Object | tuple | enum.Enum) and classes.defines(t, kind, "__copy__"):
        return t.call(classes.special(t, x, "__copy__"))
    require_plain_copy(t, x)
    if v.is_on_heap(x) and not is_stand_in(x.kind):
        return records.duplicate(t, x)
    if isinstance(x, v.Object):
        return classes.new_record(t, x.kind, classes.entries(t, x))
    return v.with_parts(x, x) if isinstance(x, tuple) and kind is not tuple else x


@intrinsic(copy.deepcopy)
def _deep_copy(t: Tracer, x: Any) -> Any:
    placement.prefer(t, x)
    if t.hints.heap.is_on and _leads_to_heap(t, x):
        return copying_data.deep_copy(t, x)
    hint = FindRepeats(t.site())
    seen = t.new_list() if t.hints.wants(hint) else None
    made = _DeepCopy(t, hint, seen)(x)
    if seen is not None:
        t.call(_require_no_repeats, seen)
    return made


def _leads_to_heap(t: Tracer, value: Any) -> bool:
    found = [part for part in v.contained(value) if isinstance(part, v.Object)]
    for box in found:
        if box.is_on_heap:
            return True
        inner = map(t.inputs.opened, v.contained(t.path.state.get(box, box.initial)))
        found += [
            x for part in inner for x in v.contained(part) if isinstance(x, v.Object) and x not in found
        ]
    return False


class _DeepCopy:
    """One call of `deepcopy`, which copies an object once however often it meets it.

    That can be done for objects that are known now. Those that the run picks are listed in `seen`, by number, and
    one that comes twice is an error.
    """

    def __init__(self, t: Tracer, hint: Hint, seen: v.Object | None) -> None:
        self.t, self.hint, self.seen = t, hint, seen
        self.copies: dict[Any, Any] = {}
        self.is_picked = False
        """Whether the value at hand is one of several, or an item of a run-time list."""

    def __call__(self, value: Any) -> Any:
        t = self.t
        value = classes.held_in(t, value)
        if isinstance(value, v.Array) and value.type.ref:
            return self._array(value)
        if isinstance(value, v.Encoded):
            return value if value.is_immutable else self._encoded(value)
        if isinstance(value, v.Choice):
            return flow.split(t, value, lambda option: self.picked(self, option))
        if not isinstance(value, v.Items | v.Entries):
            require_plain_copy(t, value, "__deepcopy__")
        if isinstance(value, v.Object):
            return self.copies.get(value) or self._object(value)
        is_container = isinstance(value, tuple | v.Items)
        return v.with_parts(value, map(self, v.parts_of(value))) if is_container else value

    def picked(self, copy_value: Callable[[Any], Any], value: Any) -> Any:
        """What is copied in a branch or a loop is not there for the code after it."""
        outer, self.copies, was_picked, self.is_picked = self.copies, dict(self.copies), self.is_picked, True
        try:
            return copy_value(value)
        finally:
            self.copies, self.is_picked = outer, was_picked

    def _array(self, array: v.Array) -> v.Array:
        for earlier, made in self.copies.items():
            if isinstance(earlier, v.Array) and (
                earlier.value == array.value or self.t.inputs.are_same(earlier, array)
            ):
                return made
        return self.copies.setdefault(array, self.t.call(np.ndarray.copy, array, "K"))

    def _encoded(self, array: v.Encoded) -> v.Encoded:
        for earlier, made in self.copies.items():
            if isinstance(earlier, v.Encoded) and self.t.call(operator.is_, earlier, array):
                return made
        return self.copies.setdefault(array, self.t.call(copy.copy, array))

    def _object(self, box: v.Object) -> Any:
        t = self.t
        if isinstance(box, v.Attributes):
            raise Unsupported("the `__dict__` of an instance cannot be deep-copied in compiled code")
        self._note(box)
        if isinstance(t.read(box), v.Choice):
            return self.copies.setdefault(
                box, flow.split_contents(t, box, lambda: self.picked(self._contents, box))
            )
        return self._contents(box)

    def _contents(self, box: v.Object) -> Any:
        t = self.t
        if isinstance(t.read(box), v.Growing):
            return self.copies.setdefault(box, t.call(_copied_items, box, self))
        self.copies[box] = made = t.new_object(box.kind, v.Entries((), ()))
        made.site = box.site
        if box.kind is list and made.is_on_heap:
            for item in self(t.read(box)).parts:
                t.call(list.append, made, item)
        elif box.kind is list:
            t.path.set(made, self(t.read(box)))
        else:
            for key, value in classes.entries(t, box).items():
                classes.set_entry(t, made, key, self(value))
        return made

    def _note(self, box: v.Object) -> None:
        t, twins = self.t, [x for x in self.copies if isinstance(x, v.Object) and x.kind is box.kind]
        for other in twins:
            if box.source and other.source:
                t.outside.guard("distinct", box.source, other.source)
        if self.is_picked or (box.copied and any(other.copied for other in twins)):
            t.hints.apply(self.hint)
        if self.seen is not None and (box.source or not box.name):
            t.call(list.append, self.seen, _number_of(t, box))


@primitive
def _copied_item(t: Tracer, deep_copy: _DeepCopy, item: Any) -> Any:
    if any(isinstance(x, v.Array) and x.type.ref for x in v.contained(item)):
        t.hints.turn_heap_on()  # Only there is an array that the list holds twice copied once.
    return deep_copy.picked(deep_copy, item)


@primitive
def _number_if_repeatable(t: Tracer, item: Any) -> Any:
    is_repeatable = isinstance(item, v.Object) and (item.source or item.kind in t.loops.repeated_kinds)
    return _number_of(t, item) if is_repeatable else None


def _number_of(t: Tracer, box: v.Object) -> Any:
    """Serial numbers are positive, so an outside object gets a negative one."""
    return -1 - t.outside.live_object(box.source)[1] if box.source else identity.serial_of(t, box)


def _copied_items(items: list[Any], deep_copy: _DeepCopy) -> list[Any]:
    made: list[Any] = []
    places: dict[int, int] = {}
    for item in items:
        number = _number_if_repeatable(item)
        if number is not None and (place := places.setdefault(number, len(made))) < len(made):
            made.append(made[place])
        else:
            made.append(_copied_item(deep_copy, item))
    return made


def _require_no_repeats(numbers: list[int]) -> None:
    if len(numbers) > 1 and (np.diff(np.sort(np.array(numbers, np.int64))) == 0).any():
        raise NotImplementedError(
            "compiled code cannot deep-copy data in which two containers of run-time length share an object"
        )
