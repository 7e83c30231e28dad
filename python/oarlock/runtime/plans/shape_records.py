"""The records that `oarlock_transforms.native.cpython.converting.tables` declares and explains."""

from __future__ import annotations

import ctypes
from typing import Any

OTHER, FLOAT, INT, TUPLE, REFERENCE = range(5)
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
    "key position searches values_offset cell rank_offset slot index searched seen is_plain conflict",
)
Shape = _words(
    "Shape",
    """
    number type code twin_words fill blank renew is_leaf is_written is_followed is_shareable variant made conflict
    size item first end count_offset dict_offset values_place values_offset shared_keys make rewrite
    inner_offset inner_code keys_offset keys entries_offset entries hashes_offset hashes extra extra_name
    """,
)
EmptyVector = _words("EmptyVector", "is_inner offset code")
