"""The PCG bit generators. Their state steps by `state * factor + increment`, on 128 bits.

Such a number is a pair of uint64s, with the low half first.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from oarlock.frontend.library.primitives import apply
from oarlock.frontend.library.random.bit_generators import Wide
from oarlock.frontend.library.random.state import compiled_in
from oarlock.frontend.model.table import stands_in

Pair = tuple[Any, Any]

_BLOCK, _FEWEST_BLOCKS = 128, 8


def _halves(number: int) -> Pair:
    return np.uint64(number % 2**64), np.uint64(number // 2**64 % 2**64)


def _sum(a: Pair, b: Pair) -> Pair:
    low = a[0] + b[0]
    return low, a[1] + b[1] + (low < b[0])


def _product(a: Pair, b: Pair) -> Pair:
    return a[0] * b[0], apply("multiply_high", a[0], b[0]) + a[0] * b[1] + a[1] * b[0]


@functools.cache
def _leaps(factor: int) -> np.ndarray:
    """Column `k` has the halves of `a` and `b`, where `k` steps take the state to `a * state + b * increment`."""
    powers = [pow(factor, steps, 2**128) for steps in range(_BLOCK + 1)]
    return np.array([(*_halves(power), *_halves(sum(powers[:k]))) for k, power in enumerate(powers)]).T.copy()


@stands_in("numpy.random.PCG64")
class PCG64(Wide):
    """The state is in words 2 and 3, and the increment in 4 and 5."""

    NAME, HALF = "PCG64", 0
    FACTOR = 0x2360ED051FC65DA44385DF649FCCF645
    LEAD = 1
    """How many steps the state has taken when it gives its first output."""

    def begin(self, sequence: Any) -> None:
        seed = sequence.generate_state(4, np.uint64)
        self.words = np.zeros(6, np.uint64)
        self.words[4], self.words[5] = increment = seed[3] << 1 | 1, seed[2] << 1 | seed[3] >> 63
        start = _sum((seed[1], seed[0]), increment)
        self.take_back(_sum(_product(start, _halves(PCG64.FACTOR)), increment))

    def output(self, low: Any, high: Any) -> Any:
        folded, turn = low ^ high, high >> 58
        return folded >> turn | folded << (-turn & 63)

    def next_uint64(self) -> Any:
        before = self.mark()
        after = _sum(_product(before, _halves(self.FACTOR)), (self.words[4], self.words[5]))
        self.take_back(after)
        return self.output(*(after if self.LEAD else before))

    def fill_start(self, target: Any, convert: Any) -> int:
        if (blocks := len(target) // _BLOCK) < _FEWEST_BLOCKS:
            return 0
        target[: blocks * _BLOCK].reshape(blocks, _BLOCK)[...] = convert(self._blocks(blocks))
        return blocks * _BLOCK

    def _blocks(self, count: int) -> Any:
        """Only the first state of each row waits for the one before. The rest go to all lanes and threads."""
        leaps = compiled_in(_leaps, self.FACTOR)
        addends = np.array(_product((leaps[2], leaps[3]), (self.words[4], self.words[5])))
        starts, state = np.empty((2, count, 1), np.uint64), self.mark()
        for row in range(count):
            starts[0, row, 0], starts[1, row, 0] = state
            state = _sum(_product(state, (leaps[0, -1], leaps[1, -1])), (addends[0, -1], addends[1, -1]))
        self.take_back(state)
        steps = slice(self.LEAD, self.LEAD + _BLOCK)
        scaled = _product((starts[0], starts[1]), (leaps[0, steps], leaps[1, steps]))
        return self.output(*_sum(scaled, (addends[0, steps], addends[1, steps])))

    def mark(self) -> Pair:
        return self.words[2], self.words[3]

    def take_back(self, mark: Pair) -> None:
        self.words[2], self.words[3] = mark


@stands_in("numpy.random.PCG64DXSM")
class PCG64DXSM(PCG64):
    NAME, FACTOR, LEAD = "PCG64DXSM", 0xDA942042E4DD58B5, 0

    def output(self, low: Any, high: Any) -> Any:
        high = (high ^ high >> 32) * np.uint64(self.FACTOR)
        return (high ^ high >> 48) * (low | 1)
