"""Arrays that are in memory: a buffer, an offset, sizes and strides, all counted in elements."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from oarlock_transforms.analysis.aliasing import AliasClass
from oarlock_transforms.kernel_ir.access import packed_strides
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Index, Node, Poly, new_axis


@dataclass(eq=False)
class Memory:
    buffer: Node
    aliases: AliasClass | None = None
    """The references that can reach it. With none, it never changes."""
    unclaimed_in: object = None
    """While only tensors see it: the scope that allocated it, where `oar.new` may adopt it uncopied."""
    count: Poly | None = None

    def may_share(self, other: Memory) -> bool:
        """Whether a write to one may show in the other. An allocation is apart from all that came before it."""
        newer = max(self.buffer, other.buffer, key=lambda buffer: buffer.serial)
        in_one_class = self.aliases is not None and self.aliases is other.aliases
        return self.buffer is other.buffer or (in_one_class and not newer.is_allocation)


@dataclass(frozen=True)
class IndexMap:
    """A view: its shape, and for each of its indices the index into the array under it."""

    shape: Index
    source: Callable[[Index], Index]


@dataclass(frozen=True)
class Strided:
    memory: Memory
    offset: Poly
    shape: Index
    strides: Index
    writable: Poly = ONE
    element: np.dtype | None = None
    """For a field of records: its dtype. The buffer then holds bytes, and the offset and strides count those."""

    @staticmethod
    def packed(memory: Memory, shape: Index) -> Strided:
        return Strided(memory, ZERO, shape, packed_strides(shape))

    @staticmethod
    def from_fields(memory: Memory, fields: Index, element: np.dtype | None = None) -> Strided:
        offset, writable, *rest = fields
        rank = len(rest) // 2
        return Strided(memory, offset, tuple(rest[:rank]), tuple(rest[rank:]), writable, element)

    @property
    def fields(self) -> Index:
        """All but the buffer, in the order in which the runtime reads them."""
        return (self.offset, self.writable, *self.shape, *self.strides)

    @property
    def dtype(self) -> np.dtype:
        return self.memory.buffer.dtype if self.element is None else self.element

    @property
    def step(self) -> int:
        """The stride of elements that are neighbours in memory."""
        return 1 if self.element is None else self.element.itemsize

    @property
    def is_packed(self) -> bool:
        """Whether it is certain to be contiguous in C order, and counted in elements."""
        wanted = zip(self.shape, self.strides, packed_strides(self.shape), strict=True)
        return self.element is None and all(size == 1 or stride == packed for size, stride, packed in wanted)

    def position(self, index: Index) -> Poly:
        return sum((i * stride for i, stride in zip(index, self.strides, strict=True)), self.offset)

    def viewed(self, view: IndexMap) -> Strided:
        axes = [new_axis(size) for size in view.shape]
        position = self.position(view.source(tuple(map(Poly.of, axes))))
        strides = tuple(position.slope(axis) or ZERO for axis in axes)
        return replace(
            self, offset=self.position(view.source((ZERO,) * len(axes))), shape=view.shape, strides=strides
        )
