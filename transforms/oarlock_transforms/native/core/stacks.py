"""Stacks of our own, on which a recursive program runs, so that its depth is bounded only by memory.

The program moves to a segment as it starts, and to a further one whenever a callee finds itself below the frame's
`stack_limit`. What may run Python goes back to the thread's own stack for the while: CPython tests the stack
pointer against that stack's bounds.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mlir.dialects import llvm

from oarlock_dialect.lanes import Lanes, constant, greater, select
from oarlock_dialect.types import INT32, UINT8
from oarlock_transforms.native.core.allocator import MADV_HUGEPAGE
from oarlock_transforms.native.core.builder import (
    Pointer,
    Unit,
    Variable,
    atomic_swap,
    for_,
    pointer_type,
    return_if,
    stack,
    stack_here,
    when,
    word,
)
from oarlock_transforms.native.core.frame import Field, Frame, Record
from oarlock_transforms.target import Target

SEGMENT_BYTES = 32 << 20
RESERVED_BYTES = 8 << 20
"""The low end of a segment is for what the deepest callee runs: kernels, and callees that test no limit."""
SLACK_BYTES, SLACK_STEP = 1 << 20, 4096
"""Each return from a further segment lowers the limit by a step, so that a loop of calls stops straddling it."""
SPARE_SEGMENTS = 4
_GUARD_BYTES, _SMALL_PAGES_BYTES = 1 << 16, 1 << 19
_CLEARANCE = 256
"""Left free above a stack pointer that has moved, for the red zone of the function that was there."""


class _Departure(Record):
    """Lies on the stack that was left. Its first three fields are those that `Frame.outer_stacks` describes."""

    low, high, outer, base, limit = map(Field, range(5))


_DEPARTURE_WORDS = 5


def stack_pointer() -> Lanes:
    return Pointer(llvm.intr_stacksave(pointer_type())).address


@contextlib.contextmanager
def _moved(here: Lanes, top: Lanes) -> Iterator[None]:
    """The calls in the body use the stack below `top`. The function's own variables stay where they are.

    A dynamic allocation of the distance moves the stack pointer on every target, with LLVM's knowledge.
    """
    room = stack_here(here - top + _CLEARANCE, UINT8, alignment=16)
    yield
    # Without this use, the allocation would be dropped, or be undone before a call that ends the function.
    llvm.store(constant(0, UINT8).value, room.value, volatile_=True)
    llvm.intr_stackrestore(Pointer.at(here).value)


@contextlib.contextmanager
def on_new_segment(unit: Unit, frame: Frame) -> Iterator[None]:
    """If there is no memory for one, the function returns 1."""
    departure, here = stack(_DEPARTURE_WORDS).address, stack_pointer()
    return_if(unit.call("oar_enter_segment", frame.address, departure, here).ne(0), 1)
    with _moved(here, frame.stack_base):
        yield
    unit.call("oar_leave_segment", frame.address)


@contextlib.contextmanager
def on_home_stack(frame: Frame) -> Iterator[None]:
    """For a function that runs on a segment. What it calls may collect, and must find the segment's handles."""
    departure, here = _Departure(stack(_DEPARTURE_WORDS).address), stack_pointer()
    departure.low, departure.high, departure.outer = here, frame.stack_base, frame.outer_stacks
    frame.outer_stacks, frame.stack_base = departure.address, frame.home_stack
    with _moved(here, frame.home_stack):
        yield
    frame.outer_stacks, frame.stack_base = departure.outer, departure.high


def define(unit: Unit, target: Target) -> None:
    def spare(slot: Lanes) -> Pointer:
        return unit.state("spare_segments", SPARE_SEGMENTS) + slot

    @unit.function
    def take_segment() -> Lanes:
        """The low end of a segment, or 0."""
        with for_(0, SPARE_SEGMENTS) as slot:
            return_if((found := atomic_swap(spare(slot), 0)).ne(0), found)
        read_and_write, private_and_anonymous = 3, 0x22 if "linux" in target.triple else 0x1002
        options = (constant(x, INT32) for x in (read_and_write, private_and_anonymous, -1))
        segment = unit.call("mmap", 0, SEGMENT_BYTES, *options, 0)
        return_if(segment.eq(-1))
        unit.call("mprotect", segment, _GUARD_BYTES, constant(0, INT32), returns=INT32)
        if "linux" in target.triple:
            # Page faults would take most of the time of a deep recursion. A shallow one keeps its small pages.
            unit.call("madvise", segment, SEGMENT_BYTES - _SMALL_PAGES_BYTES, MADV_HUGEPAGE)
        return segment

    @unit.function
    def give_segment(segment: Lanes) -> None:
        """It takes the first slot, so the next call finds its pages in cache. The oldest spare may be unmapped."""
        held = Variable(segment)
        with for_(0, SPARE_SEGMENTS) as slot:
            held.set(atomic_swap(spare(slot), held.get()))
            return_if(held.get().eq(0))
        unit.call("munmap", held.get(), SEGMENT_BYTES, returns=INT32)

    @unit.function
    def enter_segment(frame_address: Lanes, departure_address: Lanes, here: Lanes) -> Lanes:
        frame, departure = Frame(frame_address), _Departure(departure_address)
        return_if((segment := take_segment()).eq(0), 1)
        departure.low, departure.high = here, select(frame.stack_base.eq(0), frame.address, frame.stack_base)
        departure.outer, departure.base, departure.limit = (
            frame.outer_stacks,
            frame.stack_base,
            frame.stack_limit,
        )
        with when(frame.stack_base.eq(0)):
            frame.home_stack = here
        frame.outer_stacks, frame.stack_base = departure.address, segment + SEGMENT_BYTES
        frame.stack_limit = segment + RESERVED_BYTES + SLACK_BYTES
        return word(0)

    @unit.function
    def leave_segment(frame_address: Lanes) -> None:
        departure = _Departure((frame := Frame(frame_address)).outer_stacks)
        give_segment(frame.stack_base - SEGMENT_BYTES)
        frame.outer_stacks, frame.stack_base = departure.outer, departure.base
        frame.stack_limit = greater(
            departure.limit - SLACK_STEP, departure.base - SEGMENT_BYTES + RESERVED_BYTES
        )
