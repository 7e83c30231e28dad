"""Where the holes of a shape's forms lie in its records or rows."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from oarlock.frontend.model.forms import Form, Hole, OneOf, Parts, Reference
from oarlock.frontend.model.shapes import ITEM, Shape
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect import types
from oarlock_dialect.ops import heap
from oarlock_dialect.schema import Unsupported

WORD = heap.HANDLE_BYTES


@dataclass(frozen=True)
class Place:
    """A form, with the offset of its hole or its tag, and the places of the forms inside it."""

    form: Form | None
    offset: int = 0
    parts: tuple[Place, ...] = ()

    @property
    def is_array(self) -> bool:
        return is_boxed(self.form)

    @property
    def holds_arrays(self) -> bool:
        return self.is_array or any(part.holds_arrays for part in self.parts)

    @property
    def is_stored(self) -> bool:
        return isinstance(self.form, Hole | Reference | OneOf) or any(part.is_stored for part in self.parts)


def is_boxed(form: Form | None) -> bool:
    return isinstance(form, Hole) and isinstance(form.type, types.Array) and form.type.ref


class Layout:
    def __init__(self, shape: Shape) -> None:
        """Handles come first, so the slots are placed once to count those, and then again."""
        self.handles = 0
        for _ in range(2):
            self._next_handle, self.size = 0, self.handles * WORD
            self.places = {key: self._placed(form) for key, form in shape.slots.items()}
            self.handles = self._next_handle // WORD
        optional = [] if shape.kind is list else [key for key in shape.slots if shape.is_optional(key)]
        self.ranks: dict[Hashable, int] = {key: self._number() for key in optional}
        """Where an instance says whether it has an attribute, and when it got it."""
        self.count = self._number() if optional else None
        self.address = self._number() if shape.keeps_address and shape.is_from_outside else None
        """Where an instance has the address of the Python object that it came from, or 0."""
        if shape.kind is list and isinstance(only := shape.slots.get(ITEM), Hole) and not self.handles:
            self.size = heap.field_bytes(only.type)
        if self.handles > heap.MOST_HANDLES or self.size > heap.MOST_BYTES:
            raise Unsupported(f"one object or item has more than {heap.MOST_BYTES} bytes of values in it")

    @property
    def attributes(self) -> dict[str, int]:
        return {"handles": self.handles, "size": self.size}

    def _number(self, size: int = WORD) -> int:
        self.size += (taken := max(size, WORD))
        return self.size - taken

    def _placed(self, form: Form | None) -> Place:
        match form:
            case Hole() if not (is_boxed(form) or form.type == types.HANDLE):
                if not isinstance(form.type, types.Number | types.Array) or form.type.shape:
                    raise Unsupported("this value cannot be kept in data of run-time size")
                return Place(form, self._number(heap.field_bytes(form.type)))
            case Hole() | Reference():
                self._next_handle += WORD
                return Place(form, self._next_handle - WORD)
            case Parts():
                return Place(form, parts=tuple(map(self._placed, form.parts)))
            case OneOf():
                return self._overlaid(form)
        return Place(form)

    def _overlaid(self, form: OneOf) -> Place:
        """The options share their words, as only one is there at a time."""
        tag, start, options, ends = self._number(), (self._next_handle, self.size), [], []
        for option in form.options:
            self._next_handle, self.size = start
            options.append(self._placed(option))
            ends.append((self._next_handle, self.size))
        self._next_handle, self.size = map(max, zip(*ends, strict=True))
        return Place(form, tag, tuple(options))


def layout_of(t: Tracer, shape: Shape) -> Layout:
    layouts, shape = t.hints.heap.layouts, shape.root
    if layouts.get(shape) is None:
        layouts[shape] = Layout(shape)
    return layouts[shape]
