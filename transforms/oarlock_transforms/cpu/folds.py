"""Loops for the reductions in a kernel."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from oarlock_dialect.lanes import Lanes, constant, fma, lesser, select, shuffle
from oarlock_dialect.ops import arrays
from oarlock_dialect.ops import elementwise as ew
from oarlock_transforms.cpu.elements import (
    REGISTER_ALIGNMENT,
    Point,
    State,
    element_cost,
    interleave_factor,
    rows_at_once,
    widths,
)
from oarlock_transforms.kernel_ir import sums
from oarlock_transforms.kernel_ir.access import inner_folds, vector_axis_of, wants_own_vector
from oarlock_transforms.kernel_ir.kernel import without_stores
from oarlock_transforms.kernel_ir.nodes import Node
from oarlock_transforms.native.core.builder import accumulate, stack, word

BLOCK_STEPS = 16
"""A float sum adds this many terms to one accumulator, as NumPy does, before a compensated addition."""


def emit_fold(point: Point, fold: Node, visit: Callable[[Point], None] = lambda point: None) -> Lanes:
    """The value of `fold` at `point`. `visit` is called wherever a term has been computed."""
    return _Fold(fold, visit).emit(point)


class _Fold:
    def __init__(self, fold: Node, visit: Callable[[Point], None]) -> None:
        self.node, self.term, self.visit = fold, fold.operands[0], visit
        self.reduction: arrays.Reduction = fold.detail
        self.is_float_sum = sums.is_float_sum(fold)

    def start(self, width: int) -> Lanes:
        return constant(self.reduction.start(self.node.dtype), self.node.dtype, width)

    def emit(self, point: Point) -> Lanes:
        outer = point.vector_axis
        if outer is None or outer not in self.node.axes:
            return self.narrowed(self.partial_totals(point), 1)
        if wants_own_vector(self.node, outer):
            return self.row_by_row(point)
        # Each lane has an accumulator of its own, for a different result.
        return self.nest(point, self.node.bound_axes, [self.start(point.width)], self.add_term)[0]

    def row_by_row(self, point: Point) -> Lanes:
        """Reduce each lane's row along itself, and then narrow the totals of all rows together."""
        width = point.width
        kept = min(self.widths(point)[1], width)
        room = stack(kept * width, self.node.dtype, REGISTER_ALIGNMENT)
        for k in range(0 if point.active is None else kept):  # Idle lanes must not hold slow subnormals.
            (room + k * width).store(self.start(width))
        point.hoist([self.term])
        with point.each_lane(self.term) as (row, lane):
            (room + lane * kept).store(self.narrowed(self.partial_totals(row), kept))
        totals = [(room + k * width).load(width) for k in range(kept)]
        while len(totals) > 1:
            totals = [
                self.reduction.combine.emit(*(shuffle(a, b, range(first, 2 * width, 2)) for first in (0, 1)))
                for a, b in zip(totals[::2], totals[1::2], strict=True)
            ]
        return totals[0]

    def widths(self, point: Point) -> tuple[int, int]:
        inner = vector_axis_of(self.node)
        if self.reduction.is_ordered(self.node.dtype):
            return 1, 1
        if any(wants_own_vector(nested, inner) for nested in inner_folds(self.term, inner)):
            rows = rows_at_once(self.term, inner, point.lanes)
            return rows, rows
        return widths(
            inner.extent,
            point.lanes,
            4 if element_cost(self.term) < 10 else interleave_factor(self.term, inner.extent, point.lanes),
        )

    def partial_totals(self, point: Point) -> Lanes:
        """A vector along the reduction, whose lanes are still to be combined."""
        inner, (wide, narrow) = vector_axis_of(self.node), self.widths(point)
        outer = [axis for axis in self.node.bound_axes if axis is not inner]
        short = not outer and (inner.extent.known or math.inf) <= wide * BLOCK_STEPS
        compensated = self.is_float_sum and not short

        def row(point: Point, *total: Lanes) -> State:
            return self.row(point, inner, wide, narrow, total)

        return sums.corrected(*self.nest(point, outer, [self.start(narrow)] * (1 + compensated), row))

    def nest(self, point: Point, axes: Sequence[Node], state: State, body: Callable[..., State]) -> State:
        point.hoist([self.term])
        if not axes:
            return body(point, *state)

        def iteration(point: Point, *state: Lanes) -> State:
            return self.nest(point, axes[1:], state, body)

        return point.vector_loop(axes[0], word(0), point.extent(axes[0]), 1, state, iteration)

    def row(self, point: Point, axis: Node, wide: int, narrow: int, total: State) -> State:
        count, known = point.extent(axis), axis.extent.known
        whole = count - count % wide

        def part(start: Lanes, stop: Lanes, width: int, total: State, masked: bool = False) -> State:
            (partial,) = point.vector_loop(
                axis, start, stop, width, [self.start(width)], self.add_term, masked
            )
            return sums.accumulated(self.node, self.narrowed(partial, narrow), *total)

        if len(total) > 1:
            block = wide * BLOCK_STEPS
            total = accumulate(
                0, whole, block, total, lambda at, *total: part(at, lesser(at + block, whole), wide, total)
            )
        elif known is None or known >= wide:
            total = part(word(0), whole, wide, total)
        if wide > 1 and (known is None or known % wide):
            total = part(whole, count, narrow, total, masked=known is None or known % narrow > 0)
        return total

    def add_term(self, point: Point, total: Lanes) -> State:
        term = without_stores(self.term)[1]
        point.value(self.term)
        if self.is_float_sum and term.op is ew.multiply and total.dtype.kind == "f":
            left, right = map(point.value, term.operands)
            after = fma(left, right, total)
        elif self.reduction.is_ordered(total.dtype):
            after = self.reduction.combine.emit(total, point.value(self.term).splat(total.width))
        else:
            # `maximum` tests its first operand for NaN. With the term first, that test is not part of the
            # dependence that one iteration carries to the next.
            after = self.reduction.combine.emit(point.value(self.term).splat(total.width), total)
        self.visit(point)
        own_mask = point.mask is not None and point.vector_axis in self.node.bound_axes
        return [select(point.mask, after, total) if own_mask and point.mask is not None else after]

    def narrowed(self, x: Lanes, width: int) -> Lanes:
        """Combine the halves of `x` until `width` lanes are left."""
        while x.width > width:
            half = x.width // 2
            x = self.reduction.combine.emit(shuffle(x, x, range(half)), shuffle(x, x, range(half, x.width)))
        return x
