"""The log of what the uncompilable statements of one call have seen, in order."""

import collections
import contextlib

LISTED, DESCRIBED = 300, 10
"""A hot loop has too many events to keep. Past these, only those whose number is a power of two are kept."""


class EventLog:
    def __init__(self, describe):
        self.describe, self.count, self.order, self.contents = describe, 0, [], {}
        self.visits = collections.Counter()
        """For the statements that act only on some visits."""

    def add(self, label, values):
        self.count += 1
        is_sampled = self.count.bit_count() == 1
        if self.count <= LISTED or is_sampled:
            self.order.append(f"{label}({', '.join(values)})")
        if values and (self.count <= DESCRIBED or is_sampled):
            for path, seen in self.describe(values).items():
                self.contents[f"event {self.count}, {label}: {path}"] = seen

    def aspects(self):
        """By name, as a grammar compares them. The order comes first, since it decides the other names."""
        return {"events": f"{self.count}: {' '.join(self.order)}", **self.contents}


_logs = []


def current():
    """The steps between two calls may reach a dropped statement too, and are not logged."""
    return _logs[-1] if _logs else EventLog(lambda values: {})


@contextlib.contextmanager
def recording(describe):
    """`describe` takes values by name, and gives by name what later changes to them cannot alter."""
    _logs.append(log := EventLog(describe))
    try:
        yield log
    finally:
        _logs.pop()
