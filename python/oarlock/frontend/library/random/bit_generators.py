"""NumPy's bit generators.

Each gives one value by `next_uint32`, `next_uint64` or `next_double`, and many by `uint32s` or `doubles`. If it
`can_take_back` the next 64 bits, `take_back` returns it to what `mark` gave before those were drawn.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.random.sampling import repeated
from oarlock.frontend.library.random.seeding import SeedSequence
from oarlock.frontend.library.random.state import multiply_high, state_in
from oarlock.frontend.library.random.twister import Twister
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import stands_in
from oarlock.runtime import generators
from oarlock_dialect.ops.random import TWISTER_WORDS

_PCG_FACTOR = np.uint64(4865540595714422341), np.uint64(2549297995355413924)
_SHORT_FACTOR = np.uint64(0xDA942042E4DD58B5)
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

    def spawn(self, n_children: Any) -> list[Any]:
        if self.sequence is None:
            raise TypeError("The underlying SeedSequence does not implement spawning.")
        return [type(self)(child) for child in self.sequence.spawn(n_children)]


@stands_in("numpy.random.MT19937")
class MT19937(Twister, BitGenerator):
    NAME = "MT19937"

    def begin(self, sequence: Any) -> None:
        self.words = sequence.generate_state(TWISTER_WORDS + 1)
        self.words[0], self.words[self.POSITION] = 0x80000000, TWISTER_WORDS - 1


def blank_twister() -> MT19937:
    """One that has no `SeedSequence`, and is yet to be seeded."""
    made = object.__new__(MT19937)
    made.words, made.sequence = np.zeros(TWISTER_WORDS + 1, np.uint32), None  # type: ignore[assignment]
    return made


class _Wide(BitGenerator):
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
        return float(np.int64(self.next_uint64() >> 11)) * 2.0**-53

    def uint32s(self, count: int) -> Any:
        return repeated(self.next_uint32, count, np.uint32)

    def doubles(self, count: int) -> Any:
        return repeated(self.next_double, count, np.float64)

    def can_take_back(self) -> bool:
        return True


@stands_in("numpy.random.PCG64")
class PCG64(_Wide):
    """The 128-bit state is in words 2 and 3, and the increment in 4 and 5, each with its low half first."""

    NAME, HALF = "PCG64", 0

    def begin(self, sequence: Any) -> None:
        seed = sequence.generate_state(4, np.uint64)
        words = self.words = np.zeros(6, np.uint64)
        words[4], words[5] = seed[3] << 1 | 1, seed[2] << 1 | seed[3] >> 63
        self._set_sum(seed[1], seed[0])
        self._step(*_PCG_FACTOR)

    def _set_sum(self, low: Any, high: Any) -> tuple[Any, Any]:
        """Make the state that number plus the increment."""
        total = low + self.words[4]
        state = total, high + self.words[5] + (total < low)
        self.take_back(state)
        return state

    def _step(self, low_factor: Any, high_factor: Any) -> tuple[Any, Any]:
        low, high = self.mark()
        return self._set_sum(
            low * low_factor, multiply_high(low, low_factor) + low * high_factor + high * low_factor
        )

    def next_uint64(self) -> Any:
        low, high = self._step(*_PCG_FACTOR)
        folded, turn = low ^ high, high >> 58
        return folded >> turn | folded << (-turn & 63)

    def mark(self) -> tuple[Any, Any]:
        return self.words[2], self.words[3]

    def take_back(self, mark: tuple[Any, Any]) -> None:
        self.words[2], self.words[3] = mark


@stands_in("numpy.random.PCG64DXSM")
class PCG64DXSM(PCG64):
    NAME = "PCG64DXSM"

    def next_uint64(self) -> Any:
        low, high = self.mark()
        self._step(_SHORT_FACTOR, np.uint64(0))
        high = (high ^ high >> 32) * _SHORT_FACTOR
        return (high ^ high >> 48) * (low | 1)


@stands_in("numpy.random.SFC64")
class SFC64(_Wide):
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
class Philox(_Wide):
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
                multiply_high(c, _PHILOX_FACTORS[1]) ^ b ^ first_key,
                c * _PHILOX_FACTORS[1],
                multiply_high(a, _PHILOX_FACTORS[0]) ^ d ^ second_key,
                a * _PHILOX_FACTORS[0],
            )
            first_key, second_key = first_key + _PHILOX_STEPS[0], second_key + _PHILOX_STEPS[1]
        words[0], words[1], words[2], words[3], words[4] = 0, a, b, c, d

    def mark(self) -> None:
        return None

    def take_back(self, mark: None) -> None:
        self.words[0] -= 1
