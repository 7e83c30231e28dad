"""Composite ops and the private functions that are their bodies."""

from __future__ import annotations

import json

from mlir import ir

from oarlock_dialect.builder import decode, definition
from oarlock_dialect.ops import effects
from oarlock_dialect.ops.composites import Composite
from oarlock_dialect.regions import walk
from oarlock_dialect.types import type_of
from oarlock_transforms.functions import composite_bodies, host_functions
from oarlock_transforms.program.inlining import inline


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


def inline_composites(module: ir.Module) -> None:
    """Replace each composite op by the ops of its body, which take its source location."""
    if not (bodies := composite_bodies(module)):
        return
    for function in host_functions(module):
        for operation in walk(function):
            if isinstance(definition(operation), Composite):
                inline(operation, bodies[operation.attributes["body"].value], keep_lines=False)
    for body in bodies.values():
        body.erase()
