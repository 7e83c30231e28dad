"""Where a replacement can go: after its inputs, before its users, and without moving any effect."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mlir import ir

from oarlock.rewrite.errors import Declined
from oarlock_dialect.builder import decode, definition
from oarlock_dialect.regions import walk
from oarlock_dialect.schema import Effect, Errors


@dataclass(frozen=True)
class Placement:
    """The replacement goes where `last` is. The ops in `late` are before that now, and must follow it."""

    last: ir.Operation
    late: Sequence[ir.Operation] = ()

    def make_room(self, root: ir.Operation) -> None:
        """The driver inserts just before `root`."""
        if root != self.last:
            root.move_after(self.last)
        for operation in reversed(self.late):
            operation.move_after(root)


def placement(
    matched: Collection[ir.Operation], outputs: Sequence[ir.Operation], errors: dict[ir.Operation, Errors]
) -> Placement:
    """`matched` are all in one block, and `errors` has what those that can fail may raise."""
    if len(outputs) == 1 and all(operation == outputs[0] for operation in errors):
        return Placement(outputs[0])
    span = _span({*outputs, *errors})
    raised = {error for listed in errors.values() for error in listed}
    waiting = {output.result for output in outputs}
    """The values that cannot exist until the replacement has run."""
    late: list[ir.Operation] = []
    holds_effect = False
    for operation in span:
        if operation in matched:
            if any(
                operand in waiting and operand.owner.operation not in matched
                for operand in operation.operands
            ):
                raise Declined(
                    "an input is computed after an effect that follows one of the outputs"
                    if holds_effect
                    else "an input is computed from one of the outputs, so the replacement would make a cycle"
                )
            continue
        effects, its_errors = _behaviour(operation)
        if raised and (Effect.WRITES in effects or (len(raised.union(its_errors)) > 1 and its_errors)):
            raise Declined("the match may raise an error, which would change places with an effect inside it")
        is_ordered = bool(effects & {Effect.READS, Effect.WRITES} or its_errors)
        uses_output = any(x in waiting for nested in walk(operation) for x in nested.operands)
        if uses_output or (is_ordered and holds_effect):
            late.append(operation)
            waiting.update(operation.results)
            holds_effect |= is_ordered
    return Placement(span[-1], late)


def _span(wanted: set[ir.Operation]) -> list[ir.Operation]:
    """The ops from the first of `wanted` to the last.

    It walks on from each at once. Asking MLIR which comes first renumbers the whole block after each move.
    """
    walks = [([start], wanted - {start}) for start in wanted]
    while True:
        for passed, missing in walks:
            if not missing:
                return passed
            if (following := ir.InsertionPoint.after(passed[-1]).ref_operation) is not None:
                passed.append(following.operation)
                missing.discard(passed[-1])


def _behaviour(operation: ir.Operation) -> tuple[set[Effect], set[type[Exception]]]:
    """The effects and errors of an op and of all that is nested in it."""
    effects, errors = set(), set[type[Exception]]()
    for nested in walk(operation):
        if (op := definition(nested)) is not None:
            effects.add(op.effect)
            errors.update(decode(nested).raises())
    return effects, errors
