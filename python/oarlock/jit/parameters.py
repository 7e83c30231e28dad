"""Reads a safetensors file into memory from which products stream fastest."""

from __future__ import annotations

import io
import math
import os

import numpy as np

CACHE_LINE = 64


def read_parameters(file: io.BufferedReader) -> dict[str, np.ndarray]:
    """The arrays share one allocation, which NumPy puts on huge pages, and each starts on a cache line.

    A memory map would count twice in the peak, and show later changes to the file.
    """
    import safetensors

    # By descriptor, so that it is the very file that was checked. This also checks that the arrays fill it.
    with safetensors.safe_open(f"/dev/fd/{file.fileno()}", "numpy", backend="pread") as header:
        parts = {name: header.get_slice(name) for name in header.offset_keys()}
        types = {name: (part.get_shape(), _dtype(part.get_dtype())) for name, part in parts.items()}
    total = sum(math.prod(shape) * dtype.itemsize for shape, dtype in types.values())
    memory, arrays = np.empty(total + CACHE_LINE * len(types), np.uint8), {}
    file.seek(-total, os.SEEK_END)
    for name, (shape, dtype) in types.items():
        memory = memory[-memory.ctypes.data % CACHE_LINE :]
        own, memory = np.split(memory, [math.prod(shape) * dtype.itemsize])
        if file.readinto(own.data) != len(own):
            raise OSError(f"{file.name} became shorter while it was read")
        arrays[name] = own.view(dtype).reshape(shape)
    return arrays


def _dtype(code: str) -> np.dtype:
    """From a kind and a number of bits, such as `F32`."""
    return np.dtype(bool if code == "BOOL" else f"<{code[0].lower()}{int(code[1:]) // 8}")
