"""`itertools`, NumPy's iterators, and the getters of `operator`."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.frontend.intrinsics.sequences import open_tuple, reverse_span, run_time_list
from oarlock.frontend.library.primitives import is_known
from oarlock.frontend.model.table import implements, primitive

_MOST_NESTED = 4
"""Tuples of up to this many items come from as many nested loops, and longer ones from a list of positions."""


@implements(itertools.count)
def _count(start: Any = 0, step: Any = 1) -> Iterator[Any]:
    while True:
        yield start
        start = start + step


@implements(itertools.repeat)
def _repeat(object: Any, times: Any = None) -> Iterator[Any]:
    for _ in itertools.count() if times is None else range(times):
        yield object


@implements(itertools.cycle)
def _cycle(items: Any, /) -> Iterator[Any]:
    kept = []
    for item in items:
        kept.append(item)
        yield item
    while kept:
        yield from kept


@implements(vars(itertools.chain)["from_iterable"], "spread.chain")
def _flattened(iterables: Any, /) -> Iterator[Any]:
    for items in iterables:
        yield from items


@implements(itertools.chain)
def _chain(*iterables: Any) -> Iterator[Any]:
    return _flattened(iterables)


@implements(itertools.islice)
def _slice(items: Any, first: Any, stop: Any = NotImplemented, step: Any = None, /) -> Iterator[Any]:
    start, stop = (0, first) if stop is NotImplemented else (first or 0, stop)
    step = 1 if step is None else step
    if start < 0 or step < 1 or (stop is not None and stop < 0):
        raise ValueError("the bounds for islice() must not be negative, and its step must be positive")
    if stop is not None and max(start, stop) == 0:
        return
    for position, item in enumerate(items):
        if position >= start and (stop is None or position < stop) and (position - start) % step == 0:
            yield item
        if stop is not None and position + 1 >= max(start, stop):
            return


@implements(itertools.pairwise)
def _pairwise(items: Any, /) -> Iterator[Any]:
    previous = NotImplemented
    for item in items:
        if previous is not NotImplemented:
            yield previous, item
        previous = item


@implements(itertools.accumulate)
def _accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    total = NotImplemented if initial is None else initial
    if initial is not None:
        yield initial
    for item in iterable:
        total = item if total is NotImplemented else total + item if func is None else func(total, item)
        yield total


@implements(itertools.takewhile)
def _take_while(test: Any, items: Any, /) -> Iterator[Any]:
    for item in items:
        if not test(item):
            return
        yield item


@implements(itertools.dropwhile)
def _drop_while(test: Any, items: Any, /) -> Iterator[Any]:
    dropping = True
    for item in items:
        if not (dropping := dropping and bool(test(item))):
            yield item


@implements(itertools.filterfalse)
def _filter_false(test: Any, items: Any, /) -> Iterator[Any]:
    return (item for item in items if not (item if test is None else test(item)))


@implements(itertools.compress)
def _compress(data: Any, selectors: Any) -> Iterator[Any]:
    return (item for item, selected in zip(data, selectors) if selected)  # noqa: B905


@implements(itertools.zip_longest)
def _zip_longest(*iterables: Any, fillvalue: Any = None) -> Iterator[Any]:
    iterators = tuple([iter(items) for items in iterables])
    while True:
        row = tuple([next(iterator, NotImplemented) for iterator in iterators])
        if all(item is NotImplemented for item in row):
            return
        yield tuple([fillvalue if item is NotImplemented else item for item in row])


@implements(itertools.starmap)
def _star_map(function: Any, items: Any, /) -> Iterator[Any]:
    return (function(*item) for item in items)


@implements(itertools.groupby)
def _group_by(iterable: Any, key: Any = None) -> Iterator[Any]:
    return _groups(iter(iterable), key)


def _groups(items: Any, key: Any) -> Iterator[Any]:
    """A group takes its items from the same iterator, and has no more once the next group has begun."""
    item: Any
    item_key: Any
    has_item, is_head, number = False, False, 0

    def advance() -> bool:
        nonlocal item, item_key, has_item, is_head
        for taken in items:
            item_key = taken if key is None else key(taken)
            item, has_item, is_head = taken, True, False
            return True
        return False

    def group(own_number: int, own_key: Any) -> Iterator[Any]:
        nonlocal has_item
        while own_number == number and (has_item or advance()) and (is_head or own_key == item_key):
            has_item = False
            yield item

    if advance():
        while True:
            group_key, is_head = item_key, True  # Its key is the very same object, even if that is a NaN.
            yield group_key, group(number, group_key)
            number += 1
            while not has_item or is_head or group_key == item_key:
                if not advance():
                    return


@implements(itertools.product)
def _product(*iterables: Any, repeat: int = 1) -> Iterator[Any]:
    if repeat < 0:
        raise ValueError("repeat argument cannot be negative")
    if not (is_known(repeat) and len(iterables) * repeat <= _MOST_NESTED):
        return _rows_of_product([list(items) for items in iterables] * repeat, len(iterables) * repeat)
    pools = tuple([items if isinstance(items, range) else list(items) for items in iterables])
    return _extensions((), pools * repeat)


@implements("spread.product")
def _spread_product(iterables: list[Any], repeat: int = 1) -> Iterator[Any]:
    if is_known(len(iterables)):
        return _product(*iterables, repeat=repeat)
    if repeat < 0:
        raise ValueError("repeat argument cannot be negative")
    return _rows_of_product([list(items) for items in iterables] * repeat, len(iterables) * repeat)


def _rows_of_product(pools: list[list[Any]], size: int) -> Iterator[Any]:
    chosen, goes_on = _numbers(size, 0), all(pools)
    while goes_on:
        yield _row(lambda place: pools[place][chosen[place]], size)
        place = size - 1
        while place >= 0 and chosen[place] == len(pools[place]) - 1:
            chosen[place], place = 0, place - 1
        if goes_on := place >= 0:
            chosen[place] += 1


def _numbers(count: int, step: int) -> list[int]:
    numbers = run_time_list()
    for place in range(count):
        numbers.append(place * step)
    return numbers


def _row(item_for: Any, size: int) -> Any:
    items = [item_for(place) for place in range(size)]
    return tuple(items) if is_known(len(items)) else _as_open_tuple(items)


_as_open_tuple = primitive(open_tuple)


def _extensions(chosen: tuple[Any, ...], pools: tuple[Any, ...]) -> Iterator[Any]:
    if not pools:
        yield chosen
        return
    for item in pools[0]:
        yield from _extensions((*chosen, item), pools[1:])


@implements(itertools.combinations)
def _combinations(iterable: Any, r: int) -> Iterator[Any]:
    return _all_selections(list(iterable), r, gap=1)


@implements(itertools.combinations_with_replacement)
def _combinations_with_repeats(iterable: Any, r: int) -> Iterator[Any]:
    return _all_selections(list(iterable), r, gap=0)


@implements(itertools.permutations)
def _permutations(iterable: Any, r: Any = None) -> Iterator[Any]:
    pool = list(iterable)
    if not (r is None or isinstance(r, int)):
        raise TypeError("Expected int as r")
    return _all_selections(pool, len(pool) if r is None else r, gap=None)


def _all_selections(pool: list[Any], size: int, gap: int | None) -> Iterator[Any]:
    if (size := operator.index(size)) < 0:
        raise ValueError("r must be non-negative")
    if is_known(size) and size <= _MOST_NESTED:
        return _selections(pool, (), size, gap)
    return _arrangements(pool, size) if gap is None else _rising_selections(pool, size, gap)


def _rising_selections(pool: list[Any], size: int, gap: int) -> Iterator[Any]:
    goes_on = size == 0 or (size - 1) * gap < len(pool)
    chosen = _numbers(size if goes_on else 0, gap)
    while goes_on:
        yield _row(lambda place: pool[chosen[place]], size)
        place = size - 1
        while place >= 0 and chosen[place] == len(pool) - 1 - (size - 1 - place) * gap:
            place -= 1
        if goes_on := place >= 0:
            chosen[place] += 1
            for later in range(place + 1, size):
                chosen[later] = chosen[later - 1] + gap


def _arrangements(pool: list[Any], size: int) -> Iterator[Any]:
    """With the positions that are left out in falling order, the next permutation of all changes those chosen."""
    order, goes_on = _numbers(count := len(pool), 1), size <= len(pool)
    while goes_on:
        yield _row(lambda place: pool[order[place]], size)
        reverse_span(order, size, count)
        place, larger = count - 2, count - 1
        while place >= 0 and order[place] > order[place + 1]:
            place -= 1
        if goes_on := place >= 0:
            while order[larger] < order[place]:
                larger -= 1
            order[place], order[larger] = order[larger], order[place]
            reverse_span(order, place + 1, count)


def _selections(pool: list[Any], chosen: tuple[int, ...], size: int, gap: int | None) -> Iterator[Any]:
    """Each position is at least `gap` past the one before, or with `None` is any that is not yet chosen."""
    if len(chosen) == size:
        yield tuple([pool[position] for position in chosen])
        return
    for position in range(0 if gap is None or not chosen else chosen[-1] + gap, len(pool)):
        if gap is not None or position not in chosen:
            yield from _selections(pool, (*chosen, position), size, gap)


def _getter(get: Any) -> Any:
    def getter(first: Any, /, *others: Any) -> Any:
        return lambda x: tuple([get(x, key) for key in (first, *others)]) if others else get(x, first)

    return getter


def _get_dotted(owner: Any, path: str) -> Any:
    for name in path.split("."):
        owner = getattr(owner, name)
    return owner


implements(operator.itemgetter)(_getter(operator.getitem))
implements(operator.attrgetter)(_getter(_get_dotted))


@implements(np.ndindex)
def _indices(*shape: Any) -> Iterator[Any]:
    sizes = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    if any(size < 0 for size in sizes):
        raise ValueError("negative dimensions are not allowed")
    return _extensions((), tuple([range(size) for size in sizes]))


@implements(np.ndenumerate)
def _with_indices(arr: Any) -> Iterator[Any]:
    array = np.asarray(arr)
    return ((index, array[index]) for index in _indices(array.shape))
