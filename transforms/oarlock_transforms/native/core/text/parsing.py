"""The numbers that plain numerals spell. Any other text is left to the interpreter."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.lanes import Lanes, constant, select
from oarlock_dialect.ops import text
from oarlock_dialect.types import BOOL, FLOAT64, INT64, UINT8, UINT64
from oarlock_transforms.native.core.builder import Integer, Variable, for_, return_if, stack, when, while_
from oarlock_transforms.native.core.text.views import Functions, View

_MOST_DIGITS, _EXACT_POWERS, _EXPONENT_DIGITS = 18, 22, 4
_LONGEST, _DIGITS = 66, 36
_NAN_BITS = int(np.float64("nan").view(np.int64))


def define(functions: Functions) -> None:
    functions.define(text.to_int, _to_int)
    functions.define(text.to_float, _to_float)


class _Scanner:
    """Reads a short view. The function gives `otherwise` if a requirement fails."""

    def __init__(self, view: View, otherwise: int) -> None:
        self._rows, self._length, self._otherwise, self._at = view.rows, view.length, otherwise, Variable(0)
        self.require(view.length <= _LONGEST)
        self.spelt, self.count = stack(_LONGEST + _EXPONENT_DIGITS + 3, UINT8), Variable(0)
        """The digits so far."""
        self._skip_spaces()

    def require(self, condition: Lanes) -> None:
        return_if(~condition, self._otherwise)

    def _next(self) -> Lanes:
        code = Variable(0)
        with when(self._at.get() < self._length):
            code.set(self._rows[self._at.get()].astype(INT64))
        return code.get()

    def advance(self, condition: Lanes) -> Lanes:
        self._at.set(self._at.get() + condition.astype(INT64))
        return condition

    def takes(self, first: str, second: str) -> Lanes:
        return self.advance((code := self._next()).eq(ord(first)) | code.eq(ord(second)))

    def _skip_spaces(self) -> None:
        with while_(lambda: self.takes(" ", "\n")):
            pass

    def takes_minus(self) -> Lanes:
        is_negative = self._next().eq(ord("-"))
        self.takes("-", "+")
        return is_negative

    def digit(self) -> Lanes:
        """The worth of the next character, which is too much for any base unless it is a digit or a letter."""
        number, letter = (code := self._next()) - ord("0"), (code | 0x20) - ord("a")
        return select(number.bitcast(UINT64) < 10, number, select(letter >= 0, letter + 10, _DIGITS))

    def digits(self, value: Variable) -> Lanes:
        """Add them to `value`, which may wrap around, and say how many there were."""
        before = self.count.get()
        with while_(lambda: self.advance((self._next() - ord("0")).bitcast(UINT64) < 10)):
            self.spelt[self.count.get()] = (code := self._rows[self._at.get() - 1])
            self.count.set(self.count.get() + 1)
            value.set(value.get() * 10 + code.astype(INT64) - ord("0"))
        return self.count.get() - before

    def end(self) -> None:
        self._skip_spaces()
        self.require(self._at.get().eq(self._length))


def _to_int(functions: Functions, view: View, base: Lanes) -> Integer:
    """A prefix such as `0x` has a letter that is no digit of its base."""
    scanner, value = _Scanner(view, text.NOT_PLAIN), Variable(0)
    scanner.require((base >= 2) & (base <= _DIGITS))
    is_negative = scanner.takes_minus()
    scanner.require(scanner.digit() < base)
    with while_(lambda: scanner.digit() < base):
        scanner.require(value.get().astype(FLOAT64) * base.astype(FLOAT64) < 2.0**61)
        value.set(value.get() * base + scanner.digit())
        scanner.advance(constant(True, BOOL))
    scanner.end()
    return select(is_negative, -value.get(), value.get())


def _to_float(functions: Functions, view: View) -> Integer:
    """If the digits and the power of ten are both exact floats, one operation rounds correctly."""
    scanner, value, exponent, bits = _Scanner(view, _NAN_BITS), Variable(0), Variable(0), Variable(0)
    is_negative, whole = scanner.takes_minus(), scanner.digits(value)
    with when(scanner.takes(".", ".")):
        scanner.digits(value)
    scanner.require((count := scanner.count.get()) > 0)
    with when(scanner.takes("e", "E")):
        is_small, length = scanner.takes_minus(), scanner.digits(exponent)
        scanner.require((length > 0) & (length < _EXPONENT_DIGITS))
        exponent.set(select(is_small, -exponent.get(), exponent.get()))
    scanner.end()
    power = exponent.get() - (count - whole)
    with when(is_exact := (count <= _MOST_DIGITS) & (value.get() <= 2**53) & (abs(power) <= _EXACT_POWERS)):
        powers = functions.unit.literal(np.array([float(10**k) for k in range(_EXACT_POWERS + 1)]))
        digits, scale = value.get().astype(FLOAT64), powers[abs(power)]
        bits.set(select(power < 0, digits / scale, digits * scale).bitcast(INT64))
    with when(~is_exact):
        # The C library gets no decimal point, which would depend on the locale.
        suffix, rest = scanner.spelt + count, Variable(abs(power))
        suffix[0], suffix[1], suffix[_EXPONENT_DIGITS + 2] = (
            ord("e"),
            select(power < 0, ord("-"), ord("+")),
            0,
        )
        with for_(0, _EXPONENT_DIGITS) as place:
            suffix[_EXPONENT_DIGITS + 1 - place] = rest.get() % 10 + ord("0")
            rest.set(rest.get() // 10)
        bits.set(functions.unit.call("strtod", scanner.spelt.address, 0, returns=FLOAT64).bitcast(INT64))
    return bits.get() | is_negative.astype(INT64) << 63
