"""The core of lists, tuples and strings. `library.builtin.containers` builds the rest on it."""

from __future__ import annotations

import collections
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.frontend.boundary import list_edits, outside_lists
from oarlock.frontend.control import columns, flow, lookup_tables, merging, tabulation
from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.heap import lists, placement
from oarlock.frontend.limits import FEW_OBJECTS, MAX_UNROLLED_NUMBERS, SMALL_LIST
from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import FixInput, OpenTuple
from oarlock.frontend.model.table import intrinsic
from oarlock.frontend.objects import classes, instances, iteration
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import effects

_NO_SUCH_ITEM = "list assignment index out of range"


def slice_positions(length: int, start: Any, stop: Any, step: Any) -> range:
    """`range(length)[start:stop:step]`."""
    step = 1 if step is None else operator.index(step)
    if step == 0:
        raise ValueError("slice step cannot be zero")
    low, high = (0, length) if step > 0 else (-1, length - 1)
    start = (
        (low if step > 0 else high) if start is None else _clamped(operator.index(start), length, low, high)
    )
    stop = (high if step > 0 else low) if stop is None else _clamped(operator.index(stop), length, low, high)
    return range(start, stop, step)


def _clamped(bound: int, length: int, low: int, high: int) -> int:
    if bound < 0:
        return bound + length if bound + length > low else low
    return bound if bound < high else high


def _span(length: int, start: Any, stop: Any) -> tuple[int, int]:
    """The first position and the number of items of a slice without a step."""
    first = 0 if start is None else _clamped(operator.index(start), length, 0, length)
    end = length if stop is None else _clamped(operator.index(stop), length, 0, length)
    return first, end - first if end > first else 0


def _sliced(items: Any, start: Any, stop: Any, step: Any) -> list[Any]:
    if step is None and is_on_heap(items):
        insert_from(made := run_time_list(), 0, items, *_span(len(items), start, stop))
        return made
    return [items[position] for position in slice_positions(len(items), start, stop, step)]


def _set_slice(items: Any, start: Any, stop: Any, step: Any, values: Any) -> None:
    values, positions = list(values), slice_positions(len(items), start, stop, step)
    if positions.step != 1:
        if len(values) != len(positions):
            raise ValueError(
                f"attempt to assign sequence of size {len(values)} to extended slice of size {len(positions)}"
            )
        for position, value in zip(positions, values):  # noqa: B905
            items[position] = value
    elif is_on_heap(items) or (stop is not None and _moves_for_slices(items)):
        _replace_span(items, positions.start, len(positions), values)
    else:
        del items[start:stop]
        for position, value in enumerate(values, positions.start):
            items.insert(position, value)


def _replace_span(items: list[Any], first: int, count: int, values: list[Any]) -> None:
    """The later items move only if the length changes."""
    if len(values) == count:
        for position, value in enumerate(values, first):
            set_at(items, position, value)
    else:
        remove_span(items, first, count)
        insert_from(items, first, _on_heap(values), 0, len(values))


def _on_heap(items: list[Any]) -> list[Any]:
    if is_on_heap(items):
        return items
    (made := run_time_list()).extend(items)
    return made


def reverse_span(items: list[Any], start: int, end: int) -> None:
    for offset in range((end - start) >> 1):
        low, high = item_at(items, start + offset), item_at(items, end - 1 - offset)
        set_at(items, start + offset, high)
        set_at(items, end - 1 - offset, low)


def _delete_slice(items: Any, start: Any, stop: Any, step: Any) -> None:
    is_at_an_end = step is None and stop is None
    if not (is_on_heap(items) or (not is_at_an_end and _moves_for_slices(items))):
        positions = slice_positions(len(items), start, stop, step)
        for count in range(len(positions)):
            del items[positions[len(positions) - 1 - count if positions.step > 0 else count]]
    elif step is None:
        remove_span(items, *_span(len(items), start, stop))
    else:
        positions = slice_positions(len(items), start, stop, step)
        items[:] = [item for position, item in enumerate(items) if position not in positions]


@table.primitive
def is_on_heap(t: Tracer, value: Any) -> bool:
    return v.is_on_heap(value)


@table.primitive
def _moves_for_slices(t: Tracer, box: v.Object) -> bool:
    """Off the heap, a list of run-time length would move its later items once for each item of the slice."""
    if t.hints.heap.is_available and not box.edits and isinstance(t.read(box), v.Growing):
        t.move_to_heap(box)
    return box.is_on_heap


@table.primitive
def moves_in_loops(t: Tracer, box: v.Object) -> bool:
    """Whether it is on the heap, where it goes if a loop does to it what only the heap does in constant time."""
    if t.hints.heap.is_available and t.loops.enclosing and not box.is_on_heap:
        t.move_to_heap(box)
    return box.is_on_heap


@table.primitive
def moves_to_be_sorted(t: Tracer, box: v.Object) -> bool:
    """Whether it is on the heap, where it goes unless it has only a few items."""
    if t.hints.heap.is_available and not box.is_on_heap:
        held = None if outside_lists.is_in_place(box) else t.read(box)
        if not isinstance(held, v.Items) or (len(held.parts) > SMALL_LIST and not v.is_constant(held.parts)):
            t.move_to_heap(box)
    return box.is_on_heap


@table.primitive
def takes_rows(t: Tracer, box: v.Object) -> bool:
    """For a list that is about to get the items of one on the heap: whether it is there too."""
    if (
        not box.is_on_heap
        and box.source is None
        and box.made_at is not None
        and isinstance(t.read(box), v.Items)
    ):
        t.move_to_heap(box)
    return box.is_on_heap


@table.primitive
def heap_items(t: Tracer, iterable: Any) -> v.Object | None:
    """The list on the heap that has the items of a list, a tuple or a deque, if there is one."""
    if isinstance(iterable, v.Object) and v.public_type(iterable) in (tuple, collections.deque):
        iterable = classes.entry(t, iterable, "data")
    return iterable if v.is_on_heap(iterable) and iterable.kind is list else None


@table.primitive
def uses_heap(t: Tracer) -> bool:
    return t.hints.heap.is_on


insert_from, remove_span = table.primitive(lists.insert_from), table.primitive(lists.remove)
position_in = table.primitive(lists.position_of)


def _checked(t: Tracer, sequence: Any, index: Any, complaint: str) -> Any:
    """The position, from 0, that `index` means."""
    index, length = t.call(operator.index, index), t.call(len, sequence)
    if isinstance(index, int) and isinstance(length, int):
        return index % length if -length <= index < length else t.throw(IndexError(complaint))
    if isinstance(index, int) and index >= 0:
        is_outside = t.call(operator.ge, index, length)
    else:
        index = t.call(operator.add, index, t.call(operator.mul, length, t.call(operator.lt, index, 0)))
        is_outside = t.call(operator.or_, t.call(operator.lt, index, 0), t.call(operator.ge, index, length))
    flow.when(t, v.identical(length, 0) or is_outside, lambda: t.throw(IndexError(complaint)))
    return index


def _are_alike(t: Tracer, items: Sequence[Any]) -> bool:
    """Whether one run-time value could be any of `items`, without a tag."""
    values = [t.inputs.resolved(item) for item in items]
    if any(isinstance(x, v.Object) for x in values):
        return False
    kinds = {(v.python_type(x), getattr(x, "dtype", None), len(getattr(x, "shape", ()))) for x in values}
    return len(kinds) == 1 and (
        isinstance(values[0], v.Runtime) or isinstance(values[0], int | float | np.generic)
    )


@table.primitive
def holds_one_real_type(t: Tracer, items: v.Object) -> bool:
    """Whether the list's items are real numbers, all of one type."""
    contents, merger = t.read(items), merging.item_merger(t)
    if items.is_on_heap:
        found: list[Any] = [lists.item_form(t, items)]
    elif isinstance(contents, v.Growing):
        found = [contents.key[1]]
    else:
        is_flat = not any(isinstance(x, v.Object) for x in v.contained(contents))
        found = [*map(merger.describe, contents.parts)] if is_flat else []
    kinds = {getattr(form, "type", None) for form in found}
    return len(kinds) == 1 and any(x and not getattr(x, "ref", False) and x.dtype.kind != "c" for x in kinds)


def select(t: Tracer, items: Sequence[Any], position: Any) -> Any:
    """One of a fixed number of items."""
    if not items:
        t.throw(IndexError("index out of range"))
    if isinstance(position, int):
        return flow.narrowed(t, t.inputs.resolved(items[position]))
    values = tuple(map(t.inputs.resolved, items))
    if tabulation.are_outside_rows(t, values):
        t.unroll_for(position)
        t.hints.prefer(frozenset(hint for hint in position.hints if isinstance(hint, FixInput)))
        return v.Choice(position, dict(enumerate(values)))
    if not _are_alike(t, values):
        t.unroll_for(position) if v.is_constant(values) else t.hints.prefer(position.hints)
    if lookup_tables.can_tabulate(values):
        return lookup_tables.entry(t, values, position)

    def among(low: int, high: int) -> Any:
        middle = (low + high) // 2
        if middle == low:
            return values[low]
        return flow.branch(
            t, t.call(operator.lt, position, middle), lambda: among(low, middle), lambda: among(middle, high)
        )

    return among(0, len(values))


def _is_moved(t: Tracer, box: v.Object) -> bool:
    """For a list that needs a run-time position: whether it is on the heap, where it goes if that is in use."""
    if t.hints.heap.is_on and not box.is_on_heap and not isinstance(t.read(box), v.Growing):
        t.move_to_heap(box)
    return box.is_on_heap


def _is_indexed_on_heap(t: Tracer, box: v.Object, index: Any) -> bool:
    if not isinstance(index, int) and not box.is_on_heap and not outside_lists.is_in_place(box):
        placement.prefer(t, box)
        length = len(v.parts_of(t.read(box)))
        is_passed = box.source is not None and box.source.path[0].step == "argument" and box.kind is list
        if t.hints.heap.is_on and length > FEW_OBJECTS and box.source is None:
            t.move_to_heap(box)
        # Unlike a global, a list that is passed is seldom a table.
        if t.hints.heap.is_on and length > SMALL_LIST and box.source is not None and is_passed:
            placement.prefer_outside(t, box.source, t.outside.target_of(box), has_varied=True)
    return box.is_on_heap


def _growing(t: Tracer, box: v.Object, is_logged: bool = False) -> v.Growing:
    """The list's contents as a run-time list, which is about to be changed, perhaps as its edits already say."""
    contents = t.read(box)
    if box.edits and is_logged:
        return contents
    t.assign(box, contents if isinstance(contents, v.Growing) else columns.grown(t, contents))
    return t.read(box)


def _set_items(t: Tracer, box: v.Object, items: Sequence[Any]) -> None:
    t.assign(box, v.with_parts(t.read(box), items))


@intrinsic(list.__len__, tuple.__len__, keeps_choices=True)
def _length(t: Tracer, sequence: Any) -> Any:
    if v.is_on_heap(sequence):
        return lists.length(t, sequence)
    if outside_lists.is_in_place(sequence):
        return list_edits.length(t, sequence)
    contents = sequence if isinstance(sequence, tuple) else t.read(sequence)
    if isinstance(contents, v.Growing):
        return v.Number(t.emit(effects.list_length, contents.parts[0].value), v.hints_of(contents))
    return len(v.parts_of(contents))


def _is_plain_index(index: Any) -> bool:
    return isinstance(index, int | v.Runtime)


def _has_known_index(*args: Any) -> bool:
    return v.is_constant(args[1:])


@intrinsic(tuple.__getitem__, str.__getitem__, bytes.__getitem__, keeps_choices=_has_known_index)
def _get_from_tuple(t: Tracer, items: Any, index: Any) -> Any:
    if isinstance(index, slice) and isinstance(items, tuple):
        if _leaves_length_open(t, index):
            return open_tuple(t, _get_from_list(t, t.new_list(items), index))
        return _derived(t, evaluate_now(t, operator.getitem, items, index))
    if isinstance(index, slice) or isinstance(items, v.Text):
        return evaluate_now(
            t,
            operator.getitem,
            items if isinstance(items, tuple) else t.constant(items, "this text"),
            t.constant(index, "a slice of a tuple or a string"),
        )
    return select(
        t,
        items,
        _checked(t, items, index, f"{'string' if isinstance(items, str) else 'tuple'} index out of range"),
    )


@intrinsic(list.__getitem__)
def _get_from_list(t: Tracer, box: v.Object, index: Any) -> Any:
    if isinstance(index, slice):
        if outside_lists.is_in_place(box):
            return list_edits.sliced(t, box, index)
        if isinstance(contents := t.read(box), v.Items) and v.is_constant(index):
            return t.new_list(evaluate_now(t, operator.getitem, contents.parts, index))
        return t.call(_sliced, box, *v.parts_of(index))
    if _is_indexed_on_heap(t, box, index := t.call(operator.index, index)):
        return lists.item_at(t, box, lists.position_of(t, box, index, "list index out of range"))
    list_edits.prefer_in_place(t, box, index)
    position = _checked(t, box, index, "list index out of range")
    if outside_lists.is_in_place(box):
        return list_edits.item(t, box, index)
    contents = t.read(box)
    if isinstance(contents, v.Items):
        is_long = len(contents.parts) > MAX_UNROLLED_NUMBERS and box.source is None and not box.copied
        if isinstance(position, int) or not (is_long and _are_alike(t, contents.parts)):
            item = select(t, contents.parts, position)
            if isinstance(position, int) and box not in t.path.state:
                t.outside.note_entry(box, position, item)
            return item
        contents = _growing(t, box)
    return columns.item_at(t, contents, position)


@intrinsic(
    list.__setitem__, keeps_choices=lambda box, index, *_: v.is_on_heap(box) and _is_plain_index(index)
)
def _set_in_list(t: Tracer, box: v.Object, index: Any, value: Any) -> None:
    if isinstance(index, slice):
        return t.call(_set_slice, box, *v.parts_of(index), value)
    if _is_indexed_on_heap(t, box, index := t.call(operator.index, index)):
        return lists.set_at(t, box, lists.position_of(t, box, index, _NO_SUCH_ITEM), value)
    list_edits.prefer_in_place(t, box, index, is_store=True)
    position = _checked(t, box, index, _NO_SUCH_ITEM)
    if box.edits:
        list_edits.store(t, box, index, value)
    if outside_lists.is_in_place(box):
        return None
    if isinstance(contents := t.read(box), v.Items) and (
        isinstance(position, int) or len(contents.parts) <= MAX_UNROLLED_NUMBERS
    ):

        def store(at: int) -> None:
            _set_items(t, box, (*contents.parts[:at], value, *contents.parts[at + 1 :]))

        if isinstance(position, int):
            return store(position)
        if not _are_alike(t, contents.parts):
            t.hints.prefer(position.hints)
        return flow.split(t, v.Choice(position, {at: at for at in range(len(contents.parts))}), store)
    if _is_moved(t, box):
        return lists.set_at(t, box, position, value)
    columns.write_item(t, effects.list_set, _growing(t, box, is_logged=True), position, value)


item_at = table.primitive(iteration.list_item)


@table.primitive
def set_at(t: Tracer, box: v.Object, position: Any, value: Any) -> None:
    """As `item_at` reads, without a check."""
    if box.is_on_heap:
        return lists.set_at(t, box, position, value)
    if isinstance(t.read(box), v.Growing):
        return columns.write_item(t, effects.list_set, _growing(t, box), position, value)
    _set_in_list(t, box, position, value)


@table.primitive
def run_time_list(t: Tracer) -> v.Object:
    """An empty list that is going to grow, so that no trace need find that out."""
    if t.hints.heap.is_on:
        t.hints.heap.sites.add((t.site(), list))
    return t.new_list()


@table.primitive
def append_copies(t: Tracer, box: v.Object, value: Any, count: Any) -> None:
    if box.is_on_heap:
        return lists.append_copies(t, box, value, count)
    t.each(t.call(range, count), lambda _: t.call(list.append, box, value))


@intrinsic(list.insert)
def _insert(t: Tracer, box: v.Object, index: Any, value: Any) -> None:
    if box.edits:
        list_edits.insert(t, box, t.call(operator.index, index), value)
    if outside_lists.is_in_place(box):
        return
    length = _length(t, box)
    _insert_at(
        t,
        box,
        0 if v.identical(length, 0) else t.call(_clamped, t.call(operator.index, index), length, 0, length),
        value,
    )


@intrinsic(list.append, keeps_choices=True)
def _append(t: Tracer, box: v.Object, value: Any) -> None:
    if (box := _growing_end(t, box)).edits:
        list_edits.insert(t, box, None, value)
    if not outside_lists.is_in_place(box):
        _insert_at(t, box, _length(t, box), value)


def _growing_end(t: Tracer, box: v.Object) -> v.Object:
    """The list or, if it is an outside one that is only appended to, the list of what has been appended."""
    if box.source and box.initial is not v.UNSEEN and not t.outside.is_appended(box):
        outside_lists.try_appending_only(t, box.source)
    return box.appended or box


growing_end = table.primitive(_growing_end)


def _insert_at(t: Tracer, box: v.Object, position: Any, value: Any) -> None:
    if isinstance(contents := t.read(box), v.Items) and isinstance(position, int):
        return _set_items(t, box, (*contents.parts[:position], value, *contents.parts[position:]))
    if _is_moved(t, box):
        return lists.insert(t, box, position, value)
    columns.write_item(t, effects.list_insert, _growing(t, box, is_logged=True), position, value)


@intrinsic(list.__delitem__)
def _delete(t: Tracer, box: v.Object, index: Any) -> None:
    if isinstance(index, slice):
        return t.call(_delete_slice, box, *v.parts_of(index))
    if _is_indexed_on_heap(t, box, index := t.call(operator.index, index)):
        return lists.remove(t, box, lists.position_of(t, box, index, _NO_SUCH_ITEM))
    position = _checked(t, box, index, _NO_SUCH_ITEM)
    if box.edits:
        list_edits.delete(t, box, index)
    if outside_lists.is_in_place(box):
        return None
    if isinstance(contents := t.read(box), v.Items) and isinstance(position, int):
        return _set_items(t, box, (*contents.parts[:position], *contents.parts[position + 1 :]))
    if _is_moved(t, box):
        return lists.remove(t, box, position)
    for column in _growing(t, box, is_logged=True).parts:
        t.emit(effects.list_remove, column.value, t.ssa(position))


@intrinsic(list.clear)
def _clear(t: Tracer, box: v.Object) -> None:
    if outside_lists.is_in_place(box):
        return list_edits.clear(t, box)
    if box.is_on_heap:
        return lists.remove(t, box, 0, lists.length(t, box))
    if isinstance(t.read(box), v.Growing):
        return t.call(_empty, box)
    _set_items(t, box, ())


def _empty(items: list[Any]) -> None:
    for _ in range(len(items)):
        del items[0]


@intrinsic(list)
def _list(t: Tracer, iterable: Any = ()) -> v.Object:
    if isinstance(iterable, tuple):
        return t.new_list(iterable)
    placement.prefer(t, iterable)
    if v.python_type(iterable) is list and isinstance(contents := t.read(iterable), v.Items):
        return t.new_list(contents.parts)
    if (source := t.call(heap_items, iterable)) is not None:
        lists.insert_from(t, made := t.call(run_time_list), 0, source, 0, lists.length(t, source))
        return made
    made = t.new_list()
    if made.is_on_heap and isinstance(iterable, v.String):
        lists.reserve(t, made, iterable.length)
    t.each(iterable, lambda item: t.call(list.append, made, item), SMALL_LIST)
    return made


@intrinsic(tuple)
def _tuple(t: Tracer, iterable: Any = ()) -> Any:
    if isinstance(iterable, tuple):
        return tuple(iterable)
    if v.public_type(iterable) is tuple and t.call(heap_items, iterable) is not None:
        return iterable
    items = iteration.collected(t, iterable)
    if isinstance(held := t.read(items), v.Items) and not _leaves_length_open(t):
        is_long = len(held.parts) > SMALL_LIST and not v.is_constant(held.parts) and _are_alike(t, held.parts)
        if not (is_long and t.hints.heap.is_on and t.frame.is_users):
            return _derived(t, tuple(t.items(items)))
    return open_tuple(t, t.call(list, items) if items is iterable else items)


def open_tuple(t: Tracer, items: v.Object) -> v.Object:
    """A tuple that keeps its items in this new list."""
    if t.hints.heap.is_on and not items.is_on_heap:
        t.call(takes_rows, items)
    return instances.instantiate(t, table.STAND_INS[tuple], [items], {})


def _leaves_length_open(t: Tracer, depends_on: Any = None) -> bool:
    if not v.is_constant(depends_on) and not t.hints.heap.is_on:
        t.hints.prefer(v.hints_of(depends_on))
    return not v.is_constant(depends_on) or (t.hints.heap.is_on and t.hints.wants(OpenTuple(t.frame.node)))


def _derived(t: Tracer, made: tuple[Any, ...]) -> tuple[Any, ...]:
    if made and t.frame.is_users:
        t.calls.derived_tuples[id(made)] = made, OpenTuple(t.frame.node)
    return made


@intrinsic(tuple.__add__)
def _join_tuples(t: Tracer, left: tuple[Any, ...], right: Any) -> Any:
    if not isinstance(right, tuple):
        return NotImplemented
    return (
        open_tuple(t, t.new_list((*left, *right))) if _leaves_length_open(t) else _derived(t, (*left, *right))
    )


@intrinsic(tuple.__mul__, tuple.__rmul__)
def _repeat_tuple(t: Tracer, items: tuple[Any, ...], times: Any) -> Any:
    if _leaves_length_open(t, times := t.call(operator.index, times)):
        return open_tuple(t, t.call(operator.mul, t.new_list(items), times))
    return tuple(items) * times
