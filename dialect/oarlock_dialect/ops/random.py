"""Ops for random numbers. A bit generator's state is an array, so most draws are ordinary arithmetic on it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from mlir.dialects import arith

from oarlock_dialect.lanes import Lanes, align
from oarlock_dialect.ops.arrays import require_tensors
from oarlock_dialect.ops.elementwise import Elementwise, Operand
from oarlock_dialect.schema import Effect, Errors, Op, register, require
from oarlock_dialect.types import PY_INT, UINT64, Array, Number

UINT32 = np.dtype(np.uint32)
TWISTER_WORDS = 624

STATES = {
    "MT19937": Array((TWISTER_WORDS + 1,), UINT32, ref=True),
    "PCG64": Array((6,), UINT64, ref=True),
    "PCG64DXSM": Array((6,), UINT64, ref=True),
    "Philox": Array((12,), UINT64, ref=True),
    "SFC64": Array((5,), UINT64, ref=True),
}
"""The state of each of NumPy's bit generators. `docs/format.md` says what each word is."""


class Distribution(NamedTuple):
    """The C types of NumPy's function `random_<name>`, as the characters of dtypes."""

    parameters: str
    result: str


DISTRIBUTIONS = {
    name: Distribution(*types.split(">"))
    for types, names in {
        ">d": "standard_cauchy standard_exponential standard_normal",
        ">f": "standard_exponential_f standard_normal_f",
        "f>f": "standard_gamma_f",
        "d>d": "chisquare pareto power rayleigh standard_gamma standard_t weibull",
        "dd>d": "beta f gamma gumbel laplace logistic noncentral_chisquare vonmises wald",
        "ddd>d": "noncentral_f triangular",
        "d>l": "geometric logseries poisson zipf",
        "dd>l": "negative_binomial",
        "dl>l": "binomial",
        "lll>l": "hypergeometric",
    }.items()
    for name in names.split()
}


class _MultiplyHigh(Elementwise):
    """The upper half of the 128-bit product of two uint64s."""

    costly, first_format = False, 4

    def loop(self, *operands: Operand) -> tuple[np.dtype, ...]:
        require(all(x.dtype == UINT64 for x in operands), "the operands must be uint64")
        return UINT64, UINT64, UINT64


def _multiply_high(a: Lanes, b: Lanes) -> Lanes:
    a, b = align(a, b)
    if a.width == 1:
        return Lanes(arith.MulUIExtendedOp(a.value, b.value).high, UINT64)
    # Vectors multiply only 32-bit halves, and LLVM would take the lanes out one by one.
    (a_low, a_high), (b_low, b_high) = ((x & 0xFFFFFFFF, x >> 32) for x in (a, b))
    middle = a_high * b_low + (a_low * b_low >> 32)
    return a_high * b_high + (middle >> 32) + (a_low * b_high + (middle & 0xFFFFFFFF) >> 32)


multiply_high = register(_MultiplyHigh("multiply_high", _multiply_high, None, "multiply_high"))


class OnState(Op):
    """Reads and writes its first operand. One that is read-only, strided or out of range raises `ValueError`."""

    effect, updates_first, first_format = Effect.WRITES, True, 4

    def raises(self, *operands: Array | Number, **attributes: str) -> Errors:
        return (ValueError,)


class Twist(OnState):
    """Replaces the 624 words of a Mersenne Twister with the next 624."""

    name = "twist"
    operands = ("key",)
    has_result = False

    def infer(self, key: Array) -> None:
        require(key == Array((TWISTER_WORDS,), UINT32, ref=True), "the key must be a reference to 624 uint32")


twist = register(Twist())


class Draw(OnState):
    """`count` values from NumPy's C function for `distribution`. A parameter is a scalar, or has a value for each."""

    name = "draw"
    operands = ("state", "count", "*parameter")
    attributes = {"generator": str, "distribution": str}

    def infer(self, state: Array, count: Number, *given: Array, generator: str, distribution: str) -> Array:
        require(STATES.get(generator) == state and count == PY_INT, "it needs a generator's state and an int")
        require(distribution in DISTRIBUTIONS, f"there is no distribution `{distribution}`")
        if given:
            require_tensors(*given)
        parameters, result = DISTRIBUTIONS[distribution]
        fits = [x.dtype for x in given] == [*map(np.dtype, parameters)] and all(x.rank < 2 for x in given)
        require(fits, f"these are not the parameters of `{distribution}`")
        return Array((None,), np.dtype(result))


draw = register(Draw())


class Drawing(Op):
    """From one whose `active` is 1 to the matching 0, no other thread or signal handler uses the call's generators."""

    name = "drawing"
    attributes = {"active": int}
    effect, has_result, first_format = Effect.WRITES, False, 4

    def infer(self, active: int) -> None:
        require(active in (0, 1), "`active` must be 0 or 1")


drawing = register(Drawing())


class Entropy(Op):
    """128 unpredictable bits from the operating system."""

    name = "entropy"
    effect, first_format = Effect.WRITES, 4

    def infer(self) -> Array:
        return Array((4,), UINT32)


entropy = register(Entropy())
