"""What a kernel does with its product's sums, applied to each piece of them while that is in cache."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from oarlock_dialect.types import INT64
from oarlock_transforms.cpu.elements import Point
from oarlock_transforms.cpu.loops import LoopNest, unflatten
from oarlock_transforms.cpu.products.operands import Sides, one_step, staged
from oarlock_transforms.cpu.products.staging import least, most
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.kernel import Kernel
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.native.core.builder import Integer, Pointer, ceiling, for_, word


@dataclass(frozen=True)
class Epilogue:
    kernel: Kernel
    product: Node
    sides: Sides

    def emit(
        self,
        point: Point,
        first: Integer,
        columns: Integer,
        pitch: int,
        sums: Pointer,
        top: Integer,
        rows: Integer,
    ) -> None:
        """For `columns` from `first` on and `rows` from `top` on. The rows of `sums` are `pitch` apart."""
        buffer = nodes.leaf(None, self.product.dtype)
        start, length = (nodes.leaf(None, INT64, is_size=True) for _ in range(2))
        for inner, begin, count, column in self._runs(point, first, columns):
            axis = nodes.new_axis(Poly.of(count if isinstance(count, int) else length))
            loaded = nodes.load(buffer, axis)
            replacements: dict[Node, Node | Poly] = {
                self.product: loaded,
                self.sides.columns[-1]: Poly.of(start) + axis,
            }
            offset, value = nodes.substitute([self.kernel.offset, self.kernel.value], replacements, {})
            with for_(0, rows) as row:
                at = unflatten(inner, self.sides.rows, row + top)
                at.known.update(
                    {buffer: sums + (row * pitch + column), start: word(begin), length: word(count)}
                )
                LoopNest(Kernel((axis,), self.kernel.buffer, offset, value)).innermost(
                    at, word(0), word(count)
                )

    def plain_result(self, point: Point, first: Integer, top: Integer) -> tuple[Pointer, Integer] | None:
        """If the sums are stored as they are, in rows: their place from `top` and `first` on, and the rows' step."""
        kernel, sides, position = self.kernel, self.sides, Poly.of(self.kernel.offset)
        pitch = one_step(position, sides.rows)
        if kernel.value is not self.product or pitch is None or one_step(position, sides.columns) != 1:
            return None
        corner = unflatten(unflatten(point, sides.rows, word(top)), sides.columns, word(first))
        return corner.value(kernel.buffer) + corner.value(kernel.offset), staged(point, pitch)

    def _runs(
        self, point: Point, first: Integer, columns: Integer
    ) -> Iterator[tuple[Point, Integer, Integer, Integer]]:
        """The columns in runs along the last axis: where on it each starts, its length, and its place in `sums`."""
        *outer, last = self.sides.columns
        if not outer:
            yield point, first, columns, 0
            return
        length = point.extent(last)
        with for_(word(first) // length, ceiling(first + columns, length)) as number:
            origin = number * length
            begin, end = most(first - origin, 0), least(first + columns - origin, length)
            yield unflatten(point, outer, number), begin, end - begin, origin + begin - first
