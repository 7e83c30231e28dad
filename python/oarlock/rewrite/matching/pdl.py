"""Writes a rule as a PDL pattern."""

from __future__ import annotations

from dataclasses import dataclass, field

from mlir import ir
from mlir.dialects import pdl

from oarlock.rewrite.patterns.graph import Node
from oarlock.rewrite.patterns.rule import Rule
from oarlock_dialect.builder import encode_attribute
from oarlock_dialect.ops import arrays
from oarlock_dialect.ops.composites import Composite
from oarlock_dialect.schema import ROW_LENGTH
from oarlock_dialect.types import Array, Number, to_mlir


@dataclass
class Callbacks:
    """The names of the Python functions that one pattern calls."""

    admit: str
    """The constraint. It gets the type of each matched op's result, and then each matched op."""
    begin: str
    """Gets the matched ops, before anything is changed."""
    locate: str
    """Gets the new ops, to give them source locations."""
    derived: dict[str, tuple[Node, str | None]] = field(default_factory=dict)
    """Each gives an attribute of a new op or, for `None`, the type of its result."""


def add_pattern(module: ir.Module, name: str, rule: Rule, benefit: int) -> Callbacks:
    callbacks = Callbacks(f"{name}.admit", f"{name}.begin", f"{name}.locate")
    pattern = pdl.PatternOp(benefit, name, ip=ir.InsertionPoint(module.body))
    with ir.InsertionPoint(pattern.body):
        values = {node: pdl.OperandOp(_fixed_type(rule.specs.get(node))).result for node in rule.inputs}
        types: list[ir.Value] = []
        matched: dict[Node, ir.Value] = {}
        for node in rule.matched:
            operands = [_value(operand, values, matched) for operand in node.operands]
            literals = {key: _literal(node, key) for key in node.options if _can_compare(node, key)}
            types.append(pdl.TypeOp().result)
            attributes = {key: value for key, value in literals.items() if value is not None}
            matched[node] = pdl.OperationOp(f"oar.{node.name}", operands, attributes, types[-1:]).result
        # PDL runs a constraint after all other tests of its first deepest argument, and tests types last.
        pdl.ApplyNativeConstraintOp([], callbacks.admit, [*types, *matched.values()])
        with ir.InsertionPoint(pdl.RewriteOp(matched[rule.root]).add_body()):
            _rewrite(name, rule, {node: values[node] for node in rule.inputs}, matched, callbacks)
    return callbacks


def _rewrite(
    name: str, rule: Rule, values: dict[Node, ir.Value], matched: dict[Node, ir.Value], callbacks: Callbacks
) -> None:
    made: dict[Node, ir.Value] = {}

    def derived(node: Node, attribute: str | None) -> ir.Value:
        callback = f"{name}.{node.name}{len(made)}.{attribute or 'result_type'}"
        callbacks.derived[callback] = (node, attribute)
        kind = pdl.AttributeType.get() if attribute else pdl.TypeType.get()
        return pdl.ApplyNativeRewriteOp([kind], callback, [matched[rule.root]]).results[0]

    pdl.ApplyNativeRewriteOp([], callbacks.begin, list(matched.values()))
    for node in rule.made:
        assert node.op is not None
        operands = [_value(operand, values, made) for operand in node.operands]
        attributes = {}
        for key in node.op.attributes:
            attributes[key] = derived(node, key) if (literal := _literal(node, key)) is None else literal
        if any(operand.startswith("*") for operand in node.op.operands):
            unused = len(node.op.operands) - 1 + ROW_LENGTH - len(operands)
            segments = ir.DenseI32ArrayAttr.get([1] * len(operands) + [0] * unused)
            attributes["operandSegmentSizes"] = pdl.AttributeOp(value=segments).result
        made[node] = pdl.OperationOp(f"oar.{node.name}", operands, attributes, [derived(node, None)]).result
    if made:
        pdl.ApplyNativeRewriteOp([], callbacks.locate, list(made.values()))
    results = {a: _value(b, values, made) for a, b in zip(rule.outputs, rule.results, strict=True)}
    for node in reversed(rule.matched):
        if node in results:
            pdl.ReplaceOp(matched[node], with_values=[results[node]])
        elif node.op is not arrays.constant:  # Others may share a constant.
            pdl.EraseOp(matched[node])


def _value(node: Node, values: dict[Node, ir.Value], operations: dict[Node, ir.Value]) -> ir.Value:
    if node not in values:
        values[node] = pdl.ResultOp(operations[node], 0).result
    return values[node]


def _literal(node: Node, name: str) -> ir.Value | None:
    value = node.literal(name)
    return None if value is None else pdl.AttributeOp(value=encode_attribute(value)).result


def _can_compare(node: Node, name: str) -> bool:
    """PDL would tell the option `2` from `2.0`, so the constraint compares those."""
    return not isinstance(node.op, Composite) or node.op.options[name] in (int, tuple)


def _fixed_type(spec: Array | Number | None) -> ir.Value | None:
    return None if spec is None or None in spec.shape else pdl.TypeOp(to_mlir(spec)).result
