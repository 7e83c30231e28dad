"""Writes the tables for cells, each of which says how one Python value lies in a record or in a row."""

from __future__ import annotations

import ctypes
import functools
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.runtime import heap_shapes, saved_classes
from oarlock.runtime.plans import shape_records as records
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
from oarlock.runtime.saved_classes import Identity
from oarlock.runtime.signatures import Signature, Source, same_constant
from oarlock.runtime.templates import UNKNOWN, fixed_value

_TEXT_TYPES = {"str": (str, 4), "bytes": (bytes, 1)}
"""Each with the bytes of a character."""
_PLAIN_NUMBERS = {"int64": (int, records.INT), "float64": (float, records.FLOAT)}
_COMPARED_BY_BITS = (float, complex, np.number, np.bool_)
_TESTED_IN_PYTHON = (
    *(tuple, frozenset, range, slice, types.BuiltinMethodType),
    *(np.dtype, np.longdouble, np.clongdouble, np.datetime64, np.timedelta64, np.flexible),
)


class Learners:
    """In a loaded program: what makes each table accept another class that has the name and the fields of its own."""

    def __init__(self) -> None:
        self.lessons: list[tuple[bool, Identity, Callable[[type], None]]] = []
        """Each says first whether it is for a named tuple."""
        self._learnt: set[type] = set()

    def admit(self, kind: type) -> bool:
        """Whether some table has learnt of the class just now."""
        is_tuple = issubclass(kind, tuple)
        identity = (saved_classes.tuple_identity if is_tuple else saved_classes.dataclass_identity)(kind)
        due = [learn for *wanted, learn in self.lessons if wanted == [is_tuple, identity]]
        if kind in self._learnt or not due:
            return False
        for learn in due:
            learn(kind)
        self._learnt.add(kind)
        return True


class CellTables:
    def __init__(self, table: TableWriter, signature: Signature, shape_at: Callable[[int], int]) -> None:
        """`shape_at` gives the address of a shape's table."""
        self._table, self._signature, self._shape_at = table, signature, shape_at
        self.learners = Learners()
        self._leaf_shapes: dict[Any, int] = {}

    def cell(self, cell: Any) -> int:
        """The address of that of a field or of a row."""
        address = kept(self._table, self._part(cell))
        if any(map(self.is_tested_in_python, heap_shapes.parts_of(cell))):
            return kept(self._table, self._new("held", first=address))
        return address

    def is_tested_in_python(self, cell: Any) -> bool:
        return cell[0] == "constant" and isinstance(fixed_value(self._signature, cell[1]), _TESTED_IN_PYTHON)

    def text_shape(self, name: str) -> int:
        kind, size = _TEXT_TYPES[name]
        code = layout_code(records.VECTOR, 0, size)
        return self._leaf_shape(
            name, **functions(self._table, blank="text"), type=id(kind), size=size, code=code
        )

    def _array_shape(self, name: str, sizes: Sequence[int | None]) -> int:
        return self._leaf_shape(
            (name, *sizes),
            **functions(self._table, fill="array", blank="array"),
            type=id(np.ndarray),
            code=layout_code(records.ARRAY, records.ELEMENTS.index(name), len(sizes)),
            size=len(sizes),
            item=self._table.keep(np.dtype(name)),
            first=self._table.address(*(NONE if size is None else size for size in sizes)),
        )

    def _leaf_shape(self, key: Any, **fields: int) -> int:
        """One that the signature does not number."""
        if key not in self._leaf_shapes:
            number = len(self._signature.shapes) + len(self._leaf_shapes)
            shape = Shape(number=number, twin_words=TWIN_WORDS, is_leaf=True, is_shareable=True, **fields)
            shape.made = self._leaf_shapes[key] = kept(self._table, shape)
        return self._leaf_shapes[key]

    def _new(self, take: str, give: str | None = None, /, **fields: int) -> Any:
        return Cell(**functions(self._table, take=take, give=give or take), **fields)

    def _part(self, cell: Any) -> Any:
        new = self._new
        match cell:
            case ["constant", template]:
                return new("constant", **self._constant(template))
            case ["number", "bool", offset]:
                return new("bool", type=id(bool), offset=offset)
            case ["number", "complex128", offset]:
                return new("payload", type=id(complex), offset=offset, size=16)
            case ["number", name, offset]:
                number, kind = _PLAIN_NUMBERS[name]
                return new("number", number.__name__, kind=kind, type=id(number), offset=offset)
            case ["wide", words, is_signed, offset, lost]:
                place = {
                    "offset": offset,
                    "size": 8 * words,
                    "second_operand": NONE if lost is None else lost,
                }
                return new("wide", type=id(int), operand=is_signed, **place)
            case ["scalar", name, offset]:
                return new("payload", offset=offset, **self._scalar(np.dtype(name)))
            case ["array", name, sizes, offset]:
                shape = self._array_shape(name, sizes)
                return new("array", "reference", type=id(np.ndarray), shape=shape, offset=offset)
            case ["text", name, offset, start, length]:
                place = {"offset": offset, "operand": start, "second_operand": length}
                return new("text", type=id(_TEXT_TYPES[name][0]), shape=self.text_shape(name), **place)
            case ["reference", number, offset]:
                shape = self._shape_at(number)
                return new("reference", kind=records.REFERENCE, shape=shape, offset=offset, operand=offset)
            case ["tuple", named, *items]:
                return new("tuple", **self._tuple(named), **self._parts(items))
            case ["choice", offset, *options]:
                return new("choice", offset=offset, **self._parts(options), **self._optional(options))
        return new("never")

    def _parts(self, cells: Sequence[Any]) -> dict[str, int]:
        return span(self._table, Cell, [*map(self._part, cells)])

    def _optional(self, options: list[Any]) -> dict[str, int]:
        links = [option for option in options if option != ["constant", None]]
        if len(options) != 2 or [option[0] for option in links] != ["reference"]:
            return {}
        _, number, offset = links[0]
        tag = options.index(links[0])
        return {"kind": records.OPTIONAL, "size": tag, "shape": self._shape_at(number), "operand": offset}

    def _scalar(self, dtype: np.dtype) -> dict[str, int]:
        """NumPy has two types for each 64-bit integer dtype."""
        kinds = [x for x in (np.longlong, np.ulonglong) if np.dtype(x) == dtype and x is not dtype.type]
        others = self._table.address(id(kinds[0]), 0) if kinds else 0
        return {
            "type": id(dtype.type),
            "others": others,
            "size": dtype.itemsize,
            "operand": self._table.keep(dtype),
        }

    def _constant(self, template: Any) -> dict[str, int]:
        is_live, value = (
            isinstance(template, list) and template[0] == "object",
            fixed_value(self._signature, template),
        )
        source = self._signature.objects[template[1]] if is_live else Source.root(value)
        fields = {"operand": self._table.register(source), "type": 0 if value is UNKNOWN else id(type(value))}
        if isinstance(value, _TESTED_IN_PYTHON):
            test = self._table.keep(functools.partial(same_constant, value))
            return fields | {"size": NONE, "second_operand": test}
        if isinstance(value, _COMPARED_BY_BITS) and type(value).__module__ in ("builtins", "numpy"):
            return fields | {"size": np.asarray(value).itemsize}
        return fields | {"size": NONE if type(value) in (int, str, bytes) else 0}

    def _tuple(self, named: Any) -> dict[str, int]:
        table = self._table
        if named is None:
            return {"kind": records.TUPLE, "type": id(tuple)}
        if not self._signature.knows_classes_by_name:
            return {"kind": records.TUPLE, "type": table.keep(fixed_value(self._signature, named[1]))}
        head, name, fields = table.words(0, 0), named[2]["name"], tuple(named[2]["fields"])

        def learn(kind: type) -> None:
            head[1] = table.address(table.keep(kind), head[1])

        self.learners.lessons.append((True, (name, *fields), learn))
        return {"type": table.keep(saved_classes.named_tuple(name, fields)), "others": ctypes.addressof(head)}
