"""Which expressions of a function decide whether a loop ends. Another thread may be meant to change their outcome."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import gast

from oarlock.frontend.syntax.liveness import own_nodes

_LOOPS = (gast.For, gast.While)


@dataclass(frozen=True)
class ExitTest:
    """An operand of `and`, `or` and `not` in such an expression."""

    loops: tuple[Any, ...]
    """The function's loops around it. With none, it guards a `raise`, which may end a caller's loop."""
    is_alone: bool = False
    """It ends the loop whatever else holds."""
    may_poll_a_list: bool = False
    """It tests a length in a `while True`."""
    heads_a_loop: bool = False
    """It is in the test of a `while` itself."""


def exit_tests(nodes: Sequence[Any]) -> dict[Any, ExitTest]:
    """`nodes` are all of a function's own, each before those inside it."""
    tests: dict[Any, ExitTest] = {}
    for node in nodes:
        if isinstance(node, gast.If) and any(isinstance(x, gast.Raise) for x in (*node.body, *node.orelse)):
            tests |= {operand: ExitTest(()) for operand in _operands(node.test)}
    for loop in (node for node in nodes if isinstance(node, _LOOPS)):
        for test, is_direct, may_poll in _deciding(loop):
            operands = [*_operands(test)]
            for operand in operands:
                known = tests.get(operand, ExitTest(()))
                tests[operand] = ExitTest(
                    (*known.loops, loop),
                    known.is_alone or (is_direct and len(operands) == 1),
                    known.may_poll_a_list or (may_poll and _tests_length(operand)),
                    known.heads_a_loop or test is getattr(loop, "test", None),
                )
    return tests


def _deciding(loop: Any) -> Iterator[tuple[Any, bool, bool]]:
    """Each expression, whether it leads straight out of the loop, and whether it may poll a list."""
    inside, is_while = own_nodes(*loop.body), isinstance(loop, gast.While)
    nested = {x for inner in inside if isinstance(inner, _LOOPS) for x in own_nodes(*inner.body)}
    jumps = (gast.Break, gast.Continue) if is_while else (gast.Break,)
    exits = {x for x in inside if isinstance(x, gast.Return) or (isinstance(x, jumps) and x not in nested)}
    branches = [x for x in inside if isinstance(x, gast.If)]
    found = [(loop.test, True)] if is_while else []
    found += [(x.test, not exits.isdisjoint(x.body + x.orelse)) for x in branches if exits & {*own_nodes(x)}]

    # A local may carry the verdict: `stop = flags.stop`, or `done = True` under a test.
    carriers = {x.id for test, _ in found for x in _operands(test) if isinstance(x, gast.Name)}
    assignments = {
        x
        for x in inside
        if isinstance(x, gast.Assign) and any(getattr(target, "id", None) in carriers for target in x.targets)
    }
    found += [(x.value, False) for x in assignments]
    found += [(x.test, False) for x in branches if not assignments.isdisjoint(x.body + x.orelse)]
    yield from ((test, is_direct, False) for test, is_direct in found)
    if is_while and isinstance(loop.test, gast.Constant):
        yield from (
            (x.test, False, True)
            for x in branches
            if x in loop.body and any(map(_tests_length, _operands(x.test)))
        )


def _operands(test: Any) -> Iterator[Any]:
    match test:
        case gast.BoolOp(values=values):
            yield from (operand for value in values for operand in _operands(value))
        case gast.UnaryOp(op=gast.Not(), operand=operand):
            yield from _operands(operand)
        case _ if not isinstance(test, gast.Constant):
            yield test


def _tests_length(test: Any) -> bool:
    match test.left if isinstance(test, gast.Compare) else test:
        case gast.Call(func=gast.Name(id="len")):
            return True
    return isinstance(test, gast.Name | gast.Attribute)
