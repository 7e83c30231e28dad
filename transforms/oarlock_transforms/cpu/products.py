"""Kernels around a matrix product: a register-tiled block, then the fused epilogue while it is in cache."""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, greater, lesser
from oarlock_dialect.ops import lowered
from oarlock_dialect.types import INT64
from oarlock_transforms.cpu.elements import Point
from oarlock_transforms.cpu.loops import LoopNest, count_points, unflatten
from oarlock_transforms.cpu.native import Pointer, Unit, ceiling, for_, stack, word
from oarlock_transforms.cpu.support.tiles import BLOCK_ROWS, TILE_ROWS, block_columns, block_function
from oarlock_transforms.cpu.target import Target
from oarlock_transforms.fusion import nodes
from oarlock_transforms.fusion.kernel import Kernel
from oarlock_transforms.fusion.nodes import ZERO, Node, Poly

MIN_BLOCK_ROWS = 48
"""Each block packs its own panel of the right operand, which fewer rows would not repay."""


class ProductNest:
    """A task is one block of rows and columns of one matrix of the batch."""

    def __init__(self, kernel: Kernel, product: Node, unit: Unit, target: Target) -> None:
        self.kernel, self.product, self.unit = kernel, product, unit
        self.columns = block_columns(target, product.dtype)
        left, right, self.depth = product.operands
        *outer, self.column = kernel.axes
        rows = [axis for axis in outer if axis in left.axes and axis not in right.axes]
        self.row = rows[-1] if rows else nodes.new_axis(nodes.ONE)
        self.batch = [axis for axis in outer if axis is not self.row]

    def _blocks(self, point: Point) -> tuple[Lanes, Lanes, Lanes]:
        """The height of a block, and how many blocks there are down and across."""
        rows, across = point.extent(self.row), ceiling(point.extent(self.column), self.columns)
        wanted = ceiling(
            2 * self.unit.call("oar_thread_count"), greater(across * count_points(point, self.batch), 1)
        )
        down = greater(greater(ceiling(rows, BLOCK_ROWS), lesser(wanted, rows // MIN_BLOCK_ROWS)), 1)
        height = greater(ceiling(ceiling(rows, down), TILE_ROWS), 1) * TILE_ROWS
        return height, ceiling(rows, height), across

    def tasks(self, point: Point) -> Lanes:
        _, down, across = self._blocks(point)
        return count_points(point, self.batch) * down * across

    def granule(self, point: Point) -> int:
        return 1

    def emit(self, point: Point, begin: Lanes, end: Lanes) -> None:
        height, down, across = self._blocks(point)
        block = stack(BLOCK_ROWS * self.columns, self.product.dtype, alignment=64)
        with for_(begin, end) as task:
            top, first = task // across % down * height, task % across * self.columns
            point = unflatten(point, self.batch, task // across // down)
            bottom, last = (
                lesser(top + height, point.extent(self.row)),
                lesser(first + self.columns, point.extent(self.column)),
            )
            corner = point.at(self.row, top).at(self.column, first).at(self.depth, word(0))
            self.unit.call(
                block_function(self.product.dtype),
                block.address,
                bottom - top,
                last - first,
                point.extent(self.depth),
                *self._operand(corner, self.product.operands[0], self.row, self.depth),
                *self._operand(corner, self.product.operands[1], self.depth, self.column),
            )
            with for_(top, bottom) as row:
                self._epilogue(
                    point.at(self.row, row), block + ((row - top) * self.columns - first), first, last
                )

    def _operand(self, corner: Point, load: Node, *axes: Node) -> list[Lanes]:
        """Where an operand's block starts, and its two strides."""
        buffer, position = load.operands
        strides = [corner.value((Poly.of(position).slope(axis) or ZERO).node) for axis in axes]
        return [(corner.value(buffer) + corner.value(position)).address, *strides]

    def _epilogue(self, point: Point, sums: Pointer, first: Lanes, last: Lanes) -> None:
        buffer = nodes.leaf(None, INT64)
        point.known[buffer] = sums
        loaded = nodes.make(lowered.load, (buffer, self.column), self.product.dtype)
        (value,) = nodes.substitute([self.kernel.value], {self.product: loaded}, {})
        LoopNest(Kernel((self.column,), self.kernel.buffer, self.kernel.offset, value)).innermost(
            point, first, last
        )
