"""Dicts with run-time keys, the views of dicts, and the dicts of `collections`."""

from __future__ import annotations

import collections
import enum
import math
import zlib
from typing import Any

import numpy as np

from oarlock.frontend.intrinsics.dicts import key_at, value_at
from oarlock.frontend.primitives import refuse
from oarlock.frontend.table import implements, primitive, stands_for

_PRIME, _MULTIPLIER = 2**31 - 1, 1_597_334_677


class _View:
    def __init__(self, data: Any) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data)


@stands_for(type({}.keys()))
class _Keys(_View):
    def __item_at__(self, position: int) -> Any:
        return key_at(self.data, position)

    def __contains__(self, key: Any) -> bool:
        return key in self.data

    def __and__(self: Any, other: Any) -> Any:
        return set(self).intersection(other)

    def __or__(self: Any, other: Any) -> Any:
        return set(self).union(other)

    def __sub__(self: Any, other: Any) -> Any:
        return set(self).difference(other)

    def __eq__(self: Any, other: Any) -> Any:
        return set(self) == (set(other) if isinstance(other, type(self)) else other)

    def __ne__(self, other: Any) -> Any:
        return not self == other


@stands_for(type({}.values()))
class _Values(_View):
    def __item_at__(self, position: int) -> Any:
        return value_at(self.data, position)


@stands_for(type({}.items()))
class _Items(_View):
    def __item_at__(self, position: int) -> Any:
        return key_at(self.data, position), value_at(self.data, position)


class _Mapping:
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
    implements(getattr(dict, _name))(getattr(_Mapping, _name))


@implements(dict.copy)
def _copy(self: Any) -> Any:
    return {**self}


@implements(dict.__or__)
def _merged(self: Any, other: Any) -> Any:
    return {**self, **other}


@implements(vars(dict)["fromkeys"])
def _from_keys(keys: Any, value: Any = None, /) -> Any:
    return {key: value for key in keys}  # noqa: C420


@primitive
def _hash(t: Any, key: Any) -> Any:
    """Equal keys have equal hashes, whatever their types."""
    return zlib.crc32(key.encode(errors="replace")) if isinstance(key, str) else t.call(_hash_by_type, key)


def _hash_by_type(key: Any) -> int:
    if isinstance(key, tuple):
        mixed = 1
        for part in key:
            mixed = (mixed * _MULTIPLIER + _hash(part)) % _PRIME
        return mixed
    if isinstance(key, np.ndarray | list | dict | set):
        raise TypeError(f"unhashable type: '{type(key).__name__}'")
    if isinstance(key, int | np.integer | np.bool_):
        return int(key) % _PRIME * _MULTIPLIER % _PRIME
    if isinstance(key, float | np.floating):
        number = float(key)
        if not abs(number) < 2.0**63:
            return 0
        return (_hash(math.floor(number)) + int(number % 1 * 2.0**52)) % _PRIME
    if not (key is None or isinstance(key, enum.Enum)):
        refuse(f"this {type(key).__name__} cannot be a run-time key", "use numbers, or tuples of them")
    return 0


@stands_for(dict)
class HashTable(_Mapping):
    """The entries are in order in three lists. Each slot holds an entry's position, or -1."""

    copy, __or__ = _copy, _merged

    def __init__(self) -> None:
        self.data: list[Any] = []
        self.extra: list[Any] = []
        self.hashes: list[int] = []
        self.slots = [-1]

    def _find(self, key: Any) -> tuple[int, int, int]:
        """The key's position or -1, its slot, and its hash."""
        mixed = _hash(key)
        slot = mixed % len(self.slots)
        while (position := self.slots[slot]) >= 0 and not self.data[position] == key:
            slot = (slot + 1) % len(self.slots)
        return position, slot, mixed

    def _rebuild(self) -> None:
        slots = self.slots
        slots.clear()
        for _ in range(4 * len(self.data) + 1):
            slots.append(-1)
        for position, mixed in enumerate(self.hashes):
            while slots[slot := mixed % len(slots)] >= 0:
                mixed += 1
            slots[slot] = position

    def _add(self, key: Any, value: Any, slot: int, mixed: int) -> None:
        self.slots[slot] = len(self.data)
        self.data.append(key)
        self.extra.append(value)
        self.hashes.append(mixed)
        if 2 * len(self.data) >= len(self.slots):
            self._rebuild()

    def __len__(self) -> int:
        return len(self.data)

    def __item_at__(self, position: int) -> Any:
        return self.data[position]

    def __contains__(self, key: Any) -> bool:
        return self._find(key)[0] >= 0

    def get(self, key: Any, default: Any = None, /) -> Any:
        position = self._find(key)[0]
        return self.extra[position] if position >= 0 else default

    def _position(self, key: Any) -> int:
        position = self._find(key)[0]
        if position < 0:
            raise KeyError(key)
        return position

    def __getitem__(self, key: Any) -> Any:
        return self.extra[self._position(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        position, slot, mixed = self._find(key)
        if position >= 0:
            self.extra[position] = value
        else:
            self._add(key, value, slot, mixed)

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        position, slot, mixed = self._find(key)
        if position < 0:
            self._add(key, default, slot, mixed)
        return self.extra[position]

    def __value_at__(self, position: int) -> Any:
        return self.extra[position]

    def __delitem__(self, key: Any) -> None:
        position = self._position(key)
        del self.data[position], self.extra[position], self.hashes[position]
        self._rebuild()


class _Wrapper(_Mapping):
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
