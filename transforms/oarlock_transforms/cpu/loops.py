"""The loop nest of a kernel, cut into tasks that threads can take."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.ops import lowered
from oarlock_transforms.cpu import folds
from oarlock_transforms.cpu.elements import Point, State, weight, widths
from oarlock_transforms.cpu.native import for_, word
from oarlock_transforms.fusion import access, nodes
from oarlock_transforms.fusion.kernel import Kernel
from oarlock_transforms.fusion.nodes import Node, Poly

ENOUGH_TASKS = 16


def unflatten(point: Point, axes: Sequence[Node], number: Lanes) -> Point:
    """The point that comes `number`-th when `axes` are run through in order."""
    for axis in reversed(axes[1:]):
        extent = point.extent(axis)
        point, number = point.at(axis, number % extent), number // extent
    return point.at(axes[0], number) if axes else point


def count_points(point: Point, axes: Sequence[Node]) -> Lanes:
    return functools.reduce(operator.mul, map(point.extent, axes), word(1))


class LoopNest:
    """A task is one turn of the outer loops. In a kernel of one axis, it is one element."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.shared = self._shared_axes()
        self.reuse = _reusable_term(kernel)

    def _shared_axes(self) -> tuple[Node, ...]:
        axes = self.kernel.axes
        # Flattening past the axes of a fold would compute it again for each task.
        depths = [len(node.axes & {*axes}) for node in self.kernel.graph() if node.op is lowered.fold]
        count = min([len(axes) - 1, *depths])
        for fewer in range(1, count):
            if (Poly.product(axis.extent for axis in axes[:fewer]).known or 0) >= ENOUGH_TASKS:
                return axes[:fewer]
        return axes[: max(count, 1)]

    def tasks(self, point: Point) -> Lanes:
        return count_points(point, self.shared)

    def granule(self, point: Point) -> int:
        """A thread's range starts at a multiple of this, so that only the last one has a ragged end."""
        return self._widths(point)[0] if self.shared == self.kernel.axes and self.shared else 1

    def emit(self, point: Point, begin: Lanes, end: Lanes) -> None:
        axes = self.kernel.axes
        if not axes:
            self._store(point)
        elif self.shared == axes:
            self.innermost(point, begin, end)
        else:
            with for_(begin, end) as task:
                self._nest(unflatten(point, self.shared, task), axes[len(self.shared) :])

    def _nest(self, point: Point, axes: Sequence[Node]) -> None:
        if len(axes) == 1:
            return self.innermost(point, word(0), point.extent(axes[0]))
        point.hoist([self.kernel.value])
        with for_(0, point.extent(axes[0])) as counter:
            self._nest(point.at(axes[0], counter), axes[1:])

    def innermost(self, point: Point, begin: Lanes, end: Lanes) -> None:
        axis = self.kernel.axes[-1]
        if self.reuse is not None:
            point = self._park_terms(point, *self.reuse)
        point.hoist([self.kernel.value])
        (wide, narrow), known = self._widths(point), axis.extent.known
        whole = end - (end - begin) % wide
        if known is None or known >= wide:
            point.sweep(axis, begin, whole, wide, [], self._store)
        if wide > 1 and (known is None or known % wide):
            point.sweep(axis, whole, end, narrow, [], self._store, masked=True)

    def _widths(self, point: Point) -> tuple[int, int]:
        axis, value = self.kernel.axes[-1], self.kernel.value
        inner = access.inner_folds(value, axis)
        if any(access.wants_own_vector(fold, axis) for fold in inner):
            return 1, 1
        # Several registers at once hide the latency of an accumulator, or of a long polynomial.
        long_fold = any((fold.bound_axes[-1].extent.known or access.SHORT) >= access.SHORT for fold in inner)
        return widths(
            axis.extent,
            point.lanes,
            8 if long_fold and weight(value) < 10 else 2 if weight(value) < 40 else 1,
        )

    def _store(self, point: Point) -> State:
        kernel = self.kernel
        if self.reuse is not None:
            point.known[self.reuse[2]] = point.value(
                nodes.make(lowered.load, (kernel.buffer, kernel.offset), kernel.value.dtype)
            )
        point.store(point.value(kernel.buffer), Poly.of(kernel.offset), point.value(kernel.value))
        return []

    def _park_terms(self, point: Point, fold: Node, term: Node, _: Node) -> Point:
        """Run `fold`, leaving each `term` in the output row, where the last loop will find it."""
        kernel = self.kernel
        position = Poly.of(kernel.offset).rewritten(
            lambda x: Poly.of(fold.bound_axes[0] if x is kernel.axes[-1] else x)
        )

        def park(inner: Point) -> None:
            inner.store(inner.value(kernel.buffer), position, inner.value(term))

        point.known[fold] = folds.emit_fold(point, fold, park)
        return point


def _reusable_term(kernel: Kernel) -> tuple[Node, Node, Node] | None:
    """A row's fold, a costly term of it, and the same term in the output: softmax's `exp`, for one."""
    graph = kernel.graph()
    if len(kernel.axes) < 2 or any(
        node.op is lowered.load and node.operands[0] is kernel.buffer for node in graph
    ):
        return None
    *rows, column = kernel.axes
    in_output = {node for node in graph if column in node.axes}
    if Poly.of(kernel.offset).slope(column) != 1 or access.inner_folds(kernel.value, column):
        return None
    for fold in reversed(graph):
        if (
            fold.op is lowered.fold
            and fold.axes == {*rows}
            and [x.extent for x in fold.bound_axes] == [column.extent]
        ):
            (axis,) = fold.bound_axes
            terms = [node for node in nodes.kernel_graph(fold.operands[0]) if axis in node.axes]
            twins = nodes.substitute(terms, {axis: Poly.of(column)}, {})
            for term, twin in reversed(list(zip(terms, twins, strict=True))):
                if (
                    twin in in_output
                    and term.dtype == kernel.value.dtype
                    and getattr(term.op, "costly", False)
                ):
                    return fold, term, twin
    return None
