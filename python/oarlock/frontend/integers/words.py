"""Unsigned 64-bit words with Python's operators. What is known while tracing is computed, and emits no op."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import python_numbers, random
from oarlock_dialect.schema import Op
from oarlock_dialect.types import INT64, UINT64, type_of

BITS = 64
ONES = 2**BITS - 1


def _commuting(op: Op, fold: Callable[[int, int], int], neutral: int, absorbing: int | None = None) -> Any:
    def apply(self: Word, other: Word | int) -> Word:
        other = self.like(other)
        for a, b in ((self, other), (other, self)):
            if a.known == neutral or (b.known is not None and b.known == absorbing):
                return b
        return self.apply(op, fold, other)

    return apply


def _shifting(op: Op, fold: Callable[[int, int], int]) -> Any:
    def apply(self: Word, count: Word | int) -> Word:
        count = self.like(count)
        if self.known == 0 or count.known == 0:
            return self
        return self.like(0) if (count.known or 0) >= BITS else self.apply(op, fold, count)

    return apply


class Word:
    """Arithmetic wraps, a shift by 64 places or more gives 0, and a test gives 0 or 1."""

    def __init__(self, t: Tracer, held: int | ir.Value) -> None:
        self.t = t
        self.known = held & ONES if isinstance(held, int) else None
        self._held = held

    @staticmethod
    def of(t: Tracer, value: ir.Value) -> Word:
        """The bits of an integer or a bool, be it Python's or NumPy's."""
        if not hasattr(type_of(value), "ref"):  # A Python number would have to fit.
            value = t.emit(ew.cast, value, dtype=INT64)
        return Word(t, value if type_of(value).dtype == UINT64 else t.emit(ew.cast, value, dtype=UINT64))

    @property
    def unsigned(self) -> ir.Value:
        return self._held if self.known is None else self.t.ssa(np.uint64(self.known))

    @property
    def signed(self) -> ir.Value:
        return self.t.emit(ew.cast, self.unsigned, dtype=INT64)

    def like(self, other: Word | int) -> Word:
        return other if isinstance(other, Word) else Word(self.t, other)

    def apply(self, op: Op, fold: Callable[..., int], *others: Word | int) -> Word:
        operands = [self, *map(self.like, others)]
        if all(x.known is not None for x in operands):
            return self.like(int(fold(*(x.known for x in operands))))
        return Word.of(self.t, self.t.emit(op, *(x.unsigned for x in operands)))

    __add__ = _commuting(ew.add, operator.add, 0)
    __mul__ = _commuting(ew.multiply, operator.mul, 1, 0)
    __and__ = _commuting(ew.bitwise_and, operator.and_, ONES, 0)
    __or__ = _commuting(ew.bitwise_or, operator.or_, 0, ONES)
    __xor__ = _commuting(ew.bitwise_xor, operator.xor, 0)
    __lshift__ = _shifting(ew.left_shift, operator.lshift)
    __rshift__ = _shifting(ew.right_shift, operator.rshift)

    def __sub__(self, other: Word | int) -> Word:
        return self if self.like(other).known == 0 else self.apply(ew.subtract, operator.sub, other)

    def __neg__(self) -> Word:
        return self.like(0) - self

    def __lt__(self, other: Word | int) -> Word:
        is_never = self.like(other).known == 0 or other is self
        return self.like(0) if is_never else self.apply(ew.less, operator.lt, other)

    def differs(self, other: Word | int) -> Word:
        return self.like(0) if other is self else self.apply(ew.not_equal, operator.ne, other)

    def times_high(self, other: Word) -> Word:
        if {self.known, other.known} & {0, 1}:
            return self.like(0)
        return self.apply(random.multiply_high, lambda a, b: a * b >> BITS, other)

    def spread_sign(self) -> Word:
        """All ones if the top bit is set, and otherwise 0."""
        return -(self >> BITS - 1)

    def select(self, if_true: Word, if_false: Word) -> Word:
        if self.known is not None or if_true is if_false:
            return if_true if self.known else if_false
        return self.apply(ew.where, int, if_true, if_false)

    def overflow_if_set(self) -> None:
        """Raise `OverflowError` in the program if this test holds."""
        if self.known != 0:
            self.t.emit(python_numbers.item, (self << BITS - 1).unsigned)
