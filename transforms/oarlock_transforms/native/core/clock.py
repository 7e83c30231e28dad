"""The time, as native code reads it."""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes
from oarlock_transforms.native.core.builder import Unit, stack


def now(unit: Unit) -> Lanes:
    """In nanoseconds."""
    time = stack(2)
    unit.call("clock_gettime", 0, time.address)  # The one clock with the same number on every system.
    return time[0] * 1_000_000_000 + time[1]
