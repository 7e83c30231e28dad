"""Translates a result's template into recipes, which the entry follows without running Python.

`Filler` says what a template means. It still fills the parts that have no recipe, such as exceptions.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oarlock.runtime import storage
from oarlock.runtime.encodings import Encoding, restored
from oarlock.runtime.plans.changes import UPDATES, Changes, PlainNumber
from oarlock.runtime.plans.conversion import Conversion
from oarlock.runtime.plans.leaves import Leaf, columns_recipe, row_of
from oarlock.runtime.plans.table import Recipe, TableWriter
from oarlock.runtime.shared_state.edits import EDITS
from oarlock.runtime.signatures import Signature, Source
from oarlock.runtime.templates import (
    COLLECTIONS,
    FROM_HEAP,
    TEXT_OPERATIONS,
    Filler,
    hiding_our_frames,
    mentioned,
    wide_integer,
)

_CONSTANTS = ("absent", "dtype", "scalar_type", "ufunc", "error_type")
_IMMUTABLE = ("tuple", "scalar", "complex", "range", "slice")
_CONSTRUCTORS = {"complex": complex, "range": range, "slice": slice}
_INT, _FLOAT = ["number", "int64"], ["number", "float64"]
_WORD, _SIGNED_WORD = ["scalar", "uint64"], ["scalar", "int64"]


class Inseparable(Exception):
    """`Filler` must fill the whole template, since it would not share objects with the recipes."""


class LiveObjects:
    """The outside objects that `Filler` needs for one template."""

    def __init__(self, signature: Signature, tensors: frozenset[int], template: Any) -> None:
        live = signature.objects
        self._objects = sorted({part[1] for part in mentioned(template, "object") if part[1] < len(live)})
        self._tensors = sorted(tensors)
        self.sources: list[Source] = [
            *(live[number] for number in self._objects),
            *(signature.inputs[number].source for number in self._tensors),
        ]

    def numbered(self, found: Iterator[Any]) -> tuple[dict[int, Any], dict[int, Any]]:
        """The objects and the tensors, given what was found at `sources`."""
        return dict(zip(self._objects, found, strict=False)), dict(zip(self._tensors, found, strict=False))


class Translator:
    """For one template, which is filled once in a call. Registers keep the objects that it mentions twice."""

    def __init__(
        self,
        table: TableWriter,
        signature: Signature,
        tensors: frozenset[int],
        template: Any,
        leaves: Sequence[Leaf],
        changes: Changes | None,
        heap: Conversion,
    ) -> None:
        self.table, self.signature, self._tensors, self.leaves = table, signature, tensors, leaves
        self._changes, self._heap, self._python_parts = changes, heap, 0
        self._leaf_uses = collections.Counter(_positions(template, set()))
        self._shared_uses = collections.Counter(part[1] for part in mentioned(template, "shared"))
        self._keepers: dict[Any, int] = collections.defaultdict(table.new_register)

    def recipe(self, template: Any, leaves: Sequence[Leaf]) -> Recipe:
        """`leaves` are the program's results, or those of a row."""
        table = self.table

        def each(templates: Sequence[Any]) -> list[Recipe]:
            return [self.recipe(part, leaves) for part in templates]

        if _is_constant(template):
            return table.constant(Filler((), {}, {})(template))
        match template:
            case ["value", position]:
                return self._leaf(position, leaves)
            case ["array", position, False, inputs, *_] if self._tensors.isdisjoint(inputs):
                return self._leaf(position, leaves)
            case ["object", number] if number < len(self.signature.objects):
                return table.object_at(self.signature.objects[number])
            case ["from_heap", shape, position] if leaves is self.leaves and leaves[position].is_handle:
                return self._heap.object_recipe(shape, leaves[position])
            case ["from_text", kind, position, *bounds] if (
                leaves is self.leaves and leaves[position].is_handle
            ):
                if view := self._heap.text_recipe(kind, leaves[position], bounds, leaves):
                    return view
            case ["tuple" | "list" as kind, *items]:
                return table.recipe(kind, 0, table.recipes(each(items)), len(items))
            case ["dict", *parts]:
                kept_in = [storage.ENTRIES] * (len(parts) // 2)
                return self._filled(table.recipe("empty_dict", 0), each(parts), kept_in)
            case ["columns", positions, item]:
                columns = [self._column(position, leaves) for position in positions]
                filled = self._python_parts
                made = columns_recipe(table, columns, self.recipe(item, row_of(columns)))
                runs_python = self._python_parts > filled or any(x.holds_arrays for x in columns)
                if (
                    leaves is not self.leaves
                    or runs_python
                    or not isinstance(item, list)
                    or item[0] in ("value", "array")
                ):
                    return made
                return table.recipe("uncollected", 0, table.address(*made))
            case ["choice", position, *parts] if leaves[position].description == _INT:
                tags = table.address(leaves[position].position, len(parts) // 2, *parts[::2])
                return table.recipe("choice", 0, table.recipes(each(parts[1::2])), tags)
            case ["shared", number, inner]:
                made = self.recipe(inner, leaves)
                is_repeated = self._shared_uses[number] > 1 or leaves is not self.leaves
                return self._once(("shared", number), made) if is_repeated else made
            case ["identified", position, inner]:
                known = self._once("serials", table.recipe("empty_dict", 0))
                parts = [known, self._leaf(position, leaves), self.recipe(inner, leaves)]
                return table.recipe("identified", 0, table.recipes(parts))
            case ["instance", class_, ["dict", *parts]] if (kind := self._fixed_object(class_)) is not None:
                if all(type(name) is str for name in parts[::2]):
                    blank = table.called(storage.blank_base(kind).__new__, [table.constant(kind)])
                    return self._filled(
                        blank, each(parts), [storage.of_attribute(kind, x) for x in parts[::2]]
                    )
            case ["named", class_, _, *items] if (kind := self._fixed_object(class_)) is not None:
                return table.called(tuple.__new__, [table.constant(kind), table.tuple_of(each(items))])
            case [name, *parts] if name in EDITS:
                operands = table.address(table.keep(EDITS[name]), id(storage.ABSENT))
                return table.recipe(name, 0, operands, table.address(*table.tuple_of(each(parts))))
            case ["wide", False, *words] if positions := _word_positions(words, leaves):
                return table.recipe("wide", *positions)
            case ["wide", *parts]:
                return self._interpreted(wide_integer, each(parts))
            case [name, *parts] if name in _CONSTRUCTORS:
                return table.called(_CONSTRUCTORS[name], each(parts))
            case ["encoded", kind, description, *parts]:
                encoding = Encoding.described(kind, description)
                return self._interpreted(functools.partial(restored, encoding), each(parts))
            case ["collection", name, *parts]:
                return self._interpreted(COLLECTIONS[name][1], each(parts))
            case ["text", operation, *parts] if operation != "method":
                return self._interpreted(TEXT_OPERATIONS[operation], each(parts))
            case ["after", result, *updates] if self._changes:
                parts = [*each(updates), self._changes.end(), self.recipe(result, leaves)]
                return table.recipe("after", 0, table.recipes(parts), len(parts) - 1)
            case ["set_entry" | "set_attribute", ["object", number], key, value] if self._changes:
                made = self.recipe(value, leaves)
                return self._changes.set(number, self._key(key), made, self._plain_number(value))
            case ["extend_items", ["object", number], items] if self._changes:
                return self._changes.extend(number, self.recipe(items, leaves))
        return self._through_filler(template, leaves)

    def _plain_number(self, template: Any) -> PlainNumber | None:
        match template:
            case ["value", position] if (leaf := self.leaves[position]).description in (_INT, _FLOAT):
                keeper = self._keepers.get(("leaf", position), -1)
                return PlainNumber(int if leaf.description == _INT else float, leaf.position, keeper)
        return None

    def _key(self, template: Any) -> Any:
        if _is_constant(template):
            return Filler((), {}, {})(template)
        if (key := self._fixed_object(template)) is None:
            raise Inseparable
        return key

    def _leaf(self, position: int, leaves: Sequence[Leaf]) -> Recipe:
        if leaves[position].is_list:
            return self._column(position, leaves).recipe(self.table)
        made = leaves[position].recipe(self.table)
        is_repeated = leaves is self.leaves and self._leaf_uses[position] > 1
        return self._once(("leaf", position), made) if is_repeated else made

    def _column(self, position: int, leaves: Sequence[Leaf]) -> Leaf:
        if leaves is self.leaves and self._leaf_uses[position] > 1 and leaves[position].holds_arrays:
            raise Inseparable  # Each list that is made of it would get views of its own.
        return leaves[position]

    def _once(self, key: Any, recipe: Recipe) -> Recipe:
        return self.table.recipe("once", 0, self.table.address(*recipe), self._keepers[key])

    def _filled(self, empty: Recipe, parts: list[Recipe], kept_in: list[storage.Entries]) -> Recipe:
        table = self.table
        storages = table.address(len(kept_in), *map(table.storage, kept_in))
        return table.recipe("filled", 0, table.recipes([empty, *parts]), storages)

    def _fixed_object(self, template: Any) -> Any:
        """The object that `template` stands for, if that is the same in every call."""
        match template:
            case ["object", number] if number < len(live := self.signature.objects):
                return live[number].key if live[number].step == "root" else None
        return None

    def _through_filler(self, template: Any, leaves: Sequence[Leaf]) -> Recipe:
        own = collections.Counter(part[1] for part in mentioned(template, "shared"))
        is_shared = any(leaves is not self.leaves or own[n] < self._shared_uses[n] for n in own)
        if is_shared or any(any(mentioned(template, kind)) for kind in ("identified", *FROM_HEAP, *UPDATES)):
            raise Inseparable
        positions = sorted({*_positions(template, set())})
        live = LiveObjects(self.signature, self._tensors, template)

        @hiding_our_frames
        def fill(*found: Any) -> Any:
            given = iter(found)
            values: Any = dict(zip(positions, given, strict=False))
            return Filler(values, *live.numbered(given))(template)

        values = [self._leaf(position, leaves) for position in positions]
        return self._interpreted(fill, [*values, *map(self.table.object_at, live.sources)])

    def _interpreted(self, function: Callable[..., Any], arguments: Sequence[Recipe]) -> Recipe:
        """Even a builtin such as `repr` may run Python."""
        self._python_parts += 1
        return self.table.called(function, arguments, runs_python=True)


def _word_positions(words: Sequence[Any], leaves: Sequence[Leaf]) -> tuple[int, int, bool] | None:
    """For an int of one or two words: where the first is, how far on the last is, and whether that has a sign."""
    found = [leaves[x[1]] for x in words if isinstance(x, list) and x[0] == "value"]
    kinds = [x.description for x in found]
    if len(found) != len(words) or kinds not in ([_WORD], [_WORD, _WORD], [_WORD, _SIGNED_WORD]):
        return None
    return found[0].position, found[-1].position - found[0].position, kinds[-1] == _SIGNED_WORD


def _is_constant(template: Any) -> bool:
    if not isinstance(template, list):
        return True
    return template[0] in _CONSTANTS or (template[0] in _IMMUTABLE and all(map(_is_constant, template[1:])))


def _positions(template: Any, shared: set[int]) -> Iterator[int]:
    """Each use of a leaf. `shared` has the objects that were met already, and so are not made again."""
    match template:
        case ["value" | "array", int(position), *_]:
            yield position
        case ["columns", positions, _]:
            yield from positions
        case ["shared", number, _] if number in shared:
            return
        case [kind, *parts] if isinstance(template, list):
            if kind == "shared":
                shared.add(parts[0])
            elif kind in ("choice", "identified"):
                yield parts[0]
            for part in parts:
                yield from _positions(part, shared)
