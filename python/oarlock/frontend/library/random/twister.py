"""The Mersenne Twister, which NumPy and the standard library lay out in different orders."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.library.primitives import apply
from oarlock.frontend.library.random.state import drawing, twister_word
from oarlock_dialect.ops.random import TWISTER_WORDS


def _double(first: Any, second: Any) -> Any:
    return (np.int32(first >> 5) * 2.0**26 + np.int32(second >> 6)) * 2.0**-53


class Twister:
    """`words` has the key from `KEY` on, and at `POSITION` the number of its words that have been used."""

    KEY, POSITION = 0, TWISTER_WORDS
    words: Any

    def next_uint32(self) -> Any:
        return twister_word(self.words, self.KEY)

    def next_uint64(self) -> Any:
        return np.uint64(self.next_uint32()) << 32 | self.next_uint32()

    def next_double(self) -> float:
        return float(_double(self.next_uint32(), self.next_uint32()))

    def uint32s(self, count: int) -> Any:
        drawn, filled = np.empty(count, np.uint32), 0
        drawing(True)
        while filled < count:
            self.next_uint32()  # It renews the key, if that is spent.
            position = int(self.words[self.POSITION]) - 1
            taken = min(TWISTER_WORDS - position, count - filled)
            drawn[filled : filled + taken] = self.words[self.KEY + position : self.KEY + position + taken]
            self.words[self.POSITION], filled = position + taken, filled + taken
        drawing(False)
        return apply("temper", drawn)

    def uint64s(self, count: int) -> Any:
        pairs = self.uint32s(2 * count).reshape(count, 2)
        return np.uint64(pairs[:, 0]) << 32 | pairs[:, 1]

    def doubles(self, count: int) -> Any:
        pairs = self.uint32s(2 * count).reshape(count, 2)
        return _double(pairs[:, 0], pairs[:, 1])

    def can_take_back(self) -> Any:
        """Not if the key is renewed between the two halves."""
        return self.words[self.POSITION] != TWISTER_WORDS - 1

    def mark(self) -> None:
        return None

    mark_half = mark

    def take_back(self, mark: None) -> None:
        self.words[self.POSITION] -= 2

    def take_back_half(self, mark: None) -> None:
        self.words[self.POSITION] -= 1

    def seed_by_word(self, seed: Any) -> None:
        word = np.uint32(seed)
        for k in range(TWISTER_WORDS):
            self.words[self.KEY + k] = word
            word = (word ^ word >> 30) * 1812433253 + np.uint32(k + 1)
        self.words[self.POSITION] = TWISTER_WORDS

    def seed_by_words(self, words: Any) -> None:
        """`words` is a list or a vector, and is not empty."""
        self.seed_by_word(19650218)
        key, at = self.words[self.KEY : self.KEY + TWISTER_WORDS], 1
        mixed = max(TWISTER_WORDS, len(words))
        for k in range(mixed + TWISTER_WORDS - 1):
            before = key[at - 1] ^ key[at - 1] >> 30
            if k < mixed:
                key[at] = (
                    (key[at] ^ before * 1664525)
                    + np.uint32(words[k % len(words)])
                    + np.uint32(k % len(words))
                )
            else:
                key[at] = (key[at] ^ before * 1566083941) - np.uint32(at)
            at += 1
            if at == TWISTER_WORDS:
                key[0], at = key[-1], 1
        key[0] = 0x80000000
