"""Gives a loop a faster version, which runs if a test before it passes."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence

from mlir import ir
from mlir.dialects import scf

from oarlock_dialect.regions import blocks, walk
from oarlock_transforms.analysis.loop_nests import LoopNest, counts_by_one
from oarlock_transforms.functions import callee_name
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.emitter import Emitter
from oarlock_transforms.kernel_ir.nodes import Node

FALLBACK = "oar.fallback"
"""The attribute of a loop that already has a faster version."""

TIGHT_OPS = 500


def is_tight(loop: ir.Operation, may_call: Container[str] = ()) -> bool:
    """Whether it is an innermost loop over array elements, small enough to be worth having twice."""
    if not counts_by_one(loop) or FALLBACK in loop.attributes or len(nested := walk(loop)[1:]) > TIGHT_OPS:
        return False
    names = [step.name for step in nested]
    # A callback that neither raises nor asks for a value, such as a print, costs more than any check.
    has_output = names.count("oar.callback") > names.count("oar.exit") + names.count("oar.answer")
    has_elements = "oar.load" in names or "oar.store" in names
    has_call = any(step.name == "func.call" and callee_name(step) not in may_call for step in nested)
    return has_elements and not (has_output or has_call) and {"scf.for", "scf.while"}.isdisjoint(names)


def copy_without(nest: LoopNest, removed: Container[ir.Operation]) -> ir.Operation:
    """A copy of the nest at the insertion point, without some checks or polls. An index check becomes its index."""
    copy = nest.loops[0].clone().operation
    copies = dict(zip((nest.loops[0], *nest.steps), walk(copy), strict=True))
    _flatten_positions(nest, copies)
    for step in (copies[original] for original in nest.steps if original in removed):
        for result in step.results:
            result.replace_all_uses_with(step.operands[0])
        step.erase()
    return copy


def _flatten_positions(nest: LoopNest, copies: Mapping[ir.Operation, ir.Operation]) -> None:
    """Write each linear position in the counters themselves, so that LLVM steps one pointer for all neighbours."""
    bodies = [blocks(copies[loop])[0] for loop in nest.loops]
    counters = {counter: body.arguments[0] for counter, body in zip(nest.ranges, bodies, strict=True)}
    for step in (step for step in nest.steps if step.name in ("oar.load", "oar.store")):
        position, access = nest.polynomial(step.operands[1]), copies[step]
        if nest.is_linear(position) and not nest.is_invariant(position.node):
            emitter = Emitter(access.block)
            emitter.scope.computed.update(counters)
            with ir.InsertionPoint(access), access.location:
                access.operands[1] = emitter.value(position)


def replace_unless(
    emitter: Emitter, loop: ir.Operation, refused: Node, emit_faster: Callable[[], Sequence[ir.Value]]
) -> None:
    """Run what `emit_faster` emits in place of `loop`, unless `refused` holds. It emits just before `loop`."""
    if refused.known is False:
        _replace_results(loop, emit_faster())
        loop.erase()
        return
    types = [result.type for result in loop.results]
    choice = scf.IfOp(emitter.value(nodes.negate(refused)), types, has_else=True)
    with emitter.inside(emitter.inner_scope(choice.then_block)):
        scf.YieldOp(list(emit_faster()))
    _replace_results(loop, list(choice.results))
    loop.attributes[FALLBACK] = ir.UnitAttr.get()
    choice.else_block.append(loop)
    scf.YieldOp(list(loop.results), ip=ir.InsertionPoint(choice.else_block))


def _replace_results(loop: ir.Operation, values: Sequence[ir.Value]) -> None:
    for result, value in zip(loop.results, values, strict=True):
        result.replace_all_uses_with(value)
