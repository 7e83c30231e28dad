"""Lowering of the calls that `inline-calls` has left.

A callee is lowered once for each layout of its operands, so it knows what inlined code would have known:
which sizes and strides are constant, which are equal, and which arrays are packed. Recursive callees are
lowered once for each layout with which their group is entered, and know what stays true at every level.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from mlir import ir
from mlir.dialects import func

from oarlock_dialect.types import INT64, Array, type_of
from oarlock_transforms.analysis.aliasing import AliasClass, Aliasing, is_reference
from oarlock_transforms.functions import (
    Kind,
    body_of,
    callee_name,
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
from oarlock_transforms.lowering.carrying import Settled, blank_fields, is_scalar, placeholder
from oarlock_transforms.lowering.crossing import Crossing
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

    def add(self, value: Node | Strided) -> Layout:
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


@dataclass
class _RecursivePlan:
    """How one member of a recursive group is called."""

    source: ir.Operation
    name: str
    arguments: Crossing
    results: Crossing
    self_overlapping: set[int] = field(default_factory=set)

    def admit(self, operands: Sequence[Settled], self_overlapping: Iterable[int]) -> bool:
        """Returns whether the plan had to widen."""
        overlaps_more = not self.self_overlapping.issuperset(self_overlapping)
        self.self_overlapping.update(self_overlapping)
        return self.arguments.admit(operands) or overlaps_more


class _Recursion:
    """The lowering of one recursive group, for one layout of the call that enters it."""

    def __init__(self, entry: _RecursivePlan) -> None:
        self.plans, self.has_widened = [entry], False

    def lower(self, caller: LoweringWithCalls) -> None:
        while True:
            self.has_widened = False
            # The list grows as the first calls of other members are met.
            functions = [self._lowered(plan, caller) for plan in self.plans]
            if not self.has_widened:
                return
            for function in functions:
                function.erase()

    def _lowered(self, plan: _RecursivePlan, caller: LoweringWithCalls) -> ir.Operation:
        source = body_of(plan.source)
        with plan.source.location:
            function = new_function(caller.host.module, plan.name, plan.arguments.types(), kind=Kind.CALLEE)
            with ir.InsertionPoint(body := body_of(function)):
                lowering = _enter(plan.source, body, plan.self_overlapping, caller)
                lowering.recursion, arguments = self, list(source.arguments)
                lowering.bind_all(
                    arguments, plan.arguments.receive(body.arguments, arguments, lowering.aliases)
                )
                results = lowering.settle_all(lowering.lower_block(source))
                self.has_widened |= plan.results.admit(results)
                func.ReturnOp(plan.results.send(lowering.host, results))
        retype(function)
        return function


class Callees:
    """The callees of one module, and what has been made of them."""

    def __init__(self, module: ir.Module) -> None:
        self.aliasing = Aliasing(module)
        self.sources = self.aliasing.graph.callees
        self.specialisations: dict[_Request, _Specialisation] = {}
        self.entries: dict[Hashable, _RecursivePlan] = {}
        self._numbers = itertools.count(len(self.sources))

    def new_name(self, source: ir.Operation) -> str:
        return f"{name_of(source)}.{next(self._numbers)}"


class LoweringWithCalls(Lowering):
    def __init__(self, function: ir.Operation, host: HostEmitter, called: Callees) -> None:
        super().__init__(function, host, called.aliasing)
        self.callees = called
        self.recursion: _Recursion | None = None


@rule("func.call")
def _call(lowering: LoweringWithCalls, call: ir.Operation) -> Sequence[Lowered]:
    source, operands = lowering.callees.sources[callee_name(call)], list(call.operands)
    is_recursive = lowering.aliasing.graph.is_recursive(callee_name(call))
    settled = lowering.settle_all(operands)
    lowering.scheduler.before_writing(lowering.written_by(call))
    classes = enumerate(map(lowering.aliases.get, operands))
    self_overlapping = tuple(position for position, group in classes if group and group.self_overlapping)
    lower = _call_recursive if is_recursive else _call_specialised
    return lower(lowering, call, source, settled, self_overlapping)


def _call_recursive(
    lowering: LoweringWithCalls,
    call: ir.Operation,
    source: ir.Operation,
    operands: list[Settled],
    self_overlapping: tuple[int, ...],
) -> Sequence[Lowered]:
    called, recursion = lowering.callees, lowering.recursion
    plan = _RecursivePlan(
        source, called.new_name(source), Crossing(body_of(source).arguments), Crossing(returned_by(source))
    )
    plan.results.assume_new_arrays()
    plan.admit(operands, self_overlapping)
    group = called.aliasing.graph.group_of[name_of(source)]
    if recursion is None or recursion.plans[0].source not in group.functions:
        if (key := (source, plan.arguments.key(), self_overlapping)) not in called.entries:
            _Recursion(called.entries.setdefault(key, plan)).lower(lowering)
        plan = called.entries[key]
    elif earlier := next((x for x in recursion.plans if x.source == source), None):
        plan = earlier
        recursion.has_widened |= plan.admit(operands, self_overlapping)
    else:
        recursion.plans.append(plan)
    lowered_call = func.CallOp(plan.results.types(), plan.name, plan.arguments.send(lowering.host, operands))
    return plan.results.receive(lowered_call.results, call.results, lowering.aliases)


def _call_specialised(
    lowering: LoweringWithCalls,
    call: ir.Operation,
    source: ir.Operation,
    operands: list[Settled],
    self_overlapping: tuple[int, ...],
) -> Sequence[Lowered]:
    host, called, words = lowering.host, lowering.callees, _Words()
    layouts = tuple(map(words.add, _defined(host, operands, call.operands)))
    described = tuple(_word(host, node, is_result=False) for node in words.nodes)
    if (request := _Request(source, described, layouts, self_overlapping)) not in called.specialisations:
        with source.location:
            called.specialisations[request] = _specialised(request, lowering)
    name, returned, layouts = called.specialisations[request]
    lowered_call = func.CallOp([word.type for word in returned], name, list(map(host.value, words.nodes)))
    words.nodes += map(_Word.received, returned, lowered_call.results)
    return words.rebuilt_all(layouts, call.results, lowering)


def _defined(
    host: HostEmitter, settled: Sequence[Settled], values: Sequence[ir.Value]
) -> list[Node | Strided]:
    """With placeholders for the values that are undefined."""

    def stand_in(value: ir.Value) -> Node | Strided:
        node = placeholder(host, type_ := type_of(value))
        if is_scalar(type_):
            return node
        node.may_be_null = True
        is_array = isinstance(type_, Array)
        return Strided.from_fields(Memory(node), tuple(blank_fields(type_))) if is_array else node

    return [given or stand_in(value) for given, value in zip(settled, values, strict=True)]


def _enter(
    source: ir.Operation, body: ir.Block, self_overlapping: Iterable[int], caller: LoweringWithCalls
) -> LoweringWithCalls:
    """The lowering of the callee `source` into `body`."""
    host, results = HostEmitter(caller.host.module, body, caller.host.kernel_names), returned_by(source)
    lowering = LoweringWithCalls(source, host, caller.callees)
    for position in self_overlapping:
        lowering.aliases[body_of(source).arguments[position]].self_overlapping = True
    if any(not is_reference(x) and getattr(type_of(x), "shape", ()) for x in results):
        # A tensor must not share its memory with a reference that the caller may go on to write.
        for reference in filter(is_reference, results):
            lowering.aliases[reference].written = True
    return lowering


def _specialised(request: _Request, caller: LoweringWithCalls) -> _Specialisation:
    source, name = request.callee, caller.callees.new_name(request.callee)
    function = new_function(caller.host.module, name, [word.type for word in request.words], kind=Kind.CALLEE)
    with ir.InsertionPoint(body := body_of(function)):
        lowering = _enter(source, body, request.self_overlapping, caller)
        host, arguments = lowering.host, list(body_of(source).arguments)
        words = _Words(map(_Word.received, request.words, body.arguments))
        lowering.bind_all(arguments, words.rebuilt_all(request.layouts, arguments, lowering))
        results = lowering.lower_block(body_of(source))
        layouts = tuple(map(words.add, _defined(host, lowering.settle_all(results), results)))
        returned = words.nodes[len(request.words) :]
        described = [_word(host, node, is_result=True) for node in returned]
        func.ReturnOp(list(map(host.value, returned)))
    retype(function)
    return _Specialisation(name, described, layouts)
