"""Python's own hash of a text. It depends on the process's secret, so CPython's function computes it, without the GIL."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.lanes import Lanes, constant, seldom, select
from oarlock_dialect.types import UINT8
from oarlock_transforms.native.core.builder import (
    Integer,
    Pointer,
    Variable,
    accumulate,
    for_,
    leave,
    return_if,
    stack,
    when,
)
from oarlock_transforms.native.core.text.views import NO_MEMORY, Functions, View

_BYTES_ON_STACK = 512


def python_hash(functions: Functions, view: View) -> Integer:
    """It is that of the characters as CPython stores them: in 1, 2 or 4 bytes each, as the largest needs."""
    unit, rows, length = functions.unit, view.rows, view.length

    def hash_of(address: Lanes, count: Lanes) -> Lanes:
        found = unit.call_address(Pointer.at(unit.call("PyHash_GetFuncDef"))[0], address, count)
        return select(found.eq(-1), -2, found)

    return_if(length.eq(0))
    if view.size > 1:
        zero = constant(0, rows.dtype)
        (seen,) = accumulate(0, length, 1, [zero], lambda at, so_far: [so_far | rows[at]])
        for dtype in map(np.dtype, ("u1", "u2")):
            with when(seen <= np.iinfo(dtype).max):
                count, room = length * dtype.itemsize, Variable(stack(_BYTES_ON_STACK, UINT8).address)
                with when(is_long := seldom(count > _BYTES_ON_STACK)):
                    room.set(unit.call("malloc", count))
                    return_if(room.get().eq(0), NO_MEMORY)
                with for_(0, length) as at:
                    Pointer.at(room.get(), dtype)[at] = rows[at]
                found = hash_of(room.get(), count)
                with when(is_long):
                    unit.call("free", room.get())
                leave(found)
    return hash_of(rows.address, length * view.size)
