"""Ops on the table of a set, which probe it as CPython does.

It is a vector with a row for each slot. An int at the byte `offset` of a row is its mark: `EMPTY_SLOT`, `VACATED_SLOT`,
or the complement of a member's hash. The number of rows is a power of two, and some are empty.
"""

from __future__ import annotations

from typing import Any

from oarlock_dialect.ops.heap import HeapOp, record_get
from oarlock_dialect.schema import Effect, register
from oarlock_dialect.types import HANDLE, PY_INT

EMPTY_SLOT, VACATED_SLOT = 0, 0x6B7D_1F35_C90E_A483
"""No hash is -1, and no number has the hash that the second would stand for."""

CURSOR_BITS = 8
"""A cursor has that many below its slot, which say how far a search has come."""


class TableOp(HeapOp):
    attributes = {"handles": int, "size": int, "offset": int}
    effect = Effect.READS

    def infer(self, *operands: Any, offset: int, **layout: Any) -> Any:
        record_get.infer(HANDLE, offset=offset, type=PY_INT, **layout)
        super().infer(*operands, **layout)
        return PY_INT if self.has_result else None


class Probe(TableOp):
    """A cursor, which is 256 times a slot and a little more, for the next row with `mark` in the search for it.

    `after` is the cursor before, or -1. Once the search meets an empty slot, this gives the complement of that.
    """

    name = "table_probe"
    operands, _takes = ("table", "mark", "after"), (HANDLE, PY_INT, PY_INT)


probe = register(Probe())


class Vacancy(TableOp):
    """The slot for a new member with `mark`: the last vacated one in its search, or else the empty one that ends it."""

    name = "table_vacancy"
    operands, _takes = ("table", "mark"), (HANDLE, PY_INT)


vacancy = register(Vacancy())


class NextMember(TableOp):
    """The first slot with a member after `slot`, which may be -1, or else -1."""

    name = "table_next"
    operands, _takes = ("table", "slot"), (HANDLE, PY_INT)


next_member = register(NextMember())


class Spread(TableOp):
    """Copies each row of `source` that has a member, in order, to the first empty slot of its search in `target`."""

    name = "table_spread"
    operands, _takes = ("target", "source"), (HANDLE, HANDLE)
    effect, has_result = Effect.WRITES, False


spread = register(Spread())
