"""How much deeper Python's recursion limit lets the calling thread go."""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes
from oarlock_dialect.types import INT32, INT64
from oarlock_transforms.native.core.builder import Pointer, Unit, Variable, when
from oarlock_transforms.native.core.frame import Frame
from oarlock_transforms.target import Target


def define(unit: Unit, target: Target) -> None:
    def counter_offset() -> Pointer:
        """Of the count of frames left, in a thread's state. It depends on the release, so the runtime finds it."""
        return unit.state("depth_counter_offset", 1)

    @unit.function
    def locate_depth_counter(offset: Lanes) -> None:
        counter_offset()[0] = offset

    @unit.function
    def depth_left(frame_address: Lanes) -> Lanes:
        """Only the thread itself and `sys.setrecursionlimit` change the count, so reading it needs no GIL."""
        thread = Variable(Frame(frame_address).thread_state)
        with when(thread.get().eq(0)):
            thread.set(unit.call("PyThreadState_Get"))
        return Pointer.at(thread.get() + counter_offset()[0], INT32).load().astype(INT64)
