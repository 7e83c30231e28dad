"""The templates that write a call's changes back to the outside variables and objects that they were made to."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from oarlock.frontend import templates
from oarlock.frontend import values as v
from oarlock.frontend.accesses import WHOLE
from oarlock.runtime import storage
from oarlock.runtime.signatures import ALL_ITEMS, Change, Source
from oarlock_dialect.ops import effects

if TYPE_CHECKING:
    from oarlock.frontend.templates import Encoder
    from oarlock.frontend.tracer import Tracer

Update = Callable[["Encoder"], Any]


def with_changes(t: Tracer, encode: Encoder, result: Any) -> Any:
    """The template that makes every change, and then gives `result`."""
    updates = [update(encode) for update in _updates(t)]
    return ["after", result, *updates] if updates else result


def publish(t: Tracer) -> None:
    """Let the interpreter see the changes so far. They stay pending, since the objects in them may change again."""
    for box in t.state:
        if box.source is not None and t.inputs.is_bounded_queue(box):
            t.apply(("read", box.source))  # What was appended is known only in part.
    for update in _updates(t):
        templates.send(t, effects.host, update, written_back=True)
    if t.has_pending_changes():
        templates.send(t, effects.host, lambda encode: ["published"])


def changes_of(t: Tracer) -> dict[tuple[int, Any], Change]:
    """What the runtime must know of each location that is written. Only the whole trace can tell."""
    inputs, accesses, changes = t.inputs, t.inputs.accesses, {}
    inputs.note_identities(dict.fromkeys(box for box, _ in inputs.written.values()))
    for (number, key), (box, kept_in) in inputs.written.items():
        assert box.source is not None
        if isinstance(box, v.Object) and box.kind is list:
            changes[number, key] = Change(key, box.source, is_read=not inputs.is_appended(box))
        else:
            own = key if isinstance(box, v.Object) else WHOLE
            is_guarded = accesses.is_read(box, WHOLE) or (box, own) in accesses.absent
            is_new = is_guarded and not isinstance(inputs.first_held(box, own), v.Unread)
            traits = accesses.is_read(box, own), accesses.is_counter(box, own), is_new
            changes[number, key] = Change(key, inputs.source_of(box, own), kept_in, *traits)
    return changes


def _updates(t: Tracer) -> Iterator[Update]:
    for box, value in list(t.state.items()):
        if box.source is None:
            continue
        if not isinstance(box, v.Object):
            yield functools.partial(_set_variable, t, box, value)
        elif box.kind is list:
            yield functools.partial(_set_items, t, box, value)
        elif isinstance(value, v.Choice):
            yield functools.partial(_set_entries, t, box, value)
        else:
            yield from (functools.partial(_set_entry, t, box, *step) for step in _steps(box, value))


def _target(
    t: Tracer, box: v.Box, source: Source, key: Any, kept_in: storage.Entries = storage.ENTRIES
) -> Any:
    target = t.inputs.live_object(source)
    t.inputs.written[target[1], key] = box, kept_in
    return target


def _set_variable(t: Tracer, box: v.Box, value: Any, encode: Encoder) -> Any:
    assert box.source is not None
    kept_in: storage.Entries
    if box in t.inputs.classes:
        source, key, kept_in = Source.root(t.inputs.classes[box]), box.name, storage.CLASS_DICT
    elif t.inputs.is_cell(box):
        source, key, kept_in = box.source, "cell_contents", storage.CELL
    else:
        return ["set_entry", _target(t, box, box.source, box.name), box.name, encode(value)]
    return ["set_attribute", _target(t, box, source, key, kept_in), key, encode(value)]


def _set_items(t: Tracer, box: v.Object, value: Any, encode: Encoder) -> Any:
    assert box.source is not None
    action = "extend_items" if t.inputs.is_appended(box) else "set_items"
    return [action, _target(t, box, box.source, ALL_ITEMS), encode(value)]


def _set_entry(t: Tracer, box: v.Object, key: Any, value: Any, encode: Encoder) -> Any:
    assert box.source is not None
    target = _target(
        t, box, box.source, key, storage.ENTRIES if box.kind is dict else storage.of_attribute(box.kind, key)
    )
    return ["set_entry" if box.kind is dict else "set_attribute", target, encode(key), encode(value)]


def _set_entries(t: Tracer, box: v.Object, contents: v.Choice, encode: Encoder) -> Any:
    """For an object whose keys depend on the path that was taken."""
    options = (
        (tag, ["tuple", *(_set_entry(t, box, *step, encode) for step in _steps(box, entries))])
        for tag, entries in contents.options.items()
    )
    return ["choice", encode(contents.tag)[1], *(part for option in options for part in option)]


def _steps(box: v.Object, contents: v.Entries) -> list[tuple[Any, Any]]:
    """The keys to set, in order, with `UNBOUND` for the value of one that is removed."""
    before, after = box.initial.as_dict(), contents.as_dict()
    # An entry moves to the end by being removed and set again, as do all that follow it.
    moved = list(after)
    for key in before:
        if moved and v.identical(moved[0], key):
            del moved[0]
    removed = [key for key in before if key not in after or key in moved]
    changed = [key for key in after if key in moved or after[key] is not before[key]]
    return [*((key, v.UNBOUND) for key in removed), *((key, after[key]) for key in changed)]
