"""The files of a saved program: their names, and the digests that bind them. See `docs/format.md`."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.errors import LoadError

VERSION = 5
"""The latest format. A file is sealed with the earliest that can hold it."""

SEAL, DESCRIPTION = "oar.seal", "oar.description"
"""The module's two attributes."""

BYTECODE_VERSION = 4
"""MLIR's own version of the container. Later ones store `func` and `scf` attributes by position, which
breaks whenever MLIR gives such an op another; this one stores them by name."""

METADATA = {"producer": "oarlock"}
"""Every parameters' file has it. It proves nothing alone, as tools that edit weights keep the metadata."""

PARAMETERS_SUFFIX, EXPORT_SUFFIX = ".safetensors", ".oarx"

_ARCHIVE_MAGIC = b"PK\x03\x04"
MAGIC = b"ML\xefR"
_SEAL_PATTERN = re.compile(rb"oarlock-format-(\d{1,9})-sha256:([0-9a-f]{64})")
_PARAMETERS_PATTERN = re.compile(rb'"arrays_sha256": *"([0-9a-f]{64})"')
_BLANK = b"0" * 64


@dataclass(frozen=True)
class Files:
    stem: Path

    @staticmethod
    def at(path: str | os.PathLike[str]) -> Files:
        return Files(_stem(path, ".mlirbc"))

    @property
    def folder(self) -> Path:
        return self.stem.parent

    def _with(self, suffix: str) -> Path:
        return self.stem.with_name(self.stem.name + suffix)

    @property
    def program(self) -> Path:
        return self._with(".mlirbc")

    @property
    def parameters(self) -> Path:
        return self._with(PARAMETERS_SUFFIX)

    def staged_parameters(self, digest: str) -> Path:
        """Where the parameters wait while the program is being replaced."""
        return self._with(f".{digest[:16]}.staged")

    def partial(self) -> Path:
        """A folder for files that are still being written."""
        return self._with(f".{os.urandom(8).hex()}.partial")

    def leftovers(self, kind: str) -> list[Path]:
        """The `staged` files or `partial` folders that interrupted saves to this path have left behind."""
        pattern = re.compile(re.escape(self.stem.name) + r"\.[0-9a-f]{16}\." + kind)
        return [path for path in self.folder.iterdir() if pattern.fullmatch(path.name)]

    @contextlib.contextmanager
    def locked(self, exclusive: bool) -> Iterator[None]:
        """Saves into one folder take turns, so that none removes another's staged files."""
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):  # Some network file systems cannot lock a folder.
                fcntl.flock(descriptor, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
            yield
        finally:
            # Closing alone would leave the lock with any child that was forked meanwhile.
            with contextlib.suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)


def _stem(path: Any, suffix: str) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"`path` must be a str or a Path, but it is a {type(path).__name__}")
    if os.path.basename(stem := os.fsdecode(path).removesuffix(suffix)) in ("", ".", ".."):
        raise ValueError(f"`path` must end in a name for the files, such as 'models/net', but it is {path!r}")
    return Path(stem)


def export_path(path: str | os.PathLike[str]) -> Path:
    return Path(f"{_stem(path, EXPORT_SUFFIX)}{EXPORT_SUFFIX}")


def may_be_an_export(path: Path) -> bool:
    """Whether it is empty, or starts as an export does: with the header of its first object, whose name is at 30."""
    with open(path, "rb") as file:
        start = file.read(64)
    return not start or (start.startswith(_ARCHIVE_MAGIC) and start.startswith(b"signature_0.", 30))


def complex_as_pairs(array: np.ndarray) -> np.ndarray:
    """safetensors lacks complex128, so a complex array is stored with a last axis for its two parts."""
    return array[..., None].view(array.real.dtype) if array.dtype.kind == "c" else array


def complex_from_pairs(pairs: np.ndarray) -> np.ndarray:
    return pairs.view(np.result_type(pairs.dtype, np.complex64)).reshape(pairs.shape[:-1])


def placeholder_seal(version: int) -> str:
    """A seal that no text of the user's can contain, for `sealed` to fill in."""
    return f"oarlock-format-{version}-sha256:{os.urandom(32).hex()}"


def sealed(bytecode: bytes, placeholder: str) -> bytes:
    before, after = bytecode.split(placeholder[-64:].encode())
    return before + hashlib.sha256(before + _BLANK + after).hexdigest().encode() + after


def has_seal(contents: bytes) -> bool:
    return _SEAL_PATTERN.search(contents) is not None


def parameters_digest(contents: bytes) -> str | None:
    """The digest by which a program names its parameters. From the raw bytes, as the program may be damaged."""
    return found[1].decode() if (found := _PARAMETERS_PATTERN.search(contents)) else None


def check_seal(contents: bytes, path: Path) -> None:
    """MLIR's reader can abort on damaged input, so this runs on the raw bytes first."""
    if contents.startswith(_ARCHIVE_MAGIC):
        raise LoadError(f"{path} is an archive, such as an exported program, and not a saved program")
    if not contents.startswith(MAGIC):
        raise LoadError(f"{path} is {'not a saved Oarlock program' if contents else 'empty'}")
    # A string in the program can look like a seal, so a few are tried.
    for seal in itertools.islice(_SEAL_PATTERN.finditer(contents), 64):
        start, end = seal.span(2)
        if hashlib.sha256(contents[:start] + _BLANK + contents[end:]).hexdigest().encode() == seal[2]:
            if int(seal[1]) > VERSION:
                raise LoadError(
                    f"{path} has format {int(seal[1])}, and this release reads up to {VERSION}: upgrade Oarlock"
                )
            if int(seal[1]) > 0:
                return
    raise LoadError(f"{path} is damaged or truncated: it does not match its digest")
