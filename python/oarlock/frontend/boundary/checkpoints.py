"""Keeps the runtime able to write a call's changes back wherever the call fails.

Otherwise an error must travel as a value, past the changes, to the end of the program: each check is probed, and
each loop gets exits that the loop passes cannot remove. A checkpoint costs a store for each number in it.
"""

from __future__ import annotations

import json

from oarlock.frontend.boundary import write_back
from oarlock.frontend.boundary.encoding import Encoder
from oarlock.frontend.model import values as v
from oarlock.frontend.provenance import is_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.builder import definition
from oarlock_dialect.ops import effects, views
from oarlock_dialect.regions import producer
from oarlock_dialect.schema import ROW_LENGTH
from oarlock_transforms.analysis.aliasing import is_reference

MAX_PARTS = ROW_LENGTH
"""Each checkpoint has all the changes, so many changes would make a program of quadratic size."""


def is_possible(t: Tracer) -> bool:
    """Whether the changes on this path fit a checkpoint."""
    if not t.outside.has_pending_changes():
        return True
    if not is_allowed(t):
        return False
    parts = v.contained(tuple(write_back.new_values(t)))
    return len(parts) <= MAX_PARTS and all(map(_is_plain, parts))


def is_allowed(t: Tracer) -> bool:
    """A program that compiled code may load and call has none, since that follows its errors. A waiting loop
    publishes instead."""
    if t.waits.following.loops:
        return False
    return not t.checkpoints.may_be_saved or any(_prevents_saving(x) for x in t.path.state if x.source)


def _prevents_saving(box: v.Box) -> bool:
    """Such a program changes only the lists and dicts that it is given."""
    assert box.source is not None
    is_container = isinstance(box, v.Object) and (box.kind in (list, dict) or is_stand_in(box.kind))
    return not is_container or any(source.step in ("root", "attribute") for source in box.source.path)


def _is_plain(part: object) -> bool:
    """A new list, dict or instance may change with no assignment to outside state. And a view may have the
    memory of a whole array, from which only the program's results are told apart."""
    match part:
        case v.Box():
            return part.source is not None or part.is_on_heap
        case v.Compound():
            return isinstance(part, v.Items | v.Growing | v.Edits | v.Wide | v.String)
        case v.Array() if part.type.ref:
            op = (maker := producer(part.value)) and definition(maker)
            return op is views.relax or not (op is effects.list_get or isinstance(op, views.View))
        case v.Runtime():
            return not is_reference(part.value)
    return True


def emit(t: Tracer) -> None:
    if t.outside.has_pending_changes():
        encode = Encoder(t)
        template = ["after", None, *(update(encode) for update in write_back.updates(t))]
        encode.require_identities()
        t.emit(effects.checkpoint, *encode.leaves, changes=json.dumps(template))


def before_publication(t: Tracer) -> None:
    """An older checkpoint must not undo what is published."""
    if is_possible(t):
        t.update_checkpoint()
    elif is_allowed(t):
        t.emit(effects.checkpoint, changes=json.dumps(None))
