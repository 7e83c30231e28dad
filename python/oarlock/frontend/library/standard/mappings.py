"""The methods and the views that all dicts share."""

from __future__ import annotations

from typing import Any

from oarlock.frontend.intrinsics.dicts import key_at, value_at
from oarlock.frontend.library.standard.view_sets import SetLike
from oarlock.frontend.model.table import implements, stands_for
from oarlock.frontend.objects.protocols import removals_of


class _View:
    def __init__(self, data: Any) -> None:
        self.data = data

    def __viewed__(self) -> Any:
        return self.data

    def __removals__(self) -> int:
        return removals_of(self.data)

    def __len__(self) -> int:
        return len(self.data)


@stands_for(type({}.keys()))
class _Keys(_View, SetLike):
    def __item_at__(self, position: int) -> Any:
        return key_at(self.data, position)

    def __contains__(self, key: Any) -> bool:
        return key in self.data


@stands_for(type({}.values()))
class _Values(_View):
    def __item_at__(self, position: int) -> Any:
        return value_at(self.data, position)


@stands_for(type({}.items()))
class _Items(_View, SetLike):
    def __contains__(self, item: Any) -> bool:
        is_pair = isinstance(item, tuple) and len(item) == 2
        return is_pair and item[0] in self.data and item[1] in (self.data[item[0]],)

    def __item_at__(self, position: int) -> Any:
        return key_at(self.data, position), value_at(self.data, position)


class Mapping:
    """All that follows from getting, setting and deleting an item. Plain dicts share it."""

    def keys(self: Any) -> Any:
        return _Keys(self)

    def values(self: Any) -> Any:
        return _Values(self)

    def items(self: Any) -> Any:
        return _Items(self)

    def update(self: Any, given: Any = (), /, **keywords: Any) -> None:
        for key, value in given.items() if isinstance(given, dict) else given:
            self[key] = value
        for key, value in keywords.items():
            self[key] = value

    def __ior__(self: Any, other: Any) -> Any:
        self.update(other)
        return self

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        return len(self) == len(other) and all(key in other and other[key] == self[key] for key in self)

    def __ne__(self: Any, other: Any) -> Any:
        return not self == other

    def setdefault(self: Any, key: Any, default: Any = None, /) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self: Any, key: Any, default: Any = NotImplemented, /) -> Any:
        if key not in self:
            if default is NotImplemented:
                raise KeyError(key)
            return default
        value = self[key]
        del self[key]
        return value

    def popitem(self: Any) -> Any:
        if not self:
            raise KeyError("popitem(): dictionary is empty")
        key = key_at(self, len(self) - 1)
        return key, self.pop(key)

    def clear(self: Any) -> None:
        for key in list(self):
            del self[key]


for _name in "keys values items update __ior__ __eq__ __ne__ setdefault pop popitem clear".split():
    implements(getattr(dict, _name))(getattr(Mapping, _name))


@implements(dict.copy)
def copied(self: Any) -> Any:
    return {**self}


@implements(dict.__or__)
def merged(self: Any, other: Any) -> Any:
    return {**self, **other} if isinstance(other, dict) else NotImplemented


@implements(vars(dict)["fromkeys"])
def _from_keys(keys: Any, value: Any = None, /) -> Any:
    return {key: value for key in keys}  # noqa: C420
