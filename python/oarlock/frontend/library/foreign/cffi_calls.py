"""Calls of C functions through cffi, in its ABI and API modes."""

from __future__ import annotations

import operator
import sys
import types
from typing import Any

import numpy as np

from oarlock.frontend.library.foreign import c_calls
from oarlock.frontend.library.foreign.c_calls import Pointer
from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import CALL_OUTSIDE, unusable
from oarlock.frontend.model.table import handles, primitive
from oarlock.frontend.objects import classes, operands
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime.linking.ufuncs import capsule_table
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.schema import Unsupported

_RESTORE_ERRNO, _SAVE_ERRNO = 13, 14
_NOT_INTEGERS = {"float": np.float32, "double": np.float64, "_Bool": np.bool_}


def _backend() -> Any:
    return sys.modules["_cffi_backend"]


def _dtype(ctype: Any) -> np.dtype | None:
    """That of a C type for which cffi takes and gives numbers."""
    if ctype.cname in _NOT_INTEGERS:
        return np.dtype(_NOT_INTEGERS[ctype.cname])
    is_text = ctype.cname in ("char", "wchar_t", "char16_t", "char32_t")
    is_float = "double" in ctype.cname or "complex" in ctype.cname
    if ctype.kind not in ("primitive", "enum") or is_text or is_float:
        return None
    return np.dtype(f"{'i' if int(_backend().cast(ctype, -1)) < 0 else 'u'}{_backend().sizeof(ctype)}")


def _number(t: Tracer, value: Any, dtype: np.dtype) -> Any:
    """An integer must fit its type."""
    if not c_calls.is_real(value, "biuf" if dtype.kind == "f" else "biu"):
        return NotImplemented
    if dtype.kind == "b" and v.python_type(value) is not bool:
        return NotImplemented
    if dtype.kind in "iu" and not (operands.is_numpy(value) and np.can_cast(value.dtype, dtype)):
        value = t.call(int, value)
    return v.Array(t.emit(ew.cast, t.ssa(value), dtype=dtype))


@handles("attribute", "_cffi_backend.Lib", "cffi.api._make_ffi_library.<locals>.FFILibrary")
def _function_of(t: Tracer, library: v.Opaque, name: str) -> Any:
    """A variable is refused, since any call may change it."""
    try:
        found, again = getattr(library.target, name), getattr(library.target, name)
    except (AttributeError, ValueError, NotImplementedError):
        raise classes.refusal_of(library, name) from None
    if name.startswith("__") or found is not again or not callable(found):
        raise classes.refusal_of(library, name)
    return t.inputs.resolved(library.attribute(name))


@handles("method", "_cffi_backend.Lib")
def _call_compiled(t: Tracer, function: types.BuiltinFunctionType, /, *args: Any) -> Any:
    return _call(t, _backend().FFI().addressof(function.__self__, function.__name__), function.__name__, args)


@handles("call", "_cffi_backend._CDataBase")
def _call_pointer(t: Tracer, given: v.Opaque, /, *args: Any) -> Any:
    # A subclass owns what it points to, as a callback into Python does.
    if type(given.target).__name__ != "_CDataBase" or _backend().typeof(given.target).kind != "function":
        raise unusable(given.source, given.target)
    t.outside.guard("identical", given.source, given.target)
    return _call(t, given.target, str(given.source), args)


def _call(t: Tracer, function: Any, name: str, args: tuple[Any, ...]) -> Any:
    ctype = _backend().typeof(function)
    address = int(_backend().cast(_backend().new_primitive_type("uintptr_t"), function))
    if not address or ctype.ellipsis or len(args) != len(ctype.args):
        raise Unsupported(
            f"the C function `{name}` is null or variadic, or takes other arguments", CALL_OUTSIDE
        )
    if (result := _dtype(ctype.result)) is None and ctype.result.kind != "void":
        raise Unsupported(f"the C function `{name}` must return a number or nothing", CALL_OUTSIDE)
    arguments = [_argument(t, *pair) for pair in zip(args, ctype.args, strict=True)]
    for position in (k for k, x in enumerate(arguments) if x is NotImplemented):
        raise c_calls.unfit(name, position)
    return c_calls.call(t, address, arguments, result, _errno_keepers())


def _errno_keepers() -> list[int]:
    """The functions of cffi's C API that copy `ffi.errno` to C's `errno`, and back."""
    return capsule_table(_backend()._C_API, b"cffi")[_RESTORE_ERRNO : _SAVE_ERRNO + 1]


def _argument(t: Tracer, value: Any, declared: Any) -> Any:
    if (dtype := _dtype(declared)) is not None:
        return _number(t, value, dtype)
    array, kind = c_calls.parts_of(t, value)
    if declared.kind != "pointer" or not isinstance(kind, type(declared)):
        return NotImplemented
    is_untyped = "void" in (declared.item.kind, kind.item.kind) or (
        t.frame.rules and kind.item.cname == "char"
    )
    return array if is_untyped or kind.item is declared.item else NotImplemented


@handles("attribute", "_cffi_backend.FFI", "cffi.api.FFI")
def _member_of(t: Tracer, ffi: v.Opaque, name: str) -> Any:
    t.outside.guard("identical", ffi.source, ffi.target)
    if name == "NULL":
        return t.call(Pointer, None, ffi.target.typeof("void *"))
    if name not in _METHODS:
        raise classes.refusal_of(ffi, name)
    return v.Method(None, (_METHODS[name], ffi))


@primitive
def _pointer_type(t: Tracer, ffi: v.Opaque, declaration: Any, kinds: tuple[str, ...]) -> tuple[Any, ...]:
    """The type that the text declares, its length if it is an array of a stated one, and the dtype of its items."""
    try:
        ctype = ffi.target.typeof(t.constant(declaration, "a C type"))
    except Unsupported:
        raise
    except Exception as error:  # Each mode has classes of its own for these.
        raise Unsupported(f"cffi does not know this type: {error}") from None
    if ctype.kind not in kinds:
        raise Unsupported(f"the C type `{ctype.cname}` is not supported here", CALL_OUTSIDE)
    return ctype, 1 if ctype.kind == "pointer" else ctype.length, _dtype(ctype.item)


def _from_buffer(ffi: Any, cdecl: Any, python_buffer: Any = None, require_writable: Any = False) -> Pointer:
    declaration, x = ("char[]", cdecl) if python_buffer is None else (cdecl, python_buffer)
    ctype, length, _ = _pointer_type(ffi, declaration, ("pointer", "array"))
    if not isinstance(x, np.ndarray) or length not in (None, 1):
        refuse("`from_buffer` takes only an array, and a type of no stated length")
    if not x.flags.c_contiguous:
        raise ValueError("ndarray is not C-contiguous")
    if require_writable and not x.flags.writeable:
        raise ValueError("buffer source array is read-only")
    return Pointer(x, ctype)


def _cast(ffi: Any, cdecl: Any, source: Any) -> Pointer:
    if not isinstance(source, Pointer):
        refuse("`ffi.cast` takes only an array's `ctypes.data`, or a pointer into an array")
    return Pointer(source._array, _pointer_type(ffi, cdecl, ("pointer",))[0])


@primitive
def _item(t: Tracer, value: Any, dtype: np.dtype) -> Any:
    if (number := _number(t, value, dtype)) is NotImplemented:
        raise Unsupported(f"a {v.python_type(value).__name__} cannot be converted to this C type")
    return number


class _Owner(Pointer):
    """What `ffi.new` gives."""

    def _position(self, index: Any) -> int:
        if not 0 <= operator.index(index) < len(self._array):
            raise IndexError("index out of range for this cdata")
        return index

    def __getitem__(self, index: Any) -> Any:
        return self._array[self._position(index)].item()

    def __setitem__(self, index: Any, value: Any) -> None:
        self._array[self._position(index)] = _item(value, self._array.dtype)


def _new(ffi: Any, cdecl: Any, init: Any = None) -> _Owner:
    ctype, length, dtype = _pointer_type(ffi, cdecl, ("pointer", "array"))
    if dtype is None or isinstance(init, list | tuple):
        refuse("`ffi.new` makes only numbers, from at most one value or length")
    made = _Owner(np.zeros(init if length is None else length, dtype), ctype)
    if length is not None and init is not None:
        made[0] = init
    return made


_METHODS = {"from_buffer": _from_buffer, "cast": _cast, "new": _new}
