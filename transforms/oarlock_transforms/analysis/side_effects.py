"""What an op or a call does besides giving its results."""

from __future__ import annotations

from typing import NamedTuple

from mlir import ir

from oarlock_dialect.builder import decode, definition
from oarlock_dialect.ops import effects, heap
from oarlock_dialect.regions import walk
from oarlock_dialect.schema import Effect
from oarlock_dialect.types import HANDLE, List, type_of
from oarlock_transforms.analysis.aliasing import Aliasing, is_reference
from oarlock_transforms.functions import body_of, callee_name, name_of, returned_by


class CallEffects(NamedTuple):
    effect: Effect
    """As the caller sees it: a write to memory that the callee has allocated does not count."""
    may_not_return: bool
    """Whether the callee may raise, or loop or recurse for ever."""


class SideEffects:
    def __init__(self, module: ir.Module) -> None:
        self._aliasing = Aliasing(module)
        self._calls: dict[str, CallEffects] = {}

    def effect_of(self, operation: ir.Operation) -> Effect | None:
        """`None` for control flow, whose effects are those of the ops in it."""
        if (op := definition(operation)) is not None:
            return op.effect
        return self._of_call(operation).effect if operation.name == "func.call" else None

    def is_observable(self, operation: ir.Operation) -> bool:
        """Whether it must run even if its results are unused. A poll serves only the loop that it is in."""
        if definition(operation) is effects.poll:
            return False
        return self.effect_of(operation) is Effect.WRITES or self._may_not_return(operation)

    def _may_not_return(self, operation: ir.Operation) -> bool:
        if (op := definition(operation)) is not None:
            return (
                op is effects.raise_ or isinstance(op, effects.ListAccess) or bool(decode(operation).raises())
            )
        if operation.name == "func.call":
            return self._of_call(operation).may_not_return
        return operation.name == "scf.while"

    def _of_call(self, call: ir.Operation) -> CallEffects:
        if (name := callee_name(call)) in self._calls:
            return self._calls[name]
        group = self._aliasing.graph.group_of[name]
        members = {name_of(member): (member, walk(member)) for member in group.functions}
        if not group.is_recursive:
            callee, nested = members[name]
            may_not_return = any(map(self._may_not_return, nested))
            return self._calls.setdefault(
                name, CallEffects(self._outer_effect(callee, nested), may_not_return)
            )
        found, before = dict.fromkeys(members, CallEffects(Effect.PURE, may_not_return=True)), None
        while found != before:
            self._calls |= found
            before = found
            found = {key: CallEffects(self._outer_effect(*member), True) for key, member in members.items()}
        return found[name]

    def _outer_effect(self, callee: ir.Operation, nested: list[ir.Operation]) -> Effect:
        summary = self._aliasing.summary(callee)
        takes_list = any(isinstance(type_of(x), List) for x in body_of(callee).arguments)
        inner = {x: self.effect_of(x) for x in nested}
        # The summary covers the writes to arrays, and a `raise` or a poll changes nothing.
        writers = [x for x, effect in inner.items() if effect is Effect.WRITES]
        writers = [x for x in writers if definition(x) not in (effects.write, effects.raise_, effects.poll)]
        if (
            summary.writes
            or summary.writes_heap
            or any(takes_list or not isinstance(definition(x), effects.ListAccess) for x in writers)
        ):
            return Effect.WRITES
        numbers_objects = any(
            definition(x) is effects.serial or (x.name == "func.call" and inner[x] is Effect.ALLOCATES)
            for x in nested
        )
        returned = returned_by(callee)
        if numbers_objects or any(
            is_reference(x) or isinstance(type_of(x), List) or type_of(x) == HANDLE for x in returned
        ):
            return Effect.ALLOCATES
        reads_heap = any(
            effect is Effect.READS and (isinstance(definition(x), heap.HeapOp) or x.name == "func.call")
            for x, effect in inner.items()
        ) and any(type_of(x) == HANDLE for x in body_of(callee).arguments)
        return Effect.READS if summary.reads or takes_list or reads_heap else Effect.PURE
