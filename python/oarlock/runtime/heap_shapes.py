"""Questions about `Signature.shapes`, the JSON that says how Python objects lie on the heap."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

RECORD_KINDS = ("instance", "namespace", "cell")
"""The shapes whose fields are attributes or entries."""


def parts_of(cell: Any) -> Iterator[Any]:
    """The cell, and all those in it."""
    yield cell
    for part in cell[2:] if cell[0] in ("tuple", "choice") else ():
        yield from parts_of(part)


def cells_of(shape: Any) -> Iterator[Any]:
    outermost = [shape["item"]] if shape["kind"] == "list" else [x[1] for x in shape.get("fields", ())]
    return (part for cell in outermost for part in parts_of(cell))


def referred_to(shape: Any) -> set[int]:
    return {cell[1] for cell in cells_of(shape) if cell[0] == "reference"}


def written_names(shape: Any) -> list[str]:
    return shape["written"] if shape["kind"] in RECORD_KINDS else []


def leading_to_writes(shapes: Sequence[Any]) -> set[int]:
    """The shapes that are written, and those that lead to one."""
    found = {number for number, shape in enumerate(shapes) if shape.get("written")}
    edges = [*enumerate(map(referred_to, shapes))]
    while more := {number for number, targets in edges if number not in found and targets & found}:
        found |= more
    return found


def reference_in(shape: Any, name: str) -> tuple[int, int] | None:
    """The shape that a field refers to, and the field's offset."""
    cells = (cell for field, cell, _ in shape["fields"] if field == name and cell[0] == "reference")
    return next(((number, offset) for _, number, offset in cells), None)


def holder_of_lists(shapes: Sequence[Any], collection: Any) -> Any:
    """The shape of the record that has a collection's items: its own, or that of the dict in it."""
    data = reference_in(collection, "data")
    return shapes[data[0]] if data and shapes[data[0]]["kind"] == "collection" else collection
