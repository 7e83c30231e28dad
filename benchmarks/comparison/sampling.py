"""Takes samples of the two versions in pairs, so close together that a drifting machine slows both alike."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Iterable
from pathlib import Path

from comparison.subjects import Subject
from comparison.verdict import BASE, TREE, Measurements, Pair
from comparison.worker import Failure, Worker

WARM_PAIRS = 4


class Sampler:
    """`folder` has each version installed under the name of its side."""

    def __init__(self, folder: Path, measurements: Measurements) -> None:
        self._folder, self._measurements = folder, measurements
        self._workers: dict[str, Worker] = {}

    def run_round(self, subjects: Iterable[Subject], number: int) -> None:
        """Measure in new processes, since where a process's code and data lie can bias all its samples."""
        try:
            for position, subject in enumerate(subjects):
                try:
                    pairs = self._measure(subject, number + position)
                except Failure as failure:
                    self._measurements.failures[subject.name] = failure.side, str(failure)
                    self._stop()
                else:
                    self._measurements.add(pairs)
        finally:
            self._stop()

    def _measure(self, subject: Subject, parity: int) -> list[Pair]:
        """The sides alternate in going first."""
        orders = itertools.islice(itertools.cycle([(BASE, TREE), (TREE, BASE)]), parity % 2, None)
        if not subject.is_cold:
            if not self._workers:
                self._start(self._folder / "caches")
            self._prepare(subject, next(orders))
            return [self._pair(next(orders)) for _ in range(WARM_PAIRS)]
        self._stop()
        with tempfile.TemporaryDirectory(dir=self._folder) as empty:
            self._start(Path(empty))
            self._prepare(subject, next(orders))
            pair = self._pair(next(orders))
            self._stop()
        return [pair]

    def _prepare(self, subject: Subject, order: tuple[str, str]) -> None:
        for side in order:
            self._workers[side].prepare(subject.name)
        for side in (TREE, BASE):  # Where both fail, it is the tree's failure that counts.
            self._workers[side].answer()

    def _pair(self, order: tuple[str, str]) -> Pair:
        return {side: self._workers[side].sample() for side in order}

    def _start(self, caches: Path) -> None:
        self._workers = {side: Worker(side, self._folder / side, caches / side) for side in (TREE, BASE)}

    def _stop(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()
