"""The GPU: its context, its memory pool, and copies to and from it."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from ctypes import c_int, c_uint64, c_void_p
from typing import Any

from oarlock.cuda import driver as cu
from oarlock.errors import DeviceError

LEAST_CAPABILITY = 8
_POPPED = ctypes.pointer(c_void_p())
"""Where the driver puts a context that it pops. Nothing reads it."""


class Device:
    """The first GPU. `with device:` makes its primary context, which CuPy and PyTorch share, current."""

    def __init__(self) -> None:
        self.driver = driver = cu.Driver()
        self.process = os.getpid()
        driver.call("cuInit", 0)
        handle = driver.get(c_int, "cuDeviceGet", 0)
        self.name = driver.get(ctypes.c_char * 256, "cuDeviceGetName", 256, handle).decode()
        major, minor, has_pools = (
            driver.get(c_int, "cuDeviceGetAttribute", attribute, handle)
            for attribute in (
                cu.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                cu.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                cu.CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
            )
        )
        if major < LEAST_CAPABILITY:
            raise DeviceError(f"the {self.name} has compute capability {major}.{minor}, and 8.0 is needed")
        if not has_pools:
            raise DeviceError(f"the driver offers no memory pools on the {self.name}, and they are needed")
        self._context = driver.get(c_void_p, "cuDevicePrimaryCtxRetain", handle)
        with self:
            properties = cu.PoolProperties(
                cu.CU_MEM_ALLOCATION_TYPE_PINNED, 0, cu.CU_MEM_LOCATION_TYPE_DEVICE, 0
            )
            self.pool = driver.get(c_void_p, "cuMemPoolCreate", ctypes.byref(properties))
            # Otherwise the pool would give its memory back at the end of every call.
            keep_all = ctypes.byref(c_uint64(2**64 - 1))
            driver.call("cuMemPoolSetAttribute", self.pool, cu.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, keep_all)

    def __enter__(self) -> Device:
        if self.process != os.getpid():
            raise DeviceError(
                "CUDA cannot be used in a process that was forked after its first use: "
                'start workers with the "spawn" or "forkserver" method'
            )
        self.driver.call("cuCtxPushCurrent_v2", self._context)
        return self

    def __exit__(self, *_: object) -> None:
        self.driver.status("cuCtxPopCurrent_v2", _POPPED)

    def finish(self) -> None:
        """Wait for all our work. The context must be current, as for the copies."""
        self.driver.call("cuStreamSynchronize", cu.CU_STREAM_LEGACY)

    def copy_in(self, address: int, source: Any, size: int) -> None:
        if size:
            self.driver.call("cuMemcpyHtoD_v2", address, source, size)

    def copy_out(self, target: int, address: int, size: int) -> None:
        if size:
            self.driver.call("cuMemcpyDtoH_v2", target, address, size)

    def release(self, name: str, *arguments: int, after_all_streams: bool = False) -> None:
        """Call a function of the driver that gives something back. It may be called from any finaliser."""
        status = self.driver.status
        if self.process == os.getpid() and not status("cuCtxPushCurrent_v2", self._context):
            if after_all_streams:
                status("cuCtxSynchronize")
            status(name, *arguments)
            self.__exit__()


class Allocation:
    """Memory of the pool, which goes back to it when this object does."""

    address = 0
    is_on_other_streams = False
    """Whether another stream has been given the memory, and may still be using it when it is dropped."""

    def __init__(self, device: Device, size: int, address: int | None = None) -> None:
        """With an `address`, it takes over what a program has allocated."""
        self.device = device
        self.address = address or device.driver.get(
            c_uint64, "cuMemAllocFromPoolAsync", max(size, 1), device.pool, cu.CU_STREAM_LEGACY
        )

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        """The end of the process releases everything, and by then this module's globals may be gone."""
        if self.address and not is_finalizing():
            self.device.release(
                "cuMemFreeAsync",
                self.address,
                cu.CU_STREAM_LEGACY,
                after_all_streams=self.is_on_other_streams,
            )


_opened: Device | None = None
_lock = threading.Lock()


def the_device() -> Device:
    global _opened
    if _opened is None:
        with _lock:
            _opened = _opened or Device()
    return _opened
