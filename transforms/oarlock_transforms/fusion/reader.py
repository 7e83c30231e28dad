"""Turns a tensor, and all that it can absorb, into the expression of one kernel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.ops import lowered
from oarlock_dialect.ops.arrays import Reduction
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Memory, Strided
from oarlock_transforms.fusion.tensors import Cost, Tensor
from oarlock_transforms.kernel_ir import access, nodes
from oarlock_transforms.kernel_ir.nodes import ZERO, Index, Node, Poly

RECOMPUTATIONS = {Cost.CHEAP: 4, Cost.COSTLY: 2, Cost.REDUCTION: 1, Cost.PRODUCT: 1}
"""At how many different indices one kernel may compute a tensor."""


class NeedsMemory(Exception):
    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor


class KernelReader:
    """Expands tensors into one kernel's expression, and objects to those that do not belong in it."""

    def __init__(self, host: HostEmitter, root: Tensor) -> None:
        self.host, self.root = host, root
        self.index = _loop_index(root.shape)
        self.axes = tuple(i.node for i in self.index if i != 0)
        self.loops = self.axes
        self.loads: dict[Node, Memory] = {}
        self.elements: dict[Tensor, dict[Index, Node]] = defaultdict(dict)
        self.first_loops: dict[Tensor, tuple[Node, ...]] = {}
        self.value = self.at(root, self.index)
        heavy = [tensor for tensor in self.elements if tensor.cost >= Cost.REDUCTION]
        products = [tensor for tensor in heavy if tensor.cost is Cost.PRODUCT]
        if products and len(heavy) > 1:
            raise NeedsMemory(min(products, key=lambda tensor: tensor.serial))
        if self.axes:
            self._keep_vectors([tensor for tensor in heavy if tensor is not root])

    def _keep_vectors(self, reductions: list[Tensor]) -> None:
        """A reduction along rows and one across them want different loops, so they must not share a kernel."""
        axis = self.axes[-1]
        outside = nodes.graph(self.value, into=lambda node: node.in_kernel and not node.bound_axes)
        beside = [node for node in outside if axis in node.axes]
        takers = {x for x in beside if x.op is lowered.fold and access.wants_own_vector(x, axis)}
        for tensor in reductions if len(self.axes) > 1 else ():
            folds = (x for x in self.elements[tensor].values() if x.op is lowered.fold and axis not in x.axes)
            if any(access.runs_across_rows(fold, self.axes[-2]) for fold in folds):
                raise NeedsMemory(tensor)
        if any(x.bound_axes and x not in takers for x in beside):
            for tensor in reductions:
                if not takers.isdisjoint(self.elements[tensor].values()):
                    raise NeedsMemory(tensor)

    def at(self, tensor: Tensor, index: Index) -> Node:
        if tensor.stored is not None:
            return self.load(tensor.stored, index)
        assert tensor.element is not None
        if tensor.cost is not Cost.FREE and tensor is not self.root and not self._fits(tensor, index):
            raise NeedsMemory(tensor)
        if index not in self.elements[tensor]:
            outer = self.loops
            if tensor.cost is not Cost.FREE:  # It is computed outside the loops that its index ignores.
                self.loops = outer[: len(_axes_in(index))]
            self.elements[tensor][index] = tensor.element(self, index)
            self.loops = outer
        return self.elements[tensor][index]

    def fold(self, reduction: Reduction, extents: Index, element: Callable[[Index], Node]) -> Node:
        index = _loop_index(extents)
        outer, axes = self.loops, tuple(i.node for i in index if i != 0)
        self.loops += axes
        value = element(index)
        self.loops = outer
        if axes:
            return nodes.make(lowered.fold, (value, *axes), value.dtype, reduction)
        # Even one term is added to 0, so -0.0 is lost.
        if reduction.combine is ew.add and value.dtype.kind in "fc":
            return nodes.apply(ew.add, value, nodes.constant(0, value.dtype))
        return value

    def load(self, stored: Strided, index: Index) -> Node:
        position = stored.position(index)
        if not position.axes:
            return self.host.load(stored.memory, position, stored.element)
        load = nodes.load(stored.memory.buffer, position, stored.element)
        self.loads[load] = stored.memory
        return load

    def _fits(self, tensor: Tensor, index: Index) -> bool:
        used = _axes_in(index)
        # Inside a loop that its index ignores, an element would be computed again in every iteration.
        if used != set(self.loops[: len(used)]):
            return False
        if tensor.cost is Cost.PRODUCT:
            return self._is_tiled_once(tensor, index)
        if tensor.cost is Cost.REDUCTION and not used:
            return False
        seen = self.elements[tensor]
        first_loops = self.first_loops.setdefault(tensor, self.loops)
        if not seen or index in seen:
            return True
        # A second pass over a row that is in cache is worth it. A stencil's neighbour is not.
        return len(seen) < RECOMPUTATIONS[tensor.cost] and (
            tensor.cost is Cost.CHEAP or first_loops != self.loops
        )

    def _is_tiled_once(self, product: Tensor, index: Index) -> bool:
        """Whether the kernel's loops run through the matrices of `product`, in any order and split in any way."""
        moving = [(axis, i) for i in index for axis in i.axes]
        return (
            self.loops == self.axes
            and not (self.host.on_gpu and any(len(i.axes) > 1 for i in index))
            and len(moving) == len(self.axes) == len(_axes_in(index))
            and all(i.slope(axis) is not None for axis, i in moving)
            and all(i.axes for i in index[-2:])
            and self.axes[-1] in _axes_in(index[-2:])
            and self.elements[product].keys() <= {index}
        )


def _axes_in(index: Index) -> frozenset[Node]:
    return frozenset().union(*(i.axes for i in index))


def _loop_index(shape: Index) -> Index:
    return tuple(ZERO if size == 1 else Poly.of(nodes.new_axis(size)) for size in shape)
