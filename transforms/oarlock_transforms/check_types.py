"""Checks IR that came from outside, before any other pass relies on it."""

from __future__ import annotations

from mlir import ir

from oarlock_dialect.builder import decode, decode_parts, definition
from oarlock_dialect.ops import effects
from oarlock_dialect.regions import blocks, operations, walk
from oarlock_dialect.schema import OPS, Invalid, Unsupported
from oarlock_dialect.types import PY_BOOL, PY_FLOAT, PY_INT, Buffer, Number, type_of

_STRUCTURE = {"func.return", "scf.if", "scf.for", "scf.while", "scf.yield", "scf.condition"}


class MalformedProgram(Exception):
    """The IR is valid MLIR, but not a program that Oarlock could have written."""


def check_types(module: ir.Module) -> None:
    """Allow only a program's ops and types, and run each op's type rule again."""
    for function in operations(module.body):
        if function.name != "func.func" or len(blocks(function)) != 1:
            raise MalformedProgram(f"{function.name} is not a function with one block")
        for operation in walk(function):
            try:
                _check(operation, is_top=operation is function or operation == function)
            except (Invalid, Unsupported, ValueError, TypeError, AttributeError, KeyError) as error:
                raise MalformedProgram(f"{operation.name}: {error}") from None


def _check(operation: ir.Operation, is_top: bool) -> None:
    for value in (*operation.results, *(x for block in blocks(operation) for x in block.arguments)):
        type_ = type_of(value)
        if isinstance(type_, Buffer) or (
            isinstance(type_, Number) and type_ not in (PY_BOOL, PY_INT, PY_FLOAT)
        ):
            raise ValueError(f"{type_} is not a type of a program")
    if is_top or operation.name in _STRUCTURE:
        return
    op = definition(operation)
    if op is None or op.lowered:
        raise ValueError("this op is not allowed in a program")
    instruction = decode(operation)
    expected = instruction.infer()
    if op.has_result and expected != type_of(operation.result):
        raise ValueError(f"the result should be {expected}, not {type_of(operation.result)}")
    if op is effects.probe:
        probed = OPS[instruction.attributes["op"]]
        if not (
            inner := decode_parts(probed, list(instruction.operands), instruction.attributes["arguments"])
        ).raises():
            raise ValueError(f"{probed} cannot raise here")
        inner.infer()
