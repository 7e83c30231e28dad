"""The shapes that a saved program may hold. See `docs/format.md`.

Native code trusts their offsets, and tests only each handle's layout and each tag. These rules keep every access within
its record or its row, and every handle among the words that the collector follows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oarlock.runtime import heap_shapes
from oarlock.saving.grammar import DTYPES, Grammar, is_attribute_name, is_count, is_named, shown
from oarlock_dialect.ops.heap import HANDLE_BYTES, MOST_BYTES, MOST_HANDLES

_NUMBERS = ("bool", "int64", "float64", "complex128")
_TEXTS = ("str", "bytes")
_MOST_AXES = _MOST_NESTED_CELLS = 64
_MOST_WORDS = 3
_LAYOUT = {"kind", "handles", "size", "written"}
FIELDS_OF_KINDS = {
    "text": {"kind", "type"},
    "list": {*_LAYOUT, "item"},
    "set": {*_LAYOUT, "type", "table", "used", "filled", "finger", "row", "item", "rehashed"},
    "instance": {*_LAYOUT, "class", "fields", "count"},
    "namespace": {*_LAYOUT, "fields", "count"},
    "collection": {*_LAYOUT, "name", "fields", "count"},
}
_DATA_OF = {
    **dict.fromkeys(("tuple", "deque", "dict"), "list"),
    **dict.fromkeys(("OrderedDict", "Counter", "defaultdict"), "dict"),
}
"""What each collection's field `data` refers to."""


def check_shapes(shapes: list[Any], constants: Grammar) -> None:
    """`constants` has the templates that a cell may hold, and knows which objects are dataclasses."""
    for shape in shapes:
        kind = shape.get("kind") if isinstance(shape, dict) else None
        if not (isinstance(kind, str) and shape.keys() - _optional_keys(shape) == FIELDS_OF_KINDS.get(kind)):
            raise ValueError(f"{shown(shape)} is not a shape that a saved program may hold")
    for number, shape in enumerate(shapes):
        if not _Checker(shapes, shape, constants).is_sound():
            raise ValueError(f"shape {number} is not one that a saved program may hold: {shown(shape)}")
    for number, shape in enumerate(shapes):
        if shape["kind"] == "collection" and not _has_its_parts(shapes, shape):
            raise ValueError(
                f"shape {number} does not have the parts of {heap_shapes.with_article(shape['name'])}"
            )


def _optional_keys(shape: Any) -> set[str]:
    optional = {"address", "whole"} if shape.get("whole") is True else {"address"}
    return optional if shape["kind"] == "instance" else set()


def _has_its_parts(shapes: list[Any], collection: Any) -> bool:
    def kind_at(name: str) -> str | None:
        found = heap_shapes.reference_in(collection, name)
        return shapes[found[0]].get("name", shapes[found[0]]["kind"]) if found else None

    if collection["name"] == "dict":
        return {*map(kind_at, ("data", "extra", "hashes"))} <= {"list", None}
    extras = (
        part
        for name, cell, _ in collection["fields"]
        if name == "extra"
        for part in heap_shapes.parts_of(cell)
    )
    # An extra is needed before its collection can be made, so it cannot wait for another object.
    is_plain = not any(part[0] in ("reference", "array") for part in extras)
    return is_plain and kind_at("data") in (_DATA_OF[collection["name"]], None)


@dataclass(frozen=True)
class _Checker:
    shapes: list[Any]
    shape: dict[str, Any]
    constants: Grammar

    def is_sound(self) -> bool:
        match shape := self.shape:
            case {"kind": "text", "type": name}:
                return name in _TEXTS
            case {"kind": "list", "item": item, "written": bool()}:
                return self._has_layout() and self._is_cell(item)
            case {"kind": "set", "type": "set" | "frozenset", "written": bool(), "rehashed": bool()}:
                return self._has_layout() and self._has_table()
            case {"kind": "instance", "class": ["object", int(number)], "written": list()}:
                is_record = number in self.constants.classes and self._is_record()
                return is_record and all(is_attribute_name(name) for name, _, _ in shape["fields"])
            case {"kind": "namespace", "written": list()}:
                return self._is_record()
            case {"kind": "collection", "name": str(name), "written": bool()}:
                return name in _DATA_OF and self._has_layout() and self._has_fields()
        return False

    def _is_record(self) -> bool:
        if not (self._has_layout() and self._has_fields()):
            return False
        return all(any(name == field[0] for field in self.shape["fields"]) for name in self.shape["written"])

    def _has_layout(self) -> bool:
        handles, size = self.shape["handles"], self.shape["size"]
        is_small = is_count(handles, MOST_HANDLES + 1) and is_count(size, MOST_BYTES + 1)
        return is_small and handles * HANDLE_BYTES <= size and not (handles and size % HANDLE_BYTES)

    def _has_table(self) -> bool:
        shape, row = self.shape, self.shape["row"]
        if not (isinstance(row, dict) and row.keys() == {"handles", "size", "mark"}):
            return False
        counts, in_row = (shape[name] for name in ("used", "filled", "finger")), replace(self, shape=row)
        return (
            self._is_handle(shape["table"])
            and all(map(self._is_number, counts))
            and in_row.is_slot(shape["item"])
        )

    def is_slot(self, member: Any) -> bool:
        return self._has_layout() and self._is_number(self.shape["mark"]) and self._is_cell(member)

    def _has_fields(self) -> bool:
        fields, count = self.shape["fields"], self.shape["count"]
        if not (isinstance(fields, list) and all(type(x) is list and len(x) == 3 for x in fields)):
            return False
        names, ranks = [x[0] for x in fields], [x[2] for x in fields if x[2] is not None]
        if not (all(type(name) is str for name in names) and len({*names}) == len(names)):
            return False
        words = [*ranks, count] if ranks or count is not None else []
        words += [self.shape["address"]] if "address" in self.shape else []
        return all(map(self._is_number, words)) and all(self._is_cell(x[1]) for x in fields)

    def _is_number(self, offset: Any, size: int = 8) -> bool:
        low, high, alignment = self.shape["handles"] * HANDLE_BYTES, self.shape["size"], min(size, 8)
        return (
            type(offset) is int
            and low <= offset <= high - size
            and offset % alignment == high % alignment == 0
        )

    def _is_handle(self, offset: Any) -> bool:
        return is_count(offset, self.shape["handles"] * HANDLE_BYTES) and offset % HANDLE_BYTES == 0

    def _are_cells(self, cells: list[Any], depth: int) -> bool:
        return depth < _MOST_NESTED_CELLS and all(self._is_cell(cell, depth + 1) for cell in cells)

    def _is_cell(self, cell: Any, depth: int = 0) -> bool:
        match cell if isinstance(cell, list) else None:
            case ["never"]:
                return True
            case ["constant", template]:
                self.constants.check(template)
                return True
            case ["number" | "scalar" as kind, str(name), offset]:
                is_known = name in (_NUMBERS if kind == "number" else DTYPES)
                return is_known and self._is_number(offset, np.dtype(name).itemsize)
            case ["wide", words, bool(), offset, lost] if is_count(words, _MOST_WORDS + 1) and words:
                return self._is_number(offset, 8 * words) and (lost is None or self._is_number(lost, 1))
            case ["array", str(name), list(sizes), offset] if name in DTYPES and len(sizes) <= _MOST_AXES:
                return self._is_handle(offset) and all(x is None or is_count(x, 2**63) for x in sizes)
            case ["text", name, offset, start, length] if name in _TEXTS:
                return self._is_handle(offset) and self._is_number(start) and self._is_number(length)
            case ["reference", number, offset] if is_count(number, len(self.shapes)):
                return self._is_handle(offset) and self.shapes[number]["kind"] != "text"
            case ["tuple", None, *items]:
                return self._are_cells(items, depth)
            case ["tuple", ["named", _, description], *items]:
                return is_named(description, len(items)) and self._are_cells(items, depth)
            case ["choice", offset, *options]:
                return self._is_number(offset) and self._are_cells(options, depth)
        return False
