"""The OpenBLAS that compiled code takes LAPACK from, kept apart from NumPy's and SciPy's.

It has 64-bit integers, as NumPy's has: with 32, the size of a workspace wraps around. It runs on the calling
thread alone, because OpenBLAS's threaded routines round differently for each thread count, and take megabytes
of the caller's stack. Large factorisations are shared between our own threads instead, a block to each call.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib.util
import os
from collections.abc import Iterator
from pathlib import Path

DISTRIBUTION = "scipy-openblas64"

# Neither do others bind to its symbols, nor does it bind to theirs, which have the same names.
_PRIVATE = os.RTLD_LOCAL | getattr(os, "RTLD_DEEPBIND", 0)


def package_folder() -> Path | None:
    """Found without an import, which would publish the library's symbols to the whole process."""
    spec = importlib.util.find_spec("scipy_openblas64")
    return Path(spec.origin).parent if spec and spec.origin else None


def routine(name: str) -> int:
    """A routine by its Fortran interface if its name is in capitals, and otherwise by LAPACKE."""
    return address(f"{name.lower()}_" if name.isupper() else f"LAPACKE_{name}")


def address(name: str) -> int:
    return ctypes.cast(_library()[f"scipy_{name}64_"], ctypes.c_void_p).value or 0


@functools.cache
def _library() -> ctypes.CDLL:
    if (folder := package_folder()) is None:
        raise ModuleNotFoundError(f"`np.linalg` in compiled code needs the package {DISTRIBUTION}")
    with _unshared(folder) as path, _on_one_core():
        library = ctypes.CDLL(str(path), _PRIVATE)
    library.scipy_LAPACKE_set_nancheck64_(0)  # NumPy lets a NaN through to the result.
    return library


@contextlib.contextmanager
def _unshared(folder: Path) -> Iterator[Path]:
    """The library's file, or a copy if the process has loaded it already, as a NumPy built from source may have.

    One file is loaded only once, so the two users would have one thread count.
    """
    (path,) = folder.glob("lib/libscipy_openblas*")
    if not _is_loaded(path):
        yield path
        return
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as parent:
        yield shutil.copytree(folder, Path(parent, folder.name)) / path.relative_to(folder)


def _is_loaded(path: Path) -> bool:
    try:
        ctypes.CDLL(str(path), os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


@contextlib.contextmanager
def _on_one_core() -> Iterator[None]:
    """While it loads, OpenBLAS starts a thread for each further core that the loading thread may use.

    Its environment variable would prevent that too, but a SciPy that another thread imports would read it.
    """
    with contextlib.ExitStack() as restoring:
        with contextlib.suppress(AttributeError, OSError):  # Without affinities, the threads start and sleep.
            cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, [min(cores)])
            restoring.callback(os.sched_setaffinity, 0, cores)
        yield
