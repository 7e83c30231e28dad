"""Outside lists, tuples and deques that stay where they are, so that a call pays only for the items it touches.

The entry fetches the length and the items that the program reads. What the program changes is kept in `Edits`,
which is all that is written back. Whatever cannot be done so makes the trace begin again with the whole list.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from oarlock.frontend.boundary import entry_values, outside_lists
from oarlock.frontend.boundary.encoding import Encoder
from oarlock.frontend.boundary.entry_values import EntryValue, constant
from oarlock.frontend.control import flow
from oarlock.frontend.limits import MAX_UNROLLED_NUMBERS, SMALL_LIST
from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import LeaveInPlace, ReadItems, RewriteItems
from oarlock.frontend.model.table import primitive
from oarlock.frontend.state.tracer import Tracer
from oarlock.runtime import containers, storage
from oarlock.runtime.signatures import ALL_ITEMS

_PARTS = ("first", "last", "front", "back", "stores")


class _Edited:
    """A list of `size` old items, less the `first` and the `last` few, between `front` and `back`.

    `stores` has the position among the old items, and the new item, for each that was replaced. This is plain Python,
    which is compiled like a user's.
    """

    size: int
    first: int
    last: int
    front: list[Any]
    back: list[Any]
    stores: list[tuple[int, Any]]

    def kept(self) -> int:
        return self.size - self.first - self.last

    def length(self) -> int:
        return len(self.front) + self.kept() + len(self.back)

    def visit(self, index: int, on_new: Any, on_old: Any) -> Any:
        """Call `on_new` with a list and a position, or `on_old` with what to add to `index` to find an old item."""
        if index < 0:
            if self.back and -index <= len(self.back):
                return on_new(self.back, index)
            if self.front and -index > len(self.back) + self.kept():
                return on_new(self.front, index + len(self.back) + self.kept())
            return on_old(len(self.back) - self.last)
        if self.front and index < len(self.front):
            return on_new(self.front, index)
        if self.back and index >= len(self.front) + self.kept():
            return on_new(self.back, index - len(self.front) - self.kept())
        return on_old(self.first - len(self.front))

    def item(self, box: Any, index: int) -> Any:
        def old(shift: int) -> Any:
            for place, stored in reversed(self.stores):
                if _is_same_place(place, index + shift, self.size):
                    return stored
            return _old_item(box, index, shift)

        return self.visit(index, operator.getitem, old)

    def store(self, index: int, item: Any) -> None:
        self.visit(
            index,
            lambda items, position: operator.setitem(items, position, item),
            lambda shift: self.stores.append((index + shift, item)),
        )

    def add_first(self, item: Any) -> None:
        self.front.insert(0, item)

    def add_last(self, item: Any) -> None:
        self.back.append(item)

    def remove_first(self, is_ample: bool) -> None:
        if self.front:
            del self.front[0]
        elif is_ample or not self.back or self.kept() > 0:
            self.first += 1
        else:
            del self.back[0]

    def remove_last(self, is_ample: bool) -> None:
        if self.back:
            del self.back[-1]
        elif is_ample or not self.front or self.kept() > 0:
            self.last += 1
        else:
            del self.front[-1]

    def clear(self) -> None:
        self.first = self.size - self.last
        self.front.clear()
        self.back.clear()

    def around(self, old: list[Any]) -> list[Any]:
        """The list, if its old items were only those in `old`."""
        return [*self.front, *old[self.first : len(old) - self.last], *self.back]


def _is_same_place(a: int, b: int, size: int) -> bool:
    return a == b if (a < 0) == (b < 0) else abs(a - b) == size


def _edited(t: Tracer, box: v.Object) -> v.Object:
    assert box.edits is not None
    held = zip(_PARTS, t.read(box.edits).parts, strict=True)
    parts = {name: t.new_object(list, x) if isinstance(x, v.Compound) else x for name, x in held}
    return t.new_object(_Edited, v.Entries.of(parts | {"size": entry_values.length_of(t, box)}))


def _call(t: Tracer, method: Callable[..., Any], *args: Any) -> Any:
    """The methods of `_Edited` get only indices that are in range, so their checks need no way to a handler."""
    with t.calls.never_raising(IndexError, OverflowError):
        return t.call(method, *args)


def _edit(t: Tracer, box: v.Object, method: Callable[..., None], *args: Any) -> None:
    assert box.edits is not None
    outside_lists.note_read(t, box)
    _call(t, method, edited := _edited(t, box), *args)
    parts = map(t.read(edited).as_dict().get, _PARTS)
    t.assign(box.edits, v.Edits(None, tuple(t.read(x) if isinstance(x, v.Object) else x for x in parts)))
    t.outside.count_edit(box, method, math.inf if t.loops.enclosing else 1)


def _at_most(t: Tracer, box: v.Object, *methods: Callable[..., None]) -> Any:
    """How often these edits may have been made so far."""
    return sum(t.outside.edit_counts[box, method] for method in methods)


def _has_at_least(t: Tracer, box: v.Object, count: int) -> bool:
    """Whether the list had that many items when the call began. If so, that gets a guard."""
    source, target = entry_values.container(t, box)
    length = EntryValue(source.result_of(len), len(target))
    return len(target) >= count and length.combined(operator.ge, constant(count)).guarded(t)


# Reading.


def length(t: Tracer, box: v.Object) -> Any:
    outside_lists.note_read(t, box)
    if box.edits not in t.path.state:
        return entry_values.length_of(t, box)
    return _call(t, _Edited.length, _edited(t, box))


def item(t: Tracer, box: v.Object, index: Any) -> Any:
    """The item at an `int` that is in range."""
    is_edited = box.edits in t.path.state
    found = _call(t, _Edited.item, _edited(t, box), box, index) if is_edited else _fetched(t, box, index, 0)
    outside_lists.note_read(t, box, found)
    return found


def _fetched(t: Tracer, box: v.Object, index: Any, shift: Any) -> Any:
    """The old item at `index + shift`. For a shift that is not constant, each item that it could give is fetched."""
    if (position := entry_values.of(t, index)) is None:
        outside_lists.read_whole(t, box)
    if not isinstance(shift, int):
        low, high = _shifts(t, box, index)
        if high - low > SMALL_LIST:
            outside_lists.read_whole(t, box)
        shifts = v.Choice(shift, {x: x for x in range(low, high + 1)} or {0: 0})
        return flow.split(t, shifts, lambda known: _fetched(t, box, index, known))
    if shift:
        is_known = isinstance(index, int)
        position = constant(index + shift) if is_known else position.combined(int.__add__, constant(shift))
    items = entry_values.container(t, box)
    if not (is_there := items.combined(containers.has_position, position)).now:
        is_there.guarded(t)
        t.throw(IndexError("list index out of range"))
    return entry_values.fetch(t, items, operator.getitem, position)


_old_item = primitive(_fetched)


def _shifts(t: Tracer, box: v.Object, index: Any) -> tuple[Any, Any]:
    """The least and the greatest shift that the edits so far can give."""
    from_end = -_at_most(t, box, _Edited.remove_last), _at_most(t, box, _Edited.add_last)
    from_start = -_at_most(t, box, _Edited.add_first), _at_most(t, box, _Edited.remove_first)
    if not isinstance(index, int):
        return min(from_end[0], from_start[0]), max(from_end[1], from_start[1])
    if index < 0:
        return from_end[0], min(from_end[1], -1 - index)
    return max(from_start[0], -index), from_start[1]


def sliced(t: Tracer, box: v.Object, part: slice) -> v.Object:
    """For a constant slice that stays near one end, only the old items near that end are fetched."""
    reach, removed = _reach(part), _at_most(t, box, _Edited.remove_first, _Edited.remove_last)
    if reach is None or removed == math.inf or _at_most(t, box, _Edited.store):
        outside_lists.read_whole(t, box)
    outside_lists.note_read(t, box)
    old = _near_end(t, box, abs(reach) + removed, from_end=reach < 0)
    if box.edits in t.path.state:
        old = _call(t, _Edited.around, _edited(t, box), old)
    return t.call(operator.getitem, old, part)


def _reach(part: slice) -> int | None:
    """How many items from the start, or if negative from the end, hold all of the slice."""
    if not all(x is None or type(x) is int for x in v.parts_of(part)) or (part.step or 1) < 0:
        return None
    if part.start is not None and part.start < 0:
        return part.start if part.stop is None or part.stop < 0 else None
    return part.stop if part.stop is not None and part.stop >= 0 else None


def _near_end(t: Tracer, box: v.Object, count: int, from_end: bool) -> v.Object:
    items = entry_values.container(t, box)
    window = items.combined(operator.getitem, constant(slice(-count, None) if from_end else slice(count)))
    if count > SMALL_LIST or len(window.now) < count:
        if (packed := outside_lists.packed(t, *window, box.hints)) is not None:
            return t.new_object(list, packed)
        if count > 2 * MAX_UNROLLED_NUMBERS:
            outside_lists.read_whole(t, box)
    if not _has_at_least(t, box, count):
        t.outside.guard("has_length", items.source, count := len(items.now))
    return t.new_list([_fetched(t, box, k, 0) for k in (range(-count, 0) if from_end else range(count))])


def prefer_in_place(t: Tracer, box: v.Object, index: Any, is_store: bool = False) -> None:
    """A long list of fixed length is better left in place too, if a call only stores an item or picks one."""
    hints = frozenset(x for x in box.hints if isinstance(x, LeaveInPlace))
    if not hints or t.loops.enclosing or len(items := t.outside.target_of(box)) <= SMALL_LIST:
        return
    is_pick = not v.is_constant(index) and not admission.is_compiled_in(items[0])
    if (is_store or is_pick) and entry_values.of(t, index):
        outside_lists.leave_in_place(t, hints)


# Changing. A list that has been taken in whole keeps its edits too, as long as it can, to write back only those.


def store(t: Tracer, box: v.Object, index: Any, value: Any) -> None:
    if t.loops.enclosing:  # Each later read would have to search all the stores.
        rewrite(t, box)
    _require_loggable(t, box, value)
    _edit(t, box, _Edited.store, index, value)


def insert(t: Tracer, box: v.Object, index: Any, value: Any) -> None:
    """With `None` for `index`, it is appended."""
    if not (index is None or v.identical(index, 0)):
        rewrite(t, box)
    _require_loggable(t, box, value)
    _edit(t, box, _Edited.add_last if index is None else _Edited.add_first, value)


def delete(t: Tracer, box: v.Object, index: Any) -> None:
    assert box.edits is not None
    if not (v.identical(index, 0) or v.identical(index, -1)):
        rewrite(t, box)
    _, _, front, back, _ = t.read(box.edits).parts
    needed = _at_most(t, box, _Edited.remove_first, _Edited.remove_last) + 1
    # A guard that the old items do not run out saves a branch, and keeps the new ones in a list of known length.
    is_ample = (
        bool((front if index else back).parts) and not t.loops.enclosing and _has_at_least(t, box, needed)
    )
    _edit(t, box, _Edited.remove_last if index else _Edited.remove_first, is_ample)


def clear(t: Tracer, box: v.Object) -> None:
    _edit(t, box, _Edited.clear)
    t.outside.count_edit(box, _Edited.remove_first, math.inf)


def _require_loggable(t: Tracer, box: v.Object, value: Any) -> None:
    """An object that is both in the list and in its edits would be two copies."""
    is_plain = not any(isinstance(x, v.Object) and x.source is None for x in v.contained(value))
    if not (is_plain or outside_lists.is_in_place(box)):
        rewrite(t, box)


def rewrite(t: Tracer, box: v.Object) -> None:
    """Trace again with the whole list, and write all of it back."""
    assert box.source is not None
    t.hints.apply(RewriteItems(box.source))


def template(t: Tracer, box: v.Object, edits: v.Edits, encode: Encoder) -> Any:
    """The update that makes the edits which `box` holds."""
    assert box.source is not None
    source, (first, last, front, back, stores) = box.source, edits.parts
    target, found = t.outside.written_object(box, source, ALL_ITEMS, storage.ENTRIES), t.outside.live_object
    if v.identical((first, last, front.parts, stores.parts), (0, 0, (), ())):
        return ["extend_items", target, encode(back)]
    if t.hints.wants(ReadItems(source)):
        seen = found(source.result_of(list))
    else:
        fetched = t.outside.fetched[source].items()
        seen = ["tuple", *(entry_values.template(t, x) for pair in fetched for x in pair if x)]
    return ["edit_items", target, str(source), found(source.result_of(len)), seen, *map(encode, edits.parts)]
