"""Ops on the heap, whose objects have identity, may refer to one another, and last until nothing does.

A handle says nothing of its object. Each op names the layout that it expects, and raises `RuntimeError` for an
object with another, for a null handle, or for a row that the vector lacks. No traced program does any of those.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock_dialect.ops.arrays import require_tensors
from oarlock_dialect.schema import Effect, Errors, Op, register, require
from oarlock_dialect.types import HANDLE, PY_BOOL, PY_INT, Array, Handle, Number

HANDLE_BYTES = 8
MOST_HANDLES, MOST_BYTES = 2**12 - 1, 2**16 - 1
"""Of one record, or of one row of a vector."""

_LAYOUT: Mapping[str, type] = {"handles": int, "size": int}
"""A record or a row has `size` bytes. It begins with that many `handles`, and the rest holds numbers."""


def field_bytes(type_: Any) -> int:
    return HANDLE_BYTES if isinstance(type_, Handle) else type_.dtype.itemsize


def _require_layout(handles: int, size: int) -> None:
    is_small = 0 <= handles <= MOST_HANDLES and handles * HANDLE_BYTES <= size <= MOST_BYTES
    require(is_small and not (handles and size % HANDLE_BYTES), "no object can have this layout")


def _require_field(type_: Any, handles: int, size: int, offset: int) -> None:
    is_scalar = isinstance(type_, Number) or (isinstance(type_, Array) and not (type_.ref or type_.shape))
    require(is_scalar or type_ == HANDLE, "a field holds a scalar or a handle")
    low, high = (handles * HANDLE_BYTES, size) if is_scalar else (0, handles * HANDLE_BYTES)
    alignment = min(field_bytes(type_), HANDLE_BYTES)
    is_aligned = offset % alignment == size % alignment == 0
    require(is_aligned and low <= offset <= high - field_bytes(type_), "the layout has no such field")


class HeapOp(Op):
    """Its operands are handles and Python ints, as `_takes` says of each, and then perhaps a value to store."""

    attributes = _LAYOUT
    first_format = 5
    _takes: tuple[Any, ...] = ()
    _gives: Any = None

    def infer(self, *operands: Any, **attributes: Any) -> Any:
        require(operands[: len(self._takes)] == self._takes, "the operands must be handles and ints")
        if "handles" in attributes:
            _require_layout(attributes["handles"], attributes["size"])
        if "offset" not in attributes:
            return self._gives
        field = attributes["type"] if self.has_result else operands[-1]
        _require_field(field, attributes["handles"], attributes["size"], attributes["offset"])
        return field if self.has_result else None


class RecordNew(HeapOp):
    """A new record. Its numbers are 0 and its handles are null."""

    name = "record_new"
    effect, _gives = Effect.ALLOCATES, HANDLE


record_new = register(RecordNew())


class RecordGet(HeapOp):
    """The field at the byte `offset`."""

    name = "record_get"
    operands, _takes = ("record",), (HANDLE,)
    attributes = {**_LAYOUT, "offset": int, "type": object}
    effect = Effect.READS


record_get = register(RecordGet())


class RecordSet(HeapOp):
    """Sets the field at the byte `offset`."""

    name = "record_set"
    operands, _takes = ("record", "value"), (HANDLE,)
    attributes = {**_LAYOUT, "offset": int}
    effect, has_result = Effect.WRITES, False


record_set = register(RecordSet())


class VectorNew(HeapOp):
    """A new vector without rows."""

    name = "vector_new"
    effect, _gives = Effect.ALLOCATES, HANDLE


vector_new = register(VectorNew())


class VectorLength(HeapOp):
    """The number of rows."""

    name = "vector_length"
    operands, _takes = ("vector",), (HANDLE,)
    effect, _gives = Effect.READS, PY_INT


vector_length = register(VectorLength())


class VectorPosition(HeapOp):
    """The position that Python's `index` names, from either end, or else an `IndexError` with `message`."""

    name = "vector_position"
    operands, _takes = ("vector", "index"), (HANDLE, PY_INT)
    attributes = {**_LAYOUT, "message": str}
    effect, _gives = Effect.READS, PY_INT

    def raises(self, *operands: Any, **attributes: Any) -> Errors:
        return (IndexError,)


vector_position = register(VectorPosition())


class VectorGet(HeapOp):
    """The field at the byte `offset` of the row at `position`."""

    name = "vector_get"
    operands, _takes = ("vector", "position"), (HANDLE, PY_INT)
    attributes = {**_LAYOUT, "offset": int, "type": object}
    effect = Effect.READS


vector_get = register(VectorGet())


class VectorSet(HeapOp):
    """Sets the field at the byte `offset` of the row at `position`."""

    name = "vector_set"
    operands, _takes = ("vector", "position", "value"), (HANDLE, PY_INT)
    attributes = {**_LAYOUT, "offset": int}
    effect, has_result = Effect.WRITES, False


vector_set = register(VectorSet())


class VectorInsert(HeapOp):
    """Inserts `count` rows of zeros before `position`. At either end, a row takes amortised constant time."""

    name = "vector_insert"
    operands, _takes = ("vector", "position", "count"), (HANDLE, PY_INT, PY_INT)
    effect, has_result = Effect.WRITES, False


vector_insert = register(VectorInsert())


class VectorRemove(HeapOp):
    """Removes `count` rows from `position` on. At either end it takes constant time."""

    name = "vector_remove"
    operands, _takes = ("vector", "position", "count"), (HANDLE, PY_INT, PY_INT)
    effect, has_result = Effect.WRITES, False


vector_remove = register(VectorRemove())


class VectorCopy(HeapOp):
    """Copies `count` rows of `source`, from `start` on, over those of `target` from `position` on. They may overlap."""

    name = "vector_copy"
    operands = ("target", "position", "source", "start", "count")
    _takes = (HANDLE, PY_INT, HANDLE, PY_INT, PY_INT)
    effect, has_result = Effect.WRITES, False


vector_copy = register(VectorCopy())


class VectorOf(HeapOp):
    """A new vector with a row for each element of `x`, which has rank 1. A row is just that element."""

    name = "vector_of"
    operands, attributes = ("x",), {}
    effect = Effect.ALLOCATES

    def infer(self, x: Array) -> Handle:
        require_tensors(x)
        require(x.rank == 1, "the operand must have rank 1")
        return HANDLE


vector_of = register(VectorOf())


class VectorElements(HeapOp):
    """What a vector holds now, whose rows are each one element of `dtype`."""

    name = "vector_elements"
    operands, _takes = ("vector",), (HANDLE,)
    attributes = {"dtype": np.dtype}
    effect = Effect.READS

    def infer(self, vector: Handle, dtype: np.dtype) -> Array:
        super().infer(vector)
        return Array((None,), dtype)


vector_elements = register(VectorElements())


class Box(HeapOp):
    """A new object that holds the reference `array`, and keeps its memory alive."""

    name = "box"
    operands, attributes = ("array",), {}
    effect = Effect.ALLOCATES

    def infer(self, array: Array) -> Handle:
        require(isinstance(array, Array) and array.ref, "the operand must be a reference")
        return HANDLE


box = register(Box())


class Unbox(HeapOp):
    """The reference that `box` holds. It must have the dtype, the rank and the fixed sizes of `type`."""

    name = "unbox"
    operands, _takes = ("box",), (HANDLE,)
    attributes = {"type": object}
    effect = Effect.READS

    def infer(self, box: Handle, type: Any) -> Array:
        super().infer(box)
        require(isinstance(type, Array) and type.ref, "the type must be a reference")
        return type


unbox = register(Unbox())


class Same(HeapOp):
    """Whether two handles, which may be null, name one object."""

    name = "same"
    operands, _takes, attributes = ("a", "b"), (HANDLE, HANDLE), {}
    _gives = PY_BOOL


same = register(Same())


class Identity(HeapOp):
    """An `int` that no other living object has, and that stays the same during a call."""

    name = "identity"
    operands, _takes, attributes = ("object",), (HANDLE,), {}
    _gives = PY_INT


identity = register(Identity())


class FirstAddress(HeapOp):
    """Where the first element of the reference `array` lies, as an `int`."""

    name = "first_address"
    operands, attributes = ("array",), {}

    def infer(self, array: Array) -> Number:
        require(isinstance(array, Array) and array.ref, "the operand must be a reference")
        return PY_INT


first_address = register(FirstAddress())


class BufferIdentity(FirstAddress):
    """An `int` that `array` shares only with views of its buffer. Each array from Python has a buffer of its own."""

    name = "buffer_identity"


buffer_identity = register(BufferIdentity())


class DepthLeft(Op):
    """How many more frames Python would let the caller of the program nest."""

    name = "depth_left"
    first_format = 5

    def infer(self) -> Number:
        return PY_INT


depth_left = register(DepthLeft())
