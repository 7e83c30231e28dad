"""Removing repeated and dead ops. Upstream's passes cannot: IRDL does not say which ops are pure."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable

from mlir import ir

from oarlock_dialect.builder import decode, definition
from oarlock_dialect.regions import blocks, operations, walk
from oarlock_dialect.schema import Effect
from oarlock_transforms.functions import body_of, programs
from oarlock_transforms.program.inline_composites import remove_unused_bodies


def merge_duplicates(module: ir.Module) -> None:
    """Replace an op by an equal one that has already run. A read counts until the next write."""
    for function in programs(module):
        _merge_in(body_of(function), ChainMap())


def _merge_in(block: ir.Block, pure: ChainMap[Hashable, ir.Value]) -> None:
    reads: dict[Hashable, ir.Value] = {}
    for operation in operations(block):
        op = definition(operation)
        for nested in blocks(operation):
            _merge_in(nested, pure.new_child())
        if op is None or op.effect is Effect.WRITES:
            reads.clear()
        elif op.effect is not Effect.ALLOCATES and not _may_copy(operation):
            attributes = tuple(operation.attributes[name] for name in op.attributes)
            key = (op, tuple(operation.operands), attributes, operation.result.type)
            earlier = (pure if op.effect is Effect.PURE else reads).setdefault(key, operation.result)
            if earlier != operation.result:
                operation.result.replace_all_uses_with(earlier)
                operation.erase()


def _may_copy(operation: ir.Operation) -> bool:
    return operation.name == "oar.reshape" and str(operation.result.type).startswith("!oar.ref")


def remove_dead_code(module: ir.Module) -> None:
    """Erase the ops whose result is unused, unless they write or may raise."""
    for function in programs(module):
        for operation in reversed(walk(function)):
            op = definition(operation)
            if op is None or op.effect is Effect.WRITES or any(True for _ in operation.result.uses):
                continue
            if not decode(operation).raises():
                operation.erase()
    remove_unused_bodies(module)
