"""The complete `Tracer`: it connects what the lower layers ask for to the layers that do it."""

from __future__ import annotations

from typing import Any

from oarlock.frontend import intrinsics, library  # noqa: F401  (they fill the table)
from oarlock.frontend.boundary import outside_lists, waiting
from oarlock.frontend.control import columns
from oarlock.frontend.evaluation import (
    calls,
    exceptions,  # noqa: F401  (it registers its statements)
    raising,
)
from oarlock.frontend.limits import TooLarge
from oarlock.frontend.objects import iteration
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported


class Evaluator(Tracer):
    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return calls.call(self, function, args, kwargs)
        except Unsupported as refusal:
            if not isinstance(refusal, TooLarge):
                self.hints.restart_with(frozenset(self.inputs.if_refused))
            raise

    each = iteration.each
    items = iteration.fixed_items
    throw = raising.throw
    probe = raising.probe
    grown = columns.grown
    share_changes = columns.share_changes
    outside_list_contents = outside_lists.contents
    follow_outside_state = waiting.keep_up
