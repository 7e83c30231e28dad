"""Questions about `Signature.shapes`, the JSON that says how Python objects lie on the heap."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

RECORD_KINDS = ("instance", "namespace", "cell")
"""The shapes whose fields are attributes or entries."""
EXTRAS = {"deque": "maxlen", "defaultdict": "default_factory"}
"""The attribute that the field `extra` of each of these collections stands for."""
_DEEPEST_SPELT = 5


def parts_of(cell: Any) -> Iterator[Any]:
    """The cell, and all those in it."""
    yield cell
    for part in cell[2:] if cell[0] in ("tuple", "choice") else ():
        yield from parts_of(part)


def cells_of(shape: Any) -> Iterator[Any]:
    """Those that stand for Python values. A collection's other fields are its own bookkeeping."""
    fields = [
        x for x in shape.get("fields", ()) if shape["kind"] != "collection" or x[0] in ("data", "extra")
    ]
    outermost = [shape["item"]] if "item" in shape else [cell for _, cell, _ in fields]
    return (part for cell in outermost for part in parts_of(cell))


def referred_to(shape: Any) -> set[int]:
    return {cell[1] for cell in cells_of(shape) if cell[0] == "reference"}


def hold_arrays(shapes: Sequence[Any]) -> bool:
    return any(cell[0] == "array" for shape in shapes for cell in cells_of(shape))


def written_names(shape: Any) -> list[str]:
    return shape["written"] if shape["kind"] in RECORD_KINDS else []


def leading_to_writes(shapes: Sequence[Any]) -> set[int]:
    """The shapes that are written, and those that lead to one."""
    found = {number for number, shape in enumerate(shapes) if shape.get("written")}
    edges = [*enumerate(map(referred_to, shapes))]
    while more := {number for number, targets in edges if number not in found and targets & found}:
        found |= more
    return found


def writes_a_list(shapes: Sequence[Any]) -> bool:
    """Whether a `list` may be changed. Those in which a collection keeps its items do not count."""
    inner = {
        cell[1]
        for x in shapes
        if x["kind"] == "collection"
        for _, cell, _ in x["fields"]
        if cell[0] == "reference"
    }
    return any(x["kind"] == "list" and x["written"] and n not in inner for n, x in enumerate(shapes))


def reference_in(shape: Any, name: str) -> tuple[int, int] | None:
    """The shape that a field refers to, and the field's offset."""
    cells = (cell for field, cell, _ in shape["fields"] if field == name and cell[0] == "reference")
    return next(((number, offset) for _, number, offset in cells), None)


def holder_of_lists(shapes: Sequence[Any], collection: Any) -> Any:
    """The shape of the record that has a collection's items: its own, or that of the dict in it."""
    data = reference_in(collection, "data")
    return shapes[data[0]] if data and shapes[data[0]]["kind"] == "collection" else collection


def with_article(noun: str) -> str:
    return f"{'an' if noun[0].lower() in 'aeio' else 'a'} {noun}"


@dataclass(frozen=True)
class Speller:
    """Writes shapes and cells as type annotations, such as `list[tuple[int, float]]`."""

    shapes: Sequence[Any]
    constant: Callable[[Any], str]
    """It spells what a template gives."""

    def shape(self, number: int, outer: tuple[int, ...] = ()) -> str:
        shape, outer = self.shapes[number], (*outer, number)
        if shape["kind"] not in ("list", "collection", "set"):
            return self.constant(shape["class"]) if "class" in shape else shape.get("type", shape["kind"])
        name = shape.get("name") or shape.get("type", "list")
        if number in outer[:-1] or len(outer) > _DEEPEST_SPELT:
            return name
        lists = [shape]
        if shape["kind"] == "collection":
            holder = holder_of_lists(self.shapes, shape)
            names = ("data", "extra") if holder["name"] == "dict" else ("data",)
            lists = [self.shapes[found[0]] for x in names if (found := reference_in(holder, x))]
        items = [self.cell(x["item"], outer) for x in lists] + ["..."] * (name == "tuple")
        return f"{name}[{', '.join(items)}]"

    def cell(self, cell: Any, outer: tuple[int, ...] = ()) -> str:
        match cell:
            case ["constant", template]:
                return self.constant(template)
            case ["number", dtype, _] | ["text", dtype, *_]:
                return dtype.rstrip("0123456789")
            case ["wide", *_]:
                return "int"
            case ["scalar", dtype, _]:
                return f"np.{dtype}"
            case ["array", dtype, sizes, _]:
                return f"{dtype} array of shape {tuple(sizes)}"
            case ["reference", number, _]:
                return self.shape(number, outer)
            case ["tuple", None, *items]:
                return f"tuple[{', '.join(self.cell(item, outer) for item in items) or '()'}]"
            case ["tuple", named, *_]:
                return named[2]["name"]
            case ["choice", _, *options]:
                return " | ".join(self.cell(option, outer) for option in options)
        return "Never"
