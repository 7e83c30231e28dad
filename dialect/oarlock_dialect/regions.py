"""Nested blocks: walking them, and building `scf` ops inside out, so that the blocks give the result types."""

from __future__ import annotations

import copy
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from mlir import ir


class Draft:
    """A block, parked at the insertion point until an op adopts it or it is discarded."""

    def __init__(self) -> None:
        self._holder = ir.Operation.create("scf.execute_region", regions=1)
        self.block = self._holder.regions[0].blocks.append()

    def argument(self, type_: ir.Type) -> ir.Value:
        return self.block.add_argument(type_, ir.Location.current)

    def end(self, values: Sequence[ir.Value], terminator: str = "scf.yield") -> None:
        ir.Operation.create(terminator, operands=list(values), ip=ir.InsertionPoint(self.block))

    def copy(self) -> Draft:
        twin = copy.copy(self)
        twin._holder = self._holder.clone().operation
        twin.block = twin._holder.regions[0].blocks[0]
        return twin

    def discard(self) -> None:
        self._holder.erase()


def assemble(
    name: str, operands: Sequence[ir.Value], results: Sequence[ir.Type], *drafts: Draft
) -> list[ir.Value]:
    """Create the op `name` with one region for each draft, and return its results."""
    operation = ir.Operation.create(name, list(results), list(operands), regions=len(drafts))
    for region, draft in zip(operation.regions, drafts, strict=True):
        draft.block.append_to(region)
        draft.discard()
    return list(operation.results)


def operations(block: ir.Block) -> list[ir.Operation]:
    return [view.operation for view in block.operations]


def blocks(operation: ir.Operation) -> list[ir.Block]:
    return [block for region in operation.regions for block in region.blocks]


def walk(operation: ir.Operation) -> list[ir.Operation]:
    """`operation` and all that is nested in it, in program order."""
    # The callback runs no Python code, in which the bindings would turn Ctrl-C into a RuntimeError.
    found: dict[ir.Operation, ir.WalkResult] = defaultdict(itertools.repeat(ir.WalkResult.ADVANCE).__next__)
    operation.walk(found.__getitem__, ir.WalkOrder.PRE_ORDER)
    return list(found)


def producer(value: ir.Value) -> ir.Operation | None:
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner.operation


def flows(operation: ir.Operation) -> Iterator[tuple[ir.Value, ir.Value]]:
    """Each (from, to) pair along which an `scf` op hands a value on."""
    if operation.name not in ("scf.if", "scf.for", "scf.while"):
        return
    results, bodies = list(operation.results), blocks(operation)
    ends = [list(operations(body)[-1].operands) for body in bodies]
    entries = [list(body.arguments) for body in bodies]
    if operation.name == "scf.if":
        edges = [(end, results) for end in ends]
    elif operation.name == "scf.for":
        starts = list(operation.operands)[3:]
        edges = [(given, taken) for given in (starts, ends[0]) for taken in (entries[0][1:], results)]
    else:
        passed = ends[0][1:]
        edges = [
            (list(operation.operands), entries[0]),
            (passed, entries[1]),
            (passed, results),
            (ends[1], entries[0]),
        ]
    for given, taken in edges:
        yield from zip(given, taken, strict=True)


def reached(
    starts: Iterable[ir.Value],
    edges: Mapping[ir.Value, Sequence[ir.Value]],
    enters: Callable[[ir.Value], bool] = lambda value: True,
) -> set[ir.Value]:
    """The values that `edges` lead to from `starts`, through only those that `enters` accepts."""
    found, waiting = set(), list(starts)
    while waiting:
        if (value := waiting.pop()) not in found and enters(value):
            found.add(value)
            waiting += edges.get(value, ())
    return found
