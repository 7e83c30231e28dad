"""The identity of objects of which a loop or a run-time list holds copies.

Such objects have no address. Where a program could tell two copies of one object from two equal objects, each
object of that class gets a serial number, which all its copies carry.
"""

from __future__ import annotations

import operator
from typing import Any

from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import NumberObjects
from oarlock.frontend.provenance import is_library_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import heap


def serial_of(t: Tracer, box: v.Object) -> Any:
    t.hints.apply(NumberObjects(box.kind))
    assert box.serial is not None
    return t.path.state[box.serial]


def are_one(t: Tracer, a: v.Object, b: v.Object) -> Any:
    """`a is b`, for two boxes of one class."""
    if a.is_on_heap or b.is_on_heap:
        are_both = a.is_on_heap and b.is_on_heap
        return are_both and v.Number(t.emit(heap.same, a.handle.value, b.handle.value))
    if isinstance(a, v.Attributes) or isinstance(b, v.Attributes):
        owners = v.holder_of(a), v.holder_of(b)
        if all(owner.source for owner in owners):
            return t.outside.share_storage(*owners)
        return type(a) is type(b) and owners[0].kind is owners[1].kind and t.call(operator.is_, *owners)
    if a.source and b.source and is_library_stand_in(a.kind):
        return t.outside.share_storage(a, b)
    if a.source and b.source:
        t.outside.guard("distinct", a.source, b.source)
    if a.source or b.source or not (a.copied and b.copied):
        return False
    return t.call(operator.eq, serial_of(t, a), serial_of(t, b))
