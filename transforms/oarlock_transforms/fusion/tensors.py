"""Tensors whose elements are not computed yet."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from mlir import ir

from oarlock_dialect.ops.arrays import Reduction
from oarlock_transforms.analysis.aliasing import AliasClass
from oarlock_transforms.fusion.memory import IndexMap, Strided
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import Index, Node


class Cost(enum.IntEnum):
    """What one element takes, which decides whether it may be computed more than once."""

    FREE = 0
    CHEAP = 1
    COSTLY = 2
    REDUCTION = 3
    PRODUCT = 4


class Reader(Protocol):
    """Gives elements of tensors inside the kernel that is being formed."""

    def at(self, tensor: Tensor, index: Index) -> Node: ...

    def load(self, stored: Strided, index: Index) -> Node: ...

    def fold(self, reduction: Reduction, extents: Index, element: Callable[[Index], Node]) -> Node: ...


@dataclass(eq=False)
class Tensor:
    shape: Index
    dtype: np.dtype
    element: Callable[[Reader, Index], Node] | None = None
    cost: Cost = Cost.FREE
    inputs: tuple[Tensor, ...] = ()
    stored: Strided | None = None
    in_records: Strided | None = None
    """In place of `stored` for a field of records, whose strides in bytes only a kernel can follow."""
    view: IndexMap | None = None
    """Set if this only rearranges its one input."""
    scalar: Node | None = None
    """The host's value, at rank 0."""
    last_use: float = -1
    consumers: list[Tensor] = field(default_factory=list)
    serial: int = field(default_factory=nodes.next_serial)
    location: ir.Location = field(default_factory=lambda: ir.Location.current)

    def __post_init__(self) -> None:
        self.depth: int = 1 + max((x.depth for x in self.inputs if x.stored is None), default=0)
        for source in self.inputs:
            source.consumers.append(self)

    @staticmethod
    def of_scalar(node: Node) -> Tensor:
        return Tensor((), node.dtype, lambda reader, index: node, scalar=node)

    @staticmethod
    def in_memory(stored: Strided) -> Tensor:
        if stored.element is None:
            return Tensor(stored.shape, stored.dtype, stored=stored)
        first_bytes = Tensor.in_memory(replace(stored, element=None))
        return Tensor(
            stored.shape,
            stored.dtype,
            lambda reader, index: reader.load(stored, index),
            inputs=(first_bytes,),
            in_records=stored,
        )

    def viewed(self, view: IndexMap) -> Tensor:
        def element(reader: Reader, index: Index) -> Node:
            return reader.at(self, view.source(index))

        return Tensor(view.shape, self.dtype, element, inputs=(self,), view=view)

    def converted(self, dtype: np.dtype) -> Tensor:
        if dtype == self.dtype:
            return self
        if self.scalar is not None:
            return Tensor.of_scalar(nodes.cast(self.scalar, dtype))
        cost = Cost.FREE if self.is_uniform else Cost.CHEAP
        return Tensor(
            self.shape, dtype, lambda reader, i: nodes.cast(reader.at(self, i), dtype), cost, (self,)
        )

    @property
    def is_free(self) -> bool:
        """Whether reading it computes nothing."""
        return self.stored is not None or (self.cost is Cost.FREE and all(x.is_free for x in self.inputs))

    @property
    def is_uniform(self) -> bool:
        return self.scalar is not None or (self.view is not None and self.inputs[0].is_uniform)

    @property
    def is_view_of_memory(self) -> bool:
        return self.stored is not None or (self.view is not None and self.inputs[0].is_view_of_memory)

    @property
    def is_view_of_records(self) -> bool:
        inner = self.view is not None and self.inputs[0].is_view_of_records
        return self.stored is None and (self.in_records is not None or inner)

    def sources(self) -> Iterator[Tensor]:
        """Itself, and every tensor that computing it would visit."""
        seen, stack = {self}, [self]
        while stack:
            yield (tensor := stack.pop())
            if tensor.stored is None:
                stack += [x for x in tensor.inputs if x not in seen]
                seen.update(tensor.inputs)

    def reads(self, aliases: set[AliasClass]) -> bool:
        return any(x.stored is not None and x.stored.memory.aliases in aliases for x in self.sources())
