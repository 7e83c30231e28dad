"""Turns pairs of samples into ratios, and decides what to measure again and what has become slower.

A ratio is the working tree's time over the base's, so above 1 is a loss.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from statistics import geometric_mean, median

from comparison.subjects import SET_UP, SUBJECTS, group_of
from harness.timing import readable

BASE, TREE = "base", "tree"

Pair = dict[str, dict[str, float]]
"""One sample from each side."""

LIMIT = 1.05
DOUBTFUL_GROUP, DOUBTFUL_ROW = 1.025, 1.1


class Measurements:
    def __init__(self) -> None:
        self.failures: dict[str, tuple[str, str]] = {}
        """The side on which a subject failed, and why."""
        self._ratios: dict[str, list[float]] = defaultdict(list)
        self._seconds: dict[tuple[str, str], list[float]] = defaultdict(list)

    def add(self, pairs: list[Pair]) -> None:
        """The samples of one pair of processes. They count once, as they share those processes' biases."""
        for row in pairs[0][BASE]:
            self._ratios[row].append(median(pair[TREE][row] / pair[BASE][row] for pair in pairs))
            for side in (BASE, TREE):
                self._seconds[row, side] += [pair[side][row] for pair in pairs]

    def ratio(self, row: str) -> float:
        return median(self._ratios[row])

    def groups(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for row in (*SUBJECTS, SET_UP):
            if row in self._ratios and row not in self.failures:
                groups[group_of(row)].append(row)
        return groups

    def means(self) -> dict[str, float]:
        return {group: geometric_mean(map(self.ratio, rows)) for group, rows in self.groups().items()}

    def doubtful(self) -> list[str]:
        """The subjects to measure again: all of a group that is near the limit or past it, and outliers.

        Outliers on both sides are taken, since repeating only the slow ones would flatter the mean.
        """
        means = self.means()

        def is_doubtful(name: str) -> bool:
            mean = max(means[group_of(name)], means[group_of(SET_UP)] if SUBJECTS[name].is_cold else 0)
            return mean > DOUBTFUL_GROUP or not 1 / DOUBTFUL_ROW <= self.ratio(name) <= DOUBTFUL_ROW

        return [row for rows in self.groups().values() for row in rows if row != SET_UP and is_doubtful(row)]

    def problems(self) -> list[str]:
        """What fails the comparison. A subject that only the base cannot run does not: it may be new."""
        means = self.means()
        return [
            *(f"{name} failed: {reason}" for name, (side, reason) in self.failures.items() if side == TREE),
            *(f"{group} is {mean - 1:.1%} slower" for group, mean in means.items() if mean > LIMIT),
            *([] if means else ["nothing was compared"]),
        ]

    def table(self) -> Iterator[str]:
        yield f"{'':44}{'Base':>9}{'Tree':>9}{'Ratio':>8}  Range over pairs of processes"
        groups = self.groups()
        for rows in groups.values():
            for row in rows:
                base, tree = (readable(median(self._seconds[row, side])) for side in (BASE, TREE))
                ratios = self._ratios[row]
                spread = f"{min(ratios):.2f} to {max(ratios):.2f} in {len(ratios)}"
                yield f"{row:44}{base:>9}{tree:>9}{self.ratio(row):8.3f}  {spread}"
        yield "\nGeometric means of the tree's time over the base's"
        for group, mean in self.means().items():
            yield f"{group:62}{mean:8.3f}{'  SLOWER' * (mean > LIMIT)}"
        for name, (side, reason) in self.failures.items():
            if side == BASE:
                yield f"Not compared, as it fails at the base: {name}: {reason.splitlines()[0]}"
