"""What ctypes and cffi share: pointers into arrays, and the call of a C function."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.frontend.intrinsics.conversions import python_number
from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import CALL_OUTSIDE, USE_OUTSIDE
from oarlock.frontend.objects import operands
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.signatures import Source
from oarlock_dialect.ops import arrays, foreign
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import INT32, INT64


class ForC:
    """A value that exists to be given to a C function. Whatever else the real one can do is refused."""

    def __getattr__(self, *ignored: Any) -> Any:
        refuse("in compiled code, a pointer or a C value can only be given to a C function", USE_OUTSIDE)


_ARITHMETIC = "add sub mul floordiv truediv mod divmod pow and or xor lshift rshift".split()
_OTHERS = "eq ne lt le gt ge hash bool int float index neg repr str format len iter getitem setitem".split()
for _name in (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), *_OTHERS):
    setattr(ForC, f"__{_name}__", ForC.__getattr__)


class Pointer(ForC):
    """To the first element of an array, or null. `_kind` is its type in ctypes or cffi."""

    def __init__(self, array: Any, kind: Any) -> None:
        self._array, self._kind = array, kind


def parts_of(t: Tracer, value: Any) -> tuple[Any, Any]:
    """The array and the type of a `Pointer`, or two `None`s for anything else."""
    if not (isinstance(value, v.Object) and issubclass(value.kind, Pointer)):
        return None, None
    return t.call(getattr, value, "_array"), t.constant(t.call(getattr, value, "_kind"), "a pointer's type")


def is_array(value: Any) -> bool:
    return v.python_type(value) is np.ndarray


def is_real(value: Any, kinds: str) -> bool:
    """Whether it is a scalar whose dtype is of one of those kinds."""
    is_scalar = operands.is_number(value) or issubclass(v.python_type(value), np.number)
    return is_scalar and np.dtype(v.python_type(value)).kind in kinds


def unfit(name: str, position: int) -> Unsupported:
    return Unsupported(
        f"argument {position + 1} of the C function `{name}` has a type that is wrong or is not supported",
        f"pass only numbers and pointers into arrays, or {CALL_OUTSIDE}",
    )


@functools.cache
def _source_of(address: int) -> Source:
    return Source.root([address]).item(0).spelt("the address of a C function")


def call(t: Tracer, address: int, arguments: Sequence[v.Array | None], result: np.dtype | None) -> Any:
    """An argument is a scalar of its C type, an array for a pointer to it, or `None` for a null pointer."""
    given = []
    for x in arguments:
        if x is None:
            given.append(t.ssa(np.int64(0)))
        elif x.type.ref:
            t.emit(foreign.lend, x.value, t.emit(arrays.is_packed, x.value))
            given.append(x.value)
        else:  # C passes no integer narrower than an `int`.
            is_narrow = x.dtype.kind != "f" and x.dtype.itemsize < INT32.itemsize
            given.append(t.emit(ew.cast, x.value, dtype=INT32) if is_narrow else x.value)
    # As an input, the address leaves the program the same in every process, so that the cache serves it.
    function = t.inputs.measured(_source_of(address), address)
    value = v.Array(
        t.emit(foreign.c_call, function.value, *given, returns=INT64 if result is None else result)
    )
    return None if result is None else python_number(t, value)
