"""Evaluates a kernel's expression at one point of its loops, as scalars or along one vector axis."""

from __future__ import annotations

import contextlib
import functools
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oarlock_dialect.lanes import Lanes, branch, constant, lesser, shuffle
from oarlock_dialect.ops import lowered
from oarlock_transforms.cpu.shuffles import load_spaced, store_spaced
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.access import inner_folds, may_be_unit
from oarlock_transforms.kernel_ir.nodes import Node, Poly, points
from oarlock_transforms.kernel_ir.scalars import compute
from oarlock_transforms.native.core.builder import (
    Pointer,
    accumulate,
    first_lanes,
    for_,
    lane_numbers,
    stack,
    when,
)

State = Sequence[Lanes]

REGISTER_ALIGNMENT = 64
SHORT_ROW = 32
"""In a row longer than this many registers, the work done once for each row is negligible."""

LONG_ROW = 32
"""A row of at least this many registers repays the time that it takes to compile a wider loop."""

HIGH_COST = 40
"""An expression whose `element_cost` reaches this is unrolled less, to save registers and compile time."""

_POSITIONS = (lowered.axis, lowered.polynomial)
"""The ops of index arithmetic. A vector load needs only its first lane's index, so these are not hoisted."""


@dataclass(frozen=True)
class Point:
    """A place in a loop nest: the induction variables of the enclosing loops, and the values emitted so far."""

    fold: Callable[[Point, Node], Lanes]
    """Emits the loops of a reduction."""
    known: ChainMap[Node, Any]
    """The value of each node that has been emitted, with a scope for each enclosing loop."""
    lanes: int
    """How many elements one register holds."""
    has_masks: bool
    counters: dict[Node, Lanes] = field(default_factory=dict)
    vector_axis: Node | None = None
    width: int = 1
    active: Lanes | None = None
    """How many lanes, from the first on, hold elements. `None` is all."""
    mask: Lanes | None = None

    def at(self, axis: Node, counter: Lanes, width: int = 1, active: Lanes | None = None) -> Point:
        """The point inside one more loop. With a `width`, `axis` becomes the vector axis."""
        inner = replace(self, known=self.known.new_child(), counters={**self.counters, axis: counter})
        if width == 1:
            return inner
        mask = None if active is None else first_lanes(active, width)
        return replace(inner, vector_axis=axis, width=width, active=active, mask=mask)

    def hoist(self, roots: Iterable[Node]) -> None:
        """Emit here the parts of `roots` that are invariant in the loops further in."""
        for node in nodes.graph(*roots, into=lambda node: node not in self.known):
            if node.op not in _POSITIONS and node.axes <= self.counters.keys():
                self.value(node)

    @contextlib.contextmanager
    def each_lane(self, root: Node) -> Iterator[tuple[Point, Lanes]]:
        """Emit a scalar loop over the lanes. Vectors that `root` needs are spilled, and read back by lane."""
        axis = self.vector_axis
        assert axis is not None
        shared = {node: value for node, value in self.known.items() if axis not in node.axes}
        spilled = {}
        for node in nodes.graph(root, into=lambda node: node.op in _POSITIONS or node not in self.known):
            if node in self.known and node not in shared and node.op not in _POSITIONS:
                spilled[node] = stack(self.width, node.dtype, REGISTER_ALIGNMENT)
                spilled[node].store(self.known[node].splat(self.width))
        with for_(0, self.width if self.active is None else self.active) as lane:
            known = ChainMap({node: place[lane] for node, place in spilled.items()}, shared)
            counters = {**self.counters, axis: self.counters[axis] + lane}
            yield Point(self.fold, known, self.lanes, self.has_masks, counters), lane

    def value(self, node: Node) -> Any:
        if node not in self.known:
            self.known[node] = self._evaluate(node)
        return self.known[node]

    def extent(self, axis: Node) -> Lanes:
        return self.value(axis.operands[0])

    def _evaluate(self, node: Node) -> Lanes:
        if node.op is lowered.axis:
            counter = self.counters[node]
            return lane_numbers(self.width) + counter if node is self.vector_axis else counter
        if node.op is lowered.load:
            buffer, position = self.value(node.operands[0]), Poly.of(node.operands[1])
            if node.dtype != node.operands[0].dtype:
                return self._load_field(buffer, position, node.dtype)
            return self._load(buffer, position)
        if node.op is lowered.fold:
            return self.fold(self, node)
        if node.op is lowered.also:
            buffer, offset, stored, rest = node.operands
            values = self.value(stored), self.value(rest)
            self.store(self.value(buffer), Poly.of(offset), values[0])
            return values[1]
        return compute(node, [self.value(operand) for operand in node.operands])

    def first_lane(self, position: Poly) -> Lanes:
        """`position` in lane 0. It must be linear in the vector axis."""
        node = position.node
        if node is self.vector_axis:
            return self.counters[node]
        if self.vector_axis not in node.axes:
            return self.value(node)
        return compute(node, [self.first_lane(Poly.of(operand)) for operand in node.operands])

    def _load(self, buffer: Pointer, position: Poly) -> Lanes:
        if self.vector_axis is None or self.vector_axis not in position.axes:
            return buffer[self.value(position.node)]
        if (slope := position.slope(self.vector_axis)) is None:
            return (buffer + self.value(position.node)).load(self.width, self.mask)
        return self._load_from(buffer + self.first_lane(position), slope)

    def _load_from(self, start: Pointer, slope: Poly) -> Lanes:
        width, mask = self.width, self.mask
        if slope == 1:
            return start.load(width, mask)
        if slope == -1:
            backwards = (start + (1 - width)).load(width, None if mask is None else _reverse(mask))
            return _reverse(backwards)
        if 1 < (slope.known or 0) <= width:
            return load_spaced(start, slope.known or 0, width, self.active)
        stride = self.value(slope.node)
        gather = functools.partial(start.load_strided, stride, width, mask)
        if not may_be_unit(slope):
            return gather()
        # A run-time stride is nearly always 1, or 0 where an open size of 1 is broadcast.
        like = constant(0, start.dtype, width)
        repeated = functools.partial(branch, stride.eq(0), lambda: start.load().splat(width), gather, like)
        return branch(stride.eq(1), lambda: start.load(width, mask), repeated, like)

    def store(self, buffer: Pointer, position: Poly, value: Lanes) -> None:
        slope = None if self.vector_axis is None else position.slope(self.vector_axis)
        self._store_at(buffer + self.first_lane(position), slope, value.splat(self.width))

    def _store_at(self, start: Pointer, slope: Poly | None, value: Lanes) -> None:
        if slope is None or slope == 1:
            return start.store(value, self.mask)
        if self.has_masks and 1 < (slope.known or 0) <= self.width // 2:
            return store_spaced(start, slope.known or 0, value, self.active)
        stride = self.value(slope.node)
        with when(stride.eq(1)):
            start.store(value, self.mask)
        with when(stride.ne(1)):
            (start + lane_numbers(self.width) * stride).store(value, self.mask)

    def _field_at(self, records: Pointer, position: Poly, dtype: np.dtype) -> tuple[Pointer, Poly | None]:
        """The first lane's address, and the step between lanes in elements. If there is none, each lane's address."""
        if self.vector_axis is None or (slope := position.slope(self.vector_axis)) is None:
            return (records + self.value(position.node)).to_unaligned(dtype), None
        first = records + self.first_lane(position)
        if slope.known is not None and slope.known % dtype.itemsize == 0:
            return first.to_unaligned(dtype), Poly.of(slope.known // dtype.itemsize)
        return (first + lane_numbers(self.width) * self.value(slope.node)).to_unaligned(dtype), None

    def _load_field(self, records: Pointer, position: Poly, dtype: np.dtype) -> Lanes:
        if self.vector_axis not in position.axes:
            return (records + self.value(position.node)).to_unaligned(dtype).load()
        place, step = self._field_at(records, position, dtype)
        return place.load(self.width, self.mask) if step is None else self._load_from(place, step)

    def store_field(self, records: Pointer, position: Poly, value: Lanes, dtype: np.dtype) -> None:
        self._store_at(*self._field_at(records, position, dtype), value.splat(self.width))

    def vector_loop(
        self,
        axis: Node,
        start: Lanes,
        stop: Lanes,
        width: int,
        state: State,
        body: Callable[..., State],
        masked: bool = False,
    ) -> list[Lanes]:
        """Run `body(point, *state)` along `axis`, `width` elements at a time.

        Unless `masked`, the range must be a whole number of vectors.
        """

        def iteration(counter: Lanes, *state: Lanes) -> State:
            active = lesser(stop - counter, width) if masked and width > 1 else None
            return body(self.at(axis, counter, width, active), *state)

        return accumulate(start, stop, width, state, iteration)


def _reverse(x: Lanes) -> Lanes:
    return shuffle(x, x, range(x.width)[::-1])


def widths(extent: Poly, lanes: int, unroll: int) -> tuple[int, int]:
    """The width of the main loop over `extent` elements, and of the masked loop that finishes it."""
    count = extent.known
    if count is None:
        return lanes * unroll, lanes
    while lanes >= 2 * count and lanes > 1:
        lanes //= 2
    while unroll > 1 and lanes * unroll > count:
        unroll //= 2
    return lanes * unroll, lanes


def rows_at_once(root: Node, axis: Node, lanes: int) -> int:
    """How many rows along `axis` to take together, so that the work done once for each row is vectorised."""
    folds = inner_folds(root, axis)
    if any(axis in bound.extent.axes for fold in folds for bound in fold.bound_axes):
        return 1
    lengths = [points(fold.bound_axes).known or 0 for fold in folds]
    return 1 if max(lengths, default=0) > SHORT_ROW * lanes else widths(axis.extent, lanes, 1)[1]


def interleave_factor(root: Node, extent: Poly, lanes: int) -> int:
    """How many independent vectors of `root` an iteration computes, to hide the latency of math functions."""
    size = element_cost(root)
    if (extent.known or LONG_ROW * lanes) < LONG_ROW * lanes or not has_costly_op(root):
        return 2 if size < HIGH_COST else 1
    return 8 if size < HIGH_COST else 4 if size < 4 * HIGH_COST else 2


def has_costly_op(root: Node) -> bool:
    return any(node.is_costly for node in nodes.kernel_graph(root) if node.in_kernel)


def element_cost(root: Node) -> int:
    """Roughly how many instructions one element of `root` takes, leaving inner loops aside."""
    inside = [
        node for node in nodes.kernel_graph(root) if node.in_kernel and node.op is not lowered.polynomial
    ]
    return sum(10 if node.is_costly else 1 for node in inside if node.op is not lowered.axis)
