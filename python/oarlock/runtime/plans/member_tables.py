"""Says where the objects of a class keep the attributes that a record's fields stand for."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Sequence
from typing import Any

from oarlock.runtime import storage
from oarlock.runtime.plans.classes import is_slot_of
from oarlock.runtime.plans.releases import (
    CELL_CONTENTS,
    InstanceLayout,
    Place,
    instance_layout,
    place_of_slot,
)
from oarlock.runtime.plans.shape_records import NONE, TWIN_WORDS, Member, functions, span
from oarlock.runtime.plans.table import TableWriter
from oarlock.runtime.shared_state.write_back import conflict_message

_HEAP_TYPE = 1 << 9
_NO_TYPE = 1
"""No type has this address."""


def record_fields(
    table: TableWriter, shape: Any, cells: Sequence[int], kind: type, is_made: bool
) -> dict[str, int]:
    """Those of a native `Shape`, for instances of `kind`, or for a namespace or a cell."""
    layout = InstanceLayout(NONE) if shape["kind"] == "namespace" else instance_layout(kind)
    slots = [_slot(shape, kind, name) for name, _, _ in shape["fields"]]
    if layout is None or any(slot and not slot.mask for slot in slots):
        return functions(table, fill="record", blank="never") | {"type": _NO_TYPE}
    members, twin_words = [], TWIN_WORDS
    for (name, _, rank_offset), cell, slot in zip(shape["fields"], cells, slots, strict=True):
        rank, place = NONE if rank_offset is None else rank_offset, slot or layout.values._replace(mask=0)
        member = Member(*table.key(sys.intern(name)), cell, rank, *place, is_slot=slot is not None)
        on_class = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
        member.is_plain = not any(hasattr(type(on_class), method) for method in ("__set__", "__delete__"))
        if is_made or name in shape["written"]:
            spelt = f"`{kind.__name__}.{name}`" if shape["kind"] == "instance" else f"`{name}`"
            member.seen, member.conflict = twin_words, table.keep(conflict_message(spelt))
            twin_words += 1
        members.append(member)
    return {
        **functions(table, fill="record", blank="record", renew="record"),
        **span(table, Member, members),
        "type": table.keep(kind),
        "twin_words": twin_words,
        "is_written": twin_words > TWIN_WORDS,
        "is_record": True,
        "is_whole": "whole" in shape,
        "count_offset": shape["count"] or 0,
        "address_offset": shape.get("address", NONE),
        "dict_offset": layout.dict_offset,
        "values_mask": layout.values.mask,
        "shared_keys": layout.shared_keys,
        "make": _maker(table, kind),
    }


def _slot(shape: Any, kind: type, name: str) -> Place | None:
    """One that native code cannot read, as in a class that is written in C, has no mask."""
    if shape["kind"] != "instance":
        return CELL_CONTENTS if shape["kind"] == "cell" else None
    if not isinstance(kept_in := storage.of_attribute(kind, name), storage.Slot):
        return None
    return place_of_slot(kept_in.descriptor) if is_slot_of(kind, kept_in.descriptor) else Place()


def _maker(table: TableWriter, kind: type) -> int:
    """0 if native code may call the function behind `object.__new__`, without the checks of a call from Python."""
    if kind in (dict, types.CellType):
        return id(kind)
    if all(base.__flags__ & _HEAP_TYPE and "__new__" not in vars(base) for base in kind.__mro__[:-1]):
        return 0
    return table.keep(functools.partial(storage.blank_base(kind).__new__, kind))
