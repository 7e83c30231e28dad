"""The dicts of `collections`."""

from __future__ import annotations

import collections
from typing import Any

from oarlock.frontend.intrinsics.dicts import key_at, value_at
from oarlock.frontend.primitives import refuse
from oarlock.frontend.standard.mappings import Mapping
from oarlock.frontend.table import stands_for


class _Wrapper(Mapping):
    """A subclass of dict, whose entries are in the plain dict `data`."""

    def __init__(self, given: Any = (), /, **keywords: Any) -> None:
        self.data: dict[Any, Any] = {}
        self.update(given, **keywords)

    def __len__(self) -> int:
        return len(self.data)

    def __item_at__(self, position: int) -> Any:
        return key_at(self.data, position)

    def __value_at__(self, position: int) -> Any:
        return value_at(self.data, position)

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

    def copy(self) -> Any:
        return type(self)(self)


@stands_for(collections.OrderedDict)
class _OrderedDict(_Wrapper):
    def __eq__(self: Any, other: Any) -> Any:
        in_order = not isinstance(other, collections.OrderedDict) or list(self) == list(other)
        return in_order and self.data == other

    def popitem(self, last: bool = True) -> Any:
        if not self:
            raise KeyError("dictionary is empty")
        key = key_at(self.data, len(self) - 1 if last else 0)
        return key, self.pop(key)

    def move_to_end(self: Any, key: Any, last: bool = True) -> None:
        self[key] = self.pop(key)
        if not last:
            for other in list(self)[:-1]:
                self[other] = self.pop(other)


@stands_for(collections.defaultdict, extra="default_factory")
class _DefaultDict(_Wrapper):
    extra: Any

    def __init__(self, factory: Any = None, given: Any = (), /, **keywords: Any) -> None:
        self.data, self.extra = {}, factory
        self.update(given, **keywords)

    def __getitem__(self, key: Any) -> Any:
        if self.extra is not None and key not in self.data:
            self.data[key] = self.extra()
        return self.data[key]

    def copy(self) -> Any:
        return _DefaultDict(self.extra, self)


@stands_for(collections.Counter)
class _Counter(_Wrapper):
    def __getitem__(self, key: Any) -> Any:
        return self.data.get(key, 0)

    def __delitem__(self, key: Any) -> None:
        self.data.pop(key, None)

    def update(self, given: Any = (), /, **keywords: Any) -> None:
        for key, count in given.items() if isinstance(given, dict) else ((key, 1) for key in given):
            self[key] += count
        for key, count in keywords.items():
            self[key] += count

    def __ior__(self, other: Any) -> Any:
        refuse("`|=` on a Counter is not supported", "write a loop over the other's items")

    def __eq__(self: Any, other: Any) -> Any:
        if isinstance(other, collections.Counter):
            return all(self[key] == other[key] for counts in (self, other) for key in counts)
        return self.data == other

    def total(self) -> Any:
        return sum(self.values())

    def most_common(self, n: Any = None) -> list[Any]:
        ranked = sorted(self.items(), key=lambda item: item[1], reverse=True)
        return ranked if n is None else ranked[: max(n, 0)]
