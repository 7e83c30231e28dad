"""Hands a call on to a function that is chosen for it, and leaves no Python frame between that and the caller.

A frame of ours would show in tracebacks, and would take the blame for a warning with `stacklevel=2`.
"""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes
from oarlock_transforms.native.core.builder import Unit, return_if
from oarlock_transforms.target import Target


def define(unit: Unit, target: Target) -> None:
    @unit.function
    def forward(choose: Lanes, arguments: Lanes, positional: Lanes, keywords: Lanes) -> Lanes:
        """A `METH_FASTCALL` function for `choose(*args, **kwargs)(*args, **kwargs)`."""
        chosen = unit.call("PyObject_Vectorcall", choose, arguments, positional, keywords)
        return_if(chosen.eq(0))
        result = unit.call("PyObject_Vectorcall", chosen, arguments, positional, keywords)
        unit.call("Py_DecRef", chosen)
        return result
