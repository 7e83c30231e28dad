"""Makes a callee of ops that were built for one call, among the values and the source lines of its caller."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from mlir import ir
from mlir.dialects import func

from oarlock_dialect.locations import from_location, to_location
from oarlock_dialect.regions import blocks, operations, producer, walk
from oarlock_transforms.functions import body_of, callee_name, calls_in, name_of, retype
from oarlock_transforms.program.inlining import edit_tracebacks

Captured = dict[ir.Value, ir.Value]
_CONSTANTS = ("oar.constant", "arith.constant")


def isolate(function: ir.Operation, captured: Captured | None = None) -> list[ir.Value]:
    """Copy in the constants that `function` uses from outside, and make arguments of the other such values.

    Returns those values, which each call must pass after its own operands. `captured` has, and gets, their arguments.
    """
    body, nested = body_of(function), walk(function)
    inside = {x: x for operation in nested for x in operation.results}
    inside |= {x: x for operation in nested for block in blocks(operation) for x in block.arguments}
    inside |= (captured := {} if captured is None else captured)
    for operation in nested:
        for position, operand in enumerate(operation.operands):
            if operand not in inside:
                if (source := producer(operand)) is not None and source.name in _CONSTANTS:
                    inside[operand] = source.clone(ir.InsertionPoint.at_block_begin(body)).result
                else:
                    inside[operand] = captured[operand] = body.add_argument(
                        operand.type, ir.Location.unknown()
                    )
            if inside[operand] != operand:
                operation.operands[position] = inside[operand]
    retype(function)
    return list(captured)


def close_over(functions: Sequence[ir.Operation], captured: dict[str, Captured]) -> None:
    """Isolate functions that call one another, and complete their calls.

    `captured` has, by name, those that were isolated before. One that calls these may have to take more.
    """
    known = {name_of(function): function for function in operations(functions[0].block)}
    reached, is_settled = {name_of(function): function for function in functions}, False
    while not is_settled:
        is_settled = True
        for name, function in reached.items():
            isolate(function, captured.setdefault(name, {}))
        for call in [call for function in reached.values() for call in calls_in(function)]:
            if (name := callee_name(call)) in captured:
                missing = len(body_of(known[name]).arguments) - len(call.operands)
                is_settled &= name in reached and not missing
                reached[name] = known[name]
                if missing:
                    _add_operands(call, [*captured[name]][-missing:])


def _add_operands(call: ir.Operation, values: Sequence[ir.Value]) -> None:
    with ir.InsertionPoint(call), call.location:
        longer = func.CallOp([x.type for x in call.results], callee_name(call), [*call.operands, *values])
    for old, new in zip(call.results, longer.results, strict=True):
        old.replace_all_uses_with(new)
    call.erase()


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
