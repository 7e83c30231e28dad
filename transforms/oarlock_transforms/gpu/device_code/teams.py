"""Kernels in which a team of threads reduces together, and then stores what depends on the result.

A team is 1 to 256 threads of one block. For a reduction along rows its members are neighbours. For one
along columns the teams are, so that in both a warp reads neighbouring addresses.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from oarlock_dialect.lanes import Lanes, branch_all, instruction, lesser, select
from oarlock_dialect.types import FLOAT32
from oarlock_transforms.gpu.device_code import device
from oarlock_transforms.gpu.device_code.device import BLOCK, BLOCK_BITS, WARP
from oarlock_transforms.gpu.device_code.elements import Chunk, Point, chunk_width, start_of, store_at
from oarlock_transforms.gpu.work import Work, chunk_count
from oarlock_transforms.kernel_ir import access, nodes, sums
from oarlock_transforms.kernel_ir.nodes import ZERO, Node, Poly, points
from oarlock_transforms.native.core.builder import Pointer, accumulate, for_, when, word

BUSY_THREADS = 1 << 18
"""About what the largest GPUs run at once. It is fixed, so results do not depend on the model."""

CHUNKS_TO_DOUBLE = (2, 4, 8, 16, 32, 256, 512, 1024)
"""A team doubles at each of these lengths: quickly up to a warp, and then once it repays the barriers."""

MAX_PARTS, MIN_PARTS, MIN_TURNS_IN_PART = 1024, 4, 8


def _is_ordered(fold: Node) -> bool:
    return fold.detail.is_ordered(fold.dtype)


def _sweep_order(fold: Node) -> tuple[Node, ...]:
    last = fold.bound_axes[-1] if _is_ordered(fold) else access.vector_axis_of(fold)
    return (*(axis for axis in fold.bound_axes if axis is not last), last)


class TeamKernel:
    """`folds` all change along the same axes, and one team takes each point of those.

    With `part`, the first of the work's axes, the teams along it each take a share of the terms.
    """

    def __init__(self, work: Work, folds: Sequence[Node], part: Node | None = None) -> None:
        self.work, self.folds, self.part = work, folds, part
        self.outer = [axis for axis in work.axes if axis in folds[0].axes or axis is part]
        self.inner = [axis for axis in work.axes if axis not in self.outer]
        self.widths = {
            fold: 1 if _is_ordered(fold) else chunk_width(_sweep_order(fold)[-1], fold.operands[:1])
            for fold in folds
        }
        self.width = chunk_width(self.inner[-1], work.values) if self.inner else 1
        lengths = [chunk_count(_sweep_order(fold), width) for fold, width in self.widths.items()]
        self.length = functools.reduce(nodes.at_least, lengths)
        self.teams = points(self.outer)
        longest = nodes.at_least(self.length, chunk_count(self.inner, self.width))
        self.bits = nodes.thresholds_reached(longest, CHUNKS_TO_DOUBLE)
        columns = [axis for axis in self.outer if axis is not part][-1:]
        self.across = bool(columns and not self.inner and not access.wants_own_vector(folds[-1], columns[0]))
        if self.across:
            beside = nodes.thresholds_reached(columns[0].extent, [2, 3, 5, 9, 17])
            needed = nodes.thresholds_reached(
                nodes.quotient(Poly.of(BUSY_THREADS), self.teams), [2 << k for k in range(8)]
            )
            self.bits = nodes.at_most(nodes.at_most(self.bits, needed), -beside + BLOCK_BITS)
        if any(map(_is_ordered, folds)):
            self.bits, self.length = ZERO, ZERO
        self.size = nodes.power_of_two(self.bits)
        self.blocks = nodes.rounded_up_quotient(self.teams * self.size, BLOCK)

    def parts(self) -> Poly:
        """Among how many teams each reduction would have to be shared to keep the GPU busy."""
        wanted = nodes.quotient(Poly.of(BUSY_THREADS), self.teams * self.size)
        possible = nodes.quotient(self.length, self.size * MIN_TURNS_IN_PART)
        return nodes.at_most(nodes.at_most(wanted, possible), MAX_PARTS)

    def emit(self, function: device.DeviceFunction, point: Point) -> None:
        member = Member(self, function, point)
        point, is_active, size = member.point, member.is_active, member.point.value(self.size)
        first, step = member.number, size
        if self.part is not None:
            first, step = point.value(self.part) * size + first, point.value(self.part.extent) * size
        for fold in self.folds:
            member.share(fold, self._own_terms(point, fold, first, step, is_active))
        if not self.inner:
            with when(is_active & member.number.eq(0)):
                store_at(point, self.work.outputs)
            return
        count = select(is_active, point.value(chunk_count(self.inner, self.width)), 0)
        with for_(member.number, count, size) as chunk:
            outer, start = point.unflatten(self.inner, chunk, self.width)
            Chunk(outer, self.inner[-1], start, self.width).store(self.work.outputs)

    def _own_terms(self, point: Point, fold: Node, first: Lanes, step: Lanes, is_active: Lanes) -> Lanes:
        axes, width = _sweep_order(fold), self.widths[fold]

        def iteration(number: Lanes, *total: Lanes) -> list[Lanes]:
            outer, start = point.unflatten(axes, number, width)
            chunk = Chunk(outer, axes[-1], start, width)
            partial, *others = chunk.terms(fold)
            for k, term in enumerate(others, 1):
                more = combined(fold, partial, term)
                partial = more if chunk.is_whole else select(chunk.room > k, more, partial)
            if sums.is_float_sum(fold):
                return sums.accumulated(fold, partial, *total)
            return [combined(fold, total[0], partial)]

        count = select(is_active, point.value(chunk_count(axes, width)), 0)
        return sums.corrected(
            *accumulate(first, count, step, [start_of(fold)] * (1 + sums.is_float_sum(fold)), iteration)
        )


class Member:
    """A thread's place in its team."""

    def __init__(self, kernel: TeamKernel, function: device.DeviceFunction, point: Point) -> None:
        thread, bits, size = device.thread_number(), point.value(kernel.bits), point.value(kernel.size)
        team_bits = BLOCK_BITS - bits
        if kernel.across:
            team, self.number = thread & (word(1) << team_bits) - 1, thread >> team_bits
            self._mask = (size - 1) << team_bits
        else:
            team, self.number, self._mask = thread >> bits, thread & size - 1, size - 1
        number, teams = (device.block_number() << team_bits) + team, point.value(kernel.teams)
        self.is_active = number < teams
        """A spare team in the last block stores nothing, but it takes part in the shuffles and barriers."""
        self.point = point.nth(kernel.outer, lesser(number, teams - 1))
        self._thread, self._exchange = thread, functools.cache(lambda dtype: function.shared(BLOCK, dtype))

    def share(self, fold: Node, own: Lanes) -> None:
        """From now on `point` has the fold's value, of which `own` is this thread's part."""
        self.point.known[fold] = _team_total(fold, own, self._thread, self._mask, self._exchange(fold.dtype))


def combined(fold: Node, a: Lanes, b: Lanes) -> Lanes:
    """The GPU has a float32 maximum that keeps NaNs. It settles ties of zeros its own way, as a reduction may."""
    if fold.dtype == FLOAT32 and fold.detail.combine.name in ("maximum", "minimum"):
        return instruction(f"arith.{fold.detail.combine.name}f", a, b)
    return fold.detail.combine.emit(a, b)


def _team_total(fold: Node, own: Lanes, thread: Lanes, member_mask: Lanes, exchange: Pointer) -> Lanes:
    """Combine over the threads whose numbers differ only in `member_mask`. All get the same bits."""
    combine = functools.partial(combined, fold)

    def with_partner(total: Lanes, distance: int) -> list[Lanes]:
        other, is_first = device.from_partner(total, distance), (thread & distance).eq(0)
        return [combine(select(is_first, total, other), select(is_first, other, total))]

    def across_warps(total: Lanes) -> list[Lanes]:
        exchange[thread] = total
        device.barrier()
        warps = member_mask & -WARP
        first = thread & ~warps
        total = exchange[first]
        for offset in range(WARP, BLOCK, WARP):
            total = select((warps & offset).eq(offset), combine(total, exchange[first | offset]), total)
        device.barrier()  # The next fold writes here again.
        return [total]

    def where_needed(bits: int, step: Callable[[Lanes], list[Lanes]], total: Lanes) -> Lanes:
        return branch_all((member_mask & bits).ne(0), lambda: step(total), lambda: [total], [total])[0]

    for distance in (1, 2, 4, 8, 16):
        own = where_needed(distance, functools.partial(with_partner, distance=distance), own)
    return where_needed(-WARP, across_warps, own)
