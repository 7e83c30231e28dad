"""The complete `Tracer`: it connects what the lower layers ask for to the layers that do it."""

from __future__ import annotations

from typing import Any

from oarlock.frontend import intrinsics, library  # noqa: F401  (they fill the table)
from oarlock.frontend.boundary import checkpoints, making_text, outside_lists, waiting
from oarlock.frontend.control import columns
from oarlock.frontend.evaluation import (
    calls,
    exceptions,  # noqa: F401  (it registers its statements)
    raising,
)
from oarlock.frontend.heap import placement, records, slots
from oarlock.frontend.objects import iteration
from oarlock.frontend.state.tracer import Tracer


class Evaluator(Tracer):
    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return calls.call(self, function, args, kwargs)

    each = iteration.each
    items = iteration.fixed_items
    throw = raising.throw
    probe = raising.probe
    new_slot = raising.new_slot
    throw_kept = raising.throw_kept
    make_text = making_text.made
    grown = columns.grown
    share_changes = columns.share_changes
    open_container = outside_lists.opened
    take_onto_heap = placement.taken_in
    allocate = placement.allocate
    move_to_heap = placement.move
    unify = slots.unify
    seal = records.seal
    read_heap = placement.read
    assign_heap = placement.assign
    fits_checkpoint = checkpoints.is_possible
    set_checkpoint = checkpoints.emit
    follow_outside_state = waiting.keep_up
