"""Calls of C functions through ctypes."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from oarlock.frontend.library.foreign import c_calls
from oarlock.frontend.library.foreign.c_calls import ForC, Pointer
from oarlock.frontend.library.primitives import known, refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import CALL_OUTSIDE
from oarlock.frontend.model.table import handles, implements, intrinsic, primitive
from oarlock.frontend.objects import classes, operands
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported

_NUMBERS: dict[Any, np.dtype] = {
    getattr(ctypes, f"c_{name}"): np.dtype(getattr(ctypes, f"c_{name}"))
    for name in "bool byte ubyte short ushort int uint long ulong longlong ulonglong float double".split()
}
_PLAIN_CALL = ctypes.CFUNCTYPE(None)._flags_
"""Other flags keep the GIL or save `errno`."""
_ARRAY_FLAGS = {0x1: "c_contiguous", 0x2: "f_contiguous", 0x100: "aligned", 0x400: "writeable"}
_NDPOINTER: Any = np.ctypeslib.ndpointer().__base__


class _ArrayInterface(Pointer):
    """`x.ctypes`."""

    @property
    def data(self) -> Pointer:
        return Pointer(self._array, int)

    def data_as(self, obj: Any) -> Pointer:
        return Pointer(self._array, known(obj, "the type of a pointer"))


@implements(np.ndarray.ctypes)
def _interface(x: Any) -> _ArrayInterface:
    return _ArrayInterface(x, ctypes.c_void_p)


@implements(ctypes.c_void_p)
def _untyped(value: Any = None) -> Pointer:
    if value is not None and not (isinstance(value, Pointer) and value._kind is int):
        refuse("`c_void_p` takes only `None` or an array's `ctypes.data`")
    return Pointer(None if value is None else value._array, ctypes.c_void_p)


@implements(ctypes.cast)
def _cast(obj: Any, typ: Any) -> Pointer:
    if not isinstance(obj, Pointer):
        refuse("`ctypes.cast` takes only a pointer into an array")
    return Pointer(obj._array, known(typ, "the type of a pointer"))


@intrinsic(ctypes.POINTER)
def _pointer_type(t: Tracer, kind: Any, /) -> Any:
    if t.constant(kind, "the type that is pointed to") not in _NUMBERS:
        raise Unsupported("`POINTER` takes only the types of numbers", CALL_OUTSIDE)
    return ctypes.POINTER(kind)


class _Cell(ForC):
    """An instance of a type such as `c_double`."""

    def __init__(self, kind: Any, value: Any) -> None:
        self._kind, self._array = kind, np.array([_as_number(value, kind)])

    @property
    def value(self) -> Any:
        return self._array[0].item()

    @value.setter
    def value(self, value: Any) -> None:
        self._array[0] = _as_number(value, self._kind)


def _define(kind: Any) -> None:
    @implements(kind)
    def _new_cell(value: Any = 0) -> _Cell:
        return _Cell(kind, value)


for _kind in _NUMBERS:
    _define(_kind)


@implements(ctypes.byref, ctypes.pointer)
def _reference(cell: Any, /) -> Pointer:
    if not isinstance(cell, _Cell):
        refuse("compiled code can point only to a number of ctypes that it has made")
    return Pointer(cell._array, ctypes.POINTER(cell._kind))


def _number(t: Tracer, value: Any, kind: Any) -> Any:
    """ctypes cuts an integer down to its type, and takes no float for one."""
    if not c_calls.is_real(value, "biu" if _NUMBERS[kind].kind in "iu" else "biuf"):
        raise Unsupported(f"a {v.python_type(value).__name__} cannot be converted to `{kind.__name__}`")
    if v.is_constant(value):
        return operands.array(t, _NUMBERS[kind].type(kind(value).value))
    return t.call(np.astype, operands.array(t, value), _NUMBERS[kind])


_as_number = primitive(_number)


@handles("attribute", "ctypes.CDLL")
def _function_of(t: Tracer, library: v.Opaque, name: str) -> Any:
    if name.startswith("_") or not hasattr(library.target, name) or name not in vars(library.target):
        raise classes.refusal_of(library, name)
    return t.inputs.resolved(library.attribute(name))


@handles("call", "_ctypes.CFuncPtr")
def _call(t: Tracer, given: v.Opaque, /, *args: Any) -> Any:
    function, name = given.target, str(given.source)
    declared, result = _guarded_types(t, given), function.restype
    is_python = any(type(x).__name__ == "CThunkObject" for x in (function._objects or {}).values())
    if is_python or function.errcheck or function._flags_ != _PLAIN_CALL or not function:
        raise Unsupported(
            f"`{name}` is null, needs the interpreter, saves `errno` or has an `errcheck`", CALL_OUTSIDE
        )
    if result not in (None, ctypes.c_void_p, *_NUMBERS):
        raise Unsupported(
            f"the C function `{name}` must return a number, a `c_void_p` or nothing", CALL_OUTSIDE
        )
    if declared and len(args) != len(declared):
        raise Unsupported(f"the C function `{name}` takes {len(declared)} arguments", CALL_OUTSIDE)
    arguments = []
    for position, value in enumerate(args):
        arguments.append(_argument(t, value, declared[position] if declared else None, position))
        if arguments[-1] is NotImplemented:
            raise c_calls.unfit(name, position)
    address = ctypes.cast(function, ctypes.c_void_p).value or 0
    if result is ctypes.c_void_p:
        return t.call(_address_or_none, c_calls.call(t, address, arguments, np.dtype(np.uint64)))
    return c_calls.call(t, address, arguments, _NUMBERS.get(result))


def _address_or_none(address: int) -> int | None:
    return address or None


def _guarded_types(t: Tracer, given: v.Opaque) -> tuple[Any, ...]:
    """The function's `argtypes`. They are often set again to an equal list, so each has a guard of its own."""
    listed = given.attribute("argtypes")
    kinds = tuple(listed.target or ())
    for part in (given, given.attribute("restype"), given.attribute("errcheck")):
        t.outside.guard("identical", part.source, part.target)
    t.outside.guard("has_type", listed.source, type(listed.target))
    if listed.target is not None:
        t.outside.guard("has_length", listed.source, len(kinds))
    for position, kind in enumerate(kinds):
        t.outside.guard("identical", listed.source.item(position), kind)
    return kinds


def _argument(t: Tracer, value: Any, declared: Any, position: int) -> Any:
    """What `c_calls.call` takes for it, or `NotImplemented`. Without `argtypes`, nothing is `declared`."""
    is_typed_pointer = declared in map(ctypes.POINTER, _NUMBERS)
    takes_any_pointer = declared in (None, ctypes.c_void_p)
    if isinstance(value, v.Object) and value.kind is _Cell:
        array, kind = t.call(getattr, value, "_array"), t.call(getattr, value, "_kind")
        if declared in (None, kind):
            return t.call(np.ndarray.__getitem__, array, 0)
        return array if declared is ctypes.POINTER(kind) else NotImplemented
    array, kind = c_calls.parts_of(t, value)
    if kind is not None:
        fits = declared is ctypes.c_void_p or (kind is not int if declared is None else declared is kind)
        return array if fits else NotImplemented
    if value is None:
        return None if takes_any_pointer or is_typed_pointer else NotImplemented
    if takes_any_pointer and v.python_type(value) in (int, bool):
        return _number(t, value, ctypes.c_int if declared is None else ctypes.c_int64)
    if declared in _NUMBERS:
        return _number(t, value, declared)
    if isinstance(declared, type) and issubclass(declared, _NDPOINTER) and c_calls.is_array(value):
        return _checked_array(t, value, declared, position)
    return NotImplemented


def _checked_array(t: Tracer, x: v.Array, declared: Any, position: int) -> Any:
    flags = declared._flags_ or 0
    has_type = (declared._dtype_ is None or declared._dtype_ == x.dtype) and declared._ndim_ in (None, x.rank)
    if not has_type or flags & ~sum(_ARRAY_FLAGS):
        return NotImplemented
    wanted = tuple(name for bit, name in _ARRAY_FLAGS.items() if flags & bit)
    listed = [name.upper() for name in wanted]
    t.call(_require_layout, x, declared._shape_, wanted, f"argument {position + 1}: TypeError:", str(listed))
    return x


def _require_layout(x: Any, shape: Any, flags: tuple[str, ...], heading: str, listed: str) -> None:
    if shape is not None and x.shape != shape:
        raise ctypes.ArgumentError(f"{heading} array must have shape {shape}")
    for flag in flags:
        if not getattr(x.flags, flag):
            raise ctypes.ArgumentError(f"{heading} array must have flags {listed}")
