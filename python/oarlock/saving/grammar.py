"""The templates that a saved program may hold. See `docs/format.md`.

`Filler` trusts its templates. These rules leave a file no way to make it call, create or change
anything but built-in values, dataclasses of its own, and the containers and dataclass instances that the caller passed.
"""

from __future__ import annotations

import keyword
import reprlib
import string
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oarlock.runtime import library_objects
from oarlock.runtime.encodings import Encoding, dtype_from
from oarlock.runtime.hashing import Table
from oarlock.runtime.saved_classes import DATACLASS_OPTIONS
from oarlock.runtime.templates import ASSERTIONS, TEXT_FUNCTIONS, TEXT_METHODS, builtin_exception

DTYPES = frozenset(np.dtype(code).name for code in "?bBhHiIqQefdFD")
PYTHON_TYPES = {kind.__name__: kind for kind in (bool, int, float, complex, str, tuple, list, dict)}

CONSTANT_KINDS = frozenset(
    """bytes complex dataclass dict dtype encoded encoded_dtype error_type list named python_type range scalar
    scalar_type slice tuple ufunc""".split()
)
"""What a description's constants are made of. They are built at load, and have no effects."""

TEMPLATE_KINDS = (CONSTANT_KINDS - {"bytes", "dataclass", "python_type"}) | frozenset(
    """absent after array caught choice collection columns edit_entries edit_items exception extend_items identified
    keep library_object object print print_tensor raise set_entry set_items shared stream text value wide
    from_heap from_text instance set_attribute verbatim""".split()
)
STRUCTURE_KINDS = CONSTANT_KINDS | {"collection", "instance", "object", "set", "shared"}
"""What captured data is made of."""

_SINCE_FORMAT_3 = frozenset(
    """add at_least contains copy edit_entries edit_items floordiv get has_position index is_same_key item_at length mod
    mul sub with_item""".split()
)


def first_format(part: Any) -> int:
    """Of the sources, guards and templates in a part of a description. An older reader would take newer ones for damage."""
    match part:
        case ["wide", False | [*_], [*_], *_] | [[*_], "number", "uint64", _]:
            return 5
        case {"shapes": _, "apart": _} | ["from_heap", int(), int()] | ["from_text", str(), int(), _, _]:
            return 5
        case ["dataclass", dict()] | ["has_dataclass", [*_], [*_]] | ["structure", _, [*_]]:
            return 5
        case ["hash", [*_]] | ["bytes", str()] | ["text", "call", str(), *_] | ["verbatim", [*_]]:
            return 5
        case ["text", "assertion", *_]:
            return 4
        case ["part" | "library_object", str(), [*_]] | ["has_class", [*_], str()]:
            return 4
        case ["encoded" | "storage" | "restored", str(), str() | dict(), _, *_] | ["encoded_dtype", _]:
            return 4
        case [str(kind), [*_], *_] if kind in _SINCE_FORMAT_3:
            least = 3
        case ["has_type", [*_], "range" | "str"]:
            least = 3
        case list() | dict():
            least = 1
        case _:
            return 1
    return max([least, *map(first_format, part.values() if isinstance(part, dict) else part)])


_COLLECTIONS = "bytearray cell tuple set deque OrderedDict Counter defaultdict dict dict_keys dict_values dict_items".split()
_TEXT_OPERANDS = {"array": 2, "repeat": 2, "format": 2, "percent": 2, "str": 1, "repr": 1, "ascii": 1}


def is_count(value: Any, limit: int = 2**31) -> bool:
    return type(value) is int and 0 <= value < limit


def shown(value: Any) -> str:
    return reprlib.repr(value)


@dataclass(frozen=True)
class Grammar:
    """The templates of some `kinds` that mention no more values, objects and inputs than there are."""

    kinds: frozenset[str]
    values: int = 0
    objects: int = 0
    inputs: int = 0
    shapes: int = 0
    handles: frozenset[int] = frozenset()
    """The values that are handles."""
    classes: frozenset[int] = frozenset()
    """The objects that are dataclasses which the file describes."""
    instances: frozenset[int] = frozenset()
    """The objects that a guard shows to be instances of dataclasses."""

    def check(self, template: Any) -> None:
        if template is None or type(template) in (bool, int, float, str):
            return
        is_known = isinstance(template, list) and template and template[0] in tuple(self.kinds)
        if not is_known or (parts := self._parts(template)) is None:
            raise ValueError(f"{shown(template)} is not a template that a saved program may hold")
        for part in parts:
            self.check(part)

    def _are_values(self, *positions: Any) -> bool:
        return all(is_count(position, self.values) and position not in self.handles for position in positions)

    def _format_5_parts(self, template: list[Any]) -> list[Any] | None:
        match template:
            case ["from_heap", shape, int(position)] if (
                is_count(shape, self.shapes) and position in self.handles
            ):
                return []
            case ["from_text", "str" | "bytes", int(position), start, length] if position in self.handles:
                return [start, length]
            case ["text", "call", str(name), *arguments] if name in TEXT_FUNCTIONS:
                return arguments
            case ["set", "set" | "frozenset", None, *members]:
                return members
            case ["set", "set" | "frozenset", [_, list(), list(), _] as layout, *members]:
                return members if Table(*layout).is_possible() else None
            case ["verbatim", text]:
                return [text]
            case ["bytes", str(digits)] if bytes.fromhex(digits) is not None:
                return []
            case ["dataclass", {"fields": list(fields), "options": list(options)} as description]:
                names_fit = is_named(description, len(fields)) and all(map(is_attribute_name, fields))
                return [] if names_fit and all(x in DATACLASS_OPTIONS for x in options) else None
            case ["instance", ["object", int(number)], ["dict", *parts] as attributes] if (
                number in self.classes
            ):
                return [attributes] if all(map(is_attribute_name, parts[::2])) else None
            case ["set_attribute", ["object", int(number)], name, value] if number in self.instances:
                return [value] if is_attribute_name(name) else None
        return None

    def _parts(self, template: list[Any]) -> list[Any] | None:
        """The templates inside `template`, or `None` if its own form is wrong."""
        match template:
            case ["absent"] | ["stream", "stdout" | "stderr"]:
                return []
            case ["caught", int(), ["error_type", _], *_] | ["keep", int(), int(), _]:
                return template[2:]
            case ["collection", str(name), data, extra] if name in _COLLECTIONS:
                return [data, extra]
            case ["library_object", str(name), ["dict", *_] as parts] if name in library_objects.BUILDERS:
                return [parts]
            case ["wide", _, *words] if words and all(type(x) is list and x[:1] == ["value"] for x in words):
                return template[1:]
            case ["value", position] if self._are_values(position):
                return []
            case ["object", number] if is_count(number, self.objects):
                return []
            case ["array", position, bool(), list(inputs), None | int() | str(), lod]:
                fits = self._are_values(position) and all(is_count(n, self.inputs) for n in inputs)
                return [] if fits and _is_lod(lod) else None
            case ["dtype" | "scalar_type", str(name)] if name in DTYPES:
                return []
            case ["encoded", kind, description, *parts] if len(parts) % 2 and Encoding.described(
                kind, description
            ):
                return parts
            case ["encoded_dtype", description] if dtype_from(description) is not None:
                return []
            case ["python_type", str(name)] if name in PYTHON_TYPES:
                return []
            case ["ufunc", str(name)] if isinstance(vars(np).get(name), np.ufunc):
                return []
            case ["error_type", str(name)] if _is_exception(name):
                return []
            case ["scalar", str(name), part] if name in DTYPES:
                return [part]
            case ["shared", int(), part] | ["raise", part]:
                return [part]
            case ["identified", serial, part] if self._are_values(serial):
                return [part]
            case ["complex" | "print", _, _] | ["range" | "slice", _, _, _] | ["print_tensor", _, _, _, _]:
                return template[1:]
            case ["tuple" | "list", *_] | ["after", _, *_]:
                return template[1:]
            case ["set_items" | "extend_items", ["object", _], _] | ["set_entry", ["object", _], _, _]:
                return template[1:]
            case ["edit_entries", ["object", _], str(), *_]:
                return template[1:]
            case ["edit_items", ["object", _], str(), *parts] if len(parts) == 7:
                return template[1:]
            case ["dict", *parts] if len(parts) % 2 == 0:
                return parts
            case ["named", None | ["object", _], description, *parts]:
                return [template[1], *parts] if is_named(description, len(parts)) else None
            case ["columns", list(columns), row] if self._are_values(*columns):
                replace(self, values=len(columns), handles=frozenset()).check(row)
                return []
            case ["choice", tag, *options] if self._are_values(tag) and len(options) % 2 == 0:
                return options[1::2] if all(type(x) is int for x in options[::2]) else None
            case ["exception", ["error_type", _], _, _, {"calls": list(calls)}] if all(map(_is_place, calls)):
                return template[1:4]
            case ["text", "join", *parts]:
                return parts
            case ["text", "method", str(name), text, _, _] if name in TEXT_METHODS:
                return template[3:] if name != "format" or _is_safe_pattern(text) else None
            case ["text", "assertion", str(name), ["tuple", *_], ["dict", *_]] if name in ASSERTIONS:
                return template[3:]
            case ["text", str(operation), *parts] if _TEXT_OPERANDS.get(operation) == len(parts):
                return parts
        return self._format_5_parts(template)


CONSTANTS = Grammar(CONSTANT_KINDS)


def is_named(description: Any, count: int) -> bool:
    """Whether it describes a class with that many fields."""
    match description:
        case {"name": str(name), "fields": list(fields)} if len(fields) == count:
            return all(isinstance(x, str) and x.isidentifier() for x in (name, *fields))
    return False


def is_attribute_name(name: Any) -> bool:
    """Those that begin with two underscores lead from any instance to its class, and from there to every module."""
    return (
        isinstance(name, str)
        and name.isidentifier()
        and not (name.startswith("__") or keyword.iskeyword(name))
    )


def is_levels(levels: Any) -> bool:
    return isinstance(levels, list) and all(
        isinstance(level, list) and all(type(n) is int for n in level) for level in levels
    )


def _is_lod(lod: Any) -> bool:
    return not lod or (isinstance(lod, dict) and is_levels(lod.get("levels")))


def _is_exception(name: str) -> bool:
    try:
        return bool(builtin_exception(name))
    except (AttributeError, TypeError):
        return False


def _is_place(place: Any) -> bool:
    match place:
        case [str(), str(), line, int()]:
            return is_count(line)
    return False


def _is_safe_pattern(pattern: Any) -> bool:
    """`str.format` follows attributes, and private ones lead from any object to every module."""
    match pattern:
        case ["choice", _, *options]:
            return all(map(_is_safe_pattern, options[1::2]))
        case str():
            try:
                fields = list(string.Formatter().parse(pattern))
            except ValueError:  # `format` follows the fields that come before the mistake.
                return "._" not in pattern
            return all(
                "._" not in (field or "") and _is_safe_pattern(specification or None)
                for _, field, specification, _ in fields
            )
    return pattern is None
