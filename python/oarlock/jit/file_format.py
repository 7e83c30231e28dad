"""The files of a saved program: their names, and the digests that bind them. See `docs/format.md`."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import secrets
from dataclasses import dataclass
from pathlib import Path

from oarlock.errors import LoadError

VERSION = 1
SEAL, DESCRIPTION = "oar.seal", "oar.description"
"""The module's two attributes."""

_MAGIC = b"ML\xefR"
_SEAL_PATTERN = re.compile(rb"oarlock-format-(\d{1,9})-sha256:([0-9a-f]{64})")
_BLANK = b"0" * 64


@dataclass(frozen=True)
class Files:
    stem: Path

    @staticmethod
    def at(path: str | os.PathLike[str]) -> Files:
        return Files(Path(os.fspath(path).removesuffix(".mlirbc")))

    def _with(self, suffix: str) -> Path:
        return self.stem.with_name(self.stem.name + suffix)

    @property
    def program(self) -> Path:
        return self._with(".mlirbc")

    @property
    def parameters(self) -> Path:
        return self._with(".safetensors")

    def staged_parameters(self, digest: str) -> Path:
        """Where the parameters wait while the program is being replaced."""
        return self._with(f".{digest[:16]}.staged")

    def leftovers(self) -> list[Path]:
        """What interrupted saves to this path have left behind."""
        pattern = re.compile(re.escape(self.stem.name) + r"\.[0-9a-f]{16}\.(staged|partial)")
        return [path for path in self.stem.parent.iterdir() if pattern.fullmatch(path.name)]

    def partial(self) -> Path:
        return self._with(f".{secrets.token_hex(8)}.partial")


def placeholder_seal() -> str:
    """A seal that no text of the user's can contain, for `sealed` to fill in."""
    return f"oarlock-format-{VERSION}-sha256:{secrets.token_hex(32)}"


def sealed(bytecode: bytes, placeholder: str) -> bytes:
    before, after = bytecode.split(placeholder[-64:].encode())
    return before + hashlib.sha256(before + _BLANK + after).hexdigest().encode() + after


def check_seal(contents: bytes, path: Path) -> None:
    """MLIR's reader can abort on damaged input, so this runs on the raw bytes first."""
    if not contents.startswith(_MAGIC):
        raise LoadError(f"{path} is {'not a saved Oarlock program' if contents else 'empty'}")
    # A string in the program can look like a seal, so a few are tried.
    for seal in itertools.islice(_SEAL_PATTERN.finditer(contents), 64):
        start, end = seal.span(2)
        if hashlib.sha256(contents[:start] + _BLANK + contents[end:]).hexdigest().encode() == seal[2]:
            if int(seal[1]) > VERSION:
                raise LoadError(
                    f"{path} has format {int(seal[1])}, and this release reads up to {VERSION}: upgrade Oarlock"
                )
            return
    raise LoadError(f"{path} is damaged or truncated: it does not match its digest")
