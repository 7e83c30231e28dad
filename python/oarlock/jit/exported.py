"""`jit.load_exported`, which needs only NumPy and llvmlite. See `docs/format.md` for the archive."""

from __future__ import annotations

import functools
import json
import os
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from oarlock.errors import LoadError
from oarlock.jit.loading import LoadedFunction
from oarlock.runtime.dispatch import link_program
from oarlock.runtime.layouts import Misaligned
from oarlock.runtime.linking import linker, openblas, routines
from oarlock.runtime.linking.cache import RUNTIME_PACKAGES, source_digest
from oarlock.runtime.linking.linker import Program
from oarlock.runtime.signatures import Layout, Signature
from oarlock.saving.file_format import export_path
from oarlock.saving.parameters import read_arrays

SUPPORT = "support.o"
ARRAYS = "arrays.bin"
MANIFEST = "manifest.json"


def program_member(signature: Signature, layout: Layout) -> str:
    return f"{signature.function}.{'packed' if layout == Layout() else 'general'}.o"


@functools.cache
def runtime_digest() -> str:
    """Machine code reads the tables that the runtime writes, so it serves only the runtime it was made for."""
    return source_digest(*RUNTIME_PACKAGES).hex()


class ExportedFunction(LoadedFunction):
    """A program that was compiled ahead of time. It runs on the support library that came with it."""

    def __init__(
        self, manifest: dict[str, Any], code: dict[str, bytes], arrays: dict[str, np.ndarray]
    ) -> None:
        _check_fit(manifest)
        super().__init__(b"", manifest["description"], arrays, manifest["device"])
        self.manifest, self._code = manifest, code
        self._sizes = None  # Its code is built already, and assumes nothing.
        self.support = linker.Support(lambda: (code[SUPPORT], manifest["support"]))

    def __reduce__(self) -> tuple[Any, ...]:
        return ExportedFunction, (self.manifest, self._code, self.arrays)

    def new_build(self, signature: Signature, layout: Layout) -> Program:
        if layout.timed:
            raise TypeError(
                f"{self.__name__} is an exported program, which has no timers; profile its original"
            )
        if layout.read_only:
            source = signature.inputs[layout.read_only[0]].source
            raise ValueError(f"{self.__name__}(): `{source}` must be writable, but it is read-only")
        for source in (signature.inputs[number].source for number in layout.unaligned):
            raise Misaligned(f"{self.__name__}(): `{source}` is not aligned in memory; pass a copy of it")
        name = program_member(signature, layout)
        return link_program(self._code[name], self.manifest["interfaces"][name], self.support)


def load_exported(path: str | os.PathLike[str]) -> ExportedFunction:
    """The function that `export` wrote to `path`. It holds machine code: load only files that you trust."""
    import zipfile

    path = export_path(path)
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            _check_fit(manifest)
            names = [*manifest["interfaces"], SUPPORT]
            with archive.open(ARRAYS) as member:
                types = {key: (shape, np.dtype(dtype)) for key, shape, dtype in manifest["arrays"]}
                arrays = read_arrays(member, types)
                member.read()  # The checksum is tested at the end.
            return ExportedFunction(manifest, {name: archive.read(name) for name in names}, arrays)
    except LoadError as error:
        raise LoadError(f"{path}: {error}") from None
    except OSError as error:
        raise LoadError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception as error:  # A damaged archive fails in many ways, in `zipfile`, `zlib` and NumPy.
        raise LoadError(f"{path} is damaged, or is not an exported program: {error}") from None


def _platform(triple: str) -> tuple[str, str]:
    processor, _, system = triple.replace("arm64", "aarch64").split("-")[:3]
    return processor, system.rstrip("0123456789.")


def _check_fit(manifest: dict[str, Any]) -> None:
    if manifest["runtime"] != runtime_digest():
        raise LoadError("it was exported by another release of Oarlock: export it again with this one")
    wanted, here = _platform(manifest["triple"]), _platform(llvm.get_process_triple())
    if wanted != here:
        raise LoadError(f"it was exported for {' '.join(wanted)}, but this is {' '.join(here)}")
    uses_lapack = any(
        routines.is_lapack(x) for part in manifest["interfaces"].values() for x in part["routines"]
    )
    if uses_lapack and openblas.package_folder() is None:
        raise LoadError(f"it calls LAPACK, so it needs the package {openblas.DISTRIBUTION}")
    present = llvm.get_host_cpu_features()
    if lacking := [feature for feature in manifest["features"] if not present.get(feature)]:
        raise LoadError(
            f"it was exported for the target `{manifest['target']}`, and this processor lacks "
            f"{', '.join(lacking)}: export it for another target"
        )
