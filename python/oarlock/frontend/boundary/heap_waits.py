"""Refuses a loop that waits on an object on the heap, which is a copy that other threads do not change.

A loop waits if a flag ends it, or if nothing in its own test changes, and the program never writes what is read.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from mlir import ir

from oarlock.frontend.model import values as v
from oarlock.frontend.model.shapes import ITEM, Shape
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.syntax.exit_tests import ExitTest
from oarlock_dialect.builder import definition
from oarlock_dialect.ops import heap
from oarlock_dialect.regions import producer
from oarlock_dialect.schema import Effect, Unsupported

_READS = (heap.record_get, heap.vector_length, heap.vector_position, heap.vector_get)


def evaluate_test(t: Tracer, test: ExitTest, evaluate: Callable[[], Any]) -> Any:
    """Evaluate it, and note what the loop may be waiting on. The last attempt at the loop counts."""
    reads: list[tuple[Shape, Hashable]] = []

    def note(box: v.Object, slot: Hashable) -> None:
        if _is_fixed(t, box.handle.value):  # Asked now, since the handle's op may yet be erased.
            reads.append((box.shape, slot))

    t.hints.heap.readers.append(note)
    try:
        value = evaluate()
    finally:
        t.hints.heap.readers.remove(note)
    t.hints.heap.waits.pop(t.site(), None)
    if v.is_on_heap(value) and value.kind is list and _is_fixed(t, value.handle.value):
        reads.append((value.shape, ITEM))
    held = [x.handle if v.is_on_heap(x) else x for x in v.contained(value)]
    given = [x.value for x in held if isinstance(x, v.Runtime)]
    is_flag = v.python_type(value) is bool and any(_op_of(x) is heap.record_get for x in given)
    if (
        reads
        and (is_flag or test.heads_a_loop or test.may_poll_a_list)
        and all(_is_fixed(t, x) for x in given)
    ):
        t.hints.heap.waits[t.site()] = reads, t.emitter.call_stack()
    return value


def _op_of(value: ir.Value) -> Any:
    return (source := producer(value)) and definition(source)


def _is_fixed(t: Tracer, value: ir.Value) -> bool:
    """Whether it comes from the program's inputs by reads of the heap and pure ops alone."""
    if (source := producer(value)) is None:
        return value in t.emitter.entry.arguments
    op = definition(source)
    is_plain = op is not None and (op.effect is Effect.PURE or op in _READS)
    return is_plain and all(_is_fixed(t, operand) for operand in source.operands)


def refuse_waits(t: Tracer) -> None:
    """Only the whole trace can tell what is written."""
    for reads, places in t.hints.heap.waits.values():
        if not any(key in shape.root.written for shape, key in reads):
            raise Unsupported(
                "this loop may wait for another thread to change an object in data of run-time size",
                "keep the flag apart from the data",
                places,
            )
