"""What ctypes and cffi share: pointers into arrays, and the call of a C function."""

from __future__ import annotations

import functools
import gc
import types
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.intrinsics.conversions import python_number
from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import CALL_OUTSIDE, USE_OUTSIDE
from oarlock.frontend.model.hints import Hint, InlineHelper, KeepVariables
from oarlock.frontend.objects import operands
from oarlock.frontend.provenance import is_library, is_ours
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.signatures import Source
from oarlock_dialect.builder import definition
from oarlock_dialect.ops import arrays, foreign, views
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.regions import producer
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import INT32, INT64
from oarlock_transforms.analysis.aliasing import is_reference

_CALLBACK_TYPES = ("CThunkObject", "__CDataOwnGC")
"""The names of ctypes' and of cffi's."""

_CHECKED = weakref.WeakSet[Tracer]()
"""The traces that have looked for callbacks."""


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


def _is_from_outside(t: Tracer, array: ir.Value) -> bool:
    while (source := producer(array)) is not None and isinstance(definition(source), views.View):
        if definition(source) is views.reshape:  # It may be a copy.
            return False
        array = source.operands[0]
    return source is None and array.owner == t.emitter.entry


def _held_arrays(t: Tracer) -> list[ir.Value]:
    """The references, and the lists of them, that variables and outside objects lead to."""
    state, frame = t.path.state, t.frame
    boxes = [box for box in state if isinstance(box, v.Variable) or getattr(box, "source", None)]
    while frame is not None:
        boxes += frame.scope.variables.values()
        frame = frame.caller  # type: ignore[assignment]
    seen, found = {*boxes}, {}
    for box in boxes:
        for part in v.contained(state.get(v.holder_of(box), box.initial)):
            if isinstance(part, v.Runtime) and is_reference(part.value):
                found[part.value] = None
            elif isinstance(part, v.Box) and part not in seen:
                seen.add(part)
                boxes.append(part)
    return [*found]


def _refuse_callbacks() -> None:
    """C may have been given any that exists, and compiled code would not see what its Python function changes."""
    for thunk in (x for x in gc.get_objects() if type(x).__name__ in _CALLBACK_TYPES):
        held = gc.get_referents(thunk)
        for function in (
            *held,
            *gc.get_referents(*(x for x in held if type(x) in (tuple, types.MethodType))),
        ):
            if type(function) is types.FunctionType and _is_users(function):
                raise Unsupported(
                    f"C code may call back into `{function.__qualname__}`, which needs the interpreter",
                    CALL_OUTSIDE,
                )


def _is_users(function: types.FunctionType) -> bool:
    return not (is_ours(function) or is_library(function) or "llvmlite" in function.__code__.co_filename)


def call(
    t: Tracer,
    address: int,
    arguments: Sequence[v.Array | None],
    result: np.dtype | None,
    around: Sequence[int] = (),
) -> Any:
    """An argument is a scalar of its C type, an array for a pointer to it, or `None` for a null pointer.

    `around` has the addresses of a function to call just before, and of one to call just after.
    """
    # A callee could not reach the arrays of its callers.
    if t.calls.families:
        raise Unsupported("a recursive function cannot call C", "write the recursion as a loop")
    hints: set[Hint] = {InlineHelper(x.code.definition) for x in t.frame.users_frames()[1:]}
    if any(x is not None and x.type.ref and not _is_from_outside(t, x.value) for x in arguments):
        hints.add(KeepVariables())
    t.hints.restart_with(frozenset(hints))
    if t not in _CHECKED:
        _refuse_callbacks()
        _CHECKED.add(t)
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
    for before in around[:1]:
        _emit_call(t, before)
    value = _emit_call(t, address, *given, result=result)
    for after in around[1:]:
        _emit_call(t, after)
    if t.hints.wants(KeepVariables()):
        for held in _held_arrays(t):
            t.emit(foreign.keep, held)
    return None if result is None else python_number(t, v.Array(value))


def _emit_call(t: Tracer, address: int, *given: ir.Value, result: np.dtype | None = None) -> ir.Value:
    # As an input, the address leaves the program the same in every process, so that the cache serves it.
    function = t.inputs.measured(_source_of(address), address)
    return t.emit(foreign.c_call, function.value, *given, returns=INT64 if result is None else result)
