"""The `select-branches` pass."""

from __future__ import annotations

from mlir import ir
from mlir.dialects import scf

from oarlock_dialect.builder import Instruction, definition
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.regions import blocks, operations, walk
from oarlock_dialect.types import INT64, is_buffer, type_of
from oarlock_transforms.functions import host_functions
from oarlock_transforms.kernel_ir.scalars import PURE, constant_of

MOST_OPS = 6
"""On each side, not counting the `_FREE` ones."""

_FREE = ("arith.constant", "oar.constant", "oar.cast", "oar.size", "oar.fails", "oar.check")
_INT_ARITHMETIC = ("oar.check", "arith.addi", "arith.muli")


def select_branches(module: ir.Module) -> None:
    """Compute both sides of a small branch on Python ints, and select the result.

    LLVM does that itself, but not past a check. The jump that it would leave depends on the data, and is
    often mispredicted.
    """
    for function in host_functions(module):
        for branch in list(filter(_is_worth_selecting, walk(function))):
            with ir.InsertionPoint(branch), branch.location:
                _select(branch)


def _is_worth_selecting(branch: ir.Operation) -> bool:
    if branch.name != "scf.if" or not branch.results or any(map(is_buffer, branch.results)):
        return False
    if any(len(block.operations) > 5 * MOST_OPS for block in blocks(branch)):
        return False
    sides = [operations(block)[:-1] for block in blocks(branch)]
    return (
        all(is_cheap(step) for side in sides for step in side)
        and all(sum(step.name not in _FREE for step in side) <= MOST_OPS for side in sides)
        and any(step.name in _INT_ARITHMETIC for side in sides for step in side)
    )


def is_cheap(step: ir.Operation) -> bool:
    if step.name not in PURE:
        return step.name == "oar.check"
    if (op := definition(step)) in (ew.floor_divide, ew.remainder):
        return type_of(step.result).dtype == INT64 and constant_of(step.operands[1]) is not None
    return not (isinstance(op, ew.Elementwise) and op.costly)


def _select(branch: ir.Operation) -> None:
    condition, results = branch.operands[0], []
    for is_else, block in enumerate(blocks(branch)):
        *steps, end = operations(block)
        for step in steps:
            step.move_before(branch)
            if step.name == "oar.check":
                _guard(step, condition, negated=bool(is_else))
        results.append(list(end.operands))
    for result, *pair in zip(branch.results, *results, strict=True):
        result.replace_all_uses_with(Instruction(ew.where, [condition, *pair], {}).create(result.type))
    branch.erase()


def _guard(check: ir.Operation, condition: ir.Value, negated: bool) -> None:
    """Make `check` count only if its side is taken. That is tested second, behind a jump that is predictable."""
    with ir.InsertionPoint(block := scf.IfOp(check.operands[0]).then_block):
        if negated:
            condition = Instruction(ew.logical_not, [condition], {}).create(condition.type)
        block.append(check)
        check.operands[0] = condition
        scf.YieldOp([])
