"""The runtime's native half, generated like any program so that no C compiler is needed.

It is linked once in a process, and every compiled program calls into it.
"""

from __future__ import annotations

from mlir import ir

from oarlock_transforms.native.core import allocator, lists, threads
from oarlock_transforms.native.core.builder import Unit
from oarlock_transforms.native.cpython import (
    array_memory,
    boxing,
    composing,
    entry,
    forwarding,
    guards,
    pausing,
    storage,
)
from oarlock_transforms.target import Target


def library(target: Target) -> ir.Module:
    module = ir.Module.create()
    unit = Unit(module)
    recipes = boxing, storage, composing
    for part in (allocator, array_memory, lists, pausing, threads, guards, *recipes, entry, forwarding):
        part.define(unit, target)
    return module
