"""The loop nest of a kernel, cut into tasks that threads can take."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence

from oarlock_dialect.lanes import Lanes, greater, lesser, select
from oarlock_dialect.ops import lowered
from oarlock_transforms.cpu.elements import (
    HIGH_COST,
    SHORT_ROW,
    Point,
    State,
    element_cost,
    interleave_factor,
    rows_at_once,
    widths,
)
from oarlock_transforms.cpu.saved_terms import saved_term_for
from oarlock_transforms.cpu.shuffles import store_interleaved
from oarlock_transforms.kernel_ir import access
from oarlock_transforms.kernel_ir.kernel import Kernel
from oarlock_transforms.kernel_ir.nodes import Node, Poly, points
from oarlock_transforms.native.core.builder import ceiling, for_, when, word

ENOUGH_TASKS = 16
FEW_COLUMNS = 4
ACCUMULATORS = 8


def unflatten(point: Point, axes: Sequence[Node], number: Lanes) -> Point:
    """The point that comes `number`-th when `axes` are run through in order."""
    for axis in reversed(axes[1:]):
        extent = point.extent(axis)
        point, number = point.at(axis, number % extent), number // extent
    return point.at(axes[0], number) if axes else point


def count_points(point: Point, axes: Sequence[Node]) -> Lanes:
    return functools.reduce(operator.mul, map(point.extent, axes), word(1))


class LoopNest:
    """A task is one iteration of the outer loops. In a kernel of one axis, it is one element.

    Lanes run along the last axis. Where rows are short, they first run across a block of rows.
    """

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.axes = kernel, kernel.axes
        self.saved_term = saved_term_for(kernel)

    def _task_axes(self, point: Point) -> tuple[Node, ...]:
        """The outer axes, whose iterations are the tasks."""
        axes = self.axes
        if self._block_height(point) > 1:
            return axes[:-1]
        # Flattening past the axes of a fold would compute it again for each task.
        depths = [len(node.axes & {*axes}) for node in self.kernel.graph() if node.op is lowered.fold]
        count = min([len(axes) - 1, *depths])
        for fewer in range(1, count):
            if (points(axes[:fewer]).known or 0) >= ENOUGH_TASKS:
                return axes[:fewer]
        return axes[: max(count, 1)]

    def tasks(self, point: Point) -> Lanes:
        return count_points(point, self._task_axes(point))

    def grain_size(self, point: Point) -> Lanes | int:
        """A thread's range starts at a multiple of this, so that only the last one ends in a partial vector."""
        width = self._block_height(point)
        if len(self.axes) == 1:
            width, tail = self._widths(point)
            if width:
                return width
            width = tail
        # Masked loops take any range, so a few long rows need not stay together.
        return select(self.tasks(point) < width * 2, 1, width)

    def emit(self, point: Point, begin: Lanes, end: Lanes) -> None:
        if not self.axes:
            self._store(point)
            return
        *outer, last = self._task_axes(point)
        if not outer:
            return self._loop(point, 0, begin, end)
        extent = point.extent(last)
        with for_(begin // greater(extent, 1), ceiling(end, greater(extent, 1))) as number:
            first, stop = greater(begin - number * extent, 0), lesser(end - number * extent, extent)
            self._loop(unflatten(point, outer, number), len(outer), first, stop)

    def _loop(self, point: Point, depth: int, begin: Lanes, end: Lanes) -> None:
        axis, *inner = self.axes[depth:]
        if not inner:
            return self.innermost(point, begin, end)
        point.hoist([self.kernel.value])
        if len(inner) == 1 and (height := self._block_height(point)) > 1:
            point.vector_loop(axis, begin, end, height, [], self._block, masked=True)
            return
        with for_(begin, end) as counter:
            inside = point.at(axis, counter)
            self._loop(inside, depth + 1, word(0), inside.extent(inner[0]))

    def _block_height(self, point: Point) -> int:
        if len(self.axes) < 2 or access.inner_folds(self.kernel.value, self.axes[-1]):
            return 1
        row, column = self.axes[-2:]
        for_each_row = (x for x in self.kernel.graph() if row in x.axes and column not in x.axes)
        is_worth_it = self._has_few_columns() or (
            (column.extent.known or 0) <= SHORT_ROW * point.lanes
            and any(x.op is lowered.fold or x.is_costly for x in for_each_row)
        )
        return rows_at_once(self.kernel.value, row, point.lanes) if is_worth_it else 1

    def _has_few_columns(self) -> bool:
        """Whether rows are so short that each column is better off in a vector of its own."""
        (row, column), positions = self.axes[-2:], [Poly.of(x.offset) for x in self.kernel.stores()]
        is_packed = all(x.slope(column) == 1 and x.slope(row) == column.extent for x in positions)
        return is_packed and not self.kernel.writes_field and (column.extent.known or math.inf) <= FEW_COLUMNS

    def _block(self, rows: Point) -> State:
        kernel, column = self.kernel, self.axes[-1]
        if self._has_few_columns():
            rows.hoist([kernel.value])
            columns = [rows.at(column, word(k)) for k in range(column.extent.known or 0)]
            values = {
                x: [point.value(x.value).splat(rows.width) for point in columns] for x in kernel.stores()
            }
            for store, by_column in values.items():
                first = rows.value(store.buffer) + columns[0].first_lane(Poly.of(store.offset))
                store_interleaved(first, by_column, rows.active)
        else:
            self._before_row(rows)
            with rows.each_lane(kernel.value) as (row, _):
                self._row(row, word(0), row.extent(column))
        return []

    def _before_row(self, point: Point) -> None:
        if self.saved_term:
            self.saved_term.run_fold(point)
        point.hoist([self.kernel.value])

    def innermost(self, point: Point, begin: Lanes, end: Lanes) -> None:
        self._before_row(point)
        self._row(point, begin, end)

    def _row(self, point: Point, begin: Lanes, end: Lanes) -> None:
        axis, (wide, narrow) = self.axes[-1], self._widths(point)
        known, whole = axis.extent.known, end - (end - begin) % wide if wide else begin
        if wide and (known is None or known >= wide):
            point.vector_loop(axis, begin, whole, wide, [], self._store)
        if wide and known and self._has_long_fold():
            if rest := known % wide:  # One pass, under a constant mask, whose idle registers LLVM drops.
                with when(whole < end):
                    self._store(point.at(axis, whole, 1 << (rest - 1).bit_length(), word(rest)))
        elif wide != 1 and (not wide or known is None or known % wide):
            if wide and known:  # The next row's loads wait for a store whose idle lanes overlap them.
                narrow = widths(Poly.of(known % wide), narrow, 1)[1]
            point.vector_loop(axis, whole, end, narrow, [], self._store, masked=True)

    def _has_long_fold(self) -> bool:
        inner = access.inner_folds(self.kernel.value, self.axes[-1])
        return any((fold.bound_axes[-1].extent.known or access.SHORT) >= access.SHORT for fold in inner)

    def _widths(self, point: Point) -> tuple[int, int]:
        """The width of the main loop, or 0 if there is none, and of the masked loop that finishes the row."""
        axis, value = self.axes[-1], self.kernel.value
        if any(access.wants_own_vector(fold, axis) for fold in access.inner_folds(value, axis)):
            return 0, rows_at_once(value, axis, point.lanes)
        # Several registers at once hide the latency of an accumulator, or of a long polynomial.
        if self._has_long_fold():
            registers = (
                ACCUMULATORS
                if element_cost(value) < 10
                else ACCUMULATORS // 2
                if element_cost(value) < HIGH_COST
                else 1
            )
            if axis.extent.known is None and point.has_masks:
                return 0, point.lanes * min(registers, ACCUMULATORS // 2)
            return point.lanes * registers, point.lanes
        wide, narrow = widths(axis.extent, point.lanes, interleave_factor(value, axis.extent, point.lanes))
        if element_cost(value) >= HIGH_COST and point.has_masks and axis.extent.known:
            return 0, wide  # One masked loop is as fast here, and compiles sooner than two loops.
        return wide, narrow

    def _store(self, point: Point) -> State:
        kernel = self.kernel
        if self.saved_term:
            self.saved_term.reload(point)
        stored = point.value(kernel.buffer), Poly.of(kernel.offset), point.value(kernel.value)
        if kernel.writes_field:
            point.store_field(*stored, kernel.value.dtype)
        else:
            point.store(*stored)
        return []
