"""Makes a callee of ops that were built for one call, among the values and the source lines of its caller."""

from __future__ import annotations

import functools

from mlir import ir

from oarlock_dialect.locations import from_location, to_location
from oarlock_dialect.regions import blocks, producer, walk
from oarlock_transforms.functions import body_of, retype
from oarlock_transforms.program.inlining import edit_tracebacks


def isolate(function: ir.Operation) -> list[ir.Value]:
    """Copy in the constants that `function` uses from outside, and make arguments of the other such values.

    Returns those values, which each call must pass after its own operands.
    """
    body, nested = body_of(function), walk(function)
    inside = {x: x for operation in nested for x in operation.results}
    inside |= {x: x for operation in nested for block in blocks(operation) for x in block.arguments}
    captured = []
    for operation in nested:
        for position, operand in enumerate(operation.operands):
            if operand not in inside:
                if (source := producer(operand)) is not None and source.name == "oar.constant":
                    inside[operand] = source.clone(ir.InsertionPoint.at_block_begin(body)).result
                else:
                    inside[operand] = body.add_argument(operand.type, ir.Location.unknown())
                    captured.append(operand)
            if inside[operand] != operand:
                operation.operands[position] = inside[operand]
    retype(function)
    return captured


def forget_callers(function: ir.Operation, count: int) -> None:
    """Drop the outermost `count` lines from each location and traceback. Inlining puts a call's own there."""

    @functools.cache
    def shortened(location: ir.Attribute) -> ir.Location:
        """It takes the attribute because equal locations do not hash alike."""
        chain = from_location(ir.Location.from_attr(location))[count:]
        return to_location(chain) if chain else ir.Location.unknown()

    for operation in walk(function):
        operation.location = shortened(operation.location.attr)
        for argument in (x for block in blocks(operation) for x in block.arguments):
            argument.set_location(shortened(argument.location.attr))
        edit_tracebacks(operation, lambda calls: calls[count:])
