"""Lowering of branches and loops."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from mlir import ir

from oarlock_dialect.builder import definition
from oarlock_dialect.lanes import Lanes, machine_type
from oarlock_dialect.ops import arrays, effects, views
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.regions import Draft, assemble, blocks, walk
from oarlock_dialect.types import INT64, type_of
from oarlock_transforms.fusion.hoisting import Assumptions
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.loops import speculation, wavefront
from oarlock_transforms.loops.counted_loops import counted_loop
from oarlock_transforms.loops.parallel_loops import parallel_loop
from oarlock_transforms.lowering.carrying import (
    Carrier,
    Settled,
    admit_all,
    conditional,
    is_scalar,
    receive_all,
    send_all,
    types_of_all,
)
from oarlock_transforms.lowering.lowering import Lowered, Lowering, rule

TIGHT_OPS = 300


def _prepare(lowering: Lowering, operation: ir.Operation, repeats: bool) -> None:
    """Compute now the outer tensors that the blocks would change, or compute more than once."""
    if not (scheduler := lowering.scheduler).live():
        return
    nested = walk(operation)[1:]
    scheduler.before_writing(
        {lowering.aliases[x.operands[0]] for x in nested if definition(x) is effects.write}
    )
    live, end = set(scheduler.live()), lowering.positions[nested[-1]]
    for tensor in [lowering.values.get(value) for inner in nested for value in inner.operands]:
        if (
            isinstance(tensor, Tensor)
            and tensor in live
            and not tensor.is_free
            and (repeats or tensor.last_use > end)
        ):
            scheduler.stored(tensor)


def _lower_body(lowering: Lowering, block: ir.Block, arguments: Sequence[Lowered]) -> list[Settled]:
    with lowering.scheduler.nested():
        lowering.bind_all(list(block.arguments), arguments)
        return lowering.settle_all(lowering.lower_block(block))


def _enter(draft: Draft, carriers: Sequence[Carrier]) -> list[Lowered]:
    return [*receive_all(carriers, [draft.argument(type_) for type_ in types_of_all(carriers)])]


def _loop_plan(
    lowering: Lowering, loop: ir.Operation, variables: Sequence[ir.Value], starts: Sequence[Settled]
) -> list[Carrier]:
    """The plan is kept, so that a loop inside one that is tried again does not start from nothing."""
    carriers = lowering.loop_plans.setdefault(loop, lowering.carriers(variables))
    for carrier in carriers:
        carrier.restart()
    admit_all(carriers, starts)
    return carriers


@rule("scf.if")
def _if(lowering: Lowering, operation: ir.Operation) -> Sequence[Lowered]:
    _prepare(lowering, operation, repeats=False)
    bodies = blocks(operation)
    sides = (
        lambda: _lower_body(lowering, bodies[0], []),
        lambda: _lower_body(lowering, bodies[1], []) if bodies[1:] else [],
    )
    condition = lowering.scalar(operation.operands[0])
    if speculation.is_worth_selecting(operation):
        return speculation.selected(lowering.host, operation, condition, *sides)
    return conditional(lowering.host, lambda: condition, lowering.carriers(operation.results), *sides)


@rule("scf.for")
def _for(lowering: Lowering, loop: ir.Operation) -> Sequence[Lowered]:
    host, operands = lowering.host, list(loop.operands)
    starts = lowering.settle_all(operands[3:])
    _prepare(lowering, loop, repeats=True)
    start, stop, step = bounds = [lowering.scalar(bound) for bound in operands[:3]]

    def counted(assuming: bool) -> tuple[Sequence[Settled], list[Node]]:
        carriers = _loop_plan(lowering, loop, loop.results, starts)
        while True:
            draft, since = Draft(), nodes.next_serial()
            with host.inside(host.inner_scope(draft, repeats=True)):
                counter = nodes.leaf(draft.argument(machine_type(INT64)), INT64, Poly.of(start).is_size)
                assumed = Assumptions(since, {counter: (Poly.of(start), Poly.of(stop) - 1)})
                host.assumptions = assumed if assuming else None
                ends = _lower_body(lowering, blocks(loop)[0], [counter, *_enter(draft, carriers)])
                host.assumptions = None
                if not admit_all(carriers, ends):
                    draft.end(send_all(host, carriers, ends))
                    break
            draft.discard()
        limits = (Lanes(host.value(bound), INT64) for bound in bounds)
        results = counted_loop(draft, send_all(host, carriers, starts), *limits, on_cpu=not host.on_gpu)
        return receive_all(carriers, results), assumed.failures

    if (
        host.on_gpu
        and step.known == 1
        and _is_tight(loop)
        and all(is_scalar(type_of(x)) for x in loop.results)
    ):
        lower_body = functools.partial(_lower_body, lowering, blocks(loop)[0])
        if at_once := parallel_loop(host, Poly.of(start), Poly.of(stop), starts, lower_body):
            is_done, *ends = at_once.emit()
            carriers = lowering.carriers(loop.results)
            return conditional(
                host, lambda: is_done, carriers, lambda: ends, lambda: counted(assuming=False)[0]
            )
    inner = wavefront.inner_loop(loop) if step.known == 1 and not host.on_gpu else None
    if (
        inner
        and _is_tight(inner)
        and wavefront.lower_by_diagonals(lowering, loop, inner, lambda: counted(assuming=False))
    ):
        return []
    if step.known != 1 or not _is_tight(loop):
        return counted(assuming=False)[0]
    failures: list[Node] = []

    def fast() -> Sequence[Settled]:
        results, failures[:] = counted(assuming=True)
        return results

    return conditional(
        host,
        lambda: nodes.negate(nodes.either(*dict.fromkeys(failures))),
        lowering.carriers(loop.results),
        fast,
        lambda: counted(assuming=False)[0] if failures else starts,
    )


def _is_tight(loop: ir.Operation) -> bool:
    """Whether it is an innermost loop over array elements, small enough to be worth emitting twice."""
    nested = walk(loop)[1:]
    on_elements = (
        x
        for x in nested
        if isinstance(definition(x), ew.Elementwise | arrays.Reduction) or x.name == "oar.write"
    )
    has_kernel = any(type_of(operand).shape for operation in on_elements for operand in operation.operands)
    has_loop = any(
        operation.name in ("scf.for", "scf.while", "oar.probe", "oar.host") for operation in nested
    )
    picks = any(definition(operation) is views.pick for operation in nested)
    return picks and not has_loop and len(nested) <= TIGHT_OPS and not has_kernel


@rule("scf.while")
def _while(lowering: Lowering, loop: ir.Operation) -> Sequence[Lowered]:
    host, (test, body) = lowering.host, blocks(loop)
    starts = lowering.settle_all(list(loop.operands))
    _prepare(lowering, loop, repeats=True)
    carriers = _loop_plan(lowering, loop, test.arguments, starts)
    while True:
        before, after, passed = Draft(), Draft(), lowering.carriers(loop.results)
        for carrier in passed:
            carrier.restart()
        with host.inside(host.inner_scope(before, repeats=True)):
            condition, *values = _lower_body(lowering, test, _enter(before, carriers))
            assert isinstance(condition, Node)
            admit_all(passed, values)
            before.end([host.value(condition), *send_all(host, passed, values)], "scf.condition")
        with host.inside(host.inner_scope(after, repeats=True)):
            ends = _lower_body(lowering, body, _enter(after, passed))
            if not admit_all(carriers, ends):
                after.end(send_all(host, carriers, ends))
                break
        before.discard()
        after.discard()
    results = assemble("scf.while", send_all(host, carriers, starts), types_of_all(passed), before, after)
    return receive_all(passed, results)
