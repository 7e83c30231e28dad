"""The kept results of the programs, as ratios."""

from dataclasses import dataclass
from statistics import geometric_mean

from harness import results
from harness.engines import PEERS, TITLES
from programs import Case

FAMILIES = ("loops", "fused", "dense", "calls")
"""The families of the headline figure."""


@dataclass
class Row:
    case: Case
    figures: dict
    """Each engine's figures. An engine that cannot express the program has none."""

    def get(self, engine, figure="seconds"):
        return (self.figures.get(engine) or {}).get(figure)

    @property
    def fastest_peer(self):
        return min((peer for peer in PEERS if self.get(peer)), key=self.get, default=None)

    def over(self, engine):
        """How many times as fast as `engine` Oarlock is."""
        return self.get(engine) / self.get("oarlock") if self.get(engine) and self.get("oarlock") else None

    @property
    def ratio(self):
        return self.over(self.fastest_peer)


def rows_of(cases):
    kept = {engine: results.read(results.file_of(engine)) for engine in TITLES}
    return [Row(case, {engine: kept[engine].get(case.name) for engine in kept}) for case in cases]


def summary(rows, *families):
    """The geometric mean and the least of these families' ratios, or `None` if there are none."""
    ratios = [row.ratio for row in rows if row.case.family in families and row.ratio]
    return (geometric_mean(ratios), min(ratios)) if ratios else None
