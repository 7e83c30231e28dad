"""Integers and conditions that are Python values where they are known at compile time, and IR values otherwise.

Operations on them fold constants, so no code is emitted for a branch that cannot be taken.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

from oarlock_dialect.lanes import Lanes, greater, lesser, machine_type, select
from oarlock_dialect.types import INT64
from oarlock_transforms.native.core.builder import Integer, Unit, finish, for_, when, word

Condition = Any
"""A `bool`, or a scalar `Lanes` of them."""


def least(a: Integer, b: Integer) -> Integer:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else lesser(a, b)


def most(a: Integer, b: Integer) -> Integer:
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else greater(a, b)


def equal(a: Integer | None, b: int) -> Condition:
    return a.eq(b) if isinstance(a, Lanes) else a == b


def all_of(*conditions: Condition) -> Condition:
    if any(condition is False for condition in conditions):
        return False
    open_ones = [condition for condition in conditions if condition is not True]
    return functools.reduce(operator.and_, open_ones) if open_ones else True


def opposite(condition: Condition) -> Condition:
    return not condition if isinstance(condition, bool) else ~condition


def any_of(*conditions: Condition) -> Condition:
    return opposite(all_of(*map(opposite, conditions)))


def chosen(condition: Condition, if_true: Integer, if_false: Integer) -> Integer:
    if isinstance(condition, bool):
        return if_true if condition else if_false
    return select(condition, if_true, if_false)


def only_if(condition: Condition) -> Iterator[None]:
    """`for _ in only_if(c):` is `with when(c):`, except that a `with` could not skip its body."""
    if condition is True:
        yield
    elif condition is not False:
        with when(condition):
            yield


def pieces(count: Integer, size: Integer) -> Iterator[tuple[Integer, Integer]]:
    """Emits a loop over `range(count)` in steps of `size`, and yields each piece's start and length."""
    if isinstance(count, int) and isinstance(size, int) and count <= size:
        yield 0, count
        return
    is_even = isinstance(count, int) and isinstance(size, int) and count % size == 0
    with for_(0, count, size) as start:
        yield start, size if is_even else least(count - start, size)


def call_specialised(unit: Unit, body: Callable[..., None], *arguments: Any) -> None:
    """Call `body` as a function of its own, shared by all calls whose arguments other than `Lanes` are equal.

    Tuples are looked into. A `Lanes` must be one word.
    """
    given: list[Lanes] = []

    def mangled(x: Any) -> str:
        if isinstance(x, Lanes):
            given.append(x)
            return "v"
        return f"[{','.join(map(mangled, x))}]" if type(x) is tuple else str(x)

    name = body.__name__ + mangled(arguments)
    if not unit.has(name):
        # Inside a larger function, LLVM spills some of a tile's sums.
        with unit.define(name, [machine_type(INT64)] * len(given), inline=False) as values:

            def received(x: Any) -> Any:
                if isinstance(x, Lanes):
                    return Lanes(values.pop(0), INT64)
                return tuple(map(received, x)) if type(x) is tuple else x

            body(*received(arguments))
            finish()
    unit.call(name, *map(word, given))
