"""Kernels in which each thread works alone."""

from __future__ import annotations

from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import lowered
from oarlock_transforms.gpu.device_code import device
from oarlock_transforms.gpu.device_code.elements import Chunk, Point, chunk_width, store_at
from oarlock_transforms.gpu.work import Work, chunk_count
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.access import may_be_unit
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.native.core.builder import when

TILE_COLUMNS = 32


class MapKernel:
    """Neighbouring threads take neighbouring chunks of the last axis, so their accesses coalesce."""

    def __init__(self, work: Work) -> None:
        self.work, self.update = work, _atomic_update(work)
        self.width = chunk_width(work.axes[-1], work.values) if work.axes and not self.update else 1
        self.count = chunk_count(work.axes, self.width)
        self.blocks = nodes.rounded_up_quotient(self.count, device.BLOCK)

    def emit(self, function: device.DeviceFunction, point: Point) -> None:
        axes, number = self.work.axes, device.block_number() * device.BLOCK + device.thread_number()
        with when(number < point.value(self.count)):
            if self.update:
                (op, operand), (output,), point = self.update, self.work.outputs, point.nth(axes, number)
                device.update_atomically(
                    point.place(output.buffer, output.offset), op.name, point.value(operand)
                )
            elif axes:
                outer, start = point.unflatten(axes, number, self.width)
                Chunk(outer, axes[-1], start, self.width).store(self.work.outputs)
            else:
                store_at(point, self.work.outputs)


class TransposingKernel:
    """A block takes a tile of `row` by the last axis, so it uses whole cache lines along both."""

    def __init__(self, work: Work, row: Node) -> None:
        self.work, self.row, self.column = work, row, work.axes[-1]
        self.width = chunk_width(self.column, work.values)
        self.in_row = TILE_COLUMNS // self.width
        self.rows = device.BLOCK // self.in_row
        self.tiles = (
            *(axis for axis in work.axes[:-1] if axis is not row),
            nodes.new_axis(nodes.rounded_up_quotient(row.extent, self.rows)),
            nodes.new_axis(nodes.rounded_up_quotient(self.column.extent, TILE_COLUMNS)),
        )
        self.blocks = nodes.points(self.tiles)

    @staticmethod
    def of(work: Work) -> TransposingKernel | None:
        """`None` unless some load has its neighbours along another axis than the last."""
        if len(work.axes) < 2 or _atomic_update(work):
            return None
        for load in (node for node in work.graph() if node.op is lowered.load):
            offset = Poly.of(load.operands[1])
            if (along := offset.slope(work.axes[-1])) is not None and not may_be_unit(along):
                if rows := [axis for axis in work.axes[:-1] if offset.slope(axis) == 1]:
                    return TransposingKernel(work, rows[-1])
        return None

    def has_whole_tiles(self) -> Node:
        return nodes.negate(
            nodes.either(self.row.extent.below(self.rows), self.column.extent.below(TILE_COLUMNS))
        )

    def emit(self, function: device.DeviceFunction, point: Point) -> None:
        point, thread = point.nth(self.tiles, device.block_number()), device.thread_number()
        down, across = map(point.value, self.tiles[-2:])
        row = down * self.rows + thread // self.in_row
        start = across * TILE_COLUMNS + thread % self.in_row * self.width
        with when((row < point.value(self.row.extent)) & (start < point.value(self.column.extent))):
            Chunk(point.at({self.row: row}), self.column, start, self.width).store(self.work.outputs)


def _atomic_update(work: Work) -> tuple[ew.Elementwise, Node] | None:
    """Where the data decide the place, threads may meet there."""
    offset = Poly.of(work.outputs[0].offset)
    return work.outputs[0].update if any(offset.slope(axis) is None for axis in work.axes) else None
