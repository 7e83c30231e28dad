"""Replaces a call, or a composite op, by a copy of the function that it stands for."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import Any

from mlir import ir

from oarlock_dialect.locations import from_location
from oarlock_dialect.regions import operations, walk
from oarlock_transforms.functions import body_of

_TEMPLATES = {"oar.raise": "error", "oar.host": "action", "oar.interpret": "action"}


def inline(call: ir.Operation, function: ir.Operation, keep_lines: bool) -> list[ir.Operation]:
    """Returns the ops that now stand where `call` stood.

    A function is shared, so its locations and errors learn the lines that led to it only here. With
    `keep_lines`, its own lines follow those.
    """
    copy = function.clone(ir.InsertionPoint(function)).operation
    block, site = body_of(copy), call.location
    for argument, operand in zip(block.arguments, call.operands, strict=True):
        argument.replace_all_uses_with(operand)

    @functools.cache
    def called_from_site(location: ir.Attribute) -> ir.Location:
        """It takes the attribute because equal locations do not hash alike."""
        return ir.Location.callsite(ir.Location.from_attr(location), [site])

    for operation in walk(copy):
        operation.location = called_from_site(operation.location.attr) if keep_lines else site
        edit_tracebacks(operation, lambda calls: from_location(site) + calls * keep_lines)
    *inner, end = operations(block)
    for operation in inner:
        operation.move_before(call)
    for result, returned in zip(call.results, end.operands, strict=True):
        result.replace_all_uses_with(returned)
    call.erase()
    copy.erase()
    return inner


def edit_tracebacks(operation: ir.Operation, edit: Callable[[list[Any]], list[Any]]) -> None:
    """Change the lines of each exception that the op's template describes, if it has one."""

    def edited(entries: dict[str, Any]) -> dict[str, Any]:
        return {"calls": edit(entries["calls"])} if "calls" in entries else entries

    if name := _TEMPLATES.get(operation.name):
        template = json.loads(operation.attributes[name].value, object_hook=edited)
        operation.attributes[name] = ir.StringAttr.get(json.dumps(template))
