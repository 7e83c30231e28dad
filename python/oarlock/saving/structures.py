"""Describes dataclasses, and the data of any size that a function captures and only reads."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable
from typing import Any

from oarlock.runtime.hashing import has_portable_hash, layout_of_set
from oarlock.runtime.heap_shapes import EXTRAS
from oarlock.runtime.saved_classes import dataclass_identity, options_of, tuple_identity
from oarlock.runtime.signatures import Source
from oarlock.runtime.storage import stored_attributes
from oarlock.runtime.templates import constant_template
from oarlock.saving.grammar import is_attribute_name

Refusal = Callable[[str, str], Exception]
"""It takes the cause and the fix."""
_MAPPINGS = (collections.OrderedDict, collections.Counter, collections.defaultdict)
_DEEPEST = 50


def described_dataclass(kind: type, refusal: Refusal) -> list[Any]:
    fields = dataclasses.fields(kind)
    for field in fields:
        if not is_attribute_name(field.name):
            raise refusal(f"the field `{kind.__name__}.{field.name}` has a special name", "rename it")
        if (
            not field.init
            and field.default is not dataclasses.MISSING
            and field.name not in getattr(kind, "__slots__", ())
        ):
            cause = f"the field `{kind.__name__}.{field.name}` has a default that only its class holds"
            raise refusal(cause, "set it in `__post_init__`, or leave out `init=False`")
    return [
        "dataclass",
        {"name": kind.__name__, "fields": [x.name for x in fields], "options": options_of(kind)},
    ]


class Structure:
    """The template of one captured object. Its `parts` are the sources of the arrays and the classes in it."""

    def __init__(self, name: str, frozen: Callable[[Source, str], list[Any]], refusal: Refusal) -> None:
        self._name, self._frozen, self._refusal = name, frozen, refusal
        self.parts: list[Any] = []
        self._shared_count = 0
        self._templates: dict[int, Any] = {}
        """By `id`, for the objects that have an identity of their own."""

    def template(self, value: Any, depth: int = 0) -> Any:
        if type(value) is not tuple and (constant := constant_template(value)) is not NotImplemented:
            return constant
        if depth > _DEEPEST:
            raise self._refusal(
                f"`{self._name}` contains itself, or is nested too deeply", "take it as an argument"
            )
        if id(value) not in self._templates:
            self._templates[id(value)] = self._first_template(value, depth + 1)
        elif (earlier := self._templates[id(value)])[0] != "object" and earlier[0] != "shared":
            earlier[:] = "shared", self._shared_count, earlier[:]
            self._shared_count += 1
        return self._templates[id(value)]

    def _first_template(self, value: Any, depth: int) -> list[Any]:
        def each(items: Any) -> list[Any]:
            return [self.template(item, depth) for item in items]

        def entries(mapping: Any) -> list[Any]:
            return ["dict", *each(part for entry in mapping.items() for part in entry)]

        kind: Any = type(value)
        if kind in (list, tuple):
            return [kind.__name__, *each(value)]
        if kind is dict:
            return entries(value)
        if kind in (set, frozenset):
            layout = [*layout_of_set(value)] if has_portable_hash((*value,)) else None
            return ["set", kind.__name__, layout, *each(value)]
        if kind in (*_MAPPINGS, collections.deque):
            extra = getattr(value, EXTRAS[kind.__name__]) if kind.__name__ in EXTRAS else None
            data = entries(value) if kind in _MAPPINGS else ["list", *each(value)]
            return ["collection", kind.__name__, data, self.template(extra, depth)]
        if identity := tuple_identity(kind):
            return ["named", None, {"name": identity[0], "fields": identity[1:]}, *each(value)]
        if dataclass_identity(kind):
            return ["instance", self.template(kind, depth), entries(stored_attributes(value))]
        self.parts.append(self._frozen(Source.root(value), f"{self._name}.{len(self.parts)}"))
        return ["object", len(self.parts) - 1]
