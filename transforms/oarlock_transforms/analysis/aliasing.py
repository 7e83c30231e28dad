"""Which references may share memory, and which are written.

Facts cross a call in both directions. A callee's summary tells its callers what it does to their operands, and
a callee allows for all that any caller may pass it. Around a cycle of calls, both grow until they are stable.

All the arrays that are on the heap are in one class, since a handle may name any of them.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from dataclasses import dataclass, field

from mlir import ir

from oarlock_dialect.builder import definition
from oarlock_dialect.ops import arrays, effects, heap, text, views
from oarlock_dialect.regions import flows, walk
from oarlock_dialect.types import HANDLE, Array, List, type_of
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import (
    Kind,
    body_of,
    callee_name,
    host_functions,
    kind_of,
    name_of,
    returned_by,
)

DISJOINT = "oar.disjoint"
"""A function attribute: the caller has tested that no written argument overlaps another, or itself."""


@dataclass(eq=False)
class AliasClass:
    """References, and lists of them, that may share memory. No two classes do."""

    members: list[ir.Value] = field(default_factory=list)
    read: bool = False
    written: bool = False
    escapes: bool = False
    """Whether something depends on the references as objects, beyond the elements that they hold."""
    self_overlapping: bool = False
    """Whether two indices into one of the references may name the same element."""


def is_reference(value: ir.Value) -> bool:
    type_ = type_of(value)
    while isinstance(type_, List):
        type_ = type_.item
    return isinstance(type_, Array) and type_.ref


def takes_handle(function: ir.Operation) -> bool:
    return HANDLE in map(type_of, body_of(function).arguments)


def shows_strides(operation: ir.Operation) -> bool:
    """Whether what an op gives or raises depends on the very strides of a reference."""
    if operation.name == "oar.bitcast":
        given, result = type_of(operation.operands[0]), type_of(operation.result)
        return bool(given.ref and given.dtype.itemsize != result.dtype.itemsize)
    return operation.name in ("oar.stride", "oar.as_strided")


@dataclass(frozen=True)
class Summary:
    """What a function does to the memory of its arguments, by their positions."""

    reads: frozenset[int]
    writes: frozenset[int]
    aliases: tuple[tuple[int, ...], ...]
    """The groups that it may make share memory. The positions of its results follow those of its arguments."""
    on_heap: frozenset[int] = frozenset()
    """The arguments and results that may share memory with a boxed array."""
    writes_heap: bool = False
    """Whether it may write to a boxed array."""


class _Classes(dict[ir.Value, AliasClass]):
    def __init__(self) -> None:
        self.heap = AliasClass(read=True, escapes=True, self_overlapping=True)
        """It may have no member here, and still be written by a callee."""

    def of(self, value: ir.Value) -> AliasClass:
        if value not in self:
            self[value] = AliasClass([value], escapes=isinstance(type_of(value), List))
        return self[value]

    def unite(self, *values: ir.Value, on_heap: bool = False) -> None:
        groups = {*map(self.of, values), *[self.heap] * on_heap}
        largest, *others = sorted(groups, key=lambda group: -len(group.members))
        if self.heap in groups:
            self.heap = largest
        for other in others:
            largest.members += other.members
            largest.read |= other.read
            largest.written |= other.written
            largest.escapes |= other.escapes
            largest.self_overlapping |= other.self_overlapping
            self.update(dict.fromkeys(other.members, largest))

    def summary(self, values: list[ir.Value], arguments: int) -> Summary:
        groups: dict[AliasClass, list[int]] = defaultdict(list)
        for position, value in enumerate(values):
            if value in self:
                groups[self[value]].append(position)
        given = [(k, group) for group, positions in groups.items() for k in positions if k < arguments]
        return Summary(
            frozenset(k for k, group in given if group.read),
            frozenset(k for k, group in given if group.written),
            tuple(tuple(positions) for positions in groups.values() if len(positions) > 1),
            frozenset(groups.get(self.heap, ())),
            self.heap.written,
        )

    def apply(self, summary: Summary, values: list[ir.Value]) -> None:
        """A summary outlives the promotion of a reference to a tensor, which it then says nothing about."""
        references = {position: value for position, value in enumerate(values) if is_reference(value)}
        for position, value in references.items():
            self.of(value).read |= position in summary.reads
            self.of(value).written |= position in summary.writes
        for positions in summary.aliases:
            if together := [references[position] for position in positions if position in references]:
                self.unite(*together)
        self.unite(
            *(value for position, value in references.items() if position in summary.on_heap), on_heap=True
        )
        self.heap.written |= summary.writes_heap


class Aliasing:
    """The analysis of one module. It ignores the order of ops."""

    def __init__(self, module: ir.Module | ir.Operation, disjoint: bool | None = None) -> None:
        """`disjoint` overrides each program's `DISJOINT` attribute."""
        self._module, self._disjoint = module, disjoint
        self._summaries: dict[str, Summary] = {}
        self._contexts: dict[str, set[Summary]] = {}
        """By a callee's name, what each of its callers does to the operands."""
        self._callers: dict[str, _Classes] = {}

    @functools.cached_property
    def graph(self) -> CallGraph:
        return CallGraph(self._module)

    @functools.cached_property
    def _unboxes(self) -> bool:
        return any(x.name == "oar.unbox" for function in host_functions(self._module) for x in walk(function))

    def summary(self, function: ir.Operation) -> Summary:
        if (name := name_of(function)) in self._summaries:
            return self._summaries[name]
        if kind_of(function) is not Kind.CALLEE or not self.graph.is_recursive(name):
            return self._summaries.setdefault(name, self._summarised(function))
        members = {name_of(member): member for member in self.graph.group_of[name].functions}
        found, before = dict.fromkeys(members, Summary(frozenset(), frozenset(), ())), None
        while found != before:
            self._summaries |= found
            before, found = found, {key: self._summarised(member) for key, member in members.items()}
        return found[name]

    def _summarised(self, function: ir.Operation) -> Summary:
        arguments, classes = list(body_of(function).arguments), self._local_classes(function)
        return classes.summary(arguments + returned_by(function), len(arguments))

    def classes(self, function: ir.Operation) -> _Classes:
        """The class of each reference in `function`."""
        classes, arguments = self._local_classes(function), list(body_of(function).arguments)
        references = list(filter(is_reference, arguments))
        for argument in references:
            classes.of(argument).escapes |= type_of(argument).shape == ()
        if kind_of(function) is Kind.CALLEE:
            for context in self._contexts_of(function) if references or self._unboxes else ():
                classes.apply(context, arguments)
            return classes
        if writes := any(classes[argument].written for argument in references):
            if not (DISJOINT in function.attributes if self._disjoint is None else self._disjoint):
                classes.unite(*references)
        if (writes or classes.heap.written) and takes_handle(function) and self._unboxes:
            classes.unite(*references, on_heap=True)  # No one has tested the arrays that came in on the heap.
        return classes

    def _contexts_of(self, callee: ir.Operation) -> set[Summary]:
        if (name := name_of(callee)) not in self._contexts:
            group = self.graph.group_of[name]
            names = [name_of(member) for member in group.functions]
            found, before = {key: set[Summary]() for key in names}, None
            while found != before:
                self._contexts |= found
                before, found = found, {key: found[key] | self._contexts_now(key) for key in names}
                if not group.is_recursive:
                    self._contexts |= (before := found)
                for key in names:
                    self._callers.pop(key, None)
        return self._contexts[name]

    def _contexts_now(self, name: str) -> set[Summary]:
        contexts = set()
        for call, caller in self.graph.calls_to[name]:
            if (key := name_of(caller)) not in self._callers:
                self._callers[key] = self.classes(caller)
            contexts.add(self._callers[key].summary(list(call.operands), len(call.operands)))
        return contexts

    def _local_classes(self, function: ir.Operation) -> _Classes:
        """As if no two arguments shared memory."""
        classes = _Classes()
        for operation in walk(function):
            values = [*operation.operands, *operation.results]
            if touched := list(filter(is_reference, values)):
                _note_uses(classes, operation, touched)
            if operation.name == "func.call":
                classes.apply(self.summary(self.graph.callees[callee_name(operation)]), values)
            for given, taken in flows(operation):
                if is_reference(given):
                    classes.unite(given, taken)
        return classes


def _note_uses(classes: _Classes, operation: ir.Operation, references: list[ir.Value]) -> None:
    op = definition(operation)
    is_shown = op in (effects.host, effects.raise_, text.interpret)
    is_handed_over = operation.name in ("func.return", "func.call") or op is effects.checkpoint
    escapes = is_handed_over or op in (effects.probe, arrays.is_packed) or shows_strides(operation)
    is_updated = op is not None and op.updates_first
    for value in references:
        group = classes.of(value)
        group.read |= is_shown or is_updated or op in (effects.read, effects.probe)
        # Only of the arguments that count as written does a call test whether they are read-only.
        group.written |= is_updated or op in (effects.write, views.is_writable)
        group.self_overlapping |= op is views.as_strided
        # The interpreter tells an array of rank 0 from a scalar, and a tensor of rank 0 is a scalar.
        group.escapes |= escapes or (is_shown and getattr(type_of(value), "shape", None) == ())
    if op in (heap.box, heap.unbox, heap.first_address, heap.buffer_identity):
        classes.unite(*references, on_heap=True)
    if isinstance(op, views.View | effects.ListAccess):
        classes.unite(*references)


def alias_classes(function: ir.Operation) -> dict[ir.Value, AliasClass]:
    return Aliasing(function.parent).classes(function)


def written_arguments(function: ir.Operation) -> list[int]:
    """The positions of the arguments through which `function` may write."""
    return sorted(Aliasing(function.parent).summary(function).writes)
