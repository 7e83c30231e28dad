"""The dicts of `collections`."""

from __future__ import annotations

import collections
import heapq
import itertools
import operator
from typing import Any

from oarlock.frontend.intrinsics.dicts import key_at, tally, value_at
from oarlock.frontend.intrinsics.sequences import is_on_heap, item_at
from oarlock.frontend.library.standard.mappings import Mapping
from oarlock.frontend.model.table import stands_for
from oarlock.frontend.objects.protocols import removals_of


class _Wrapper(Mapping):
    """A subclass of dict, whose entries are in the plain dict `data`."""

    def __init__(self, given: Any = (), /, **keywords: Any) -> None:
        self.data: dict[Any, Any] = {}
        self.update(given, **keywords)

    @staticmethod
    def __stored__(real: Any) -> dict[str, Any]:
        factory = {"extra": real.default_factory} if isinstance(real, collections.defaultdict) else {}
        return {"data": dict(real.items()), **factory}

    def _has_table_on_heap(self) -> bool:
        return is_on_heap(self.data) and hasattr(self.data, "position_of")

    def __len__(self) -> int:
        return len(self.data)

    def __item_at__(self, position: int) -> Any:
        return key_at(self.data, position)

    def __value_at__(self, position: int) -> Any:
        return value_at(self.data, position)

    def __removals__(self) -> int:
        return removals_of(self.data)

    def __contains__(self, key: Any) -> bool:
        return key in self.data

    def get(self, key: Any, default: Any = None, /) -> Any:
        return self.data.get(key, default)

    def __getitem__(self, key: Any) -> Any:
        return self.data[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.data[key] = value

    def __delitem__(self, key: Any) -> None:
        del self.data[key]

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        return self.data.setdefault(key, default)

    def pop(self, key: Any, default: Any = NotImplemented, /) -> Any:
        return self.data.pop(key) if default is NotImplemented else self.data.pop(key, default)

    def popitem(self) -> Any:
        return self.data.popitem()

    def clear(self) -> None:
        self.data.clear()

    def copy(self) -> Any:
        return type(self)(self)

    def __or__(self, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        joined = self.copy()
        joined.update(other)
        return joined

    def __ror__(self, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        joined = self.copy()
        joined.clear()
        joined.update({**other, **self})
        return joined


@stands_for(collections.OrderedDict)
class _OrderedDict(_Wrapper):
    def __eq__(self: Any, other: Any) -> Any:
        in_order = not isinstance(other, collections.OrderedDict) or list(self) == list(other)
        return in_order and self.data == other

    def popitem(self, last: bool = True) -> Any:
        if not self:
            raise KeyError("dictionary is empty")
        if self._has_table_on_heap():
            return self.data.take(bool(last))  # type: ignore[attr-defined]
        key = key_at(self.data, len(self) - 1 if last else 0)
        return key, self.pop(key)

    def move_to_end(self: Any, key: Any, last: bool = True) -> None:
        if self._has_table_on_heap():
            return self.data.move_to_end(key, bool(last))
        self[key] = self.pop(key)
        if not last:
            for other in list(self)[:-1]:
                self[other] = self.pop(other)


@stands_for(collections.defaultdict, extra="default_factory")
class _DefaultDict(_Wrapper):
    extra: Any

    def __init__(self, factory: Any = None, given: Any = (), /, **keywords: Any) -> None:
        self.data, self.extra = tally(), factory
        self.update(given, **keywords)

    def __getitem__(self, key: Any) -> Any:
        if self._has_table_on_heap() and self.extra is not None:
            if (position := self.data.position_of(key)) >= 0:  # type: ignore[attr-defined]
                return item_at(self.data.extra, position)  # type: ignore[attr-defined]
            self.data[key] = value = self.extra()
            return value
        if self.extra is not None and key not in self.data:
            self.data[key] = self.extra()
        return self.data[key]

    def copy(self) -> Any:
        return _DefaultDict(self.extra, self)


@stands_for(collections.Counter)
class _Counter(_Wrapper):
    def __init__(self, given: Any = (), /, **keywords: Any) -> None:
        self.data = tally()
        self.update(given, **keywords)

    def __getitem__(self, key: Any) -> Any:
        return self.data.get(key, 0)

    def __delitem__(self, key: Any) -> None:
        self.data.pop(key, None)

    def update(self, given: Any = (), /, **keywords: Any) -> None:
        for key, count in given.items() if isinstance(given, dict) else ((key, 1) for key in given):
            self[key] += count
        for key, count in keywords.items():
            self[key] += count

    def subtract(self, given: Any = (), /, **keywords: Any) -> None:
        for counts in (_Counter(given), keywords):
            for key, count in counts.items():
                self[key] -= count

    def elements(self) -> Any:
        return (key for key, count in self.items() for _ in range(count))

    def _combined(self: Any, other: Any, combine: Any) -> Any:
        """The counts above 0, in the order of this one's keys and then of the other's."""
        if not isinstance(other, collections.Counter):
            return NotImplemented
        keys = itertools.chain(self, (key for key in other if key not in self))
        return _of_positive((key, combine(self[key], other[key])) for key in keys)

    def __add__(self, other: Any) -> Any:
        return self._combined(other, operator.add)

    def __sub__(self, other: Any) -> Any:
        return self._combined(other, operator.sub)

    def __and__(self: Any, other: Any) -> Any:
        if not isinstance(other, collections.Counter):
            return NotImplemented
        return _of_positive((key, min(other[key], count)) for key, count in self.items())

    def __pos__(self) -> Any:
        return _of_positive(self.items())

    def __neg__(self) -> Any:
        return _of_positive((key, 0 - count) for key, count in self.items())

    def _keep_positive(self) -> Any:
        for key in [key for key, count in self.items() if not count > 0]:
            del self[key]
        return self

    def __iadd__(self, other: Any) -> Any:
        for key, count in other.items():
            self[key] += count
        return self._keep_positive()

    def __isub__(self, other: Any) -> Any:
        for key, count in other.items():
            self[key] -= count
        return self._keep_positive()

    def __ior__(self, other: Any) -> Any:
        for key, count in other.items():
            if count > self[key]:
                self[key] = count
        return self._keep_positive()

    def __iand__(self, other: Any) -> Any:
        for key, count in self.items():
            if other[key] < count:
                self[key] = other[key]
        return self._keep_positive()

    def __le__(self: Any, other: Any) -> Any:
        if not isinstance(other, collections.Counter):
            return NotImplemented
        return all(self[key] <= other[key] for counts in (self, other) for key in counts)

    def __ge__(self: Any, other: Any) -> Any:
        return other <= self if isinstance(other, collections.Counter) else NotImplemented

    def __or__(self, other: Any) -> Any:
        return self._combined(other, max) if isinstance(other, collections.Counter) else self.data | other

    def __ror__(self, other: Any) -> Any:
        return other | self.data

    def __eq__(self: Any, other: Any) -> Any:
        if isinstance(other, collections.Counter):
            return all(self[key] == other[key] for counts in (self, other) for key in counts)
        return self.data == other

    def total(self) -> Any:
        return sum(self.values())

    def most_common(self, n: Any = None) -> list[Any]:
        if n is None:
            return sorted(self.items(), key=operator.itemgetter(1), reverse=True)
        return heapq.nlargest(n, self.items(), key=operator.itemgetter(1))


def _of_positive(counts: Any) -> Any:
    result = _Counter()
    for key, count in counts:
        if count > 0:
            result[key] = count
    return result
