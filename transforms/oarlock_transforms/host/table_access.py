"""What `lower-host` makes of the ops on the tables of sets: a few functions for each layout.

Only the look at a search's first slot is inlined. None of them polls, since none takes longer than copying the table.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from mlir import ir

from oarlock_dialect.lanes import Lanes, lesser, machine_type, seldom, select
from oarlock_dialect.ops import lowered_heap
from oarlock_dialect.ops.set_tables import CURSOR_BITS, EMPTY_SLOT, VACATED_SLOT
from oarlock_dialect.schema import Op
from oarlock_dialect.types import INT64, UINT64
from oarlock_transforms.host.heap_access import place_in
from oarlock_transforms.host.host_function import HostFunction
from oarlock_transforms.native.core.builder import (
    WORD,
    Integer,
    Unit,
    Variable,
    finish,
    for_,
    leave,
    return_if,
    when,
    while_,
    word,
)
from oarlock_transforms.native.core.heap_objects import Vector, size_in

_NEIGHBOURS, _SHIFT = 9, 5
_STEP_BITS, _LAST_JUMP = 4, 13
"""A cursor has how many neighbours have been passed, and above that how many jumps, until the hash is used up."""


def _shifted(hashed: Lanes, places: Integer) -> Lanes:
    return (hashed.bitcast(UINT64) >> word(places).bitcast(UINT64)).bitcast(INT64)


@dataclass(frozen=True)
class _Layout:
    unit: Unit
    code: int
    offset: int

    def call(self, body: Callable[..., Integer], *operands: Lanes, inline: bool | None = None) -> Lanes:
        """`body(self, *operands)` builds the function, once in a module."""
        if not self.unit.has(name := f"table{body.__name__}_{self.code}_{self.offset}"):
            with self.unit.define(name, [machine_type(INT64)] * len(operands), inline=inline) as given:
                finish(body(self, *(Lanes(x, INT64) for x in given)))
        return self.unit.call(name, *operands)


class _Table:
    def __init__(self, layout: _Layout, handle: Lanes) -> None:
        vector = Vector.of_layout(handle, layout.code)
        self._layout, self._first, self.mask = layout, vector.first, vector.length - 1

    def word(self, slot: Lanes, offset: int) -> Any:
        code = self._layout.code
        return place_in(self._first, slot * size_in(code), code, offset).to(INT64)

    def mark(self, slot: Lanes) -> Lanes:
        return self.word(slot, self._layout.offset).load()

    @contextlib.contextmanager
    def search(self, mark: Lanes, after: Lanes | None = None) -> Iterator[tuple[Lanes, Lanes]]:
        """Loops over the slots and their cursors: one slot and its neighbours if they all fit, and then a jump.

        It ends only in a table without an empty slot, which no traced program makes.
        """
        start, passed, jumps, rest = Variable(~mark & self.mask), Variable(0), Variable(0), Variable(~mark)
        if after is not None:
            with when(after >= 0):
                step = after & 2**_STEP_BITS - 1
                start.set((after >> CURSOR_BITS) - step & self.mask)
                passed.set(step + 1)
                jumps.set(lesser(after >> _STEP_BITS & 2 ** (CURSOR_BITS - _STEP_BITS) - 1, _LAST_JUMP))
                rest.set(select(jumps.get() < _LAST_JUMP, _shifted(~mark, jumps.get() * _SHIFT & 63), 0))
        with while_(lambda: jumps.get() <= self.mask + _LAST_JUMP):
            first = start.get()
            progress = lesser(jumps.get(), _LAST_JUMP) << _STEP_BITS
            with for_(
                passed.get(), select(first + _NEIGHBOURS <= self.mask, word(_NEIGHBOURS + 1), 1)
            ) as step:
                yield first + step, first + step << CURSOR_BITS | progress | step
            rest.set(_shifted(rest.get(), _SHIFT))
            start.set(first * 5 + 1 + rest.get() & self.mask)
            passed.set(0)
            jumps.set(jumps.get() + 1)


def _has_member(mark: Lanes) -> Lanes:
    return mark.ne(EMPTY_SLOT) & mark.ne(VACATED_SLOT)


def _probe(layout: _Layout, handle: Lanes, mark: Lanes, after: Lanes) -> Integer:
    table = _Table(layout, handle)
    with when(~seldom(after >= 0)):
        found = table.mark(slot := ~mark & table.mask)
        return_if(found.eq(mark), slot << CURSOR_BITS)
        return_if(found.eq(EMPTY_SLOT), ~slot)
    return layout.call(_probe_further, handle, mark, after, inline=False)


def _probe_further(layout: _Layout, handle: Lanes, mark: Lanes, after: Lanes) -> Integer:
    table = _Table(layout, handle)
    with table.search(mark, after) as (slot, cursor):
        return_if((found := table.mark(slot)).eq(mark), cursor)
        return_if(found.eq(EMPTY_SLOT), ~slot)
    return ~0


def _vacancy(layout: _Layout, handle: Lanes, mark: Lanes) -> Integer:
    table, vacated = _Table(layout, handle), Variable(-1)
    with table.search(mark) as (slot, _):
        with when((found := table.mark(slot)).eq(EMPTY_SLOT)):
            leave(select(vacated.get() < 0, slot, vacated.get()))
        vacated.set(select(found.eq(VACATED_SLOT), slot, vacated.get()))
    return 0


def _next_member(layout: _Layout, handle: Lanes, after: Lanes) -> Integer:
    table, slot = _Table(layout, handle), Variable(after + 1)
    with while_(lambda: slot.get().bitcast(UINT64) <= table.mask.bitcast(UINT64)):
        return_if(_has_member(table.mark(slot.get())), slot.get())
        slot.set(slot.get() + 1)
    return -1


def _first_empty(layout: _Layout, handle: Lanes, mark: Lanes) -> Integer:
    table = _Table(layout, handle)
    with table.search(mark) as (slot, _):
        return_if(table.mark(slot).eq(EMPTY_SLOT), slot)
    return 0


def _spread(layout: _Layout, target_handle: Lanes, source_handle: Lanes) -> Integer:
    target, source = _Table(layout, target_handle), _Table(layout, source_handle)
    with for_(0, source.mask + 1) as old, when(_has_member(mark := source.mark(old))):
        slot = Variable(~mark & target.mask)
        with when(target.mark(slot.get()).ne(EMPTY_SLOT)):
            slot.set(layout.call(_first_empty, target_handle, mark, inline=False))
        for offset in range(0, size_in(layout.code), WORD):
            target.word(slot.get(), offset).store(source.word(old, offset).load())
    return 0


def _lower(
    body: Callable[..., Integer],
    inline: bool,
    host: HostFunction,
    *operands: ir.Value,
    code: int,
    offset: int,
) -> ir.Value:
    given = (Lanes(x, INT64) for x in operands)
    return _Layout(host.unit, code, offset).call(body, *given, inline=inline).value


TABLE_RULES: dict[Op, Callable[..., Any]] = {
    lowered_heap.slots_probe: functools.partial(_lower, _probe, True),
    lowered_heap.slots_vacancy: functools.partial(_lower, _vacancy, False),
    lowered_heap.slots_next: functools.partial(_lower, _next_member, True),
    lowered_heap.slots_spread: functools.partial(_lower, _spread, False),
}
