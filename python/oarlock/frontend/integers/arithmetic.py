"""Python's operators on integers of a few words. Words that nothing reads are left to `remove-dead-code`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.frontend.integers.exact import Exact, any_set
from oarlock.frontend.integers.words import BITS, Word
from oarlock.frontend.model.bounds import ONE_WORD, SIGNED_WORD, WIDEST, Bounds
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import wide_integers
from oarlock_dialect.ops.python_numbers import PYTHON_OPERATORS, item
from oarlock_dialect.schema import Unsupported

_LONGEST_SHIFT = 2 * BITS
"""A count that may be larger has a result of unknown size."""


def _room(bounds: Bounds, *operands: Exact) -> int:
    """How many words to compute, for `Exact.fitted`."""
    if WIDEST.holds(bounds) and all(x.lost.known == 0 for x in operands):
        return bounds.words
    return bounds.joined(WIDEST).words


def _sum(a: Sequence[Word], b: Sequence[Word]) -> list[Word]:
    words, carry = [], a[0].like(0)
    for x, y in zip(a, b, strict=True):
        words.append(total := (partial := x + y) + carry)
        if len(words) < len(a):
            carry = (partial < x if x.known != 0 else x) | (total < partial)
    return words


def _difference(a: Sequence[Word], b: Sequence[Word]) -> list[Word]:
    words, borrow = [], a[0].like(0)
    for x, y in zip(a, b, strict=True):
        words.append((partial := x - y) - borrow)
        if len(words) < len(a):
            borrow = (x < y) | (partial < borrow)
    return words


def add(a: Exact, b: Exact) -> Exact:
    count = _room(bounds := Bounds.at_corners(operator.add, a.bounds, b.bounds), a, b)
    return Exact.fitted(bounds, _sum(a.extended(count), b.extended(count)), a, b)


def subtract(a: Exact, b: Exact) -> Exact:
    count = _room(bounds := Bounds.at_corners(operator.sub, a.bounds, b.bounds), a, b)
    return Exact.fitted(bounds, _difference(a.extended(count), b.extended(count)), a, b)


def multiply(a: Exact, b: Exact) -> Exact:
    """The words are multiplied as unsigned. A negative factor then counts for too much, by a power of two."""
    count = _room(bounds := Bounds.at_corners(operator.mul, a.bounds, b.bounds), a, b)

    def placed(words: Sequence[Word], place: int) -> list[Word]:
        zero = a.lost.like(0)
        return ([zero] * place + [*words] + [zero] * count)[:count]

    total = placed([], 0)
    for place, x in enumerate(a.words[:count]):
        total = _sum(total, placed([x * y for y in b.words[: count - place]], place))
        total = _sum(total, placed([x.times_high(y) for y in b.words[: count - place - 1]], place + 1))
    for factor, words in ((a, b.extended(count)), (b, a.words)):
        if factor.bounds.is_signed and (missing := count - len(factor.words)) > 0:
            sign = factor.sign
            total = _difference(total, placed([x & sign for x in words[:missing]], len(factor.words)))
    return Exact.fitted(bounds, total, a, b)


def _bitwise(function: Callable[[Any, Any], Any], a: Exact, b: Exact) -> Exact:
    count = _room(bounds := a.bounds.of_or(b.bounds), a, b)
    return Exact.fitted(bounds, [*map(function, a.extended(count), b.extended(count))], a, b)


def and_(a: Exact, b: Exact) -> Exact:
    if (bounds := a.bounds.of_and(b.bounds)).is_signed:
        both = _bitwise(operator.and_, a, b)
        # What one operand has lost does not matter, if the other has no bits up there.
        masks = (x.lost | x.sign & 1 for x in (a, b)) if both.lost.known != 0 else [both.lost] * 2
        return Exact(both.bounds, both.words, both.lost & operator.and_(*masks))
    return Exact.fitted(bounds, [*map(operator.and_, a.extended(bounds.words), b.extended(bounds.words))])


def _moved(words: Sequence[Word], count: Word) -> list[Word]:
    """Shift left. Each word of the result takes bits from whichever lower words `count` brings to it."""
    return [
        any_set([x << count, *(_spilled(y, count, k - j, True) for j, y in enumerate(words[:k]))])
        for k, x in enumerate(words)
    ]


def _spilled(word: Word, count: Word, distance: int, is_left: bool) -> Word:
    """The bits that a shift takes from `word` to the word that is `distance` away."""
    if word.known == 0:
        return word
    beyond, short = count - BITS * distance, count.like(BITS * distance) - count
    return word << beyond | word >> short if is_left else word >> beyond | word << short


def _count(count: Exact) -> tuple[Word, Bounds]:
    count = count.checked(SIGNED_WORD)
    if count.bounds.is_signed:  # The op for ordinary ints raises Python's error.
        t, number = count.t, count.t.emit(item, count.words[0].signed)
        t.emit(PYTHON_OPERATORS[operator.rshift], number, number)
    return count.words[0], count.bounds.without_negatives()


def shift_left(a: Exact, count: Exact) -> Exact:
    places, limits = _count(count)
    if limits.most <= _LONGEST_SHIFT:
        bounds = Bounds.at_corners(operator.lshift, a.bounds, limits)
        return Exact.fitted(bounds, _moved(a.extended(_room(bounds, a)), places), a)
    kept = Exact.fitted(WIDEST, _moved(a.extended(WIDEST.words), places))
    restored = Exact.fitted(WIDEST, _moved_right(kept, places))
    return Exact(WIDEST, kept.words, a.lost | differs(restored, a.assuming(a.bounds)))


def _moved_right(a: Exact, count: Word) -> list[Word]:
    sign = a.sign
    words = [x ^ sign for x in a.words]
    return [
        any_set([x >> count, *(_spilled(y, count, j + 1, False) for j, y in enumerate(words[k + 1 :]))])
        ^ sign
        for k, x in enumerate(words)
    ]


def shift_right(a: Exact, count: Exact) -> Exact:
    places, limits = _count(count)
    bounds = Bounds.at_corners(operator.rshift, a.bounds, limits)
    return Exact.fitted(bounds, _moved_right(a.whole(), places))


def _in_common(a: Exact, b: Exact) -> tuple[tuple[Word, ...], tuple[Word, ...], bool]:
    both = a.bounds.joined(b.bounds)
    return a.whole().extended(both.words), b.whole().extended(both.words), both.is_signed


def differs(a: Exact, b: Exact) -> Word:
    first, second, _ = _in_common(a, b)
    return any_set([x ^ y for x, y in zip(first, second, strict=True)]).differs(0)


def is_less(a: Exact, b: Exact) -> Word:
    first, second, is_signed = _in_common(a, b)
    if a.bounds.most < b.bounds.least or a.bounds.least >= b.bounds.most:
        return a.lost.like(int(a.bounds.most < b.bounds.least))
    less = a.lost.like(0)
    for place, (x, y) in enumerate(zip(first, second, strict=True)):
        flip = 2 ** (BITS - 1) * (is_signed and place == len(first) - 1)
        below = x ^ flip < y ^ flip
        less = below if less.known == 0 else x.differs(y).select(below, less)
    return less


def _negated_if(sign: Word, a: Exact, bounds: Bounds) -> Exact:
    """`sign` is all ones or 0."""
    words = a.extended(count := _room(bounds))
    return Exact.fitted(bounds, _difference([x ^ sign for x in words], [sign] * count))


def magnitude(a: Exact) -> Exact:
    a = a.whole()
    return _negated_if(a.sign, a, Bounds(0, max(a.bounds.most, -a.bounds.least))) if a.bounds.is_signed else a


def _is_power_of_two(number: int | None) -> bool:
    return number is not None and number > 0 and number.bit_count() == 1


def _divisor(b: Exact) -> Word:
    if not ONE_WORD.holds(Bounds(0, abs(b.known or 0))):
        raise Unsupported(
            "in compiled code, a divisor of more than 64 bits must be a power of two",
            "do the arithmetic that needs it outside the compiled function",
        )
    return magnitude(b).checked(ONE_WORD).words[0]


def _require_nonzero(function: Any, size: Word) -> None:
    if not size.known:  # The op for ordinary ints raises Python's error.
        t = size.t
        t.emit(PYTHON_OPERATORS[function], t.ssa(0), t.emit(item, size.signed))


def magnitude_words(a: Exact) -> tuple[Word, ...]:
    sign, words = a.sign, a.whole().words
    return tuple(_difference([x ^ sign for x in words], [sign] * len(words)))


def _step(rest: Word, word: Word, size: Word, is_quotient: bool) -> Word:
    """One step of long division."""

    def fold(high: int, low: int, divisor: int) -> int:
        return divmod(high << BITS | low, divisor or 1)[not is_quotient]

    if rest.known == 0:
        return word.apply(ew.floor_divide if is_quotient else ew.remainder, lambda x, y: fold(0, x, y), size)
    op = wide_integers.wide_quotient if is_quotient else wide_integers.wide_remainder
    return rest.apply(op, fold, word, size)


def remainder(a: Exact, b: Exact) -> Exact:
    if _is_power_of_two(b.known):
        return and_(a, Exact.constant(a.t, b.bounds.most - 1))
    _require_nonzero(operator.mod, size := _divisor(b))
    *lower, rest = magnitude_words(a)
    for word in reversed(lower):
        rest = _step(rest, word, size, False)
    rest = rest if lower else _step(size.like(0), rest, size, False)
    if (is_opposite := a.sign ^ b.sign).known != 0:
        rest = (is_opposite & rest).select(size - rest, rest)
    return _negated_if(b.sign, Exact.fitted(ONE_WORD, [rest]), b.bounds.of_remainder())


def floor_divide(a: Exact, b: Exact) -> Exact:
    if _is_power_of_two(b.known):
        return shift_right(a, Exact.constant(a.t, b.bounds.bits - 1))
    _require_nonzero(operator.floordiv, size := _divisor(b))
    rest, digits = size.like(0), list[Word]()
    for word in reversed(magnitude_words(a)):
        digits.insert(0, _step(rest, word, size, True))
        rest = word - digits[0] * size
    divisors = [x for x in (*b.bounds, -1, 1) if x and b.bounds.holds(Bounds(x, x))] or [1]
    quotients = [x // y for x in a.bounds for y in divisors]
    count = _room(bounds := Bounds(min(quotients), max(quotients)))
    # A negative quotient is one further from zero, unless the division is exact.
    is_opposite, zeros = a.sign ^ b.sign, [size.like(0)] * count
    is_exact = is_opposite & 1 & (rest.differs(0) ^ 1)
    flipped = [x ^ is_opposite for x in (digits + zeros)[:count]]
    return Exact.fitted(bounds, _sum(flipped, [is_exact, *zeros[1:]]))


def power(a: Exact, exponent: Exact) -> Exact:
    """The exponent must be known, and positive."""
    assert exponent.known
    result = a
    for digit in bin(exponent.known)[3:]:
        result = multiply(result, result)
        result = multiply(result, a) if digit == "1" else result
    return result


OPERATIONS: dict[Any, Callable[..., Exact]] = {
    operator.add: add,
    operator.sub: subtract,
    operator.mul: multiply,
    operator.floordiv: floor_divide,
    operator.mod: remainder,
    operator.pow: power,
    operator.lshift: shift_left,
    operator.rshift: shift_right,
    operator.and_: and_,
    operator.or_: lambda a, b: _bitwise(operator.or_, a, b),
    operator.xor: lambda a, b: _bitwise(operator.xor, a, b),
    operator.neg: lambda a: subtract(Exact.constant(a.t, 0), a),
    operator.invert: lambda a: _bitwise(operator.xor, a, Exact.constant(a.t, -1)),
    operator.pos: lambda a: a,
    operator.abs: magnitude,
}
TESTS: dict[Any, Callable[[Exact, Exact], Word]] = {
    operator.ne: differs,
    operator.eq: lambda a, b: differs(a, b) ^ 1,
    operator.lt: is_less,
    operator.gt: lambda a, b: is_less(b, a),
    operator.ge: lambda a, b: is_less(a, b) ^ 1,
    operator.le: lambda a, b: is_less(b, a) ^ 1,
}
