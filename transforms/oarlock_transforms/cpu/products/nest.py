"""Cuts a product into blocks that threads can take, and applies the rest of the kernel to their sums."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.ops import lowered
from oarlock_dialect.types import INT64
from oarlock_transforms.cpu.elements import Point
from oarlock_transforms.cpu.loops import LoopNest, unflatten
from oarlock_transforms.cpu.native import Integer, Pointer, Unit, for_, stack, word
from oarlock_transforms.cpu.products.blocks import Block, Tiling
from oarlock_transforms.cpu.products.operands import Operand, Sides, count_of, staged
from oarlock_transforms.cpu.products.staging import all_of, any_of, chosen, equal, least, most, parts
from oarlock_transforms.cpu.target import Target
from oarlock_transforms.fusion import nodes
from oarlock_transforms.fusion.kernel import Kernel
from oarlock_transforms.fusion.nodes import Node, Poly

MOST_BLOCK_ROWS = 512
LEAST_BLOCK_ROWS = 32
"""Each block packs its own panel of the right operand, which fewer rows would not repay."""
ENOUGH_BLOCKS = 8
"""With this many for each thread, it matters little if they do not divide evenly."""
UNSHARED_TERMS = 1 << 18


class ProductNest:
    """A task is one block of rows and columns of one matrix of the batch."""

    def __init__(self, kernel: Kernel, product: Node, unit: Unit, target: Target) -> None:
        self.kernel, self.product, self.unit = kernel, product, unit
        self.sides = sides = Sides(kernel.axes, product)
        self.rows, self.columns = count_of(sides.rows), count_of(sides.columns)
        self.tiling = Tiling.of(target, product.dtype, self.rows.known, self.columns.known)
        self.row_unit = math.lcm(self.tiling.height, self.tiling.dot_height)

    def _blocks(self, point: Point) -> tuple[Integer, Integer, Integer]:
        """The height of a block, and how many blocks there are down and across."""
        rows, columns, batch = (
            staged(point, x) for x in (self.rows, self.columns, count_of(self.sides.batch))
        )
        across, down = parts(columns, self.tiling.width), most(parts(rows, MOST_BLOCK_ROWS), 1)
        is_small = rows * columns * batch * staged(point, self.sides.depth.extent) < UNSHARED_TERMS
        if any_of(is_small, rows < 2 * LEAST_BLOCK_ROWS) is not True:
            threads, count = self.unit.call("oar_thread_count"), word(across * down * batch)
            is_even = all_of(equal(count % threads, 0), equal(columns % self.tiling.width, 0))
            shared = least(parts(down, threads) * threads, most(rows // LEAST_BLOCK_ROWS, 1))
            down = chosen(any_of(is_small, is_even, count >= ENOUGH_BLOCKS * threads), down, shared)
        if equal(down, 1) is True:
            return rows, 1, across
        height = most(parts(parts(rows, down), self.row_unit), 1) * self.row_unit
        return height, parts(rows, height), across

    def tasks(self, point: Point) -> Lanes:
        _, down, across = self._blocks(point)
        return word(staged(point, count_of(self.sides.batch)) * down * across)

    def granule(self, point: Point) -> int:
        return 1

    def emit(self, point: Point, begin: Lanes, end: Lanes) -> None:
        sides, width = self.sides, self.tiling.width
        height, down, across = self._blocks(point)
        rows, columns, depth = (staged(point, x) for x in (self.rows, self.columns, sides.depth.extent))
        room = min(self.rows.known or MOST_BLOCK_ROWS * 2, MOST_BLOCK_ROWS + self.row_unit)
        sums = stack(room * width, self.product.dtype, alignment=64)
        with for_(begin, end) as task:
            point = unflatten(point.at(sides.depth, word(0)), sides.batch, task // across // down)
            top = 0 if equal(down, 1) is True else task // across % down * height
            first = 0 if equal(across, 1) is True else task % across * width
            used = width if equal(columns % width, 0) is True else least(columns - first, width)
            left = Operand(point, sides.left, sides.rows, sides.depth)
            right = Operand(point, sides.right, sides.columns, sides.depth)
            block = Block(
                self.unit, self.tiling, left, right, depth, top, least(rows - top, height), first, used, sums
            )
            block.emit(functools.partial(self._epilogue, point, first, used))

    def _epilogue(
        self, point: Point, first: Integer, used: Integer, sums: Pointer, top: Integer, rows: Integer
    ) -> None:
        buffer, start, length = (nodes.leaf(None, INT64, is_size=True) for _ in range(3))
        for inner, begin, count, column in self._runs(point, first, used):
            axis = nodes.new_axis(Poly.of(count if isinstance(count, int) else length))
            loaded = nodes.make(lowered.load, (buffer, axis), self.product.dtype)
            replacements = {self.product: loaded, self.sides.columns[-1]: Poly.of(start) + axis}
            offset, value = nodes.substitute([self.kernel.offset, self.kernel.value], replacements, {})
            with for_(0, rows) as row:
                at = unflatten(inner, self.sides.rows, row + top)
                at.known.update(
                    {
                        buffer: sums + (row * self.tiling.width + column),
                        start: word(begin),
                        length: word(count),
                    }
                )
                LoopNest(Kernel((axis,), self.kernel.buffer, offset, value)).innermost(
                    at, word(0), word(count)
                )

    def _runs(
        self, point: Point, first: Integer, used: Integer
    ) -> Iterator[tuple[Point, Integer, Integer, Integer]]:
        """A block's columns in runs along the last axis: where on it each starts, its length, and its column."""
        *outer, last = self.sides.columns
        if not outer:
            yield point, first, used, 0
            return
        length = point.extent(last)
        with for_(word(first) // length, parts(first + used, length)) as number:
            origin = number * length
            begin, end = most(first - origin, 0), least(first + used - origin, length)
            yield unflatten(point, outer, number), begin, end - begin, origin + begin - first
