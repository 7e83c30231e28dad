"""How much work a trace has done, and may still do."""

from __future__ import annotations

from oarlock.frontend.limits import MANY_ITERATIONS, MANY_OPS, MANY_STEPS, MAX_STEPS, TooLarge


class Budget:
    def __init__(self, limit: int | None = None) -> None:
        self.steps = 0
        self._limit = MAX_STEPS if limit is None else limit
        self._optional_iterations = 0
        self._ops = 0
        """Those since the first optional iteration."""

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > self._limit:
            raise TooLarge(
                f"the program has more than {MAX_STEPS} steps once its calls are inlined and its loops unrolled",
                "replace recursion, or a loop over a long Python list, by a loop over a range or an array",
            )

    def spend_on_op(self) -> None:
        self.spend()
        self._ops += 1

    def count_optional_iteration(self) -> None:
        """Note an iteration that need not have been unrolled."""
        if not self._optional_iterations:
            self._ops = 0
        self._optional_iterations += 1

    def is_unrolling_costly(self, open_branches: int) -> bool:
        is_large = self._ops > MANY_OPS or self.steps > MANY_STEPS or open_branches > MANY_ITERATIONS
        return self._optional_iterations > MANY_ITERATIONS and is_large
