"""Moves scalar code of the host function into kernels of one thread."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np
from mlir import ir
from mlir.dialects import func

from oarlock_dialect.builder import Instruction
from oarlock_dialect.lanes import machine_type
from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import blocks, producer, walk
from oarlock_dialect.types import Buffer, from_mlir, to_mlir, type_of
from oarlock_transforms.functions import KERNEL, body_of, new_function, retype
from oarlock_transforms.native.core.builder import word

SERIAL = "oar.serial"
"""The attribute of a kernel whose body is scalar code, as the host function has it."""

PURE_DIALECTS = ("arith.", "math.", "vector.", "llvm.", "ub.", "scf.")


def _is_passable(value: ir.Value) -> bool:
    """The code of an op may also use wider vectors, longer integers and structs."""
    try:
        return from_mlir(value.type) is not None
    except ValueError:
        return False


def free_values(steps: Sequence[ir.Operation]) -> list[ir.Value]:
    """What `steps` use that is defined outside them."""
    inside = [operation for step in steps for operation in walk(step)]
    own = {x for operation in inside for x in operation.results}
    own |= {x for operation in inside for block in blocks(operation) for x in block.arguments}
    return list(dict.fromkeys(x for operation in inside for x in operation.operands if x not in own))


def allocate(count: int, dtype: np.dtype) -> ir.Value:
    return Instruction(lowered.alloc, [word(count).value], {}).create(to_mlir(Buffer(dtype)))


def load(buffer: ir.Value, offset: int = 0) -> ir.Value:
    return Instruction(lowered.load, [buffer, word(offset).value], {}).create(
        machine_type(type_of(buffer).dtype)
    )


def store(buffer: ir.Value, value: ir.Value, offset: int = 0) -> ir.Operation:
    Instruction(lowered.store, [buffer, position := word(offset).value, value], {}).create()
    (use,) = position.uses
    return use.owner.operation


def outline(
    module: ir.Module,
    name: str,
    steps: Sequence[ir.Operation],
    cell_of: Callable[[ir.Value], ir.Value | None] = lambda value: None,
) -> None:
    """Replace `steps`, whose results nothing else uses, by a call at the insertion point.

    `cell_of` gives the buffer that holds a value which the host does not have.
    """
    function, arguments = new_function(module, name, private=True), list[ir.Value]()
    function.attributes[KERNEL] = function.attributes[SERIAL] = ir.UnitAttr.get()
    body = body_of(function)

    @functools.cache
    def inside(value: ir.Value) -> ir.Value:
        source = producer(value)
        if (cell := cell_of(value)) is not None:
            return load(inside(cell))
        if source is not None and (source.name == "arith.constant" or not _is_passable(value)):
            operands = [inside(operand) for operand in source.operands]
            copy = source.clone().operation
            for position, operand in enumerate(operands):
                copy.operands[position] = operand
            return copy.result
        arguments.append(value)
        return body.add_argument(value.type, ir.Location.current)

    with ir.InsertionPoint(body):
        replacements = {value: inside(value) for value in free_values(steps)}
        for step in steps:
            body.append(step)
            for operation in walk(step):
                for position, operand in enumerate(operation.operands):
                    if operand in replacements:
                        operation.operands[position] = replacements[operand]
        func.ReturnOp([])
    retype(function)
    func.CallOp([], name, arguments)
