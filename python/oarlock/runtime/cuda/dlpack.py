"""DLPack for device memory. NumPy reads and writes the capsules, and we change the device that they name."""

from __future__ import annotations

import ctypes
import types
from typing import Any

import numpy as np

from oarlock.runtime.cuda.driver import CU_STREAM_LEGACY
from oarlock.runtime.cuda.views import View

CPU, CUDA, CUDA_MANAGED = 1, 2, 13

_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}
"""Where `DLTensor.device` is in `DLManagedTensor` and in `DLManagedTensorVersioned`."""

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_on_gpu(thing: Any) -> bool:
    return hasattr(type(thing), "__dlpack_device__") and thing.__dlpack_device__()[0] in (CUDA, CUDA_MANAGED)


def _device_in(capsule: object) -> Any:
    name = _capsule_name(capsule)
    return (ctypes.c_int32 * 2).from_address(_capsule_pointer(capsule, name) + _DEVICE_OFFSETS[name])


def take(producer: Any) -> tuple[View, object]:
    """The producer's memory, and what keeps it alive. Its pending work is ordered before our stream's."""
    if (number := producer.__dlpack_device__()[1]) != 0:
        raise ValueError(f"this array is on GPU {number}, but only the first GPU can be used")
    try:
        capsule = producer.__dlpack__(stream=CU_STREAM_LEGACY, max_version=(1, 0))
    except TypeError:  # The protocol's way to meet a producer from before version 1.
        capsule = producer.__dlpack__(stream=CU_STREAM_LEGACY)
    device, is_versioned = _device_in(capsule), _capsule_name(capsule) != b"dltensor"
    kind, device[0] = device[0], CPU
    untouchable = np.from_dlpack(types.SimpleNamespace(__dlpack__=lambda **_: capsule))
    device[0] = kind
    view = View.of(untouchable)
    return view._replace(writable=view.writable or not is_versioned), untouchable.base


def give(view: View, owner: object, max_version: tuple[int, int] | None) -> object:
    capsule = view.as_array(owner).__dlpack__(max_version=max_version)
    _device_in(capsule)[0] = CUDA
    return capsule
