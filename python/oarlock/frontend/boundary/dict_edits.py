"""Outside dicts and sets that stay where they are, so that a call pays only for the entries it touches.

The entry of a call looks up the keys that the program uses, which it must be able to work out. What the program
sets and removes is kept in `Edits`, in order, and that is all that is written back.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from oarlock.frontend.boundary import entry_values, outside_lists
from oarlock.frontend.boundary.encoding import Encoder
from oarlock.frontend.boundary.entry_values import EntryValue
from oarlock.frontend.control import flow
from oarlock.frontend.limits import MAX_KEY_ORDERS, SMALL_LIST
from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import LeaveInPlace
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime import containers, storage
from oarlock.runtime.signatures import ALL_ITEMS, Source

Edit = tuple[EntryValue, Any]
"""A key and its new value, which is `UNBOUND` if it was removed."""

_MAX_EDITS = 32
"""Each new key is compared with those before it, by a guard unless both are constants."""


def prefer_in_place(t: Tracer, box: v.Object, key: Any, is_store: bool = False) -> None:
    """For a key that is not constant. One program serves all the keys of a small table, so that is taken in."""
    hints = frozenset(x for x in box.hints if isinstance(x, LeaveInPlace))
    if not hints or v.is_constant(key) or entry_values.of(t, key) is None:
        return
    held = box.initial
    is_table = len(held.key) <= SMALL_LIST or all(
        isinstance(x, v.Unread) and admission.is_compiled_in(x.target) for x in held.parts
    )
    has_text = any(isinstance(x, v.Opaque) for x in v.contained(key))
    if is_store or has_text or not is_table or t.hints.has_varied((*hints, "keys"), hash(held.key)):
        outside_lists.leave_in_place(t, hints, is_needed=is_store or has_text)


def _key(t: Tracer, box: v.Object, key: Any) -> EntryValue:
    if (found := entry_values.of(t, key)) is None:
        outside_lists.read_whole(t, box)
    if found.source.operand is not None:
        t.outside.require(found.source)
    t.outside.note_key(found.source, found.now)
    return found


def _are_same(t: Tracer, a: EntryValue, b: EntryValue) -> bool:
    if a.source == b.source:
        return True
    same = a.combined(containers.is_same_key, b)
    return same.now if a.source.step == b.source.step == "root" else same.guarded(t)


def _with_edits(t: Tracer, box: v.Object, use: Callable[[list[Edit]], Any]) -> Any:
    """Trace `use` for each sequence of edits that may have been made."""
    assert box.edits is not None
    if isinstance(held := t.read(box.edits), v.Choice):
        if len(held.options) > MAX_KEY_ORDERS:
            outside_lists.read_whole(t, box)
        return flow.split_contents(t, box.edits, lambda: _with_edits(t, box, use))
    keys = (EntryValue(source, t.outside.keys[source]) for source, _ in held.key)
    return use([*zip(keys, held.parts, strict=True)])


def _was_there(t: Tracer, box: v.Object, key: EntryValue) -> Any:
    test = entry_values.container(t, box).combined(operator.contains, key)
    return test.now if t.outside.is_guarded(test.source) else t.inputs.measured(*test)


def _latest(t: Tracer, edits: list[Edit], key: EntryValue) -> Edit | None:
    return next((edit for edit in reversed(edits) if _are_same(t, edit[0], key)), None)


def look_up(t: Tracer, box: v.Object, key: Any, found: Any, missing: flow.Body, needs_value: bool) -> Any:
    """`found(get)`, where `get()` gives the value, or `missing()`."""
    wanted, entries = _key(t, box, key), entry_values.container(t, box)

    def among(edits: list[Edit]) -> Any:
        if (edit := _latest(t, edits, wanted)) is not None:
            return missing() if edit[1] is v.UNBOUND else found(lambda: flow.narrowed(t, edit[1]))
        if not needs_value or isinstance(entries.now, set):
            return flow.branch(t, _was_there(t, box, wanted), lambda: found(lambda: None), missing)
        if not entries.combined(operator.contains, wanted).guarded(t):
            t.outside.note_fetched(entries.source, wanted.source, None)
            return missing()
        return found(lambda: entry_values.fetch(t, entries, dict.get, wanted))

    value = _with_edits(t, box, among)
    outside_lists.note_read(t, box, value)
    return value


def length(t: Tracer, box: v.Object) -> Any:
    def counted(edits: list[Edit]) -> Any:
        count = entry_values.length_of(t, box)
        for key, value in (edit for edit in edits if _latest(t, edits, edit[0]) is edit):
            count = t.call(operator.add, count, int(value is not v.UNBOUND))
            count = t.call(operator.sub, count, _was_there(t, box, key))
        return count

    outside_lists.note_read(t, box)
    return _with_edits(t, box, counted)


def store(t: Tracer, box: v.Object, key: Any, value: Any) -> None:
    """With `UNBOUND` for `value`, the entry is removed."""
    given = _key(t, box, key)
    outside_lists.note_read(t, box)

    def add(edits: list[Edit]) -> None:
        assert box.edits is not None
        if len(edits) >= _MAX_EDITS:
            outside_lists.read_whole(t, box)
        earlier, new = _latest(t, edits, given), (given, value)
        # Each change to a set counts, since a removal leaves a trace that decides where later members go.
        if earlier is None or isinstance(t.outside.target_of(box), set):
            edits = [*edits, new]
        elif value is v.UNBOUND:
            edits = [*(x for x in edits if not _are_same(t, x[0], given)), new]
        elif earlier[1] is v.UNBOUND:
            edits = [*edits, new]
        else:  # The entry keeps its place, and the key that it was given first.
            edits = [(new := (x[0], value)) if x is earlier else x for x in edits]
        t.outside.accesses.note_write(box.edits, new[0].source, value)
        t.assign(box.edits, v.Edits(_outline(edits), tuple(x for _, x in edits)))

    _with_edits(t, box, add)


def _outline(edits: list[Edit]) -> tuple[tuple[Source, bool], ...]:
    return tuple((key.source, value is v.UNBOUND) for key, value in edits)


def template(t: Tracer, box: v.Object, edits: v.Edits | v.Choice, encode: Encoder) -> Any:
    """The update that makes the edits which `box` holds."""
    assert box.source is not None
    if isinstance(edits, v.Choice):
        options = ((tag, template(t, box, option, encode)) for tag, option in edits.options.items())
        return ["choice", encode(edits.tag)[1], *(part for option in options for part in option)]
    rows, fetched = [], t.outside.fetched[box.source]
    for (key, _), value in zip(edits.key, edits.parts, strict=True):
        rows.append(row := ["tuple", entry_values.template(t, key), encode(value)])
        if key in fetched:
            seen = fetched[key]
            row += [
                t.outside.live_object(seen) if seen else ["absent"],
                t.outside.accesses.is_counter(box, key),
            ]
    target = t.outside.written_object(box, box.source, ALL_ITEMS, storage.ENTRIES)
    return ["edit_entries", target, str(box.source), *rows]
