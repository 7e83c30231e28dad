"""What is known of the size of an int while tracing."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import NamedTuple


class Bounds(NamedTuple):
    least: int
    most: int

    @staticmethod
    def of_words(count: int, is_signed: bool) -> Bounds:
        half = 2 ** (64 * count - 1)
        return Bounds(-half, half - 1) if is_signed else Bounds(0, 2 * half - 1)

    @staticmethod
    def at_corners(function: Callable[..., int], *operands: Bounds) -> Bounds:
        """For a function that only rises or only falls with each operand, while the others stay the same."""
        results = [function(*corner) for corner in itertools.product(*operands)]
        return Bounds(min(results), max(results))

    @property
    def is_signed(self) -> bool:
        return self.least < 0

    @property
    def bits(self) -> int:
        """How many there are below the sign."""
        return max(self.most, ~self.least).bit_length()

    @property
    def words(self) -> int:
        return max(1, -(-(self.bits + self.is_signed) // 64))

    def holds(self, other: Bounds) -> bool:
        return self.least <= other.least and other.most <= self.most

    def joined(self, other: Bounds) -> Bounds:
        return Bounds(min(self.least, other.least), max(self.most, other.most))

    def without_negatives(self) -> Bounds:
        return Bounds(max(self.least, 0), max(self.most, 0))

    def of_and(self, other: Bounds) -> Bounds:
        limits = [x.most for x in (self, other) if not x.is_signed]
        return Bounds(0, min(limits)) if limits else self.of_or(other)

    def of_or(self, other: Bounds) -> Bounds:
        """They hold for `^` too."""
        both = self.joined(other)
        return Bounds(-(2**both.bits) * both.is_signed, 2**both.bits - 1)

    def of_remainder(self) -> Bounds:
        """For any number modulo this one."""
        return Bounds(min(self.least + 1, 0), max(self.most - 1, 0))


ONE_WORD, SIGNED_WORD = Bounds.of_words(1, False), Bounds.of_words(1, True)
WIDEST = Bounds.of_words(3, True)
"""It holds any sum of a few products of two words."""


def is_long_modulus(number: int) -> bool:
    """Whether it is a power of two, or a mask, beyond one word."""
    return ONE_WORD.most < number <= WIDEST.most and 1 in (number.bit_count(), (number + 1).bit_count())
