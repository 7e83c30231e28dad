"""Wide ints beside floats and NumPy's values. The Python here is compiled, like a user's."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.frontend.integers import arithmetic, exact
from oarlock.frontend.model import values as v
from oarlock.frontend.model.bounds import ONE_WORD
from oarlock.frontend.model.table import primitive
from oarlock.frontend.state.tracer import Tracer

_MASK = 2**64 - 1


def beside_others(t: Tracer, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """An operator that has a wide operand, and does not give what `arithmetic` computes."""
    kinds = [v.python_type(x) for x in args]
    if function in arithmetic.TESTS and float in kinds:
        return t.call(_compared, function, *args)
    if function is operator.pow and {*kinds} <= {int, bool}:
        return t.call(function, *exact.narrowed(t, args))
    return t.call(function, *(t.call(float, x) if type(x) is v.Wide else x for x in args))


def _compared(test: Callable[[Any, Any], bool], a: Any, b: Any) -> bool:
    """If the int rounds to the float, the float is whole, and they compare as ints."""
    if float(a) != float(b):
        return test(float(a), float(b))
    return test(_whole(a), _whole(b))


def _whole(number: Any) -> int:
    if isinstance(number, int):
        return number
    fraction, exponent = math.frexp(number)
    digits = widened(int(fraction * 2.0**53))
    return digits << exponent - 53 if exponent > 53 else digits >> 53 - exponent


@primitive
def is_wide(t: Tracer, value: Any) -> bool:
    return type(value) is v.Wide


@primitive
def widened(t: Tracer, number: Any) -> Any:
    """The same int, with which arithmetic cannot overflow 64 bits."""
    return exact.Exact.of(t, number).as_wide(v.hints_of(number)) if isinstance(number, v.Number) else number


@primitive
def as_word(t: Tracer, number: Any) -> v.Wide:
    """As `widened`, for an int that must be in `range(2**64)`."""
    return exact.Exact.of(t, number).checked(ONE_WORD).assuming(ONE_WORD).as_wide(v.hints_of(number))


@primitive
def magnitude_words(t: Tracer, number: Any) -> tuple[v.Array, ...]:
    """The uint64 words of `abs(number)`, lowest first."""
    words = arithmetic.magnitude_words(exact.Exact.of(t, number))
    return tuple(v.Array(word.unsigned, v.hints_of(number)) for word in words)


@primitive
def fits_word(t: Tracer, number: Any) -> bool:
    """Whether it is known to be in `range(2**64)`."""
    return ONE_WORD.holds(exact.Exact.of(t, number).bounds)


def as_float(number: int) -> float:
    """Correctly rounded: the bits below the first 64 only break ties, so one of them can stand for all."""
    if fits_word(number) or 0 <= number <= _MASK:
        return float(np.uint64(number & _MASK))
    size = abs(number)
    dropped = max(size.bit_length() - 64, 0) & 127
    kept = size >> dropped & _MASK
    rounded = math.ldexp(float(np.uint64(kept | (kept << dropped != size))), dropped)
    return -rounded if number < 0 else rounded
