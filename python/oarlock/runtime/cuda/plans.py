"""The plan of a call on the GPU. Its first argument is the call's `Transfers`, which deals with all arrays."""

from __future__ import annotations

import ctypes
import dataclasses

from oarlock.runtime.cuda.linking import BOX_FUNCTION
from oarlock.runtime.cuda.transfers import Leaf
from oarlock.runtime.linking import linker
from oarlock.runtime.linking.linker import Program
from oarlock.runtime.plans.plan import CallForm, Plan
from oarlock.runtime.plans.table import Places, Recipe, TableWriter
from oarlock.runtime.signatures import Input, Signature, Source

_TRANSFERS = Source.argument("<transfers>")


class _DeviceWriter(TableWriter):
    def __init__(self, core: linker.Core, places: Places, argument_count: int, box_function: int) -> None:
        super().__init__(core, places, argument_count)
        self.leaves: list[Leaf] = []
        self._box, self._words_taken = box_function, 0

    def take_array(self, register: int, position: int, given: Input, mask: int, flags: int) -> None:
        for offset in range(3 + 2 * len(given.shape)):
            word = _TRANSFERS.attribute("words").item(self._words_taken)
            self.step("take_int", self.register(word), position + offset)
            self._words_taken += 1

    def recipe(self, name: str, position: int, first: int = 0, second: int = 0) -> Recipe:
        if name not in ("array", "view", "copy"):
            return super().recipe(name, position, first, second)
        self.leaves.append((ctypes.cast(first, ctypes.py_object).value, second, name))
        return [self._box, position, len(self.leaves) - 1, name != "copy"]


class DevicePlan(Plan):
    """The caller has tested the guards."""

    def __init__(
        self,
        signature: Signature,
        form: CallForm,
        places: Places,
        tensors: frozenset[int],
        program: Program,
        core: linker.Core,
    ) -> None:
        self.program = program
        shifted = {name: at + 1 if isinstance(at, int) else at for name, at in places.items()}
        super().__init__(
            dataclasses.replace(signature, guards=[]),
            CallForm(form.positional + 1, form.keywords),
            {**shifted, _TRANSFERS.key: 0},
            tensors,
            core,
            program=program,
        )

    def _new_writer(self, core: linker.Core, places: Places, argument_count: int) -> TableWriter:
        writer = _DeviceWriter(core, places, argument_count, self.program.library[BOX_FUNCTION])
        self.leaves = writer.leaves
        return writer
