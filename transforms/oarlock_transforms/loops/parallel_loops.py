"""The `parallelise-loops` pass."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from mlir import ir

from oarlock_dialect.ops import arrays, lowered
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.regions import Draft, assemble, blocks, operations, walk
from oarlock_dialect.schema import Op
from oarlock_dialect.types import INT64, PY_INT, type_of
from oarlock_transforms.analysis.dependences import Access, accesses_in, dependences
from oarlock_transforms.analysis.loop_nests import LoopNest
from oarlock_transforms.analysis.ranges import CheckRanges
from oarlock_transforms.functions import programs
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.emitter import KernelEmitter, unused_kernel_number
from oarlock_transforms.kernel_ir.kernel import Kernel, Store
from oarlock_transforms.kernel_ir.nodes import LEAF, ONE, ZERO, Node, Poly
from oarlock_transforms.loops.versioning import is_tight, replace_unless

LEAST_ITERATIONS = 512
"""One thread does fewer sooner than the launches and copies here take."""

SCAN_BITS = 3
MOST_OWNERS = 1 << 26
"""A scatter notes an iteration for each place in its range. This many, or 16 for each iteration, is the limit."""


def parallelise_loops(module: ir.Module) -> None:
    """Run all the iterations of an element loop at once, as GPU kernels, where that cannot change the result.

    Scatter, masks, integer running totals and counting are such loops. The loop must read along its counter and
    store one element in each iteration, and may add to integers that it carries. If any check would fail, nothing
    is stored, and the loop runs in order to raise the error in the right iteration.
    """
    kernel_names, first_number = dict[Hashable, str](), unused_kernel_number(module)
    for function in programs(module):
        for loop in list(filter(is_tight, walk(function))):
            if body := _parallel_body(LoopNest(loop)):
                with ir.InsertionPoint(loop), loop.location:
                    _Launches(KernelEmitter(module, loop.block, kernel_names, first_number), body).replace(
                        loop
                    )


@dataclass
class _Body:
    """A loop's body as expressions of the axis `iteration` and of the `carried` leaves."""

    iteration: Node
    starts: Sequence[Node]
    carried: Sequence[Node]
    increments: Sequence[Node]
    store: Store
    is_refused: Node
    """Known before the loop."""
    fails: Node


def _parallel_body(nest: LoopNest) -> _Body | None:
    (loop,), ((counter, (first, last)),) = nest.loops, nest.ranges.items()
    is_short = (last - first + 1).below(LEAST_ITERATIONS)
    if is_short.known or any(type_of(result) != PY_INT for result in loop.results):
        return None
    checks = CheckRanges(nest, assume_all=True)
    # A load at a linear position is made in every iteration at once, so its check must come before the loop.
    if any(x.results and nest.is_linear(risk.monotonic_in[0]) for x, risk in checks.remaining.items()):
        return None
    if (accesses := accesses_in(nest)) is None or (may_collide := _collision(nest, accesses)) is None:
        return None
    iteration = nodes.new_axis(last - first + 1)
    known: dict[Node, Poly | Node] = {counter: first + iteration}

    def in_kernel(node: Node) -> Node:
        return nodes.substitute([node], known, {}, into=lambda x: not nest.is_invariant(x))[0]

    for read in (access for access in accesses if not access.writes):
        loaded = nodes.load(read.buffer, in_kernel(read.position.node))
        known[nest.expression(read.operation.result)] = loaded
    (write,) = (access for access in accesses if access.writes)
    value = nest.expression(write.operation.operands[2], write.buffer.dtype)
    carried = [nest.expression(argument) for argument in list(blocks(loop)[0].arguments)[1:]]
    ends = [nest.expression(end, INT64) for end in operations(blocks(loop)[0])[-1].operands]
    body = _Body(
        iteration,
        [nest.expression(start) for start in list(loop.operands)[3:]],
        carried,
        [in_kernel((_as_sum(end) - leaf).node) for end, leaf in zip(ends, carried, strict=True)],
        Store(write.buffer, in_kernel(write.position.node), in_kernel(value)),
        nodes.either(is_short, checks.may_fail, may_collide),
        in_kernel(nodes.either(*dict.fromkeys(risk.condition for risk in checks.remaining.values()))),
    )
    is_legal = _fits_kernels(nest, body, is_scatter=not nest.is_linear(write.position))
    return body if is_legal and not body.is_refused.known else None


def _collision(nest: LoopNest, accesses: list[Access]) -> Node | None:
    """The condition under which iterations that store at linear positions meet.

    `None` unless there is one store, and each load is of the element that it then replaces, or runs along
    memory that it leaves alone.
    """
    if sum(access.writes for access in accesses) != 1 or any(access.is_conditional for access in accesses):
        return None
    found = dependences(nest, accesses)
    if not all(x.is_in_place and accesses.index(x.other) <= accesses.index(x.write) for x in found):
        return None
    in_place = [dependence.other for dependence in found]
    for read in (access for access in accesses if not access.writes):
        if nest.is_invariant(read.position.node) or not (read in in_place or nest.is_linear(read.position)):
            return None
    return nodes.either(*dict.fromkeys(dependence.unless for dependence in found))


def _fits_kernels(nest: LoopNest, body: _Body, is_scatter: bool) -> bool:
    store, carried = body.store, {*body.carried}

    def is_varying(node: Node) -> bool:
        return node.in_kernel or not nest.is_invariant(node)

    def inside(*roots: Node) -> list[Node]:
        return list(filter(is_varying, nodes.graph(*roots, into=is_varying)))

    used = inside(store.buffer, store.offset, store.value, body.fails, *body.increments)
    # Only the host can test Python's arithmetic, or call the C library.
    if not all(
        x in carried if x.op is LEAF else isinstance(x.op, Op) and x.op is not lowered.fails for x in used
    ):
        return False
    if not is_varying(store.offset) or not carried.isdisjoint(inside(*body.increments)):
        return False
    if is_scatter and store.loaded in used:
        # Iterations may meet at one place, so they can only update it in a way whose order does not matter.
        update = store.update
        return update is not None and store.loaded not in inside(update[1], body.fails, *body.increments)
    return True


def _as_sum(node: Node) -> Poly:
    return Poly.of(node.operands[0]) + node.operands[1] if node.op is ew.add else Poly.of(node)


class _Launches:
    """Emits the kernels that do a loop's work."""

    def __init__(self, emitter: KernelEmitter, body: _Body) -> None:
        self.emitter, self.body, self.iteration = emitter, body, body.iteration

    def replace(self, loop: ir.Operation) -> None:
        is_done, *results = self._unless(self.body.is_refused, self._check_and_store)
        replace_unless(self.emitter, loop, nodes.negate(is_done), lambda: [*map(self.emitter.value, results)])

    def _unless(self, condition: Node, then: Callable[[], Sequence[Node]]) -> list[Node]:
        """Whether the loop has been carried out, and then its results."""
        emitter, skipped = self.emitter, [nodes.as_node(False), *self.body.starts]
        tested, sides = emitter.value(condition), (Draft(), Draft())
        for side, emit in zip(sides, (lambda: skipped, then), strict=True):
            with emitter.inside(emitter.inner_scope(side.block)):
                side.end(values := [emitter.value(node) for node in emit()])
        results = assemble("scf.if", [tested], [value.type for value in values], *sides)
        return [nodes.leaf(result, node.dtype) for result, node in zip(results, skipped, strict=True)]

    def _check_and_store(self) -> list[Node]:
        body, iteration, before, results = self.body, self.iteration, {}, []
        for start, leaf, increment in zip(body.starts, body.carried, body.increments, strict=True):
            buffer, first = self._running_totals(increment)
            before[leaf] = Poly.of(nodes.load(buffer, first + iteration)) - increment + start
            last = self.emitter.emit(lowered.load, buffer, first + iteration.extent - 1, result=INT64)
            results.append((Poly.of(last) + start).node)
        roots = body.store.offset, body.store.value, body.fails
        offset, value, fails = nodes.substitute(roots, before, {}, into=lambda node: True)
        store, refused = Store(body.store.buffer, offset, value), self._reduced(arrays.reduce_max, fails)
        low = span = None
        if Poly.of(offset).slope(iteration) is None and not store.update:
            low, high = (Poly.of(self._reduced(op, offset)) for op in (arrays.reduce_min, arrays.reduce_max))
            span = high - low + 1
            refused = nodes.either(refused, nodes.at_least(iteration.extent * 16, MOST_OWNERS).below(span))

        def finish() -> list[Node]:
            self._launch(store if low is None or span is None else self._by_last_iteration(store, low, span))
            return [nodes.as_node(True), *results]

        return self._unless(refused, finish)

    def _launch(self, store: Store) -> None:
        self.emitter.launch(Kernel((self.iteration,), store.buffer, store.offset, store.value))

    def _reduced(self, reduction: arrays.Reduction, term: Node) -> Node:
        if not term.in_kernel:
            return term
        cell = self.emitter.new_buffer(ONE, term.dtype)
        fold = nodes.make(lowered.fold, (term, self.iteration), term.dtype, reduction)
        self.emitter.launch(Kernel((), cell, ZERO.node, fold))
        return self.emitter.emit(lowered.load, cell, ZERO, result=term.dtype)

    def _running_totals(self, increment: Node) -> tuple[Node, Poly]:
        """A buffer, and where in it the totals start. Each pass reads one half, and reaches 8 times as far back."""
        count, here = self.iteration.extent, Poly.of(self.iteration)
        buffer = self.emitter.new_buffer(count * 2, INT64)

        def half(passes: Poly) -> Poly:
            return count * nodes.apply(ew.bitwise_and, passes, 1)

        self._launch(Store(buffer, self.iteration, increment))
        passes = nodes.thresholds_reached(count, [(1 << bits) + 1 for bits in range(0, 48, SCAN_BITS)])
        with self.emitter.for_each(passes) as done:
            earlier = [here - nodes.power_of_two(done * SCAN_BITS) * k for k in range(1 << SCAN_BITS)]
            terms = (
                nodes.choose(k.below(0), 0, Poly.of(nodes.load(buffer, half(done) + nodes.at_least(k, 0))))
                for k in earlier
            )
            self._launch(Store(buffer, (half(done + 1) + here).node, sum(terms, ZERO).node))
        return buffer, half(passes)

    def _by_last_iteration(self, store: Store, low: Poly, span: Poly) -> Store:
        """Every iteration that stores to one place stores what the last of them would."""
        owners = self.emitter.new_buffer(span, INT64)
        owner = nodes.load(owners, place := Poly.of(store.offset) - low)
        self._launch(Store(owners, place.node, ZERO.node))
        self._launch(Store(owners, place.node, nodes.apply(ew.maximum, owner, self.iteration)))
        (value,) = nodes.substitute([store.value], {self.iteration: owner}, {})
        return Store(store.buffer, store.offset, value)
