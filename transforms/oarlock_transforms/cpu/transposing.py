"""The loop nest of a kernel that reads an array across its rows, as `a + a.T` does.

Such an operand is loaded in squares, along its own rows, and each square is transposed in registers.
"""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, lesser
from oarlock_dialect.ops import lowered
from oarlock_transforms.cpu.elements import REGISTER_ALIGNMENT, Point
from oarlock_transforms.cpu.loops import count_points, unflatten
from oarlock_transforms.cpu.shuffles import transposed
from oarlock_transforms.kernel_ir.access import SHORT
from oarlock_transforms.kernel_ir.kernel import Kernel
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.native.core.builder import ceiling, for_, stack

MAX_SIDE = 16
BAND = 64
"""The rows of one task: several cache lines of each row of the transposed operand."""


def crossing_axis(kernel: Kernel) -> Node | None:
    """An outer axis along which some operand's elements are neighbours, while along the last they lie far apart."""
    if any(node.bound_axes for node in kernel.graph()) or len(kernel.axes) < 2 or kernel.writes_field:
        return None
    *outer, column = kernel.axes
    long = (x for x in reversed(outer) if min(x.extent.known or SHORT, column.extent.known or SHORT) >= SHORT)
    return next((row for row in long if _crossed_loads(kernel, row)), None)


def _crossed_loads(kernel: Kernel, row: Node) -> list[Node]:
    def is_crossed(position: Poly) -> bool:
        across = position.slope(kernel.axes[-1])
        return (
            position.slope(row) == 1
            and across is not None
            and (across.known is None or abs(across.known) >= SHORT)
        )

    return [x for x in kernel.graph() if x.op is lowered.load and is_crossed(Poly.of(x.operands[1]))]


class TransposingNest:
    """A task is one band of rows."""

    def __init__(self, kernel: Kernel, row: Node) -> None:
        self.kernel, self.row, self.column = kernel, row, kernel.axes[-1]
        self.outer = [axis for axis in kernel.axes[:-1] if axis is not row]

    def tasks(self, point: Point) -> Lanes:
        return count_points(point, self.outer) * ceiling(point.extent(self.row), BAND)

    def grain_size(self, point: Point) -> int:
        return 1

    def emit(self, point: Point, begin: Lanes, end: Lanes) -> None:
        rows, columns, side = point.extent(self.row), point.extent(self.column), min(point.lanes, MAX_SIDE)
        bands = ceiling(rows, BAND)
        with for_(begin, end) as task:
            point, first = unflatten(point, self.outer, task // bands), task % bands * BAND
            point.hoist([self.kernel.value])
            with for_(0, columns, side) as left, for_(first, lesser(first + BAND, rows), side) as top:
                self._square(point, side, top, lesser(rows - top, side), left, lesser(columns - left, side))

    def _square(self, point: Point, side: int, top: Lanes, height: Lanes, left: Lanes, width: Lanes) -> None:
        kernel, down = self.kernel, point.at(self.row, top, side, height)
        # A square that overhangs the last column repeats that column, so that no load is out of bounds.
        columns = [down.at(self.column, left + lesser(width - 1, k)) for k in range(side)]
        squares = {
            x: stack(side * side, x.dtype, REGISTER_ALIGNMENT) for x in _crossed_loads(kernel, self.row)
        }
        for load, square in squares.items():
            for k, row in enumerate(transposed([column.value(load) for column in columns])):
                (square + k * side).store(row)
        with for_(0, height) as lane:
            across = point.at(self.row, top + lane).at(self.column, left, side, width)
            across.known.update({load: (square + lane * side).load(side) for load, square in squares.items()})
            across.store(across.value(kernel.buffer), Poly.of(kernel.offset), across.value(kernel.value))
