"""Writes a signature's shapes as the tables that the native conversion follows."""

from __future__ import annotations

import collections
import ctypes
import functools
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.runtime import heap_shapes
from oarlock.runtime.plans import shape_records as records
from oarlock.runtime.plans.member_tables import record_fields
from oarlock.runtime.plans.shape_records import (
    NONE,
    TWIN_WORDS,
    Cell,
    Shape,
    functions,
    kept,
    layout_code,
    span,
)
from oarlock.runtime.plans.table import TableWriter
from oarlock.runtime.shared_state.rewriting import rewrite_mapping, rewrite_sequence
from oarlock.runtime.shared_state.write_back import conflict_message
from oarlock.runtime.signatures import Signature, Source, same_constant
from oarlock.runtime.templates import COLLECTIONS, Filler, described_class

_TEXT_TYPES = {"str": (str, 4), "bytes": (bytes, 1)}
_NUMBERS = {"b": bool, "i": int, "f": float, "c": complex}
_MAKERS: dict[str, Callable[..., Any]] = {
    "deque": functools.partial(collections.deque, ()),
    "Counter": functools.partial(dict.__new__, collections.Counter),
}
"""They make an empty collection of its `extra`, and run no Python. For the others, the type does."""
_EXTRAS = {"deque": "maxlen", "defaultdict": "default_factory"}
_NO_DEFAULT = object()


class ShapeTables:
    """Each table is written when it is first asked for, with all that it refers to."""

    def __init__(self, table: TableWriter, signature: Signature) -> None:
        self._table, self._signature, self._shapes = table, signature, signature.shapes
        self._followed = heap_shapes.leading_to_writes(signature.shapes)
        self._written: dict[Any, Any] = {}
        self._unfinished: list[int] = []
        self._learners: list[tuple[Any, Callable[[type], None]]] = []
        """In a loaded program: the name and the fields of each class, and what makes a table accept one that has them."""
        self._learnt: set[type] = set()

    def shape(self, number: int) -> int:
        """Its address."""
        address = self._reserved(number)
        while self._unfinished:
            self._finish(self._unfinished.pop())
        return address

    def text(self, name: str) -> int:
        kind, size = _TEXT_TYPES[name]
        code = layout_code(records.VECTOR, 0, size)
        return self._unnumbered(
            name, **functions(self._table, blank="text"), type=id(kind), size=size, code=code
        )

    @property
    def admit(self) -> Callable[[type], bool] | None:
        """If classes go by name: makes the tables accept a class, and says whether that changed any."""
        return functools.partial(_admit, self._learners, self._learnt) if self._learners else None

    def _unnumbered(self, key: Any, **fields: int) -> int:
        """The shape of an array or a text."""
        if key not in self._written:
            number = len(self._shapes) + len(self._written)
            made = self._written[key] = Shape(
                number=number, twin_words=TWIN_WORDS, is_shareable=True, **fields
            )
            made.made = kept(self._table, made)
        return self._written[key].made

    def _reserved(self, number: int) -> int:
        if (shape := self._shapes[number])["kind"] == "text":
            return self.text(shape["type"])
        if number not in self._written:
            self._written[number] = Shape()
            self._unfinished.append(number)
        return kept(self._table, self._written[number])

    def _finish(self, number: int) -> None:
        shape, record = self._shapes[number], self._written[number]
        made = Shape()
        common = {
            "number": number,
            "code": _code_of(shape),
            "made": kept(self._table, made),
            "is_leaf": not heap_shapes.referred_to(shape)
            and shape["kind"] != "collection"
            and not self._runs_python(shape),
            "is_tested_in_python": self._runs_python(shape),
            "is_followed": number in self._followed,
        }
        if shape["kind"] == "list":
            describe = functools.partial(self._list, shape, kept(self._table, self._cell(shape["item"])))
        elif shape["kind"] == "collection":
            describe = functools.partial(self._collection, shape)
        else:
            cells = [kept(self._table, self._cell(cell)) for _, cell, _ in shape["fields"]]
            describe = functools.partial(record_fields, self._table, shape, cells, self._class_of(shape))
        record.__init__(**common | describe(False))
        made.__init__(**common | {"is_followed": True} | describe(True))
        if shape["kind"] == "instance" and shape["class"][0] == "dataclass":

            def learn(kind: type) -> None:
                fields = common | record_fields(self._table, shape, cells, kind, False)
                record.variant = kept(self._table, Shape(**fields, variant=record.variant))

            record.variant = kept(self._table, Shape())
            self._learners.append((shape["class"], learn))

    def _conflict(self, what: str) -> int:
        return self._table.keep(conflict_message(what))

    def _list(self, shape: Any, item: int, is_made: bool) -> dict[str, int]:
        is_written = is_made or shape["written"]
        return {
            **functions(self._table, fill="list", blank="list", renew="list"),
            "type": id(list),
            "twin_words": TWIN_WORDS + 2 * is_written,
            "is_written": is_written,
            "size": shape["size"],
            "item": item,
            "rewrite": id(rewrite_sequence),
            "conflict": self._conflict("a list"),
        }

    def _collection(self, shape: Any, is_made: bool) -> dict[str, int]:
        name, holder = shape["name"], heap_shapes.holder_of_lists(self._shapes, shape)
        kind, empties = COLLECTIONS[name][0], []
        fields = {
            **functions(self._table, fill="collection", blank="collection", renew="collection"),
            "type": id(kind),
            "twin_words": TWIN_WORDS + 2,
            "is_shareable": kind is tuple,
            "make": id(_MAKERS.get(name, kind)),
            "rewrite": id(rewrite_mapping if issubclass(kind, dict) else rewrite_sequence),
            "conflict": self._conflict(f"a {name}" if name[0] != "O" else f"an {name}"),
        }
        is_written = is_made or shape["written"] or holder["written"]
        if holder is not shape and (inner := heap_shapes.reference_in(shape, "data")):
            fields |= {"inner_code": _code_of(holder), "inner_offset": inner[1]}
        lists = (
            {"data": "keys", "extra": "entries", "hashes": "hashes"}
            if holder["name"] == "dict"
            else {"data": "keys"}
        )
        for field, role in lists.items():
            if found := heap_shapes.reference_in(holder, field):
                fields |= {role: self._reserved(found[0]), f"{role}_offset": found[1]}
                is_written |= role != "hashes" and self._shapes[found[0]]["written"]
        for record in {id(x): x for x in (shape, holder)}.values():
            for field, cell, _ in record["fields"]:
                if field == "extra" and record["name"] in _EXTRAS:
                    attribute = self._table.keep(sys.intern(_EXTRAS[name]))
                    fields |= {"extra": kept(self._table, self._cell(cell)), "extra_name": attribute}
                elif cell[0] == "reference" and (target := self._shapes[cell[1]])["kind"] == "list":
                    if not (record is holder and lists.get(field) in ("keys", "entries")):
                        empties.append(records.EmptyVector(record is not shape, cell[2], _code_of(target)))
        if "keys" not in fields or (issubclass(kind, dict) and "entries" not in fields):
            # The program does not know all that it holds, and so can neither make one nor change one.
            return (
                fields
                | {"blank": self._table.core["blank_never"], "is_followed": False}
                | span(self._table, records.EmptyVector, empties)
            )
        return (
            fields
            | {"is_written": is_written and kind is not tuple}
            | span(self._table, records.EmptyVector, empties)
        )

    def _class_of(self, shape: Any) -> type:
        if shape["kind"] != "instance":
            return dict if shape["kind"] == "namespace" else types.CellType
        return self._known(shape["class"])

    def _known(self, template: Any, default: Any = _NO_DEFAULT) -> Any:
        """The object that a template gives in every call that the guards let through."""
        if not (isinstance(template, list) and template[0] == "object"):
            return Filler((), {}, {})(template)
        if (source := self._signature.objects[template[1]]).step == "root":
            return source.key
        for guard in self._signature.guards:
            is_type = guard.test == "has_type" and guard.source.result_of(type) == source
            if is_type or (guard.test in ("identical", "equal") and guard.source == source):
                return guard.expected
        if default is _NO_DEFAULT:
            raise TypeError(f"no guard fixes the class `{source}`")
        return default

    def _runs_python(self, shape: Any) -> bool:
        return any(map(self._is_tested_in_python, heap_shapes.cells_of(shape)))

    def _is_tested_in_python(self, cell: Any) -> bool:
        kinds = (
            tuple,
            frozenset,
            range,
            slice,
            np.dtype,
            np.longdouble,
            np.clongdouble,
            types.BuiltinMethodType,
        )
        if cell[0] != "constant":
            return False
        return (
            isinstance(value := self._known(cell[1], None), kinds)
            or (isinstance(value, np.generic) and not isinstance(value, np.number | np.bool_))
            or isinstance(value, np.timedelta64)
        )

    def _cell(self, cell: Any) -> Any:
        """The cell of a field or of a row."""
        made = self._part(cell)
        if any(map(self._is_tested_in_python, heap_shapes.parts_of(cell))):
            return Cell(**functions(self._table, take="held", give="held"), first=kept(self._table, made))
        return made

    def _part(self, cell: Any) -> Any:
        def new(take: str, give: str | None = None, /, **fields: int) -> Any:
            return Cell(**functions(self._table, take=take, give=give or take), **fields)

        match cell:
            case ["constant", template]:
                return new("constant", **self._constant(cell, template))
            case ["number", name, offset]:
                kind = _NUMBERS[np.dtype(name).kind]
                if kind in (int, float):
                    speed = records.INT if kind is int else records.FLOAT
                    return new("number", kind.__name__, kind=speed, type=id(kind), offset=offset)
                return new("bool" if kind is bool else "payload", type=id(kind), offset=offset, size=16)
            case ["wide", words, is_signed, offset, lost]:
                place = {
                    "offset": offset,
                    "size": 8 * words,
                    "second_operand": NONE if lost is None else lost,
                }
                return new("wide", type=id(int), operand=is_signed, **place)
            case ["scalar", name, offset]:
                dtype = np.dtype(name)  # NumPy has two types for each 64-bit integer dtype.
                twins = [
                    x for x in (np.longlong, np.ulonglong) if np.dtype(x) == dtype and x is not dtype.type
                ]
                others = self._table.address(id(twins[0]), 0) if twins else 0
                operand = self._table.keep(dtype)
                return new(
                    "payload",
                    type=id(dtype.type),
                    others=others,
                    offset=offset,
                    size=dtype.itemsize,
                    operand=operand,
                )
            case ["array", name, sizes, offset]:
                return new(
                    "array", "reference", type=id(np.ndarray), shape=self._array(name, sizes), offset=offset
                )
            case ["text", name, offset, start, length]:
                kind = _TEXT_TYPES[name][0]
                return new(
                    "text",
                    type=id(kind),
                    shape=self.text(name),
                    offset=offset,
                    operand=start,
                    second_operand=length,
                )
            case ["reference", number, offset]:
                return new(
                    "reference",
                    kind=records.REFERENCE,
                    shape=self._reserved(number),
                    offset=offset,
                    operand=offset,
                )
            case ["tuple", named, *items]:
                return new(
                    "tuple", **self._tuple(named), **span(self._table, Cell, [*map(self._part, items)])
                )
            case ["choice", offset, *options]:
                made = new("choice", offset=offset, **span(self._table, Cell, [*map(self._part, options)]))
                links = [option for option in options if option != ["constant", None]]
                if len(options) == 2 and [option[0] for option in links] == ["reference"]:
                    made.kind, made.size = records.OPTIONAL, options.index(links[0])
                    made.shape, made.operand = self._reserved(links[0][1]), links[0][2]
                return made
        return new("never")

    def _constant(self, cell: Any, template: Any) -> dict[str, int]:
        is_live = isinstance(template, list) and template[0] == "object"
        value = self._known(template, missing := object())
        source = self._signature.objects[template[1]] if is_live else Source.root(value)
        fields = {"operand": self._table.register(source), "type": 0 if value is missing else id(type(value))}
        if self._is_tested_in_python(cell):
            test = self._table.keep(functools.partial(same_constant, value))
            return fields | {"size": NONE, "second_operand": test}
        if type(value) in (float, complex) or isinstance(value, np.generic):
            return fields | {"size": np.asarray(value).itemsize}
        return fields | {"size": NONE if type(value) in (int, str, bytes) else 0}

    def _tuple(self, named: Any) -> dict[str, int]:
        if named is None:
            return {"kind": records.TUPLE, "type": id(tuple)}
        _, class_, description = named[:3]
        if class_ is not None and class_[1] < len(self._signature.objects):
            return {"kind": records.TUPLE, "type": self._table.keep(self._known(class_))}
        head = self._table.words(0, 0)

        def learn(kind: type) -> None:
            head[1] = self._table.address(self._table.keep(kind), head[1])

        self._learners.append((["named", description], learn))
        kind = type(Filler((), {}, {})(["named", None, description]))
        return {"type": self._table.keep(kind), "others": ctypes.addressof(head)}

    def _array(self, name: str, sizes: Sequence[int | None]) -> int:
        dtype = np.dtype(name)
        return self._unnumbered(
            (dtype, *sizes),
            **functions(self._table, fill="array", blank="array"),
            type=id(np.ndarray),
            code=layout_code(records.ARRAY, records.ELEMENTS.index(dtype.name), len(sizes)),
            is_leaf=True,
            size=len(sizes),
            item=self._table.keep(dtype),
            first=self._table.address(*(NONE if size is None else size for size in sizes)),
        )


def _code_of(shape: Any) -> int:
    return layout_code(
        records.VECTOR if shape["kind"] == "list" else records.RECORD, shape["handles"], shape["size"]
    )


def _admit(learners: Sequence[tuple[Any, Callable[[type], None]]], learnt: set[type], kind: type) -> bool:
    lessons = [learn for described, learn in learners if described == described_class(kind)]
    if kind in learnt or not lessons:
        return False
    learnt.add(kind)
    for learn in lessons:
        learn(kind)
    return True
