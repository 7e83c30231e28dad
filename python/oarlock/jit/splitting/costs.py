"""Estimates, in nanoseconds, of what a program saves and what it costs to enter.

They depend on the program alone and on no clock, so the same calls run the same code, and round alike, every time.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from mlir import ir

from oarlock.runtime.signatures import ALL_ITEMS, Signature
from oarlock_dialect import types
from oarlock_dialect.builder import definition
from oarlock_dialect.ops import arrays, effects, views
from oarlock_dialect.regions import operations, walk
from oarlock_transforms.functions import body_of, programs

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

    @property
    def in_all(self) -> float:
        return math.inf if self.loops else self.once

    @property
    def per_iteration(self) -> float:
        """For a program that is one loop."""
        return math.inf if self.loops > 1 else self.once


def work_in(module: ir.Module) -> Work:
    (program,) = programs(module)
    loops = [x for x in walk(program) if x.name in _LOOPS]
    own = sum(map(_is_users_loop, loops))
    return Work(sum(_times(body_of(program)).values()), own, len(loops) - own)


def _is_users_loop(loop: ir.Operation) -> bool:
    """All the ops of a loop in our library are at the one expression that called it."""
    return any(x.location != loop.location for x in walk(loop) if definition(x) not in (None, *_FREE))


def _times(block: ir.Block) -> dict[str, float]:
    """By the user's expression, along the costliest path. One expression may have become many ops."""
    times: dict[str, float] = {}
    for place, time in _steps(block):
        known = times.get(place, 0)
        is_compound = min(known, time) >= ARRAY and known < ARRAY * ARRAY_OPS_IN_A_CALL
        times[place] = known + time if is_compound else max(known, time)
    return times


def _steps(block: ir.Block) -> Iterator[tuple[str, float]]:
    for operation in operations(block):
        inner = [_times(x) for region in operation.regions for x in region.blocks]
        if operation.name == "scf.if":
            inner = [max(inner, key=lambda times: sum(times.values()))]
        for times in inner:
            yield from times.items()
        if time := _interpreters_time(operation):
            yield str(operation.location), time


def _interpreters_time(operation: ir.Operation) -> float:
    if operation.name == "func.call":
        return math.inf  # Only a large helper is a function of its own.
    if (op := definition(operation)) is None or op in _FREE:
        return 0
    shown = [types.type_of(x) for x in (*operation.results, *operation.operands)]
    if operation.results and isinstance(result := shown[0], types.Array):
        if result.ref or (not result.shape and op in _ELEMENTS):
            return VIEW if result.shape else NUMPY_SCALAR
    if op is arrays.dim or not any(isinstance(x, types.Array) for x in shown):
        return PYTHON_NUMBER
    return ARRAY if any(isinstance(x, types.Array) and x.shape for x in shown) else NUMPY_SCALAR


def entry_cost(signature: Signature) -> float:
    rewritten = [
        x for x in signature.changes.values() if x.key is ALL_ITEMS and x.is_read and not x.is_edited
    ]
    open_lists = {x.source for x in rewritten}.intersection(signature.read_whole)
    sources = [x.source for x in signature.guards] + [x.source for x in signature.inputs]
    fetched = {step for source in sources for step in source.path[1:]}
    parts = (
        GUARD * len(sources),
        sum(CALL if source.step in ("result_of", "combined") else FETCH for source in fetched),
        sum(EDIT if change.is_edited else CHANGE for change in signature.changes.values()),
    )
    return ENTRY + sum(parts) + WHOLE_LIST * len(open_lists)


def is_worth_compiling(work: Work, signature: Signature, statements: int, is_helper: bool) -> bool:
    """For a piece of a function with so many statements. In a short one, even a small saving shows."""
    least = min(LEAST_SAVING, statements * SAVING_FOR_EACH_STATEMENT) + CALL_HOOK * is_helper
    return work.in_all >= entry_cost(signature) + least and not _reads_too_much(work, signature)


def is_clear_loss(module: ir.Module, signature: Signature) -> bool:
    """For a whole function, which the user has asked to have compiled."""
    cost = entry_cost(signature)
    if cost < 2 * LEAST_SAVING and not signature.read_whole:
        return False
    work = work_in(module)
    return cost > 2 * LEAST_SAVING + work.in_all or _reads_too_much(work, signature)


def _reads_too_much(work: Work, signature: Signature) -> bool:
    """Whether it takes in all of a list to use an item or two. Taking each in is a loop."""
    lists = len(signature.read_whole)
    return lists > 0 and work.in_all < ARRAY and work.library_loops <= lists
