"""Forms: values with holes, for the parts that differ between paths. Each hole becomes a result of an `scf` op.

Values of different types have a tag and a payload.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import Hints
from oarlock.frontend.model.shapes import Shape
from oarlock.runtime.signatures import Source
from oarlock_dialect import types


@dataclass(frozen=True, eq=False)
class Same:
    """No hole: a constant, or a value from before the block."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and v.identical(self.value, other.value)

    __hash__ = None  # type: ignore[assignment]


@dataclass(frozen=True)
class Hole:
    kind: type[v.Runtime]
    type: Any
    tensor_info: v.TensorInfo = field(default_factory=v.TensorInfo)
    hints: Hints = field(default=frozenset(), compare=False)


@dataclass(frozen=True)
class Parts:
    model: Any = field(compare=False)
    parts: tuple[Any, ...]


@dataclass(frozen=True)
class OneOf:
    options: tuple[Any, ...]
    hints: Hints = field(default=frozenset(), compare=False)
    hosts: dict[int, int] = field(default_factory=dict)
    """For a Python number among the options, the NumPy scalar of its dtype, whose hole it shares.

    After `total = 0.0`, both kinds then take the same instructions, and arithmetic does not wait for the tag.
    """

    @property
    def with_holes(self) -> dict[int, Any]:
        return {place: option for place, option in enumerate(self.options) if place not in self.hosts}


@dataclass(frozen=True)
class Fresh:
    """An object that the block made. Filling the form makes another with the same contents."""

    kind: type
    contents: Any
    site: Hashable = field(default=None, compare=False)
    has_serial: bool = False


@dataclass(frozen=True)
class Outside:
    """An outside object in a run-time list. Unlike its box, the way to it lasts from one trace to the next."""

    source: Source
    origin: v.Unread = field(compare=False)


@dataclass(frozen=True, eq=False)
class Reference:
    """An object on the heap. Its handle is the hole."""

    shape: Shape

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and self.shape.root is other.shape.root

    __hash__ = None  # type: ignore[assignment]


Form = Same | Hole | Parts | OneOf | Fresh | Outside | Reference


def hole_types(form: Form) -> list[Any]:
    match form:
        case Hole():
            return [form.type]
        case Reference():
            return [types.HANDLE]
        case Parts():
            return [type_ for part in form.parts for type_ in hole_types(part)]
        case OneOf():
            return [
                types.PY_INT,
                *(type_ for option in form.with_holes.values() for type_ in hole_types(option)),
            ]
        case Fresh():
            return [types.PY_INT] * form.has_serial + hole_types(form.contents)
    return []


def form_key(form: Form | None) -> Any:
    """For the forms of slots on the heap: equal only if the same holes mean the same values."""
    match form:
        case Same():
            return v.Exactly(form.value) if v.is_constant(form.value) else id(form.value)
        case Reference():
            return form.shape.root
        case Parts():
            return type(form.model), getattr(form.model, "key", None), *map(form_key, form.parts)
        case OneOf():
            return OneOf, *map(form_key, form.options)
    return form


def depth_of(form: Form) -> int:
    """How many containers lie one inside another."""
    match form:
        case Parts(model=v.Growing(key=(_, item))):
            return 1 + depth_of(item)
        case Parts(parts=inner) | OneOf(options=inner):
            return isinstance(form, Parts) + max(map(depth_of, inner), default=0)
        case Fresh():
            return depth_of(form.contents)
    return 0


def holds_objects(form: Form) -> bool:
    inner = form.parts if isinstance(form, Parts) else form.options if isinstance(form, OneOf) else ()
    return isinstance(form, Fresh) or any(map(holds_objects, inner))


def shapes_in(form: Form | None) -> list[Shape]:
    match form:
        case Reference():
            return [form.shape]
        case Parts(parts=inner) | OneOf(options=inner):
            return [shape for part in inner for shape in shapes_in(part)]
    return []


def list_site(items: v.Compound) -> Hashable:
    return items.key[0] if isinstance(items, v.Growing) else items.key


def column_types(item: Form) -> list[types.List]:
    """One column for each hole. Items without holes still need one, to count them."""
    return [types.List(hole) for hole in hole_types(item) or [types.PY_BOOL]]


def is_same_form(a: Form, b: Form) -> bool:
    """Equal forms may still differ in the items of the run-time lists inside them."""
    return a == b and all(map(is_same_form, _inner_items(a), _inner_items(b)))


def _inner_items(form: Form) -> list[Form]:
    match form:
        case Parts(model=v.Growing(key=(_, item))):
            return [item]
        case Parts(parts=inner) | OneOf(options=inner):
            return [item for part in inner for item in _inner_items(part)]
        case Fresh():
            return _inner_items(form.contents)
    return []
