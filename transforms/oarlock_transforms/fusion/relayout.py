"""Transposes a small operand that every row of a kernel reads again, as the points of pairwise distances are.

Lanes then run across the points, and each adds up its own few coordinates with no shuffle.
"""

from __future__ import annotations

from dataclasses import replace

from oarlock_dialect.ops import lowered
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.kernel_ir import access, nodes
from oarlock_transforms.kernel_ir.kernel import Kernel
from oarlock_transforms.kernel_ir.nodes import Node, Poly, points

MAX_DEPTH = 32
"""A longer sum fills vectors of its own, which also keeps it more accurate."""

LEAST_READS, LEAST_COLUMNS, LEAST_WORK = 16, 4, 20_000


def with_transposed_operands(host: HostEmitter, kernel: Kernel) -> Kernel:
    """Launch the copies, and return the kernel that reads them."""
    if len(kernel.axes) < 2:
        return kernel
    column, transposed = kernel.axes[-1], {}
    for fold in access.inner_folds(kernel.value, column):
        for load in _worth_transposing(kernel, fold):
            (depth,) = fold.bound_axes
            copy = host.allocate((depth.extent, column.extent), load.dtype)
            position = copy.position((Poly.of(depth), Poly.of(column))).node
            host.launch(Kernel((depth, column), copy.memory.buffer, position, load))
            transposed[load] = nodes.load(copy.memory.buffer, position)
    return replace(kernel, value=nodes.substitute([kernel.value], transposed, {})[0])


def _worth_transposing(kernel: Kernel, fold: Node) -> list[Node]:
    (*rows, column), (depth, *others) = kernel.axes, fold.bound_axes
    reads = points(rows)
    limits = [
        (reads, LEAST_READS),
        (column.extent, LEAST_COLUMNS),
        (reads * column.extent * depth.extent, LEAST_WORK),
    ]
    if (
        others
        or (depth.extent.known or MAX_DEPTH + 1) > MAX_DEPTH
        or any((x.known or n) < n for x, n in limits)
    ):
        return []
    loads = [x for x in nodes.kernel_graph(fold) if x.op is lowered.load and column in x.axes]
    scattered = [x for x in loads if not access.may_be_unit(Poly.of(x.operands[1]).slope(column))]
    return scattered if all(x.axes == {depth, column} for x in scattered) else []
