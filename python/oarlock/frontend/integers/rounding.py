"""The float that is nearest to an integer of a few words."""

from __future__ import annotations

import numpy as np
from mlir import ir

from oarlock.frontend.integers.arithmetic import magnitude_words
from oarlock.frontend.integers.exact import Exact
from oarlock.frontend.integers.words import BITS, Word
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import random
from oarlock_dialect.types import FLOAT64

_DROPPED = BITS - 53
_HALF = 2 ** (_DROPPED - 1)


def nearest_float(a: Exact) -> tuple[ir.Value, Word]:
    """A float64 scalar, and 1, 0 or -1 for whether the int is above, at or below it."""
    t, (top, *upper) = a.t, magnitude_words(a)
    below = rest = top.like(0)
    unit = t.ssa(np.float64(2.0 ** (1 - BITS)))
    lower = [below, below, top, *upper]
    for place, word in enumerate(upper, 1):
        is_set = word.differs(0)
        top, below = is_set.select(word, top), is_set.select(lower[place + 1], below)
        rest = is_set.select(lower[place], rest)
        unit = t.emit(ew.where, is_set.unsigned, t.ssa(np.float64(2.0 ** (BITS * place + 1 - BITS))), unit)
    zeros = (top | 1).apply(random.leading_zeros, lambda x: BITS - x.bit_length())
    # The bits below the first 64 only break ties, so one of them can stand for all.
    digits = top << zeros | below >> zeros.like(BITS) - zeros | (below << zeros | rest).differs(0)
    dropped = digits & 2 * _HALF - 1
    is_rounded_up = dropped.like(_HALF) < dropped + (digits >> _DROPPED & 1)
    excess = is_rounded_up.select(dropped.like(-1), dropped.differs(0))

    def as_float(word: Word) -> ir.Value:
        return t.emit(ew.cast, word.unsigned, dtype=FLOAT64)

    size = as_float(digits if upper else top)
    if upper:
        scale = t.emit(ew.multiply, as_float(zeros.like(2 ** (BITS - 1)) >> zeros), unit)
        size = t.emit(ew.multiply, size, scale)
    if (sign := a.sign).known == 0:
        return size, excess
    return t.emit(ew.where, sign.unsigned, t.emit(ew.negative, size), size), (excess ^ sign) - sign
