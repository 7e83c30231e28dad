"""Takes checks out of a counted loop.

A test that is monotonic in the counter holds on every turn if it holds on the first and the last. The
loop is emitted twice: once with such tests assumed, which leaves a body that LLVM can vectorise, and
once in full, for when an assumption fails and the error must come on the right turn.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Node, Poly


@dataclass
class Assumptions:
    since: int
    """Leaves from this serial on belong to the loop's body."""
    ranges: dict[Node, tuple[Poly, Poly]]
    """Each counter's first and last value."""
    failures: list[Node] = field(default_factory=list)
    """Conditions from before the loop. If none holds, the assumptions are true."""

    def rule_out(self, failed: Node, monotonic_in: Iterable[Poly] = ()) -> bool:
        """Assume that `failed` never holds, if that can be tested before the loop.

        Where it depends on a counter, it must do so only through `monotonic_in`, and be false between
        any two values of those at which it is false.
        """
        moving = [value for value in monotonic_in if not self.is_fixed(value.node)]
        if not all(map(self.is_linear, moving)):
            return False
        corners = (
            dict(zip(self.ranges, ends, strict=True)) for ends in itertools.product(*self.ranges.values())
        )
        ends = [self._at(corner, failed, moving) for corner in corners]
        if not all(map(self.is_fixed, ends)):
            return False
        self.failures += [end for end in ends if end.known is not False]
        return True

    def _at(self, turn: dict[Node, Poly], failed: Node, moving: list[Poly]) -> Node:
        on_turn = {x.node: x.rewritten(lambda node: turn.get(node, Poly.of(node))) for x in moving}
        return nodes.substitute([failed], on_turn, {}, into=lambda node: not self.is_fixed(node))[0]

    def is_fixed(self, node: Node) -> bool:
        return node.newest_leaf < self.since

    def is_linear(self, value: Poly) -> bool:
        moving = ([x for x in factors if not self.is_fixed(x)] for factors, _ in value.terms)
        return all(len(factors) <= 1 and {*factors} <= self.ranges.keys() for factors in moving)
