"""Keeps a costly term from a row's fold for the row's last loop, which needs it too: softmax's `exp`, for one."""

from __future__ import annotations

from dataclasses import dataclass

from oarlock_dialect.ops import lowered
from oarlock_transforms.cpu.elements import REGISTER_ALIGNMENT, Point
from oarlock_transforms.cpu.folds import emit_fold
from oarlock_transforms.kernel_ir import access, nodes
from oarlock_transforms.kernel_ir.kernel import Kernel
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.native.core.builder import stack


@dataclass
class Parking:
    kernel: Kernel
    fold: Node
    term: Node
    twin: Node
    """The same term, as the output has it."""

    def run_fold(self, point: Point) -> None:
        """Run the fold, leaving each term in the output or on the stack."""
        (row, column), buffer, position = (
            self.kernel.axes[-2:],
            self.kernel.buffer,
            Poly.of(self.kernel.offset),
        )
        if point.vector_axis is row and column.extent.known:
            # A load must wait for a masked store that overlaps it, so short rows get whole registers.
            pitch = -(-column.extent.known // point.lanes) * point.lanes
            buffer, position = nodes.leaf(None, self.term.dtype), Poly.of(row) * pitch + column
            room = stack(pitch * point.width, self.term.dtype, REGISTER_ALIGNMENT)
            point.known[buffer] = room + point.counters[row] * -pitch
        self._parked = nodes.load(buffer, position)
        along_fold = position.rewritten(lambda x: Poly.of(self.fold.bound_axes[0] if x is column else x))

        def park(inner: Point) -> None:
            inner.store(inner.value(buffer), along_fold, inner.value(self.term))

        point.known[self.fold] = emit_fold(point, self.fold, park)

    def fetch(self, point: Point) -> None:
        point.known[self.twin] = point.value(self._parked)


def parking_for(kernel: Kernel) -> Parking | None:
    graph = kernel.graph()
    if len(kernel.axes) < 2 or any(
        node.op is lowered.load and node.operands[0] is kernel.buffer for node in graph
    ):
        return None
    *rows, column = kernel.axes
    in_output = {node for node in graph if column in node.axes}
    if Poly.of(kernel.offset).slope(column) != 1 or access.inner_folds(kernel.value, column):
        return None
    for fold in reversed(graph):
        if (
            fold.op is lowered.fold
            and fold.axes == {*rows}
            and [x.extent for x in fold.bound_axes] == [column.extent]
        ):
            (axis,) = fold.bound_axes
            terms = [node for node in nodes.kernel_graph(fold.operands[0]) if axis in node.axes]
            twins = nodes.substitute(terms, {axis: Poly.of(column)}, {})
            for term, twin in reversed(list(zip(terms, twins, strict=True))):
                if twin in in_output and term.dtype == kernel.value.dtype and term.is_costly:
                    return Parking(kernel, fold, term, twin)
    return None
