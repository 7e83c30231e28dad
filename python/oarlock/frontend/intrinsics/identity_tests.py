"""The operator `is`."""

from __future__ import annotations

import enum
import operator
from typing import Any

import numpy as np

from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.objects import classes, identity
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.builder import definition
from oarlock_dialect.ops import effects, views
from oarlock_dialect.regions import producer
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
    if kinds[0] is np.ndarray and (same := _are_one_array(t, a, b)) is not None:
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


def _are_one_array(t: Tracer, a: v.Array, b: v.Array) -> bool | None:
    """`None` if only the run could tell."""
    if a.value == b.value:
        return a.born == b.born
    made_by = producer(max(a, b, key=lambda array: array.born).value)
    op = None if made_by is None else definition(made_by)
    is_new = op is effects.new or (isinstance(op, views.View) and op is not views.relax)
    is_new |= (
        made_by is not None and made_by.name == "func.call"
    )  # Only helpers that return new arrays are outlined.
    return False if is_new else t.inputs.are_same(a, b)
