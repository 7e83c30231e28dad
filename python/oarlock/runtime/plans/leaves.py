"""The leaves of a template: the values that a program hands over, each in a few words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.runtime.plans.table import Recipe, TableWriter, scalar_words

_NUMBER_BOXES = {"b": "bool", "i": "int", "u": "int", "f": "float", "c": "complex"}


@dataclass(frozen=True)
class Leaf:
    description: list[Any]
    """As the program's interface has it: a kind, and then a dtype and a rank, or a list's item."""
    position: int

    @property
    def size(self) -> int:
        kind, *details = self.description
        if kind in ("array", "view"):
            return 4 + 2 * details[1]
        return 1 if self.is_handle else 2 if kind == "list" else scalar_words(np.dtype(details[0]))

    @property
    def is_list(self) -> bool:
        return self.description[0] == "list"

    @property
    def is_handle(self) -> bool:
        return self.description[0] == "handle"

    @property
    def holds_arrays(self) -> bool:
        return row_of([self])[0].holds_arrays if self.is_list else self.description[0] in ("array", "view")

    def recipe(self, table: TableWriter, array_box: str = "array") -> Recipe:
        """`array_box` is `copy` while the program may still write to its arrays."""
        kind, *details = self.description
        if kind == "list":
            return columns_recipe(table, [self], row_of([self])[0].recipe(table, array_box))
        if self.is_handle:
            return table.recipe("int", self.position)
        dtype = np.dtype(details[0])
        if kind in ("array", "view"):
            box = array_box if kind == "array" else "view"
            return table.recipe(box, self.position, table.keep(dtype), details[1])
        box = "scalar" if kind == "scalar" else _NUMBER_BOXES[dtype.kind]
        return table.recipe(box, self.position, table.keep(dtype))


def leaves_of(descriptions: Sequence[list[Any]]) -> list[Leaf]:
    leaves: list[Leaf] = []
    for description in descriptions:
        leaves.append(Leaf(description, leaves[-1].position + leaves[-1].size if leaves else 0))
    return leaves


def row_of(columns: Sequence[Leaf]) -> list[Leaf]:
    """The leaves of one row of some lists."""
    return leaves_of([column.description[1] for column in columns])


def columns_recipe(table: TableWriter, columns: Sequence[Leaf], item: Recipe) -> Recipe:
    sizes = [leaf.size for leaf in row_of(columns)]
    places = (word for column, size in zip(columns, sizes, strict=True) for word in (column.position, size))
    return table.recipe("columns", 0, table.address(*item), table.address(sum(sizes), len(sizes), *places))
