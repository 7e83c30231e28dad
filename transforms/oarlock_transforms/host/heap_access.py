"""What `lower-host` makes of the lowered ops of the heap.

The usual way to allocate, append or remove is a small function for each layout, which LLVM may inline.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import llvm

from oarlock_dialect.lanes import Lanes, constant, from_parts, machine_type, seldom
from oarlock_dialect.ops import lowered_heap
from oarlock_dialect.schema import Op
from oarlock_dialect.types import BOOL, COMPLEX128, FLOAT64, INT32, INT64, UINT8, UINT64, type_of
from oarlock_transforms.host.host_function import FAILED, HostFunction
from oarlock_transforms.kernel_ir.scalars import constant_of
from oarlock_transforms.native.core.builder import (
    WORD,
    Pointer,
    Unit,
    Variable,
    finish,
    leave,
    return_if,
    when,
)
from oarlock_transforms.native.core.frame import CURSOR_REGION, HEADER_REGION, HEAP_REGION, Frame
from oarlock_transforms.native.core.heap_cells import EXACT_UP_TO, LEAST_CELL, CellClass, Heap
from oarlock_transforms.native.core.heap_objects import (
    ARRAY,
    VECTOR,
    VECTOR_BYTES,
    BoxedArray,
    HeapObject,
    Vector,
    kind_in,
    object_bytes,
    region_of,
    size_in,
)
from oarlock_transforms.native.core.text.views import FAULT, NO_MEMORY


def _word(value: ir.Value) -> Lanes:
    return Lanes(value, INT64)


def _fault_if(host: HostFunction, failed: Lanes) -> None:
    with when(seldom(failed)):
        host.call_outside("oar_heap_fault", host.frame.address)
        leave(FAILED)


def _expect(host: HostFunction, handle: ir.Value, code: int) -> None:
    _fault_if(host, _word(handle).eq(0))
    _fault_if(host, Pointer(Pointer.at(_word(handle)).value, INT32, HEADER_REGION).load().ne(code))


def _check_row(host: HostFunction, vector: ir.Value, position: ir.Value, code: int) -> None:
    _fault_if(host, Lanes(position, UINT64) >= Vector.of_layout(_word(vector), code).length.bitcast(UINT64))


def place_in(base: Lanes, row: Lanes | None, code: int, offset: int) -> Pointer:
    """Of the byte at `offset` in an object, or in the row that lies `row` bytes after `base`."""
    place = Pointer(Pointer.at(base).value, UINT8, region_of(code, offset, in_rows=row is not None))
    place = place if row is None else place + row
    return place + offset if offset else place


def _parts(
    dtype: np.dtype, code: int, offset: int, base: ir.Value, row: ir.Value | None = None
) -> list[Pointer]:
    """The places of a field: one, or two if it fills two words, which are in different regions."""
    part, moved = FLOAT64 if dtype == COMPLEX128 else dtype, None if row is None else _word(row)
    return [
        place_in(_word(base), moved, code, at).to(part) for at in range(offset, offset + dtype.itemsize, WORD)
    ]


def _load(host: HostFunction, *where: ir.Value, code: int, offset: int) -> ir.Value:
    assert host.result is not None
    first, *second = (place.load() for place in _parts(type_of(host.result).dtype, code, offset, *where))
    return (from_parts(first, *second) if second else first).value


def _store(host: HostFunction, value: ir.Value, *where: ir.Value, code: int, offset: int) -> None:
    stored = Lanes(value, type_of(value).dtype)
    places = _parts(stored.dtype, code, offset, *where)
    for place, part in zip(places, stored.parts if places[1:] else [stored], strict=True):
        place.store(part)


def _clear(unit: Unit, base: Lanes, row: Lanes | None, code: int, start: int, end: int) -> None:
    """A few words are stored one by one, so that LLVM can drop those that the program sets next."""
    if end - start > EXACT_UP_TO:
        unit.call("memset", place_in(base, row, code, start).address, 0, end - start)
        return
    while start < end:
        dtype = np.dtype(f"i{min(WORD, 1 << (end - start).bit_length() - 1)}")
        place_in(base, row, code, start).to_unaligned(dtype).store(constant(0, dtype))
        start += dtype.itemsize


def _call_for_layout(
    host: HostFunction, body: Callable[..., Lanes | None], code: int, *operands: ir.Value
) -> Lanes:
    """Call the function that `body(unit, frame, code, *operands)` builds, once in a module for each `code`."""
    unit = host.unit
    if not unit.has(name := f"heap{body.__name__}_{code}"):
        with unit.define(name, [machine_type(INT64)] * (1 + len(operands))) as (frame, *given):
            result = body(unit, Frame(_word(frame)), code, *map(_word, given))
            finish(0 if result is None else result)
    return unit.call(name, host.frame.address, *map(_word, operands))


def _take_cell(frame: Frame, size: int, cell: Variable) -> None:
    """Set `cell`, if its class has one at hand."""
    heap = Pointer(frame.place("heap").value, INT64, HEAP_REGION).load()
    with when(~seldom(heap.eq(0))):
        cells = CellClass(Heap(heap).cells(size // WORD).address, CURSOR_REGION)
        with when(~seldom((cursor := cells.cursor).eq(cells.limit))):
            cells.cursor = cursor + size
            llvm.intr_assume(cursor.ne(0).value, [], [])
            cell.set(cursor)


def _make(unit: Unit, frame: Frame, code: int) -> Lanes:
    """The new object, or 0."""
    size, cell = VECTOR_BYTES if kind_in(code) == VECTOR else object_bytes(code), Variable(0)
    # A box may be all that holds a large array, so each one asks whether a collection is due.
    if size <= EXACT_UP_TO and kind_in(code) != ARRAY:
        _take_cell(frame, max(LEAST_CELL, (size + WORD - 1) & -WORD), cell)
    with when(cell.get().eq(0)):
        cell.set(unit.call("oar_heap_new", frame.address, size))
        return_if(seldom(cell.get().eq(0)))
    HeapObject(made := cell.get(), HEADER_REGION).header = code
    if kind_in(code) == VECTOR:
        Vector.of_layout(made, code).make_empty()
    else:
        _clear(unit, made, None, code, WORD, size)
    return made


def _insert_one(unit: Unit, frame: Frame, code: int, address: Lanes, position: Lanes) -> None:
    vector, size = Vector.of_layout(address, code), size_in(code)
    with when(position.ne(vector.length)):
        leave(unit.call("oar_heap_insert", frame.address, address, position, 1))
    with when(seldom(vector.first + (position + 1) * size > vector.end)):
        return_if(seldom(unit.call("oar_heap_reserve", frame.address, address, size, 0).ne(0)), FAILED)
    _clear(unit, vector.first, position * size, code, 0, size)
    vector.length = position + 1


def _remove_rows(unit: Unit, frame: Frame, code: int, address: Lanes, position: Lanes, count: Lanes) -> None:
    vector = Vector.of_layout(address, code)
    with when(position.ne(left := vector.length - count)):
        with when(position.ne(0)):
            leave(unit.call("oar_heap_remove", address, position, count))
        vector.first += count * size_in(code)
    vector.length = left


def _new(host: HostFunction, code: int) -> ir.Value:
    made = _call_for_layout(host, _make, code)
    return_if(seldom(made.eq(0)), FAILED)
    return made.value


def _insert(host: HostFunction, vector: ir.Value, position: ir.Value, count: ir.Value, code: int) -> None:
    if constant_of(count) == 1:
        status = _call_for_layout(host, _insert_one, code, vector, position)
    else:
        status = host.unit.call("oar_heap_insert", host.frame.address, *map(_word, (vector, position, count)))
    return_if(seldom(status.ne(0)), FAILED)


def _move_bytes(host: HostFunction, target: ir.Value, source: ir.Value, count: ir.Value) -> None:
    llvm.intr_memmove(Pointer.at(_word(target)).value, Pointer.at(_word(source)).value, count, False)


def _call_for_text(host: HostFunction, *operands: ir.Value, function: str) -> ir.Value:
    assert host.result is not None
    given = [Lanes(x, type_of(x).dtype).bitcast(INT64) for x in operands]
    answer, dtype = (
        host.unit.call(function, host.frame.address, *given),
        type_of(host.result).dtype,
    )
    with when(seldom((answer - FAULT).bitcast(UINT64) <= NO_MEMORY - FAULT)):
        _fault_if(host, answer.eq(FAULT))
        leave(FAILED)
    return (answer.ne(0) if dtype == BOOL else answer.bitcast(dtype)).value


def _hold(host: HostFunction, box: ir.Value, buffer: ir.Value, code: int) -> None:
    held, block = BoxedArray.of_layout(_word(box), code), host._block(buffer)
    held.block, held.data = block.address, host._data(buffer).address
    block.count += 1


def _borrow(host: HostFunction, box: ir.Value, code: int) -> ir.Value:
    held = BoxedArray.of_layout(_word(box), code)
    return host._buffer(held.block, Pointer.at(held.data))


def _share(host: HostFunction, box: ir.Value, code: int) -> ir.Value:
    buffer = _borrow(host, box, code)
    host._block(buffer).count += 1
    return buffer


HEAP_RULES: dict[Op, Callable[..., Any]] = {
    lowered_heap.object_new: _new,
    lowered_heap.object_expect: _expect,
    lowered_heap.heap_check: lambda host, failed: _fault_if(host, Lanes(failed, BOOL)),
    lowered_heap.row_check: _check_row,
    lowered_heap.object_load: _load,
    lowered_heap.object_store: _store,
    lowered_heap.row_load: _load,
    lowered_heap.row_store: _store,
    lowered_heap.rows_insert: _insert,
    lowered_heap.rows_remove: lambda host, *rows, code: _call_for_layout(host, _remove_rows, code, *rows),
    lowered_heap.move_bytes: _move_bytes,
    lowered_heap.text_call: _call_for_text,
    lowered_heap.box_hold: _hold,
    lowered_heap.box_buffer: _share,
    lowered_heap.box_borrow: _borrow,
}
