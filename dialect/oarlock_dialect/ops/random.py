"""Ops for random numbers. A bit generator's state is an array, so most draws are ordinary arithmetic on it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from mlir.dialects import arith

from oarlock_dialect.lanes import Lanes, align, instruction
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


class OnWords(Elementwise):
    """Its operands and its result have one integer dtype."""

    def __init__(
        self, lower: Callable[..., Lanes], dtype: np.dtype, first_format: int = 4, costly: bool = False
    ) -> None:
        super().__init__(name := lower.__name__.lstrip("_"), lower, None, name)
        self.dtype, self.first_format, self.costly = dtype, first_format, costly

    def loop(self, *operands: Operand) -> tuple[np.dtype, ...]:
        require(all(x.dtype == self.dtype for x in operands), f"the operands must be {self.dtype}")
        return (self.dtype,) * (len(operands) + 1)


def _multiply_high(a: Lanes, b: Lanes) -> Lanes:
    """The upper half of the 128-bit product of two uint64s."""
    a, b = align(a, b)
    if a.width == 1:
        return Lanes(arith.MulUIExtendedOp(a.value, b.value).high, UINT64)
    # Vectors multiply only 32-bit halves, and LLVM would take the lanes out one by one.
    (a_low, a_high), (b_low, b_high) = ((x & 0xFFFFFFFF, x >> 32) for x in (a, b))
    middle = a_high * b_low + (a_low * b_low >> 32)
    return a_high * b_high + (middle >> 32) + (a_low * b_high + (middle & 0xFFFFFFFF) >> 32)


def _leading_zeros(x: Lanes) -> Lanes:
    """How many of a uint64's bits are above its highest 1."""
    return instruction("math.ctlz", x)


def _temper(x: Lanes) -> Lanes:
    """What a Mersenne Twister gives for a uint32 of its key."""
    x ^= x >> 11
    x ^= x << 7 & 0x9D2C5680
    x ^= x << 15 & 0xEFC60000
    return x ^ x >> 18


multiply_high = register(OnWords(_multiply_high, UINT64))
leading_zeros = register(OnWords(_leading_zeros, UINT64))
temper = register(OnWords(_temper, UINT32))


class OnState(Op):
    """Reads and writes its first operand. One that is read-only, strided or out of range raises `ValueError`."""

    effect, updates_first, first_format = Effect.WRITES, True, 4

    def raises(self, *operands: Array | Number, **attributes: str | int) -> Errors:
        return (ValueError,)


class TwisterWord(OnState):
    """A Mersenne Twister's next uint32. Its key starts at word `key`, which is 0 or 1, and the other is its position."""

    name = "twister_word"
    operands = ("state",)
    attributes = {"key": int}

    def infer(self, state: Array, key: int) -> Array:
        require(state == STATES["MT19937"] and key in (0, 1), "it needs a Mersenne Twister's state")
        return Array((), UINT32)


twister_word = register(TwisterWord())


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
