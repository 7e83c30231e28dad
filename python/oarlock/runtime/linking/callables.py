"""Lets CPython call an instance of a Python class as cheaply as it calls a function.

A class statement cannot ask for that. Without it, each call makes a tuple of its arguments, and each call of a
method makes a bound method too, which together cost more than a small compiled method does.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from oarlock.runtime.linking.linker import Core

_Class = TypeVar("_Class", bound=type)

_IMMUTABLE, _BASE_TYPE, _HAVE_VECTORCALL, _METHOD_DESCRIPTOR = 1 << 8, 1 << 10, 1 << 11, 1 << 17
_WORD = ctypes.sizeof(ctypes.c_void_p)
_VECTORCALL_OFFSET_FIELD, _FLAGS_FIELD = 7, 21
"""Positions among the words of a type."""


class _TypeSpec(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("basic_size", ctypes.c_int),
        ("item_size", ctypes.c_int),
        ("flags", ctypes.c_uint),
        ("slots", ctypes.c_void_p),
    )


def _word_at(thing: object, offset: int) -> ctypes.c_size_t:
    return ctypes.c_size_t.from_address(id(thing) + offset)


def _add_flag(kind: type, flag: int) -> None:
    flags = _word_at(kind, _FLAGS_FIELD * _WORD)
    assert flags.value == kind.__flags__, "this Python lays out its types in another way"
    flags.value |= flag


def _class_with_a_spare_word() -> Any:
    """Its instances have room for a C function's address, which a slot would take for an object's."""
    no_slots = (ctypes.c_void_p * 2)()
    name, size = b"oarlock.runtime.Vectorcall", object.__basicsize__ + _WORD
    spec = _TypeSpec(name, size, 0, _BASE_TYPE, ctypes.addressof(no_slots))
    make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)(("PyType_FromSpec", ctypes.pythonapi))
    return make(ctypes.addressof(spec))


if TYPE_CHECKING:
    _Base = object
else:
    _Base = _class_with_a_spare_word()


class NativeCallable(_Base):
    """As a slot, `__call__` belongs to the instance, and no Python frame stands before what it holds."""

    __slots__ = ("__call__",)
    __call__: Callable[..., Any]

    def __init_subclass__(cls) -> None:
        if cls.__call__ is NativeCallable.__call__:
            _add_flag(cls, _HAVE_VECTORCALL)
            _word_at(cls, _VECTORCALL_OFFSET_FIELD * _WORD).value = object.__basicsize__

    def call_through(self, core: Core) -> None:
        """From now on, calls reach `__call__` without a tuple of their arguments."""
        _word_at(self, object.__basicsize__).value = core["vectorcall"]


def binds_like_a_function(kind: _Class) -> _Class:
    """Promise that `__get__` only adds the first argument, so that CPython skips it when it calls a method.

    The class becomes immutable, since only then does the interpreter remember where it found the method.
    """
    _add_flag(kind, _METHOD_DESCRIPTOR | _IMMUTABLE)
    return kind
