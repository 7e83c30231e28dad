"""Says why ops that look like a pattern are not replaced. PDL itself reports only what it has matched."""

from __future__ import annotations

from collections.abc import Iterator

from mlir import ir

from oarlock.rewrite.errors import Declined
from oarlock.rewrite.matching.driver import place_of
from oarlock.rewrite.matching.planner import Planner, Wrong
from oarlock.rewrite.patterns.graph import Node
from oarlock_dialect.regions import producer, walk
from oarlock_transforms.functions import host_functions

Found = dict[Node, ir.Value]


def explanations(module: ir.Module, planner: Planner) -> Iterator[str]:
    """One line for each op of the kind that the pattern ends with."""
    rule = planner.rule
    for function in host_functions(module):
        ends = {
            output: [operation for operation in walk(function) if operation.name == f"oar.{output.name}"]
            for output in rule.outputs
        }
        for operation in ends[rule.root]:
            yield f"{place_of(operation)}{rule.root.name}: {_verdict(planner, operation, ends)}"


def _verdict(planner: Planner, root: ir.Operation, ends: dict[Node, list[ir.Operation]]) -> str:
    rule = planner.rule
    try:
        start = _extended({}, rule.root, root.result)
    except Declined as reason:
        return f"no match: {reason}"
    reasons = []
    for found in _completed(start, [output for output in rule.outputs if output not in start], ends):
        try:
            planner.plan({node: found[node].owner.operation for node in rule.matched})
        except Declined as reason:
            reasons.append(str(reason))
        except Wrong as wrong:
            return f"matches, but the pass is wrong here: {wrong}"
        else:
            return "matches"
    return (
        f"no match: {'; '.join(dict.fromkeys(reasons)) or 'no ops on the same inputs give the other outputs'}"
    )


def _completed(found: Found, missing: list[Node], ends: dict[Node, list[ir.Operation]]) -> Iterator[Found]:
    if not missing:
        yield found
        return
    output, *others = missing
    for candidate in ends[output]:
        if candidate.result not in found.values():
            try:
                extended = _extended(found, output, candidate.result)
            except Declined:
                continue
            yield from _completed(extended, [node for node in others if node not in extended], ends)


def _extended(found: Found, node: Node, value: ir.Value) -> Found:
    if node in found:
        if found[node] != value:
            raise Declined(f"the pattern uses `{node.name}` twice, but these are two values")
        return found
    found = {**found, node: value}
    if node.op is None:
        return found
    source = producer(value)
    if source is None or source.name != f"oar.{node.name}":
        came = "an argument" if source is None else f"`{source.name.removeprefix('oar.')}`"
        raise Declined(f"there is {came} where the pattern has `{node.name}`")
    if len(source.operands) != len(node.operands):
        raise Declined(
            f"`{node.name}` has {len(source.operands)} operands, run-time sizes and bounds included, "
            f"but the pattern gives it {len(node.operands)}"
        )
    for operand, given in zip(node.operands, source.operands, strict=True):
        found = _extended(found, operand, given)
    return found
