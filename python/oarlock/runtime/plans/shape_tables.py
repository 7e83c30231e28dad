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

from oarlock.runtime import heap_shapes, storage
from oarlock.runtime.plans import shape_records as records
from oarlock.runtime.plans.classes import is_slot_of
from oarlock.runtime.plans.releases import InstanceLayout, instance_layout, slot_offset
from oarlock.runtime.plans.shape_records import NONE, TWIN_WORDS, Cell, Member, Shape, layout_code
from oarlock.runtime.plans.table import TableWriter
from oarlock.runtime.shared_state.rewriting import rewrite_mapping, rewrite_sequence
from oarlock.runtime.shared_state.write_back import conflict_message
from oarlock.runtime.signatures import Signature, Source, same_constant
from oarlock.runtime.templates import COLLECTIONS, Filler, described_class

_HEAP_TYPE = 1 << 9
_NO_TYPE = 1
"""No type has this address."""
_PAYLOAD_OFFSET = 16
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
        return self._unnumbered(name, **self._functions(blank="text"), type=id(kind), size=size, code=code)

    @property
    def admit(self) -> Callable[[type], bool] | None:
        """If classes go by name: makes the tables accept a class, and says whether that changed any."""
        return functools.partial(_admit, self._learners, self._learnt) if self._learners else None

    def _kept(self, record: Any) -> int:
        self._table.keep(record)
        return ctypes.addressof(record)

    def _span(self, kind: Any, parts: Sequence[Any]) -> dict[str, int]:
        first = self._kept(together := (kind * len(parts))(*parts))
        return {"first": first, "end": first + ctypes.sizeof(together)}

    def _functions(self, **names: str) -> dict[str, int]:
        return {field: self._table.core[f"{field}_{name}"] for field, name in names.items()}

    def _unnumbered(self, key: Any, **fields: int) -> int:
        """The shape of an array or a text."""
        if key not in self._written:
            number = len(self._shapes) + len(self._written)
            made = self._written[key] = Shape(
                number=number, twin_words=TWIN_WORDS, is_shareable=True, **fields
            )
            made.made = self._kept(made)
        return self._written[key].made

    def _reserved(self, number: int) -> int:
        if (shape := self._shapes[number])["kind"] == "text":
            return self.text(shape["type"])
        if number not in self._written:
            self._written[number] = Shape()
            self._unfinished.append(number)
        return self._kept(self._written[number])

    def _finish(self, number: int) -> None:
        shape, record = self._shapes[number], self._written[number]
        made = Shape()
        common = {
            "number": number,
            "code": _code_of(shape),
            "made": self._kept(made),
            "is_leaf": not heap_shapes.referred_to(shape)
            and shape["kind"] != "collection"
            and not self._runs_python(shape),
            "is_followed": number in self._followed,
        }
        if shape["kind"] == "list":
            describe = functools.partial(self._list, shape, self._kept(self._cell(shape["item"])))
        elif shape["kind"] == "collection":
            describe = functools.partial(self._collection, shape)
        else:
            cells = [self._kept(self._cell(cell)) for _, cell, _ in shape["fields"]]
            describe = functools.partial(self._record, shape, cells, self._class_of(shape))
        record.__init__(**common | describe(False))
        made.__init__(**common | {"is_followed": True} | describe(True))
        if shape["kind"] == "instance" and shape["class"][0] == "dataclass":

            def learn(kind: type) -> None:
                fields = common | self._record(shape, cells, kind, False)
                record.variant = self._kept(Shape(**fields, variant=record.variant))

            record.variant = self._kept(Shape())
            self._learners.append((shape["class"], learn))

    def _conflict(self, what: str) -> int:
        return self._table.keep(conflict_message(what))

    def _list(self, shape: Any, item: int, is_made: bool) -> dict[str, int]:
        is_written = is_made or shape["written"]
        return {
            **self._functions(fill="list", blank="list", renew="list"),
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
            **self._functions(fill="collection", blank="collection", renew="collection"),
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
                    fields |= {"extra": self._kept(self._cell(cell)), "extra_name": attribute}
                elif cell[0] == "reference" and (target := self._shapes[cell[1]])["kind"] == "list":
                    if not (record is holder and lists.get(field) in ("keys", "entries")):
                        empties.append(records.EmptyVector(record is not shape, cell[2], _code_of(target)))
        if "keys" not in fields or (issubclass(kind, dict) and "entries" not in fields):
            # The program does not know all that it holds, and so can neither make one nor change one.
            return (
                fields
                | {"blank": self._table.core["give_never"], "is_followed": False}
                | self._span(records.EmptyVector, empties)
            )
        return (
            fields
            | {"is_written": is_written and kind is not tuple}
            | self._span(records.EmptyVector, empties)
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

    def _record(self, shape: Any, cells: Sequence[int], kind: type, is_made: bool) -> dict[str, int]:
        table, members, twin_words = self._table, [], TWIN_WORDS
        layout = InstanceLayout(NONE) if shape["kind"] == "namespace" else instance_layout(kind)
        for (name, _, rank_offset), cell in zip(shape["fields"], cells, strict=True):
            member = Member(
                *table.key(sys.intern(name)), cell, NONE if rank_offset is None else rank_offset, index=NONE
            )
            kept_in = storage.of_attribute(kind, name)
            if shape["kind"] == "cell":
                member.slot = _PAYLOAD_OFFSET
            elif shape["kind"] == "instance" and isinstance(kept_in, storage.Slot):
                layout = layout if is_slot_of(kind, kept_in.descriptor) else None
                member.slot = slot_offset(kept_in.descriptor)
            elif shape["kind"] == "instance":
                on_class = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
                member.is_plain = not any(hasattr(type(on_class), x) for x in ("__set__", "__delete__"))
            if is_made or name in shape["written"]:
                owner = f"`{name}`" if shape["kind"] == "namespace" else f"`{kind.__name__}.{name}`"
                member.seen, member.conflict, twin_words = twin_words, self._conflict(owner), twin_words + 1
            members.append(member)
        is_plain = all(base.__flags__ & _HEAP_TYPE for base in kind.__mro__[:-1])
        is_plain = is_plain and "__new__" not in {x for base in kind.__mro__[:-1] for x in vars(base)}
        make = (
            kind if shape["kind"] != "instance" else functools.partial(storage.blank_base(kind).__new__, kind)
        )
        fields = {
            **self._functions(fill="record", blank="record", renew="record"),
            **self._span(Member, members),
            "twin_words": twin_words,
            "is_written": twin_words > TWIN_WORDS,
            "count_offset": shape["count"] or 0,
            "make": 0 if is_plain else table.keep(make),
            "conflict": self._conflict(f"the class of a {kind.__name__}"),
        }
        if layout is None:
            return fields | {"type": _NO_TYPE, "blank": table.core["give_never"]}
        return fields | layout._asdict() | {"type": table.keep(kind)}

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
            return Cell(**self._functions(take="held", give="held"), first=self._kept(made))
        return made

    def _part(self, cell: Any) -> Any:
        def new(take: str, give: str | None = None, /, **fields: int) -> Any:
            return Cell(**self._functions(take=take, give=give or take), **fields)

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
                return new("reference", kind=records.REFERENCE, shape=self._reserved(number), offset=offset)
            case ["tuple", named, *items]:
                return new("tuple", **self._tuple(named), **self._span(Cell, [*map(self._part, items)]))
            case ["choice", offset, *options]:
                return new("choice", offset=offset, **self._span(Cell, [*map(self._part, options)]))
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
            **self._functions(fill="array", blank="array"),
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
