"""Composite ops and the private functions that are their bodies."""

from __future__ import annotations

import json
from typing import Any

from mlir import ir

from oarlock_dialect.builder import decode, definition
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import effects
from oarlock_dialect.ops.composites import Composite
from oarlock_dialect.regions import blocks, operations, walk
from oarlock_dialect.types import type_of
from oarlock_transforms.functions import KERNEL, body_of, name_of, programs


def bodies(module: ir.Module) -> dict[str, ir.Operation]:
    private = [f for f in operations(module.body) if "sym_visibility" in f.attributes]
    return {name_of(f): f for f in private if blocks(f) and KERNEL not in f.attributes}


def composites_in(function: ir.Operation) -> list[ir.Operation]:
    return [operation for operation in walk(function) if isinstance(definition(operation), Composite)]


def errors_of(body: ir.Operation) -> str:
    """What a composite with this body lists as its `errors`."""
    names: set[str] = set()
    for operation in walk(body):
        op = definition(operation)
        if op is effects.raise_:
            _, (_, name), *_ = json.loads(operation.attributes["error"].value)
            names.add(name)
        elif op is effects.write:  # A body writes only to its own memory, which is never read-only.
            names |= {"ValueError" for value in operation.operands if None in type_of(value).shape}
        elif op is not None:
            names |= {error.__name__ for error in decode(operation).raises()}
    return " ".join(sorted(names))


def remove_unused_bodies(module: ir.Module) -> None:
    if unused := bodies(module):
        for function in programs(module):
            for operation in composites_in(function):
                unused.pop(operation.attributes["body"].value, None)
        for body in unused.values():
            body.erase()


def inline_composites(module: ir.Module) -> None:
    """Replace each composite op by the ops of its body, which take its source location."""
    if not (found := bodies(module)):
        return
    for function in programs(module):
        for operation in composites_in(function):
            _inline(operation, found[operation.attributes["body"].value])
    for body in found.values():
        body.erase()


def _inline(composite: ir.Operation, body: ir.Operation) -> None:
    copy = body.clone(ir.InsertionPoint(body)).operation
    block, location = body_of(copy), composite.location
    for argument, operand in zip(block.arguments, composite.operands, strict=True):
        argument.replace_all_uses_with(operand)
    for operation in walk(copy):
        operation.location = location
        if operation.name == "oar.raise":
            _blame(operation, location)
    *inner, end = operations(block)
    for operation in inner:
        operation.move_before(composite)
    composite.result.replace_all_uses_with(end.operands[0])
    composite.erase()
    copy.erase()


def _blame(raising: ir.Operation, location: ir.Location) -> None:
    """A body is shared, so its errors learn the user's lines only here."""

    def with_calls(entries: dict[str, Any]) -> dict[str, Any]:
        return {"calls": from_location(location)} if "calls" in entries else entries

    template = json.loads(raising.attributes["error"].value, object_hook=with_calls)
    raising.attributes["error"] = ir.StringAttr.get(json.dumps(template))
