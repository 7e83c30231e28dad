"""Containers from outside that are long, or whose length varies, so that each length needs no program."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any, NoReturn

import numpy as np
from mlir import ir

from oarlock.frontend.control import columns, merging
from oarlock.frontend.heap import placement
from oarlock.frontend.limits import MAX_ITEMS, SMALL_LIST
from oarlock.frontend.model import admission, forms
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import AppendOnly, FixInput, Hints, LeaveInPlace, ReadItems, RewriteItems
from oarlock.frontend.state.accesses import WHOLE
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.signatures import Input, Packer, Source
from oarlock_dialect import types
from oarlock_dialect.regions import Draft, operations

FIXED_LENGTHS, LONG = 2, 256
"""A container's length opens once it has had more than this many, or if it is longer than that."""

FIXED_TUPLE_LENGTHS = 4
"""Tuples are often shapes, whose length a program must know."""

MAX_PREFERRED = 8
"""Each container that is left in place by choice costs a trace, and the rows of a table are many."""


def opened(t: Tracer, source: Source, target: Any) -> v.Object | None:
    """The box for a container, or `None` if it is to have a fixed length.

    It is first left in place. If all of it is read after all, it must be a sequence of numbers of one type, which
    come in as an array.
    """
    wants, kind = t.hints.wants, dict if isinstance(target, dict | set | frozenset) else list
    if isinstance(target, set | frozenset) and (len(target) <= SMALL_LIST or wants(ReadItems(source))):
        if not all(map(admission.is_constant_key, target)):
            t.hints.take_onto_heap(source)
    if type(target) is tuple and placement.is_tuple_tree(target) and placement.is_data(target):
        t.hints.allow_tuple_trees()
    is_open = _is_open(t, source, target)
    hints = frozenset([FixInput(source)] * (kind is list and len(target) <= MAX_ITEMS))
    is_by_choice = not is_open and (wants(AppendOnly(source)) or wants(LeaveInPlace(source)))
    if not (is_open or is_by_choice):
        return None
    for hint in (ReadItems, RewriteItems, FixInput):
        t.hints.follow_siblings(hint, source)
    if any(map(wants, hints)):
        return None
    contents: Any = v.UNSEEN
    if wants(ReadItems(source)) or wants(RewriteItems(source)):
        # The only gain in packing a list of steady length is that its edits are written back alone.
        placement.prefer_outside(t, source, target, has_varied=is_open)
        is_packed = kind is list and not (is_by_choice and wants(RewriteItems(source)))
        if not is_packed or (contents := packed(t, source, target, hints)) is None:
            return None
    box = v.Object(str(source), contents, source, born=0, kind=kind, hints=hints)
    if is_by_choice or isinstance(target, tuple):
        t.inputs.if_refused |= hints
    if not wants(RewriteItems(source)):
        box.edits = v.Object(box.name, _no_edits(source, kind), source, born=0, kind=kind)
        t.outside.add_box(box.edits, target)
    if contents is v.UNSEEN and kind is list and not wants(LeaveInPlace(source)):
        box.appended = v.Object(box.name, v.Items(source, ()), source, born=0, kind=list)
        t.outside.add_appended(box.appended, target)
    return box


def _is_open(t: Tracer, source: Source, target: Any) -> bool:
    if isinstance(target, tuple):
        return t.hints.count_lengths(source, len(target)) > FIXED_TUPLE_LENGTHS or len(target) > LONG
    if not isinstance(target, dict | set | frozenset):
        return t.hints.count_lengths(source, len(target)) > FIXED_LENGTHS or len(target) > LONG
    # Unless it is a plain dict, a guard looks at all its keys, whichever the program uses.
    longest, key_sets = (LONG, FIXED_LENGTHS) if type(target) is dict else (SMALL_LIST, 1)
    return len(target) > longest or t.hints.count_lengths(source, tuple(map(_mark, target))) > key_sets


def _mark(key: Any) -> Hashable:
    """What tells most keys apart, without running code of the user's."""
    return hash(key) if admission.is_constant_key(key) else id(key)


def _no_edits(source: Source, kind: type) -> v.Edits:
    if kind is dict:
        return v.Edits((), ())
    return v.Edits(None, (0, 0, *(v.Items((source, part), ()) for part in ("front", "back", "stores"))))


def is_in_place(box: Any) -> bool:
    return isinstance(box, v.Object) and box.initial is v.UNSEEN


def leave_in_place(t: Tracer, hints: Hints, is_needed: bool = False) -> None:
    """Trace again with these `LeaveInPlace` hints, unless the container has had to be taken in."""
    sources = [hint.source for hint in hints if isinstance(hint, LeaveInPlace)]
    is_taken_in = any(t.hints.wants(hint(x)) for x in sources for hint in (ReadItems, RewriteItems))
    if not is_taken_in and (is_needed or t.hints.count_applied(LeaveInPlace) < MAX_PREFERRED):
        t.hints.restart_with(hints)


def read_whole(t: Tracer, box: v.Object) -> NoReturn:
    assert box.source is not None
    t.hints.apply(ReadItems(box.source))
    raise AssertionError(f"`{box.source}` is still in place")


def note_read(t: Tracer, box: v.Object, value: Any = v.UNSEEN) -> None:
    """A part of a container that is left in place has been read."""
    assert box.source is not None
    if t.waits.following.loops:  # A loop that waits can follow only what has been taken in.
        t.hints.apply(RewriteItems(box.source))
    if t.outside.has_changed(box.appended):
        t.hints.apply(LeaveInPlace(box.source))
    box.appended = None
    t.outside.accesses.note_read(box, WHOLE, value, bool(t.loops.enclosing))


def try_appending_only(t: Tracer, source: Source) -> None:
    """A list that is only appended to needs no guard on its length, and calls that share it need not wait for one another."""
    if not any(t.hints.wants(hint(source)) for hint in (ReadItems, RewriteItems, FixInput)):
        t.hints.apply(AppendOnly(source))


def packed(t: Tracer, source: Source, items: Any, hints: Hints) -> v.Growing | None:
    """A run-time list of the `items` at `source`, if they are numbers of one type."""
    kind: Any = type(items[0]) if items else None
    is_number = kind in types.PYTHON_NUMBERS or any(kind is dtype.type for dtype in types.ELEMENT_NAMES)
    if not is_number or (array := Packer(kind)(items)) is None:
        return None
    given = Input(source.result_of(Packer(kind)), "array", array.dtype, (None,))
    if given.source not in t.inputs.packed:
        unpack = functools.partial(
            _unpacked, t, source, t.inputs.take(given), kind in types.PYTHON_NUMBERS, hints
        )
        t.inputs.packed[given.source] = _at_entry(t, unpack)
    return t.inputs.packed[given.source]


def _unpacked(t: Tracer, source: Source, array: Any, as_numbers: bool, hints: Hints) -> v.Growing:
    dtype = array.dtype
    kind, type_ = (v.Number, types.Number(dtype)) if as_numbers else (v.Array, types.Array((), dtype))
    empty, item = v.Items(source, ()), forms.Hole(kind, type_, hints=hints)
    key = merging.item_merger(t).growing(forms.Parts(empty, (item,))).model.key
    made = t.new_object(list, columns.grown(t, empty, key))
    t.each(array, lambda x: t.call(list.append, made, t.call(np.ndarray.item, x) if as_numbers else x))
    return v.Growing(key, tuple(v.Runtime(column.value, hints, born=0) for column in t.read(made).parts))


def _at_entry(t: Tracer, body: Callable[[], Any]) -> Any:
    """Trace `body` at the start of the program, so that every block can use its result."""
    resumed = t.emitter.block
    with ir.InsertionPoint(t.emitter.entry):
        draft = Draft()
    t.emitter.move_to(draft.block)
    with t.path.at_start():
        result = body()
    first = next(x for x in operations(t.emitter.entry) if x.name != "oar.constant")
    for operation in operations(draft.block):
        operation.move_before(first)
    draft.discard()
    t.emitter.move_to(resumed)
    return result
