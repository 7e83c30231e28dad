"""The functions of the CUDA driver that Oarlock calls, from Python or from a program's host code."""

from __future__ import annotations

import ctypes
from ctypes import c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from oarlock.errors import DeviceError

LIBRARY = "libcuda.so.1"

PARAMETERS: dict[str, tuple[Any, ...]] = {
    "cuInit": (c_uint,),
    "cuDriverGetVersion": (c_void_p,),
    "cuGetErrorName": (c_int, c_void_p),
    "cuGetErrorString": (c_int, c_void_p),
    "cuDeviceGet": (c_void_p, c_int),
    "cuDeviceGetName": (c_void_p, c_int, c_int),
    "cuDeviceGetAttribute": (c_void_p, c_int, c_int),
    "cuDevicePrimaryCtxRetain": (c_void_p, c_int),
    "cuCtxPushCurrent_v2": (c_void_p,),
    "cuCtxPopCurrent_v2": (c_void_p,),
    "cuCtxSynchronize": (),
    "cuStreamSynchronize": (c_void_p,),
    "cuMemPoolCreate": (c_void_p, c_void_p),
    "cuMemPoolSetAttribute": (c_void_p, c_int, c_void_p),
    "cuMemAllocFromPoolAsync": (c_void_p, c_size_t, c_void_p, c_void_p),
    "cuMemFreeAsync": (c_uint64, c_void_p),
    "cuMemcpyHtoD_v2": (c_uint64, c_void_p, c_size_t),
    "cuMemcpyDtoH_v2": (c_void_p, c_uint64, c_size_t),
    "cuMemcpyDtoD_v2": (c_uint64, c_uint64, c_size_t),
    "cuModuleLoadData": (c_void_p, c_char_p),
    "cuModuleGetFunction": (c_void_p, c_void_p, c_char_p),
    "cuModuleUnload": (c_void_p,),
    "cuLaunchKernel": (c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p),
}
"""Each returns a `CUresult`."""

CUDA_ERROR_OUT_OF_MEMORY = 2
CUDA_ERROR_NO_DEVICE = 100
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76
CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED = 115
CU_MEM_ALLOCATION_TYPE_PINNED = 1
CU_MEM_LOCATION_TYPE_DEVICE = 1
CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4
CU_STREAM_LEGACY = 1

LEAST_VERSION = 11020
"""CUDA 11.2 brought memory pools."""


class PoolProperties(ctypes.Structure):
    """`CUmemPoolProps`. Whatever follows the location must be zero."""

    _fields_ = (
        ("allocation_type", c_int),
        ("handle_types", c_int),
        ("location_type", c_int),
        ("location_id", c_int),
        ("rest", c_uint64 * 9),
    )


def open_library(name: str) -> Any:
    """Its symbols stay out of the process's global scope, where other libraries would bind to them."""
    return ctypes.CDLL(name, ctypes.RTLD_LOCAL)


class Driver:
    def __init__(self) -> None:
        try:
            self.library = open_library(LIBRARY)
        except OSError as error:
            raise DeviceError(
                f'`device="cuda"` needs the NVIDIA driver, which is not installed ({error})'
            ) from None
        self._functions: dict[str, Any] = {}
        if (version := self.get(c_int, "cuDriverGetVersion")) < LEAST_VERSION:
            raise DeviceError(
                f"the NVIDIA driver supports CUDA {version // 1000}.{version % 1000 // 10}, and 11.2 is needed: update it"
            )

    def status(self, name: str, *arguments: Any) -> int:
        if name not in self._functions:
            self._functions[name] = ctypes.CFUNCTYPE(c_int, *PARAMETERS[name])(self.address(name))
        return int(self._functions[name](*arguments))

    def call(self, name: str, *arguments: Any) -> None:
        if status := self.status(name, *arguments):
            raise self.error(name, status)

    def get(self, result_type: Any, name: str, *arguments: Any) -> Any:
        """Call a function whose first parameter takes its result."""
        result = result_type()
        self.call(name, ctypes.byref(result), *arguments)
        return result.value

    def address(self, name: str) -> int:
        return ctypes.cast(getattr(self.library, name), c_void_p).value or 0

    def error(self, name: str, status: int) -> Exception:
        if status == CUDA_ERROR_OUT_OF_MEMORY:
            return MemoryError("the GPU has no memory left")
        if status == CUDA_ERROR_NO_DEVICE:
            return DeviceError('`device="cuda"` needs an NVIDIA GPU, and the driver finds none')
        code, meaning = c_char_p(), c_char_p()
        self.status("cuGetErrorName", status, ctypes.byref(code))
        self.status("cuGetErrorString", status, ctypes.byref(meaning))
        said = f"{code.value.decode()}: {meaning.value.decode()}" if code.value and meaning.value else status
        return DeviceError(f"{name} failed with {said}")
