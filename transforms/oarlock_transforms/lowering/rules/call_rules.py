"""Lowering of the calls that `inline-calls` has left.

A callee is lowered once for each layout of its operands, so it knows what inlined code would have known:
which sizes and strides are constant, which are equal, and which arrays are packed.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from mlir import ir
from mlir.dialects import func

from oarlock_dialect.types import INT64, type_of
from oarlock_transforms.analysis.aliasing import AliasClass, Aliasing, is_reference
from oarlock_transforms.functions import (
    Kind,
    body_of,
    callee_name,
    callees,
    name_of,
    new_function,
    returned_by,
    retype,
)
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import Memory, Strided
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.access import packed_strides
from oarlock_transforms.kernel_ir.nodes import Node, Poly
from oarlock_transforms.lowering.carrying import Settled
from oarlock_transforms.lowering.lowering import Lowered, Lowering, rule

Slot = Node | int
"""A constant, or a position among the words that cross the call: the operands, and then the results."""


class _Word(NamedTuple):
    """What the other side may know of a value that crosses the call."""

    type: ir.Type
    dtype: np.dtype
    is_size: bool
    may_be_null: bool
    is_allocation: bool

    def received(self, value: ir.Value) -> Node:
        node = nodes.leaf(value, self.dtype, self.is_size)
        node.may_be_null, node.is_allocation = self.may_be_null, self.is_allocation
        return node


class _ArrayLayout(NamedTuple):
    buffer: Slot
    offset: Slot
    writable: Slot
    shape: tuple[Slot, ...]
    strides: tuple[Slot, ...] | None
    """`None` if the array is packed."""
    element: np.dtype | None


Layout = Slot | _ArrayLayout


class _Words:
    """The distinct nodes that cross a call, as one side of it sees them."""

    def __init__(self, known: Iterable[Node] = ()) -> None:
        self.nodes = list(known)

    def add(self, value: Settled) -> Layout:
        assert value is not None, "`check-types` lets no undefined value cross a call"
        if isinstance(value, Node):
            return self._slot(value)
        buffer = self._slot(value.memory.buffer)
        offset, writable, *shape = (self._slot(x.node) for x in (value.offset, value.writable, *value.shape))
        strides = None if value.is_packed else tuple(self._slot(x.node) for x in value.strides)
        return _ArrayLayout(buffer, offset, writable, tuple(shape), strides, value.element)

    def rebuilt_all(
        self, layouts: Sequence[Layout], values: Sequence[ir.Value], side: Lowering
    ) -> list[Lowered]:
        return [self._rebuilt(x, side.aliases.get(value)) for x, value in zip(layouts, values, strict=True)]

    def _rebuilt(self, layout: Layout, aliases: AliasClass | None) -> Lowered:
        if not isinstance(layout, _ArrayLayout):
            return self._node(layout)
        shape = self._integers(layout.shape)
        strides = packed_strides(shape) if layout.strides is None else self._integers(layout.strides)
        offset, writable = self._integers((layout.offset, layout.writable))
        memory = Memory(self._node(layout.buffer), aliases)
        return Strided(memory, offset, shape, strides, writable, layout.element)

    def _slot(self, node: Node) -> Slot:
        if node.known is not None:
            return node
        if node not in self.nodes:
            self.nodes.append(node)
        return self.nodes.index(node)

    def _node(self, slot: Slot) -> Node:
        return slot if isinstance(slot, Node) else self.nodes[slot]

    def _integers(self, slots: Sequence[Slot]) -> tuple[Poly, ...]:
        return tuple(Poly.of(self._node(slot)) for slot in slots)


def _word(host: HostEmitter, node: Node, is_result: bool) -> _Word:
    """Only a result can be an allocation that is newer than all that the other side holds."""
    is_size = node.dtype == INT64 and Poly.of(node).is_size
    return _Word(
        host.value(node).type, node.dtype, is_size, node.may_be_null, is_result and node.is_allocation
    )


class _Request(NamedTuple):
    callee: ir.Operation
    words: tuple[_Word, ...]
    layouts: tuple[Layout, ...]
    self_overlapping: tuple[int, ...]
    """The positions of the operands in which two indices may name one element."""


class _Specialisation(NamedTuple):
    name: str
    words: list[_Word]
    layouts: tuple[Layout, ...]


class Callees:
    """The callees of one module, and what has been made of them."""

    def __init__(self, module: ir.Module) -> None:
        self.sources, self.aliasing = callees(module), Aliasing(module)
        self.specialisations: dict[_Request, _Specialisation] = {}


class LoweringWithCalls(Lowering):
    def __init__(self, function: ir.Operation, host: HostEmitter, called: Callees) -> None:
        super().__init__(function, host)
        self.callees = called


@rule("func.call")
def _call(lowering: LoweringWithCalls, call: ir.Operation) -> list[Lowered]:
    host, called, operands = lowering.host, lowering.callees, list(call.operands)
    source, words = called.sources[callee_name(call)], _Words()
    layouts = tuple(map(words.add, lowering.settle_all(operands)))
    writes = called.aliasing.summary(source).writes
    lowering.scheduler.before_writing({lowering.aliases[operands[position]] for position in writes})
    classes = enumerate(map(lowering.aliases.get, operands))
    request = _Request(
        source,
        tuple(_word(host, node, is_result=False) for node in words.nodes),
        layouts,
        tuple(position for position, group in classes if group and group.self_overlapping),
    )
    if request not in called.specialisations:
        with source.location:
            called.specialisations[request] = _specialised(request, lowering)
    name, returned, layouts = called.specialisations[request]
    lowered_call = func.CallOp([word.type for word in returned], name, list(map(host.value, words.nodes)))
    words.nodes += map(_Word.received, returned, lowered_call.results)
    return words.rebuilt_all(layouts, call.results, lowering)


def _specialised(request: _Request, caller: LoweringWithCalls) -> _Specialisation:
    source, module = request.callee, caller.host.module
    name, arguments = f"{name_of(source)}.{len(callees(module))}", list(body_of(source).arguments)
    function = new_function(module, name, [word.type for word in request.words], kind=Kind.CALLEE)
    with ir.InsertionPoint(body := body_of(function)):
        host = HostEmitter(module, body, caller.host.kernel_names)
        lowering, results = LoweringWithCalls(source, host, caller.callees), returned_by(source)
        for position in request.self_overlapping:
            lowering.aliases[arguments[position]].self_overlapping = True
        if any(not is_reference(x) and getattr(type_of(x), "shape", ()) for x in results):
            # A tensor must not share its memory with a reference that the caller may go on to write.
            for reference in filter(is_reference, results):
                lowering.aliases[reference].written = True
        words = _Words(map(_Word.received, request.words, body.arguments))
        lowering.bind_all(arguments, words.rebuilt_all(request.layouts, arguments, lowering))
        layouts = tuple(map(words.add, lowering.settle_all(lowering.lower_block(body_of(source)))))
        returned = words.nodes[len(request.words) :]
        described = [_word(host, node, is_result=True) for node in returned]
        func.ReturnOp(list(map(host.value, returned)))
    retype(function)
    return _Specialisation(name, described, layouts)
