"""Writes a signature's shapes as the tables that the native conversion follows."""

from __future__ import annotations

import collections
import functools
import sys
import types
from collections.abc import Callable
from typing import Any

from oarlock.runtime import heap_shapes, saved_classes
from oarlock.runtime.heap_shapes import EXTRAS
from oarlock.runtime.plans import shape_records as records
from oarlock.runtime.plans.cell_tables import CellTables
from oarlock.runtime.plans.member_tables import record_fields
from oarlock.runtime.plans.set_tables import set_fields
from oarlock.runtime.plans.shape_records import (
    TWIN_WORDS,
    EmptyVector,
    Shape,
    functions,
    kept,
    layout_code,
    span,
)
from oarlock.runtime.plans.table import TableWriter
from oarlock.runtime.shared_state.rewriting import rewrite_sequence
from oarlock.runtime.shared_state.write_back import conflict_message
from oarlock.runtime.signatures import Signature
from oarlock.runtime.templates import COLLECTIONS, fixed_value

_MAKERS: dict[str, Callable[..., Any]] = {
    "deque": functools.partial(collections.deque, ()),
    "Counter": functools.partial(dict.__new__, collections.Counter),
}
"""They make an empty collection of its `extra`, and run no Python. For the others, the type does."""
_RECORD_TYPES = {"namespace": dict, "cell": types.CellType}
_LIST_OF_WORDS = {"size": 8, "item": ["number", "int64", 0]}


class ShapeTables:
    """Each table is written when it is first asked for, with all that it refers to."""

    def __init__(self, table: TableWriter, signature: Signature) -> None:
        self._table, self._signature, self._shapes = table, signature, signature.shapes
        self.cells = CellTables(table, signature, self._reserved)
        self._followed = heap_shapes.leading_to_writes(signature.shapes)
        self._records: dict[int, Any] = {}
        self._unfinished: list[int] = []

    def shape(self, number: int) -> int:
        """Its address."""
        address = self._reserved(number)
        while self._unfinished:
            self._finish(self._unfinished.pop())
        return address

    def _reserved(self, number: int) -> int:
        if (shape := self._shapes[number])["kind"] == "text":
            return self.cells.text_shape(shape["type"])
        if number not in self._records:
            self._records[number] = Shape()
            self._unfinished.append(number)
        return kept(self._table, self._records[number])

    def _finish(self, number: int) -> None:
        table, shape, record, made = self._table, self._shapes[number], self._records[number], Shape()
        # A whole instance builds its `__dict__`, which may start Python's collector and so run finalisers.
        runs_python = self._runs_python(shape) or "whole" in shape
        common = {
            "number": number,
            "code": _code_of(shape),
            "made": kept(table, made),
            "is_leaf": not (heap_shapes.referred_to(shape) or shape["kind"] == "collection" or runs_python),
            "is_tested_in_python": runs_python,
            "is_followed": number in self._followed,
        }
        if shape["kind"] == "list":
            describe = functools.partial(self._list, shape, self.cells.cell(shape["item"]))
        elif shape["kind"] == "set":
            member = self.cells.cell(shape["item"])
            describe = functools.partial(set_fields, self._table, shape, member)
        elif shape["kind"] == "collection":
            describe = functools.partial(self._collection, shape)
        else:
            cells = [self.cells.cell(cell) for _, cell, _ in shape["fields"]]
            kind = _RECORD_TYPES.get(shape["kind"]) or fixed_value(self._signature, shape["class"])
            describe = functools.partial(record_fields, table, shape, cells, kind)
        record.__init__(**common | describe(False))
        made.__init__(**common | {"is_followed": True} | describe(True))
        if shape["kind"] == "instance" and self._signature.knows_classes_by_name:

            def learn(other: type) -> None:
                fields = common | record_fields(table, shape, cells, other, False)
                record.variant = kept(table, Shape(**fields, variant=record.variant))

            record.variant = kept(table, Shape())
            self.cells.learners.lessons.append((False, saved_classes.dataclass_identity(kind) or (), learn))

    def _runs_python(self, shape: Any) -> bool:
        return any(map(self.cells.is_tested_in_python, heap_shapes.cells_of(shape)))

    def _list(self, shape: Any, item: int, is_made: bool) -> dict[str, int]:
        is_written = is_made or shape["written"]
        return {
            **functions(self._table, fill="list", blank="list", renew="list"),
            "type": id(list),
            "twin_words": TWIN_WORDS + 2 * (is_written or self._runs_python(shape)),
            "is_written": is_written,
            "size": shape["size"],
            "item": item,
            "rewrite": id(rewrite_sequence),
            "conflict": self._table.keep(conflict_message("a list")),
        }

    def _collection(self, shape: Any, is_made: bool) -> dict[str, int]:
        table, name, holder = self._table, shape["name"], heap_shapes.holder_of_lists(self._shapes, shape)
        kind, lists = COLLECTIONS[name][0], self._lists_of(holder)
        fields = {
            **functions(table, fill="collection", blank="collection", renew="collection"),
            **span(table, EmptyVector, self._empty_vectors(shape, holder)),
            "type": id(kind),
            "twin_words": TWIN_WORDS + 2,
            "is_shareable": kind is tuple,
            "make": id(_MAKERS.get(name, kind)),
            "rewrite": 0 if issubclass(kind, dict) else id(rewrite_sequence),
            "conflict": table.keep(conflict_message(heap_shapes.with_article(name))),
        }
        for role, (number, offset) in lists.items():
            fields |= {role: self._reserved(number), f"{role}_offset": offset}
        if holder is not shape and (inner := heap_shapes.reference_in(shape, "data")):
            fields |= {"inner_code": _code_of(holder), "inner_offset": inner[1]}
        for cell in (cell for field, cell, _ in shape["fields"] if field == "extra" and name in EXTRAS):
            fields |= {"extra": self.cells.cell(cell), "extra_name": table.keep(sys.intern(EXTRAS[name]))}
        if "keys" not in lists or (issubclass(kind, dict) and "entries" not in lists):
            # The program does not know all that it holds, and so can neither make one nor change one.
            return fields | functions(table, blank="never") | {"is_followed": False}
        parts = [shape, holder, *(self._shapes[lists[x][0]] for x in ("keys", "entries") if x in lists)]
        is_written = kind is not tuple and (is_made or any(x["written"] for x in parts))
        is_plain = kind in (dict, collections.Counter) and not any(map(self._runs_python, parts))
        return fields | {"is_written": is_written, "is_read_in_place": is_plain and not is_written}

    def _lists_of(self, holder: Any) -> dict[str, tuple[int, int]]:
        """The shape and the offset of each, by its name in a native `Shape`."""
        names = {
            "keys": "data",
            **({"entries": "extra", "hashes": "hashes"} if holder["name"] == "dict" else {}),
        }
        lists = {
            role: found for role, name in names.items() if (found := heap_shapes.reference_in(holder, name))
        }
        if "hashes" in lists and not _LIST_OF_WORDS.items() <= self._shapes[lists["hashes"][0]].items():
            del lists["hashes"]
        return lists

    def _empty_vectors(self, shape: Any, holder: Any) -> list[Any]:
        filled = ("data", "extra") if holder["name"] == "dict" else ("data",)
        return [
            EmptyVector(record is not shape, cell[2], _code_of(self._shapes[cell[1]]))
            for record in ([shape] if holder is shape else [shape, holder])
            for field, cell, _ in record["fields"]
            if cell[0] == "reference" and self._shapes[cell[1]]["kind"] == "list"
            if not (record is holder and field in filled)
        ]


def _code_of(shape: Any) -> int:
    kind = records.VECTOR if shape["kind"] == "list" else records.RECORD
    return layout_code(kind, shape["handles"], shape["size"])
