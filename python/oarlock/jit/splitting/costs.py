"""Estimates, in nanoseconds, of what a program saves and what it costs to enter.

They depend on the program alone and on no clock, so the same calls run the same code, and round alike, every time.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from mlir import ir

from oarlock.runtime.signatures import Signature
from oarlock_dialect import types
from oarlock_dialect.builder import definition
from oarlock_dialect.ops import arrays, effects, views
from oarlock_dialect.regions import walk

PYTHON_NUMBER, NUMPY_SCALAR, VIEW, ARRAY = 20, 50, 100, 450
"""What the interpreter takes for an op with such a result, at least."""
ENTRY, GUARD, INPUT, CHANGE = 200, 12, 30, 60
LEAST_SAVING = 800
"""A piece that saves less is not worth compiling."""
CLEAR_LOSS = 1500
ROUND_TRIP = 1200
"""Leaving a loop's piece and entering it again."""

_FREE = (arrays.constant, effects.new, effects.read, effects.poll, views.relax)


@dataclass(frozen=True)
class Work:
    once: float
    """The interpreter's time for one pass over each op."""
    loops: int

    @property
    def in_all(self) -> float:
        return math.inf if self.loops else self.once

    @property
    def per_iteration(self) -> float:
        """For a program that is one loop."""
        return math.inf if self.loops > 1 else self.once


def work_in(module: ir.Module) -> Work:
    operations = list(walk(module.operation))
    loops = sum(operation.name in ("scf.for", "scf.while") for operation in operations)
    return Work(sum(map(_interpreters_time, operations)), loops)


def _interpreters_time(operation: ir.Operation) -> float:
    if operation.name == "func.call":
        return math.inf  # Only a large helper is a function of its own.
    if (op := definition(operation)) is None or op in _FREE:
        return 0
    shown = [types.type_of(x) for x in (*operation.results, *operation.operands)]
    if shown and isinstance(shown[0], types.Array) and shown[0].ref and operation.results:
        return VIEW if shown[0].shape else NUMPY_SCALAR
    if not any(isinstance(x, types.Array) for x in shown) or op is arrays.dim:
        return PYTHON_NUMBER
    return ARRAY if any(isinstance(x, types.Array) and x.shape for x in shown) else NUMPY_SCALAR


def entry_cost(signature: Signature) -> float:
    return (
        ENTRY
        + GUARD * len(signature.guards)
        + INPUT * len(signature.inputs)
        + CHANGE * len(signature.changes)
    )


def is_clear_loss(module: ir.Module, signature: Signature) -> bool:
    """For a whole function, which the user has asked to have compiled."""
    cost = entry_cost(signature)
    return cost > CLEAR_LOSS and cost > CLEAR_LOSS + 2 * work_in(module).in_all
