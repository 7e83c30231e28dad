"""Kernels in which each thread works alone."""

from __future__ import annotations

from oarlock_transforms.gpu.device_code import device
from oarlock_transforms.gpu.device_code.elements import Chunk, Point, chunk_width, store_at
from oarlock_transforms.gpu.work import Work, chunk_count
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Poly
from oarlock_transforms.native.core.builder import when


class MapKernel:
    """Neighbouring threads take neighbouring chunks of the last axis, so their accesses coalesce."""

    def __init__(self, work: Work) -> None:
        self.work = work
        offset = Poly.of(work.outputs[0].offset)
        # Where the data decide the place, threads may meet there.
        self.update = (
            work.outputs[0].update if any(offset.slope(axis) is None for axis in work.axes) else None
        )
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
