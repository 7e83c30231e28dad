"""Computes both sides of a small branch on scalars, and selects.

LLVM does that itself, but not past a check. A branch on the data that is left then costs a wrong guess on every few turns.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from mlir import ir

from oarlock_dialect.builder import decode, definition
from oarlock_dialect.ops import arrays
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.python_numbers import PythonArithmetic
from oarlock_dialect.regions import blocks, operations, producer
from oarlock_dialect.types import Number, type_of
from oarlock_transforms.fusion.host import Host
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Node
from oarlock_transforms.lowering.carrying import Settled

MOST_OPS = 3
"""On each side."""


def _is_cheap(step: ir.Operation) -> bool:
    if not isinstance(op := definition(step), PythonArithmetic):
        return False
    if op.function not in (operator.floordiv, operator.mod):
        return not op.computed_by.costly
    divisor = producer(step.operands[1])
    is_constant = divisor is not None and definition(divisor) is arrays.constant
    return is_constant and type_of(step.result).dtype.kind == "i"


def is_worth_selecting(branch: ir.Operation) -> bool:
    sides = [
        [x for x in operations(block)[:-1] if definition(x) is not arrays.constant]
        for block in blocks(branch)
    ]
    return (
        bool(branch.results)
        and all(isinstance(type_of(result), Number) for result in branch.results)
        and all(len(side) <= MOST_OPS and all(map(_is_cheap, side)) for side in sides)
        and any(decode(step).raises() for side in sides for step in side)
    )


def selected(
    host: Host, branch: ir.Operation, condition: Node, *sides: Callable[[], Sequence[Settled]]
) -> list[Node]:
    zeros, results = [nodes.constant(0, type_of(result).dtype) for result in branch.results], []
    for is_taken, side in zip((condition, nodes.negate(condition)), sides, strict=True):
        host.only_if = is_taken
        results.append([x if isinstance(x, Node) else zero for x, zero in zip(side(), zeros, strict=True)])
    host.only_if = None
    return [nodes.apply(ew.where, condition, *pair) for pair in zip(*results, strict=True)]
