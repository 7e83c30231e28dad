"""The recipes that box a program's result, and the values at each site where it calls the interpreter."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.runtime.plans.table import Recipe, TableWriter, scalar_words
from oarlock.runtime.shared_state.write_back import WriteBack
from oarlock.runtime.signatures import (
    Signature,
)
from oarlock.runtime.templates import (
    Filler,
    builtin_exception,
    callers_at,
    kept_exceptions,
    located,
    mentioned,
)

_NUMBER_BOXES = {"b": "bool", "i": "int", "u": "int", "f": "float", "c": "complex"}


class Boxer:
    """`write_back` has the register of the call's `WriteBack`, if it has one."""

    def __init__(
        self, table: TableWriter, signature: Signature, tensors: frozenset[int], write_back: list[int]
    ) -> None:
        self.table, self.signature, self.tensors, self._write_back = table, signature, tensors, write_back

    def result(self, leaves: Sequence[list[Any]]) -> tuple[Recipe, Callable[..., Any] | None]:
        recipes = self._leaf_recipes(leaves, "array")
        template = self.signature.result
        used = [part[1] for kind in ("value", "array") for part in mentioned(template, kind)]
        direct = self._direct(template, recipes)
        # An array that is returned twice is one object, and each recipe would make its own.
        if (
            direct is None
            or self._write_back
            or any(used.count(n) > 1 and leaves[n][0] in ("array", "view") for n in used)
        ):
            return self._through_template(template, recipes, is_result=True)
        return direct, None

    def site(self, site: dict[str, Any]) -> tuple[Recipe, Callable[..., Any]]:
        leaves = self._leaf_recipes(site["leaves"], "copy")
        if "message" in site:
            return self.table.tuple_of(leaves), functools.partial(_fail_check, site)
        return self._through_template(
            site["action"] if "action" in site else ["raise", site["raise"]],
            leaves,
            in_callee="in_callee" in site,
        )

    def _leaf_recipes(self, leaves: Sequence[list[Any]], array_box: str) -> list[Recipe]:
        recipes, position = [], 0
        for kind, *details in leaves:
            if kind == "list":
                (item,) = self._leaf_recipes(details, array_box)
                recipe, size = self.table.recipe("list", position, self.table.address(*item)), 2
            elif kind in ("array", "view"):
                dtype, rank = self.table.keep(np.dtype(details[0])), details[1]
                box = array_box if kind == "array" else "view"
                recipe, size = self.table.recipe(box, position, dtype, rank), 4 + 2 * rank
            else:
                scalar = np.dtype(details[0])
                name = "scalar" if kind == "scalar" else _NUMBER_BOXES[scalar.kind]
                recipe, size = (
                    self.table.recipe(name, position, self.table.keep(scalar)),
                    scalar_words(scalar),
                )
            recipes.append(recipe)
            position += size
        return recipes

    def _direct(self, template: Any, leaves: Sequence[Recipe]) -> Recipe | None:
        """A recipe for the whole of `template`, if it is simple enough to need no Python."""
        match template:
            case ["value", position] | ["array", position, False, [], *_]:
                return leaves[position]
            case ["array", position, False, inputs, *_] if self.tensors.isdisjoint(inputs):
                return leaves[position]
            case ["tuple", *items]:
                parts = [part for item in items if (part := self._direct(item, leaves)) is not None]
                return self.table.tuple_of(parts) if len(parts) == len(items) else None
            case list():
                return None
        return self.table.recipe("object", 0, self.table.keep(template))

    def _through_template(
        self, template: Any, leaves: Sequence[Recipe], is_result: bool = False, in_callee: bool = False
    ) -> tuple[Recipe, Callable[..., Any]]:
        """A recipe for the leaves and the live objects of `template`, and the function that fills it.

        In a callee, the last leaf is the address of the calls that led there.
        """
        live = self.signature.objects
        objects = sorted({part[1] for part in mentioned(template, "object") if part[1] < len(live)})
        tensors, count = sorted(self.tensors), len(leaves)
        sources = [
            *(live[number] for number in objects),
            *(self.signature.inputs[number].source for number in tensors),
        ]

        def fill(values: tuple[Any, ...], changes: WriteBack | None = None) -> Any:
            extra = iter(values[count:])
            found = dict(zip(objects, extra, strict=False)), dict(zip(tensors, extra, strict=False))
            return Filler(values, *found, changes=changes, callers=values[count - 1] if in_callee else 0)(
                template
            )

        def fill_with_changes(values: tuple[Any, ...]) -> Any:
            changes = values[-1]
            changes.is_last = is_result
            try:
                return fill(values, changes)
            finally:
                if is_result:
                    changes.follower = None  # It holds the arguments, and is in a cycle.
                    changes.end_publication()

        registers = [*map(self.table.register, sources), *self._write_back]
        recipe = self.table.tuple_of([*leaves, *self.table.in_registers(registers)])
        return recipe, fill_with_changes if self._write_back else fill


def _fail_check(site: dict[str, Any], values: tuple[Any, ...]) -> None:
    where = [*callers_at(values[-1] if "in_callee" in site else 0), *site["where"]]
    error = located(builtin_exception(site["error"])(site["message"].format(*values)), where)
    if "slot" not in site:
        raise error
    kept_exceptions()[site["slot"],] = error
