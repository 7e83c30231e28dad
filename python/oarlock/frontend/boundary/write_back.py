"""The templates that write a call's changes back to the outside variables and objects that they were made to."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from oarlock.frontend.boundary import dict_edits, list_edits
from oarlock.frontend.boundary.encoding import Encoder
from oarlock.frontend.model import values as v
from oarlock.frontend.state.accesses import WHOLE
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime import storage
from oarlock.runtime.signatures import ALL_ITEMS, Change, Source

Update = Callable[[Encoder], Any]


def with_changes(t: Tracer, encode: Encoder, result: Any) -> Any:
    """The template that makes every change, and then gives `result`."""
    steps = [update(encode) for update in updates(t)]
    return ["after", result, *steps] if steps else result


def changes_of(t: Tracer) -> dict[tuple[int, Any], Change]:
    """What the runtime must know of each location that is written. Only the whole trace can tell."""
    outside, accesses, changes = t.outside, t.outside.accesses, {}
    outside.note_identities(dict.fromkeys(box for box, _ in outside.written.values()))
    for (number, key), (box, kept_in) in outside.written.items():
        assert box.source is not None
        if isinstance(box.initial, v.Edits):
            changes[number, key] = Change(key, box.source, is_edited=True)
        elif isinstance(box, v.Object) and box.kind is list:
            changes[number, key] = Change(key, box.source, is_read=not outside.is_appended(box))
        else:
            own = key if isinstance(box, v.Object) else WHOLE
            is_guarded = accesses.is_read(box, WHOLE) or (box, own) in accesses.absent
            is_new = is_guarded and not isinstance(outside.first_held(box, own), v.Unread)
            traits = accesses.is_read(box, own), accesses.is_counter(box, own), is_new
            changes[number, key] = Change(key, outside.source_of(box, own), kept_in, *traits)
    return changes


def updates(t: Tracer) -> Iterator[Update]:
    # Edits come last, since they raise at once if another thread is in their way.
    changed = [(box, value) for box, value in t.path.state.items() if box.source is not None]
    for box, value in sorted(changed, key=lambda pair: isinstance(pair[0].initial, v.Edits)):
        if isinstance(box, v.Object) and isinstance(box.initial, v.Edits):
            yield functools.partial((dict_edits if box.kind is dict else list_edits).template, t, box, value)
        elif not isinstance(box, v.Object):
            yield functools.partial(_set_variable, t, box, value)
        elif box.kind is list:
            yield functools.partial(_set_items, t, box, value)
        elif isinstance(value, v.Choice):
            yield functools.partial(_set_entries, t, box, value)
        else:
            yield from (functools.partial(_set_entry, t, box, *step) for step in _steps(box, value))


def new_values(t: Tracer) -> Iterator[Any]:
    """All that `updates` would encode."""
    for box, value in t.path.state.items():
        if box.source is None:
            continue
        if not isinstance(box, v.Object) or box.kind is list or isinstance(box.initial, v.Edits):
            yield value
        elif isinstance(value, v.Choice):
            yield value.tag, *(new for entries in value.options.values() for _, new in _steps(box, entries))
        else:
            yield from (new for _, new in _steps(box, value))


def _set_variable(t: Tracer, box: v.Box, value: Any, encode: Encoder) -> Any:
    assert box.source is not None
    kept_in: storage.Entries
    if box in t.outside.classes:
        source, key, kept_in = Source.root(t.outside.classes[box]), box.name, storage.CLASS_DICT
    elif t.outside.is_cell(box):
        source, key, kept_in = box.source, "cell_contents", storage.CELL
    else:
        return [
            "set_entry",
            t.outside.written_object(box, box.source, box.name, storage.ENTRIES),
            box.name,
            encode(value),
        ]
    return ["set_attribute", t.outside.written_object(box, source, key, kept_in), key, encode(value)]


def _set_items(t: Tracer, box: v.Object, value: Any, encode: Encoder) -> Any:
    assert box.source is not None
    action = "extend_items" if t.outside.is_appended(box) else "set_items"
    return [action, t.outside.written_object(box, box.source, ALL_ITEMS, storage.ENTRIES), encode(value)]


def _set_entry(t: Tracer, box: v.Object, key: Any, value: Any, encode: Encoder) -> Any:
    assert box.source is not None
    target = t.outside.written_object(
        box, box.source, key, storage.ENTRIES if box.kind is dict else storage.of_attribute(box.kind, key)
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
