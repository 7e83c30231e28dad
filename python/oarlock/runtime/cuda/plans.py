"""The plan of a call on the GPU. Its first argument is the call's `Transfers`, which deals with all arrays."""

from __future__ import annotations

import ctypes
import dataclasses
from collections.abc import Mapping

from oarlock.runtime import linker
from oarlock.runtime.cuda.linking import BOX_FUNCTION
from oarlock.runtime.cuda.transfers import Leaf
from oarlock.runtime.plans import CallForm, Plan, Program, Recipe
from oarlock.runtime.signatures import Input, Layout, Signature, Source

_TRANSFERS = Source.argument("<transfers>")


class DevicePlan(Plan):
    """The caller has tested the guards."""

    def __init__(
        self,
        signature: Signature,
        form: CallForm,
        places: Mapping[str, int | Source],
        tensors: frozenset[int],
        program: Program,
        core: linker.Core,
    ) -> None:
        self.program = program
        self.leaves: list[Leaf] = []
        self._box, self._words_taken = program.library[BOX_FUNCTION], 0
        shifted = {name: at + 1 if isinstance(at, int) else at for name, at in places.items()}
        super().__init__(
            dataclasses.replace(signature, guards=[]),
            CallForm(form.positional + 1, form.keywords),
            {**shifted, _TRANSFERS.key: 0},
            tensors,
            program=program,
            core=core,
        )

    def _take_array(
        self, register: int, position: int, number: int, given: Input, layout: Layout | None
    ) -> None:
        for offset in range(3 + 2 * len(given.shape)):
            word = _TRANSFERS.attribute("words").item(self._words_taken)
            self._step("take_int", self._register(word), position + offset)
            self._words_taken += 1

    def _recipe(self, name: str, position: int, first: int = 0, second: int = 0) -> Recipe:
        if name not in ("array", "view", "copy"):
            return super()._recipe(name, position, first, second)
        self.leaves.append((ctypes.cast(first, ctypes.py_object).value, second, name))
        return [self._box, position, len(self.leaves) - 1, name != "copy"]
