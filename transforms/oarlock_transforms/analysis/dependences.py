"""Which iterations of a loop nest touch an element that another one writes."""

from __future__ import annotations

from dataclasses import dataclass

from mlir import ir

from oarlock_dialect.regions import producer
from oarlock_transforms.analysis.loop_nests import LoopNest
from oarlock_transforms.analysis.ranges import CHECKS
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.kernel_ir.scalars import PURE

REACH = 4
"""The longest distance that is looked for along either loop of a nest of two."""

_TOUCH_NO_MEMORY = PURE | {*CHECKS, "oar.poll", "scf.if", "scf.yield"}


@dataclass(frozen=True, eq=False)
class Access:
    """A load or a store of one element."""

    operation: ir.Operation
    buffer: Node
    position: Poly
    alias_class: int | None
    is_conditional: bool

    @property
    def writes(self) -> bool:
        return self.operation.name == "oar.store"

    def may_share_memory(self, other: Access) -> bool:
        if self.buffer is other.buffer:
            return True
        classes = {self.alias_class, other.alias_class}
        mine, theirs = self.operation.operands[0], other.operation.operands[0]
        is_apart = _is_allocated_after(mine, theirs) or _is_allocated_after(theirs, mine)
        return (None in classes or len(classes) == 1) and not is_apart


@dataclass(frozen=True)
class Dependence:
    """`other` may touch what `write` stores. It may be `write` itself, in another iteration."""

    write: Access
    other: Access
    distance: tuple[int, ...] | None
    """For each loop, how many iterations after the write that happens. `None` if it is not known."""
    unless: Node
    """An invariant condition under which they may meet at other distances too."""

    @property
    def is_in_place(self) -> bool:
        """Whether both name the same element in any one iteration."""
        return (self.write.buffer, self.write.position) == (self.other.buffer, self.other.position)


def accesses_in(nest: LoopNest) -> list[Access] | None:
    """The loads and stores, in program order. `None` if anything else has an effect, such as a call or a print.

    Checks and polls are left to the caller. A position is linear only once its check is in `CheckRanges`.
    """
    accesses = []
    for step in nest.steps:
        if step.name in ("oar.load", "oar.store") and "element" not in step.attributes:
            buffer, position = nest.expression(step.operands[0]), nest.polynomial(step.operands[1])
            number = step.attributes["alias_class"].value if "alias_class" in step.attributes else None
            accesses.append(Access(step, buffer, position, number, step.parent not in nest.loops))
        elif step.name not in _TOUCH_NO_MEMORY and step not in nest.loops:
            return None
    return accesses


def dependences(nest: LoopNest, accesses: list[Access]) -> list[Dependence]:
    """One for each store, with each access that may share its memory. The nest must be rectangular."""
    return [
        Dependence(write, other, *(_distance(nest, write, other) or (None, nodes.as_node(False))))
        for write in accesses
        if write.writes
        for other in accesses
        if write.may_share_memory(other)
    ]


def _distance(nest: LoopNest, write: Access, other: Access) -> tuple[tuple[int, ...], Node] | None:
    if write.buffer is not other.buffer or not nest.is_invariant(write.buffer):
        return None
    if not nest.is_linear(write.position):
        return None
    apart = write.position - other.position
    match nest.slopes(write.position):
        case [slope]:
            steps = apart if apart == 0 else apart.divided_by(slope)
            if steps is not None and steps.known is not None:
                return (steps.known,), slope.same(0)
        case [pitch, slope] if slope == 1:
            _, (first, last) = nest.ranges.values()
            for rows in sorted(range(-REACH, REACH + 1), key=abs):
                if (columns := (apart - pitch * rows).known) is not None and abs(columns) <= REACH:
                    # Past a row's end, the same distance in memory is another number of rows and columns.
                    return (rows, columns), pitch.below(last - first + 1 + abs(columns))
    return None


def _is_allocated_after(buffer: ir.Value, other: ir.Value) -> bool:
    """An allocation is apart from every buffer that was defined before it."""
    step, earlier = producer(buffer), producer(other)
    if step is None or step.name != "oar.alloc":
        return False
    block = other.owner if earlier is None else earlier.block
    while step.name != "func.func" and step.block != block:
        step = step.parent
    return step.name != "func.func" and (earlier is None or earlier.is_before_in_block(step))
