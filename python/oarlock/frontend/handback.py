"""The templates that hand a call's changes back to the outside variables and objects that they were made to."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from oarlock.frontend import values as v
from oarlock.frontend.templates import Encoder

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer


def with_changes(t: Tracer, encode: Encoder, result: Any) -> Any:
    """The template that makes every change, and then gives `result`."""
    changed = [box for box in t.state if box.source is not None]
    updates = [_update(t, encode, box) for box in changed]
    t.inputs.note_identities(changed)
    return ["after", result, *updates] if updates else result


def _update(t: Tracer, encode: Encoder, box: v.Box) -> Any:
    assert box.source is not None
    inputs, value = t.inputs, t.state[box]
    if box in inputs.classes:
        return ["set_attribute", encode(inputs.classes[box]), box.name, encode(value)]
    target = inputs.live_object(box.source)
    if not isinstance(box, v.Object):
        action, key = ("set_attribute", "cell_contents") if inputs.is_cell(box) else ("set_entry", box.name)
        return [action, target, key, encode(value)]
    if box.kind is list:
        return ["extend_items" if inputs.is_appended(box) else "set_items", target, encode(value)]
    return _entry_updates(encode, box, target, value)


def _entry_updates(encode: Encoder, box: v.Object, target: Any, contents: Any) -> Any:
    if isinstance(contents, v.Choice):
        options = ((tag, _entry_updates(encode, box, target, x)) for tag, x in contents.options.items())
        return ["choice", encode(contents.tag)[1], *(part for option in options for part in option)]
    before, after = box.initial.as_dict(), contents.as_dict()
    # An entry moves to the end by being removed and set again, as do all that follow it.
    moved = list(after)
    for key in before:
        if moved and moved[0] == key:
            del moved[0]
    removed = [key for key in before if key not in after or key in moved]
    changed = [key for key in after if key in moved or after[key] is not before[key]]
    action = "set_entry" if box.kind is dict else "set_attribute"
    steps = [*((key, v.UNBOUND) for key in removed), *((key, after[key]) for key in changed)]
    return ["tuple", *([action, target, encode(key), encode(value)] for key, value in steps)]
