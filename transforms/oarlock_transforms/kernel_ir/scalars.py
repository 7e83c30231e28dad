"""The machine code for one arithmetic node. The host and every kernel emitter share it."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

from oarlock_dialect import lanes
from oarlock_dialect.lanes import Lanes
from oarlock_dialect.ops import arrays, lowered
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.python_numbers import Failure
from oarlock_transforms.kernel_ir.nodes import Node


def compute(node: Node, operands: Sequence[Lanes]) -> Lanes:
    if node.op is arrays.constant:
        return lanes.constant(node.detail, node.dtype)
    if node.op is ew.cast:
        return operands[0].astype(node.dtype)
    if node.op is lowered.polynomial:
        terms = []
        for factors, coefficient in node.detail:
            scale = [lanes.constant(coefficient)] if coefficient != 1 or not factors else []
            terms.append(functools.reduce(operator.mul, [operands[k] for k in factors] + scale))
        return functools.reduce(operator.add, terms)
    lower = node.op.test if isinstance(node.op, Failure) else node.op.emit
    return lower(*lanes.align(*operands))
