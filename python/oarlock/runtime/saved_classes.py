"""Named tuples and dataclasses as a saved program knows them: by their names and their fields."""

from __future__ import annotations

import collections
import dataclasses
import functools
from typing import Any

DATACLASS_OPTIONS = ("eq", "order", "unsafe_hash", "frozen")
Identity = tuple[str, ...]
"""A class's name, and then those of its fields."""


def tuple_identity(kind: Any) -> Identity | None:
    is_named = isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields")
    return (kind.__name__, *kind._fields) if is_named else None


@functools.cache
def canonical(identity: Identity) -> Identity:
    """The same object for all that are equal, which a guard tests without running Python."""
    return identity


@functools.lru_cache(maxsize=256)
def dataclass_identity(kind: type) -> Identity | None:
    if not dataclasses.is_dataclass(kind) or issubclass(kind, tuple):
        return None
    return canonical((kind.__name__, *(field.name for field in dataclasses.fields(kind))))


def options_of(kind: Any) -> list[str]:
    """Those that make a dataclass compare and hash as `kind` does, if its methods are the generated ones."""
    options = kind.__dataclass_params__
    is_hashed = options.eq and not options.frozen and kind.__hash__ is not None
    return [
        name for name in DATACLASS_OPTIONS if (is_hashed if name == "unsafe_hash" else getattr(options, name))
    ]


@functools.cache
def named_tuple(name: str, fields: tuple[str, ...]) -> Any:
    """No module holds the class, so its instances pickle by its name and fields."""
    members = {"__slots__": (), "__reduce__": lambda self: (_unpickled_tuple, (name, fields, tuple(self)))}
    return type(name, (collections.namedtuple(name, fields, rename=True),), members)


def _unpickled_tuple(name: str, fields: tuple[str, ...], items: tuple[Any, ...]) -> Any:
    return named_tuple(name, fields)._make(items)


@functools.cache
def dataclass(name: str, fields: tuple[str, ...], options: tuple[str, ...]) -> type:
    """As `named_tuple`. It has none of the original's methods or defaults."""
    members = {"__reduce__": lambda self: (_blank_instance, (name, fields, options), vars(self))}
    chosen: dict[str, Any] = {option: option in options for option in DATACLASS_OPTIONS}
    return dataclasses.make_dataclass(name, fields, namespace=members, **chosen)


def _blank_instance(name: str, fields: tuple[str, ...], options: tuple[str, ...]) -> Any:
    return object.__new__(dataclass(name, fields, options))
