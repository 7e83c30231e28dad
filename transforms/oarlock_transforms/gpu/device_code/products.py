"""Kernels around a matrix product. A block takes one tile of the result, through shared memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from oarlock_dialect.lanes import Lanes, branch_all, lesser, select
from oarlock_dialect.ops import lowered
from oarlock_dialect.types import FLOAT16, FLOAT32, UINT8
from oarlock_transforms.gpu.device_code import device
from oarlock_transforms.gpu.device_code.device import BLOCK
from oarlock_transforms.gpu.device_code.elements import SHARED, Chunk, Point, chunk_width
from oarlock_transforms.gpu.device_code.tiles import BAND, CoreTiles, Panel, TensorTiles, Tiles
from oarlock_transforms.gpu.work import Work
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.access import may_be_unit
from oarlock_transforms.kernel_ir.nodes import Node, Poly, points
from oarlock_transforms.native.core.builder import Pointer, accumulate, for_, when

LARGE_TILES = 100
"""With fewer of the large tiles than this, small ones keep more of the GPU busy."""


@dataclass(frozen=True)
class Matrices:
    """A product's axes, by their roles. The kernel's last axis is never the row."""

    left: Node
    right: Node
    row: Node
    column: Node
    depth: Node
    batch: tuple[Node, ...]

    @staticmethod
    def of(product: Node, axes: Sequence[Node]) -> Matrices:
        left, right, depth = product.operands
        if axes and axes[-1] not in right.axes:
            left, right = right, left

        def own_axis(mine: Node, theirs: Node) -> Node:
            own = [axis for axis in axes if axis in mine.axes and axis not in theirs.axes]
            return own[-1] if own else nodes.new_axis(nodes.ONE)

        row, column = own_axis(left, right), own_axis(right, left)
        return Matrices(left, right, row, column, depth, tuple(x for x in axes if x not in (row, column)))


class ProductKernel:
    def __init__(self, work: Work, product: Node) -> None:
        self.work, self.product, self.matrices = work, product, (m := Matrices.of(product, work.axes))
        large = self._tile_count(128).known or 0
        self.tiles: Tiles = (
            TensorTiles()
            if m.left.dtype == m.right.dtype == FLOAT16
            else CoreTiles(product.dtype, 128 if product.dtype == FLOAT32 and large >= LARGE_TILES else 64)
        )
        self.blocks = self._tile_count(self.tiles.side)

    def _tile_count(self, side: int) -> Poly:
        m = self.matrices
        return points(m.batch) * Poly.product(
            nodes.rounded_up_quotient(axis.extent, side) for axis in (m.row, m.column)
        )

    def emit(self, function: device.DeviceFunction, point: Point) -> None:
        m, tiles, thread = self.matrices, self.tiles, device.thread_number()
        function.leave_room_for(blocks=2)  # One multiplies while the other waits at a barrier.
        down, across = (
            nodes.new_axis(nodes.rounded_up_quotient(axis.extent, tiles.side)) for axis in (m.row, m.column)
        )
        point = point.nth((*m.batch, down, across), device.block_number())
        top, first = point.value(down) * tiles.side, point.value(across) * tiles.side
        # The operands' panels, and then a band of the result, take turns in the same memory.
        band_bytes = BAND * tiles.band_stride * self.product.dtype.itemsize
        shared = function.shared(max(2 * tiles.panel_bytes, band_bytes), UINT8)
        left, right = (
            _Operand(tiles, node, axis, m.depth, start, shared + k * tiles.panel_bytes)
            for k, (node, axis, start) in enumerate([(m.left, m.row, top), (m.right, m.column, first)])
        )

        def iteration(at: Lanes, *sums: Lanes) -> list[Lanes]:
            """The next panels are on their way from global memory while the last ones are multiplied."""
            fetched = [operand.fetch(point, thread, at) for operand in (left, right)]
            after = branch_all(
                at > 0, lambda: tiles.multiply(thread, left.panel, right.panel, sums), lambda: sums, sums
            )
            device.barrier()
            for operand, chunks in zip((left, right), fetched, strict=True):
                operand.keep(chunks)
            device.barrier()
            return after

        depth = point.value(m.depth.extent)
        sums = accumulate(0, select(depth > 0, depth + tiles.depth, 0), tiles.depth, tiles.zeros(), iteration)
        band = shared.to(self.product.dtype)
        with for_(0, tiles.side // BAND) as number:
            tiles.store_band(thread, number, sums, band)
            device.barrier()
            self._epilogue(point, thread, band, top + number * BAND, first)
            device.barrier()

    def _epilogue(self, point: Point, thread: Lanes, band: Pointer, top: Lanes, first: Lanes) -> None:
        m, in_band = self.matrices, nodes.leaf(SHARED, self.product.dtype)
        work = self.work.replacing(self.product, nodes.load(in_band, m.column))
        width = chunk_width(m.column, work.values)
        in_row = self.tiles.side // width
        with for_(thread, BAND * in_row, BLOCK) as number:
            row, column = number // in_row, first + number % in_row * width
            inner = point.at({m.row: top + row, in_band: band + (row * self.tiles.band_stride - first)})
            with when((top + row < inner.value(m.row.extent)) & (column < inner.value(m.column.extent))):
                Chunk(inner, m.column, column, width).store(work.outputs)


class _Operand:
    """Brings one panel after another of an operand to shared memory, with zeros past its edges."""

    def __init__(
        self, tiles: Tiles, node: Node, side: Node, depth: Node, start: Lanes, shared: Pointer
    ) -> None:
        self.tiles, self.node, self.side, self.depth, self.start = tiles, node, side, depth, start
        offset = Poly.of(node.operands[1]) if node.op is lowered.load else nodes.ZERO
        self.along_depth = offset.slope(side) != 1 and may_be_unit(offset.slope(depth))
        self.panel: Panel = tiles.panel(shared, self.along_depth)

    def fetch(self, point: Point, thread: Lanes, at: Lanes) -> list[tuple[Lanes, Lanes, list[Lanes]]]:
        """This thread's chunks, each with its position along the panel's side and its depth."""
        tiles, width, point, chunks = self.tiles, self.tiles.chunk, point.at(), []
        (slow, slow_start), (fast, fast_start) = [(self.depth, at), (self.side, self.start)][
            :: -1 if self.along_depth else 1
        ]
        in_line = (tiles.depth if self.along_depth else tiles.side) // width
        lines, length = point.value(slow.extent), point.value(fast.extent)
        for number in range(0, tiles.side * tiles.depth // width, BLOCK):
            down, along = (thread + number) // in_line, (thread + number) % in_line * width
            line, start = slow_start + down, fast_start + along
            inside = point.at({slow: lesser(line, lines - 1)})
            (values,) = Chunk(inside, fast, lesser(start, (length - 1) & -width), width).values([self.node])
            room = select(line < lines, length - start, 0)
            padded = [select(room > k, x.astype(tiles.dtype), 0) for k, x in enumerate(values)]
            chunks.append((down, along, padded) if self.along_depth else (along, down, padded))
        return chunks

    def keep(self, chunks: Sequence[tuple[Lanes, Lanes, list[Lanes]]]) -> None:
        for side, depth, values in chunks:
            if self.along_depth == self.panel.along_depth:
                device.store_vector(self.panel.at(side, depth), device.vector_of(values))
            else:
                for k, value in enumerate(values):
                    self.panel.at(side, depth + k).store(value)
