"""Loads object code into this process, beside the support library that it calls."""

from __future__ import annotations

import ctypes
import functools
import itertools
import logging  # noqa: F401  (see the fork hooks)
import os
import struct
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from oarlock.runtime.linking import linker
from oarlock.runtime.linking.processors import thread_count
from oarlock.runtime.linking.routines import numpy_api
from oarlock.runtime.linking.thread_state import depth_counter_offset

_NUMPY_API = {
    "PyArray_Type": 2,
    "PyArray_Scalar": 60,
    "PyArray_NewCopy": 85,
    "PyArray_NewFromDescr": 94,
    "PyArray_SetBaseObject": 282,
}
_METH_FASTCALL_KEYWORDS = 0x80 | 0x2

lock = threading.RLock()
"""Held while anything is compiled or linked."""
# A fork takes locks in the reverse order of their hooks, so ours comes first. A thread that holds it may still
# need llvmlite's, which any thread takes to drop a function, and that of `logging`, which importing MLIR takes.
for _held in (llvm.ffi.lib._lock._lock, lock):
    os.register_at_fork(before=_held.acquire, after_in_parent=_held.release, after_in_child=_held.release)

LIBRARIES_PER_JIT = 32
"""A JIT keeps 9 kB of each library until all of them are unloaded, and a new one takes 130 kB and 0.5 ms."""

_link_numbers = itertools.count()


class _MemoryHandler(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        ("context_and_functions", ctypes.c_void_p * 5),
    )


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class _Holder(float):
    """An entry's `self`. Its bits are the plan's address, since a float's can be read without a call."""

    __slots__ = ("kept",)
    kept: object

    def __new__(cls, address: int, kept: object) -> _Holder:
        holder = super().__new__(cls, *struct.unpack("d", struct.pack("P", address)))
        holder.kept = kept
        return holder


def _python_api(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


def _forever(thing: Any) -> Any:
    """Arrays and helper threads can outlive the interpreter's last module, and they still need this."""
    _python_api("Py_IncRef", None, ctypes.py_object)(thing)
    return thing


@functools.lru_cache(maxsize=1)
def _jit(generation: int) -> llvm.LLJIT:
    """Its libraries keep it alive once the next has taken over."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)


@dataclass(frozen=True)
class Library:
    """Its code stays loaded for as long as it lives."""

    addresses: dict[str, int]
    tracker: llvm.ResourceTracker
    needs: Sequence[Library]

    def __getitem__(self, name: str) -> int:
        return self.addresses[name]


def link(
    code: bytes,
    exports: Sequence[str],
    libraries: Sequence[Library] = (),
    imports: dict[str, int] | None = None,
) -> Library:
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    # By address, since the other libraries may belong to an earlier JIT.
    for addresses in (*(library.addresses for library in libraries), imports or {}):
        for name, address in addresses.items():
            builder.import_symbol(name, address)
    for name in exports:
        builder.export_symbol(name)
    number = next(_link_numbers)
    tracker = builder.link(_jit(number // LIBRARIES_PER_JIT), f"library_{number}")
    return Library({name: tracker[name] for name in exports}, tracker, libraries)


class Support:
    """The support library for one target. `code_of` gives its object code and its symbols."""

    def __init__(self, code_of: Callable[[], tuple[bytes, list[str]]]) -> None:
        self.code_of = functools.cache(code_of)

    @functools.cached_property
    def core(self) -> Core:
        _start_once(core := self.unstarted_core())
        return core

    def unstarted_core(self) -> Core:
        """It can forward calls. The number of threads is not read until a program needs it."""
        code, symbols = self.code_of()
        with lock:
            return _linked_once(code, tuple(symbols))


@functools.cache
def _start_once(core: Core) -> None:
    core.call("reset_threads", thread_count())
    core.call("locate_depth_counter", depth_counter_offset())
    os.register_at_fork(after_in_child=core.after_fork)


@functools.cache
def _linked_once(code: bytes, symbols: tuple[str, ...]) -> Core:
    return _forever(Core(code, symbols))


class Core:
    """The core support library: the entry, the allocator and the thread pool."""

    def __init__(self, code: bytes, symbols: Sequence[str]) -> None:
        self._handler = _MemoryHandler(b"oarlock", 1)
        self._handler_name = ctypes.c_char_p(b"mem_handler")
        new_capsule = _python_api(
            "PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
        )
        self._capsule = new_capsule(ctypes.addressof(self._handler), self._handler_name, None)
        imports = {name: numpy_api()[position] for name, position in _NUMPY_API.items()}
        self.library = link(code, symbols, [], {**imports, "oarlock_memory_handler": id(self._capsule)})
        functions = [self[f"handler_{name}"] for name in ("malloc", "calloc", "realloc", "free")]
        self._handler.context_and_functions[1:] = functions
        self._methods = {
            name: _MethodDefinition(b"compiled", self[name], _METH_FASTCALL_KEYWORDS, None)
            for name in ("entry", "forward", "view_heap")
        }

    def __getitem__(self, name: str) -> int:
        return self.library[f"oar_{name}"]

    def call(self, name: str, *arguments: int) -> int:
        return int(ctypes.PYFUNCTYPE(*[ctypes.c_int64] * (1 + len(arguments)))(self[name])(*arguments))

    def entry(self, plan_address: int, keep_alive: object) -> Callable[..., Any]:
        """A builtin function that carries out the plan."""
        return self._builtin("entry", _Holder(plan_address, keep_alive))

    def forwarder(self, choose: Callable[..., Callable[..., Any]]) -> Callable[..., Any]:
        """A builtin function that gives its arguments to `choose`, and then to what that returns."""
        return self._builtin("forward", choose)

    @functools.cached_property
    def view_heap(self) -> Callable[..., Any]:
        """A builtin function that makes a Python object of a handle."""
        return self._builtin("view_heap", None)

    def _builtin(self, name: str, holder: object) -> Callable[..., Any]:
        new_function = _python_api(
            "PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
        )
        return new_function(ctypes.addressof(self._methods[name]), holder, None)

    def chunks_by_thread(self) -> list[int]:
        """How many pieces of parallel kernels each thread has run so far, the caller's first."""
        return [self.call("chunks_run", thread) for thread in range(self.call("thread_count"))]

    def after_fork(self) -> None:
        self.call("reset_threads", self.call("thread_count"))
        self.call("reset_allocator")
        self.call("reset_claims")


@dataclass(frozen=True)
class Program:
    """A linked executable."""

    library: linker.Library
    interface: dict[str, Any]
    counters: np.ndarray
    """Where a timed build adds up the runs and the nanoseconds of each kernel."""
