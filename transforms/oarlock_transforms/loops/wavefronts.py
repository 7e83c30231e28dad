"""The `form-wavefronts` pass."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mlir import ir
from mlir.dialects import scf

from oarlock_dialect.builder import build
from oarlock_dialect.lanes import Lanes, constant, greater, lesser
from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import blocks, operations, walk
from oarlock_dialect.types import INT64
from oarlock_transforms.analysis.dependences import Dependence, accesses_in, dependences
from oarlock_transforms.analysis.loop_nests import LoopNest, counts_by_one
from oarlock_transforms.analysis.ranges import CheckRanges
from oarlock_transforms.functions import host_functions
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.emitter import Emitter
from oarlock_transforms.kernel_ir.nodes import Node
from oarlock_transforms.loops.counted_loops import annotate
from oarlock_transforms.loops.versioning import FALLBACK, copy_without, is_tight, replace_unless

BAND_ROWS = 8
LEAST_COLUMNS, LEAST_INTEGER_COLUMNS = 48, 128
"""The processor overlaps shorter rows by itself, and integers wait less for each other."""


def form_wavefronts(module: ir.Module) -> None:
    """Fill a table along the diagonals of a band of rows, where each cell waits for the one on its left.

    In Gauss-Seidel or an edit distance the processor idles, but cells on a diagonal do not wait for each other.
    Every cell gets the operands that it would have got, so no bit of the result changes.
    """
    for function in host_functions(module):
        for rows, columns in [(x, inner) for x in walk(function) if (inner := _inner_loop(x))]:
            if (nest := LoopNest(rows, columns)).is_rectangular:
                _form_wavefront(nest)


def _inner_loop(loop: ir.Operation) -> ir.Operation | None:
    """The tight loop that ends `loop`'s body, if neither carries a value."""
    if not counts_by_one(loop) or loop.results or FALLBACK in loop.attributes:
        return None
    steps = operations(blocks(loop)[0])[:-1]
    return steps[-1] if steps and not steps[-1].results and is_tight(steps[-1]) else None


def _form_wavefront(nest: LoopNest) -> None:
    (rows, columns), checks = nest.loops, CheckRanges(nest)
    # An error would come out of order, and a branch is harder to predict along a diagonal than along a row.
    if checks.remaining or (accesses := accesses_in(nest)) is None:
        return
    # What comes before the inner loop is repeated for each cell, so it must not write.
    if any(x.is_conditional or (x.writes and x.operation.parent != columns) for x in accesses):
        return
    refused = nodes.either(checks.may_fail, _refusal(nest, dependences(nest, accesses)))
    if refused.known:
        return
    emitter, (_, (first, last)) = Emitter(rows.block), nest.ranges.values()

    def emit_bands() -> list[ir.Value]:
        polls = (step for step in nest.steps if step.name == "oar.poll")
        across = (Lanes(emitter.value(x), INT64) for x in (first, last - first + 1))
        _skew(copy_without(nest, {*checks.hoistable, *polls}), *across)
        return []

    with ir.InsertionPoint(rows), rows.location:
        replace_unless(emitter, rows, refused, emit_bands)


def _refusal(nest: LoopNest, found: list[Dependence]) -> Node:
    """The condition under which going by diagonals would change the result, or gain nothing."""
    _, (first, last) = nest.ranges.values()
    too_short = []
    for dependence in found:
        if dependence.distance is None:
            return nodes.as_node(True)
        down, across = max(dependence.distance, tuple(-steps for steps in dependence.distance))
        if down + across < 0:  # The later cell is on an earlier diagonal.
            return nodes.as_node(True)
        if dependence.distance == (0, 1):
            least = LEAST_COLUMNS if dependence.write.buffer.dtype.kind == "f" else LEAST_INTEGER_COLUMNS
            too_short.append((last - first + 1).below(least))
    conditions = [dependence.unless for dependence in found] + (too_short or [nodes.as_node(True)])
    return nodes.either(*dict.fromkeys(conditions))


def _skew(rows: ir.Operation, first_column: Lanes, width: Lanes) -> None:
    """Replace the nest by three loops: over bands of rows, a band's diagonals, and a diagonal's cells."""
    start, stop = (Lanes(bound, INT64) for bound in list(rows.operands)[:2])
    *before, columns, _ = operations(blocks(rows)[0])
    with _counting(start, stop, BAND_ROWS) as top:
        height = lesser(stop - top, BAND_ROWS)
        with _counting(constant(0), width + height - 1) as diagonal:
            build(lowered.poll_iterations, height.value)
            reached = diagonal + 1
            with _counting(top + greater(reached - width, 0), top + lesser(reached, height)) as row:
                column = first_column + diagonal - (row - top)
                for loop, counter in ((rows, row), (columns, column)):
                    blocks(loop)[0].arguments[0].replace_all_uses_with(counter.value)
                for step in (*before, *operations(blocks(columns)[0])[:-1]):
                    ir.InsertionPoint.current.block.append(step)
    rows.erase()


@contextlib.contextmanager
def _counting(start: Lanes, stop: Lanes, step: int = 1) -> Iterator[Lanes]:
    loop = scf.ForOp(start.value, stop.value, constant(step).value)
    # LLVM would gather and scatter along a diagonal, which is slower than taking its cells one by one.
    annotate(loop.operation, "vectorize = <disable = true>")
    with ir.InsertionPoint(loop.body):
        yield Lanes(loop.induction_variable, INT64)
        scf.YieldOp([])
