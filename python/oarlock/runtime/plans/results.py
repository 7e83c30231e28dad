"""The recipes that box a program's result, and the values at each site where it calls the interpreter."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.runtime.linking import ufuncs
from oarlock.runtime.plans import answers
from oarlock.runtime.plans.changes import Changes
from oarlock.runtime.plans.conversion import Conversion
from oarlock.runtime.plans.leaves import Leaf, leaves_of
from oarlock.runtime.plans.recipes import Inseparable, LiveObjects, Translator
from oarlock.runtime.plans.table import Recipe, TableWriter
from oarlock.runtime.shared_state.write_back import WriteBack
from oarlock.runtime.signatures import (
    Signature,
)
from oarlock.runtime.templates import (
    Filler,
    builtin_exception,
    hiding_our_frames,
    kept_exceptions,
    located,
    mentioned,
    traceback_through,
)


class IntOutgrown(Exception):
    """Takes the place of the `OverflowError` for an int of more than 64 bits, in a call that can be made again."""


class Boxer:
    def __init__(
        self,
        table: TableWriter,
        signature: Signature,
        tensors: frozenset[int],
        changes: Changes | None,
        heap: Conversion,
        can_rerun: bool,
        sites: Sequence[dict[str, Any]],
    ) -> None:
        self._writes_errors = any(any(mentioned(site.get("changes"), "caught")) for site in sites)
        self._heap, self._can_rerun = heap, can_rerun
        self.table, self.signature, self.tensors, self._changes = table, signature, tensors, changes

    def result(self, descriptions: Sequence[list[Any]]) -> Recipe:
        template, leaves, changes = self.signature.result, leaves_of(descriptions), self._changes
        if changes is None or changes.is_native:
            with contextlib.suppress(Inseparable):
                translator = Translator(
                    self.table, self.signature, self.tensors, template, leaves, changes, self._heap
                )
                return translator.recipe(template, leaves)
        values, fill = self._through_template(template, leaves, is_result=True)
        return self.table.called(fill, [values])

    def site(self, site: dict[str, Any]) -> tuple[Recipe, Callable[..., Any]]:
        if "unwind" in site:
            return self.table.tuple_of([]), traceback_through(site["unwind"])
        leaves = leaves_of(site["leaves"])
        if "changes" in site:
            return self._through_template(site["changes"], leaves, is_result=True)
        if "gives" in site:
            direct = answers.direct_call(self.table, self._heap, site["action"], leaves)
            given, compute = direct or self._through_template(site["action"], leaves)
            return given, hiding_our_frames(answers.answering(site, compute))
        if self._can_rerun and site.get("message") == answers.TOO_LARGE:
            return self.table.tuple_of([]), _start_again
        if "message" in site:
            values = [leaf.recipe(self.table, "copy") for leaf in leaves]
            return self.table.tuple_of(values), hiding_our_frames(functools.partial(_fail_check, site))
        if "action" in site:
            return self._through_template(site["action"], leaves)
        return self._through_template(["raise", site["raise"], self._writes_errors], leaves)

    def _through_template(
        self, template: Any, leaves: Sequence[Leaf], is_result: bool = False
    ) -> tuple[Recipe, Callable[..., Any]]:
        """A recipe for the leaves and the live objects of `template`, and the function that fills it."""
        live, count = LiveObjects(self.signature, self.tensors, template), len(leaves)
        view_heap = self._heap.viewer(template, leaves)

        def fill(values: tuple[Any, ...], changes: WriteBack | None = None) -> Any:
            found = live.numbered(iter(values[count:]))
            heap = view_heap(values[count + len(live.sources)], values) if view_heap else None
            return Filler(values, *found, changes=changes, heap=heap)(template)

        def fill_with_changes(values: tuple[Any, ...]) -> Any:
            changes = values[-1]
            changes.is_last = is_result
            try:
                return fill(values, changes)
            finally:
                if is_result:
                    changes.follower = None  # It holds the arguments, and is in a cycle.
                    changes.end_publication()

        values = [leaf.recipe(self.table, "array" if is_result else "copy") for leaf in leaves]
        values += map(self.table.object_at, live.sources)
        if view_heap:
            values.append(self.table.recipe("frame", 0))
        if self._changes and (is_result or not self._changes.is_native):
            return self.table.tuple_of([*values, self._changes.write_back]), hiding_our_frames(
                fill_with_changes
            )
        return self.table.tuple_of(values), hiding_our_frames(fill)


def _start_again(values: tuple[()]) -> None:
    raise IntOutgrown


def _fail_check(site: dict[str, Any], values: tuple[Any, ...]) -> None:
    where = site["where"]
    if "held" in site:
        error = located(ufuncs.take_held_error(), where)
    else:
        error = located(builtin_exception(site["error"])(site["message"].format(*values)), where)
    if "slot" not in site:
        raise error
    kept_exceptions()[site["slot"],] = error
