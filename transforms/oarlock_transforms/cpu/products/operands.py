"""Where the elements of a product's operands lie.

An element's position is the sum of three parts: one for its matrix in the batch, one for its line (a row of the
left operand, a column of the right) and one for its depth. The last two need not be linear, so a convolution
reads its windows from the image itself.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from oarlock_dialect.lanes import Lanes
from oarlock_transforms.cpu.elements import Point
from oarlock_transforms.cpu.loops import unflatten
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ONE, Node, Poly, points
from oarlock_transforms.native.core.builder import Integer, Pointer, for_, stack, word


def staged(point: Point, size: Poly) -> Integer:
    """`size` as a Python int if it is known at compile time, and otherwise as a run-time value."""
    return point.value(size.node) if size.known is None else size.known


@dataclass(frozen=True)
class Sides:
    """A kernel's axes by their role in its product. Rows index only the left operand, and columns only the right."""

    left: Node
    right: Node
    rows: list[Node]
    columns: list[Node]
    batch: list[Node]
    depth: Node

    @staticmethod
    def of(axes: Sequence[Node], product: Node) -> Sides:
        """The last axis, along which results are stored, is a column."""
        left, right, depth = product.operands
        left, right = (right, left) if axes[-1] in left.axes else (left, right)
        rows = [x for x in axes[:-1] if x in left.axes - right.axes] or [nodes.new_axis(ONE)]
        columns = [*(x for x in axes[:-1] if x in right.axes - left.axes), axes[-1]]
        return Sides(left, right, rows, columns, [x for x in axes if x not in (*rows, *columns)], depth)

    def transposed(self) -> Sides:
        """The sides of the transposed product."""
        return Sides(self.right, self.left, self.columns, self.rows, self.batch, self.depth)

    @property
    def column_step(self) -> Poly | None:
        return one_step(Poly.of(self.right.operands[1]), self.columns)


class Operand:
    """One matrix of the batch. Offsets and steps count elements, and a step is `None` where it varies."""

    def __init__(self, point: Point, load: Node, lines: Sequence[Node], depth: Node) -> None:
        buffer, position = load.operands[0], Poly.of(load.operands[1])
        self._point, self._lines, self._depth, self.dtype = point, lines, depth, load.dtype
        self._across, self._deep = _terms_in(position, lines), _terms_in(position, [depth])
        self.start: Pointer = point.value(buffer) + staged(point, position - self._across - self._deep)
        self.count = staged(point, points(lines))
        for axis in lines:
            point.extent(axis)  # Computed here, where every later block can see it.
        self.line_step, self.depth_step = (
            None if step is None else staged(point, step)
            for step in (one_step(position, lines), position.slope(depth))
        )
        direct = Poly(term for term in position.terms if lines[-1] in term[0])
        self.usual_line_step = staged(point, direct.slope(lines[-1]) or nodes.ZERO)
        """The step from most lines to the next: all but those at the end of an image's row, say."""

    def line_offset(self, line: Integer) -> Integer:
        if self.line_step is not None:
            return line * self.line_step
        return unflatten(self._point, self._lines, word(line)).value(self._across.node)

    def line_offsets(self, first: Integer, count: int) -> tuple[Integer, tuple[Integer, ...]]:
        """The offsets of some lines, as a part that they share and a part for each."""
        if self.line_step is not None:
            return first * self.line_step, tuple(line * self.line_step for line in range(count))
        return 0, tuple(self.line_offset(first + line) for line in range(count))

    def depth_offsets(self, first: Integer, count: Integer, room: int) -> tuple[Integer, Depths]:
        """The offsets of at most `room` depths, as a part that they share and a part for each."""
        if self.depth_step is not None:
            return first * self.depth_step, (self.depth_step, None)
        table = stack(room)
        with for_(0, count) as k:
            table[k] = self._point.at(self._depth, k + first).value(self._deep.node)
        return 0, (None, table.address)


Depths = tuple[Integer | None, Lanes | None]
"""A step, or else the address of a table of offsets."""


def depth_offset(depths: Depths, k: Lanes) -> Lanes:
    step, table = depths
    return k * step if table is None else Pointer.at(table)[k]


def _terms_in(position: Poly, axes: Sequence[Node]) -> Poly:
    return Poly(term for term in position.terms if any(not x.axes.isdisjoint(axes) for x in term[0]))


def one_step(position: Poly, axes: Sequence[Node]) -> Poly | None:
    """The step between neighbours when `axes` are run through in order, if it is always the same."""
    for outer, inner in itertools.pairwise(axes):
        slow, fast = position.slope(outer), position.slope(inner)
        if slow is None or fast is None or slow != fast * inner.extent:
            return None
    return position.slope(axes[-1])
