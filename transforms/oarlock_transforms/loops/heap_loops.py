"""The `peel-heap-loops` pass."""

from __future__ import annotations

from mlir import ir

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.regions import blocks, operations, walk
from oarlock_dialect.types import INT64
from oarlock_transforms.functions import host_functions

MOST_OPS = 600

_CALLING = {
    "oar.object_new",
    "oar.rows_insert",
    "oar.rows_remove",
    "oar.move_bytes",
    "oar.text_call",
    "oar.slots_spread",
}
"""After these LLVM loads everything again."""


def peel_heap_loops(module: ir.Module) -> None:
    """Run the first iteration of a strip apart, if all read one object, as in `grid[i][j]`.

    LLVM moves no load out of a loop past a check that may fail, but it does drop one that has already run.
    Expects `strip-mine-loops`, whose strips are never empty.
    """
    for function in host_functions(module):
        for poll in [step for step in walk(function) if step.name == "oar.poll_iterations"]:
            if _rereads_object(strip := operations(poll.block)[-2]):
                with ir.InsertionPoint(strip), strip.location:
                    _peel(strip)


def _rereads_object(loop: ir.Operation) -> bool:
    """Whether it reads an object that is the same in every iteration."""
    if loop.name != "scf.for" or len(steps := walk(loop)) > MOST_OPS:
        return False
    if any(step.name in _CALLING for step in steps):
        return False
    varying = {x for step in steps for block in blocks(step) for x in block.arguments}
    for step in steps[1:]:
        if not varying.isdisjoint(step.operands):
            varying.update(step.results)
        elif step.name == "oar.object_load":
            return True
    return False


def _peel(loop: ir.Operation) -> None:
    start, _, step, *carried = loop.operands
    first = loop.clone().operation
    for argument, value in zip(blocks(first)[0].arguments, (start, *carried), strict=True):
        argument.replace_all_uses_with(value)
    *body, end = operations(blocks(first)[0])
    for operation in body:
        operation.move_before(loop)
    loop.operands[0] = (Lanes(start, INT64) + Lanes(step, INT64)).value
    for position, value in enumerate(end.operands):
        loop.operands[3 + position] = value
    first.erase()
