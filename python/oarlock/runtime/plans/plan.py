"""A `Plan`: the whole table, and the native entry that follows it."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from oarlock.runtime import float_errors
from oarlock.runtime.linking import linker
from oarlock.runtime.linking.linker import Program
from oarlock.runtime.plans.changes import Changes, take_claim
from oarlock.runtime.plans.classes import add_class_guards, storage_of_attributes
from oarlock.runtime.plans.conversion import Conversion
from oarlock.runtime.plans.guards import add_guard
from oarlock.runtime.plans.inputs import take_inputs
from oarlock.runtime.plans.locks import take_locks
from oarlock.runtime.plans.meters import Meter
from oarlock.runtime.plans.results import Boxer, IntOutgrown
from oarlock.runtime.plans.table import Places, TableWriter
from oarlock.runtime.signatures import (
    Layout,
    Signature,
)


@dataclass(frozen=True)
class CallForm:
    """How a call passes its arguments: what the entry sees before it looks at any of them."""

    positional: int
    keywords: tuple[str, ...]


class Plan:
    """`entry` runs the program if a call fits, and otherwise calls the fallback.

    Without a program the plan only tests the guards. It then returns `True`, or `hands_to` makes the call.
    A call in which an int outgrows compiled code is made again by `rerun`, if there is one.
    """

    def __init__(
        self,
        signature: Signature,
        form: CallForm,
        places: Places,
        tensors: frozenset[int],
        core: linker.Core,
        layout: Layout | None = None,
        program: Program | None = None,
        hands_to: Callable[..., Any] | None = None,
        meter: Meter | None = None,
        rerun: Callable[..., Any] | None = None,
    ) -> None:
        argument_count = form.positional + len(form.keywords)
        self._writer = table = self._new_writer(core, places, argument_count)
        table.keep(program)
        self._sizes = (
            [given.shape for given in signature.inputs if given.kind == "array"],
            layout and ([size for _, size in layout.known], len(layout.equal)),
        )
        self._has_changes = bool(signature.changes)
        if program or hands_to is not None:
            table.step("context_passes", *float_errors.STEP_OPERANDS)
        metered = meter.add_to(table, signature) if meter else 0
        tested = take_claim(table, signature) if program else []
        for guard in add_class_guards(table, signature.guards):
            if guard not in tested:
                add_guard(table, guard)
            if guard.test == "has_type":
                table.kept_in[guard.source] = storage_of_attributes(guard, signature.guards)
        heap = Conversion(table, signature)
        input_words = take_inputs(table, signature, tensors, layout, heap)
        interface: dict[str, Any] = (
            program.interface if program else {"results": [], "sites": [], "output_words": 1}
        )
        has_changes = program and (signature.changes or signature.watched is not None)
        changes = Changes(table, signature, interface["sites"]) if has_changes else None
        boxer = Boxer(table, signature, tensors, changes, heap, rerun is not None, interface["sites"])
        result = boxer.result(interface["results"]) if program else table.constant(True)
        sites = [boxer.site(site) for site in interface["sites"]]
        heap.add_step()
        if program:
            take_locks(table, signature)
        self._words = table.words(
            0,
            form.positional,
            table.keep(form.keywords) if form.keywords else 0,
            argument_count,
            table.register_count,
            input_words + 1,
            interface["output_words"],
            table.steps(),
            program.library[interface["symbol"]] if program else 0,
            table.address(*result),
            table.address(*(word for recipe, _ in sites for word in recipe)),
            table.address(*(table.keep(handler) for _, handler in sites)),
            len(table.roots),
            table.address(*reversed(table.roots), *[0] * table.register_count),
            0 if hands_to is None else table.keep(hands_to),
            metered,
            0 if rerun is None else table.keep(rerun),
            table.keep(IntOutgrown),
            0,
        )
        self.entry = core.entry(ctypes.addressof(self._words), table.kept)

    def _new_writer(self, core: linker.Core, places: Places, argument_count: int) -> TableWriter:
        return TableWriter(core, places, argument_count)

    def fall_back_to(self, function: Callable[..., Any]) -> None:
        self._words[0] = self._writer.keep(function)

    def overtake(self, earlier: Collection[Plan]) -> None:
        """Be tried before the `earlier` plans of the chain, if those are likely to fit no more.

        A function that changes outside numbers leaves behind plans that took them for constants. Plans for
        other sizes are not overtaken, since exact sizes run faster than open ones.
        """
        if earlier and self._has_changes and all(plan._sizes == self._sizes for plan in earlier):  # noqa: SLF001
            first = next(iter(earlier))
            first._writer.keep(self.entry)  # noqa: SLF001
            first._words[-1] = ctypes.addressof(self._words)  # noqa: SLF001
