"""Says which part of an object does not fit its shape on the heap, once the native conversion has turned it down."""

from __future__ import annotations

import collections
import reprlib
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from oarlock.runtime import heap_shapes, saved_classes, storage
from oarlock.runtime.heap_shapes import with_article
from oarlock.runtime.signatures import Input, Signature, Source, same_constant
from oarlock.runtime.templates import COLLECTIONS, UNKNOWN, fixed_value

_TYPES = {"list": list, "namespace": dict, "cell": types.CellType, "str": str, "bytes": bytes}
_TYPES |= {"set": set, "frozenset": frozenset}
_MOST_STEPS_SHOWN = 8

Path = tuple[Any, Any]
"""The path to the holder, or `None`, and the step from there. Only that of a misfit is ever spelt."""


def first_misfit(signature: Signature, arguments: Mapping[str, Any], most_values: float) -> Exception | None:
    search = _Search(signature, arguments)
    for given in signature.inputs:
        if given.heap_shape is not None:
            path = (None, str(given.source) or "globals()")
            search.pending.append((["reference", given.heap_shape, 0], given.source.fetch(arguments), path))
    while search.pending and (most_values := most_values - 1) >= 0:
        if error := search.visit(*search.pending.popleft()):
            return error
    return None


def _spelt(path: Path | None) -> str:
    steps = []
    while path is not None:
        path, step = path
        steps.append(step if isinstance(step, str) else f"[{reprlib.repr(step[0])}]")
    if len(steps) > _MOST_STEPS_SHOWN:
        steps[_MOST_STEPS_SHOWN // 2 : -_MOST_STEPS_SHOWN // 2] = [" ... "]
    return f"`{''.join(reversed(steps))}`"


class _Search:
    def __init__(self, signature: Signature, arguments: Mapping[str, Any]) -> None:
        self._signature, self._shapes, self._arguments = signature, signature.shapes, arguments
        self.pending: collections.deque[tuple[Any, Any, Path]] = collections.deque()
        self._met: dict[int, tuple[Any, Any, Path]] = {}
        """Each mutable object with its shape, and `None` for that if the program does not have it on the heap."""
        self._tuples: dict[tuple[int, int], Any] = {}
        for source in signature.apart:
            found = source.fetch(arguments)
            self._met[id(found)] = (None, found, (None, str(source)))

    def visit(self, cell: Any, value: Any, path: Path) -> Exception | None:
        """What is wrong with the value itself. Its parts join those that are pending."""
        options = [x for x in (cell[2:] if cell[0] == "choice" else [cell]) if self._is_alike(x, value)]
        if not options:
            return self._unlike(cell, value, path)
        match options[0]:
            case ["number", "int64", _] if not -(2**63) <= value < 2**63:
                return OverflowError(f"{_spelt(path)} does not fit the 64 bits that it has in compiled code")
            case ["wide", words, is_signed, *_] if value >> 64 * words - is_signed not in (0, -is_signed):
                return OverflowError(
                    f"{_spelt(path)} does not fit the {64 * words} bits that it has in compiled code"
                )
            case ["array", name, sizes, _]:
                given = Input(Source.argument(_spelt(path)[1:-1]), "array", np.dtype(name), tuple(sizes))
                is_split = not value.flags.aligned or any(step % value.itemsize for step in value.strides)
                return given.mismatch(value) or (
                    ValueError(f"{_spelt(path)} must be aligned") if is_split else None
                )
            case ["tuple", _, *cells]:
                self.pending += (
                    (x, item, (path, (k,))) for k, (x, item) in enumerate(zip(cells, value, strict=True))
                )
            case ["reference", number, _] if self._shapes[number]["kind"] != "text":
                return self._visit_object(number, value, path)
            case ["choice", *_]:
                return self.visit(options[0], value, path)
        return None

    def _unlike(self, cell: Any, value: Any, path: Path) -> Exception:
        if cell == ["never"]:
            return ValueError(f"{_spelt(path[0])} must be empty, as it was in every call so far")
        came = with_article(type(value).__name__)
        if value is None or any(x[0] == "constant" for x in heap_shapes.parts_of(cell)):
            came = reprlib.repr(value) if value is None or type(value) in (str, bytes, int, float) else came
        elif type(value) is tuple:
            came += f" of {len(value)} items"
        elif type(value) is np.ndarray:
            came = f"a {value.dtype} array of shape {value.shape}"
        return TypeError(f"{_spelt(path)} must be `{self._signature.speller.cell(cell)}`, but it is {came}")

    def _is_alike(self, cell: Any, value: Any) -> bool:
        """Whether a choice would take this option for the value."""
        match cell:
            case ["constant", ["object", number]] if fixed_value(self._signature, cell[1]) is UNKNOWN:
                return value is self._signature.objects[number].fetch(self._arguments)
            case ["constant", template]:
                return same_constant(fixed_value(self._signature, template), value)
            case ["number", name, _]:
                return type(value) is type(np.dtype(name).type().item())
            case ["wide", *_]:
                return type(value) is int
            case ["scalar", name, _]:
                return isinstance(value, np.generic) and value.dtype == name
            case ["array", name, sizes, _]:
                return type(value) is np.ndarray and (value.dtype, value.ndim) == (name, len(sizes))
            case ["text", name, *_]:
                return type(value) is _TYPES[name]
            case ["tuple", named, *cells]:
                return self._is_tuple(named, type(value)) and len(value) == len(cells)
            case ["reference", number, _]:
                return self._has_class(self._shapes[number], type(value))
            case ["choice", _, *options]:
                return any(self._is_alike(option, value) for option in options)
        return False

    def _is_tuple(self, named: Any, kind: type) -> bool:
        if named is not None and self._signature.knows_classes_by_name:
            return saved_classes.tuple_identity(kind) == (named[2]["name"], *named[2]["fields"])
        return kind is (tuple if named is None else fixed_value(self._signature, named[1]))

    def _has_class(self, shape: Any, kind: type) -> bool:
        if shape["kind"] != "instance":
            return kind is (
                COLLECTIONS[shape["name"]][0] if "name" in shape else _TYPES[shape.get("type", shape["kind"])]
            )
        wanted = fixed_value(self._signature, shape["class"])
        if self._signature.knows_classes_by_name:
            return saved_classes.dataclass_identity(kind) == saved_classes.dataclass_identity(wanted)
        return kind is wanted

    def _visit_object(self, number: int, value: Any, path: Path) -> Exception | None:
        if type(value) in (tuple, frozenset):
            if (id(value), number) in self._tuples:
                return None
            self._tuples[id(value), number] = value
        elif id(value) in self._met:
            earlier, _, first_path = self._met[id(value)]
            if earlier == number:
                return None
            return ValueError(
                f"{_spelt(path)} must be another object than {_spelt(first_path)}, but it is the same"
            )
        else:
            self._met[id(value)] = (number, value, path)
        shape = self._shapes[number]
        if shape["kind"] not in heap_shapes.RECORD_KINDS:
            self.pending += self._items(shape, value, path)
            return None
        for name, cell, rank_offset in shape["fields"]:
            kept_in = {"namespace": storage.ENTRIES, "cell": storage.CELL}.get(
                shape["kind"], storage.BY_CLASS
            )
            if (held := kept_in.get(value, name)) is not storage.ABSENT:
                self.pending.append(
                    (cell, held, (None, name) if shape["kind"] == "namespace" else (path, f".{name}"))
                )
            elif rank_offset is None:
                return ValueError(f"{_spelt(path)} must have `{name}`, but it lacks it")
        return None

    def _items(self, shape: Any, value: Any, path: Path) -> Iterator[tuple[Any, Any, Path]]:
        def each(rows: Any, steps: Iterable[Any], items: Iterable[Any]) -> Iterator[tuple[Any, Any, Path]]:
            return ((rows["item"], item, (path, step)) for step, item in zip(steps, items, strict=True))

        if "item" in shape:
            steps: Iterable[Any] = (
                zip(range(len(value))) if type(value) is list else [" (a member)"] * len(value)
            )
            yield from each(shape, steps, value)
            return
        holder = heap_shapes.holder_of_lists(self._shapes, shape)
        if data := heap_shapes.reference_in(holder, "data"):
            is_ordered = isinstance(value, tuple | collections.deque)
            steps = zip(range(len(value))) if is_ordered else [" (a key)"] * len(value)
            yield from each(self._shapes[data[0]], steps, value)
        if holder["name"] == "dict" and (values := heap_shapes.reference_in(holder, "extra")):
            yield from each(self._shapes[values[0]], zip(value), value.values())
        for name, cell, _ in shape["fields"]:
            if name == "extra" and (attribute := heap_shapes.EXTRAS.get(shape["name"])):
                yield cell, getattr(value, attribute), (path, f".{attribute}")
