"""Settles which arrays a C function may reach through a pointer that it has kept from an earlier call."""

from __future__ import annotations

from mlir import ir

from oarlock_dialect.builder import build, definition
from oarlock_dialect.ops import foreign
from oarlock_dialect.regions import walk
from oarlock_transforms.analysis.aliasing import alias_classes, is_reference
from oarlock_transforms.functions import body_of


def settle_lent_arrays(program: ir.Operation) -> None:
    """Every C call reaches the arrays from outside, and of the program's own those that any call is lent.

    The front end cannot know either set before it has finished, so it keeps all the arrays that it then has.
    """
    ops = {x: definition(x) for x in walk(program)}
    calls = [x for x, op in ops.items() if op is foreign.c_call]
    if not calls:
        return
    classes = alias_classes(program)
    lent = {classes[x.operands[0]] for x, op in ops.items() if op is foreign.lend}
    for operation, op in ops.items():
        if op is foreign.keep and classes[operation.operands[0]] not in lent:
            operation.erase()
    for call in calls:
        with ir.InsertionPoint(call), call.location:
            for argument in filter(is_reference, body_of(program).arguments):
                build(foreign.keep, argument)
