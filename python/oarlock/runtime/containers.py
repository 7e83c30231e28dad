"""What the entry of a call works out to reach a part of a container, and how changes to some parts are made."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any


def has_position(items: Any, position: int) -> bool:
    return -len(items) <= position < len(items)


def is_same_key(a: Any, b: Any) -> bool:
    return b in {a}


def with_item(items: tuple[Any, ...], item: Any) -> tuple[Any, ...]:
    return (*items, item)


MEASURES: dict[str, Callable[[Any], Any]] = {
    "length": len,
    "index": operator.index,
    "copy": list,
    "hash": hash,
}
"""The functions of one source, by the names that a saved program gives them."""

_COMBINATIONS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "item_at": (operator.getitem, "{}[{}]"),
    "get": (dict.get, "{}[{}]"),
    "contains": (operator.contains, "{1} in {0}"),
    "has_position": (has_position, "{} has an item at {}"),
    "is_same_key": (is_same_key, "{} == {}"),
    "with_item": (with_item, "(*{}, {})"),
    "at_least": (operator.ge, "{} >= {}"),
    "add": (int.__add__, "({} + {})"),
    "sub": (int.__sub__, "({} - {})"),
    "mul": (int.__mul__, "({} * {})"),
    "floordiv": (int.__floordiv__, "({} // {})"),
    "mod": (int.__mod__, "({} % {})"),
}
COMBINATIONS = {name: function for name, (function, _) in _COMBINATIONS.items()}
"""The same for the functions of two sources."""
SPELLINGS = dict(_COMBINATIONS.values())
