"""Views of text, and the form that all the functions on them have."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import llvm

from oarlock_dialect.lanes import Lanes, machine_type, seldom
from oarlock_dialect.ops.text import VIEW, TextOp
from oarlock_dialect.types import INT64, UINT64
from oarlock_transforms.native.core.builder import Integer, Pointer, Unit, finish, return_if, when, word
from oarlock_transforms.native.core.heap import MOST_ROWS, vector_with_room
from oarlock_transforms.native.core.heap_objects import VECTOR, Vector, layout_code

FAULT, NO_MEMORY = 2**63 - 2, 2**63 - 1
"""The results that are failures. No op gives these otherwise, even as the bits of a float."""


def function_name(op: TextOp, size: int) -> str:
    return f"oar_{op.name}_{size}"


def is_within(code: Lanes, low: int, high: int) -> Lanes:
    """For unsigned codes."""
    return code - low <= high - low


def lane_bits(mask: Lanes) -> Lanes:
    """A word with one bit for each lane, from the lowest."""
    bits = llvm.bitcast(ir.IntegerType.get_signless(mask.width), mask.value)
    return Lanes(bits, np.dtype(f"u{mask.width // 8}")).astype(INT64)


class View:
    def __init__(self, handle: Lanes, start: Integer, length: Integer, size: int) -> None:
        self.vector, self.start, self.length, self.size = Vector(handle), word(start), word(length), size

    @property
    def rows(self) -> Pointer:
        """A collection sees only handles, so this must be asked for after any allocation."""
        return Pointer.at(self.vector.first, np.dtype(f"u{self.size}")) + self.start

    @property
    def operands(self) -> tuple[Lanes, ...]:
        return self.vector.address, self.start, self.length

    def after(self, count: Lanes) -> View:
        return View(self.vector.address, self.start + count, self.length - count, self.size)

    def check(self) -> None:
        return_if(seldom(self.vector.address.eq(0)), FAULT)
        return_if(seldom(self.vector.code.ne(layout_code(VECTOR, 0, self.size))), FAULT)
        rows, start, length = (x.bitcast(UINT64) for x in (self.vector.length, self.start, self.length))
        return_if(seldom((start > rows) | (length > rows - start)), FAULT)


class Functions:
    """Defines and calls those for one size of character."""

    frame: Lanes
    """Of the function that is being defined."""

    def __init__(self, unit: Unit, size: int) -> None:
        self.unit, self.size = unit, size

    def define(self, op: TextOp, body: Callable[..., Integer]) -> None:
        """`body` takes this object, and then the op's views and ints."""
        words, end = [machine_type(INT64)] * (1 + len(op.operands)), op.views * len(VIEW)
        with self.unit.define(function_name(op, self.size), words, export=True, inline=False) as arguments:
            self.frame, *given = (Lanes(x, INT64) for x in arguments)
            views = [View(given[k], given[k + 1], given[k + 2], self.size) for k in range(0, end, len(VIEW))]
            for view in views:
                view.check()
            finish(body(self, *views, *given[end:]))

    def call(self, op: TextOp, *views: View) -> Any:
        return self.unit.call(
            function_name(op, self.size), self.frame, *(x for y in views for x in y.operands)
        )

    def new(self, length: Integer, room: Lanes | None = None, size: int = 0) -> View:
        """All of a new vector, whose rows are not set. It may collect."""
        size = size or self.size
        made = new_vector(self.unit, self.frame, word(length), word(length) if room is None else room, size)
        return_if(seldom(made.eq(0)), NO_MEMORY)
        return View(made, 0, length, size)

    def copy(self, target: Pointer, source: Pointer, count: Lanes) -> None:
        with when(count.eq(1)):
            target[0] = source[0]
        with when(count > 1):
            self.unit.call("memcpy", target.address, source.address, count * self.size)


def new_vector(unit: Unit, frame: Lanes, length: Lanes, room: Lanes, size: Integer) -> Lanes:
    """One of `length` rows that are not set, with `room` for at least as many, or 0."""
    return unit.call("oar_text_new", frame, length, room, size)


def define_new(unit: Unit) -> None:
    @unit.function
    def text_new(frame: Lanes, length: Lanes, room: Lanes, size: Lanes) -> Lanes:
        return_if(room.bitcast(UINT64) > MOST_ROWS)
        unit.call("oar_heap_collect_if_due", frame)
        made = vector_with_room(unit, frame, size * layout_code(0, 0, 1) + VECTOR, room * size)
        made.length = length
        return made.address
