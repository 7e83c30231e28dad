"""The error of a program that misuses an object of the heap, as only a hand-made one can."""

from __future__ import annotations

import numpy as np

from oarlock_dialect.lanes import Lanes
from oarlock_transforms.native.core.builder import Pointer, Unit
from oarlock_transforms.native.core.frame import Frame
from oarlock_transforms.native.cpython.pausing import acquire_gil
from oarlock_transforms.target import Target

_MESSAGE = b"the program uses a null handle, an object of another layout, or a row that a vector lacks\0"


def define(unit: Unit, target: Target) -> None:
    @unit.function
    def heap_fault(frame: Lanes) -> None:
        acquire_gil(unit, Frame(frame))
        error = Pointer.at(unit.address_of("PyExc_RuntimeError"))[0]
        unit.call("PyErr_SetString", error, unit.literal(np.frombuffer(_MESSAGE, np.uint8)).address)
