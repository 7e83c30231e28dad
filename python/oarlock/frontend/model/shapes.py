"""Shapes: what is known of all the objects that may be at one place on the heap.

Two shapes become one when their objects meet in a variable or a slot, so a reference has one layout on every path.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

ITEM = "<item>"
"""The one slot of a list."""


class Namespace:
    """The kind of a record that holds some of a module's globals."""


@dataclass(eq=False)
class Shape:
    kind: type
    places: list[Hashable] = field(default_factory=list)
    """Where its objects are made or come in, by names that do not depend on other shapes."""
    slots: dict[Hashable, Any] = field(default_factory=dict)
    """The form of each attribute, or `None` while nothing is known to be stored there."""
    written: set[Hashable] = field(default_factory=set)
    order: tuple[Hashable, ...] | None = None
    """If compiled code makes such instances: the attributes that each gets, in this order, before any other."""
    is_sealed: bool = False
    """Whether an instance has been seen to get no more than `order` before others could refer to it."""
    absent: set[Hashable] = field(default_factory=set)
    """The attributes that some instance from outside lacks."""
    is_from_outside: bool = False
    is_whole: bool = False
    """Whether the program needs all of an instance's attributes, and their order, as a copy does."""
    keeps_address: bool = False
    """Whether the program takes the hash that an instance has by its address."""
    is_order_seen: bool = False
    """Of the tables of sets: whether the program, or Python, may need each member in the slot that CPython gives it."""
    has_flags: bool = False
    """Whether some trace has taken it that neither does."""
    samples: list[Any] = field(default_factory=list)
    """Some of this call's outside objects."""
    sampled: dict[Hashable, int] = field(default_factory=dict)
    """How many of `samples` each slot has been widened for."""
    widenings: int = 0
    merged_into: Shape | None = None

    @property
    def root(self) -> Shape:
        """The shape that this one has become. Only a root's fields count."""
        shape = self
        while shape.merged_into is not None:
            shape = shape.merged_into
        return shape

    def is_optional(self, name: Hashable) -> bool:
        """Whether only the run can tell if an instance has the attribute."""
        return name in self.absent or (self.order is not None and name not in self.order)


@dataclass(frozen=True)
class Assigned:
    """The attributes that a new instance is known to have been given on this path."""

    shape: Shape
    names: tuple[Hashable, ...]


assigned = functools.lru_cache(maxsize=4096)(Assigned)
"""Paths that have assigned the same attributes get one object, and so merge without a tag."""


def common_prefix(a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, ...]:
    return a[: next((k for k, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))]
