"""The runtime's native half, generated like any program so that no C compiler is needed.

It is linked once in a process, as a few libraries, and every compiled program calls into it.
"""

from __future__ import annotations

import numpy as np
from mlir import ir

from oarlock_transforms.cpu.native import Unit
from oarlock_transforms.cpu.support import allocator, boxing, entry, guards, lists, threads, tiles
from oarlock_transforms.cpu.target import Target

CORE = "core"


def library(name: str, target: Target) -> ir.Module:
    """`CORE`, or the matrix product for the dtype `name`."""
    module = ir.Module.create()
    unit = Unit(module)
    if name == CORE:
        for part in (allocator, lists, threads, guards, boxing, entry):
            part.define(unit, target)
    else:
        tiles.define(unit, target, np.dtype(name))
    return module
