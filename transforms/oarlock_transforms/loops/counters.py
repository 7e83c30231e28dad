"""The `remove-counter-checks` pass."""

from __future__ import annotations

from mlir import ir

from oarlock_dialect.regions import walk
from oarlock_transforms.analysis.ranges import counters_among, is_short_step
from oarlock_transforms.functions import host_functions


def remove_counter_checks(module: ir.Module) -> None:
    """Drop the overflow check of a Python int that only counts, since no run is long enough to fail it."""
    for function in host_functions(module):
        stepped = [
            (test, value)
            for test in walk(function)
            if test.name == "oar.fails" and test.attributes["op"].value in ("py_add", "py_sub")
            for value, step in (list(test.operands)[:2], list(test.operands)[1::-1])
            if is_short_step(step)
        ]
        counters = counters_among(value for _, value in stepped)
        for test in {test for test, value in stepped if value in counters}:
            for user in [use.owner for use in test.result.uses]:
                if user.name == "oar.check":
                    user.erase()
