"""The native form of the runtime's `storage`: reads and writes an entry or an attribute where it is kept.

A storage is `ENTRIES`, `INSTANCE_DICT`, or the address of the descriptor of a slot or a cell.
"""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.types import INT32, INT64
from oarlock_transforms.native.core.builder import Unit, leave, return_if, when
from oarlock_transforms.native.cpython.objects import Object
from oarlock_transforms.target import Target

ENTRIES, INSTANCE_DICT = 0, 1
_DESCRIPTOR_SET = 55
"""The number of a type's slot in the stable ABI."""


def define(unit: Unit, target: Target) -> None:
    def slot_of(descriptor: Lanes, number: int) -> Lanes:
        return unit.call("PyType_GetSlot", Object(descriptor).type, number)

    @unit.function
    def store(storage: Lanes, owner: Lanes, key: Lanes, value: Lanes) -> Lanes:
        """Returns 0 unless it raised."""
        with when(storage.eq(ENTRIES)):
            leave(unit.call("PyObject_SetItem", owner, key, value, returns=INT32).astype(INT64))
        with when(storage.ne(INSTANCE_DICT)):
            status = unit.call_address(slot_of(storage, _DESCRIPTOR_SET), storage, owner, value)
            leave(status.astype(INT32).astype(INT64))
        entries = unit.call("PyObject_GenericGetDict", owner, 0)
        return_if(entries.eq(0), 1)
        status = unit.call("PyObject_SetItem", entries, key, value, returns=INT32)
        unit.call("Py_DecRef", entries)
        return status.astype(INT64)
