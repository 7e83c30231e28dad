"""Object code on disk, keyed by the program, the compiler's source and the processor."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.util
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

MAX_BYTES = 512 << 20
_DIGEST_BYTES = 32
RUNTIME_PACKAGES = ("oarlock.runtime", "oarlock.cuda")
"""Those that write the tables which machine code reads."""
_OWN_PARTS = ("oarlock.jit", "oarlock.rewrite", "oarlock.saving", *RUNTIME_PACKAGES)
"""Those of `oarlock` that have a say in what an entry holds."""


def folder() -> Path:
    if chosen := os.environ.get("OARLOCK_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return Path(platformdirs.user_cache_dir("oarlock"))


def _source_files(package: str) -> Iterator[str]:
    """The package's files, found without importing it."""
    spec = importlib.util.find_spec(package)
    for root in (spec and spec.submodule_search_locations) or ():
        for directory, folders, names in os.walk(root):
            folders[:] = sorted(name for name in folders if name != "__pycache__")
            yield from (os.path.join(directory, name) for name in sorted(names) if name.endswith(".py"))


def source_digest(*packages: str) -> bytes:
    """Of the contents, not the times: installers and image builders reset those."""
    digest = hashlib.sha256()
    for package in packages:
        for path in _source_files(package):
            with open(path, "rb", buffering=0) as file:
                digest.update(file.read())
    return digest.digest()


@functools.cache
def _compiler_digest() -> bytes:
    versions = f"{llvmlite.__version__} {np.__version__}"
    processor = (
        f"{llvm.get_process_triple()} {llvm.get_host_cpu_name()} {llvm.get_host_cpu_features().flatten()}"
    )
    source = source_digest("oarlock_dialect", "oarlock_transforms", *_OWN_PARTS)
    return f"{versions} {processor}".encode() + source


def cached(key: bytes, build: Callable[[], tuple[bytes, Any]]) -> tuple[bytes, Any]:
    """What `build` returns, bytes and a JSON value: from disk, if an intact entry is there."""
    path = folder() / f"{hashlib.sha256(_compiler_digest() + key).hexdigest()}.entry"
    with contextlib.suppress(OSError):
        if _is_private(path.parent):
            entry = path.read_bytes()
            if entry[:_DIGEST_BYTES] == _seal(path, entry[_DIGEST_BYTES:]):
                description, _, code = entry[_DIGEST_BYTES:].partition(b"\n")
                with contextlib.suppress(OSError):
                    os.utime(path)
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
    # With this suffix, a file that a killed process leaves behind is trimmed like any entry.
    staged = path.with_name(f"{os.urandom(8).hex()}.entry")
    try:
        with open(staged, "xb", opener=functools.partial(os.open, mode=0o600)) as file:
            file.write(_seal(path, contents) + contents)
        os.replace(staged, path)
    finally:
        staged.unlink(missing_ok=True)
    # Listing the folder is slow, so about one store in 32 does it, and every large one.
    if path.name[:2] < "08" or len(contents) > MAX_BYTES // 1024:
        _trim(path.parent)


def _trim(directory: Path) -> None:
    """Delete the least recently used entries beyond `MAX_BYTES`."""
    entries, room = [], MAX_BYTES
    for path in directory.glob("*.entry"):
        with contextlib.suppress(FileNotFoundError):  # Other processes trim too.
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    for _, size, path in sorted(entries, reverse=True):
        room -= size
        if room < 0:
            path.unlink(missing_ok=True)
