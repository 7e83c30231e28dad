"""The steps that test a call's inputs, and unpack them into the words that the program takes."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import numpy as np

from oarlock.runtime.layouts import overlap_pairs
from oarlock.runtime.plans.conversion import Conversion
from oarlock.runtime.plans.table import TableWriter, scalar_words
from oarlock.runtime.signatures import (
    Layout,
    Signature,
)
from oarlock.tensor.core import STORAGE_SLOT, Tensor

_C_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400


def take_inputs(
    table: TableWriter, signature: Signature, tensors: frozenset[int], layout: Layout | None, heap: Conversion
) -> int:
    """Gives the number of words."""
    position, arrays, fields_at = 0, {}, {}
    for number, given in enumerate(signature.inputs):
        register = table.register(given.source)
        if given.heap_shape is not None:
            heap.add_input(register, given.heap_shape, position)
            position += 1
            continue
        if given.kind == "array":
            if number in tensors:
                table.step("has_type", register, id(Tensor))
                register = table.register(given.source.attribute(STORAGE_SLOT))
            arrays[number], fields_at[number] = register, position + 3
            table.take_array(register, position, given, *_array_flags(signature, number, layout))
            position += 3 + 2 * len(given.shape)
            continue
        if given.kind == "number" or given.dtype.kind not in "iu" or given.dtype.itemsize < 8:
            table.step("has_type", register, id(given.python_type))
        else:  # NumPy has two types for each 64-bit integer dtype.
            check = functools.partial(_is_scalar_of, given.dtype)
            table.step(
                "alike",
                table.register(given.source.result_of(type)),
                id(given.python_type),
                table.keep(check),
            )
        exact = given.kind == "number" and given.dtype.kind != "f"
        step = (
            "complex" if given.dtype == np.complex128 else given.python_type.__name__ if exact else "payload"
        )
        table.step("take_unsigned" if given.is_unsigned else f"take_{step}", register, position)
        position += scalar_words(given.dtype)
    for (number, field), size in layout.known if layout else ():
        table.step("word_is", fields_at[number] + field, size)
    for fields in layout.equal if layout else ():
        table.step("words_match", *(fields_at[number] + field for number, field in fields))
    if layout is not None:
        _test_overlap(table, signature, layout, arrays)
    return position


def _test_overlap(
    table: TableWriter, signature: Signature, layout: Layout, registers: Mapping[int, int]
) -> None:
    pairs = [(a, b) for a, b in overlap_pairs(signature) if a != b or a in layout.strided]
    for a, b in pairs:
        table.step("note_self_overlap" if a == b else "note_overlap", *(registers[n] for n in {a, b}))
    if pairs:
        table.step("overlap_is", layout.overlapping)


def _array_flags(signature: Signature, number: int, layout: Layout | None) -> tuple[int, int]:
    """Which of an array's flags the build relies on, and what they must be."""
    if layout is None:
        return 0, 0
    mask = _ALIGNED | _C_CONTIGUOUS | _WRITEABLE * (number in signature.written)
    cleared = _C_CONTIGUOUS * (number in layout.strided) | _WRITEABLE * (number in layout.read_only)
    if number in layout.unaligned:
        mask, cleared = mask & ~_C_CONTIGUOUS, cleared | _ALIGNED
    return mask, mask & ~cleared


def _is_scalar_of(dtype: np.dtype, kind: type) -> bool:
    return issubclass(kind, np.integer) and np.dtype(kind) == dtype
