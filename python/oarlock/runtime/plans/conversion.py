"""The step that converts a call's heap inputs, and the recipes that make Python objects of handles."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from oarlock.runtime.plans import releases
from oarlock.runtime.plans.leaves import Leaf
from oarlock.runtime.plans.shape_records import Release
from oarlock.runtime.plans.shape_tables import ShapeTables
from oarlock.runtime.plans.table import Recipe, TableWriter
from oarlock.runtime.signatures import Signature
from oarlock.runtime.templates import FROM_HEAP, HeapView, mentioned

_RELEASE = Release(
    releases.HAS_TAGGED_INTS, releases.ASCII_OFFSET, releases.WATCHER_BITS, releases.VERSION_STEP, id(())
)


class Conversion:
    """Of one plan. It adds nothing to a plan whose objects never cross to or from the heap."""

    def __init__(self, table: TableWriter, signature: Signature) -> None:
        self._table, self._signature = table, signature
        self._inputs: list[int] = []

    @functools.cached_property
    def _tables(self) -> ShapeTables:
        return ShapeTables(self._table, self._signature)

    def add_input(self, register: int, shape: int, position: int) -> None:
        self._inputs += register, self._tables.shape(shape), position

    def add_step(self) -> None:
        """It comes after the guards, which cost less, and after all that may run Python and so change the objects."""
        if "_tables" not in vars(self):
            return
        table, learners = self._table, self._tables.cells.learners
        apart = [*map(table.register, self._signature.apart)] if self._inputs else []
        words = table.words(*self._inputs, *apart)
        first, end = ctypes.addressof(words), ctypes.addressof(words) + ctypes.sizeof(words)
        writes = bool(self._signature.written_on_heap)
        admission = table.keep(learners.admit) if learners.lessons else 0
        table.step("convert", ctypes.addressof(_RELEASE), first, end - 8 * len(apart), end, admission, writes)

    def object_recipe(self, shape: int, handle: Leaf) -> Recipe:
        return self._table.recipe("from_heap", handle.position, self._tables.shape(shape))

    def text_recipe(
        self, kind: str, handle: Leaf, bounds: Sequence[Any], leaves: Sequence[Leaf]
    ) -> Recipe | None:
        """`None` unless the templates of the start and the length are each an int, or a leaf that is one."""
        words = []
        for bound in bounds:
            match bound:
                case ["value", position] if leaves[position].description == ["number", "int64"]:
                    words.append((leaves[position].position - handle.position, 0))
                case int():
                    words.append((0, bound))
                case _:
                    return None
        table = self._table
        return table.recipe(
            "from_text", handle.position, self._tables.cells.text_shape(kind), table.address(*sum(words, ()))
        )

    def viewer(
        self, template: Any, leaves: Sequence[Leaf]
    ) -> Callable[[int, Sequence[Any]], HeapView] | None:
        """If `template` needs the heap: what gives a view of it, from the frame's address and the values of `leaves`."""
        parts = [part for kind in FROM_HEAP for part in mentioned(template, kind)]
        if not parts:
            return None
        if not all(leaves[part[2]].is_handle for part in parts):
            raise TypeError("a template takes a number for a handle")
        tables, core = self._tables, self._table.core
        shapes = {
            x[1]: tables.shape(x[1]) if x[0] == "from_heap" else tables.cells.text_shape(x[1]) for x in parts
        }
        return functools.partial(_View, core.view_heap, shapes)


@dataclass(slots=True)
class _View:
    view: Callable[..., Any]
    shapes: dict[Any, int]
    frame: int
    values: Sequence[Any]

    def object(self, shape: int, position: int) -> Any:
        return self.view(self.frame, self.shapes[shape], self.values[position])

    def text(self, kind: str, position: int, start: int, length: int) -> Any:
        return self.view(self.frame, self.shapes[kind], self.values[position], start, length)
