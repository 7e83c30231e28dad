"""The `remove-dead-code` pass. Upstream's passes cannot do this, because IRDL does not say which ops are pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from mlir import ir

from oarlock_dialect.ops.python_numbers import SUPERSEDED
from oarlock_dialect.regions import blocks, flows, operations, producer, walk
from oarlock_transforms.analysis.side_effects import SideEffects
from oarlock_transforms.functions import body_of, host_functions, remove_unused_functions

_CONTROL_OPERANDS = {"scf.if": 1, "scf.for": 3, "scf.while": 0, "scf.condition": 1, "scf.yield": 0}
"""How many of the first operands decide what runs. The others are only passed on."""


def remove_dead_code(module: ir.Module) -> None:
    """Erase the ops, calls, loops, branches and carried values on which nothing observable depends.

    What writes, may raise or may never end is observable.
    """
    side_effects = SideEffects(module)
    for function in host_functions(module):
        nested = walk(function)[1:]
        _sweep(nested, _Liveness(function, nested, side_effects))
    remove_unused_functions(module)


class _Liveness:
    """Everything starts dead, so a carried value that only feeds itself stays dead."""

    def __init__(self, function: ir.Operation, nested: list[ir.Operation], side_effects: SideEffects) -> None:
        self.operations, self.values = {function}, set(body_of(function).arguments)
        self._sources: dict[ir.Value, list[ir.Value]] = defaultdict(list)
        for operation in nested:
            for given, taken in flows(operation):
                self._sources[taken].append(given)
        # Users come first, so most ops are known to be live before their type rule is asked if they raise.
        for operation in reversed(nested):
            if operation not in self.operations and (
                operation.name == "func.return"
                or (side_effects.is_observable(operation) and SUPERSEDED not in operation.attributes)
            ):
                self._mark(operation)

    def _mark(self, root: ir.Operation) -> None:
        waiting = [root]
        while waiting:
            if (operation := waiting.pop()) in self.operations:
                continue
            self.operations.add(operation)
            waiting.append(operation.parent)
            used = list(operation.operands)[: _CONTROL_OPERANDS.get(operation.name)]
            if operation.name == "scf.while":
                waiting.append(operations(blocks(operation)[0])[-1])
            for value in used:
                if value not in self.values:
                    self.values.add(value)
                    used += self._sources.get(value, ())
                    waiting.append(producer(value) or value.owner.owner.operation)

    def positions(self, *columns: Sequence[ir.Value]) -> list[int]:
        """The positions at which any of these equally long lists has a live value."""
        return [k for k, row in enumerate(zip(*columns, strict=True)) if not self.values.isdisjoint(row)]


def _sweep(nested: list[ir.Operation], live: _Liveness) -> None:
    """Users go before what they use. What is nested in a dead op goes with it."""
    for operation in reversed(nested):
        name = operation.name
        if operation in live.operations:
            if name in ("scf.if", "scf.for", "scf.while"):
                _drop_dead_values(operation, live)
        elif (parent := operation.parent) not in live.operations:
            continue
        elif name == "scf.yield":
            _drop_dead_operands(operation, _yielded_positions(parent, live))
        elif name != "oar.poll":  # A loop that stays must still let Ctrl-C in.
            operation.erase()
        if name == "scf.condition" and operation in live.operations:
            _drop_dead_operands(operation, _result_positions(operation.parent, live))


def _result_positions(control: ir.Operation, live: _Liveness) -> list[int]:
    """A loop's result shares its position with an argument of the body, and stays if either is live."""
    results = list(control.results)
    if control.name == "scf.if":
        return live.positions(results)
    return live.positions(results, list(blocks(control)[-1].arguments)[control.name == "scf.for" :])


def _yielded_positions(control: ir.Operation, live: _Liveness) -> list[int]:
    """They are also the positions of a loop's initial values."""
    if control.name == "scf.while":
        return live.positions(list(blocks(control)[0].arguments))
    return _result_positions(control, live)


def _kept_operands(operation: ir.Operation, positions: list[int]) -> list[ir.Value]:
    operands, count = list(operation.operands), _CONTROL_OPERANDS[operation.name]
    return operands[:count] + [operands[count + k] for k in positions]


def _drop_dead_operands(terminator: ir.Operation, positions: list[int]) -> None:
    if len(kept := _kept_operands(terminator, positions)) < len(terminator.operands):
        ir.Operation.create(
            terminator.name, [], kept, loc=terminator.location, ip=ir.InsertionPoint(terminator)
        )
        terminator.erase()


def _drop_dead_values(control: ir.Operation, live: _Liveness) -> None:
    """Replace a loop or a branch by one with only the live operands, block arguments and results."""
    kept, yielded = _result_positions(control, live), _yielded_positions(control, live)
    operands = _kept_operands(control, [] if control.name == "scf.if" else yielded)
    if len(kept) == len(control.results) and len(operands) == len(control.operands):
        return
    results = [control.results[k] for k in kept]
    with ir.InsertionPoint(control), control.location:
        smaller = ir.Operation.create(
            control.name, [x.type for x in results], operands, regions=len(control.regions)
        )
    first = int(control.name == "scf.for")  # The induction variable.
    for old, new, positions in zip(control.regions, smaller.regions, (yielded, kept), strict=False):
        for block in list(old.blocks):
            for k in reversed(range(len(block.arguments) - first)):
                if k not in positions:
                    block.erase_argument(first + k)
            block.append_to(new)
    for result, same in zip(results, smaller.results, strict=True):
        result.replace_all_uses_with(same)
    control.erase()
