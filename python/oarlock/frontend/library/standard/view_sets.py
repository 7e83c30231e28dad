"""The keys and the items of a dict, as sets. Each operator fills its result as CPython's does, which decides its order."""

from __future__ import annotations

import operator
from typing import Any

from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.library.standard.sets import in_any_order

_KEYS: Any = type({}.keys())
_ITEMS: Any = type({}.items())


def _new_set(items: Any) -> set[Any]:
    is_of_dict = isinstance(items, _KEYS) and type(items.__viewed__()) is dict
    return set(items.__viewed__() if is_of_dict else items)


def _by_update(method: str) -> tuple[Any, Any]:
    """An operator, and its reflection."""

    def apply(left: Any, right: Any) -> Any:
        if method == "symmetric_difference_update" and isinstance(left, _ITEMS) and isinstance(right, _ITEMS):
            refuse("`^` of the items of two dicts cannot be compiled", "make a set of one of them")
        made = _new_set(left)
        getattr(made, method)(right)
        return made

    return apply, lambda right, left: apply(left, right)


def _found_in(searched: Any, walked: Any) -> set[Any]:
    return {item for item in walked if item in searched}


def _comparison(test: Any) -> Any:
    def compare(self: Any, other: Any) -> Any:
        if not isinstance(other, (set, frozenset, _KEYS, _ITEMS)):
            return NotImplemented
        inner, outer = (other, self) if test is operator.ge or test is operator.gt else (self, other)
        return test(len(self), len(other)) and all(item in outer for item in in_any_order(inner))

    return compare


class SetLike:
    def __and__(self: Any, other: Any) -> Any:
        if type(other) is set and len(self) <= len(other):
            return other.intersection(self)
        if isinstance(other, (_KEYS, _ITEMS)) and len(other) > len(self):
            return _found_in(other, self)
        return _found_in(self, other)

    __rand__ = __and__
    __or__, __ror__ = _by_update("update")
    __sub__, __rsub__ = _by_update("difference_update")
    __xor__, __rxor__ = _by_update("symmetric_difference_update")
    __eq__, __lt__, __le__ = map(_comparison, (operator.eq, operator.lt, operator.le))
    __gt__, __ge__ = map(_comparison, (operator.gt, operator.ge))

    def __ne__(self, other: Any) -> Any:
        return not self == other

    def isdisjoint(self: Any, other: Any, /) -> bool:
        if isinstance(other, (set, frozenset, _KEYS, _ITEMS)) and len(other) > len(self):
            return not any(item in other for item in self)
        return not any(item in self for item in in_any_order(other))
