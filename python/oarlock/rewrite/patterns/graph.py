"""The graphs that a pattern and a replacement are traced into."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from oarlock.rewrite.errors import RewriteError
from oarlock.rewrite.patterns.expressions import Attr, Match, attrs_in
from oarlock_dialect.ops import arrays
from oarlock_dialect.ops.composites import Composite
from oarlock_dialect.schema import Op
from oarlock_dialect.spelling import canonical


class _NeedsRank(Exception):
    pass


@dataclass(eq=False)
class Node:
    """An op or, if `op` is `None`, an input. `attributes` holds only those that were set, as they were spelt."""

    name: str
    op: Op | None = None
    operands: list[Node] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)

    @property
    def options(self) -> list[str]:
        """The attributes that a pass can set. The rest follow from them."""
        if self.op is arrays.constant:
            return ["value"]
        return list(self.op.options if isinstance(self.op, Composite) else getattr(self.op, "attributes", ()))

    def literal(self, name: str) -> Any:
        """The attribute as the op holds it, or `None` if that depends on the match."""

        def no_rank() -> int:
            raise _NeedsRank

        if (
            self.op is None
            or name not in self.attributes
            or any(True for _ in attrs_in(self.attributes[name]))
        ):
            return None
        try:
            return canonical(self.op, name, self.attributes[name], no_rank)
        except _NeedsRank:
            return None
        except (TypeError, ValueError) as error:
            raise RewriteError(f"`{name}` of `{self.name}` is not valid: {error}") from None

    def dependencies(self) -> Iterator[Node]:
        """The operands, and the other nodes that the attributes are derived from."""
        yield from self.operands
        for attr in attrs_in(list(self.attributes.values())):
            if isinstance(attr, Reading) and (attr.node is not self or attr.of_result):
                yield attr.node


class Reading(Attr):
    """One attribute of a node's op or, `of_result`, the `shape` or `dtype` of its result."""

    def __init__(self, node: Node, name: str, of_result: bool = False) -> None:
        self.node, self.name, self.of_result = node, name, of_result
        self.parts, self.text = (), f"{node.name}.{name}"

    def evaluate(self, binding: Match[Node]) -> Any:
        if self.of_result:
            return getattr(binding.result_type(self.node), self.name)
        return binding.read(self.node, self.name)


def in_order(
    outputs: Iterable[Node], needs: Callable[[Node], Iterable[Node]] = Node.dependencies
) -> list[Node]:
    """All that `outputs` need, with each node after those that it needs."""
    done: dict[Node, None] = {}

    def visit(node: Node, path: tuple[Node, ...]) -> None:
        if node in path:
            raise RewriteError(f"an attribute of `{node.name}` is derived from its own result")
        if node not in done:
            for needed in needs(node):
                visit(needed, (*path, node))
            done[node] = None

    for output in outputs:
        visit(output, ())
    return list(done)


def computing(outputs: Iterable[Node]) -> list[Node]:
    """The ops and inputs that `outputs` are computed from, with operands first."""
    return in_order(outputs, lambda node: node.operands)
