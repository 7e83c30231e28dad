"""What one launch computes, and the questions that decide how threads share it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from oarlock_dialect.ops import lowered
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.kernel import Kernel, Store
from oarlock_transforms.kernel_ir.nodes import Node, Poly, points

SHORT_FOLD = 16
"""One thread does a reduction of up to this many terms by itself."""


@dataclass(frozen=True)
class Work:
    """Each output is stored at every point of `axes`."""

    axes: tuple[Node, ...]
    outputs: tuple[Store, ...]

    @staticmethod
    def of(kernel: Kernel) -> Work:
        return Work(kernel.axes, tuple(kernel.stores()))

    @property
    def values(self) -> list[Node]:
        return [output.value for output in self.outputs]

    def graph(self) -> list[Node]:
        return nodes.kernel_graph(*self.axes, *(node for output in self.outputs for node in _parts(output)))

    def replacing(self, old: Node, new: Node) -> Work:
        outputs = (Store(*nodes.substitute(_parts(output), {old: new}, {})) for output in self.outputs)
        return Work(self.axes, tuple(outputs))

    def axes_of(self, node: Node) -> tuple[Node, ...]:
        """The axes that `node` changes along, outermost first."""
        bound = (axis for outer in reversed(self.graph()) for axis in outer.bound_axes)
        return tuple(dict.fromkeys(axis for axis in (*self.axes, *bound) if axis in node.axes))

    def heavy(self) -> list[Node]:
        """The products and folds that threads must do together, operands first."""
        return [node for node in self.graph() if node.bound_axes and self._is_heavy(node)]

    def _is_heavy(self, node: Node) -> bool:
        if node.op is lowered.product:
            return True
        if any(axis.extent.axes for axis in (*node.axes, *node.bound_axes)):
            return False  # The host cannot count its terms.
        length = points(node.bound_axes).known
        return length is None or length > SHORT_FOLD or node.axes < {*self.axes}


def _parts(store: Store) -> tuple[Node, Node, Node]:
    return store.buffer, store.offset, store.value


def chunk_count(axes: Sequence[Node], width: int) -> Poly:
    """How many runs of `width` elements along the last of `axes` cover them all."""
    return points(axes[:-1]) * nodes.rounded_up_quotient(axes[-1].extent, width) if axes else nodes.ONE


def steering_nodes(work: Work) -> list[Node]:
    """What the host reads to lay the work out: extents, and where a product's operands are."""
    graph = work.graph()
    roots = [node for node in graph if node.op in (lowered.axis, lowered.product)]
    if any(node.op is lowered.product for node in graph):
        roots += [output.offset for output in work.outputs]
    return nodes.graph(*roots)
