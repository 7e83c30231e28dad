"""Finds the run-time lists that may hold a field of records. All the arrays in such a list count in bytes."""

from __future__ import annotations

from collections.abc import Collection

from mlir import ir

from oarlock_dialect.builder import definition
from oarlock_dialect.ops import fields
from oarlock_dialect.regions import producer
from oarlock_dialect.types import List, type_of
from oarlock_transforms.analysis.aliasing import AliasClass
from oarlock_transforms.functions import Kind, body_of, kind_of


def may_hold_fields(group: AliasClass, function: ir.Operation, unaligned: Collection[ir.Value]) -> bool:
    """It is false if a list of the class crosses a call, since the other side would not know how it counts."""
    makers = (producer(value) for value in group.members)
    has_field = any(maker is not None and definition(maker) is fields.field for maker in makers)
    if not (has_field or any(value in unaligned for value in group.members)):
        return False
    return not any(
        isinstance(type_of(value), List) and _crosses_call(value, function) for value in group.members
    )


def _crosses_call(value: ir.Value, function: ir.Operation) -> bool:
    names = {use.owner.operation.name for use in value.uses} | {getattr(producer(value), "name", None)}
    is_at_edge = "func.return" in names or value in list(body_of(function).arguments)
    return "func.call" in names or (is_at_edge and kind_of(function) is Kind.CALLEE)
