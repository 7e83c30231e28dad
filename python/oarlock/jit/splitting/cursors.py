"""Where a `for` loop has got to, while the interpreter and a piece take turns at running it."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from oarlock.jit.splitting.sequences import Described, item_at, length_of

FIRST_STRIDE, STRIDE_SECONDS = 1, 0.02
"""Under a progress bar, a piece runs strides of iterations that grow until they take about that long."""


class Cursor:
    """The interpreter's loop takes one item. The piece then runs the iterations from `start` up to `stop`."""

    __slots__ = ("_bar", "_began", "_next", "_stride", "_tally", "sequence", "start", "stop")

    def __init__(self, described: Described, tally: Callable[[int], None]) -> None:
        """`tally` is told the number of iterations in each of the piece's runs."""
        self.sequence, self._bar, self._tally = described.sequence, described.bar, tally
        self.start = self.stop = self._next = 0
        self._stride, self._began = FIRST_STRIDE, 0.0

    def items(self, is_native: Callable[[], bool]) -> Iterable[Any]:
        return (
            self._counted() if self._bar is not None else itertools.chain.from_iterable(self._runs(is_native))
        )

    def moved_to(self, position: int) -> None:
        """The piece has begun the iteration at `position`, and no later one."""
        self._next = position + 1
        if self._next < self.stop:
            self._tally(self._next - self.start)
        elif self._bar is not None and time.perf_counter() - self._began < STRIDE_SECONDS:
            self._stride *= 2

    def _runs(self, is_native: Callable[[], bool]) -> Iterator[Iterable[Any]]:
        sequence = self.sequence
        while self._next < (length := length_of(sequence)):
            if not is_native() and sequence[0] == "range":
                yield range(item_at(sequence, self._next), item_at(sequence, length), sequence[2])
                return
            self.start, self.stop, self._next = self._next, length, self._next + 1
            yield (item_at(sequence, self.start),)

    def _counted(self) -> Iterator[Any]:
        try:
            while self._next < (length := length_of(self.sequence)):
                self.start, self.stop = self._next, min(length, self._next + self._stride)
                self._next, self._began = self.start + 1, time.perf_counter()
                yield item_at(self.sequence, self.start)
                self._bar.update(self._next - self.start)
                self.start = self._next
        finally:
            self._bar.n += max(self._next - 1 - self.start, 0)  # The iterations before a `break`.
            self._bar.close()
