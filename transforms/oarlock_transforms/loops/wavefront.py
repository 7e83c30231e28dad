"""Fills a table along the diagonals of a band of rows.

In Gauss-Seidel or an edit distance each cell waits for the one on its left, and the processor idles. Cells on
a diagonal do not wait for each other. Every cell gets the operands that it would have got, so no bit of
the result changes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from mlir import ir

from oarlock_dialect.builder import build, definition
from oarlock_dialect.lanes import Lanes, constant, greater, lesser, machine_type
from oarlock_dialect.ops import effects, lowered
from oarlock_dialect.regions import Draft, assemble, blocks, operations, walk
from oarlock_dialect.schema import Effect
from oarlock_dialect.types import INT64
from oarlock_transforms.analysis.aliasing import AliasClass
from oarlock_transforms.fusion.hoisting import Assumptions
from oarlock_transforms.fusion.host import Access
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.loops.counted_loops import annotate_last_loop
from oarlock_transforms.lowering.lowering import Lowering

BAND_ROWS = 8
LEAST_COLUMNS, LEAST_INTEGER_COLUMNS = 48, 128
"""The processor overlaps shorter rows by itself, and integers wait less for each other."""
REACH = 4
"""How many rows or columns away a cell may read."""


def inner_loop(loop: ir.Operation) -> ir.Operation | None:
    """The loop that ends `loop`'s body, if neither carries a value and only it writes."""
    steps = operations(blocks(loop)[0])[:-1]
    if loop.results or not steps or steps[-1].name != "scf.for" or steps[-1].results:
        return None
    is_quiet = all((op := definition(step)) and op.effect is not Effect.WRITES for step in steps[:-1])
    return steps[-1] if is_quiet and any(definition(x) is effects.write for x in walk(steps[-1])) else None


class _Nest:
    """Three loops, still open: over bands of rows, over a band's diagonals, and over a diagonal's cells."""

    def __init__(self) -> None:
        self.outside = Draft()
        with ir.InsertionPoint(self.outside.block):
            self.bands = Draft()
        with ir.InsertionPoint(self.bands.block):
            self.diagonals = Draft()
        with ir.InsertionPoint(self.diagonals.block):
            self.cells = Draft()
        self.top, self.diagonal, self.row = (
            Lanes(draft.argument(machine_type(INT64)), INT64)
            for draft in (self.bands, self.diagonals, self.cells)
        )

    def column(self, first: Lanes) -> Lanes:
        return first + self.diagonal - (self.row - self.top)

    def close(self, start: Lanes, stop: Lanes, width: Lanes) -> None:
        with ir.InsertionPoint.at_block_begin(self.bands.block):
            height = lesser(stop - self.top, BAND_ROWS)
        with ir.InsertionPoint(self.diagonals.block):
            build(lowered.poll_turns, height.value)
            reached = self.diagonal + 1
            _close(self.cells, self.top + greater(reached - width, 0), self.top + lesser(reached, height))
        with ir.InsertionPoint(self.bands.block):
            _close(self.diagonals, constant(0), width + height - 1)
        _close(self.bands, start, stop, BAND_ROWS)


def _close(body: Draft, start: Lanes, stop: Lanes, step: int = 1) -> None:
    body.end([])
    assemble("scf.for", [start.value, stop.value, constant(step).value], [], body)
    # LLVM would gather and scatter along a diagonal, which is slower than taking its cells in turn.
    annotate_last_loop("vectorize = <disable = true>")


def lower_by_diagonals(
    lowering: Lowering, loop: ir.Operation, inner: ir.Operation, plainly: Callable[[], object]
) -> bool:
    """Emit the nest by diagonals, and `plainly` for when a test before it fails. If it cannot, emit nothing."""
    host, nest = lowering.host, _Nest()
    start, stop = (Poly.of(lowering.scalar(bound)) for bound in list(loop.operands)[:2])
    assumed = Assumptions(nodes.next_serial(), {})
    assumed.ranges[nodes.leaf(nest.row.value, INT64, start.is_size)] = (start, stop - 1)
    accesses = _lower_cell(lowering, loop, inner, nest, assumed)
    hazards = _hazards(accesses, assumed) if accesses and _is_straight(nest.cells) else None
    failed = None if hazards is None else nodes.either(*dict.fromkeys([*assumed.failures, *hazards]))
    if failed is None or failed.known:
        nest.outside.discard()
        return False
    _, (first, last) = assumed.ranges.values()
    with host.inside(host.inner_scope(nest.outside)):
        nest.close(*(Lanes(host.value(x), INT64) for x in (start, stop, last - first + 1)))
    otherwise = Draft()
    with host.inside(host.inner_scope(otherwise)):
        if failed.known is None:
            plainly()
    for arm in (nest.outside, otherwise):
        arm.end([])
    assemble("scf.if", [host.value(nodes.negate(failed))], [], nest.outside, otherwise)
    return True


def _lower_cell(
    lowering: Lowering, loop: ir.Operation, inner: ir.Operation, nest: _Nest, assumed: Assumptions
) -> list[Access] | None:
    """Lower both bodies as one, and add the inner counter to `assumed`. Gives `None` unless all rows are as long."""
    host, outer = lowering.host, blocks(loop)[0]
    host.assumptions, host.accesses = assumed, []
    with host.inside(host.inner_scope(nest.cells)), lowering.scheduler.nested():
        lowering.bind_all(list(outer.arguments), list(assumed.ranges))
        lowering.lower_operations(operations(outer)[:-2])
        first, end, step = (Poly.of(lowering.scalar(bound)) for bound in inner.operands)
        if is_box := step == 1 and assumed.is_fixed(first.node) and assumed.is_fixed(end.node):
            across = nodes.leaf(nest.column(Lanes(host.value(first), INT64)).value, INT64, first.is_size)
            assumed.ranges[across] = (first, end - 1)
            lowering.bind_all(list(blocks(inner)[0].arguments), [across])
            lowering.lower_block(blocks(inner)[0])
    accesses, host.assumptions, host.accesses = host.accesses, None, None
    return accesses if is_box else None


def _is_straight(body: Draft) -> bool:
    """Whether it only computes, and loads and stores unconditionally.

    An error or a print would come out of turn, and a branch is harder to predict along a diagonal than a row.
    """
    steps = operations(body.block)
    nested = (inner for step in steps if step.name not in ("oar.load", "oar.store") for inner in walk(step))
    return not any(inner.name.startswith(("oar.", "func.")) for inner in nested)


def _hazards(accesses: Sequence[Access], assumed: Assumptions) -> list[Node] | None:
    """Conditions under which the order matters. `None` if it always may, or if no cell waits for its left."""
    down, across = assumed.ranges
    first, last = assumed.ranges[across]
    hazards, waits = [last.below(first)], False
    tables: dict[AliasClass | None, list[Access]] = defaultdict(list)
    for access in accesses:
        tables[access.memory.aliases].append(access)
    for write in (access for access in accesses if access.writes):
        pitch = _slope(write.position, down)
        if _slope(write.position, across) != 1 or not assumed.is_linear(write.position):
            return None
        for other in tables[write.memory.aliases]:
            distance = _rows_and_columns(write.position - other.position, pitch)
            if distance is None or other.memory.buffer is not write.memory.buffer:
                return None
            rows, columns = distance if distance[0] >= 0 else (-distance[0], -distance[1])
            if (rows and columns < -rows) or not assumed.is_fixed(write.memory.buffer):
                return None
            # Past a row's end, the same distance in memory would be another number of rows and columns.
            hazards.append(pitch.below(last - first + 1 + abs(columns)))
            if distance == (0, 1):
                least = LEAST_COLUMNS if write.memory.buffer.dtype.kind == "f" else LEAST_INTEGER_COLUMNS
                hazards.append((last - first).below(least - 1))
                waits = True
    return hazards if waits else None


def _slope(position: Poly, counter: Node) -> Poly:
    return Poly(
        (tuple(x for x in factors if x is not counter), c)
        for factors, c in position.terms
        if counter in factors
    )


def _rows_and_columns(distance: Poly, pitch: Poly) -> tuple[int, int] | None:
    for rows in sorted(range(-REACH, REACH + 1), key=abs):
        if (columns := (distance - pitch * rows).known) is not None and abs(columns) <= REACH:
            return rows, columns
    return None
