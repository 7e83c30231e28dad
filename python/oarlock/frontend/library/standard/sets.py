"""Sets, as the keys of a dict. Their order is not CPython's, so nothing may depend on it."""

from __future__ import annotations

from typing import Any

from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.model.table import primitive, stands_for
from oarlock.frontend.state.tracer import Tracer

_SET_LIKE: Any = (set, frozenset, type({}.keys()), type({}.items()))


def members(items: Any) -> Any:
    """What to loop over when the order does not matter."""
    return items.data if isinstance(items, set) else items  # type: ignore[attr-defined]


@primitive
def _without_repeats(t: Tracer, items: Any) -> Any:
    """A long text has few letters, which need no run-time loop."""
    return tuple(dict.fromkeys(items)) if isinstance(items, str | bytes) else items


def _operator(method: Any) -> Any:
    """An operator takes only sets, where its method takes any iterable."""
    return lambda self, other: method(self, other) if isinstance(other, _SET_LIKE) else NotImplemented


def _in_place(method: Any) -> Any:
    def update(self: Any, other: Any) -> Any:
        method(self, other)
        return self

    return _operator(update)


@stands_for(set)
class _Set:
    def __init__(self, items: Any = (), /) -> None:
        self.data: dict[Any, None] = {}
        self.update(items)

    def __iter__(self) -> Any:
        refuse(
            "the order of a set cannot be reproduced in compiled code",
            "if any order will do, loop over `sorted(...)` of it",
        )

    def __len__(self) -> int:
        return len(self.data)

    def __contains__(self, item: Any) -> bool:
        return item in self.data

    def add(self, item: Any, /) -> None:
        self.data[item] = None

    def remove(self, item: Any, /) -> None:
        del self.data[item]

    def discard(self, item: Any, /) -> None:
        self.data.pop(item, None)

    def clear(self) -> None:
        self.data.clear()

    def copy(self) -> Any:
        return _Set(self)

    def update(self, *others: Any) -> None:
        for other in others:
            for item in _without_repeats(members(other)):
                self.add(item)

    def union(self, *others: Any) -> Any:
        joined = _Set(self)
        joined.update(*others)
        return joined

    def intersection(self, other: Any, /) -> Any:
        if isinstance(other, set) and len(other) > len(
            self
        ):  # Of two equal members, the smaller set's is kept.
            return _Set(item for item in self.data if item in other)
        return _Set(item for item in members(other) if item in self)

    def difference(self, other: Any, /) -> Any:
        unwanted = _Set(other)
        return _Set(item for item in self.data if item not in unwanted)

    def issubset(self, other: Any, /) -> bool:
        return not self.difference(other)

    def isdisjoint(self, other: Any, /) -> bool:
        return not self.intersection(other)

    def __eq__(self, other: Any) -> Any:
        return isinstance(other, _SET_LIKE) and len(self) == len(other) and self.issubset(other)

    def __ne__(self, other: Any) -> Any:
        return not self == other

    def symmetric_difference(self, other: Any, /) -> Any:
        return self.difference(other).union(_Set(other).difference(self))

    def issuperset(self, other: Any, /) -> bool:
        return _Set(other).issubset(self)

    def _become(self, other: Any) -> None:
        self.clear()
        self.update(other)

    def intersection_update(self, other: Any, /) -> None:
        self._become(self.intersection(other))

    def difference_update(self, other: Any, /) -> None:
        for item in list(members(other)):
            self.discard(item)

    def symmetric_difference_update(self, other: Any, /) -> None:
        self._become(self.symmetric_difference(other))

    def _is_smaller(self, other: Any) -> bool:
        return len(self) < len(other) and self.issubset(other)

    def _is_larger(self, other: Any) -> bool:
        return len(self) > len(other) and self.issuperset(other)

    __or__, __and__, __sub__, __xor__ = map(
        _operator, (union, intersection, difference, symmetric_difference)
    )
    __le__, __ge__, __lt__, __gt__ = map(_operator, (issubset, issuperset, _is_smaller, _is_larger))
    __ior__, __iand__ = _in_place(update), _in_place(intersection_update)
    __isub__, __ixor__ = _in_place(difference_update), _in_place(symmetric_difference_update)
