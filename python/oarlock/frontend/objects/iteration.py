"""Loops over things. Python containers of known length are unrolled, and all else stays a loop."""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oarlock.frontend.control import columns, flow, lookup_tables, loops, tabulation
from oarlock.frontend.heap import lists, placement
from oarlock.frontend.limits import (
    FEW_LETTERS,
    MAX_ITEMS,
    MAX_STEPS,
    MAX_UNROLLED,
    MAX_UNROLLED_NUMBERS,
    SMALL_LIST,
)
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import ResizeInLoop, ResumeIterator, UnrollLoop
from oarlock.frontend.model.shapes import Shape
from oarlock.frontend.model.table import intrinsic
from oarlock.frontend.objects import classes, protocols
from oarlock.frontend.provenance import is_library_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings import views
from oarlock.frontend.syntax import tree
from oarlock_dialect.schema import Unsupported

LoopBody = Callable[[Any], Any]


@dataclass
class _Indexed:
    """Something that gives its items by position."""

    length: Callable[[], Any]
    item: Callable[[Any], Any]
    needs_unrolling: Callable[[], bool] = lambda: False
    may_resize: bool = False
    first: Any = 0
    """The position of the first item. `length` is then the position after the last."""
    at_end: Callable[[], Any] = lambda: None
    ends_early: tuple[Callable[[Any], Any], ...] = ()
    """Tests of a position that end the loop before `length`."""
    may_stay_loop: bool = False
    """Whether `needs_unrolling` is only a preference."""
    shapes: tuple[Shape, ...] = ()
    """If it may resize only as lists on the heap do: their shapes."""


def each(t: Tracer, iterable: Any, body: LoopBody, unroll_up_to: int = 0) -> Any:
    """Trace `body(item)` for every item, and give what a generator returns.

    A known count of at most `unroll_up_to` is unrolled.
    """
    if isinstance(iterable, v.Choice) and not _is_row(t, iterable):
        return flow.split(t, iterable, lambda option: each(t, option, body, unroll_up_to))
    if (box := _with_open_keys(t, iterable)) is not None:
        return flow.split_contents(t, box, lambda: each(t, iterable, body, unroll_up_to))
    if isinstance(iterable, v.Iteration) and not isinstance(iterable.key.kind, type):
        return _use(t, iterable).kind(t, iterable.parts, body)
    if not _is_indexed(t, iterable):
        return each(t, _as_generator(t, iterable), body, unroll_up_to)

    indexed, done = _indexed(t, iterable, from_zero=False), t.new_label("done")
    length, hint = indexed.length(), UnrollLoop(t.site())
    is_known = isinstance(length, int) and isinstance(indexed.first, int)
    can_unroll = is_known and length - indexed.first <= MAX_UNROLLED
    unrolls = can_unroll and (t.hints.wants(hint) or length - indexed.first <= unroll_up_to)
    hints = frozenset([hint] * can_unroll) | v.hints_of(length, indexed.first)

    is_optional = indexed.may_stay_loop or hint in t.hints.optional

    resizing, first_resized = ResizeInLoop(t.site()), len(t.hints.heap.resized)
    may_resize = indexed.may_resize and (not indexed.shapes or t.hints.wants(resizing))

    def visit(position: Any) -> None:
        if may_resize or isinstance(position, int):
            flow.when(t, t.call(operator.ge, position, indexed.length()), lambda: flow.leave(t, done))
        for test in indexed.ends_early:
            flow.when(t, test(position), lambda: flow.leave(t, done))
        body(indexed.item(position))

    def run() -> None:
        position, began, cheapest = indexed.first, t.budget.steps, MAX_STEPS
        while (unrolls and position <= length) or indexed.needs_unrolling():
            if position - indexed.first > MAX_ITEMS:
                if is_optional:
                    t.hints.roll()
                raise Unsupported(
                    f"a loop over a list or a tuple is unrolled, and this one has more than {MAX_ITEMS} iterations",
                    "split the items into shorter runs outside the compiled function",
                )
            if is_optional:
                t.count_optional_iteration()
            before = t.budget.steps
            visit(position)
            position, cheapest = position + 1, min(cheapest, t.budget.steps - before)
            if is_known and not is_optional and t.budget.steps - began > MAX_STEPS // 10:
                _refuse_if_hopeless(t, position - indexed.first, cheapest * (length - position))
        with t.loops.counted(is_long=is_known and not can_unroll):
            loops.count(t, position, 2**63 - 1 if may_resize else length, visit, hints, may_resize)

    if not (is_known and length <= indexed.first):
        try:
            flow.catch(t, done, run)
        finally:
            if not may_resize and t.hints.heap.has_resized(indexed.shapes, first_resized):
                t.hints.apply_next_time(resizing)
    indexed.at_end()
    return None


def _refuse_if_hopeless(t: Tracer, done_so_far: int, steps_to_come: int) -> None:
    """Do not use up the steps to learn that a loop needs ten times as many, even if each iteration is its cheapest."""
    if done_so_far >= 8 and steps_to_come > 10 * MAX_STEPS and tree.runs_every_iteration(t.frame.node):
        t.budget.spend(steps_to_come)


def _with_open_keys(t: Tracer, iterable: Any) -> v.Object | None:
    """The dict behind `iterable`, if its keys depend on the path that was taken."""
    if isinstance(iterable, v.Iteration) and isinstance(iterable.key.kind, type):
        return next(filter(None, (_with_open_keys(t, part) for part in iterable.parts)), None)
    if not isinstance(iterable, v.Object) or iterable.is_on_heap:
        return None
    if isinstance(contents := t.path.state.get(v.holder_of(iterable), iterable.initial), v.Choice):
        return iterable
    is_collection = hasattr(iterable.kind, "__stands_for__") and not is_library_stand_in(iterable.kind)
    return _with_open_keys(t, contents.as_dict()["data"]) if is_collection else None


def _as_generator(t: Tracer, iterable: Any) -> Any:
    """Something simpler to loop over, for an instance, or an `enumerate` or `zip` of a generator."""
    if isinstance(iterable, v.Object):
        if method := classes.special(t, iterable, "__iter__"):
            iterator = t.call(method)
            is_stepped = isinstance(iterator, v.Object) and classes.special(t, iterator, "__next__")
            return t.call(protocols.until_stopped, iterator) if is_stepped else iterator
        if classes.special(t, iterable, "__getitem__"):
            return t.call(protocols.until_index_error, iterable)
        t.throw(TypeError(f"'{iterable.kind.__name__}' object is not iterable"))
    walk = _use(t, iterable)
    return _in_python(t, walk.kind, iterable.parts, walk.strict)


def new_iterator(t: Tracer, kind: Any, parts: tuple[Any, ...], strict: bool = False) -> v.Iteration:
    if isinstance(kind, type) and t.hints.wants(ResumeIterator(t.site())):
        return _in_python(t, kind, parts, strict)
    return v.Iteration(v.Walk(kind, t.emitter.block, t.site(), strict), parts)


def _in_python(t: Tracer, kind: type, parts: Sequence[Any], strict: bool) -> Any:
    """An `enumerate`, a `reversed` or a `zip` as a generator."""
    if kind is zip:
        return t.call(protocols.zipped, tuple(t.call(iter, part) for part in parts), strict)
    return t.call(protocols.numbered if kind is enumerate else protocols.backwards, *parts)


@intrinsic(iter)
def _iter(t: Tracer, items: Any, /) -> Any:
    if isinstance(items, v.Iteration):
        return items
    if not _is_indexed(t, items):
        method = classes.special(t, items, "__iter__")
        return t.call(method) if method else _as_generator(t, items)
    _indexed(t, items)  # It raises if they cannot be iterated over.
    return t.call(protocols.Cursor, t.call(dict.keys, items) if v.python_type(items) is dict else items)


def _use(t: Tracer, iterator: v.Iteration) -> v.Walk:
    walk = iterator.key
    if walk.is_reusable:
        return walk
    if walk.used or t.read(walk.used_on_path) is not v.UNBOUND:
        t.hints.apply(ResumeIterator(walk.site))
    if t.emitter.block == walk.block:
        walk.used = True
    else:
        t.path.set(walk.used_on_path, None)
    return walk


def _is_indexed(t: Tracer, iterable: Any) -> bool:
    if isinstance(iterable, v.Iteration):
        return isinstance(iterable.key.kind, type) and all(_is_indexed(t, x) for x in iterable.parts)
    if isinstance(iterable, v.Object):
        return iterable.kind in (list, dict) or hasattr(iterable.kind, "__item_at__")
    return not isinstance(iterable, v.Choice) or _is_row(t, iterable)


def _is_row(t: Tracer, choice: v.Choice) -> bool:
    """Whether one loop can serve all the options, where there are too many to give each its own."""
    return len(choice.options) > SMALL_LIST and tabulation.rows_of(t, choice) is not None


def _indexed(t: Tracer, iterable: Any, from_zero: bool = True) -> _Indexed:
    placement.prefer(t, iterable)
    by_position = functools.partial(t.call, operator.getitem, iterable)
    match iterable:
        case range() | v.Range():
            start, stop, step = (
                iterable.parts
                if isinstance(iterable, v.Range)
                else (iterable.start, iterable.stop, iterable.step)
            )
            if isinstance(step, int) and step == 1 and not from_zero:
                return _Indexed(lambda: stop, lambda position: position, first=start)
            count = t.call(len, iterable)
            return _Indexed(
                lambda: count, lambda k: t.call(operator.add, start, t.call(operator.mul, k, step))
            )
        case v.Array() if iterable.rank:
            count = t.call(np.ndarray.__len__, iterable)
            return _Indexed(lambda: count, by_position)
        case v.Encoded() if iterable.rank or (iterable.key.kind == "scalar" and iterable.key.tail):
            count = t.call(len, iterable)
            return _Indexed(lambda: count, by_position, lambda: not iterable.rank)
        case str() | bytes() if t.hints.heap.is_on and len(iterable) > FEW_LETTERS:
            return _characters(t, views.as_string(t, iterable), iterable)
        case tuple() | str() | bytes():
            if _are_many_numbers(iterable):
                return _indexed(t, t.new_list(iterable))
            is_table = len(iterable) > SMALL_LIST and lookup_tables.can_tabulate(iterable)
            unrolls = not (is_table and t.hints.is_rolled)
            return _Indexed(
                lambda: len(iterable),
                # A call would scan them all.
                lambda k: iterable[k] if type(k) is int and k < len(iterable) else by_position(k),
                lambda: unrolls,
                may_stay_loop=is_table,
            )
        case v.Choice():
            return _Indexed(lambda: t.call(len, iterable), by_position, may_resize=True)
        case v.Object() if iterable.kind is list and iterable.is_on_heap:
            by_position = functools.partial(lists.item_at, t, iterable)
            return _Indexed(
                lambda: lists.length(t, iterable), by_position, may_resize=True, shapes=(iterable.shape,)
            )
        case v.Object() if v.public_type(iterable) is tuple and v.is_on_heap(
            held := classes.entry(t, iterable, "data")
        ):
            return replace(_indexed(t, held), may_resize=False, shapes=())
        case v.Object() if iterable.kind is list and _holds_a_table(t, iterable):
            rolls = t.hints.is_rolled
            return _Indexed(
                lambda: t.call(len, iterable),
                functools.partial(list_item, t, iterable),
                lambda: not rolls and isinstance(t.read(iterable), v.Items),
                may_resize=True,
                may_stay_loop=True,
            )
        case v.Object() if iterable.kind is list:
            return _Indexed(
                lambda: t.call(len, iterable),
                functools.partial(list_item, t, iterable),
                lambda: isinstance(held := t.read(iterable), v.Items) and not _are_many_numbers(held.parts),
                True,
            )
        case v.Object() if iterable.kind is dict:
            return _indexed(t, t.call(dict.keys, iterable))
        case v.Object():
            size, item = t.call(len, iterable), classes.special(t, iterable, "__item_at__")
            removals = t.call(protocols.removals_of, iterable)
            check = functools.partial(t.call, protocols.same_size, iterable, size, removals)
            is_checked_by_item = t.call(protocols.ends_unchecked, iterable)
            return _Indexed(
                lambda: size if is_checked_by_item else check(),
                lambda k: (is_checked_by_item and check(), t.call(item, k))[1],
                lambda: isinstance(size, int),
                True,
            )
        case v.Iteration():
            return _combined(t, _use(t, iterable), iterable.parts)
        case frozenset() | enum.EnumType():
            return _indexed(t, tuple(iterable))
        case v.String() | v.Text() if t.hints.heap.is_on:
            return _characters(t, views.as_string(t, iterable))
        case v.Text():
            t.hints.turn_heap_on()
            return _indexed(t, t.constant(iterable, "text that is looped over"))
    classes.bases_of(iterable)
    if v.is_constant(iterable) and hasattr(iterable, "__iter__") and not isinstance(iterable, np.generic):
        raise Unsupported(
            f"a loop over a {type(iterable).__name__} cannot be compiled",
        )
    t.throw(TypeError(f"'{v.python_type(iterable).__name__}' object is not iterable"))


def _characters(t: Tracer, string: v.String, constant: Any = None) -> _Indexed:
    def item(position: Any) -> Any:
        if constant and type(position) is int:
            return constant[position]
        return views.part(t, string, position, 1) if string.key is str else views.code_at(t, string, position)

    return _Indexed(lambda: string.length, item)


def _holds_a_table(t: Tracer, items: v.Object) -> bool:
    """Whether it is a long list of strings, tuples or outside lists, which a run-time position can look up."""
    held = t.read(items)
    if not isinstance(held, v.Items) or len(held.parts) <= SMALL_LIST:
        return False
    if not {*map(_type_of, held.parts)} <= {str, tuple, list}:
        return False
    values = [*map(t.inputs.resolved, held.parts)]
    return lookup_tables.can_tabulate(values) or tabulation.are_outside_rows(t, values)


def list_item(t: Tracer, items: v.Object, position: Any) -> Any:
    """The item at a position that the list is known to have, which needs no check."""
    if items.is_on_heap:
        return lists.item_at(t, items, position)
    if isinstance(contents := t.read(items), v.Growing):
        return columns.item_at(t, contents, position)
    return t.call(operator.getitem, items, position)


def _are_many_numbers(items: Sequence[Any]) -> bool:
    if len(items) <= MAX_UNROLLED_NUMBERS or not issubclass(
        kind := _type_of(items[0]), int | float | np.number
    ):
        return False
    return all(_type_of(item) is kind for item in items)


def _type_of(item: Any) -> type:
    return type(item.target) if isinstance(item, v.Unread) else v.python_type(item)


def _combined(t: Tracer, walk: v.Walk, parts: Sequence[Any]) -> _Indexed:
    inner = _indexed(t, parts[0])
    if walk.kind is enumerate:
        return replace(inner, item=lambda k: (t.call(operator.add, parts[1], k), inner.item(k)))
    if walk.kind is reversed:
        count = parts[1] if parts[1:] else inner.length()
        back = functools.partial(t.call, operator.sub, t.call(operator.sub, count, 1))
        unrolled = inner.needs_unrolling() and isinstance(count, int)
        has_shrunk = (lambda k: t.call(operator.ge, back(k), inner.length()),) * inner.may_resize
        return _Indexed(
            lambda: count,
            lambda k: inner.item(back(k)),
            lambda: unrolled,
            ends_early=has_shrunk,
            may_stay_loop=inner.may_stay_loop,
        )
    every = [inner, *(_indexed(t, part) for part in parts[1:])]
    return _Indexed(
        lambda: functools.reduce(functools.partial(t.call, min), [x.length() for x in every]),
        lambda k: tuple(x.item(k) for x in every),
        lambda: any(x.needs_unrolling() for x in every),
        any(x.may_resize for x in every),
        may_stay_loop=any(x.may_stay_loop for x in every),
        shapes=sum((x.shapes for x in every), ()) * all(bool(x.shapes) for x in every if x.may_resize),
        ends_early=sum((x.ends_early for x in every), ()),
        at_end=lambda: (
            walk.strict and t.call(protocols.check_equal_lengths, tuple(x.length() for x in every))
        ),
    )


def collected(t: Tracer, iterable: Any) -> v.Object:
    """A list of the items, of a known length if that is easily had."""
    items = iterable
    if not (isinstance(iterable, v.Object) and iterable.kind is list):
        items = t.new_list()
        each(t, iterable, functools.partial(t.call, list.append, items), MAX_UNROLLED)
    if not isinstance(contents := t.read(items), v.Items):
        t.hints.prefer(v.hints_of(contents))
    return items


def fixed_items(t: Tracer, iterable: Any) -> list[Any]:
    if isinstance(iterable, tuple):
        return list(iterable)
    if not isinstance(contents := t.read(collected(t, iterable)), v.Items):
        t.refuse_unknown(
            contents,
            "the number of items must be known at compile time here, but it depends on the data",
            "keep them in a list or an array",
        )
    return [t.inputs.resolved(item) for item in contents.parts]
