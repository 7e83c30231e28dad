"""Which objects on the heap the interpreter can format by itself."""

from __future__ import annotations

import enum
from typing import Any

from oarlock.frontend.heap import samples
from oarlock.frontend.model import values as v
from oarlock.frontend.model.admission import FORMATTING
from oarlock.frontend.model.forms import OneOf, Parts, Reference, Same
from oarlock.frontend.model.shapes import Shape
from oarlock.frontend.objects import classes
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.tracer import Tracer


def shows_only_its_address(kind: type) -> bool:
    return not is_stand_in(kind) and all(getattr(kind, name) is getattr(object, name) for name in FORMATTING)


def needs_compiled_text(t: Tracer, box: v.Object) -> bool:
    """Whether it leads to a method of the user's, or to a record that may lack some of what its text shows."""
    found: list[Any] = [box.shape.root]
    for part in found:
        match part:
            case Shape(kind=kind) if (
                kind is list or is_stand_in(kind) or (kind is dict and not part.is_from_outside)
            ):
                samples.catch_up_from(t, [part])
                found += t.hints.heap.note_used(part).slots.values()
            case Shape(kind=kind):
                if classes.defines(t, kind, *FORMATTING) or not shows_only_its_address(kind):
                    return True
            case Reference(shape=shape) if not any(x is shape.root for x in found):
                found.append(shape.root)
            case OneOf(options=inner):
                found += inner
            case Parts(model=model, parts=inner):
                found += [model, *inner]
            case Same(value=value):
                found.append(value)
            case enum.Enum() | tuple() if classes.defines(t, type(part), *FORMATTING):
                return True
    return False
