"""Strides, and along which axis a kernel's loads are neighbours in memory. Lanes should run along that axis."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock_dialect.ops import lowered
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Node, Poly

SHORT = 8
"""A reduction over fewer elements is not worth a vector of its own."""


def packed_strides(shape: Sequence[Poly]) -> tuple[Poly, ...]:
    return tuple(Poly.product(shape[axis + 1 :]) for axis in range(len(shape)))


def may_be_unit(slope: Poly | None) -> bool:
    """Whether neighbours along an axis with this slope are likely to be neighbours in memory, or equal."""
    return slope is not None and (slope.known in (0, 1, -1) or (slope.known is None and not slope.is_size))


def scattered_loads(root: Node, axis: Node) -> float:
    """How many loads under `root` would be gathers if `axis` were the vector axis. A doubtful one is half."""
    loads = (node for node in nodes.kernel_graph(root) if node.op is lowered.load)
    slopes = (Poly.of(load.operands[1]).slope(axis) for load in loads)
    return sum(1 if not may_be_unit(x) else 0.5 * (x is not None and x.known is None) for x in slopes)


def vector_axis_of(fold: Node) -> Node:
    """The bound axis along which the loads are closest together, and the longest of those."""

    def badness(axis: Node) -> tuple[bool, float]:
        return (axis.extent.known or SHORT) < SHORT, scattered_loads(fold.operands[0], axis)

    return min(reversed(fold.bound_axes), key=badness)


def wants_own_vector(fold: Node, outer: Node) -> bool:
    """Whether vectors should run along the reduction, and not across `outer`, an axis outside it."""
    body, inner = fold.operands[0], vector_axis_of(fold)
    if (inner.extent.known or SHORT) < SHORT:
        return False
    return scattered_loads(body, inner) <= scattered_loads(body, outer)


def runs_across_rows(fold: Node, row: Node) -> bool:
    """Whether a long reduction for each `row` finds its neighbours in memory in the other rows."""
    is_long = (vector_axis_of(fold).extent.known or SHORT) >= SHORT
    return is_long and row in fold.axes and not wants_own_vector(fold, row)


def inner_folds(root: Node, axis: Node) -> list[Node]:
    return [node for node in nodes.kernel_graph(root) if node.op is lowered.fold and axis in node.axes]
