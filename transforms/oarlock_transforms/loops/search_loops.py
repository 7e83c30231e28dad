"""The `version-search-loops` pass."""

from __future__ import annotations

from collections.abc import Container

from mlir import ir

from oarlock_dialect.builder import Instruction, build
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import blocks, operations, producer, walk
from oarlock_dialect.types import BOOL, is_buffer, type_of
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.analysis.loop_nests import LoopNest
from oarlock_transforms.analysis.ranges import CheckRanges
from oarlock_transforms.functions import name_of
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.emitter import Emitter
from oarlock_transforms.kernel_ir.nodes import Poly
from oarlock_transforms.kernel_ir.scalars import constant_of
from oarlock_transforms.loops.counted_loops import STRIP_ITERATIONS
from oarlock_transforms.loops.select_branches import is_cheap
from oarlock_transforms.loops.versioning import copy_without, is_tight, replace_unless

MOST_TEST_OPS = 60
_IN_BOUNDS = "oar.in_bounds"
"""While the pass runs, it marks a load that is safe in every iteration, whether or not its branch is taken."""


def version_search_loops(module: ir.Module) -> None:
    """Give a faster version to the loop in which a backtracking search tries its candidates.

    Most candidates are turned down, by tests that no branch predictor learns. So the checks and the poll go before
    the loop, and tests that are joined by `and` or `or` are all computed, with one branch for the lot.
    """
    for group in (x for x in CallGraph(module).callers_first if x.is_recursive):
        names = set(map(name_of, group.functions))
        for loop in [x for function in group.functions for x in walk(function) if x.name == "scf.for"]:
            if is_tight(loop, may_call=names) and not is_tight(loop):
                with ir.InsertionPoint(loop), loop.location:
                    _version(loop)


def _version(loop: ir.Operation) -> None:
    checks, emitter = CheckRanges(nest := LoopNest(loop)), Emitter(loop.block)
    count = nest.polynomial(loop.operands[1]) - nest.polynomial(loop.operands[0])
    refused = nodes.either(checks.may_fail, nodes.beyond(count, Poly.of(STRIP_ITERATIONS)))
    safe = [x.name == "oar.load" and _is_checked(x, checks.hoistable) for x in nest.steps]
    if refused.known or not any(safe) or nest.steps[0].name != "oar.poll":
        return

    def faster() -> list[ir.Value]:
        loads = [step for step, is_safe in zip(nest.steps, safe, strict=True) if is_safe]
        for load in loads:
            load.attributes[_IN_BOUNDS] = ir.UnitAttr.get()
        build(lowered.poll_iterations, emitter.value(count))
        copy = copy_without(nest, {*checks.hoistable, nest.steps[0]})
        for branch in [x for x in reversed(walk(copy)) if x.name == "scf.if"]:
            _merge_tests(branch)
        for step in (*loads, *walk(copy)):
            if _IN_BOUNDS in step.attributes:
                del step.attributes[_IN_BOUNDS]
        return list(copy.results)

    replace_unless(emitter, loop, refused, faster)


def _is_checked(load: ir.Operation, hoisted: Container[ir.Operation]) -> bool:
    """Whether an index in its position has a check beside it, which is among the `hoisted`."""
    checks = [x for x in operations(load.block) if x.name == "oar.check_index" and x in hoisted]
    indices, terms = {x for check in checks for x in (check.operands[0], check.result)}, [load.operands[1]]
    for term in terms:
        if term in indices:
            return True
        if (source := producer(term)) is not None and source.name in ("arith.addi", "arith.muli"):
            terms += source.operands
    return False


def _merge_tests(branch: ir.Operation) -> None:
    """Replace the branch that an `and` or an `or` has become by the op on bits."""
    if len(branch.results) != 1 or is_buffer(branch.result) or type_of(branch.result).dtype != BOOL:
        return
    sides = [operations(block) for block in blocks(branch)]
    steps = [step for side in sides for step in side[:-1]]
    is_free = (_IN_BOUNDS in x.attributes or (is_cheap(x) and x.name != "oar.check") for x in steps)
    if len(steps) > MOST_TEST_OPS or not all(is_free):
        return
    if_true, if_false = (side[-1].operands[0] for side in sides)
    if constant_of(if_true, BOOL):
        op, other = ew.bitwise_or, if_false
    elif constant_of(if_false, BOOL) == 0:
        op, other = ew.bitwise_and, if_true
    else:
        return
    for step in steps:
        step.move_before(branch)
    with ir.InsertionPoint(branch), branch.location:
        branch.result.replace_all_uses_with(
            Instruction(op, [branch.operands[0], other], {}).create(other.type)
        )
    branch.erase()
