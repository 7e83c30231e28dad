"""Kernels that reduce a row and then store a row, such as a softmax, with the row in the team's registers."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock_dialect.lanes import Lanes, lesser, select
from oarlock_dialect.ops import lowered
from oarlock_transforms.gpu.device_code import device
from oarlock_transforms.gpu.device_code.elements import Chunk, Point, chunk_width, start_of
from oarlock_transforms.gpu.device_code.teams import Member, TeamKernel, combined
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.kernel import Store
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.native.core.builder import when

MOST_HELD = 64
"""How many 32-bit registers a thread may fill with what it reduces. More would leave room for too few threads."""

MOST_NODES = 1024
"""The limit on the expression's nodes times the elements of a thread, since each element has its own code."""


class RowKernel:
    """All folds and outputs run along one axis here, so what they share is loaded and computed once."""

    def __init__(self, teams: TeamKernel, length: int, size: int) -> None:
        self.teams, self.length, self.size, self.blocks = teams, length, size, teams.blocks
        self.axis = nodes.new_axis(Poly.of(length))
        self.terms = {fold: self._along(fold.bound_axes[0], fold.operands[0]) for fold in teams.folds}
        self.outputs = [
            Store(x.buffer, *(self._along(teams.inner[0], node) for node in (x.offset, x.value)))
            for x in teams.work.outputs
        ]
        self.roots = [*self.terms.values(), *(output.value for output in self.outputs)]
        self.width = chunk_width(self.axis, self.roots)
        self.turns = -(-length // (size * self.width))

    @staticmethod
    def of(teams: TeamKernel) -> RowKernel | None:
        """`None` unless the rows have one known length, and fit in registers."""
        sweeps = [teams.inner, *(fold.bound_axes for fold in teams.folds)]
        if any(len(axes) != 1 for axes in sweeps) or (size := teams.size.known or 0) < 2:
            return None
        length, *others = (axes[0].extent.known for axes in sweeps)
        if not length or any(other != length for other in others):
            return None
        kernel = RowKernel(teams, length, size)
        return kernel if kernel._fits() else None

    def _along(self, old: Node, root: Node) -> Node:
        unchanged = {fold: fold for fold in self.teams.folds}
        return nodes.substitute([root], {old: self.axis, **unchanged}, {})[0]

    def _fits(self) -> bool:
        graph = nodes.kernel_graph(*self.roots)
        moving, held = [node for node in graph if self.axis in node.axes], self.turns * self.width
        offsets = [node.operands[1] for node in graph if node.op is lowered.load]
        reduced = {*moving} & {*nodes.kernel_graph(*self.terms.values())}
        return (
            self.width > 1
            and held * sum(-(-x.dtype.itemsize // 4) for x in reduced if x.op is lowered.load) <= MOST_HELD
            and held * len(moving) <= MOST_NODES
            # A spare team repeats the last one's loads, so it must neither store nor follow what it finds.
            and not any(node.op is lowered.also for node in graph)
            and not any(node.op is lowered.load for node in nodes.kernel_graph(*offsets))
        )

    def emit(self, function: device.DeviceFunction, point: Point) -> None:
        member, width = Member(self.teams, function, point), self.width
        starts = [(member.number + turn * self.size) * width for turn in range(self.turns)]
        last = (self.length - 1) // width * width
        chunks = [Chunk(member.point.at(), self.axis, lesser(start, last), width) for start in starts]
        for fold, term in self.terms.items():
            member.point.hoist([term])
            terms = []
            for turn, (start, chunk) in enumerate(zip(starts, chunks, strict=True)):
                (values,) = chunk.values([term])
                is_inside = (turn + 1) * self.size * width <= self.length
                terms += [
                    x if is_inside else select(start + k < self.length, x, start_of(fold))
                    for k, x in enumerate(values)
                ]
            member.share(fold, combined(fold, start_of(fold), _pairwise(fold, terms)))
        member.point.hoist(output.value for output in self.outputs)
        for start, chunk in zip(starts, chunks, strict=True):
            with when(member.is_active & (start < self.length)):
                chunk.store(self.outputs)


def _pairwise(fold: Node, terms: Sequence[Lanes]) -> Lanes:
    half = len(terms) // 2
    return combined(fold, _pairwise(fold, terms[:half]), _pairwise(fold, terms[half:])) if half else terms[0]
