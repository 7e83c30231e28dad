"""Decides whether ops that have a pattern's form are replaced, and by exactly what."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from mlir import ir

from oarlock.rewrite.checking.equivalence import Tolerance, counter_example
from oarlock.rewrite.errors import Declined
from oarlock.rewrite.matching.normalisation import WRITABLE_VIEWS
from oarlock.rewrite.matching.placement import Placement, placement
from oarlock.rewrite.patterns.binding import Binding
from oarlock.rewrite.patterns.graph import Node
from oarlock.rewrite.patterns.rule import Rule
from oarlock_dialect.builder import decode, definition
from oarlock_dialect.ops import arrays, effects, views
from oarlock_dialect.ops.elementwise import is_value
from oarlock_dialect.regions import producer, walk
from oarlock_dialect.schema import Errors, Invalid, Unsupported
from oarlock_dialect.spelling import constant_type
from oarlock_dialect.types import Array, Number, describe_shape, type_of
from oarlock_transforms.analysis.aliasing import alias_classes, is_reference

Match = Mapping[Node, ir.Operation]
"""The op that each op of a pattern has matched."""


class Wrong(Exception):
    """The rule would change what the matched ops do. The message says how."""


@dataclass(frozen=True)
class Plan:
    match: Match
    binding: Binding
    placement: Placement


@dataclass
class _Verdict:
    """All that follows from the types and attributes of a match, which many matches share."""

    binding: Binding
    declined: str | None = None
    errors: dict[Node, Errors] | None = None
    """What the matched ops may raise. `None` until the replacement has been worked out and checked."""


class Planner:
    def __init__(self, rule: Rule, tolerance: Tolerance | None) -> None:
        """Without a `tolerance`, values are not checked. Types always are."""
        self.rule, self.tolerance = rule, tolerance
        self._verdicts: dict[Hashable, _Verdict] = {}
        self._replaced = [node for node in rule.matched if node.op is not arrays.constant]
        self._transposes = any(node.op is views.transpose for node in (*rule.matched, *rule.made))
        self._only_views = all(node.op in WRITABLE_VIEWS for node in (*rule.matched, *rule.made))
        """Once checked, such a rule holds for references too: equal elements mean the same memory."""
        self._shows_order = functools.cache(_shows_order)

    def plan(self, match: Match) -> Plan:
        """Raises `Declined` or `Wrong`."""
        inputs = {
            operand: value
            for node, operation in match.items()
            for operand, value in zip(node.operands, operation.operands, strict=True)
            if operand.op is None
        }
        verdict = self._verdict(match, inputs)
        if verdict.declined is not None:
            raise Declined(verdict.declined)
        operations = {match[node] for node in self._replaced}
        self._require_private(match, operations, inputs)
        if self._transposes and self._shows_order(_function_of(match[self.rule.root])):
            raise Declined(
                "transposes decide how NumPy orders a new array in memory, and this program can tell: "
                "it writes to an array that it reshapes"
            )
        raised = verdict.errors or {node: verdict.binding.raises(node) for node in self._replaced}
        place = placement(
            operations,
            [match[output] for output in self.rule.outputs],
            {match[node]: errors for node, errors in raised.items() if errors},
        )
        if verdict.errors is None:
            try:
                self._work_out(verdict.binding)
            except Declined as reason:
                verdict.declined = str(reason)
                raise
            verdict.errors = raised
        return Plan(match, verdict.binding, place)

    def _verdict(self, match: Match, inputs: Mapping[Node, ir.Value]) -> _Verdict:
        attributes = [op.attributes[name] for node, op in match.items() for name in node.op.attributes]  # type: ignore[union-attr]
        key = (*(value.type for value in inputs.values()), *attributes)
        if key not in self._verdicts:
            types = {node: type_of(value) for node, value in inputs.items()}
            types |= {node: type_of(operation.result) for node, operation in match.items()}
            binding = Binding(types, {node: decode(op).attributes for node, op in match.items()})
            self._verdicts[key] = verdict = _Verdict(binding)
            try:
                self._require_conditions(binding)
            except Declined as reason:
                verdict.declined = str(reason)
        return self._verdicts[key]

    def _require_conditions(self, binding: Binding) -> None:
        for node in self.rule.inputs:
            if not (is_value(binding.types[node]) or (self._only_views and self.tolerance is not None)):
                raise Declined(f"`{node.name}` is an array that the program writes to or hands back")
            if node in self.rule.specs:
                _require_fit(node, binding.types[node], self.rule.specs[node])
        try:
            for node in self.rule.matched:
                for name in node.attributes:
                    _require_attribute(node, name, binding)
            for condition in self.rule.conditions:
                condition.evaluate(binding)
        except (LookupError, ArithmeticError, ValueError) as error:
            raise Declined(f"the pattern's attributes and conditions do not apply here: {error}") from None

    def _require_private(
        self, match: Match, operations: set[ir.Operation], inputs: Mapping[Node, ir.Value]
    ) -> None:
        if len(operations) != len(self._replaced):
            raise Declined("one op would have to match two ops of the pattern")
        for node, value in inputs.items():
            if producer(value) in operations:
                raise Declined(
                    f"`{node.name}` is computed inside the match, so the replacement would make a cycle"
                )
        block = match[self.rule.root].block
        for node in self._replaced:
            operation = match[node]
            if operation.block != block:
                raise Declined(f"`{node.name}` is not in the same loop or branch as the rest")
            if node not in self.rule.outputs:
                for use in operation.result.uses:
                    if (user := use.owner.operation) not in operations:
                        raise Declined(
                            f"the result of `{node.name}` is also used outside the match, by {user.name}"
                        )

    def _work_out(self, binding: Binding) -> None:
        rule = self.rule
        try:
            for node in rule.resolved:
                binding.resolve(node)
            for condition in rule.late_conditions:
                condition.evaluate(binding)
        except (Invalid, Unsupported, LookupError, ArithmeticError, ValueError, TypeError) as error:
            raise self._misfit(f"the replacement cannot be built: {error}", binding) from None
        pairs = [
            (binding.types[a], binding.types[b]) for a, b in zip(rule.outputs, rule.results, strict=True)
        ]
        for old, new in pairs:
            if not _may_be_equal(old, new):
                raise self._misfit(
                    f"the replacement gives {_described(new)} in place of {_described(old)}", binding
                )
        if self.tolerance is not None and (found := counter_example(rule, binding, self.tolerance)):
            raise Wrong(found)
        if any(old != new for old, new in pairs):
            raise Declined("the replacement's result does not have the same open dimensions as the pattern's")

    def _misfit(self, cause: str, binding: Binding) -> Exception:
        """A pass is written for arrays. It may also apply to a Python number, but need not."""
        rule = self.rule
        if any(isinstance(binding.types[node], Number) and node not in rule.specs for node in rule.inputs):
            return Declined(f"an input is a Python number that `input_specs` does not declare, and {cause}")
        given = "".join(f"\n    {node.name}: {_described(binding.types[node])}" for node in rule.inputs)
        return Wrong(f"{cause}, given{given}")


def _function_of(operation: ir.Operation) -> ir.Operation:
    while operation.name != "func.func":
        operation = operation.parent
    return operation


def _shows_order(function: ir.Operation) -> bool:
    """Whether a write may or may not show through a reshape, depending on a computed array's order."""
    sensitive = [x.operands[0] for x in walk(function) if definition(x) in (views.reshape, arrays.is_packed)]
    if not (references := [*filter(is_reference, sensitive)]):
        return False
    classes = alias_classes(function)
    makers = (
        producer(x)
        for group in {*map(classes.get, references)}
        if group and group.written
        for x in group.members
    )
    return any(
        maker is not None and definition(maker) is effects.new and "order" not in maker.attributes
        for maker in makers
    )


def _require_fit(node: Node, type_: Array | Number, wanted: Array | Number) -> None:
    sizes = zip(wanted.shape, type_.shape, strict=True)
    if not (_may_be_equal(type_, wanted) and all(size in (None, n) for size, n in sizes)):
        raise Declined(f"`{node.name}` is {_described(type_)}, but `input_specs` wants {_described(wanted)}")


def _require_attribute(node: Node, name: str, binding: Binding) -> None:
    found, wanted = binding.read(node, name), binding.wanted(node, name)
    if node.op is arrays.constant:
        same_type = constant_type(binding.spelt(node, name)) == binding.types[node]
        fits = same_type and np.asarray(found).tobytes() == wanted.tobytes()
    else:
        fits = np.array_equal(found, wanted) if isinstance(wanted, np.ndarray) else found == wanted
    if not fits:
        raise Declined(f"`{node.name}` has {name} = {found!r}, but the pattern wants {wanted}")


def _may_be_equal(a: Any, b: Any) -> bool:
    if type(a) is not type(b) or a.dtype != b.dtype or len(a.shape) != len(b.shape):
        return False
    return all(None in pair or pair[0] == pair[1] for pair in zip(a.shape, b.shape, strict=True))


def _described(type_: Array | Number) -> str:
    if isinstance(type_, Number):
        return f"a Python {type_.python.__name__}"
    return f"an array of shape {describe_shape(type_.shape)} and dtype {type_.dtype}"
