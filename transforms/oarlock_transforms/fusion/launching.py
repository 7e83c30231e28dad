"""Launches the scheduler's kernels, each merged with the one before it where that saves a pass over memory."""

from __future__ import annotations

from typing import NamedTuple

from mlir import ir

from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.merging import Launch, is_elementwise, merged
from oarlock_transforms.kernel_ir.emitter import Scope
from oarlock_transforms.kernel_ir.scalars import PURE

MAX_BETWEEN = 200


class _Launched(NamedTuple):
    launch: Launch
    scope: Scope
    call: ir.Operation


class Launcher:
    def __init__(self, host: HostEmitter) -> None:
        self.host = host
        self._last: _Launched | None = None

    def launch(self, launch: Launch) -> None:
        host, last, self._last = self.host, self._last, None
        if last and last.scope is host.scope and _can_wait(last.call, host.scope.block):
            if both := merged(last.launch, launch):
                launch = both
                last.call.erase()
        with ir.Location.fused(launch.locations):
            host.launch(launch.kernel.with_merged_axes())
        if is_elementwise(launch.kernel):
            self._last = _Launched(launch, host.scope, host.scope.block.operations[-1].operation)


def _can_wait(call: ir.Operation, block: ir.Block) -> bool:
    """Whether nothing follows `call` in `block` but arithmetic and allocations."""
    steps = block.operations
    for back in range(1, min(len(steps), MAX_BETWEEN) + 1):
        if (step := steps[-back].operation) == call:
            return True
        if step.name != "oar.alloc" and step.name not in PURE:
            break
    return False
