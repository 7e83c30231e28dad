"""The runtime's native half, generated like any program so that no C compiler is needed.

It is linked once in a process, and every compiled program calls into it.
"""

from __future__ import annotations

from mlir import ir

from oarlock_transforms.native.core import allocator, collector, heap, lists, stacks, tasks, threads, twister
from oarlock_transforms.native.core.builder import Unit
from oarlock_transforms.native.cpython import (
    array_memory,
    boxing,
    claims,
    composing,
    depth,
    edits,
    entry,
    forwarding,
    guards,
    heap_faults,
    inner_loops,
    locks,
    metering,
    packing,
    pausing,
    shortcuts,
    storage,
    text,
    unwinding,
    updates,
)
from oarlock_transforms.native.cpython.converting import parts as converting
from oarlock_transforms.target import Target


def library(target: Target) -> ir.Module:
    module = ir.Module.create()
    unit = Unit(module)
    steps, recipes = (guards, claims, metering, shortcuts), (boxing, composing, updates, edits)
    for part in (
        allocator,
        array_memory,
        lists,
        heap,
        collector,
        heap_faults,
        text,
        twister,
        locks,
        pausing,
        depth,
        stacks,
        threads,
        tasks,
        inner_loops,
        storage,
        packing,
        *steps,
        *recipes,
        converting,
        entry,
        unwinding,
        forwarding,
    ):
        part.define(unit, target)
    return module
