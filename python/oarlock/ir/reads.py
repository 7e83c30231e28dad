"""Arranges a program's reads of mutable arrays so that they do not stand between the ops of a pattern."""

from __future__ import annotations

from mlir import ir

from oarlock_dialect.builder import build, decode, definition
from oarlock_dialect.ops import effects, views
from oarlock_dialect.regions import blocks, operations, producer
from oarlock_dialect.schema import Effect
from oarlock_transforms.functions import body_of, programs

_WHOLE_VIEWS = (views.transpose, views.expand_dims)
"""Reading first is free for these. For a slice, a later write could force a copy of the whole array."""


def tidy_reads(module: ir.Module) -> None:
    """Read an array once between writes, and before it is transposed or given new axes."""
    for function in programs(module):
        _tidy(body_of(function))


def _tidy(block: ir.Block) -> None:
    current: dict[ir.Value, ir.Value] = {}

    def contents(reference: ir.Value) -> ir.Value:
        if reference not in current:
            if (view := _private_view(reference)) is None:
                current[reference] = build(effects.read, reference)
            else:
                moved = decode(view)
                moved.operands = [contents(view.operands[0])]
                with view.location:
                    return moved.create()
        return current[reference]

    for operation in operations(block):
        if (op := definition(operation)) is effects.read:
            reference = operation.operands[0]
            with ir.InsertionPoint(operation), operation.location:
                operation.result.replace_all_uses_with(contents(reference))
            operation.erase()
            while not any(True for _ in reference.uses) and (view := _private_view(reference)) is not None:
                reference = view.operands[0]
                view.erase()
        elif op is None or op.effect is Effect.WRITES:
            current.clear()
            for nested in blocks(operation):
                _tidy(nested)


def _private_view(reference: ir.Value) -> ir.Operation | None:
    view = producer(reference)
    is_whole = view is not None and definition(view) in _WHOLE_VIEWS
    return view if is_whole and sum(1 for _ in reference.uses) <= 1 else None
