"""Lowering of the ops of the heap, to checks, loads and stores of plain words."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from mlir import ir

from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import heap, lowered, lowered_heap, set_tables
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import INT64, Array, Buffer
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Memory, Strided
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ZERO, Node, Poly
from oarlock_transforms.lowering.lowering import Lowering, rule
from oarlock_transforms.native.core.builder import WORD
from oarlock_transforms.native.core.frame import IN_BYTES
from oarlock_transforms.native.core.heap_objects import (
    ARRAY_FIELDS_AT,
    FIRST_AT,
    LENGTH_AT,
    RECORD,
    VECTOR,
    array_code,
    layout_code,
    size_in,
)


class _Object:
    """An object that is known to have the layout `code`."""

    def __init__(self, host: HostEmitter, handle: Node, code: int) -> None:
        self.host, self.handle, self.code = host, handle, code

    @classmethod
    def new(cls, host: HostEmitter, code: int) -> Self:
        return cls(host, host.emit(lowered_heap.object_new, result=INT64, code=code), code)

    @classmethod
    def checked(cls, lowering: Lowering, given: Tensor, code: int) -> Self:
        host, handle = lowering.host, lowering.scheduler.scalar(given)
        host.emit(lowered_heap.object_expect, handle, code=code)
        return cls(host, handle, code)

    def load(self, offset: int, dtype: np.dtype = INT64) -> Node:
        return self.host.emit(
            lowered_heap.object_load, self.handle, result=dtype, code=self.code, offset=offset
        )

    def store(self, offset: int, value: Node | Poly) -> None:
        self.host.emit(lowered_heap.object_store, value, self.handle, code=self.code, offset=offset)

    def fail_if(self, failed: Node) -> None:
        if failed.known is not False:
            self.host.emit(lowered_heap.heap_check, failed)


class _Vector(_Object):
    def length(self) -> Poly:
        length = self.load(LENGTH_AT)
        length.is_size = True
        return Poly.of(length)

    def row(self, position: Poly) -> tuple[Node, Poly]:
        """The address of the first row, and how many bytes later this one lies."""
        self.host.emit(lowered_heap.row_check, self.handle, position, code=self.code)
        return self.load(FIRST_AT), position * size_in(self.code)

    def require_rows(self, start: Poly, count: Poly) -> None:
        length = self.length()
        self.fail_if(nodes.either(_exceeds(start, length), _exceeds(count, length - start)))

    def address_of(self, position: Poly) -> Poly:
        return Poly.of(self.load(FIRST_AT)) + position * size_in(self.code)

    def insert(self, position: Poly, count: Poly) -> None:
        self.host.emit(lowered_heap.rows_insert, self.handle, position, count, code=self.code)


def _exceeds(number: Poly, most: Poly) -> Node:
    """A negative `number` does too. LLVM folds this away where the two are equal, as in an append."""
    return nodes.negate(nodes.beyond(most, number))


def _record(lowering: Lowering, given: Tensor, handles: int, size: int) -> _Object:
    return _Object.checked(lowering, given, layout_code(RECORD, handles, size))


def _vector(lowering: Lowering, given: Tensor, handles: int, size: int) -> _Vector:
    return _Vector.checked(lowering, given, layout_code(VECTOR, handles, size))


def _integers(lowering: Lowering, *given: Tensor) -> list[Poly]:
    return [Poly.of(lowering.scheduler.scalar(x)) for x in given]


@rule(heap.record_new, heap.vector_new)
def _new(lowering: Lowering, handles: int, size: int) -> Node:
    kind = RECORD if lowering.instruction.op is heap.record_new else VECTOR
    return _Object.new(lowering.host, layout_code(kind, handles, size)).handle


@rule(heap.record_get)
def _record_get(lowering: Lowering, record: Tensor, offset: int, type: Any, **layout: int) -> Node:
    return _record(lowering, record, **layout).load(WORD + offset, type.dtype)


@rule(heap.record_set)
def _record_set(lowering: Lowering, record: Tensor, value: Tensor, offset: int, **layout: int) -> None:
    _record(lowering, record, **layout).store(WORD + offset, lowering.scheduler.scalar(value))


@rule(heap.vector_length)
def _vector_length(lowering: Lowering, given: Tensor, **layout: int) -> Node:
    return _vector(lowering, given, **layout).length().node


@rule(heap.vector_position)
def _vector_position(lowering: Lowering, given: Tensor, at: Tensor, message: str, **layout: int) -> Node:
    (index,), length = _integers(lowering, at), _vector(lowering, given, **layout).length()
    return checked_position(lowering, index, length, message)


def checked_position(lowering: Lowering, index: Poly, length: Poly, message: str) -> Node:
    position, message = nodes.from_either_end(index, length), message.replace("{", "{{").replace("}", "}}")
    if lowering.host.is_probe:
        lowering.host.check(nodes.beyond(position, length), IndexError, message)
        return position.node
    wraps = int(position != index)
    return lowering.host.emit(
        lowered.check_index, index, length, result=INT64, axis=0, wraps=wraps, message=message
    )


@rule(heap.vector_get)
def _vector_get(lowering: Lowering, given: Tensor, at: Tensor, offset: int, type: Any, **layout: int) -> Node:
    vector = _vector(lowering, given, **layout)
    row = vector.row(*_integers(lowering, at))
    return lowering.host.emit(lowered_heap.row_load, *row, result=type.dtype, code=vector.code, offset=offset)


@rule(heap.vector_set)
def _vector_set(
    lowering: Lowering, given: Tensor, at: Tensor, value: Tensor, offset: int, **layout: int
) -> None:
    vector, stored = _vector(lowering, given, **layout), lowering.scheduler.scalar(value)
    row = vector.row(*_integers(lowering, at))
    lowering.host.emit(lowered_heap.row_store, stored, *row, code=vector.code, offset=offset)


@rule(heap.vector_insert)
def _vector_insert(lowering: Lowering, given: Tensor, *rows: Tensor, **layout: int) -> None:
    vector, (position, count) = _vector(lowering, given, **layout), _integers(lowering, *rows)
    vector.fail_if(nodes.either(_exceeds(position, vector.length()), count.below(0)))
    vector.insert(position, count)


@rule(heap.vector_remove)
def _vector_remove(lowering: Lowering, given: Tensor, *rows: Tensor, **layout: int) -> None:
    vector, (position, count) = _vector(lowering, given, **layout), _integers(lowering, *rows)
    vector.require_rows(position, count)
    lowering.host.emit(lowered_heap.rows_remove, vector.handle, position, count, code=vector.code)


@rule(heap.vector_copy)
def _vector_copy(
    lowering: Lowering, to: Tensor, at: Tensor, given: Tensor, *rows: Tensor, **layout: int
) -> None:
    target, source = _vector(lowering, to, **layout), _vector(lowering, given, **layout)
    position, start, count = _integers(lowering, at, *rows)
    target.require_rows(position, count)
    source.require_rows(start, count)
    size = count * layout["size"]
    lowering.host.emit(lowered_heap.move_bytes, target.address_of(position), source.address_of(start), size)


_TABLE_OPS = {
    set_tables.probe: lowered_heap.slots_probe,
    set_tables.vacancy: lowered_heap.slots_vacancy,
    set_tables.next_member: lowered_heap.slots_next,
}


def _table(lowering: Lowering, given: Tensor, **layout: int) -> _Vector:
    table = _vector(lowering, given, **layout)
    lowering.host.emit(lowered_heap.row_check, table.handle, ZERO, code=table.code)
    return table


@rule(*_TABLE_OPS)
def _search_table(lowering: Lowering, given: Tensor, *numbers: Tensor, offset: int, **layout: int) -> Node:
    op, table = _TABLE_OPS[lowering.instruction.op], _table(lowering, given, **layout)  # type: ignore[index]
    operands = _integers(lowering, *numbers)
    return lowering.host.emit(op, table.handle, *operands, result=INT64, code=table.code, offset=offset)


@rule(set_tables.spread)
def _spread_table(lowering: Lowering, *given: Tensor, offset: int, **layout: int) -> None:
    target, source = (_table(lowering, x, **layout) for x in given)
    lowering.host.emit(
        lowered_heap.slots_spread, target.handle, source.handle, code=target.code, offset=offset
    )


def _address(host: HostEmitter, stored: Strided) -> Poly:
    start = host.emit(lowered.address, stored.memory.buffer, result=INT64)
    return Poly.of(start) + stored.offset * stored.dtype.itemsize


@rule(heap.vector_of)
def _vector_of(lowering: Lowering, x: Tensor) -> Node:
    host, stored, size = lowering.host, lowering.scheduler.packed(x), x.dtype.itemsize
    host.check_defined([stored.memory.buffer])
    vector = _Vector.new(host, layout_code(VECTOR, 0, size))
    vector.insert(ZERO, x.shape[0])
    host.emit(lowered_heap.move_bytes, vector.address_of(ZERO), _address(host, stored), x.shape[0] * size)
    host.emit(lowered.keep_alive, stored.memory.buffer)
    return vector.handle


@rule(heap.vector_elements)
def _vector_elements(lowering: Lowering, given: Tensor, dtype: np.dtype) -> Strided:
    host, vector = lowering.host, _vector(lowering, given, 0, dtype.itemsize)
    stored = host.allocate((length := vector.length(),), dtype)
    host.emit(
        lowered_heap.move_bytes, _address(host, stored), vector.address_of(ZERO), length * dtype.itemsize
    )
    host.emit(lowered.keep_alive, stored.memory.buffer)
    return stored


@rule(heap.box)
def _box(lowering: Lowering, array: Strided) -> Node:
    if array.element is not None:
        raise Unsupported(
            "a field of records, or an array that is not aligned, cannot be kept in an object or a container",
            "keep a copy of it",
            from_location(ir.Location.current),
        )
    box = _Object.new(lowering.host, array_code(array.dtype, len(array.shape)))
    lowering.host.emit(lowered_heap.box_hold, box.handle, array.memory.buffer, code=box.code)
    for position, field in enumerate(array.fields):
        box.store(ARRAY_FIELDS_AT + position * WORD, field)
    return box.handle


@rule(heap.unbox)
def _unbox(lowering: Lowering, given: Tensor, type: Array) -> Strided:
    box = _Object.checked(lowering, given, array_code(type.dtype, type.rank))
    fields = [box.load(ARRAY_FIELDS_AT + position * WORD) for position in range(2 + 2 * type.rank)]
    box.fail_if(nodes.beyond(Poly.of(fields[1]), Poly.of(IN_BYTES)))
    for axis, size in enumerate(type.shape):
        fields[2 + axis].is_size = True
        if size is not None:
            box.fail_if(nodes.negate(Poly.of(fields[2 + axis]).same(size)))
            fields[2 + axis] = nodes.constant(size)
    buffer = lowering.host.emit(lowered_heap.box_buffer, box.handle, result=Buffer(type.dtype), code=box.code)
    return Strided.from_fields(Memory(buffer, lowering.result_aliases), tuple(map(Poly.of, fields)))


@rule(heap.first_address)
def _first_address(lowering: Lowering, array: Strided) -> Node:
    return _address(lowering.host, array).node


@rule(heap.buffer_identity)
def _buffer_identity(lowering: Lowering, array: Strided) -> Node:
    """A box is the one place where lowered code can read a buffer's header."""
    box = _Object(lowering.host, _box(lowering, array), array_code(array.dtype, len(array.shape)))
    return box.load(WORD)


@rule(heap.same)
def _same(lowering: Lowering, *handles: Tensor) -> Node:
    first, second = _integers(lowering, *handles)
    return first.same(second)


@rule(heap.identity)
def _identity(lowering: Lowering, handle: Tensor) -> Node:
    return lowering.scheduler.scalar(handle)
