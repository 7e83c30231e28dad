"""Integers of a few words, and their conversions from and to traced values."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.integers.words import BITS, Word
from oarlock.frontend.model import values as v
from oarlock.frontend.model.bounds import ONE_WORD, SIGNED_WORD, WIDEST, Bounds
from oarlock.frontend.model.hints import Hints
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops.python_numbers import PYTHON_OPERATORS, item
from oarlock_dialect.schema import Unsupported


@dataclass(frozen=True)
class Exact:
    """An int in two's complement, lowest word first, with as many words as its `bounds` need.

    One that may outgrow `WIDEST` keeps its low words, which are all that a mask needs, and `lost` says whether it has.
    """

    bounds: Bounds
    words: tuple[Word, ...]
    lost: Word

    @staticmethod
    def constant(t: Tracer, number: int) -> Exact:
        bounds = Bounds(number, number)
        if not WIDEST.holds(bounds):
            raise Unsupported(
                f"an int in compiled code has at most {WIDEST.words * BITS} bits, and this constant needs more",
                "do the arithmetic that needs it outside the compiled function",
            )
        return Exact(bounds, tuple(Word(t, number >> BITS * k) for k in range(bounds.words)), Word(t, 0))

    @staticmethod
    def number(t: Tracer, value: ir.Value, bounds: Bounds = SIGNED_WORD) -> Exact:
        return Exact(bounds, (Word.of(t, value),), Word(t, 0))

    @staticmethod
    def of(t: Tracer, value: Any) -> Exact:
        """`value` is any traced `int` or `bool`."""
        if isinstance(value, v.Number):
            return Exact.number(t, value.value)
        if not isinstance(value, v.Wide):
            return Exact.constant(t, int(value))
        lost, *words = (
            Word.of(t, x.value) if isinstance(x, v.Runtime) else Word(t, int(x)) for x in value.parts
        )
        return Exact(value.key, tuple(words), lost)

    @staticmethod
    def fitted(bounds: Bounds, words: Sequence[Word], *sources: Exact) -> Exact:
        """The result of an operation on `sources`. If it may be too large, `words` must hold its sign too."""
        lost = any_set([words[0].like(0), *(x.lost for x in sources)])
        if WIDEST.holds(bounds) and lost.known == 0:
            return Exact(bounds, tuple(words[: bounds.words]), lost)
        kept = tuple(words[: WIDEST.words])
        sign = kept[-1].spread_sign()
        return Exact(WIDEST, kept, any_set([lost, *(x.differs(sign) for x in words[len(kept) :])]))

    @property
    def t(self) -> Tracer:
        return self.lost.t

    @property
    def known(self) -> int | None:
        return self.bounds.least if self.bounds.least == self.bounds.most else None

    @property
    def sign(self) -> Word:
        """The word that goes on for ever above the others."""
        return self.words[-1].spread_sign() if self.bounds.is_signed else self.lost.like(0)

    def extended(self, count: int) -> tuple[Word, ...]:
        missing = count - len(self.words)
        return self.words[:count] if missing <= 0 else self.words + (self.sign,) * missing

    def assuming(self, bounds: Bounds) -> Exact:
        return Exact(bounds, self.extended(bounds.words), self.lost.like(0))

    def whole(self) -> Exact:
        """For an operation that depends on all the bits."""
        self.lost.overflow_if_set()
        return self.assuming(self.bounds)

    def checked(self, word: Bounds) -> Exact:
        """Raise `OverflowError` unless it is within `word`, which is `ONE_WORD` or `SIGNED_WORD`."""
        if word.holds(self.bounds):
            return self
        expected = self.words[0].spread_sign() if word.is_signed else self.lost.like(0)
        upper = self.extended(max(2, len(self.words)))[1:]
        any_set([self.lost, *(x.differs(expected) for x in upper)]).overflow_if_set()
        return self.assuming(word)

    def traced(self, hints: Hints) -> Any:
        """The plainest value that can stand for it."""
        t, bounds = self.t, self.bounds
        known = [x.known.to_bytes(8, "little") for x in self.words if x.known is not None]
        if self.lost.known == 0 and len(known) == len(self.words):
            return int.from_bytes(b"".join(known), "little", signed=bounds.is_signed)
        if not SIGNED_WORD.holds(bounds):
            return self.as_wide(hints)
        number = t.emit(item, self.words[0].signed)
        if not bounds.is_signed:  # The mask changes nothing, but tells later operations the bounds.
            number = t.emit(PYTHON_OPERATORS[operator.and_], number, t.ssa(2 ** bounds.most.bit_length() - 1))
        return v.Number(number, hints)

    def as_wide(self, hints: Hints = frozenset()) -> v.Wide:
        *low, top = self.words
        words = [*(x.unsigned for x in low), top.signed if self.bounds.is_signed else top.unsigned]
        lost = self.lost.known != 0 and truth(self.lost, hints)
        return v.Wide(self.bounds, (lost, *(v.Array(x, hints) for x in words)))


def any_set(words: Sequence[Word]) -> Word:
    return functools.reduce(operator.or_, words)


def truth(test: Word, hints: Hints) -> Any:
    """A test as a Python `bool`."""
    if test.known is not None:
        return bool(test.known)
    return v.Number(test.t.emit(item, test.t.emit(ew.cast, test.unsigned, dtype=np.dtype(bool))), hints)


def narrowed(t: Tracer, value: Any) -> Any:
    """A wide int as an ordinary one, or `OverflowError`. Tuples and slices are looked into."""
    if isinstance(value, v.Wide):
        return Exact.of(t, value).checked(SIGNED_WORD).traced(v.hints_of(value))
    if type(value) in (tuple, slice) and v.Wide in map(type, v.contained(value)):
        return v.with_parts(value, [narrowed(t, part) for part in v.parts_of(value)])
    return value


def from_unsigned(word: v.Runtime) -> v.Wide:
    """The Python int that a uint64 scalar holds."""
    return v.Wide(ONE_WORD, (False, v.Array(word.value, word.hints, born=word.born)))


def from_parts(parts: tuple[Any, ...]) -> v.Wide:
    return v.Wide(Bounds.of_words(len(parts) - 1, parts[-1].dtype.kind == "i"), parts)


def as_scalar(t: Tracer, value: v.Wide, dtype: np.dtype) -> Any:
    """`dtype.type(value)`."""
    if dtype == np.uint64:
        return v.Array(Exact.of(t, value).checked(ONE_WORD).words[0].unsigned, v.hints_of(value))
    plain = narrowed(t, value) if dtype.kind in "iu" else t.call(bool if dtype.kind == "b" else float, value)
    return t.call(dtype.type, plain)
