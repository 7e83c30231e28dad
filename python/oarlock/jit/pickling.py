"""Pickles a compiled function so that it runs, on any shape, in a process that lacks its source.

The pickle holds up to three forms, and the receiver takes the first that it can use:

1. names, which it imports as it would for a plain function;
2. the user's functions and classes by value, with the text of their files, from which it compiles;
3. the signatures compiled so far, as `save` writes them, which need no imports at all.
"""

from __future__ import annotations

import contextlib
import copyreg
import functools
import importlib
import io
import linecache
import marshal
import os
import pickle
import sys
import sysconfig
import types
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from oarlock.errors import CompileError
from oarlock.jit.freezing import Snapshot
from oarlock.jit.function import StaticFunction
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.linking import linker


@dataclass
class Parcel:
    forms: list[bytes] = field(default_factory=list)
    arrays: list[np.ndarray] = field(default_factory=list)
    """Those of all forms, so that weights travel once."""
    files: dict[str, list[str]] = field(default_factory=dict)

    def add(self, function: Dispatcher, by_name: bool) -> None:
        written = io.BytesIO()
        _Packer(written, self, by_name).dump(function)
        if written.getvalue() not in self.forms:
            self.forms.append(written.getvalue())


def reduce(function: Dispatcher) -> tuple[Any, ...]:
    """What `Compiled.__reduce__` returns."""
    if not isinstance(function, StaticFunction):
        return Snapshot(function).loaded().__reduce__()
    parcel, failures = Parcel(), []
    with linker.lock:
        for by_name in (True, False):
            try:
                with contextlib.nullcontext() if by_name else _users_modules_by_value():
                    parcel.add(function, by_name)
            except (pickle.PicklingError, TypeError, AttributeError) as error:
                failures.append(error)
        with contextlib.suppress(CompileError, ValueError, TypeError):
            parcel.add(Snapshot(function).loaded(), by_name=True)
    if not parcel.forms:
        raise pickle.PicklingError(f"`{function.__name__}` cannot be pickled: {failures[0]}")
    return unpack, (function.__name__, parcel.forms, parcel.arrays, parcel.files)


def unpack(
    name: str, forms: list[bytes], arrays: list[np.ndarray], files: dict[str, list[str]]
) -> Dispatcher:
    failure = None
    for form in forms:
        try:
            function = _Unpacker(form, arrays).load()
        except (ImportError, AttributeError, LookupError, TypeError, pickle.UnpicklingError) as error:
            failure = error
            continue
        for file, lines in files.items():
            if not linecache.getlines(file):
                linecache.cache[file] = (sum(map(len, lines)), None, lines, file)
        return function
    raise pickle.UnpicklingError(
        f"`{name}` needs something that this process lacks ({failure}): install that here, "
        "or give the function an `input_spec` or call it before it is sent"
    )


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, parcel: Parcel, by_name: bool) -> None:
        super().__init__(file)
        self._parcel, self._by_name = parcel, by_name
        self._positions = {_identity(array): position for position, array in enumerate(parcel.arrays)}

    def persistent_id(self, thing: Any) -> int | None:
        if type(thing) is not np.ndarray:
            return None
        position = self._positions.setdefault(_identity(thing), len(self._parcel.arrays))
        if position == len(self._parcel.arrays):
            self._parcel.arrays.append(thing)
        return position

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, types.FunctionType) and _is_users(file := thing.__code__.co_filename):
            self._parcel.files[file] = linecache.getlines(file, thing.__globals__)
        if isinstance(thing, types.CodeType):  # cloudpickle would drop the name of its file.
            return _code, (sys.implementation.cache_tag, marshal.dumps(thing, 2))
        if self._by_name and isinstance(thing, type | StaticFunction) and (name := _importable_name(thing)):
            # A script's functions go by value, as the globals that they read may not be set on import.
            if isinstance(thing, type) and name[0] == "__main__":
                return NotImplemented
            if name[0] != "__main__" and isinstance(thing, StaticFunction):
                return _imported, name
        if isinstance(thing, StaticFunction):
            # In two steps, because its own globals may mention it.
            state = thing.__inlined__, thing.options()
            return copyreg.__newobj__, (StaticFunction,), state, None, None, _initialise  # type: ignore[attr-defined]
        return super().reducer_override(thing)


class _Unpacker(pickle.Unpickler):
    def __init__(self, form: bytes, arrays: list[np.ndarray]) -> None:
        super().__init__(io.BytesIO(form))
        self._arrays = arrays

    def persistent_load(self, position: int) -> np.ndarray:
        return self._arrays[position]


def _identity(array: np.ndarray) -> tuple[Any, ...]:
    """The same for an array and for a view of the whole of it."""
    return array.ctypes.data, array.shape, array.strides, array.dtype


def _code(python: str, marshalled: bytes) -> types.CodeType:
    if python != sys.implementation.cache_tag:
        raise pickle.UnpicklingError(f"the interpreter {python}")
    return marshal.loads(marshalled)


def _initialise(function: StaticFunction, state: tuple[Any, dict[str, Any]]) -> None:
    StaticFunction.__init__(function, state[0], **state[1])


def _imported(module: str, qualified_name: str) -> Any:
    return functools.reduce(getattr, qualified_name.split("."), importlib.import_module(module))


def _importable_name(thing: Any) -> tuple[str, str] | None:
    with contextlib.suppress(AttributeError):
        name = thing.__module__, thing.__qualname__
        if name[0] in sys.modules and _imported(*name) is thing:
            return name
    return None


@functools.cache
def _library_folders(search_path: tuple[str, ...]) -> tuple[str, ...]:
    """Python's, Oarlock's, and each that an installer has put packages in, wherever that is."""
    installed = [folder for folder in search_path if any(Path(folder).glob("*.dist-info"))]
    return tuple(
        os.path.join(x, "")
        for x in (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]), *installed)
        if x
    )


def _is_users(file: str) -> bool:
    return not file.startswith(_library_folders(tuple(sys.path)))


@contextlib.contextmanager
def _users_modules_by_value() -> Iterator[None]:
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if type(module) is types.ModuleType
        and vars(module).get("__name__") == name
        and name not in registered
        and not name.startswith(("oarlock_dialect", "oarlock_transforms"))
        and (file := vars(module).get("__file__") or "").endswith(".py")
        and _is_users(file)
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
