"""Where a `for` loop has got to, while the interpreter and a piece take turns at running it."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from oarlock.jit.splitting.sequences import Described, has_list, item_at, length_of, windowed

STRIDE_SECONDS = 0.02
"""Under a progress bar, a piece runs strides of iterations that grow until they take about that long."""
LEAST_WINDOW = 64
"""A piece is given a window of a list, of twice the items that it got through the last time."""


class Cursor:
    """The interpreter's loop takes one item. The piece then runs the iterations from `start` up to `stop`."""

    __slots__ = (
        "_bar",
        "_began",
        "_has_list",
        "_next",
        "_stride",
        "_tally",
        "sequence",
        "start",
        "stop",
        "whole",
    )

    def __init__(self, described: Described, tally: Callable[[int], None]) -> None:
        """`tally` is told the number of iterations in each of the piece's runs."""
        self.whole, self._bar, self._tally = described.sequence, described.bar, tally
        self.sequence, self._has_list = self.whole, has_list(self.whole)
        self.start = self.stop = self._next = 0
        self._stride = 1 if self._bar is not None else LEAST_WINDOW if self._has_list else 2**63
        self._began = 0.0

    def items(self, is_native: Callable[[], bool]) -> Iterable[Any]:
        if self._bar is not None:
            return self._counted(is_native)
        return itertools.chain.from_iterable(self._runs(is_native))

    def moved_to(self, position: int) -> None:
        """The piece has begun the iteration at `position`, and no later one."""
        self._next = position + 1
        count = self._next - self.start
        if self._bar is None or self._next < self.stop:
            self._tally(count)
        if self._bar is None and self._has_list:
            self._stride = max(2 * count, LEAST_WINDOW)
        elif self._bar is not None and time.perf_counter() - self._began < STRIDE_SECONDS:
            self._stride = max(2 * count, 1 if self._has_list else self._stride)

    def _advance(self, length: int, is_native: bool) -> Any:
        self.start, self.stop = self._next, min(length, self._next + self._stride)
        self._next += 1
        if self._has_list and is_native:
            self.sequence = windowed(self.whole, self.start, self.stop)
        return item_at(self.whole, self.start)

    def _runs(self, is_native: Callable[[], bool]) -> Iterator[Iterable[Any]]:
        """Once the piece is given up, Python's own iterators take over where they can."""
        sequence = self.whole
        while self._next < (length := length_of(sequence)):
            if is_native() or sequence[0] in ("enumerate", "zip"):
                yield (self._advance(length, is_native()),)
            elif sequence[0] == "range":
                yield range(item_at(sequence, self._next), item_at(sequence, length), sequence[2])
                return
            else:
                yield itertools.islice(sequence[1], self._next, None)
                return

    def _counted(self, is_native: Callable[[], bool]) -> Iterator[Any]:
        try:
            while self._next < (length := length_of(self.whole)):
                self._began = time.perf_counter()
                yield self._advance(length, is_native())
                self._bar.update(self._next - self.start)
                self.start = self._next
        finally:
            self._bar.n += max(self._next - 1 - self.start, 0)  # The iterations before a `break`.
            self._bar.close()
