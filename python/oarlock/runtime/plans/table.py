"""The words of a plan: its steps, their registers, and the recipes that box a value."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.runtime import storage
from oarlock.runtime.linking import linker
from oarlock.runtime.signatures import (
    Input,
    Source,
)

Recipe = list[int]
Places = Mapping[str, int | Source]
"""Each argument's position in the call, or the source of its default."""


class TableWriter:
    """The arguments of a call are in the first registers."""

    def __init__(self, core: linker.Core, places: Places, argument_count: int) -> None:
        self._core, self.places = core, places
        self.registers: dict[Source, int] = {}
        self.register_count = argument_count
        self.steps: list[int] = []
        self.kept: list[Any] = []
        """All that the table holds the address of."""

    def forget_registers(self) -> None:
        """Later steps fetch their sources again."""
        self.registers.clear()

    def keep(self, thing: object) -> int:
        self.kept.append(thing)
        return id(thing)

    def words(self, *words: int) -> Any:
        self.keep(table := (ctypes.c_int64 * len(words))(*words))
        return table

    def address(self, *words: int) -> int:
        return ctypes.addressof(self.words(*words))

    def step(self, name: str, *operands: int) -> None:
        self.steps += [self._core[f"step_{name}"], *operands]

    def register(self, source: Source) -> int:
        if source.step == "argument":
            place = self.places[source.key]
            return place if isinstance(place, int) else self.register(place)
        if source not in self.registers:
            parent = [] if source.parent is None else [self.register(source.parent)]
            self.registers[source] = self.new_register()
            self.step(source.step, self.registers[source], *parent, self.keep(source.key))
        return self.registers[source]

    def new_register(self) -> int:
        self.register_count += 1
        return self.register_count - 1

    def in_registers(self, registers: Sequence[int]) -> list[Recipe]:
        return [self.recipe("register", 0, register) for register in registers]

    def call(self, function: Callable[..., Any], registers: Sequence[int]) -> int:
        """Add a step that calls `function` with a tuple of what `registers` hold. Gives the result's register."""
        recipe = self.address(*self.tuple_of(self.in_registers(registers)))
        self.step("call", result := self.new_register(), recipe, self.keep(function))
        return result

    def take_array(self, register: int, position: int, given: Input, mask: int, flags: int) -> None:
        """Add a step that unpacks an array into the input words, if those of its flags in `mask` are `flags`."""
        sizes = self.address(*(-1 if size is None else size for size in given.shape))
        self.step(
            "take_array", register, position, self.keep(given.dtype), mask, flags, len(given.shape), sizes
        )

    def recipe(self, name: str, position: int, first: int = 0, second: int = 0) -> Recipe:
        return [self._core[f"box_{name}"], position, first, second]

    def tuple_of(self, recipes: Sequence[Recipe]) -> Recipe:
        return self.recipe("tuple", 0, self.recipes(recipes), len(recipes))

    def recipes(self, recipes: Sequence[Recipe]) -> int:
        return self.address(*itertools.chain(*recipes))

    def constant(self, thing: object) -> Recipe:
        return self.recipe("object", 0, self.keep(thing))

    def object_at(self, source: Source) -> Recipe:
        """The object that is there as the call begins."""
        if source.step == "root":
            return self.constant(source.key)
        return self.recipe("register", 0, self.register(source))

    def called(self, function: Callable[..., Any], arguments: Sequence[Recipe]) -> Recipe:
        return self.recipe("call", 0, self.keep(function), self.address(*self.tuple_of(arguments)))

    def storage(self, kept_in: storage.Entries) -> int:
        """As the native `storage` module numbers them."""
        if isinstance(kept_in, storage.Slot):
            return self.keep(kept_in.descriptor)
        return [storage.ENTRIES, storage.INSTANCE_DICT].index(kept_in)


def scalar_words(dtype: np.dtype) -> int:
    return 2 if dtype.kind == "c" else 1
