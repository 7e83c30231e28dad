"""Cuts a product into blocks that threads can take."""

from __future__ import annotations

import functools
import math

from oarlock_dialect.lanes import Lanes
from oarlock_transforms.cpu.elements import Point
from oarlock_transforms.cpu.loops import unflatten
from oarlock_transforms.cpu.products.blocks import Block, Tiling
from oarlock_transforms.cpu.products.epilogue import Epilogue
from oarlock_transforms.cpu.products.operands import Operand, Sides, staged
from oarlock_transforms.cpu.products.packing import pack_transposed
from oarlock_transforms.cpu.products.staging import (
    all_of,
    any_of,
    call_specialised,
    chosen,
    equal,
    least,
    most,
    pieces,
)
from oarlock_transforms.kernel_ir.kernel import Kernel
from oarlock_transforms.kernel_ir.nodes import Node, points
from oarlock_transforms.native.core.builder import Integer, Unit, ceiling, for_, stack, word
from oarlock_transforms.target import Target

MAX_BLOCK_ROWS = 512
MIN_BLOCK_ROWS = 32
"""Each block packs its own panel of the right operand, which fewer rows would not repay."""
ENOUGH_BLOCKS = 8
"""With this many for each thread, it matters little if they do not divide evenly."""
MIN_PARALLEL_TERMS = 1 << 18
TRANSPOSED_VECTORS = 4
RUN_COST, TRANSPOSE_COST = 12, 6
"""Packing one vector from runs, or by transposing, takes as long as this many FMAs."""


class ProductNest:
    """A task is one block of rows and columns of one matrix of the batch."""

    def __init__(self, kernel: Kernel, product: Node, unit: Unit, target: Target) -> None:
        self.unit, self.dtype = unit, product.dtype
        sides, lanes = Sides.of(kernel.axes, product), target.lanes(product.dtype)
        self.epilogue = Epilogue(kernel, product, sides)
        self.is_transposed = _is_better_transposed(sides, lanes)
        self.sides = sides = sides.transposed() if self.is_transposed else sides
        self.rows, self.columns = points(sides.rows), points(sides.columns)
        self.tiling = Tiling.of(target, product.dtype, self.rows.known, self.columns.known)
        self.row_unit = math.lcm(self.tiling.height, self.tiling.dot_height)

    def _blocks(self, point: Point) -> tuple[Integer, Integer, Integer]:
        """The height of a block, and how many blocks there are down and across."""
        rows, columns, batch = (staged(point, x) for x in (self.rows, self.columns, points(self.sides.batch)))
        across, down = ceiling(columns, self.tiling.width), most(ceiling(rows, MAX_BLOCK_ROWS), 1)
        depth = (
            self.sides.depth.extent
        )  # For one part of a split sum, this varies with the part, and is long.
        is_small = not depth.axes and rows * columns * batch * staged(point, depth) < MIN_PARALLEL_TERMS
        if any_of(is_small, rows < 2 * MIN_BLOCK_ROWS) is not True:
            threads, count = self.unit.call("oar_thread_count"), word(across * down * batch)
            is_even = all_of(equal(count % threads, 0), equal(columns % self.tiling.width, 0))
            shared = least(ceiling(down, threads) * threads, most(rows // MIN_BLOCK_ROWS, 1))
            down = chosen(any_of(is_small, is_even, count >= ENOUGH_BLOCKS * threads), down, shared)
        if equal(down, 1) is True:
            return rows, 1, across
        height = most(ceiling(ceiling(rows, down), self.row_unit), 1) * self.row_unit
        return height, ceiling(rows, height), across

    def tasks(self, point: Point) -> Lanes:
        _, down, across = self._blocks(point)
        return word(staged(point, points(self.sides.batch)) * down * across)

    def grain_size(self, point: Point) -> int:
        """Negative, so that tasks run in order: each prefetches the next one's panel."""
        return -1

    def emit(self, point: Point, begin: Lanes, end: Lanes) -> None:
        sides, width = self.sides, self.tiling.width
        height, down, across = self._blocks(point)
        rows, columns = staged(point, self.rows), staged(point, self.columns)
        room = min(self.rows.known or MAX_BLOCK_ROWS * 2, MAX_BLOCK_ROWS + self.row_unit)
        sums = stack(room * width, self.dtype, alignment=64)
        with for_(begin, end) as task:
            point = unflatten(point.at(sides.depth, word(0)), sides.batch, task // across // down)
            top = 0 if equal(down, 1) is True else task // across % down * height
            first = 0 if equal(across, 1) is True else task % across * width
            used = width if equal(columns % width, 0) is True else least(columns - first, width)
            left = Operand(point, sides.left, sides.rows, sides.depth)
            right = Operand(point, sides.right, sides.columns, sides.depth)
            depth, taken = staged(point, sides.depth.extent), least(rows - top, height)
            block = Block(self.unit, self.tiling, left, right, depth, top, taken, first, used, sums)
            if self.is_transposed:
                block.emit(None)
                self._transpose_back(point, block)
            else:
                finish = functools.partial(self.epilogue.emit, point, first, used, width)
                block.emit(finish, self.epilogue.plain_result(point, first, top))

    def _transpose_back(self, point: Point, block: Block) -> None:
        """Transpose the sums of a transposed product, a strip at a time, and run the epilogue on each strip."""
        lanes, width = self.tiling.lanes, self.tiling.width
        run = TRANSPOSED_VECTORS * lanes
        scratch = stack(width * run, self.dtype, alignment=64)
        for row, rows in pieces(block.rows, run):
            offsets = stack(run)
            with for_(0, run) as k:
                offsets[k] = (least(k, rows - 1) + row) * width
            job = self.dtype, lanes, scratch.address, (run, 1), rows, width, (1, None)
            call_specialised(self.unit, pack_transposed, job, block.sums.address, offsets.address)
            self.epilogue.emit(point, block.top + row, rows, run, scratch, block.first, block.columns)


def _is_better_transposed(sides: Sides, lanes: int) -> bool:
    """Whether vectors should run along the result's rows, though its sums must then be transposed."""
    extents = points(sides.rows), points(sides.columns), sides.depth.extent
    rows, columns, depth = (extent.known or MAX_BLOCK_ROWS for extent in extents)
    row_step = sides.transposed().column_step
    if sides.column_step is not None:  # As in `x.T @ y`, where a few columns would leave most lanes idle.
        return row_step == 1 and 2 * columns <= lanes < rows and depth >= 4 * lanes
    # A convolution: its image is then read in place, but its filters are transposed. Costs are in FMAs.
    along_image = ceiling(columns, lanes) * (rows + RUN_COST)
    transposed = ceiling(columns, MAX_BLOCK_ROWS) + 2 * columns / depth
    return (
        row_step is not None and ceiling(rows, lanes) * (columns + TRANSPOSE_COST * transposed) < along_image
    )
