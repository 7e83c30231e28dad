"""Reads parameters into memory from which products stream fastest."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

CACHE_LINE, CHUNK = 64, 1 << 20

Types = Mapping[str, tuple[Sequence[int], np.dtype]]


def read_arrays(file: Any, types: Types) -> dict[str, np.ndarray]:
    """Arrays that follow each other in `file`, with these shapes and dtypes.

    They share one allocation, which NumPy puts on huge pages, and each starts on a cache line. A memory map
    would count twice in the peak, and show later changes to the file.
    """
    memory, arrays = np.empty(_byte_count(types) + CACHE_LINE * len(types), np.uint8), {}
    for name, (shape, dtype) in types.items():
        memory = memory[-memory.ctypes.data % CACHE_LINE :]
        own, memory = np.split(memory, [math.prod(shape) * dtype.itemsize])
        # In chunks, as a member of an archive reads through a copy.
        if sum(file.readinto(own[at : at + CHUNK].data) for at in range(0, len(own), CHUNK)) != len(own):
            raise OSError(f"{file.name} is too short")
        arrays[name] = own.view(dtype).reshape(shape)
    return arrays


def _byte_count(types: Types) -> int:
    return sum(math.prod(shape) * dtype.itemsize for shape, dtype in types.values())


def read_parameters(file: io.BufferedReader) -> dict[str, np.ndarray]:
    import safetensors

    # By descriptor, so that it is the very file that was checked. This also checks that the arrays fill it.
    with safetensors.safe_open(f"/dev/fd/{file.fileno()}", "numpy", backend="pread") as header:
        parts = {name: header.get_slice(name) for name in header.offset_keys()}
        types = {name: (part.get_shape(), _dtype(part.get_dtype())) for name, part in parts.items()}
    file.seek(-_byte_count(types), os.SEEK_END)
    return read_arrays(file, types)


def _dtype(code: str) -> np.dtype:
    """From a kind and a number of bits, such as `F32`."""
    return np.dtype(bool if code == "BOOL" else f"<{code[0].lower()}{int(code[1:]) // 8}")
