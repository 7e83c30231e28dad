"""How values cross into and out of branches and loops.

Only the fields that differ between paths become SSA values. A size or stride that is the same on
every path stays the expression that it was, so kernels in a loop know what those outside it know.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from mlir import ir

from oarlock_dialect.lanes import machine_type
from oarlock_dialect.ops import lowered
from oarlock_dialect.regions import Draft, assemble
from oarlock_dialect.types import INT64, UINT8, Array, Buffer, List, Type, to_mlir
from oarlock_transforms.analysis.aliasing import AliasClass
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Memory, Strided
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.access import packed_strides
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Node, Poly

Settled = Node | Strided | None
"""A scalar or a list's records; an array in memory; or nothing, on a path that does not use it."""

RECORDS = Buffer(INT64)


def is_scalar(type_: Type) -> bool:
    return not isinstance(type_, List) and not (isinstance(type_, Array) and (type_.ref or type_.shape))


@dataclass
class Carrier:
    """The plan for one result of a branch, or one variable of a loop."""

    type: Type
    aliases: AliasClass | None
    since: int = 0
    """Nodes from this serial on belong to the inside."""
    common: list[Poly] | None = None
    varying: set[int] = field(default_factory=set)
    packed: bool = True
    may_be_null: bool = False
    in_bytes: bool = False
    """Whether it is a field of records on some path, so that every path must count in bytes."""

    def restart(self) -> None:
        """Begin again at a new place in the output, but keep what was learnt to vary."""
        self.common, self.since = None, nodes.next_serial()

    def admit(self, value: Settled) -> bool:
        """Widen the plan so that it can carry `value`. Returns whether that changed it."""
        buffer = value.memory.buffer if isinstance(value, Strided) else value
        before = (self.common is None, len(self.varying), self.packed, self.in_bytes, self.may_be_null)
        self.may_be_null |= not is_scalar(self.type) and (buffer is None or buffer.may_be_null)
        if not isinstance(value, Strided):
            return self.may_be_null != before[-1]
        self.common = self.common or list(value.fields)
        self.packed &= value.is_packed
        if value.element is not None:
            self.in_bytes = True
            self.varying |= {0, *range(2 + len(value.shape), len(value.fields))}
        for position, (given, common) in enumerate(zip(value.fields, self.common, strict=True)):
            if given != common or given.node.newest_leaf >= self.since:
                self.varying.add(position)
        return before != (False, len(self.varying), self.packed, self.in_bytes, self.may_be_null)

    def key(self) -> Hashable:
        """All that the code on either side depends on."""
        if not isinstance(self.type, Array) or is_scalar(self.type):
            return self.may_be_null
        fields = list[Poly | None](self.common or blank_fields(self.type))
        for position in self._carried():
            fields[position] = None
        return self.may_be_null, self.in_bytes, *fields[: 2 + self.type.rank if self.packed else None]

    def _carried(self) -> list[int]:
        assert isinstance(self.type, Array)
        strides_start = 2 + self.type.rank
        return [position for position in sorted(self.varying) if position < strides_start or not self.packed]

    @property
    def _buffer_dtype(self) -> np.dtype:
        return INT64 if isinstance(self.type, List) else UINT8 if self.in_bytes else self.type.dtype

    def types(self) -> list[ir.Type]:
        if isinstance(self.type, List):
            return [to_mlir(RECORDS)]
        if is_scalar(self.type):
            return [machine_type(self.type.dtype)]
        return [to_mlir(Buffer(self._buffer_dtype)), *(machine_type(INT64) for _ in self._carried())]

    def send(self, host: HostEmitter, value: Settled) -> list[ir.Value]:
        if isinstance(value, Strided):
            value = counted_in_bytes(host, value) if self.in_bytes else value
            return [host.value(value.memory.buffer), *(host.value(value.fields[k]) for k in self._carried())]
        type_ = Array((), UINT8, ref=True) if self.in_bytes else self.type
        first = host.value(value or placeholder(host, type_))
        return [first, *(host.value(ZERO) for _ in self.types()[1:])]

    def receive(self, values: Iterator[ir.Value]) -> Node | Strided:
        first = nodes.leaf(next(values), self._buffer_dtype)
        first.may_be_null = self.may_be_null
        if not isinstance(self.type, Array) or is_scalar(self.type):
            return first
        rank = self.type.rank
        fields = list(self.common or blank_fields(self.type))
        for position in self._carried():
            fields[position] = Poly.of(nodes.leaf(next(values), INT64, is_size=2 <= position < 2 + rank))
        if self.packed:
            fields[2 + rank :] = packed_strides(tuple(fields[2 : 2 + rank]))
        element = self.type.dtype if self.in_bytes else None
        return Strided.from_fields(Memory(first, self.aliases), tuple(fields), element)


def counted_in_bytes(host: HostEmitter, x: Strided) -> Strided:
    if x.element is not None:
        return x
    buffer, size = host.emit(lowered.reinterpret, x.memory.buffer, result=Buffer(UINT8)), x.dtype.itemsize
    strides = tuple(stride * size for stride in x.strides)
    return replace(x, memory=Memory(buffer), offset=x.offset * size, strides=strides, element=x.dtype)


def blank_fields(type_: Array) -> list[Poly]:
    shape = tuple(Poly.of(size or 0) for size in type_.shape)
    return [ZERO, ONE, *shape, *packed_strides(shape)]


def placeholder(host: HostEmitter, type_: Type) -> Node:
    """A scalar or a buffer for a path that never uses it."""
    if isinstance(type_, List):
        return host.emit(lowered.no_buffer, result=RECORDS)
    if is_scalar(type_):
        return nodes.constant(0, type_.dtype)
    return host.emit(lowered.no_buffer, result=Buffer(type_.dtype))


def admit_all(carriers: Sequence[Carrier], values: Sequence[Settled]) -> bool:
    return any([carrier.admit(value) for carrier, value in zip(carriers, values, strict=True)])  # noqa: C419


def send_all(host: HostEmitter, carriers: Sequence[Carrier], values: Sequence[Settled]) -> list[ir.Value]:
    return [x for carrier, value in zip(carriers, values, strict=True) for x in carrier.send(host, value)]


def receive_all(carriers: Sequence[Carrier], values: Sequence[ir.Value]) -> list[Node | Strided]:
    remaining = iter(values)
    return [carrier.receive(remaining) for carrier in carriers]


def types_of_all(carriers: Sequence[Carrier]) -> list[ir.Type]:
    return [type_ for carrier in carriers for type_ in carrier.types()]


def conditional(
    host: HostEmitter,
    condition: Node,
    carriers: Sequence[Carrier],
    *arms: Callable[[], Sequence[Settled]],
) -> list[Node | Strided]:
    """An `scf.if` whose two blocks `arms` fill."""
    filled = []
    for carrier in carriers:
        carrier.restart()
    for arm in arms:
        draft = Draft()
        with host.inside(scope := host.inner_scope(draft.block)):
            admit_all(carriers, values := arm())
        filled.append((draft, scope, values))
    for draft, scope, values in filled:
        with host.inside(scope):
            draft.end(send_all(host, carriers, values))
    results = assemble("scf.if", [host.value(condition)], types_of_all(carriers), *(arm[0] for arm in filled))
    # Blocks that differ only in a Python type often compute the same number, which then needs no branch.
    return [
        first if isinstance(first, Node) and first is second and is_scalar(carrier.type) else result
        for carrier, result, first, second in zip(
            carriers, receive_all(carriers, results), *(arm[2] for arm in filled), strict=True
        )
    ]
