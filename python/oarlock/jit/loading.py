"""`jit.load`."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
from typing import Any

import numpy as np

from oarlock.errors import LoadError
from oarlock.jit.description import Reader
from oarlock.jit.file_format import Files, check_seal
from oarlock.runtime import linker
from oarlock.runtime.cache import cached
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.signatures import Guard, Signature, same_constant


class LoadedFunction(Dispatcher):
    """A saved program. It takes what the function took when it was saved, and nothing else."""

    def __init__(self, bytecode: bytes, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        reader = Reader(arrays)
        self.__name__ = self.__qualname__ = str(description["name"])
        self.__signature__ = reader.parameters(description["parameters"])
        super().__init__(self.__signature__)
        self.signatures = [
            reader.signature(x, position, bytecode) for position, x in enumerate(description["signatures"])
        ]

    def __repr__(self) -> str:
        return f"<loaded function {self.__name__}{self.__signature__}>"

    def _new_signature(self, arguments: dict[str, Any]) -> Signature:
        errors = [_mismatch(signature, arguments) for signature in self.signatures]
        raise type(errors[0])(f"{self.__name__}(): " + "; or ".join(dict.fromkeys(map(str, errors))))


def _mismatch(signature: Signature, arguments: dict[str, Any]) -> Exception:
    if {*signature.arguments} != {*arguments}:
        return TypeError(
            f"it was saved for the arguments {list(signature.arguments)}, but got {list(arguments)}"
        )
    try:
        for guard in signature.guards:
            if (error := _broken(guard, guard.source.fetch(arguments))) is not None:
                return error
        for given in signature.inputs:
            if (error := given.mismatch(given.source.fetch(arguments))) is not None:
                return error
    except KeyError as missing:
        return ValueError(f"a dict among the arguments lacks the key {missing}")
    return ValueError(
        "the arguments do not have the keys, or do not share the containers, that they had when it was saved"
    )


def _broken(guard: Guard, found: Any) -> Exception | None:
    if guard.test == "has_type" and type(found) is not guard.expected:
        return TypeError(
            f"`{guard.source}` must be a {guard.expected.__name__}, but it is a {type(found).__name__}"
        )
    if guard.test == "has_length" and len(found) != guard.expected:
        return ValueError(f"`{guard.source}` must have {guard.expected} items, but it has {len(found)}")
    if guard.test == "equal" and not same_constant(guard.expected, found):
        return ValueError(
            f"`{guard.source}` must be {guard.expected!r}, as it was when saved, but it is {found!r}"
        )
    return None


def load(path: str | os.PathLike[str]) -> LoadedFunction:
    """The function that `save` wrote to `path`. Neither its source nor its imports are needed."""
    files = Files.at(path)
    try:
        while True:
            bytecode = files.program.read_bytes()
            check_seal(bytecode, files.program)
            with linker.lock:
                _, description = cached(
                    b"description " + bytecode, functools.partial(_checked_description, bytecode)
                )
            digest = description["parameters_sha256"]
            if (arrays := _parameters(files, digest) if digest else {}) is not None:
                return LoadedFunction(bytecode, description, arrays)
            if files.program.read_bytes() == bytecode:  # Otherwise a save has just replaced both files.
                state = (
                    "is damaged, or belongs to another program" if files.parameters.exists() else "is missing"
                )
                raise LoadError(f"{files.parameters} {state}")
    except OSError as error:
        raise LoadError(f"cannot read {error.filename}: {error.strerror}") from None
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise LoadError(f"{files.program} is not a valid program: {error}") from None


def _checked_description(bytecode: bytes) -> tuple[bytes, Any]:
    from oarlock.jit.backend import checked_description

    return b"", checked_description(bytecode)


def _parameters(files: Files, digest: str) -> dict[str, np.ndarray] | None:
    import safetensors.numpy

    # A save renames the staged file to the final name, so looking in this order cannot miss it.
    for path in (files.staged_parameters(digest), files.parameters):
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == digest:
                # By descriptor, so that it is the very file that was checked.
                arrays = safetensors.numpy.load_file(f"/dev/fd/{file.fileno()}", backend="pread")
                for array in arrays.values():
                    array.flags.writeable = False
                return arrays
    return None
