"""Wide ints beside floats and NumPy's values. The Python here is compiled, like a user's."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.frontend.integers import arithmetic, exact, rounding
from oarlock.frontend.model import values as v
from oarlock.frontend.model.bounds import ONE_WORD
from oarlock.frontend.model.table import primitive
from oarlock.frontend.objects.operands import is_numpy
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops.python_numbers import item


def beside_others(t: Tracer, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """An operator that has a wide operand, and does not give what `arithmetic` computes."""
    kinds = [v.python_type(x) for x in args]
    if function in arithmetic.TESTS and float in kinds:
        return t.call(_compared, function, *args)
    if function is operator.pow and {*kinds} <= {int, bool}:
        return t.call(function, *exact.narrowed(t, args))
    return t.call(function, *(t.call(float, x) if type(x) is v.Wide else x for x in args))


def _compared(test: Callable[[Any, Any], bool], a: Any, b: Any) -> bool:
    """If the int rounds to the float, the way that it was rounded decides."""
    (x, x_excess), (y, y_excess) = rounded(a), rounded(b)
    return test(x, y) if x != y else test(x_excess, y_excess)


@primitive
def rounded(t: Tracer, number: Any) -> tuple[Any, Any]:
    """The nearest float, and 1, 0 or -1 for whether `number` is above, at or below it."""
    if v.python_type(number) is float:
        return number, 0
    nearest, excess = rounding.nearest_float(exact.Exact.of(t, number))
    first, second = (v.Number(t.emit(item, x), v.hints_of(number)) for x in (nearest, excess.signed))
    return first, second


def compares_with_integers(function: Callable[..., Any], args: tuple[Any, ...]) -> bool:
    is_test = function in arithmetic.TESTS and v.Wide in map(type, args)
    return is_test and any(is_numpy(x) and x.dtype.kind in "iu" for x in args)


def compared_with_integers(test: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """NumPy compares its integers with an int of any size. One that is out of their range compares as with 0."""
    number, array = (a, b) if is_wide(a) else (b, a)
    kind, limits = array.dtype.type, np.iinfo(array.dtype)
    fits = limits.min <= number <= limits.max
    scalar = kind(number if fits else 0)
    if is_wide(a):
        return test(scalar, b) & fits | (test(a, 0) and not fits)
    return test(a, scalar) & fits | (test(0, b) and not fits)


@primitive
def is_wide(t: Tracer, value: Any) -> bool:
    return type(value) is v.Wide or v.is_long_integer(value)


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
