"""The records that `oarlock_transforms.native.cpython.converting.tables` declares and explains."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

from oarlock.runtime.plans.table import TableWriter

OTHER, FLOAT, INT, TUPLE, REFERENCE, OPTIONAL = range(6)
NONE = -1
TWIN_WORDS = 4
RECORD, VECTOR, ARRAY = 1, 2, 3
ELEMENTS = "bool float16 float32 float64 complex64 complex128 int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()
"""In the order in which the code of a boxed array numbers them."""


def layout_code(kind: int, handles: int, size: int) -> int:
    return kind | handles << 2 | size << 14


def _words(name: str, fields: str) -> Any:
    return type(
        name, (ctypes.Structure,), {"_fields_": [(field, ctypes.c_int64) for field in fields.split()]}
    )


Release = _words("Release", "has_tagged_ints ascii_offset watcher_bits version_step no_arguments")
Cell = _words("Cell", "take give kind offset type others first end shape size operand second_operand")
Member = _words(
    "Member",
    "key position searches values_offset cell rank_offset probe mask is_in_line offset is_slot index seen is_plain conflict",
)
Shape = _words(
    "Shape",
    """
    number type code twin_words fill blank renew is_leaf is_written is_followed is_shareable variant made conflict
    size item first end count_offset dict_offset values_mask shared_keys is_record make rewrite
    inner_offset inner_code keys_offset keys entries_offset entries hashes_offset hashes extra extra_name
    is_tested_in_python address_offset is_read_in_place is_whole
    """,
)
EmptyVector = _words("EmptyVector", "is_inner offset code")


def kept(table: TableWriter, record: Any) -> int:
    """Its address."""
    table.keep(record)
    return ctypes.addressof(record)


def span(table: TableWriter, kind: Any, parts: Sequence[Any]) -> dict[str, int]:
    """The `first` and the `end` of some records."""
    first = kept(table, together := (kind * len(parts))(*parts))
    return {"first": first, "end": first + ctypes.sizeof(together)}


def functions(table: TableWriter, **names: str) -> dict[str, int]:
    return {field: table.core[f"{field}_{name}"] for field, name in names.items()}
