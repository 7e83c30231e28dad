"""The operator `is`."""

from __future__ import annotations

import enum
import operator
from typing import Any

import numpy as np

from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.objects import classes, identity, operands
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported


@table.primitive
def is_surely(t: Tracer, a: Any, b: Any) -> bool:
    """Whether `a is b`, as far as is known now. Containers test that before `==`."""
    is_instance = (
        isinstance(a, v.Object)
        and isinstance(b, v.Object)
        and a.kind is b.kind
        and a.kind not in (list, dict)
    )
    return a is b or (is_instance and not is_stand_in(a.kind) and identity.are_one(t, a, b))


def are_equal_items(a: Any, b: Any) -> bool:
    return is_surely(a, b) or (a is not None and b is not None and bool(a == b)) or (a is None and b is None)


@table.intrinsic(operator.is_)
def are_identical(t: Tracer, a: Any, b: Any) -> Any:
    kinds = v.python_type(a), v.python_type(b)
    if a is not b and any(isinstance(x, v.Object) and x.source and v.public_type(x) is tuple for x in (a, b)):
        kinds = v.public_type(a), v.public_type(b)  # One outside tuple may have been taken in two ways.
    if a is b or kinds[0] is not kinds[1]:
        return a is b
    if kinds[0] is bool:
        return t.call(operator.eq, a, b)
    if isinstance(a, v.Object) and isinstance(b, v.Object):
        return identity.are_one(t, a, b)
    if isinstance(a, v.Opaque) or isinstance(b, v.Opaque):
        return _are_one_outside(t, a, b)
    if issubclass(kinds[0], np.ndarray | np.void) and (same := _are_one_array(t, a, b)) is not None:
        return same
    if isinstance(a, v.Function) and isinstance(b, v.Function) and a.key.source and b.key.source:
        is_same = t.inputs.origins[a].target is t.inputs.origins[b].target
        t.outside.guard("same" if is_same else "distinct", a.key.source, b.key.source)
        return is_same
    if v.is_constant((a, b)) and (isinstance(a, enum.Enum) or not isinstance(a, table.IMMUTABLE)):
        return False
    raise Unsupported(
        f"compiled code cannot tell whether these two {v.public_type(a).__name__} objects are the same one",
        USE_OUTSIDE,
    )


def _are_one_outside(t: Tracer, a: Any, b: Any) -> bool:
    """For two objects of one type, of which at least one can only be passed along."""
    if not (isinstance(a, v.Opaque) and isinstance(b, v.Opaque)):
        raise classes.refusal_of(a if isinstance(a, v.Opaque) else b)
    t.outside.guard("same" if a.target is b.target else "distinct", a.source, b.source)
    return a.target is b.target


def _are_one_array(t: Tracer, a: Any, b: Any) -> bool | None:
    """`None` if only the run could tell."""
    if isinstance(a, v.Encoded) or isinstance(b, v.Encoded):
        if getattr(a, "key", None) != getattr(b, "key", None):
            return False
        if (first := t.inputs.origins.get(a)) and (second := t.inputs.origins.get(b)):
            return _are_one_outside(
                t, v.Opaque(first.source, first.target), v.Opaque(second.source, second.target)
            )
        a, b = a.storage, b.storage
    if a.value == b.value:
        return a.born == b.born
    is_new = operands.is_new_object(max(a, b, key=lambda array: array.born))
    return False if is_new else t.inputs.are_same(a, b)
