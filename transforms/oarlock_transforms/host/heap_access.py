"""What `lower-host` makes of the lowered ops of the heap."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from mlir import ir

from oarlock_dialect.lanes import Lanes, from_parts, seldom
from oarlock_dialect.ops import lowered_heap
from oarlock_dialect.schema import Op
from oarlock_dialect.types import BOOL, COMPLEX128, FLOAT64, INT32, INT64, UINT8, type_of
from oarlock_transforms.native.core.builder import WORD, Pointer, leave, return_if, when
from oarlock_transforms.native.core.frame import Block
from oarlock_transforms.native.core.heap_objects import HEADER_REGION, BoxedArray, region_of

Host = Any
"""The `HostLowering` that is at work. It imports this module."""

_FAILED = 1


def _word(value: ir.Value) -> Lanes:
    return Lanes(value, INT64)


def _place(base: Lanes, offset: Lanes | int, dtype: np.dtype, region: int) -> Pointer:
    return (Pointer(Pointer.at(base).value, UINT8, region) + offset).to(dtype)


def _fault_if(host: Host, failed: Lanes) -> None:
    with when(seldom(failed)):
        host.call_outside("oar_heap_fault", host.frame.address)
        leave(_FAILED)


def _expect(host: Host, handle: ir.Value, code: int) -> None:
    _fault_if(host, _word(handle).eq(0))
    _fault_if(host, _place(_word(handle), 0, INT32, HEADER_REGION).load().ne(code))


def _new(host: Host, code: int) -> ir.Value:
    made = host.unit.call("oar_heap_new", host.frame.address, code)
    return_if(seldom(made.eq(0)), _FAILED)
    return made.value


def _parts(base: ir.Value, row: list[ir.Value], dtype: np.dtype, code: int, offset: int) -> list[Pointer]:
    """The places of a field: one, or two if it fills two words, which are in different regions."""
    start = _word(base)
    places = []
    for at in range(offset, offset + dtype.itemsize, WORD):
        place = _place(start, at, UINT8, region_of(code, at, in_rows=bool(row)))
        places.append((place + _word(row[0]) if row else place).to(FLOAT64 if dtype == COMPLEX128 else dtype))
    return places


def _load(host: Host, base: ir.Value, *row: ir.Value, code: int, offset: int) -> ir.Value:
    first, *second = (x.load() for x in _parts(base, [*row], type_of(host.result).dtype, code, offset))
    return (from_parts(first, *second) if second else first).value


def _store(host: Host, value: ir.Value, base: ir.Value, *row: ir.Value, code: int, offset: int) -> None:
    stored = Lanes(value, type_of(value).dtype)
    places = _parts(base, [*row], stored.dtype, code, offset)
    for place, part in zip(places, stored.parts if places[1:] else [stored], strict=True):
        place.store(part)


def _insert(host: Host, *operands: ir.Value, code: int) -> None:
    status = host.unit.call("oar_heap_insert", host.frame.address, *map(_word, operands))
    return_if(seldom(status.ne(0)), _FAILED)


def _remove(host: Host, *operands: ir.Value, code: int) -> None:
    host.unit.call("oar_heap_remove", *map(_word, operands))


def _hold(host: Host, box: ir.Value, buffer: ir.Value) -> None:
    held, block = BoxedArray(_word(box)), host._block(buffer)
    held.block, held.data = block.address, host._data(buffer).address
    block.count += 1


def _held(host: Host, box: ir.Value) -> ir.Value:
    held = BoxedArray(_word(box))
    Block(held.block).count += 1
    return host._buffer(held.block, Pointer.at(held.data))


HEAP_RULES: dict[Op, Callable[..., Any]] = {
    lowered_heap.object_new: _new,
    lowered_heap.object_expect: _expect,
    lowered_heap.heap_check: lambda host, failed: _fault_if(host, Lanes(failed, BOOL)),
    lowered_heap.object_load: _load,
    lowered_heap.object_store: _store,
    lowered_heap.row_load: _load,
    lowered_heap.row_store: _store,
    lowered_heap.rows_insert: _insert,
    lowered_heap.rows_remove: _remove,
    lowered_heap.move_bytes: lambda host, *operands: host.unit.call("memmove", *map(_word, operands)),
    lowered_heap.box_hold: _hold,
    lowered_heap.box_buffer: _held,
}
