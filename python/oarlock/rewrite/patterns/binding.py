"""The types and attributes of a rule's nodes at one match."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.rewrite.patterns.expressions import evaluate, known
from oarlock.rewrite.patterns.graph import Node
from oarlock_dialect.ops import arrays
from oarlock_dialect.ops.composites import Composite
from oarlock_dialect.schema import Errors, Unsupported
from oarlock_dialect.spelling import canonical, constant_type
from oarlock_dialect.types import Number

if TYPE_CHECKING:
    from oarlock.frontend.composites.bodies import Body


class Binding:
    """It starts with what was matched. `resolve` adds each node of the replacement."""

    def __init__(self, types: Mapping[Node, Any], attributes: Mapping[Node, Mapping[str, Any]]) -> None:
        self.types, self.attributes = dict(types), dict(attributes)
        self.bodies: list[Body] = []
        """Those that the replacement's composites name."""

    def read(self, node: Node, name: str) -> Any:
        value = self.attributes[node][name] if node in self.attributes else self.wanted(node, name)
        if node.op is arrays.constant and node in self.attributes:
            value = arrays.constant.contents(**self.attributes[node])
        is_number = isinstance(node.op, Composite) or isinstance(self.types.get(node), Number)
        return value.item() if is_number and isinstance(value, np.ndarray) else value

    def result_type(self, node: Node) -> Any:
        return self.types[node]

    def spelt(self, node: Node, name: str) -> Any:
        return known(evaluate(node.attributes[name], self), node.attributes[name])

    def wanted(self, node: Node, name: str) -> Any:
        """What the pass has set the attribute to, in the form that the op holds."""
        assert node.op is not None
        return canonical(
            node.op, name, self.spelt(node, name), lambda: len(self.operand_types(node)[0].shape)
        )

    def operand_types(self, node: Node) -> list[Any]:
        return [self.types[operand] for operand in node.operands]

    def raises(self, node: Node) -> Errors:
        assert node.op is not None
        return node.op.raises(*self.operand_types(node), **self.attributes[node])

    def resolve(self, node: Node) -> None:
        assert node.op is not None
        attributes = {name: self.wanted(node, name) for name in node.options}
        if node.op is arrays.constant:
            attributes["type"] = constant_type(self.spelt(node, "value"))
        elif isinstance(node.op, Composite):
            attributes |= self._body_attributes(node.op, node, attributes)
        self.types[node] = node.op.infer(*self.operand_types(node), **attributes)
        self.attributes[node] = attributes

    def _body_attributes(self, op: Composite, node: Node, options: dict[str, Any]) -> dict[str, Any]:
        from oarlock.frontend.composites.emitting import traced_body  # Most passes never need the front end.

        if (body := traced_body(op, self.operand_types(node), options)) is None:
            raise Unsupported(f"`{op.name}` does not take these operands and attributes")
        self.bodies.append(body)
        return body.attributes
