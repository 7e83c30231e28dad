"""Finds the Python ints that only count, and so need no test for overflow.

One starts below 2**60 and moves by at most `LONGEST_STEP` at a time. To leave 64 bits would take over 10**18 steps.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from mlir import ir

from oarlock_dialect.builder import decode, definition
from oarlock_dialect.ops import arrays, effects
from oarlock_dialect.regions import blocks, flows, producer, reached
from oarlock_dialect.types import PY_BOOL, PY_INT, type_of

LARGEST_START, LONGEST_STEP = 2**60, 2


def _is_at_most(value: ir.Value, limit: int) -> bool:
    if type_of(value) != PY_INT or (source := producer(value)) is None:
        return type_of(value) == PY_BOOL
    return definition(source) is arrays.constant and abs(int(decode(source).attributes["value"])) <= limit


def _moves(step: ir.Operation) -> list[tuple[ir.Value, ir.Value]]:
    """Each (from, to) pair in which the second is the first, or one short step from it."""
    operands = list(step.operands)
    if step.name in ("oar.py_add", "oar.py_sub"):
        return [
            (x, step.result) for x, other in (operands, operands[::-1]) if _is_at_most(other, LONGEST_STEP)
        ]
    if step.name == "scf.for" and _is_at_most(operands[2], LONGEST_STEP):
        return [(operands[0], blocks(step)[0].arguments[0]), *flows(step)]
    return list(flows(step))


def counters(steps: Iterable[ir.Operation]) -> set[ir.Value]:
    def is_start(value: ir.Value) -> bool:
        source = producer(value)
        is_length = source is not None and definition(source) in (
            arrays.dim,
            effects.list_length,
            arrays.undefined,
        )
        return is_length or _is_at_most(value, LARGEST_START)

    edges = defaultdict(list)
    for given, taken in (move for step in steps for move in _moves(step) if type_of(move[1]) == PY_INT):
        edges[given].append(taken)
    moved = {taken for followers in edges.values() for taken in followers}
    return moved - reached((x for x in edges if x not in moved and not is_start(x)), edges)
