"""How much work a trace has done, and may still do."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from mlir import ir

from oarlock.frontend.limits import MANY_ITERATIONS, MANY_OPS, MANY_STEPS, MAX_STEPS, TooLarge
from oarlock.runtime.signatures import Guard
from oarlock_dialect.builder import definition
from oarlock_dialect.ops import arrays, elementwise
from oarlock_dialect.types import type_of

SCALAR_WEIGHT = 0.25
STEPS_PER_LOOK = 64
"""Reading the clock at every step would slow tracing."""


@dataclass
class Ration:
    """What one program may take, where the interpreter can run whatever is refused."""

    steps: int
    """For all its traces, which count this down, but for those that `spare` pays for."""
    ops: int
    vet: Callable[[Guard], None]
    """Raises `Unsupported` for a guard that would only lead to one more program."""
    deadline: float = math.inf
    """By the thread's CPU clock. It is for the few programs whose steps take far longer than most."""
    statements: set[Any] = field(default_factory=set)
    """Those that were traced, and not ruled out by constants."""
    spare: int = 0
    """Further steps, for the traces that learn something and are repeated. Each widening of a shape takes one."""

    def refund(self, steps: int) -> None:
        """The trace that uses `spare` up is refunded whole. Giving up halfway through the next would waste them all."""
        if self.spare > 0:
            self.steps, self.spare = self.steps + steps, self.spare - steps


def weight_of(operation: ir.Operation) -> float:
    """In a ration's ops. A constant, or arithmetic on NumPy's scalars, needs neither a check nor a kernel."""
    op = definition(operation)
    is_plain = isinstance(op, elementwise.Elementwise) or op in (elementwise.cast, arrays.constant)
    return SCALAR_WEIGHT if is_plain and not type_of(operation.result).shape else 1


def too_large(can_interpret: bool) -> TooLarge:
    size = "would take too long to compile" if can_interpret else f"has more than {MAX_STEPS} steps"
    return TooLarge(
        f"the program {size} once its calls are inlined and its loops unrolled",
        "replace recursion, or a loop over a long Python list, by a loop over a range or an array",
    )


class Budget:
    def __init__(self, limit: int | None = None) -> None:
        self.steps = self.ops = 0
        self._limit = MAX_STEPS if limit is None else limit
        self._optional_iterations = 0
        self._ops_before_unrolling = 0
        self.statements: set[Any] = set()
        self._deadline = math.inf
        self.can_interpret = False
        """Whether what is refused is left to the interpreter, so that it is better to refuse than to take long."""

    def leave_rest_to_interpreter(self, steps: int, deadline: float = math.inf) -> None:
        self.can_interpret, self._limit, self._deadline = True, min(self._limit, steps), deadline

    def spend(self, steps: int = 1, ops: int = 0) -> None:
        self.steps += steps
        self.ops += ops
        if self.steps > self._limit or (
            self.steps % STEPS_PER_LOOK == 0 and time.thread_time() > self._deadline
        ):
            raise too_large(self.can_interpret)

    def spend_on_statement(self, node: Any) -> None:
        self.statements.add(node)
        self.spend()

    def spend_on_op(self) -> None:
        self.spend(1, 1)

    def refund(self, steps: int, ops: int) -> None:
        """For work that is thrown away, and will be done again in another way."""
        self.spend(-steps, -ops)

    def count_optional_iteration(self) -> None:
        """Note an iteration that need not have been unrolled."""
        if not self._optional_iterations:
            self._ops_before_unrolling = self.ops
        self._optional_iterations += 1

    def is_unrolling_costly(self, open_branches: int) -> bool:
        ops = self.ops - self._ops_before_unrolling
        is_large = ops > MANY_OPS or self.steps > MANY_STEPS or open_branches > MANY_ITERATIONS
        return self._optional_iterations > MANY_ITERATIONS and is_large
