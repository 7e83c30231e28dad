"""The `merge-duplicates` pass. Upstream's `cse` cannot do this, because IRDL does not say which ops are pure."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable, MutableMapping

from mlir import ir

from oarlock_dialect.builder import definition
from oarlock_dialect.regions import blocks, operations
from oarlock_dialect.schema import Effect
from oarlock_transforms.analysis.side_effects import SideEffects
from oarlock_transforms.functions import body_of, host_functions

Available = MutableMapping[Hashable, ir.Operation]


def merge_duplicates(module: ir.Module) -> None:
    """Replace an op or a call by an equal one that has already run. A read counts until the next write."""
    side_effects = SideEffects(module)
    for function in host_functions(module):
        _merge_in(body_of(function), ChainMap(), side_effects)


def _merge_in(block: ir.Block, pure: ChainMap[Hashable, ir.Operation], side_effects: SideEffects) -> None:
    reads: Available = {}
    for operation in operations(block):
        for nested in blocks(operation):
            _merge_in(nested, pure.new_child(), side_effects)
        effect = side_effects.effect_of(operation)
        if effect in (None, Effect.WRITES):
            reads.clear()
        elif effect is not Effect.ALLOCATES and not _may_copy(operation):
            earlier = (pure if effect is Effect.PURE else reads).setdefault(_key(operation), operation)
            if earlier != operation:
                for result, same in zip(operation.results, earlier.results, strict=True):
                    result.replace_all_uses_with(same)
                operation.erase()


def _key(operation: ir.Operation) -> Hashable:
    op = definition(operation)
    attributes = tuple(operation.attributes[name] for name in (op.attributes if op else ["callee"]))
    return op, tuple(operation.operands), attributes, *operation.results.types


def _may_copy(operation: ir.Operation) -> bool:
    return operation.name == "oar.reshape" and str(operation.result.type).startswith("!oar.ref")
