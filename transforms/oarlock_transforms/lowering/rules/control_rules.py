"""Lowering of branches and loops."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from oarlock_dialect.builder import build
from oarlock_dialect.lanes import machine_type
from oarlock_dialect.ops import effects
from oarlock_dialect.regions import Draft, assemble, blocks, walk
from oarlock_dialect.types import INT64
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.lowering.carrying import (
    Carrier,
    Settled,
    admit_all,
    conditional,
    receive_all,
    send_all,
    types_of_all,
)
from oarlock_transforms.lowering.lowering import Lowered, Lowering, rule


def _prepare(lowering: Lowering, operation: ir.Operation, repeats: bool) -> None:
    """Compute now the outer tensors that the blocks would change, or compute more than once."""
    if not (scheduler := lowering.scheduler).live():
        return
    nested = walk(operation)[1:]
    scheduler.before_writing({group for inner in nested for group in lowering.written_by(inner)})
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
    return conditional(lowering.host, condition, lowering.carriers(operation.results), *sides)


@rule("scf.for")
def _for(lowering: Lowering, loop: ir.Operation) -> Sequence[Lowered]:
    host, operands = lowering.host, list(loop.operands)
    starts = lowering.settle_all(operands[3:])
    _prepare(lowering, loop, repeats=True)
    bounds = [lowering.scalar(bound) for bound in operands[:3]]
    carriers = _loop_plan(lowering, loop, loop.results, starts)
    while True:
        body = Draft()
        with host.inside(host.inner_scope(body.block)):
            counter = nodes.leaf(body.argument(machine_type(INT64)), INT64, Poly.of(bounds[0]).is_size)
            build(effects.poll)
            ends = _lower_body(lowering, blocks(loop)[0], [counter, *_enter(body, carriers)])
            if not admit_all(carriers, ends):
                body.end(send_all(host, carriers, ends))
                break
        body.discard()
    given = [*map(host.value, bounds), *send_all(host, carriers, starts)]
    return receive_all(carriers, assemble("scf.for", given, types_of_all(carriers), body))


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
        with host.inside(host.inner_scope(before.block)):
            condition, *values = _lower_body(lowering, test, _enter(before, carriers))
            assert isinstance(condition, Node)
            admit_all(passed, values)
            before.end([host.value(condition), *send_all(host, passed, values)], "scf.condition")
        with host.inside(host.inner_scope(after.block)):
            ends = _lower_body(lowering, body, _enter(after, passed))
            if not admit_all(carriers, ends):
                after.end(send_all(host, carriers, ends))
                break
        before.discard()
        after.discard()
    results = assemble("scf.while", send_all(host, carriers, starts), types_of_all(passed), before, after)
    return receive_all(passed, results)
