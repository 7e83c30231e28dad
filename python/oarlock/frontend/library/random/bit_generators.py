"""NumPy's bit generators.

Each gives one value by `next_uint32`, `next_uint64` or `next_double`, and many by `uint32s`, `uint64s` or `doubles`. If it
`can_take_back` the next 64 bits, `take_back` returns it to what `mark` gave before those were drawn.
`mark_half` and `take_back_half` do the same for 32 bits.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.common import is_array
from oarlock.frontend.library.primitives import apply
from oarlock.frontend.library.random.sampling import standard
from oarlock.frontend.library.random.seeding import SeedSequence
from oarlock.frontend.library.random.state import drawing, state_in
from oarlock.frontend.library.random.twister import Twister
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import stands_in
from oarlock.runtime import generators
from oarlock_dialect.ops.random import TWISTER_WORDS

_PHILOX_FACTORS = np.uint64(0xD2E7470EE14C6C93), np.uint64(0xCA5A826395121157)
_PHILOX_STEPS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBB67AE8584CAA73B)


class BitGenerator:
    NAME: str
    words: Any

    def __init__(self, seed: Any = None) -> None:
        self.sequence = seed if isinstance(seed, np.random.SeedSequence) else SeedSequence(seed)
        self.begin(self.sequence)

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        return {
            "words": state_in(found, generators.words_of),
            "sequence": found.result_of(generators.sequence_of),
        }

    def begin(self, sequence: Any) -> None:
        raise NotImplementedError

    @property
    def seed_seq(self) -> Any:
        return self.sequence

    def random_raw(self: Any, size: Any = None) -> Any:
        is_narrow = self.NAME == "MT19937"
        draw_one, draw_many = (
            (self.next_uint32, self.uint32s) if is_narrow else (self.next_uint64, self.uint64s)
        )
        drawn = standard(draw_one, draw_many, size)
        return int(drawn) if size is None else drawn.astype(np.uint64)

    def spawn(self, n_children: Any) -> list[Any]:
        if (sequence := self.seed_seq) is None:
            raise TypeError("The underlying SeedSequence does not implement spawning.")
        return [type(self)(child) for child in sequence.spawn(n_children)]


@stands_in("numpy.random.MT19937")
class MT19937(Twister, BitGenerator):
    """Once `reseeded[0]` is set, its `sequence` no longer counts."""

    NAME = "MT19937"

    @staticmethod
    def __parts__(found: v.Unread) -> dict[str, Any]:
        return {**BitGenerator.__parts__(found), "reseeded": found.result_of(generators.reseeded_of)}

    @property
    def seed_seq(self) -> Any:
        return None if self.reseeded[0] else self.sequence

    def begin(self, sequence: Any) -> None:
        self.reseeded = np.zeros(1, bool)
        self.words = sequence.generate_state(TWISTER_WORDS + 1)
        self.words[0], self.words[self.POSITION] = 0x80000000, TWISTER_WORDS - 1


def blank_twister() -> MT19937:
    """One that has no `SeedSequence`, and is yet to be seeded."""
    made = object.__new__(MT19937)
    made.words, made.sequence = np.zeros(TWISTER_WORDS + 1, np.uint32), None  # type: ignore[assignment]
    made.reseeded = np.ones(1, bool)
    return made


def as_double(word: Any) -> Any:
    """Processors convert a signed scalar sooner than an unsigned one, and the reverse holds for AVX2's vectors."""
    return (word >> 11 if is_array(word) else np.int64(word >> 11)) * 2.0**-53


class Wide(BitGenerator):
    """It makes 64 bits at a time. The word at `HALF` has an unused upper half, and in its lowest bit whether it does."""

    HALF: int

    def next_uint64(self) -> Any:
        raise NotImplementedError

    def next_uint32(self) -> Any:
        half = self.words[self.HALF]
        if np.uint32(half):
            self.words[self.HALF] = half >> 32 << 32
            return np.uint32(half >> 32)
        word = self.next_uint64()
        self.words[self.HALF] = word >> 32 << 32 | 1
        return np.uint32(word)

    def next_double(self) -> float:
        return float(as_double(self.next_uint64()))

    def fill(self, target: Any, convert: Any) -> None:
        """Draw 64 bits for each element of a vector."""
        drawing(True)
        for k in range(self.fill_start(target, convert), len(target)):
            target[k] = convert(self.next_uint64())
        drawing(False)

    def fill_start(self, target: Any, convert: Any) -> int:
        """Fill as many of the first elements as there is a quicker way for, and give their number."""
        return 0

    def uint32s(self, count: int) -> Any:
        drawing(True)
        half = self.words[self.HALF]
        kept = int(count > 0 and np.uint32(half) != 0)
        drawn = np.empty(1 + (count - kept + 1) // 2, np.uint64)
        drawn[0] = half
        self.fill(drawn[1:], np.uint64)
        if count > 0:
            self.words[self.HALF] = drawn[-1] >> 32 << 32 | np.uint64((count - kept) % 2)
        drawing(False)
        return drawn.view(np.uint32)[2 - kept : 2 - kept + count]

    def uint64s(self, count: int) -> Any:
        self.fill(drawn := np.empty(count, np.uint64), np.uint64)
        return drawn

    def doubles(self, count: int) -> Any:
        self.fill(drawn := np.empty(count), as_double)
        return drawn

    def can_take_back(self) -> bool:
        return True

    def mark_half(self: Any) -> tuple[Any, Any]:
        return self.words[self.HALF], self.mark()

    def take_back_half(self: Any, marks: tuple[Any, Any]) -> None:
        self.words[self.HALF] = marks[0]
        if not np.uint32(marks[0]):
            self.take_back(marks[1])


@stands_in("numpy.random.SFC64")
class SFC64(Wide):
    NAME, HALF = "SFC64", 4

    def begin(self, sequence: Any) -> None:
        self.words = sequence.generate_state(5, np.uint64)
        self.words[3], self.words[self.HALF] = 1, 0
        for _ in range(12):
            self.next_uint64()

    def next_uint64(self) -> Any:
        a, b, c, counter = self.mark()
        word = a + b + counter
        self.take_back((b ^ b >> 11, c + (c << 3), (c << 24 | c >> 40) + word, counter + 1))
        return word

    def mark(self) -> tuple[Any, ...]:
        return self.words[0], self.words[1], self.words[2], self.words[3]

    def take_back(self, mark: tuple[Any, ...]) -> None:
        self.words[0], self.words[1], self.words[2], self.words[3] = mark


@stands_in("numpy.random.Philox")
class Philox(Wide):
    """Word 0 counts the used ones of words 1 to 4. The key is in 6 and 7, and the counter in 8 to 11."""

    NAME, HALF = "Philox", 5

    def begin(self, sequence: Any) -> None:
        self.words = np.zeros(12, np.uint64)
        self.words[0], self.words[6:8] = 4, sequence.generate_state(2, np.uint64)

    def next_uint64(self) -> Any:
        if self.words[0] >= 4:
            self._refill()
        self.words[0] += 1
        return self.words[int(self.words[0])]

    def _refill(self) -> None:
        words = self.words
        for k in range(8, 12):
            words[k] += 1
            if words[k]:
                break
        first_key, second_key, a, b, c, d = words[6], words[7], words[8], words[9], words[10], words[11]
        for _ in range(10):
            a, b, c, d = (
                apply("multiply_high", c, _PHILOX_FACTORS[1]) ^ b ^ first_key,
                c * _PHILOX_FACTORS[1],
                apply("multiply_high", a, _PHILOX_FACTORS[0]) ^ d ^ second_key,
                a * _PHILOX_FACTORS[0],
            )
            first_key, second_key = first_key + _PHILOX_STEPS[0], second_key + _PHILOX_STEPS[1]
        words[0], words[1], words[2], words[3], words[4] = 0, a, b, c, d

    def mark(self) -> None:
        return None

    def take_back(self, mark: None) -> None:
        self.words[0] -= 1
