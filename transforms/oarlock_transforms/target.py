"""The processor that code is generated for."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import llvmlite.binding as llvm
import numpy as np


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def saturates_casts(self) -> bool:
        """Whether a float that no integer can hold becomes the nearest one."""
        return not self.is_x86

    @property
    def vector_bytes(self) -> int:
        features = self.features.split(",")
        return 64 if "+avx512f" in features else 32 if "+avx" in features else 16

    @property
    def vector_registers(self) -> int:
        return 16 if self.is_x86 and self.vector_bytes < 64 else 32

    @property
    def has_masks(self) -> bool:
        """Whether a load or store that leaves some lanes out is as fast as a whole one."""
        return self.vector_bytes == 64

    def lanes(self, dtype: np.dtype) -> int:
        return self.vector_bytes // dtype.itemsize


NAMED_TARGETS = {
    "avx2": Target("x86_64-unknown-linux-gnu", "x86-64-v3", "+avx,+avx2,+fma"),
    "avx512": Target("x86_64-unknown-linux-gnu", "x86-64-v4", "+avx,+avx2,+fma,+avx512f"),
    "neon": Target("aarch64-unknown-linux-gnu", "generic", "+neon"),
}


@functools.cache
def host_target() -> Target:
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
