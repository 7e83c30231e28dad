"""Shares calls of Fortran routines between the pool's threads.

A table holds the number of calls in each task, and then the calls of one task after another. A call is the
routine's address or 0 for none, a bit for each argument that is a pointer already, and the arguments.
"""

from __future__ import annotations

from oarlock_dialect.lanes import Lanes, select
from oarlock_transforms.native.core.builder import Pointer, Unit, for_, when
from oarlock_transforms.target import Target

RUN_TASKS = "tasks"
"""The `routine` of an `oar.foreign` that takes a table, its number of tasks, the most threads, and the buffers in use."""
MOST_ARGUMENTS = 16
"""With room for the lengths of two strings, which a routine that is written in Fortran takes last."""
CALL_WORDS = 2 + MOST_ARGUMENTS


def define(unit: Unit, target: Target) -> None:
    @unit.function
    def run_some_tasks(table: Lanes, first: Lanes, end: Lanes) -> None:
        words = Pointer.at(table)
        with for_(first * words[0], end * words[0]) as number:
            call = words + (number * CALL_WORDS + 1)
            with when(call[0].ne(0)):
                # Fortran takes every argument by its address. A routine ignores those beyond its own.
                arguments = (
                    select(((call[1] >> k) & 1).ne(0), call[2 + k], (call + (2 + k)).address)
                    for k in range(MOST_ARGUMENTS)
                )
                unit.call_address(call[0], *arguments)

    @unit.function
    def run_tasks(frame: Lanes, table: Lanes, count: Lanes, threads: Lanes) -> None:
        with when(is_shared := (count > 1) & (threads > 1)):
            unit.call("oar_parallel", frame, unit.address_of("oar_run_some_tasks"), table, count, -1, threads)
        with when(~is_shared):
            run_some_tasks(table, 0, count)
