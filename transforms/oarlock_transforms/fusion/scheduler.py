"""Decides which tensors get memory of their own, and forms one kernel for each that does."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mlir import ir

from oarlock_dialect.ops import lowered
from oarlock_dialect.types import INT64
from oarlock_transforms.analysis.aliasing import AliasClass
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.interleaving import are_interleaved
from oarlock_transforms.fusion.launching import Launcher
from oarlock_transforms.fusion.memory import Strided
from oarlock_transforms.fusion.merging import Launch
from oarlock_transforms.fusion.reader import KernelReader, NeedsMemory
from oarlock_transforms.fusion.self_overlap import copy_in_order, overlaps_itself
from oarlock_transforms.fusion.tensors import Cost, Tensor
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.kernel import Kernel
from oarlock_transforms.kernel_ir.nodes import ZERO, Node, Poly

MAX_DEPTH = 40
"""Longer chains of ops are cut, so that compile time stays linear."""


class Scheduler:
    def __init__(self, host: HostEmitter) -> None:
        self.host = host
        self.now: float = 0
        """The position of the op being lowered. Tensors that a later op uses are live."""
        self._tracked: list[Tensor] = []
        self._launcher = Launcher(host)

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
        if tensor.is_view_of_memory and (stored := self.stored(tensor)).is_packed:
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

    def copied(self, tensor: Tensor) -> Strided:
        """The tensor in new, C-ordered memory that the caller may change."""
        copy = self.host.allocate(tensor.shape, tensor.dtype)
        self.write(copy, tensor)
        return copy

    def before_writing(self, written: set[AliasClass]) -> None:
        """Compute, or copy, every live tensor that the writes would otherwise change."""
        for tensor in self.live():
            if tensor.reads(written):
                self._materialise(tensor)

    def write(self, target: Strided, value: Tensor, mask: Tensor | None = None) -> None:
        """Store `value` in `target`, as if all of it were computed first.

        Where indices share an element, it keeps a value from an index that `mask` holds for.
        """
        reader = self._expand(value)
        if target.element is not None and any(x.bound_axes for x in nodes.kernel_graph(reader.value)):
            reader = self._expand(Tensor.in_memory(self._materialise(value)))
        position = target.position(reader.index)
        in_place = nodes.load(target.memory.buffer, position, target.element)
        if reader.value is in_place:
            return
        risky = [load for load, memory in reader.loads.items() if memory.may_share(target.memory)]
        overlaps = nodes.either(
            *(self._may_overlap(load, in_place) for load in risky if load is not in_place)
        )
        repeats = overlaps_itself(target)
        needs_spare = nodes.either(overlaps, repeats)
        if needs_spare.known is False:
            return self._run(reader, target)
        if needs_spare.known is None:
            with self.host.when(nodes.negate(needs_spare)):
                self._run(reader, target)
        with self.host.when(needs_spare):
            spare = self.host.allocate(value.shape, value.dtype)
            self._run(reader, spare)
            if repeats.known is not False:
                with self.host.when(repeats):
                    chosen = None if mask is None else self.copied(mask)
                    copy_in_order(self.host, spare, target)
                    if chosen is not None:
                        copy_in_order(self.host, spare, target, chosen)
            if overlaps.known is not False and not repeats.known:
                with (
                    self.host.when(nodes.negate(repeats))
                    if repeats.known is None
                    else contextlib.nullcontext()
                ):
                    self._run(KernelReader(self.host, Tensor.in_memory(spare)), target)

    def _may_overlap(self, first: Node, second: Node) -> Node:
        """Whether the ranges of addresses that two loads sweep meet."""
        if are_interleaved(first, second):
            return nodes.as_node(False)
        ranges = []
        for load in (first, second):
            buffer, position = load.operands
            offset = Poly.of(position)
            low = high = offset.at_origin
            for axis in sorted(offset.axes, key=lambda axis: axis.serial):
                if (slope := offset.slope(axis)) is None or slope.axes:
                    return nodes.as_node(True)
                reach = slope * (axis.extent - 1)
                low, high = low + nodes.at_most(reach, 0), high + nodes.at_least(reach, 0)
            same = first.operands[0] is second.operands[0]
            start = ZERO if same else Poly.of(self.host.emit(lowered.address, buffer, result=INT64))
            size = buffer.dtype.itemsize
            ranges.append((start + low * size, start + high * size + load.dtype.itemsize))
        (low, high), (other_low, other_high) = ranges
        return nodes.both(low.below(other_high), other_low.below(high))

    def _is_sparse_view(self, tensor: Tensor) -> bool:
        """Whether it is better to compute the view than the larger tensor under it."""
        if (source := tensor.inputs[0]).is_view_of_records:
            return True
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

    def _expand(self, root: Tensor) -> KernelReader:
        while True:
            try:
                self._refuse_shared(root)
                return KernelReader(self.host, root)
            except NeedsMemory as needed:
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
                raise NeedsMemory(tensor)

    def _run(self, reader: KernelReader, target: Strided) -> None:
        if any(size == 0 for size in target.shape):
            return
        position = target.position(reader.index).node
        if not reader.axes and not reader.value.in_kernel:
            return self.host.store(target.memory, Poly.of(position), reader.value, target.element)
        memories = {memory.buffer: memory for memory in (*reader.loads.values(), target.memory)}
        computed = [tensor.location for tensor in reader.elements if tensor.cost is not Cost.FREE]
        kernel = Kernel(reader.axes, target.memory.buffer, position, reader.value).along_its_output()
        self._launcher.launch(Launch(kernel, memories, computed or [ir.Location.current]))
