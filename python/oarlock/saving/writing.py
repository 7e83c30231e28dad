"""Writes a program's files so that, whatever happens, their path holds either the old program or the new one."""

from __future__ import annotations

import errno
import hashlib
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from oarlock.saving.file_format import METADATA, Files, complex_as_pairs, has_seal, parameters_digest


def write_program(files: Files, sealed: Callable[[str | None], bytes], arrays: dict[str, np.ndarray]) -> None:
    """`sealed` gives the program's bytecode, from the digest of its parameters' file if it has one."""
    bytecode = sealed(None)  # Any refusal comes before anything is written.
    files.folder.mkdir(parents=True, exist_ok=True)
    with files.locked(exclusive=True):
        old_digest = parameters_digest(_old_program(files.program))
        for abandoned in files.leftovers("partial"):
            shutil.rmtree(abandoned)
        (scratch := files.partial()).mkdir()
        try:
            program, parameters, digest = scratch / "program", scratch / "parameters", None
            if arrays:
                digest = _write_parameters(arrays, parameters)
                bytecode = sealed(digest)
            program.write_bytes(bytecode)
            _commit(files, program, parameters, digest, old_digest)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _old_program(path: Path) -> bytes:
    """Other compilers name their bytecode `.mlirbc` too. An empty file has nothing to lose."""
    contents = path.read_bytes() if path.exists() else b""
    if contents and not has_seal(contents):
        raise in_the_way(path, "a file that Oarlock did not write, or that is damaged")
    return contents


def _own_digest(path: Path, known: set[str]) -> str | None:
    """The digest of a parameters' file, if it is one of those `known`.

    `model.safetensors` is also the usual name of a checkpoint, which may be the only copy.
    """
    import safetensors

    if not known or not path.is_file():
        return None
    try:
        with safetensors.safe_open(path, "numpy") as file:
            has_metadata = file.metadata() == METADATA  # This spares reading all of a large checkpoint.
    except (OSError, safetensors.SafetensorError):
        return None
    return digest if has_metadata and (digest := _digest_of(path)) in known else None


def in_the_way(path: Path, what: str) -> FileExistsError:
    message = f"Saving would overwrite {what}; move it away, or choose another name"
    return FileExistsError(errno.EEXIST, message, str(path))


def _write_parameters(arrays: dict[str, np.ndarray], path: Path) -> str:
    """Write straight from the arrays' memory, and return the file's digest."""
    import safetensors.numpy

    try:
        safetensors.numpy.save_file(
            {key: complex_as_pairs(array) for key, array in arrays.items()}, path, METADATA
        )
    except safetensors.SafetensorError as error:
        if found := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(found[1]), os.strerror(int(found[1])), str(path)) from None
        raise
    path.chmod(path.parent.stat().st_mode & 0o666)  # safetensors ignores the umask.
    return _digest_of(path)


def _digest_of(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _commit(
    files: Files, program: Path, parameters: Path, digest: str | None, old_digest: str | None
) -> None:
    """Two files cannot be replaced at once. Renaming the program commits, and `load` knows the staged name."""
    present = _own_digest(files.parameters, {known for known in (digest, old_digest) if known})
    if digest and not present and os.path.lexists(files.parameters):
        raise in_the_way(files.parameters, f"weights that Oarlock did not write for {files.program.name}")
    if digest:
        move_durably(parameters, files.staged_parameters(digest))
    try:
        if present:
            # Once the old program is gone, only the staged name shows that these are ours to remove.
            move_durably(files.parameters, files.staged_parameters(present))
        move_durably(program, files.program)
    except BaseException:
        if present and program.exists() and not files.parameters.exists():
            os.replace(files.staged_parameters(present), files.parameters)
        raise
    if digest:
        move_durably(files.staged_parameters(digest), files.parameters)
    for stale in files.leftovers("staged"):
        stale.unlink()


def move_durably(source: Path, target: Path) -> None:
    _flush(source)
    os.replace(source, target)
    _flush(target.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
