"""`jit.save`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from oarlock.jit.freezing import Snapshot
from oarlock.jit.specs import Spec
from oarlock.saving.file_format import Files
from oarlock.saving.writing import write_program


def save(function: Any, path: str | os.PathLike[str], input_spec: Sequence[Spec] | None = None) -> None:
    """Write `path.mlirbc` and, if the function captures arrays, `path.safetensors`.

    Without `input_spec`, the function must be a compiled one that has been called or has its own.
    Whatever happens, the path afterwards holds either the old program or the new one. Raises `FileExistsError`
    where it would have to replace a file that it cannot prove to be its own.
    """
    files, snapshot = Files.at(path), Snapshot(function, input_spec)
    write_program(files, snapshot.bytecode, snapshot.arrays)
