"""Calls to library routines, which `oarlock.runtime.linking.routines` finds by name."""

from __future__ import annotations

from oarlock_dialect.ops import lowered
from oarlock_dialect.types import INT64
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Node, Poly

Argument = Strided | Node | Poly | int


def call_routine(
    host: HostEmitter, routine: str, work: Poly, *arguments: Argument, out_of_memory: int | None = None
) -> Poly:
    """Gives the routine's status, which from `out_of_memory` down raises `MemoryError`."""
    operands: list[Node | Poly] = []
    for x in arguments:
        operands += [x.memory.buffer, x.offset] if isinstance(x, Strided) else [nodes.as_node(x)]
    status = Poly.of(host.emit(lowered.foreign, work, *operands, routine=routine, result=INT64))
    if out_of_memory is not None:
        host.check(status.below(out_of_memory + 1), MemoryError, f"{routine} could not get its workspace")
    return status
