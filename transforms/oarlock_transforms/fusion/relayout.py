"""The `transpose-operands` pass."""

from __future__ import annotations

from dataclasses import replace

from mlir import ir

from oarlock_dialect.ops import lowered
from oarlock_transforms.fusion.kernel_calls import replace_launches
from oarlock_transforms.kernel_ir import access, nodes
from oarlock_transforms.kernel_ir.emitter import KernelEmitter
from oarlock_transforms.kernel_ir.kernel import Kernel
from oarlock_transforms.kernel_ir.nodes import Node, Poly, points

MAX_DEPTH = 32
"""A longer sum fills vectors of its own, which also keeps it more accurate."""

LEAST_READS, LEAST_COLUMNS, LEAST_WORK = 16, 4, 20_000


def transpose_operands(module: ir.Module) -> None:
    """Transpose a small operand that every row of a kernel reads again, as the points of pairwise distances are.

    Lanes then run across the points, and each adds up its own few coordinates with no shuffle.
    """
    replace_launches(
        module, lambda rank: rank >= 2, lambda kernel: bool(_candidates(kernel)), _launch_transposed
    )


def _launch_transposed(host: KernelEmitter, kernel: Kernel) -> None:
    column, transposed = kernel.axes[-1], {}
    for load, depth in _candidates(kernel):
        copy = host.new_buffer(depth.extent * column.extent, load.dtype)
        position = (column.extent * depth + column).node
        host.launch(Kernel((depth, column), copy, position, load))
        transposed[load] = nodes.load(copy, position)
    host.launch(replace(kernel, value=nodes.substitute([kernel.value], transposed, {})[0]))


def _candidates(kernel: Kernel) -> list[tuple[Node, Node]]:
    """Each load to transpose, and the axis of its fold."""
    folds = access.inner_folds(kernel.value, kernel.axes[-1])
    return [(load, fold.bound_axes[0]) for fold in folds for load in _worth_transposing(kernel, fold)]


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
