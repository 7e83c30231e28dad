"""Gives an error the line of each native call that it ends, as it leaves that call. A call that succeeds pays nothing."""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, select
from oarlock_transforms.native.core.builder import Pointer, Unit, leave, return_if, stack, when
from oarlock_transforms.native.core.frame import Frame
from oarlock_transforms.native.cpython.entry import Plan
from oarlock_transforms.native.cpython.pausing import acquire_gil
from oarlock_transforms.target import Target


def define(unit: Unit, target: Target) -> None:
    @unit.function
    def unwind(frame_address: Lanes, site: Lanes) -> None:
        """The site's handler makes the longer traceback. An error in doing so replaces the call's."""
        acquire_gil(unit, frame := Frame(frame_address))
        return_if(unit.call("PyErr_Occurred").eq(0))  # Memory has run out, and the entry will say so.
        error = stack(3)
        unit.call("PyErr_Fetch", *((error + k).address for k in range(3)), returns=None)
        inner = select(error[2].eq(0), unit.address_of("_Py_NoneStruct"), error[2])
        longer = unit.call("PyObject_CallOneArg", Pointer.at(Plan(frame.plan).site_handlers)[site], inner)
        unit.call("Py_DecRef", error[2])
        with when(longer.ne(0)):
            unit.call("PyErr_Restore", error[0], error[1], longer, returns=None)
            leave()
        for k in range(2):
            unit.call("Py_DecRef", error[k])
