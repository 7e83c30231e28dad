"""Refuses a program that could tell our order in memory from NumPy's.

Every array that we make is in C order, while NumPy follows the order of the operands. That shows where strides
are looked at, and at a *fork*: a reshape, or a choice by `oar.is_packed`, whose result is a view in one order
and a copy in another.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NoReturn

from mlir import ir

from oarlock_dialect.builder import decode, definition
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import arrays, effects, heap, routines, views
from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.regions import flows, producer, reached, walk
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import Array, List, type_of
from oarlock_transforms.analysis.aliasing import is_reference, shows_strides, takes_handle
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import Kind, body_of, callee_name, calls_in, kind_of, name_of, returned_by
from oarlock_transforms.program.inlining import inline

RESULTS_SHOW_ORDER = "oar.results_show_order"
"""A function attribute: the code that takes its results may do what `_order_tests` finds."""

Edges = dict[ir.Value, list[ir.Value]]

_HAVE_OWN_ORDER = (routines.Sort, routines.OnSquareMatrix, routines.Factorisation, routines.Fourier)
"""Where NumPy's result follows the operand, the front end adds an `oar.ordered_like`."""


def refuse_unknown_orders(function: ir.Operation, strided: Collection[int]) -> None:
    """`strided` lists the arguments that may not be in C order."""
    found = (graph := CallGraph(function.parent)).callees
    if RESULTS_SHOW_ORDER not in function.attributes and not any(
        map(_order_tests, (function, *found.values()))
    ):
        return
    if not found:
        return _check(function, {}, strided)
    # What a write can show depends on where a callee is called from, so the check runs on inlined copies.
    recursive = [callee for callee in graph.reached_from(function) if graph.is_recursive(name_of(callee))]
    copies = [x.clone(ir.InsertionPoint(function)).operation for x in (function, *recursive)]
    try:
        for copy in copies:
            while calls := [x for x in calls_in(copy) if not graph.is_recursive(callee_name(x))]:
                for call in calls:
                    inline(call, found[callee_name(call)], keep_lines=True)
        _check(copies[0], {name_of(copy): copy for copy in copies[1:]}, strided)
    finally:
        for copy in copies:
            copy.erase()


def _order_tests(function: ir.Operation) -> list[ir.Operation]:
    """The ops whose result depends on the order in memory of a reference."""
    return [x for x in walk(function) if shows_strides(x) or _depends_on_order(x)]


def _check(function: ir.Operation, recursive: Mapping[str, ir.Operation], strided: Collection[int]) -> None:
    functions = (function, *recursive.values())
    steps = [step for member in functions for step in walk(member)]
    from_outside = [body_of(function).arguments[position] for position in strided]
    from_outside += [x.result for x in steps if definition(x) is heap.unbox] if takes_handle(function) else []
    graph = _Graph(steps, recursive, from_outside)
    for test in (test for member in functions for test in _order_tests(member)):
        if test.operands[0] not in graph.unknown:
            continue
        if shows_strides(test):
            _refuse(test, "this depends on its strides")
        if any(map(graph.can_tell, _forks(test) or [test])):
            _refuse(test, "a write may or may not show through its reshaped form")
    if RESULTS_SHOW_ORDER in function.attributes:
        for root in graph.roots:
            if _may_leave(reached([root], graph.shares) & graph.unknown):
                _refuse(ir.OpResult(root).owner, "the interpreted code around it might tell")


def _refuse(test: ir.Operation, consequence: str) -> NoReturn:
    raise Unsupported(
        "this array was computed from transposed or strided ones, so NumPy may lay it out in another "
        f"order, and {consequence}",
        "call `.copy()` on it where it is computed, which gives C order",
        from_location(test.location),
    )


def _long_axes(value: ir.Value) -> list[int]:
    type_ = type_of(value)
    while isinstance(type_, List):
        type_ = type_.item
    return [axis for axis, size in enumerate(type_.shape) if size != 1]


def _has_gaps(made: ir.Value) -> bool:
    """A vector has no order, so on one an `oar.ordered_like` says that NumPy's is a column of a matrix."""
    source = producer(ir.OpResult(made).owner.operands[0])
    return source is not None and definition(source) is arrays.ordered_like and type_of(made).rank == 1


def _depends_on_order(test: ir.Operation) -> bool:
    """A vector may have gaps, but its reshape is a view all the same."""
    if test.name not in ("oar.reshape", "oar.is_packed") or not is_reference(test.operands[0]):
        return False
    return len(_long_axes(test.operands[0])) > (definition(test) is views.reshape)


def _forks(test: ir.Operation) -> list[ir.Operation]:
    """The branches that choose between an array and its packed copy, if that is all that `test` is for."""
    users = [use.owner.operation for use in test.result.uses]
    chooses = all(x.name == "scf.if" and x.results and all(map(is_reference, x.results)) for x in users)
    return users if definition(test) is arrays.is_packed and chooses else []


class _Graph:
    def __init__(
        self, steps: list[ir.Operation], recursive: Mapping[str, ir.Operation], strided: list[ir.Value]
    ) -> None:
        self.recursive = recursive
        self.positions = {step: position for position, step in enumerate(steps)}
        self.shares: Edges = defaultdict(list)
        """From a value to its views, and to where branches, loops, lists and boxes pass it on."""
        self.copies: Edges = defaultdict(list)
        """To the values that keep the order of its strides, even of those that are 0."""
        self.feeds: Edges = defaultdict(list)
        """To all that NumPy lays out after it."""
        self.permuted, self.repeated, self.made = list(strided), list[ir.Value](), list[ir.Value]()
        self.unboxed = [step.result for step in steps if definition(step) is heap.unbox]
        for step in steps:
            self._add(step)
        tested = {
            fork: x.operands[0] for x in steps if definition(x) is arrays.is_packed for fork in _forks(x)
        }
        packed = {x for fork in tested for x in fork.results}
        # `np.asfortranarray` tests the transpose of what it keeps.
        in_c_order = {
            taken for fork, array in tested.items() for given, taken in flows(fork) if given == array
        }

        def has_order(value: ir.Value) -> bool:
            return value not in in_c_order and len(_long_axes(value)) > 1

        repeated = reached(self.repeated, self.copies, has_order)
        permuted = reached([*self.permuted, *repeated.intersection(self.made)], self.feeds, has_order)
        self.roots = [x for x in self.made if x in permuted or _has_gaps(x)]
        self.unknown = reached(self.roots, self.shares, lambda value: value not in packed)
        """The references whose strides may not be NumPy's."""

    def _link(self, source: ir.Value, result: ir.Value, *kinds: Edges) -> None:
        for edges in kinds:
            edges[source].append(result)
            if isinstance(type_of(source), List):  # What is put in a list shows under each of its names.
                edges[result] += [source] * isinstance(type_of(result), List)

    def _add(self, step: ir.Operation) -> None:
        op, operands = definition(step), list(step.operands)
        every_kind = self.shares, self.copies, self.feeds
        for given, taken in flows(step):
            self._link(given, taken, *every_kind)
        if step.name == "func.call":
            callee = self.recursive[callee_name(step)]
            pairs = [*zip(operands, body_of(callee).arguments, strict=True)]
            for given, taken in (*pairs, *zip(returned_by(callee), step.results, strict=True)):
                self._link(given, taken, *every_kind)
        elif op is heap.box:
            boxed = type_of(operands[0])
            for taken in self.unboxed:
                if (type_of(taken).dtype, type_of(taken).rank) == (boxed.dtype, boxed.rank):
                    self._link(operands[0], taken, *every_kind)
        elif op in (effects.list_set, effects.list_insert):
            self._link(operands[2], operands[0], *every_kind)
        elif op is effects.list_get or isinstance(op, views.View):
            self._link(operands[0], step.result, *every_kind)
            self._note_view(step)
        elif op is effects.new:
            if decode(step).attributes.get("order") != "C":
                self.made.append(step.result)
                self._link(operands[0], step.result, self.copies, self.feeds)
        elif op is not None and len(step.results) == 1 and isinstance(type_of(step.result), Array):
            # NumPy gives the matrices of a product C order, but not their batch.
            if isinstance(op, _HAVE_OWN_ORDER) or (op is arrays.matmul and type_of(step.result).rank < 4):
                return
            keeps_strides = op in (effects.read, ew.cast, arrays.concat, arrays.ordered_like)
            for operand in operands:
                self._link(operand, step.result, self.feeds, *[self.copies] * keeps_strides)

    def _note_view(self, step: ir.Operation) -> None:
        op, long = definition(step), _long_axes(step.operands[0])
        if op is views.transpose:
            self.permuted += [step.result] * (
                [x for x in decode(step).attributes["axes"] if x in long] != long
            )
        elif op in (views.windows, views.as_strided):
            self.permuted.append(step.result)
        elif op is views.broadcast_to and long:
            self.repeated.append(step.result)

    def can_tell(self, fork: ir.Operation) -> bool:
        """Whether a write, or the caller, could find out if the result of `fork` is a view."""
        if definition(fork) is arrays.is_packed:
            return True
        results = set(fork.results)
        after = reached(results, self.shares)
        sources = [x for x in self.roots if not results.isdisjoint(reached([x], self.shares))]
        beside = reached(sources, self.shares, lambda value: value not in results)
        return (_may_leave(after) and _may_leave(beside)) or any(
            self._is_live(value, write)
            for written, others in ((after, beside), (beside, after))
            for write in _users(written, "oar.write")
            for value in others
        )

    def _is_live(self, value: ir.Value, step: ir.Operation) -> bool:
        """Whether `value` exists at `step`, and may be used after it, if only on a later iteration of a loop."""
        if _users([value], "oar.box"):
            return True
        maker = producer(value) or value.owner.owner.operation
        if _is_in_callee(maker) or _is_in_callee(step):
            return True  # Another level of the recursion may hold it.
        made, since = self.positions[maker], self.positions[step]
        while (step := step.parent).name != "func.func":
            if step.name != "scf.if" and self.positions[step] > made:
                since = self.positions[step]
        return made < since and any(self.positions[use.owner.operation] > since for use in value.uses)


def _is_in_callee(step: ir.Operation) -> bool:
    while step.name != "func.func":
        step = step.parent
    return kind_of(step) is Kind.CALLEE


def _may_leave(values: Collection[ir.Value]) -> bool:
    """Whether the caller may get one of them, as a result or in an object."""
    return bool(_users(values, "func.return") or _users(values, "oar.box"))


def _users(values: Iterable[ir.Value], name: str) -> list[ir.Operation]:
    return [use.owner.operation for value in values for use in value.uses if use.owner.name == name]
