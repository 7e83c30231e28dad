"""The ranges of a lowered program's integers, and so which of its checks cannot fail."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mlir import ir

from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import flows, producer, reached
from oarlock_dialect.types import BOOL, INT64, type_of
from oarlock_transforms.analysis.loop_nests import LoopNest
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.kernel_ir.scalars import constant_of

CHECKS = ("oar.check", "oar.check_index")

MODEST = 2**61
"""The sum and the difference of two ints of this magnitude fit in 64 bits."""

SHORT = 2**30
"""So do the sums of a few products of ints of this magnitude."""

LARGEST_START, LONGEST_STEP = 2**60, 4
"""A counter starts within the first and moves by at most the second, so it needs 10**18 steps to overflow."""


class Risk(NamedTuple):
    """A check passes, and `oar.check_index` gives its index unchanged, wherever `condition` is false.

    Between two values of the `monotonic_in` polynomials at which it is false, it is false too.
    """

    condition: Node
    monotonic_in: tuple[Poly, ...] = ()


class CheckRanges:
    """Sorts the checks in a rectangular nest by whether one test before the nest can stand for them.

    A condition that is monotonic in linear functions of the counters is false in every iteration if it is
    false at the corners of the nest. Afterwards the nest reads each `hoistable` index check as its index, and
    with `assume_all` the `remaining` ones too, whose risks the caller must then test.
    """

    def __init__(self, nest: LoopNest, assume_all: bool = False) -> None:
        self.nest = nest
        self.hoistable: set[ir.Operation] = set()
        self.remaining: dict[ir.Operation, Risk] = {}
        failures: list[Node] = []
        for check in (step for step in nest.steps if step.name in CHECKS):
            if (at_corners := self._at_corners(risk := self._risk(check))) is None:
                self.remaining[check] = risk
            else:
                self.hoistable.add(check)
                failures += at_corners
            if check.results and (assume_all or at_corners is not None):
                nest.assume_equal(check.result, check.operands[0])
        self.may_fail = nodes.either(*dict.fromkeys(failures))
        """An invariant condition. If it is false, all the `hoistable` checks pass."""

    def _risk(self, check: ir.Operation) -> Risk:
        if check.name == "oar.check_index":
            index, size = map(self.nest.polynomial, check.operands)
            return Risk(nodes.beyond(index, size), (index, size))
        failed = self.nest.expression(check.operands[0])
        return (not self.nest.is_invariant(failed) and _risk_of_overflow(failed)) or Risk(failed)

    def _at_corners(self, risk: Risk) -> list[Node] | None:
        nest = self.nest
        if nest.is_invariant(risk.condition):
            return [risk.condition]
        moving = [value for value in risk.monotonic_in if not nest.is_invariant(value.node)]
        if not moving or not all(map(nest.is_linear, moving)):
            return None

        def at(corner: dict[Node, Poly]) -> Node:
            values = {x.node: x.rewritten(lambda node: corner.get(node, Poly.of(node))) for x in moving}
            return nodes.substitute([risk.condition], values, {}, into=lambda x: not nest.is_invariant(x))[0]

        corners = itertools.product(*nest.ranges.values())
        found = [at(dict(zip(nest.ranges, corner, strict=True))) for corner in corners]
        if not all(map(nest.is_invariant, found)):
            return None
        return found + [condition for value in moving for condition in self._may_wrap(value)]

    def _may_wrap(self, value: Poly) -> Iterator[Node]:
        """A long stride can wrap all the way around, so that both ends are in range and the middle is not."""
        for slope, (first, last) in zip(self.nest.slopes(value), self.nest.ranges.values(), strict=True):
            if slope.known is None or abs(slope.known) > LONGEST_STEP:
                yield nodes.beyond(slope + SHORT, Poly.of(2 * SHORT))
                yield nodes.beyond(last - first + 1, Poly.of(SHORT))


def _risk_of_overflow(failed: Node) -> Risk | None:
    """A sum, a difference or a constant multiple cannot overflow while its operands are modest."""
    if failed.op is not lowered.fails or failed.operands[0].dtype != INT64:
        return None
    name, operands = failed.detail[0].name, failed.operands
    factors = [abs(x.known) for x in operands if x.known is not None]
    if name in ("py_add", "py_sub"):
        limit = MODEST
    elif name == "py_mul" and len(factors) == 1:
        limit, operands = MODEST // max(factors[0], 1), tuple(x for x in operands if x.known is None)
    else:
        return None
    shifted = tuple(Poly.of(x) + limit for x in operands)
    is_large = nodes.either(*(nodes.beyond(x, Poly.of(2 * limit)) for x in shifted))
    return None if is_large.known or not limit else Risk(is_large, shifted)


def is_short_step(value: ir.Value) -> bool:
    return _magnitude(value) <= LONGEST_STEP


def _magnitude(value: ir.Value) -> float:
    """A bound on the absolute value of an int that is made of constants and bools."""
    if (known := constant_of(value)) is not None:
        return abs(known)
    if (source := producer(value)) is None:
        return math.inf
    if source.name in ("arith.addi", "arith.muli"):
        left, right = map(_magnitude, source.operands)
        return left + right if source.name == "arith.addi" else max(left, 1) * max(right, 1)
    return 1 if source.name == "oar.cast" and type_of(source.operands[0]).dtype == BOOL else math.inf


def counters_among(values: Iterable[ir.Value]) -> set[ir.Value]:
    """The ints that start as a length or a modest constant on every path, and move only by short steps."""
    incoming: dict[ir.Operation, dict[ir.Value, list[ir.Value]]] = {}

    def origins(value: ir.Value) -> list[ir.Value] | None:
        """The values that this one is at most a short step from. `None` if it may be anything."""
        source = producer(value)
        owner = source or value.owner.owner.operation
        if _magnitude(value) <= LARGEST_START or owner.name in ("oar.size", "oar.records_length"):
            return []
        operands = list(owner.operands)
        if owner.name == "arith.addi":
            return next(([x] for x, step in (operands, operands[::-1]) if is_short_step(step)), None)
        if owner.name == "arith.muli":
            return operands[:1] if constant_of(operands[1]) == -1 else None
        if owner.name == "scf.for" and source is None and value == value.owner.arguments[0]:
            return operands[:1] if is_short_step(operands[2]) else None
        if owner not in incoming:
            incoming[owner] = defaultdict(list)
            for given, taken in flows(owner):
                incoming[owner][taken].append(given)
        return incoming[owner].get(value)

    seen, unbounded, followers, waiting = set(), [], defaultdict(list), list(values)
    while waiting:
        if (value := waiting.pop()) not in seen:
            seen.add(value)
            if (found := origins(value)) is None:
                unbounded.append(value)
            for origin in found or ():
                followers[origin].append(value)
                waiting.append(origin)
    return seen - reached(unbounded, followers)
