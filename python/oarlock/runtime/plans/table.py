"""The words of a plan: its steps, their registers, and the recipes that box a value."""

from __future__ import annotations

import ctypes
import itertools
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.runtime import storage
from oarlock.runtime.linking import linker
from oarlock.runtime.plans.batching import Fetch, Step, batched
from oarlock.runtime.signatures import (
    Input,
    Packer,
    Source,
)

Recipe = list[int]
Places = Mapping[str, int | Source]
"""Each argument's position in the call, or the source of its default."""

_KEY_TAIL = 0, 0, 8 if sys.version_info >= (3, 13) else 0
"""The words of a native `Key` after the key itself."""


class TableWriter:
    """The arguments of a call are in the first registers."""

    def __init__(self, core: linker.Core, places: Places, argument_count: int) -> None:
        self.core, self.places = core, places
        self.registers: dict[Source, int] = {}
        self.register_count = argument_count
        self.roots: list[int] = []
        """The objects that registers -1, -2 and so on hold from the start."""
        self._steps: list[Step] = []
        self.kept: list[Any] = []
        """All that the table holds the address of."""
        self.kept_in: dict[Source, Mapping[str, storage.Entries]] = {}
        """For each instance, where the guards so far show some of its attributes to be."""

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
        self._steps.append((name, operands))

    def steps(self) -> int:
        """Their address."""
        return self._written([*batched(self._steps, self._fetch_words), ("end", ())])

    def _written(self, steps: Sequence[Step]) -> int:
        return self.address(*(x for name, operands in steps for x in (self.core[f"step_{name}"], *operands)))

    def _fetch_words(self, fetches: Sequence[Fetch]) -> tuple[int, int]:
        """Where the records of `fetches` begin and end."""
        words: list[int] = []
        for x in fetches:
            next_step = self._written([x.next_step]) if x.next_step else 0
            words += [x.key, *_KEY_TAIL, x.target, x.kind, x.position, next_step, x.expected]
        first = self.address(*words)
        return first, first + 8 * len(words)

    def register(self, source: Source) -> int:
        if source.step == "argument":
            place = self.places[source.key]
            return place if isinstance(place, int) else self.register(place)
        if source not in self.registers:
            self.registers[source] = self._fetch(source)
        return self.registers[source]

    def _fetch(self, source: Source) -> int:
        parent, key = source.parent, source.key
        if parent is None:
            self.roots.append(self.keep(key))
            return -len(self.roots)
        kept_in = self.kept_in.get(parent, {}).get(key) if source.step == "attribute" else None
        if kept_in is storage.INSTANCE_DICT and key != "__dict__":
            return self._fetch(parent.attribute("__dict__").item(key))
        holder = self.register(parent)
        operands = self.new_register(), holder
        if source.operand is not None:
            self.step("combined", *operands, self.register(source.operand), self.keep(key))
        elif isinstance(key, Packer):
            self.step("packed", *operands, self.keep(key.kind), self.keep(np.dtype(key.kind)))
        elif isinstance(kept_in, storage.Slot):
            self.step("slots", *operands, self.keep(kept_in.descriptor))
        elif kept_in:
            self.step("dict_of", *operands)
        else:
            self.step(
                "entries" if source.step == "item" and type(key) is str else source.step,
                *operands,
                self.keep(key),
            )
        return operands[0]

    def key(self, key: Any) -> list[int]:
        """A native `Key`, which remembers its position in a dict."""
        return [self.keep(key), *_KEY_TAIL]

    def new_register(self) -> int:
        self.register_count += 1
        return self.register_count - 1

    def in_registers(self, registers: Sequence[int]) -> list[Recipe]:
        return [self.recipe("register", 0, register) for register in registers]

    def call(self, function: Callable[..., Any], values: Sequence[Recipe]) -> int:
        """Add a step that calls `function` with a tuple of `values`. Gives the result's register."""
        recipe = self.address(*self.tuple_of(values))
        self.step("call", result := self.new_register(), recipe, self.keep(function))
        return result

    def take_array(self, register: int, position: int, given: Input, mask: int, flags: int) -> None:
        """Add a step that unpacks an array into the input words, if those of its flags in `mask` are `flags`."""
        sizes = self.address(*(-1 if size is None else size for size in given.shape))
        self.step(
            "take_array", register, position, self.keep(given.dtype), mask, flags, len(given.shape), sizes
        )

    def recipe(self, name: str, position: int, first: int = 0, second: int = 0) -> Recipe:
        return [self.core[f"box_{name}"], position, first, second]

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

    def called(
        self, function: Callable[..., Any], arguments: Sequence[Recipe], runs_python: bool = False
    ) -> Recipe:
        name = (
            "interpreted"
            if runs_python or isinstance(function, types.FunctionType | types.MethodType)
            else "call"
        )
        return self.recipe(name, 0, self.keep(function), self.address(*self.tuple_of(arguments)))

    def storage(self, kept_in: storage.Entries) -> int:
        """As the native `storage` module numbers them."""
        if isinstance(kept_in, storage.Slot):
            return self.keep(kept_in.descriptor)
        return [storage.ENTRIES, storage.INSTANCE_DICT, storage.CLASS_DICT].index(kept_in)


def scalar_words(dtype: np.dtype) -> int:
    return 2 if dtype.kind == "c" else 1
