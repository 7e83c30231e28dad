"""Loops over things. Python containers of known length are unrolled, and all else stays a loop."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.frontend import classes, flow, loops
from oarlock.frontend import values as v
from oarlock_dialect.schema import Unsupported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer

MAX_UNROLLED = 1024
"""The most turns of a range or an array that are unrolled because the body needs its index."""

MAX_UNROLLED_NUMBERS = 32
"""A longer list or tuple of numbers of one type is looped over at run time."""

SMALL_LIST = 16
"""Up to this many items, a comprehension or `list(...)` is unrolled, so that the length stays known."""

Turn = Callable[[Any], Any]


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


def each(t: Tracer, iterable: Any, turn: Turn, unroll_up_to: int = 0) -> None:
    """Trace `turn(item)` for every item. A known count of at most `unroll_up_to` is unrolled."""
    if isinstance(iterable, v.Choice):
        return flow.split(t, iterable, lambda option: each(t, option, turn, unroll_up_to))
    if isinstance(iterable, v.Iteration) and not isinstance(iterable.key.kind, type):
        return _use(iterable).kind(t, iterable.parts, turn)
    if (
        isinstance(iterable, v.Iteration)
        and iterable.key.kind is enumerate
        and not _is_indexed(iterable.parts[0])
    ):
        _use(iterable)
        return each(t, t.call(_numbered, *iterable.parts), turn, unroll_up_to)
    if (
        isinstance(iterable, v.Object)
        and iterable.kind not in (list, dict)
        and (method := classes.special(t, iterable, "__iter__"))
    ):
        return each(t, t.call(method), turn, unroll_up_to)

    indexed, done = _indexed(t, iterable, from_zero=False), t.new_label("done")
    length, hint = indexed.length(), ("unroll", t.site())
    is_known = isinstance(length, int) and isinstance(indexed.first, int)
    can_unroll = is_known and length - indexed.first <= MAX_UNROLLED
    unrolls = can_unroll and (t.hints.wants(hint) or length - indexed.first <= unroll_up_to)
    hints = frozenset([hint] * can_unroll) | v.hints_of(length, indexed.first)

    def visit(position: Any) -> None:
        if indexed.may_resize or isinstance(position, int):
            flow.when(t, t.call(operator.ge, position, indexed.length()), lambda: flow.leave(t, done))
        turn(indexed.item(position))

    def run() -> None:
        position = indexed.first
        while (unrolls and position <= length) or indexed.needs_unrolling():
            t.step()
            visit(position)
            position += 1
        loops.count(t, position, 2**63 - 1 if indexed.may_resize else length, visit, hints)

    if not (is_known and length <= indexed.first):
        flow.catch(t, done, run)
    indexed.at_end()


def _numbered(items: Any, number: Any) -> Any:
    for item in items:
        yield number, item
        number += 1


def _use(iterator: v.Iteration) -> v.Walk:
    if iterator.key.used:
        raise Unsupported(
            "an iterator can be used in only one loop, and this one has been", "make a list of it first"
        )
    iterator.key.used = True
    return iterator.key


def _is_indexed(iterable: Any) -> bool:
    if isinstance(iterable, v.Iteration):
        return isinstance(iterable.key.kind, type)
    return not isinstance(iterable, v.Choice) and (
        not isinstance(iterable, v.Object) or iterable.kind in (list, dict)
    )


def _indexed(t: Tracer, iterable: Any, from_zero: bool = True) -> _Indexed:
    def by_position(
        sequence: Any, needs_unrolling: Callable[[], bool] = lambda: False, may_resize: bool = False
    ) -> _Indexed:
        return _Indexed(
            lambda: t.call(len, sequence),
            functools.partial(t.call, operator.getitem, sequence),
            needs_unrolling,
            may_resize,
        )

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
            return _Indexed(lambda: count, by_position(iterable).item)
        case tuple() | str() | bytes():
            if _are_many_numbers(iterable):
                return _indexed(t, t.new_list(iterable))
            return by_position(iterable, lambda: True)
        case v.Object() if iterable.kind is list:
            return by_position(
                iterable,
                lambda: isinstance(held := t.read(iterable), v.Items) and not _are_many_numbers(held.parts),
                True,
            )
        case v.Object() if iterable.kind is dict:
            return by_position(t.call(dict.keys, iterable), lambda: True)
        case v.Iteration() if _is_indexed(iterable):
            return _combined(t, _use(iterable), iterable.parts)
    classes.bases_of(iterable)
    if not _is_indexed(iterable):
        raise Unsupported(
            "`zip` and `reversed` cannot take a generator in compiled code", "make a list of it first"
        )
    if v.is_constant(iterable) and hasattr(iterable, "__iter__") and not isinstance(iterable, np.generic):
        raise Unsupported(
            f"a loop over a {type(iterable).__name__} cannot be compiled",
            "loop over a list, a tuple or an array",
        )
    t.throw(TypeError(f"'{v.python_type(iterable).__name__}' object is not iterable"))


def _are_many_numbers(items: Sequence[Any]) -> bool:
    kinds = {type(item.target) if isinstance(item, v.Unread) else v.python_type(item) for item in items}
    return (
        len(items) > MAX_UNROLLED_NUMBERS
        and len(kinds) == 1
        and issubclass(kinds.pop(), int | float | np.number)
    )


def _combined(t: Tracer, walk: v.Walk, parts: Sequence[Any]) -> _Indexed:
    inner = _indexed(t, parts[0])
    if walk.kind is enumerate:
        return _Indexed(
            inner.length,
            lambda k: (t.call(operator.add, parts[1], k), inner.item(k)),
            inner.needs_unrolling,
            inner.may_resize,
            0,
            inner.at_end,
        )
    if walk.kind is reversed:
        last = t.call(operator.sub, count := inner.length(), 1)
        unrolled = inner.needs_unrolling() and isinstance(count, int)
        return _Indexed(lambda: count, lambda k: inner.item(t.call(operator.sub, last, k)), lambda: unrolled)
    every = [inner, *(_indexed(t, part) for part in parts[1:])]
    return _Indexed(
        lambda: t.call(min, tuple(x.length() for x in every)) if len(every) > 1 else inner.length(),
        lambda k: tuple(x.item(k) for x in every),
        lambda: any(x.needs_unrolling() for x in every),
        any(x.may_resize for x in every),
        at_end=lambda: walk.strict and t.call(_check_equal_lengths, tuple(x.length() for x in every)),
    )


def _check_equal_lengths(lengths: tuple[int, ...]) -> None:
    for number, length in enumerate(lengths, 1):
        if length != lengths[0]:
            raise ValueError(
                f"zip() argument {number} is {'shorter' if length < lengths[0] else 'longer'} than argument 1"
            )


def fixed_items(t: Tracer, iterable: Any) -> list[Any]:
    if isinstance(iterable, tuple):
        return list(iterable)
    collected = iterable
    if not (isinstance(iterable, v.Object) and iterable.kind is list):
        collected = t.new_list()
        each(t, iterable, functools.partial(t.call, list.append, collected), MAX_UNROLLED)
    contents = t.read(collected)
    if not isinstance(contents, v.Items):
        t.restart_with(v.hints_of(contents))
        raise Unsupported(
            "the number of items must be known at compile time here, but it depends on the data",
            "keep them in a list or an array",
        )
    return [t.inputs.resolved(item) for item in contents.parts]
