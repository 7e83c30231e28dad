"""`jit.save`."""

from __future__ import annotations

import errno
import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.jit.file_format import METADATA, Files, complex_as_pairs
from oarlock.jit.freezing import Snapshot
from oarlock.jit.specs import Spec


def save(function: Any, path: str | os.PathLike[str], input_spec: Sequence[Spec] | None = None) -> None:
    """Write `path.mlirbc` and, if the function captures arrays, `path.safetensors`.

    Without `input_spec`, the function must be a compiled one that has been called or has its own.
    Whatever happens, the path afterwards holds either the old program or the new one.
    """
    files, snapshot = Files.at(path), Snapshot(function, input_spec)
    bytecode = snapshot.bytecode()  # Any refusal comes before anything is written.
    files.folder.mkdir(parents=True, exist_ok=True)
    with files.locked(exclusive=True):
        if snapshot.arrays and not files.program.exists() and _is_anothers(files.parameters):
            raise FileExistsError(
                errno.EEXIST,
                "Saving would overwrite weights that Oarlock did not write",
                str(files.parameters),
            )
        for abandoned in files.leftovers("partial"):
            shutil.rmtree(abandoned)
        (scratch := files.partial()).mkdir()
        try:
            program, parameters, digest = scratch / "program", scratch / "parameters", None
            if snapshot.arrays:
                digest = _write_parameters(snapshot.arrays, parameters)
                bytecode = snapshot.bytecode(digest)
            program.write_bytes(bytecode)
            _commit(files, program, parameters, digest)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _is_anothers(path: Path) -> bool:
    """`model.safetensors` is also the usual name of a checkpoint, which may be the only copy."""
    import safetensors

    try:
        with safetensors.safe_open(path, "numpy") as file:
            return file.metadata() != METADATA
    except (OSError, safetensors.SafetensorError):
        return False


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
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _commit(files: Files, program: Path, parameters: Path, digest: str | None) -> None:
    """Two files cannot be replaced at once. Renaming the program commits, and `load` knows the staged name."""
    if digest:
        move_durably(parameters, files.staged_parameters(digest))
    move_durably(program, files.program)
    if digest:
        move_durably(files.staged_parameters(digest), files.parameters)
    elif not _is_anothers(files.parameters):
        files.parameters.unlink(missing_ok=True)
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
