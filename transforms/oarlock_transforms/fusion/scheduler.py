"""Decides which tensors get memory of their own, and forms one kernel for each that does."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mlir import ir

from oarlock_dialect.ops import lowered
from oarlock_dialect.ops.arrays import Reduction
from oarlock_dialect.types import INT64
from oarlock_transforms.aliasing import AliasClass
from oarlock_transforms.fusion import access, merging, nodes
from oarlock_transforms.fusion.host import Host, Scope
from oarlock_transforms.fusion.kernel import Kernel
from oarlock_transforms.fusion.memory import Memory, Strided
from oarlock_transforms.fusion.nodes import ZERO, Index, Node, Poly
from oarlock_transforms.fusion.relayout import with_operands_turned
from oarlock_transforms.fusion.splitting import launch_in_parts
from oarlock_transforms.fusion.tensors import Cost, Tensor

MAX_DEPTH = 40
"""Longer chains of ops are cut, so that compile time stays linear."""

RECOMPUTATIONS = {Cost.CHEAP: 4, Cost.COSTLY: 2, Cost.REDUCTION: 1, Cost.PRODUCT: 1}
"""At how many different indices one kernel may compute a tensor."""


class _NeedsMemory(Exception):
    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor


class _KernelReader:
    """Expands tensors into one kernel's expression, and objects to those that do not belong in it."""

    def __init__(self, host: Host, root: Tensor) -> None:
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
            raise _NeedsMemory(min(products, key=lambda tensor: tensor.serial))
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
                raise _NeedsMemory(tensor)
        if any(x.bound_axes and x not in takers for x in beside):
            for tensor in reductions:
                if not takers.isdisjoint(self.elements[tensor].values()):
                    raise _NeedsMemory(tensor)

    def at(self, tensor: Tensor, index: Index) -> Node:
        if tensor.stored is not None:
            return self._load(tensor.stored, index)
        assert tensor.element is not None
        if tensor.cost is not Cost.FREE and tensor is not self.root and not self._fits(tensor, index):
            raise _NeedsMemory(tensor)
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
        return nodes.make(lowered.fold, (value, *axes), value.dtype, reduction) if axes else value

    def _load(self, stored: Strided, index: Index) -> Node:
        position = stored.position(index)
        if not position.axes:
            loaded = self.host.emit(lowered.load, stored.memory.buffer, position, result=stored.dtype)
            self.host.note_access(stored.memory, position, writes=False, value=loaded)
            return loaded
        load = nodes.make(lowered.load, (stored.memory.buffer, position.node), stored.dtype)
        self.loads[load] = stored.memory
        return load

    def _fits(self, tensor: Tensor, index: Index) -> bool:
        used = _axes_in(index)
        # Inside a loop that its index ignores, an element would be computed again on every turn.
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


class _Launched(NamedTuple):
    launch: merging.Launch
    scope: Scope
    call: ir.Operation


class Scheduler:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.now: float = 0
        """The position of the op being lowered. Tensors that a later op uses are live."""
        self._tracked: list[Tensor] = []
        self._last: _Launched | None = None

    def track(self, tensor: Tensor, last_use: int) -> None:
        tensor.last_use = max(tensor.last_use, last_use)
        self._tracked.append(tensor)
        if tensor.depth > MAX_DEPTH:
            self.stored(tensor)

    def live(self) -> list[Tensor]:
        self._tracked = [tensor for tensor in self._tracked if tensor.last_use > self.now]
        return list(self._tracked)

    @contextlib.contextmanager
    def nested(self) -> Iterator[None]:
        """Tensors made inside a block are gone after it, and the outer ones are as they were."""
        outer = list(self._tracked)
        yield
        self._tracked = outer

    def scalar(self, tensor: Tensor) -> Node:
        """The value of a tensor of rank 0, on the host."""
        if tensor.scalar is not None:
            return tensor.scalar
        reader = self._expand(tensor)
        if not reader.value.in_kernel:
            return reader.value
        cell = self.host.allocate((), tensor.dtype)
        self._run(reader, cell)
        return self.host.emit(lowered.load, cell.memory.buffer, ZERO, result=tensor.dtype)

    def stored(self, tensor: Tensor) -> Strided:
        """The tensor in memory, with any strides."""
        if tensor.stored is None and tensor.view is not None and not self._is_sparse_view(tensor):
            return self.stored(tensor.inputs[0]).viewed(tensor.view)
        return tensor.stored or self._materialise(tensor)

    def packed(self, tensor: Tensor) -> Strided:
        """The tensor in memory, in C order."""
        base = tensor
        while base.stored is None and base.view is not None:
            base = base.inputs[0]
        if base.stored is not None and (stored := self.stored(tensor)).is_packed:
            return stored
        return self._materialise(tensor)

    def unchanging(self, tensor: Tensor) -> Strided:
        """The tensor in memory that nothing will write, so that it can leave its block."""
        stored = self.packed(tensor) if tensor.is_uniform else self.stored(tensor)
        if stored.memory.aliases is not None and stored.memory.aliases.written:
            stored = self._materialise(tensor)
        stored.memory.unclaimed_in = None
        return stored

    def fresh(self, tensor: Tensor, aliases: AliasClass) -> Strided:
        """The tensor in C-ordered memory that from now on only `aliases` can reach."""
        stored = self.packed(tensor)
        if stored.memory.unclaimed_in is not self.host.scope or stored.memory.count != Poly.product(
            stored.shape
        ):
            stored = self._materialise(tensor)
        stored.memory.aliases, stored.memory.unclaimed_in = aliases, None
        return stored

    def before_writing(self, written: set[AliasClass]) -> None:
        """Compute, or copy, every live tensor that the writes would otherwise change."""
        for tensor in self.live():
            if tensor.reads(written):
                self._materialise(tensor)

    def write(self, target: Strided, value: Tensor) -> None:
        """Store `value` in `target`, as if all of it were computed first."""
        reader = self._expand(value)
        position = target.position(reader.index)
        in_place = nodes.make(lowered.load, (target.memory.buffer, position.node), target.dtype)
        if reader.value is in_place:
            return
        risky = [load for load, memory in reader.loads.items() if memory.may_share(target.memory)]
        overlaps = nodes.either(
            *(self._may_overlap(load, in_place) for load in risky if load is not in_place)
        )
        if overlaps.known is False:
            return self._run(reader, target)
        if overlaps.known is None:
            with self.host.when(nodes.negate(overlaps)):
                self._run(reader, target)
        with self.host.when(overlaps):
            spare = self.host.allocate(value.shape, value.dtype)
            self._run(reader, spare)
            self._run(_KernelReader(self.host, Tensor.in_memory(spare)), target)

    def _may_overlap(self, first: Node, second: Node) -> Node:
        """Whether the ranges of addresses that two loads sweep meet."""
        ranges = []
        for buffer, position in (first.operands, second.operands):
            offset = Poly.of(position)
            low = high = offset.rewritten(lambda x: ZERO if x.axes else Poly.of(x))
            for axis in sorted(offset.axes, key=lambda axis: axis.serial):
                if (slope := offset.slope(axis)) is None or slope.axes:
                    return nodes.as_node(True)
                reach = slope * (axis.extent - 1)
                low, high = low + nodes.at_most(reach, 0), high + nodes.at_least(reach, 0)
            same = first.operands[0] is second.operands[0]
            start = ZERO if same else Poly.of(self.host.emit(lowered.address, buffer, result=INT64))
            size = buffer.dtype.itemsize
            ranges.append((start + low * size, start + (high + 1) * size))
        (low, high), (other_low, other_high) = ranges
        return nodes.both(low.below(other_high), other_low.below(high))

    def _is_sparse_view(self, tensor: Tensor) -> bool:
        """Whether it is better to compute the view than the larger tensor under it."""
        source = tensor.inputs[0]
        kept, whole = Poly.product(tensor.shape).known, Poly.product(source.shape).known
        return not source.is_free and kept is not None and whole is not None and kept < whole

    def _materialise(self, tensor: Tensor) -> Strided:
        reader = self._expand(tensor)
        stored = self.host.allocate(tensor.shape, tensor.dtype)
        self._run(reader, stored)
        if not tensor.is_uniform:  # Filling again is cheaper than copying.
            before, tensor.stored = tensor.stored, stored
            self.host.scope.on_exit.append(lambda: setattr(tensor, "stored", before))
        return stored

    def _expand(self, root: Tensor) -> _KernelReader:
        while True:
            try:
                self._refuse_shared(root)
                return _KernelReader(self.host, root)
            except _NeedsMemory as needed:
                # What the root still has to read must count as used elsewhere.
                last_use, root.last_use = root.last_use, float("inf")
                self._materialise(needed.tensor)
                root.last_use = last_use

    def _refuse_shared(self, root: Tensor) -> None:
        """Object to the latest tensor that this kernel and a later one would both have to compute."""
        inside = {tensor for tensor in root.sources() if tensor.stored is None}
        wanted: dict[Tensor, bool] = {}

        def is_wanted(tensor: Tensor) -> bool:
            if tensor not in wanted:
                users = (user for user in tensor.consumers if user.stored is None and user is not root)
                wanted[tensor] = tensor.last_use > self.now or any(map(is_wanted, users))
            return wanted[tensor]

        for tensor in sorted(inside - {root}, key=lambda tensor: -tensor.serial):
            trivial = tensor.cost is Cost.CHEAP and all(source.is_free for source in tensor.inputs)
            if tensor.cost is not Cost.FREE and not trivial and is_wanted(tensor):
                raise _NeedsMemory(tensor)

    def _run(self, reader: _KernelReader, target: Strided) -> None:
        if any(size == 0 for size in target.shape):
            return
        position = target.position(reader.index).node
        self.host.note_access(target.memory, Poly.of(position), writes=True, value=reader.value)
        memories = {memory.buffer: memory for memory in (*reader.loads.values(), target.memory)}
        computed = [tensor.location for tensor in reader.elements if tensor.cost is not Cost.FREE]
        kernel = Kernel(reader.axes, target.memory.buffer, position, reader.value).along_its_output()
        self._launch(merging.Launch(kernel, memories, computed or [ir.Location.current]))

    def _launch(self, launch: merging.Launch) -> None:
        host, last, self._last = self.host, self._last, None
        if last and last.scope is host.scope and merging.can_wait(last.call, host.scope.block):
            if both := merging.merged(last.launch, launch):
                launch = both
                last.call.erase()
        with ir.Location.fused(launch.locations):
            if host.on_gpu:  # Its launcher splits the work, for many more threads.
                host.launch(launch.kernel.with_merged_axes())
            else:
                launch_in_parts(host, with_operands_turned(host, launch.kernel.with_merged_axes()))
        if merging.is_elementwise(launch.kernel):
            self._last = _Launched(launch, host.scope, host.scope.block.operations[-1].operation)
