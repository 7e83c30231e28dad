"""A `Plan`: the whole table, and the native entry that follows it."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from oarlock.runtime import float_errors
from oarlock.runtime.linking import linker
from oarlock.runtime.linking.linker import Program
from oarlock.runtime.plans.changes import open_write_back, take_lease
from oarlock.runtime.plans.guards import add_guard
from oarlock.runtime.plans.inputs import take_inputs
from oarlock.runtime.plans.results import Boxer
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

    Without a program the plan only tests the guards, and returns `verdict`.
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
        verdict: object = True,
    ) -> None:
        argument_count = form.positional + len(form.keywords)
        self._writer = table = self._new_writer(core, places, argument_count)
        table.keep(program)
        if program:
            table.step("context_passes", *float_errors.STEP_OPERANDS)
        lease = take_lease(table, signature) if program else []
        for guard in signature.guards:
            add_guard(table, guard)
        input_words = take_inputs(table, signature, tensors, layout)
        has_changes = program and (signature.changes or signature.watched is not None)
        boxer = Boxer(
            table, signature, tensors, [open_write_back(table, signature, lease)] if has_changes else []
        )
        interface: dict[str, Any] = (
            program.interface if program else {"results": [], "sites": [], "output_words": 1}
        )
        result, finish = (
            boxer.result(interface["results"])
            if program
            else (table.recipe("object", 0, table.keep(verdict)), None)
        )
        sites = [boxer.site(site) for site in interface["sites"]]
        self._words = table.words(
            0,
            form.positional,
            table.keep(form.keywords) if form.keywords else 0,
            argument_count,
            table.register_count,
            input_words + 1,
            interface["output_words"],
            table.address(*table.steps, 0),
            program.library[interface["symbol"]] if program else 0,
            table.address(*result),
            table.keep(finish) if finish else 0,
            table.address(*(word for recipe, _ in sites for word in recipe)),
            table.address(*(table.keep(handler) for _, handler in sites)),
        )
        self.entry = core.entry(ctypes.addressof(self._words), table.kept)

    def _new_writer(self, core: linker.Core, places: Places, argument_count: int) -> TableWriter:
        return TableWriter(core, places, argument_count)

    def fall_back_to(self, function: Callable[..., Any]) -> None:
        self._words[0] = self._writer.keep(function)
