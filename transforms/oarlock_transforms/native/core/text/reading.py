"""Comparing, hashing and searching text."""

from __future__ import annotations

import functools

import numpy as np
from mlir.dialects import llvm, vector

from oarlock_dialect.lanes import Lanes, constant, instruction, lesser, machine_type
from oarlock_dialect.ops import text
from oarlock_dialect.types import BOOL, INT32, INT64, UINT8, UINT64
from oarlock_transforms.native.core.builder import (
    Integer,
    Pointer,
    Variable,
    accumulate,
    first_lanes,
    for_,
    leave,
    return_if,
    when,
    while_,
)
from oarlock_transforms.native.core.text.views import Functions, View, lane_bits

_GROUP = 8
"""Most words are no longer, so they take one masked load and no loop whose end is hard to predict."""
_SEARCHED_BYTES, _IN_KEY = 64, 7
_PACKED = text.SHARED_HASHES >> 1
"""The bit that marks the hash of a short text, all of which is in the bits below."""
_MULTIPLIER = 0x9E3779B97F4A7C15
_WEIGHTS = np.array([pow(0x2C1B3C6D, k + 1, 2**32) for k in range(_GROUP)], np.uint32)


def define(functions: Functions) -> None:
    for op, body in {
        text.equal: _equal,
        text.order: _order,
        text.sort_key: _sort_key,
        text.hash_: _hash,
        text.find: functools.partial(_find, backwards=False),
        text.rfind: functools.partial(_find, backwards=True),
        text.count: _count,
    }.items():
        functions.define(op, body)  # type: ignore[arg-type]


def _group(rows: Pointer, left: Lanes) -> Lanes:
    return rows.load(_GROUP, first_lanes(lesser(left, _GROUP), _GROUP))


def _are_same(functions: Functions, a: Pointer, b: Pointer, count: Lanes) -> Lanes:
    return functions.unit.call("memcmp", a.address, b.address, count * functions.size, returns=INT32).eq(0)


def _equal(functions: Functions, a: View, b: View) -> Integer:
    return_if(a.length.ne(b.length), 0)
    with when(a.length <= _GROUP):
        leave((~_group(a.rows, a.length).ne(_group(b.rows, a.length)).any()).astype(INT64))
    return _are_same(functions, a.rows, b.rows, a.length).astype(INT64)


def _order(functions: Functions, a: View, b: View) -> Integer:
    first, second, shared = a.rows, b.rows, lesser(a.length, b.length)
    with for_(0, shared, _GROUP) as at:
        unequal = lane_bits(_group(first + at, shared - at).ne(_group(second + at, shared - at)))
        with when(unequal.ne(0)):
            place = at + instruction("math.cttz", unequal)
            leave(first[place].astype(INT64) - second[place].astype(INT64))
    return a.length - b.length


def _sort_key(functions: Functions, view: View) -> Integer:
    """A byte for each of the first few characters, up to one that a byte cannot tell from others."""
    rows, key = view.rows, Variable((view.length > _IN_KEY).astype(INT64))
    with for_(0, lesser(view.length, _IN_KEY)) as at:
        digit = lesser(rows[at].astype(INT64) + 1, 0xFF)
        key.set(key.get() | digit << (_IN_KEY - 1 - at) * 8 + 1)
        return_if(digit.eq(0xFF), key.get() | 1)
    return key.get()


def _hash(functions: Functions, view: View) -> Integer:
    rows, weights = view.rows, functions.unit.literal(_WEIGHTS).load(_GROUP)
    with when(view.length.eq(1)):
        leave(rows[0].astype(INT64))
    with when(view.length <= _IN_KEY):
        codes = _group(rows, view.length)
        with when(~(codes > 0xFF).any() if view.size > 1 else constant(True, BOOL)):
            packed = Lanes(llvm.bitcast(machine_type(INT64), codes.astype(UINT8).value), UINT64)
            # Each step can be undone, so no two texts meet.
            mixed = (packed << 3 | view.length.bitcast(UINT64)) * _MULTIPLIER & _PACKED - 1
            leave((mixed ^ mixed >> 30 | _PACKED).bitcast(INT64))

    def mix(at: Lanes, earlier: Lanes) -> list[Lanes]:
        terms = _group(rows + at, view.length - at).astype(np.uint32) * weights
        total = vector.reduction(machine_type(terms.dtype), vector.CombiningKind.ADD, terms.value)
        mixed = (earlier ^ Lanes(total, terms.dtype).astype(UINT64)) * _MULTIPLIER
        return [mixed ^ mixed >> 32]

    (mixed,) = accumulate(0, view.length, _GROUP, [view.length.bitcast(UINT64) << 32], mix)
    return (mixed >> 2 | text.SHARED_HASHES).bitcast(INT64)


def _find(functions: Functions, view: View, sought: View, backwards: bool) -> Integer:
    """Tests many positions at once for the first and last characters, and only then compares the rest."""
    rows, wanted, last = view.rows, sought.rows, sought.length - 1
    return_if((places := view.length - last) <= 0, -1)
    return_if(last < 0, view.length if backwards else 0)
    width, head, tail, compared = _SEARCHED_BYTES // view.size, wanted[0], wanted[last], Variable(0)
    with for_(0, places, width) as passed:
        count, may_match = lesser(places - passed, width), Variable(1)
        low = places - passed - count if backwards else passed
        with when(count.eq(width)):
            hits = (rows + low).load(width).eq(head) & (rows + (low + last)).load(width).eq(tail)
            may_match.set(hits.any().astype(INT64))
        with when(may_match.get().ne(0)):
            with for_(0, count) as k:
                at = low + count - 1 - k if backwards else low + k
                with when(rows[at].eq(head) & rows[at + last].eq(tail)):
                    return_if(last < 2, at)
                    return_if(_are_same(functions, rows + at, wanted, last), at)
                    compared.set(compared.get() + last)
            if not backwards:
                with when(compared.get() > 8 * (passed + last + _SEARCHED_BYTES)):
                    _find_in_linear_time(functions, view, sought, passed + count)
    return -1


def _find_in_linear_time(functions: Functions, view: View, sought: View, passed: Lanes) -> None:
    """The C library's search knows only bytes, so it may find a match that begins inside a character."""
    first, size = view.rows.address, view.size
    at, end = Variable(first + passed * size), first + view.length * size
    with while_(lambda: at.get() < end):
        pattern = sought.rows.address, sought.length * size
        found = functions.unit.call("memmem", at.get(), end - at.get(), *pattern)
        return_if(found.eq(0), -1)
        return_if(((found - first) % size).eq(0), (found - first) // size)
        at.set(found + 1)
    leave(-1)


def _count(functions: Functions, view: View, sought: View) -> Integer:
    return_if(sought.length.eq(0), view.length + 1)
    with when(sought.length.eq(1)):
        rows, wanted = view.rows, sought.rows[0]
        leave(
            *accumulate(
                0, view.length, 1, [constant(0)], lambda at, n: [n + rows[at].eq(wanted).astype(INT64)]
            )
        )
    total, passed = Variable(0), Variable(0)
    with while_(lambda: passed.get() < view.length):
        return_if((found := functions.call(text.find, view.after(passed.get()), sought)) < 0, total.get())
        total.set(total.get() + 1)
        passed.set(passed.get() + found + sought.length)
    return total.get()
