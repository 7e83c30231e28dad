"""Run-time lists, which keep each hole of their items' form in a column, and the copies of objects in them."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NoReturn

from oarlock.frontend.control import flattening, merging
from oarlock.frontend.model import forms
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import Hint, ShareEntry
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import effects
from oarlock_dialect.schema import Op, Unsupported
from oarlock_dialect.types import HANDLE


def cell_hint(box: v.Object, key: Any) -> Hint | None:
    """What makes the entry a `Cell`, in all such objects that compiled code makes."""
    return ShareEntry(box.kind, key) if box.source is None and (box.kind is not dict or box.site) else None


def share_changes(t: Tracer, box: v.Object, before: Any, after: Any) -> NoReturn:
    """An object with copies has changed. Trace again in such a way that the copies change with it, or refuse."""
    if box.name and box.source is None:
        t.hints.restart_with(box.hints)
        raise Unsupported(
            f"`{box.name}` is a set from outside, which compiled code can change only by members that are arguments or"
            " constants, and only if it reads no others",
            f"work on `set({box.name})` and return that, for the caller to make the same changes to its set",
        )
    if isinstance(before, v.Items):
        merging.grow_from_start(t, before, after)
    elif isinstance(before, v.Entries) and isinstance(after, v.Entries):
        changed = [key for key, old in before.as_dict().items() if after.as_dict().get(key, old) is not old]
        t.hints.restart_with(frozenset(filter(None, (cell_hint(box, key) for key in changed))))
    t.hints.restart_with(t.loops.hints | box.hints)
    t.hints.turn_heap_on()
    raise Unsupported(
        f"the keys or attributes of this {v.public_type(box).__name__} cannot change, because a list of "
        "unknown length holds it, or a loop gives it two names",
        "if nothing tests which it has, give it all of them when it is made",
    )


def write_item(t: Tracer, op: Op, items: v.Growing, position: Any, value: Any) -> None:
    """Insert or set an item. If the list's form cannot hold it, tracing starts again."""
    merger, (site, item) = merging.item_merger(t), items.key
    wider = merger.unite(item, merger.describe(value))
    if not forms.is_same_form(wider, item):
        merging.widen_items(t, site, wider)
    row = flattening.Flattener(merger).flatten(value, item) or [t.ssa(False)]
    for column, entry in zip(items.parts, row, strict=True):
        t.emit(op, column.value, t.ssa(position), entry)


def grown(t: Tracer, items: v.Items, key: tuple[Hashable, forms.Form] | None = None) -> v.Growing:
    """A run-time list with the same items. Unless `key` gives their form, there must be some."""
    if key is None:
        merger = merging.Merger(t, v.tick())
        key = merger.growing(forms.Parts(items, tuple(map(forms.Same, items.parts)))).model.key
    if HANDLE in forms.hole_types(key[1]):
        raise Unsupported("this sequence cannot hold data of run-time size", "make a list of it first")
    made = [v.Runtime(t.emit(effects.list_new, item=column.item)) for column in forms.column_types(key[1])]
    growing = v.Growing(key, tuple(made))
    for position, value in enumerate(items.parts):
        write_item(t, effects.list_insert, growing, position, value)
    return growing


def item_at(t: Tracer, items: v.Growing, position: Any) -> Any:
    """The item at a position that the list is known to have."""
    row = (t.emit(effects.list_get, column.value, t.ssa(position)) for column in items.parts)
    merger = merging.Merger(t, merging.ALWAYS, copies=True, hints=v.hints_of(items))
    return flattening.Flattener(merger).fill(items.key[1], row)
