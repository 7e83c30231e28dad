"""The `lower-gpu-host` pass."""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import Any

import numpy as np
from mlir import ir

from oarlock_dialect.builder import decode, definition
from oarlock_dialect.lanes import Lanes
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import walk
from oarlock_dialect.schema import Op, Unsupported
from oarlock_dialect.types import INT64, UINT8, real_dtype
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import body_of, kernels, launcher_name, programs
from oarlock_transforms.gpu.driver_calls import LEGACY_STREAM, DriverCalls
from oarlock_transforms.host.host_function import FAILED, Program
from oarlock_transforms.host.lower_host import TIMED, HostLowering
from oarlock_transforms.native.core.builder import Pointer, Unit, return_if, word

LITERALS = "oar.literals"
"""A module attribute, in base 64: the constant arrays, which the runtime copies to the device once."""

ALIGNMENT = 16


def lower_gpu_host(module: ir.Module) -> None:
    """As `lower-host`, but buffers are device memory, and the only loads left copy a scalar back.

    Expects `offload-scalars`, `plan-buffers` and `emit-gpu-kernels`.
    """
    calls, literals = DriverCalls(Unit(module)), bytearray()
    for function in programs(module):
        with function.location:
            _GpuHostLowering(calls, function, literals).lower()
    calls.define_box()
    module.operation.attributes[LITERALS] = ir.StringAttr.get(base64.b64encode(literals).decode())
    for kernel in kernels(module):
        kernel.erase()


def _padded(size: int) -> int:
    return -(-max(size, 1) // ALIGNMENT) * ALIGNMENT


class _GpuHostLowering(HostLowering):
    def __init__(self, calls: DriverCalls, source: ir.Operation, literals: bytearray) -> None:
        super().__init__(calls.unit, source, Program.of(source, CallGraph(calls.unit.module)))
        self.calls, self.literals = calls, literals
        self.offsets: dict[ir.Value, int] = {}
        self.arena_bytes = 0
        self.arena: Pointer | None = None
        self.first = body_of(source).operations[0].operation
        for operation in (x for x in walk(source) if definition(x) is lowered.stack_alloc):
            self.offsets[operation.result] = self.arena_bytes
            count = decode(operation).attributes["count"]
            self.arena_bytes += _padded(count * self.types[operation.result].dtype.itemsize)

    def _lower(self, operation: ir.Operation) -> bool:
        rule = _RULES.get(definition(operation) or operation.name)
        with ir.InsertionPoint(operation), operation.location:
            if operation == self.first and self.arena_bytes:
                # What the CPU has on its stack is one allocation here, which lasts to the end of the call.
                _, self.arena = self.calls.allocate(self.frame, word(self.arena_bytes), UINT8)
            if rule is not None and (result := rule(self, operation)) is not None:
                self._replace(operation.result, result)
        return rule is not None or super()._lower(operation)

    def _call(self, call: ir.Operation) -> None:
        arguments = [self._data(x) if x in self.types else Lanes(x, INT64) for x in call.operands]
        with self._kernel(name := call.attributes["callee"].value):
            return_if(self.unit.call(launcher_name(name), self.frame.address, *arguments).ne(0), FAILED)
            if TIMED in self.unit.module.operation.attributes:
                self.calls.checked(self.frame.address, "cuStreamSynchronize", LEGACY_STREAM)

    def _in_pool(self, alloc: ir.Operation) -> ir.Value:
        count, dtype = Lanes(alloc.operands[0], INT64), self.types[alloc.result].dtype
        block, data = self.calls.allocate(self.frame, count, dtype)
        return self._buffer(block.address, data)

    def _in_arena(self, alloc: ir.Operation) -> ir.Value:
        assert self.arena is not None
        return self._uncounted(self.arena + self.offsets[alloc.result])

    def _among_literals(self, literal: ir.Operation) -> ir.Value:
        value: np.ndarray = decode(literal).attributes["value"]
        start, contents = (
            len(self.literals),
            value.astype(real_dtype(self.types[literal.result].dtype)).tobytes(),
        )
        self.literals += contents.ljust(_padded(len(contents)), b"\0")
        return self._uncounted(Pointer.at(self.calls.table.literals + start))

    def _copy_back(self, load: ir.Operation) -> ir.Value:
        buffer, offset = load.operands
        return self.calls.read(self.frame, self._data(buffer) + Lanes(offset, INT64)).value

    def _refuse_store(self, store: ir.Operation) -> None:
        raise Unsupported("the host cannot store to device memory: run --offload-scalars first")

    def _refuse_routine(self, foreign: ir.Operation) -> None:
        raise Unsupported(
            "this calls a library routine that has no GPU lowering",
            'move it out of the function, or compile the function without `device="cuda"`',
            from_location(foreign.location),
        )


_RULES: dict[Op | str, Callable[[_GpuHostLowering, ir.Operation], Any]] = {
    "func.call": _GpuHostLowering._call,
    lowered.alloc: _GpuHostLowering._in_pool,
    lowered.stack_alloc: _GpuHostLowering._in_arena,
    lowered.literal: _GpuHostLowering._among_literals,
    lowered.load: _GpuHostLowering._copy_back,
    lowered.store: _GpuHostLowering._refuse_store,
    lowered.inner_loop: _GpuHostLowering._refuse_routine,
    lowered.foreign: _GpuHostLowering._refuse_routine,
    lowered.call_address: _GpuHostLowering._refuse_routine,
}
