"""Saves a costly term that both a row's reduction and its output need, such as softmax's `exp`.

The reduction's loop stores each term, and the output's loop loads it, so that it is computed once.
"""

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
class SavedTerm:
    kernel: Kernel
    fold: Node
    term: Node
    output_term: Node
    """The same term, indexed by the output's column instead of the reduction's axis."""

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
        self._saved = nodes.load(buffer, position)
        along_fold = position.rewritten(lambda x: Poly.of(self.fold.bound_axes[0] if x is column else x))

        def save(inner: Point) -> None:
            inner.store(inner.value(buffer), along_fold, inner.value(self.term))

        point.known[self.fold] = emit_fold(point, self.fold, save)

    def reload(self, point: Point) -> None:
        """Make the output use the saved term, instead of computing it again."""
        point.known[self.output_term] = point.value(self._saved)


def saved_term_for(kernel: Kernel) -> SavedTerm | None:
    """The term to save, if there is one. The output is the scratch space, so the kernel must not read it."""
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
            output_terms = nodes.substitute(terms, {axis: Poly.of(column)}, {})
            for term, output_term in reversed(list(zip(terms, output_terms, strict=True))):
                if output_term in in_output and term.dtype == kernel.value.dtype and term.is_costly:
                    return SavedTerm(kernel, fold, term, output_term)
    return None
