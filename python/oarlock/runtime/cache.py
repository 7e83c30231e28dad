"""Object code on disk, keyed by the program, the compiler's source and the processor."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.util
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import platformdirs

MAX_BYTES = 512 << 20
_DIGEST_BYTES = 32


def folder() -> Path:
    return Path(os.environ.get("OARLOCK_CACHE_DIR") or platformdirs.user_cache_dir("oarlock"))


@functools.cache
def _compiler_digest() -> bytes:
    digest = hashlib.sha256(
        f"{llvmlite.__version__} {llvm.get_process_triple()} {llvm.get_host_cpu_name()}".encode()
    )
    digest.update(llvm.get_host_cpu_features().flatten().encode())
    for package in ("oarlock_dialect", "oarlock_transforms", "oarlock.jit"):
        spec = importlib.util.find_spec(package)
        assert spec is not None and spec.origin is not None
        for path in sorted(Path(spec.origin).parent.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.digest()


def cached(key: bytes, build: Callable[[], tuple[bytes, Any]]) -> tuple[bytes, Any]:
    """What `build` returns, bytes and a JSON value: from disk, if an intact entry is there."""
    path = folder() / f"{hashlib.sha256(_compiler_digest() + key).hexdigest()}.entry"
    with contextlib.suppress(OSError):
        if _is_private(path.parent):
            entry = path.read_bytes()
            if entry[:_DIGEST_BYTES] == _seal(path, entry[_DIGEST_BYTES:]):
                description, _, code = entry[_DIGEST_BYTES:].partition(b"\n")
                with contextlib.suppress(OSError):
                    path.touch()
                return code, json.loads(description)
    code, value = build()
    with contextlib.suppress(OSError):  # A full or read-only folder only makes the next start slower.
        _store(path, json.dumps(value).encode() + b"\n" + code)
    return code, json.loads(json.dumps(value))


def _seal(path: Path, contents: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + contents).digest()


def _is_private(directory: Path) -> bool:
    """Entries are machine code, so a folder that another user can write to is not used."""
    status = directory.stat()
    return status.st_uid in (os.geteuid(), 0) and not status.st_mode & 0o022


def _store(path: Path, contents: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not _is_private(path.parent):
        return
    descriptor, staged = tempfile.mkstemp(dir=path.parent, suffix=".entry")
    with open(descriptor, "wb") as file:
        file.write(_seal(path, contents) + contents)
    os.replace(staged, path)
    # Listing the folder is slow, so about one store in 32 does it, and every large one.
    if path.name[:2] < "08" or len(contents) > MAX_BYTES // 1024:
        _trim(path.parent)


def _trim(directory: Path) -> None:
    """Delete the least recently used entries beyond `MAX_BYTES`."""
    room = MAX_BYTES
    for status, path in sorted(
        ((p.stat(), p) for p in directory.glob("*.entry")), key=lambda x: -x[0].st_mtime
    ):
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)
