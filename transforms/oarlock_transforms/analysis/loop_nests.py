"""The values in a nest of counted loops, as expressions of its counters. It reads what `form-kernels` leaves."""

from __future__ import annotations

import numpy as np
from mlir import ir

from oarlock_dialect.builder import decode
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.regions import blocks, operations, producer, walk
from oarlock_dialect.types import INT64, is_buffer, type_of
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.kernel_ir.scalars import SYMBOLIC, constant_of, read_scalar


def counts_by_one(operation: ir.Operation) -> bool:
    return operation.name == "scf.for" and constant_of(operation.operands[2]) == 1


class LoopNest:
    """`loops` count by one, and each holds the next. An invariant expression can be computed before them all."""

    def __init__(self, *loops: ir.Operation) -> None:
        self.loops = loops
        self.steps = walk(loops[0])[1:]
        """Every op in the nest, in program order."""
        self._inside = {loops[0], *self.steps}
        self._expressions: dict[ir.Value, Node] = {}
        self._invariant: dict[Node, bool] = {}
        self.ranges = {
            self.expression(blocks(loop)[0].arguments[0]): (
                self.polynomial(loop.operands[0]),
                self.polynomial(loop.operands[1]) - 1,
            )
            for loop in loops
        }
        """Each counter's first and last value, the outermost first."""

    @property
    def is_rectangular(self) -> bool:
        return all(self.is_invariant(end.node) for ends in self.ranges.values() for end in ends)

    def expression(self, value: ir.Value, dtype: np.dtype | None = None) -> Node:
        """What `value` computes. A load, a carried value and the like are leaves. `dtype` gives it a sign."""
        if value not in self._expressions:
            self._expressions[value] = self._read(value)
        node = self._expressions[value]
        return node if dtype is None else nodes.cast(node, dtype)

    def polynomial(self, value: ir.Value) -> Poly:
        return Poly.of(self.expression(value, INT64))

    def assume_equal(self, value: ir.Value, other: ir.Value) -> None:
        """Read `value` as `other`. No expression that uses it may have been asked for yet."""
        self._expressions[value] = self.expression(other)

    def is_invariant(self, node: Node) -> bool:
        if node not in self._invariant:
            self._invariant[node] = all(map(self.is_invariant, node.operands))
        return self._invariant[node]

    def is_linear(self, value: Poly) -> bool:
        """Whether it is a sum of invariants, and of counters times invariants."""
        moving = ([x for x in factors if not self.is_invariant(x)] for factors, _ in value.terms)
        return all(len(factors) <= 1 and {*factors} <= self.ranges.keys() for factors in moving)

    def slopes(self, value: Poly) -> list[Poly]:
        """How much a linear `value` grows with each counter."""
        return [
            Poly((tuple(x for x in xs if x is not counter), c) for xs, c in value.terms if counter in xs)
            for counter in self.ranges
        ]

    def _read(self, value: ir.Value) -> Node:
        source, dtype = producer(value), type_of(value).dtype
        is_inside = (source or value.owner.owner.operation) in self._inside
        if source is not None and (node := self._read_result(source, value, is_inside)):
            return node
        if source is not None and source.name == "oar.load":
            dtype = decode(source).attributes.get("element", type_of(source.operands[0]).dtype)
        leaf = nodes.leaf(value, dtype)
        self._invariant[leaf] = not is_inside
        return leaf

    def _read_result(self, source: ir.Operation, value: ir.Value, is_inside: bool) -> Node | None:
        """Before the nest only index arithmetic is followed, since any other value is at hand there."""
        name, dtype = source.name, type_of(value).dtype
        if name in ("arith.constant", "oar.constant"):
            return nodes.constant(constant_of(value, dtype), dtype)
        if name in ("arith.addi", "arith.muli") and dtype == INT64:
            left, right = map(self.polynomial, source.operands)
            return (left + right if name == "arith.addi" else left * right).node
        if name == "oar.size":
            return self.expression(source.operands[0])
        if is_inside and name in SYMBOLIC:
            scalar, operands = read_scalar(source)
            return nodes.make(scalar.op, [self.expression(*x) for x in operands], scalar.dtype, scalar.detail)
        if is_inside and name == "scf.if" and not is_buffer(value):
            position = ir.OpResult(value).result_number
            sides = (operations(side)[-1].operands[position] for side in blocks(source))
            condition = self.expression(source.operands[0])
            return nodes.apply(ew.where, condition, *(self.expression(x, dtype) for x in sides))
        return None
