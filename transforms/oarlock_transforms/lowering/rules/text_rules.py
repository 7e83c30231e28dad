"""Lowering of the ops on text, to calls of the support library or of the interpreter."""

from __future__ import annotations

import json
from typing import Any

from mlir import ir

from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import lowered, lowered_heap, text
from oarlock_dialect.types import INT64, type_of
from oarlock_transforms.fusion.tensors import Tensor
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.lowering.lowering import Lowered, Lowering, rule
from oarlock_transforms.lowering.rules.effect_rules import all_words, describe
from oarlock_transforms.lowering.rules.heap_rules import checked_position
from oarlock_transforms.native.core.text.views import function_name


@rule(text.TextOp)
def _call_library(lowering: Lowering, *given: Tensor, size: int) -> Any:
    op, operands = lowering.instruction.op, map(lowering.scheduler.scalar, given)
    assert isinstance(op, text.TextOp)
    result = INT64 if op is text.add else lowering.instruction.infer().dtype
    first = lowering.host.emit(
        lowered_heap.text_call, *operands, result=result, function=function_name(op, size)
    )
    return (first, lowering.host.emit(lowered.answer, result=INT64)) if op is text.add else first


@rule(text.position)
def _position(lowering: Lowering, *given: Tensor, message: str) -> Node:
    index, length = (Poly.of(lowering.scheduler.scalar(x)) for x in given)
    return checked_position(lowering, index, length, message)


@rule(text.interpret)
def _interpret(lowering: Lowering, *given: Lowered, action: str, gives: str, slot: int) -> Node:
    operands, where = lowering.instruction.operands, from_location(ir.Location.current)
    site = {"action": json.loads(action), "gives": gives, "slot": slot, "where": where}
    site["leaves"] = [describe(type_of(operand)) for operand in operands]
    lowering.host.call_interpreter(site, all_words(lowering, operands))
    return lowering.host.emit(lowered.answer, result=lowering.instruction.infer().dtype)
