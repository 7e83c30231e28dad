"""DLPack. NumPy reads and writes the capsules, and for the GPU's memory we change the device that they name."""

from __future__ import annotations

import ctypes
import types
from typing import Any

import numpy as np

from oarlock.cuda.driver import CU_STREAM_LEGACY
from oarlock.cuda.views import View

CPU, CUDA, CUDA_MANAGED = 1, 2, 13

_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}
"""Where `DLTensor.device` is in `DLManagedTensor` and in `DLManagedTensorVersioned`."""
_FLAGS_OFFSET, _READ_ONLY, _IS_COPIED = 24, 1, 2
"""Only `DLManagedTensorVersioned` has flags."""

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_on_gpu(thing: Any) -> bool:
    return hasattr(type(thing), "__dlpack_device__") and thing.__dlpack_device__()[0] in (CUDA, CUDA_MANAGED)


def _device_in(capsule: object) -> Any:
    name = _capsule_name(capsule)
    return (ctypes.c_int32 * 2).from_address(_capsule_pointer(capsule, name) + _DEVICE_OFFSETS[name])


def _flags_in(capsule: object) -> ctypes.c_uint64 | None:
    if (name := _capsule_name(capsule)) == b"dltensor":
        return None
    return ctypes.c_uint64.from_address(_capsule_pointer(capsule, name) + _FLAGS_OFFSET)


def _capsule_of(producer: Any, **options: Any) -> object:
    try:
        return producer.__dlpack__(**options, max_version=(1, 0))
    except TypeError:  # The protocol's way to meet a producer from before version 1.
        return producer.__dlpack__(**options)


def _consume(capsule: object) -> tuple[View, np.ndarray]:
    """An unversioned capsule cannot say that its memory may be written, and JAX's may not be.

    We read the flag ourselves, because some releases of NumPy ignore it.
    """
    flags = _flags_in(capsule)
    array = np.from_dlpack(types.SimpleNamespace(__dlpack__=lambda **_: capsule))
    return View.of(array)._replace(writable=flags is not None and not flags.value & _READ_ONLY), array


def take_from_host(producer: Any) -> np.ndarray:
    view, owner = _consume(_capsule_of(producer))
    return view.as_array(owner)


def take(producer: Any) -> tuple[View, object]:
    """The producer's memory, and what keeps it alive. Its pending work is ordered before our stream's."""
    if (number := producer.__dlpack_device__()[1]) != 0:
        raise ValueError(f"this array is on GPU {number}, but only the first GPU can be used")
    device = _device_in(capsule := _capsule_of(producer, stream=CU_STREAM_LEGACY))
    kind, device[0] = device[0], CPU
    view, untouchable = _consume(capsule)
    device[0] = kind
    return view, untouchable.base


def give(view: View, owner: object, max_version: tuple[int, int] | None) -> object:
    capsule = view.as_array(owner).__dlpack__(max_version=max_version)
    _device_in(capsule)[0] = CUDA
    return capsule


def give_copy(array: Any, **options: Any) -> object:
    """For an array with negative strides, on which PyTorch ends the process.

    Unless a copy was asked for, it is marked read-only: a write to it would never reach the array.
    """
    if (copy := options.pop("copy", None)) is False:
        raise BufferError("an array with negative strides cannot be exported without a copy")
    capsule = array.copy().__dlpack__(**options)
    if (flags := _flags_in(capsule)) is not None:
        flags.value |= _IS_COPIED | (0 if copy else _READ_ONLY)
    return capsule
