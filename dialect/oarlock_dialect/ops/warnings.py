"""The op that issues a warning in a library's place."""

from __future__ import annotations

from oarlock_dialect.schema import Effect, Op, register, require
from oarlock_dialect.types import PY_BOOL, Number

CATEGORIES = (
    "builtins.DeprecationWarning",
    "builtins.RuntimeWarning",
    "scipy.linalg.LinAlgWarning",
    "scipy.stats._axis_nan_policy.SmallSampleWarning",
)
"""A library's is a kind of `RuntimeWarning`, which stands for it while its module has not been imported."""


class Warn(Op):
    """Warns from the op's line, with `value` for the `{}` in `message`.

    The result says whether a filter has made it an error. The interpreter then keeps that under `slot`, as for `probe`.
    """

    name = "warn"
    operands = ("value",)
    attributes = {"category": str, "message": str, "slot": int}
    effect = Effect.WRITES
    first_format = 4

    def infer(self, value: Number, category: str, message: str, slot: int) -> Number:
        require(isinstance(value, Number), "the operand must be a Python number")
        require(category in CATEGORIES, "there is no such category")
        return PY_BOOL


warn = register(Warn())
