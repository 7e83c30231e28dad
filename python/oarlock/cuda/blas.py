"""cuBLAS, which is used for large matrix products if it happens to be installed."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib.util
from collections.abc import Iterator
from ctypes import c_int, c_void_p
from pathlib import Path
from typing import Any

from oarlock.cuda import driver
from oarlock.cuda.device import Device
from oarlock.errors import DeviceError

NAMES = ("libcublas.so.13", "libcublas.so.12")
PARAMETERS = {"cublasCreate_v2": (c_void_p,), "cublasSetMathMode": (c_void_p, c_int)}
CUBLAS_STATUS_ALLOC_FAILED = 3
CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16


def _candidates() -> Iterator[str]:
    """NVIDIA's wheels come first, and then the loader's search.

    Whoever asks for a library by name gets the one that is loaded already. So if we took the system's, a PyTorch
    or JAX that is imported later would run on it, and not on the wheel that it was installed with.
    """
    spec = importlib.util.find_spec("nvidia")
    for root in (spec and spec.submodule_search_locations) or ():
        yield from (str(path) for name in NAMES for path in sorted(Path(root).glob(f"*/lib/{name}")))
    yield from NAMES


@functools.cache
def library_and_handle(device: Device) -> tuple[Any, int]:
    """The handle is 0 without a cuBLAS that works with this driver. A new one uses the default stream."""
    for name in _candidates():
        with contextlib.suppress(OSError):
            library, handle = driver.open_library(name), c_void_p()
            create, set_mode = (
                ctypes.CFUNCTYPE(c_int, *types)(address(library, name)) for name, types in PARAMETERS.items()
            )
            if not create(ctypes.byref(handle)) and not set_mode(
                handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION
            ):
                return library, handle.value or 0
    return None, 0


def address(library: Any, name: str) -> int:
    return ctypes.cast(getattr(library, name), c_void_p).value or 0


def error(name: str, status: int) -> Exception:
    if status == CUBLAS_STATUS_ALLOC_FAILED:
        return MemoryError("the GPU has no memory left")
    return DeviceError(f"{name} failed with the status {status}")
