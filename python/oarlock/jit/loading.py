"""`jit.load`."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.errors import LoadError
from oarlock.jit.compiled import Compiled
from oarlock.jit.mismatches import mismatch
from oarlock.places import Device, device_name
from oarlock.runtime.dispatch import Dispatcher, refuse_device_arrays
from oarlock.runtime.linking import linker, ufuncs
from oarlock.runtime.linking.cache import cached
from oarlock.runtime.signatures import Signature
from oarlock.saving.description import Reader
from oarlock.saving.file_format import EXPORT_SUFFIX, Files, check_seal, complex_from_pairs
from oarlock.saving.parameters import read_parameters

if TYPE_CHECKING:
    from oarlock.jit.program import Program


class LoadedFunction(Compiled):
    """A saved program. It takes what the function took when it was saved, and nothing else."""

    def __init__(
        self,
        bytecode: bytes,
        description: dict[str, Any],
        arrays: dict[str, np.ndarray],
        device: Device = None,
    ) -> None:
        self.bytecode, self.description = bytecode, description
        for name, loop in description["ufuncs"]:
            ufuncs.require(name, loop)
        self.arrays = {key: array.view() for key, array in arrays.items()}
        for array in self.arrays.values():
            array.flags.writeable = False
        reader = Reader(self.arrays)
        self.__name__ = self.__qualname__ = description["name"]
        self.__signature__ = reader.parameters(description["parameters"])
        super().__init__(self.__signature__, device, self.arrays.values())
        self._checked: dict[tuple[str, ...], Dispatcher] = {}
        self.signatures = [
            reader.signature(x, position, bytecode) for position, x in enumerate(description["signatures"])
        ]

    def __repr__(self) -> str:
        return f"<loaded function {self.__name__}{self.__signature__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return LoadedFunction, (self.bytecode, self.description, self.arrays, self.device)

    def program(self, /, *args: Any, **kwargs: Any) -> Program:
        """The program that serves these arguments or, without any, the first."""
        from oarlock.jit.program import Program

        if not self.bytecode:
            raise TypeError(f"`{self.__name__}` is an exported program, which holds only machine code")
        with linker.lock:
            return Program(self, self._signature_for(args, kwargs) if args or kwargs else self.signatures[0])

    def call_with_traps(self, traps: Mapping[str, str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self.bytecode or {*traps.values()} != {"raise"}:
            return super().call_with_traps(traps, args, kwargs)
        if (kinds := tuple(traps)) not in self._checked:
            from oarlock.jit.trapping import checked_version

            self._checked[kinds] = checked_version(self, kinds)
        with np.errstate(all="ignore"):
            return self._checked[kinds](*args, **kwargs)

    def new_signature(self, arguments: dict[str, Any]) -> Signature:
        if self.device == "cpu":
            refuse_device_arrays(self.signatures[0], arguments)
        errors = [mismatch(signature, arguments) for signature in self.signatures]
        raise type(errors[0])(f"{self.__name__}(): " + "; or ".join(dict.fromkeys(map(str, errors))))


def load(path: str | os.PathLike[str], device: Device = None) -> LoadedFunction:
    """The function that `save` wrote to `path`. Neither its source nor its imports are needed."""
    files, device = Files.at(path), device_name(device)
    try:
        if (loaded := _load(files, device)) is None:
            with files.locked(exclusive=False):  # A save may have replaced the files between the two reads.
                loaded = _load(files, device)
    except OSError as error:
        raise LoadError(f"cannot read {error.filename or path}: {error.strerror or error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError) as error:
        raise LoadError(f"{files.program} is not a valid program: {error}") from None
    if loaded is None:
        state = "is damaged, or belongs to another program" if files.parameters.exists() else "is missing"
        raise LoadError(f"{files.parameters} {state}")
    return loaded


def _load(files: Files, device: str) -> LoadedFunction | None:
    """`None` if the program's parameters are not there."""
    if not files.program.exists():
        _refuse_export(files)
    bytecode = files.program.read_bytes()
    check_seal(bytecode, files.program)
    description = description_of(bytecode)
    digest = description["arrays_sha256"]
    if (arrays := _parameters(files, digest) if digest else {}) is None:
        return None
    arrays |= {key: complex_from_pairs(arrays[key]) for key in description["complex_arrays"]}
    return LoadedFunction(bytecode, description, arrays, device)


def _refuse_export(files: Files) -> None:
    if (exported := Path(f"{str(files.stem).removesuffix(EXPORT_SUFFIX)}{EXPORT_SUFFIX}")).is_file():
        raise LoadError(
            f"{exported} is an exported program, which holds machine code: "
            "if you trust it, use `oarlock.jit.load_exported`"
        )


def description_of(bytecode: bytes) -> dict[str, Any]:
    """The description in a sealed file. Only a file that has passed every check gets into the cache."""
    with linker.lock:
        return cached(b"description " + bytecode, functools.partial(_checked_description, bytecode))[1]


def _checked_description(bytecode: bytes) -> tuple[bytes, Any]:
    from oarlock.saving.validation import checked_description

    return b"", checked_description(bytecode)


def _parameters(files: Files, digest: str) -> dict[str, np.ndarray] | None:
    import safetensors

    for path in (files.staged_parameters(digest), files.parameters):
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == digest:
                try:
                    return read_parameters(file)
                except safetensors.SafetensorError as error:
                    raise LoadError(f"{path} is not valid: {error}") from None
    return None
