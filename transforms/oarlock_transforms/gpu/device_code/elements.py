"""Evaluates a kernel's expression in one thread: at one point, or at a few neighbours with wide accesses."""

from __future__ import annotations

import functools
import operator
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from oarlock_dialect.lanes import Lanes, branch_all, constant, lesser
from oarlock_dialect.ops import lowered
from oarlock_dialect.types import INT64
from oarlock_transforms.gpu.device_code import device
from oarlock_transforms.gpu.work import chunk_count
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.access import may_be_unit
from oarlock_transforms.kernel_ir.kernel import Store, without_stores
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.kernel_ir.scalars import compute
from oarlock_transforms.native.core.builder import Pointer, accumulate, stored_dtype, when, word

LARGEST_REPEATED = 150
"""An expression of more nodes is bound by its arithmetic, and is not repeated for wide accesses."""

SHARED = object()
"""The detail of a leaf that stands for a buffer in shared memory."""


class Point:
    """Counters for some axes, and all that has been computed from them.

    `outside` gives the value of a node that comes from elsewhere, or `None`.
    """

    def __init__(self, outside: Callable[[Node], Any], known: ChainMap[Node, Any] | None = None) -> None:
        self.outside, self.known = outside, ChainMap() if known is None else known

    def at(self, counters: dict[Node, Any] | None = None) -> Point:
        """A point further in. What it computes is forgotten with it, so it may be inside a region."""
        return Point(self.outside, self.known.new_child(dict(counters or {})))

    def value(self, wanted: Node | Poly) -> Any:
        node = nodes.as_node(wanted)
        if node not in self.known:
            given = self.outside(node)
            self.known[node] = self._evaluate(node) if given is None else given
        return self.known[node]

    def place(self, buffer: Node, offset: Node) -> Pointer:
        return self.value(buffer) + self.value(offset)

    def reaches(self, node: Node) -> bool:
        return all(axis in self.known for axis in node.axes)

    def hoist(self, roots: Iterable[Node]) -> None:
        """Compute here what the axes still to come do not affect."""
        for node in nodes.graph(*roots, into=lambda node: not self.reaches(node)):
            if node.in_kernel and self.reaches(node):
                self.value(node)

    def unflatten(self, axes: Sequence[Node], number: Lanes, width: int = 1) -> tuple[Point, Lanes]:
        """The `number`-th chunk of `axes`: the point on all but the last, and where it starts on that one."""
        # Division takes several times as long on 64 bits.
        is_small = (chunk_count(axes, width).known or 2**32) < 2**32
        dtype = np.dtype(np.uint32 if is_small else np.uint64)
        rest, counters = number.astype(dtype), []
        for position in reversed(range(1, len(axes))):
            count = chunk_count([axes[position]], width if position == len(axes) - 1 else 1)
            divisor = self.value(count).astype(dtype)
            counters.append(rest % divisor)
            rest //= divisor
        *outer, last = (counter.astype(INT64) for counter in (rest, *reversed(counters)))
        return self.at(dict(zip(axes, outer, strict=False))), last * width

    def nth(self, axes: Sequence[Node], number: Lanes) -> Point:
        if not axes:
            return self.at()
        outer, last = self.unflatten(axes, number)
        return outer.at({axes[-1]: last})

    def _evaluate(self, node: Node) -> Lanes:
        if node.op is lowered.load:
            return self.place(*node.operands).load()
        if node.op is lowered.fold:
            return self._fold(node, node.bound_axes, start_of(node))
        return compute(node, [self.value(operand) for operand in node.operands])

    def _fold(self, fold: Node, axes: Sequence[Node], total: Lanes) -> Lanes:
        if not axes:
            stores, term = without_stores(fold.operands[0])
            total = fold.detail.combine.emit(total, self.value(term))
            store_at(self, stores)
            return total

        def iteration(counter: Lanes, total: Lanes) -> list[Lanes]:
            return [self.at({axes[0]: counter})._fold(fold, axes[1:], total)]

        return accumulate(0, self.value(axes[0].extent), 1, [total], iteration)[0]


def start_of(fold: Node) -> Lanes:
    return constant(fold.detail.start(fold.dtype), fold.dtype)


def chunk_width(axis: Node, roots: Sequence[Node]) -> int:
    """How many neighbours along `axis` one thread takes."""
    graph = nodes.graph(*roots, into=lambda node: axis in node.axes)
    moving = [node for node in graph if axis in node.axes]
    moved = [*roots, *(node for node in moving if node.op is lowered.load)]
    width = 8 if all(node.dtype.itemsize <= 2 for node in moved) else 4
    if len(moving) > LARGEST_REPEATED or any(node.bound_axes for node in moving):
        return 1
    return width if (axis.extent.known or 2 * width) >= 2 * width else 1


class Chunk:
    """`width` neighbours along `axis` from `start`, which is in range and a multiple of `width`.

    Those past the end repeat the last element, so that computing them is harmless.
    """

    def __init__(self, point: Point, axis: Node, start: Lanes, width: int) -> None:
        self.point, self.axis, self.width = point, axis, width
        self.is_whole = width == 1 or (axis.extent.known or 1) % width == 0
        self.room = word(width) if self.is_whole else point.value(axis.extent) - start
        self.steps = [word(k) if self.is_whole or not k else lesser(k, self.room - 1) for k in range(width)]
        self.points = [point.at({axis: start + step}) for step in self.steps]

    def values(self, roots: Sequence[Node]) -> list[list[Lanes]]:
        """For each root, its value at each of the neighbours."""
        self.point.hoist(roots)
        first = self.points[0]
        graph = nodes.graph(*roots, into=lambda node: node not in first.known)
        loads = [
            node
            for node in graph
            if node.op is lowered.load
            and node not in first.known
            and first.reaches(node)
            and self._may_be_wide(node.dtype, node.operands[1])
        ]
        if loads:
            self._load_together(loads)
        return [[point.value(root) for point in self.points] for root in roots]

    def store(self, outputs: Sequence[Store]) -> None:
        for output, values in zip(outputs, self.values([x.value for x in outputs]), strict=True):
            self._store(output.buffer, output.offset, values)

    def terms(self, fold: Node) -> list[Lanes]:
        """The fold's terms here. The stores that go with them are made too."""
        stores, term = without_stores(fold.operands[0])
        *_, terms = self.values([*(store.value for store in stores), term])
        self.store(stores)
        return terms

    def _store(self, buffer: Node, offset: Node, values: Sequence[Lanes]) -> None:
        if not self._may_be_wide(buffer.dtype, offset):
            return self._store_each(buffer, offset, values)
        place = self.points[0].place(buffer, offset)
        is_wide = self._is_wide(place, offset)
        with when(is_wide):
            device.store_vector(place, device.vector_of(values))
        with when(~is_wide):
            self._store_each(buffer, offset, values)

    def _store_each(self, buffer: Node, offset: Node, values: Sequence[Lanes]) -> None:
        # A neighbour past the end stores the last element again.
        for point, value in zip(self.points, values, strict=True):
            point.at().place(buffer, offset).store(value)

    def _may_be_wide(self, dtype: np.dtype, offset: Node) -> bool:
        position = Poly.of(offset)
        slope, shift = position.slope(self.axis), dict(position.terms).get((), 0)
        if self.width == 1 or dtype.kind == "c" or slope is None or slope.known in (0, -1):
            return False
        # One load that is never aligned, such as a stencil's neighbour, would hold back all the others.
        return may_be_unit(slope) and shift * dtype.itemsize % device.wide_alignment(dtype, self.width) == 0

    def _is_wide(self, place: Pointer, offset: Node) -> Lanes:
        aligned = (place.address & device.wide_alignment(place.dtype, self.width) - 1).eq(0)
        return aligned & self._stride(offset).eq(1) & (self.room >= self.width)

    def _stride(self, offset: Node) -> Lanes:
        return self.point.value(Poly.of(offset).slope(self.axis) or nodes.ZERO)

    def _load_together(self, loads: Sequence[Node]) -> None:
        """One branch for all, so that the loads are in flight together."""
        places = {load: self.points[0].place(*load.operands) for load in loads}
        strides = {load: self._stride(load.operands[1]) for load in loads}
        tests = [self._is_wide(place, load.operands[1]) for load, place in places.items()]

        def wide() -> list[Lanes]:
            # Naming the space keeps LLVM from merging this with the narrow loads, and losing the alignment.
            spaces = (
                device.SHARED_SPACE if x.operands[0].detail is SHARED else device.GLOBAL_SPACE for x in loads
            )
            return [device.load_vector(x, self.width) for x in map(device.in_space, places.values(), spaces)]

        def narrow() -> list[Lanes]:
            return [device.vector_of([places[x][step * strides[x]] for step in self.steps]) for x in loads]

        # Both give vectors: LLVM would split a wide load whose only uses are its elements.
        like = [constant(0, stored_dtype(load.dtype), self.width) for load in loads]
        vectors = branch_all(functools.reduce(operator.and_, tests), wide, narrow, like)
        for load, vector in zip(loads, vectors, strict=True):
            for point, element in zip(self.points, device.elements_of(vector), strict=True):
                point.known[load] = element.astype(load.dtype)


def store_at(point: Point, outputs: Sequence[Store]) -> None:
    values = [point.value(output.value) for output in outputs]
    for output, value in zip(outputs, values, strict=True):
        point.place(output.buffer, output.offset).store(value)
