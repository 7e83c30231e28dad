"""Runs all the turns of an element loop at once on the GPU, where that cannot change the result.

Scatter, masks, integer running totals and counting are such loops. The loop must read along its counter and
store one element a turn, and may add to integers that it carries. If a check would fail on any turn, nothing
is stored, and the loop runs in order to raise the error on the right one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from oarlock_dialect.lanes import machine_type
from oarlock_dialect.ops import arrays, lowered
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.regions import Draft, operations, walk
from oarlock_dialect.schema import Op
from oarlock_dialect.types import BOOL, INT64, Number
from oarlock_transforms.fusion.hoisting import Assumptions
from oarlock_transforms.fusion.host import Access, Host
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.kernel import Kernel, Store
from oarlock_transforms.kernel_ir.nodes import LEAF, ZERO, Node, Poly
from oarlock_transforms.lowering.carrying import Carrier, Settled, conditional

LEAST_TURNS = 512
"""One thread does fewer sooner than the launches and copies here take."""

SCAN_BITS = 3
MOST_OWNERS = 1 << 26
"""A scatter notes a turn for each place in its range. Past this, or 16 for each turn, that costs too much memory."""


@dataclass
class _Checks(Assumptions):
    """Takes every check out of the loop. Those that cannot be tested before it are kept for a kernel."""

    on_turns: list[Node] = field(default_factory=list)
    may_guard_a_load: bool = False

    def rule_out(self, failed: Node, monotonic_in: Iterable[Poly] = ()) -> bool:
        if not super().rule_out(failed, values := list(monotonic_in)):
            self.on_turns.append(failed)
            # An index comes first. If it is linear, a load there would be taken for safe.
            self.may_guard_a_load |= any(map(self.is_linear, values[:1]))
        return True


@dataclass
class ParallelLoop:
    """The loop's body as expressions of `turn` and of the `carried` leaves."""

    host: Host
    turn: Node
    starts: Sequence[Node]
    carried: Sequence[Node]
    increments: Sequence[Node]
    store: Store
    is_refused: Node
    """Known before the loop."""
    fails: Node

    def emit(self) -> list[Node]:
        """Whether the loop has been carried out, and then its results."""
        return self._unless(self.is_refused, self._check_and_store)

    def _unless(self, condition: Node, then: Callable[[], Sequence[Node]]) -> list[Any]:
        carriers = [Carrier(Number(dtype), None) for dtype in (BOOL, *[INT64] * len(self.starts))]
        return conditional(
            self.host, lambda: condition, carriers, lambda: [nodes.as_node(False), *self.starts], then
        )

    def _check_and_store(self) -> list[Node]:
        before, results = {}, []
        for start, leaf, increment in zip(self.starts, self.carried, self.increments, strict=True):
            buffer, first = self._running_totals(increment)
            before[leaf] = Poly.of(nodes.load(buffer, first + self.turn)) - increment + start
            last = self.host.emit(lowered.load, buffer, first + self.turn.extent - 1, result=INT64)
            results.append((Poly.of(last) + start).node)
        roots = self.store.offset, self.store.value, self.fails
        offset, value, fails = nodes.substitute(roots, before, {}, into=lambda node: True)
        store, refused = Store(self.store.buffer, offset, value), self._reduced(arrays.reduce_max, fails)
        low = span = None
        if Poly.of(offset).slope(self.turn) is None and not store.update:
            low, high = (Poly.of(self._reduced(op, offset)) for op in (arrays.reduce_min, arrays.reduce_max))
            span = high - low + 1
            refused = nodes.either(refused, nodes.at_least(self.turn.extent * 16, MOST_OWNERS).below(span))

        def finish() -> list[Node]:
            self._launch(store if low is None or span is None else self._by_last_turn(store, low, span))
            return [nodes.as_node(True), *results]

        return self._unless(refused, finish)

    def _launch(self, store: Store) -> None:
        self.host.launch(Kernel((self.turn,), store.buffer, store.offset, store.value))

    def _reduced(self, reduction: arrays.Reduction, term: Node) -> Node:
        if not term.in_kernel:
            return term
        cell = self.host.allocate((), term.dtype).memory.buffer
        self.host.launch(
            Kernel((), cell, ZERO.node, nodes.make(lowered.fold, (term, self.turn), term.dtype, reduction))
        )
        return self.host.emit(lowered.load, cell, ZERO, result=term.dtype)

    def _running_totals(self, increment: Node) -> tuple[Node, Poly]:
        """A buffer, and where in it the totals start. Each pass reads one half, and reaches 8 times as far back."""
        count, turn = self.turn.extent, Poly.of(self.turn)
        buffer = self.host.allocate((count * 2,), INT64).memory.buffer

        def half(passes: Poly) -> Poly:
            return count * nodes.apply(ew.bitwise_and, passes, 1)

        self._launch(Store(buffer, self.turn, increment))
        passes = nodes.thresholds_reached(count, [(1 << bits) + 1 for bits in range(0, 48, SCAN_BITS)])
        with self.host.for_each(passes) as done:
            earlier = [turn - nodes.power_of_two(done * SCAN_BITS) * k for k in range(1 << SCAN_BITS)]
            terms = (
                nodes.choose(k.below(0), 0, Poly.of(nodes.load(buffer, half(done) + nodes.at_least(k, 0))))
                for k in earlier
            )
            self._launch(Store(buffer, (half(done + 1) + turn).node, sum(terms, ZERO).node))
        return buffer, half(passes)

    def _by_last_turn(self, store: Store, low: Poly, span: Poly) -> Store:
        """Every turn that stores to one place stores what the last of them would."""
        owners = self.host.allocate((span,), INT64).memory.buffer
        owner = nodes.load(owners, place := Poly.of(store.offset) - low)
        self._launch(Store(owners, place.node, ZERO.node))
        self._launch(Store(owners, place.node, nodes.apply(ew.maximum, owner, self.turn)))
        return Store(store.buffer, store.offset, nodes.substitute([store.value], {self.turn: owner}, {})[0])


def parallel_loop(
    host: Host,
    start: Poly,
    stop: Poly,
    starts: Sequence[Any],
    lower_body: Callable[[list[Node]], Sequence[Settled]],
) -> ParallelLoop | None:
    """`lower_body` takes the counter and what is carried. Nothing is emitted."""
    is_short = (stop - start).below(LEAST_TURNS)
    if is_short.known or not all(isinstance(x, Node) and x.dtype == INT64 for x in starts):
        return None
    trial, since = Draft(), nodes.next_serial()
    counter, *carried = leaves = [
        nodes.leaf(trial.argument(machine_type(INT64)), INT64) for _ in (start, *starts)
    ]
    counter.is_size = start.is_size
    checks, accesses = _Checks(since, {counter: (start, stop - 1)}), list[Access]()
    host.assumptions, host.accesses = checks, accesses
    with host.inside(host.inner_scope(trial)):
        ends: Sequence[Any] = lower_body(leaves)
    host.assumptions = host.accesses = None
    effects = [
        x.name for step in operations(trial.block) for x in walk(step) if x.name.startswith(("oar.", "func."))
    ]
    is_plain = sorted(effects) == ["oar.load"] * (len(accesses) - 1) + ["oar.store"]
    is_plain &= sum(step.name.startswith("oar.") for step in operations(trial.block)) == len(effects)
    trial.discard()
    if not is_plain or checks.may_guard_a_load:
        return None

    (write,) = (access for access in accesses if access.writes)
    turn = nodes.new_axis(stop - start)
    known: dict[Node, Poly | Node] = {counter: start + turn}

    def on_turn(node: Node) -> Node:
        return nodes.substitute([node], known, {}, into=lambda x: not checks.is_fixed(x))[0]

    for read in (access for access in accesses if not access.writes):
        is_in_place = (read.memory.buffer, read.position) == (write.memory.buffer, write.position)
        if checks.is_fixed(read.position.node) or (
            is_in_place and accesses.index(read) > accesses.index(write)
        ):
            return None
        if not is_in_place and (read.memory.may_share(write.memory) or not checks.is_linear(read.position)):
            return None
        known[read.value] = nodes.load(read.memory.buffer, Poly.of(on_turn(read.position.node)))
    store = Store(write.memory.buffer, on_turn(write.position.node), on_turn(write.value))
    fails = on_turn(nodes.either(*dict.fromkeys(checks.on_turns)))
    increments = [on_turn((_as_sum(end) - leaf).node) for end, leaf in zip(ends, carried, strict=True)]

    def inside(*roots: Node) -> list[Node]:
        return nodes.graph(*roots, into=lambda x: x.in_kernel or not checks.is_fixed(x))

    used = inside(store.buffer, store.offset, store.value, fails, *increments)
    if any(not checks.is_fixed(x) and x not in carried for x in used if x.op is LEAF):
        return None  # It comes out of a branch.
    if any(
        x.op is not LEAF and not isinstance(x.op, Op) and (x.in_kernel or not checks.is_fixed(x))
        for x in used
    ):
        return None  # A test of Python's arithmetic, which only the host has.
    if not store.offset.in_kernel and {*carried}.isdisjoint(inside(store.offset)):
        return None
    slope = Poly.of(store.offset).slope(turn) if checks.is_linear(write.position) else None
    if slope is None and store.loaded in used:
        # Turns may meet at one place, so they can only update it in a way whose order does not matter.
        if not store.update or store.loaded in inside(store.update[1], fails, *increments):
            return None
    if not {*carried}.isdisjoint(inside(*increments)):
        return None
    is_refused = nodes.either(is_short, *checks.failures, *([] if slope is None else [slope.same(0)]))
    return ParallelLoop(host, turn, starts, carried, increments, store, is_refused, fails)


def _as_sum(node: Node) -> Poly:
    return Poly.of(node.operands[0]) + node.operands[1] if node.op is ew.add else Poly.of(node)
