"""Turns references into tensors, which rewriting and fusion need, wherever no one can tell."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from mlir import ir

from oarlock_dialect.builder import build, decode, definition
from oarlock_dialect.ops import arrays, effects, views
from oarlock_dialect.regions import operations, producer, walk
from oarlock_dialect.schema import Effect
from oarlock_dialect.types import to_mlir, type_of
from oarlock_transforms.analysis.aliasing import AliasClass, Aliasing
from oarlock_transforms.functions import body_of, callee_name, calls_in, retype


def promote_references(module: ir.Module, disjoint: bool | None = None) -> None:
    """Make tensors of the arrays that are never written.

    One that is returned or kept in a list stays a reference, but those who read it get the tensor
    that it was made from. A callee takes a tensor where no caller writes to what it passes.
    """
    graph = (aliasing := Aliasing(module, disjoint)).graph
    for group in reversed(graph.callers_first):
        for function in group.functions if graph.callees else ():
            _read_promoted_operands(function, graph.callees)
        for function, classes in [(member, aliasing.classes(member)) for member in group.functions]:
            _promote(function, classes)
        for function in group.functions if group.is_recursive else ():
            _read_promoted_operands(function, graph.callees)


def _read_promoted_operands(caller: ir.Operation, found: Mapping[str, ir.Operation]) -> None:
    """Pass the contents of a reference where the callee now takes a tensor."""
    for call in calls_in(caller):
        for position, argument in enumerate(body_of(found[callee_name(call)]).arguments):
            if (operand := call.operands[position]).type != argument.type:
                with ir.InsertionPoint(call), call.location:
                    call.operands[position] = build(effects.read, operand)


def _promote(function: ir.Operation, classes: Mapping[ir.Value, AliasClass]) -> None:
    promoted = {value for value, group in classes.items() if not group.written and not group.escapes}
    constant = {value for value, group in classes.items() if not group.written}
    for value in promoted:
        tensor = to_mlir(replace(type_of(value), ref=False))
        value.set_type(tensor)
        if (source := producer(value)) is not None and definition(source) is arrays.undefined:
            source.attributes["type"] = ir.TypeAttr.get(tensor)

    forwarded = []
    for operation in walk(function):
        op = definition(operation)
        if op is effects.new and operation.result in promoted:
            forwarded.append((operation, None))
        elif op is effects.read and (source := operation.operands[0]) in constant:
            with ir.InsertionPoint(operation), operation.location:
                contents = None if source in promoted else _contents(source)
            forwarded.append((operation, contents))
    # Last first, so that no replacement has been erased before it is used.
    for operation, contents in reversed(forwarded):
        operation.result.replace_all_uses_with(operation.operands[0] if contents is None else contents)
        operation.erase()
    for product in [operation for operation in walk(function) if definition(operation) is arrays.matmul]:
        for position in (0, 1):
            _read_before_reshaping(product.operands[position])
    retype(function)


def _read_before_reshaping(operand: ir.Value) -> None:
    """A product can read a reshaped tensor where it lies, while a reshaped reference may have to be a copy."""
    read = producer(operand)
    if read is None or definition(read) is not effects.read:
        return
    reshape = producer(read.operands[0])
    if reshape is None or definition(reshape) is not views.reshape or len(list(reshape.result.uses)) > 1:
        return
    block = operations(read.block)
    if reshape not in block:
        return
    between = map(definition, block[block.index(reshape) : block.index(read)])
    if all(op is not None and op.effect is not Effect.WRITES for op in between):
        view = decode(reshape)
        with ir.InsertionPoint(reshape), reshape.location:
            view.operands = [build(effects.read, view.operands[0])]
            operand.replace_all_uses_with(view.create())
        read.erase()
        reshape.erase()


def _contents(reference: ir.Value) -> ir.Value:
    """The tensor that a reference holds, given that nothing writes to it."""
    source = producer(reference)
    op, here = None if source is None else definition(source), ir.InsertionPoint.current.block
    if source is not None and op is effects.new:
        return source.operands[0]
    # A reshape may have to copy, which a loop must not do in every iteration.
    if (
        source is not None
        and isinstance(op, views.View)
        and op is not views.as_strided
        and (op is not views.reshape or source.block == here)
    ):
        view = decode(source)
        view.operands = [_contents(view.operands[0])]
        with source.location:
            return view.create()
    return build(effects.read, reference)
