"""Estimates, in nanoseconds, of what a program saves and what it costs to enter.

They depend on the program alone and on no clock, so the same calls run the same code, and round alike, every time.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mlir import ir

from oarlock.runtime.plans.meters import Prices
from oarlock.runtime.signatures import ALL_ITEMS, Signature, Source
from oarlock_dialect import types
from oarlock_dialect.builder import definition
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import arrays, effects, views
from oarlock_dialect.regions import operations, walk
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import body_of, callee_name, calls_in, programs

PYTHON_NUMBER, NUMPY_SCALAR, VIEW, ARRAY = 25, 60, 100, 550
"""What the interpreter takes, at least, for an expression with such a result."""
ARRAY_OPS_IN_A_CALL = 4
"""A function of NumPy's that is several ops here, such as `mean`, is several steps there too."""
ENTRY, GUARD, FETCH, CALL, CHANGE, EDIT = 200, 8, 12, 45, 25, 150
"""A piece's call, a test, a step on the way to an input, one that calls a function, and a change to outside state."""
CALL_HOOK = 250
"""Calling a helper's skeleton in its place."""
WHOLE_LIST = 20_000
"""Copying a list of open length in or out. It may be of any length."""
LEAST_SAVING, SAVING_FOR_EACH_STATEMENT = 600, 50
"""A piece that saves less is not worth compiling."""
NEW_CURSOR = 2500
"""Beginning a `for` loop that a piece may take turns with."""
ROUND_TRIP = 800
"""The interpreter's part in leaving a loop's piece and entering it again."""
CONVERSION_CREDIT = 10_000_000
"""What the calls of a function or a piece may lose by converting their inputs, before they are interpreted."""
HEAP, HEAP_BYTE, PACKED_ITEM = 150, 0.25, 2
"""Setting a heap up, putting a byte on it, and putting an item of a list into an array."""
REWRITTEN_ITEM = 12
"""The same, if the list is written back."""
UNPACKING_OPS = 28
"""The work that a program counts as it makes a list of that array again, for each item. It saves nothing."""
OP, LIBRARY_OP = (0.1, 1.5), 0.05
"""What the interpreter takes for an op of the user's loops, at least and at most, and for an op of a builtin's."""
OPS_THAT_RUN = 0.25
"""A loop counts all the ops in it as its work, whichever branches it takes."""

_FREE = (
    arrays.constant,
    effects.new,
    effects.read,
    effects.poll,
    effects.checkpoint,
    effects.interrupted,
    effects.probe,
    views.relax,
)
_ELEMENTS = (views.pick, arrays.take, arrays.take_clipped)
_LOOPS = ("scf.for", "scf.while")


@dataclass(frozen=True)
class Work:
    """What the interpreter would take in place of a program."""

    once: float
    """For one pass over each of the user's expressions."""
    loops: int
    """The user's own, whose trip counts may be anything."""
    library_loops: int
    is_recursive: bool
    has_arrays: bool
    """Whether it has an expression on whole arrays."""
    written: float
    """For each of the user's expressions, on any path and in any callee."""
    ops: int

    @property
    def in_all(self) -> float:
        return math.inf if self.loops else self.once

    @property
    def per_iteration(self) -> float:
        """For a program that is one loop."""
        return math.inf if self.loops > 1 else self.once


def work_in(module: ir.Module) -> Work:
    (program,), graph = programs(module), CallGraph(module)
    operations_in = {name: walk(callee) for name, callee in graph.callees.items()}
    everything = [*walk(program), *itertools.chain(*operations_in.values())]
    times = {x: time for x in everything if (time := _interpreters_time(x))}
    by_place = {str(x.location): time for x, time in sorted(times.items(), key=lambda pair: pair[1])}
    # Only a recursion or a large helper is a function of its own, unless it is one of our library's.
    helpers = {
        name
        for name, inner in operations_in.items()
        if any(x in times and (times[x] >= ARRAY or from_location(x.location)) for x in inner)
    }
    times |= {x: math.inf if callee_name(x) in helpers else PYTHON_NUMBER for x in calls_in(program)}
    loops = [x for x in walk(program) if x.name in _LOOPS]
    own = sum(map(_is_users_loop, loops))
    return Work(
        once=sum(_times(body_of(program), times).values()),
        loops=own,
        library_loops=len(loops) - own + len(graph.callees.keys() - helpers),
        is_recursive=any(map(graph.is_recursive, helpers)),
        has_arrays=ARRAY in by_place.values(),
        written=sum(by_place.values()),
        ops=len(everything),
    )


def _is_users_loop(loop: ir.Operation) -> bool:
    """All the ops of a loop in our library are at the one expression that called it."""
    return any(x.location != loop.location for x in walk(loop) if definition(x) not in (None, *_FREE))


def _times(block: ir.Block, of_ops: Mapping[ir.Operation, float]) -> dict[str, float]:
    """By the user's expression, along the costliest path. One expression may have become many ops."""
    times: dict[str, float] = {}
    for place, time in _steps(block, of_ops):
        known = times.get(place, 0)
        is_compound = min(known, time) >= ARRAY and known < ARRAY * ARRAY_OPS_IN_A_CALL
        times[place] = known + time if is_compound else max(known, time)
    return times


def _steps(block: ir.Block, of_ops: Mapping[ir.Operation, float]) -> Iterator[tuple[str, float]]:
    for operation in operations(block):
        inner = [_times(x, of_ops) for region in operation.regions for x in region.blocks]
        if operation.name == "scf.if":
            inner = [max(inner, key=lambda times: sum(times.values()))]
        for times in inner:
            yield from times.items()
        if time := of_ops.get(operation):
            yield str(operation.location), time


def _interpreters_time(operation: ir.Operation) -> float:
    if (op := definition(operation)) is None or op in _FREE:
        return 0
    shown = [types.type_of(x) for x in (*operation.results, *operation.operands)]
    if operation.results and isinstance(result := shown[0], types.Array):
        if result.ref or (not result.shape and op in _ELEMENTS):
            return VIEW if result.shape else NUMPY_SCALAR
    if op is arrays.dim or not any(isinstance(x, types.Array) for x in shown):
        return PYTHON_NUMBER
    return ARRAY if any(isinstance(x, types.Array) and x.shape for x in shown) else NUMPY_SCALAR


def _rewritten_lists(signature: Signature) -> set[Source]:
    """Those of open length that are taken in through an array, and written back whole."""
    rewritten = [
        x for x in signature.changes.values() if x.key is ALL_ITEMS and x.is_read and not x.is_edited
    ]
    return {x.source for x in rewritten}.intersection(signature.read_whole)


def entry_cost(signature: Signature) -> float:
    sources = [x.source for x in signature.guards] + [x.source for x in signature.inputs]
    fetched = {step for source in sources for step in source.path[1:]}
    parts = (
        GUARD * len(sources),
        sum(CALL if source.step in ("result_of", "combined") else FETCH for source in fetched),
        sum(EDIT if change.is_edited else CHANGE for change in signature.changes.values()),
    )
    return ENTRY + sum(parts) + WHOLE_LIST * len(_rewritten_lists(signature)) + HEAP * _takes_heap(signature)


def _takes_heap(signature: Signature) -> bool:
    return any(given.kind == "heap" for given in signature.inputs)


def prices_of(work: Work, signature: Signature) -> Prices | None:
    """By which the entry is to weigh each call, if only the run can tell whether it repays converting its inputs.

    A list of numbers that goes into array code is worth taking in, since NumPy would take far longer over it.
    """
    is_interpreted_work = math.isinf(work.in_all)
    if not (_takes_heap(signature) or (signature.read_whole and is_interpreted_work and not work.has_arrays)):
        return None
    least, most = OP
    for_op = (
        min(max(OPS_THAT_RUN * work.written / work.ops, least), most) if is_interpreted_work else LIBRARY_OP
    )
    for_op = most if work.has_arrays else for_op
    for_item = REWRITTEN_ITEM if _rewritten_lists(signature) else PACKED_ITEM
    for_packed = 0 if work.has_arrays else for_item + UNPACKING_OPS * for_op
    return Prices(min(work.once, work.written) - entry_cost(signature), for_op, HEAP_BYTE, for_packed)


def is_worth_compiling(work: Work, signature: Signature, statements: int, is_helper: bool) -> bool:
    """For a piece of a function with so many statements. In a short one, even a small saving shows."""
    least = min(LEAST_SAVING, statements * SAVING_FOR_EACH_STATEMENT) + CALL_HOOK * is_helper
    return work.in_all >= entry_cost(signature) + least and not _reads_too_much(work, signature)


def is_clear_loss(work: Work, signature: Signature) -> bool:
    """For a whole function, which the user has asked to have compiled."""
    cost = entry_cost(signature)
    return cost > 2 * LEAST_SAVING + work.in_all or _reads_too_much(work, signature)


def _reads_too_much(work: Work, signature: Signature) -> bool:
    """Whether it takes in all of a list to use an item or two. Taking each in is a loop."""
    lists = len(signature.read_whole)
    return lists > 0 and work.in_all < ARRAY and work.library_loops <= lists
