"""Hands a call on to a function that is chosen for it, and leaves no Python frame between that and the caller.

A frame of ours would show in tracebacks, and would take the blame for a warning with `stacklevel=2`.
"""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes
from oarlock_transforms.native.core.builder import Unit, leave, return_if, when
from oarlock_transforms.native.cpython.objects import Builtin
from oarlock_transforms.target import Target

_COUNT_BITS = 2**63 - 1


def define(unit: Unit, target: Target) -> None:
    @unit.function
    def forward(choose: Lanes, arguments: Lanes, positional: Lanes, keywords: Lanes) -> Lanes:
        """A `METH_FASTCALL` function for `choose(*args, **kwargs)(*args, **kwargs)`."""
        chosen = unit.call("PyObject_Vectorcall", choose, arguments, positional, keywords)
        return_if(chosen.eq(0))
        result = unit.call("oar_hand_on", chosen, arguments, positional, keywords)
        unit.call("Py_DecRef", chosen)
        return result

    @unit.function
    def hand_on(function: Lanes, arguments: Lanes, count: Lanes, keywords: Lanes) -> Lanes:
        """`PyObject_Vectorcall`, but our own builtins are called directly. Python 3.11 would count each as a frame."""
        called = Builtin(function)
        with when(called.type.eq(unit.address_of("PyCFunction_Type"))):
            is_entry, is_forwarder = (
                called.function.eq(unit.address_of(x)) for x in ("oar_entry", "oar_forward")
            )
            with when(is_entry | is_forwarder):
                leave(
                    unit.call_address(
                        called.function, called.holder, arguments, count & _COUNT_BITS, keywords
                    )
                )
        return unit.call("PyObject_Vectorcall", function, arguments, count, keywords)
