"""Lists from outside whose length varies from call to call, so that each length needs no program."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.control import columns, merging
from oarlock.frontend.model import forms
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import AppendOnly, FixInput, ReadItems
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.signatures import Input, Packer, Source
from oarlock_dialect import types
from oarlock_dialect.regions import Draft, operations

FIXED_LENGTHS, LONG = 2, 256
"""A list's length opens once it has had more than this many, or if it is longer than that."""


def contents(t: Tracer, source: Source, target: Any) -> Any:
    """What the list holds, or `None` if it is to have a fixed length.

    It is first taken to be a list that is only appended to. If it is read after all, it must hold
    numbers of one type, which come in as an array.
    """
    lengths = t.hints.count_lengths(source, len(target))
    is_open = type(target) is list and (lengths > FIXED_LENGTHS or len(target) > LONG)
    if (is_open or t.hints.wants(AppendOnly(source))) and not t.hints.wants(ReadItems(source)):
        return v.UNSEEN
    if not is_open or t.hints.wants(FixInput(source)):
        return None
    kind: Any = type(target[0]) if target else None
    is_number = kind in types.PYTHON_NUMBERS or any(kind is dtype.type for dtype in types.ELEMENT_NAMES)
    if not is_number or (array := Packer(kind)(target)) is None:
        return None
    given = t.inputs.take(Input(source.result_of(Packer(kind)), "array", array.dtype, (None,)))
    return _at_entry(t, lambda: _unpacked(t, source, given, kind in types.PYTHON_NUMBERS))


def try_appending_only(t: Tracer, source: Source) -> None:
    """A list that is only appended to needs no guard on its length, and calls that share it need not wait for one another."""
    if not t.hints.wants(ReadItems(source)):
        t.hints.apply(AppendOnly(source))


def _unpacked(t: Tracer, source: Source, array: Any, as_numbers: bool) -> v.Growing:
    hints, dtype = frozenset([FixInput(source)]), array.dtype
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
