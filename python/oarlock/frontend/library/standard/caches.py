"""`functools.cache` and `lru_cache`, for functions that are defined in compiled code."""

from __future__ import annotations

import enum
import functools
import sys
from typing import Any

from oarlock.frontend.intrinsics.sequences import item_at
from oarlock.frontend.library.standard.hash_tables import HashTable, stored_hash
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import implements, primitive
from oarlock.frontend.objects import instances
from oarlock.frontend.state.restarts import Restart
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported

_INFO = type(functools.cache(len).cache_info())


class _Mark(enum.Enum):
    KEYWORDS = "follow in the key"


@primitive
def _made_on_heap(t: Tracer, kind: type) -> v.Object:
    """A recursive function changes it, and only the heap is shared with that."""
    t.hints.turn_heap_on()
    if not t.hints.heap.is_on:
        raise Unsupported("a cached function cannot be compiled here", "keep its results in an array")
    t.hints.heap.sites.add((t.site(), kind))
    return instances.instantiate(t, kind, (), {})


@primitive
def _begin_call(t: Tracer, function: Any) -> None:
    """Its cache decides how deep a recursion goes, so inlining one would only cost steps."""
    t.frame.stands_for_c_call = sys.version_info < (3, 12)  # Since then, only Python's own frames count.
    if isinstance(function, v.Function) and (own := function.key.definition) not in t.hints.heap.recursive:
        if any(frame.code.definition is own for frame in t.frame.users_frames()):
            t.hints.heap.recursive.add(own)
            raise Restart


def _key_of(args: tuple[Any, ...], keywords: dict[str, Any], typed: bool) -> Any:
    """As in CPython, a lone `int` or `str` is its own key, so `f(1)` and `f(1.0)` are cached apart."""
    if not (typed or keywords) and len(args) == 1 and (type(args[0]) is int or type(args[0]) is str):
        return args[0]
    key = (*args, _Mark.KEYWORDS, *keywords.items()) if keywords else args
    return (*key, *map(type, (*args, *keywords.values()))) if typed else key


class _Counts:
    def __init__(self) -> None:
        self.hits = self.misses = 0


class _Cached:
    def __init__(self, function: Any, maxsize: int | None, typed: bool) -> None:
        self.__wrapped__, self._maxsize, self._typed = function, maxsize, typed
        self._results: HashTable = _made_on_heap(HashTable)
        self._counts: _Counts = _made_on_heap(_Counts)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        _begin_call(self.__wrapped__)
        results, key, mixed = self._results, _key_of(args, keywords, self._typed), 0
        if self._maxsize != 0:
            position, slot = results.search(key, mixed := stored_hash(key))
            if position >= 0:
                self._counts.hits += 1
                result = item_at(results.extra, position)
                if self._maxsize is not None:
                    results.make_last(position, slot)
                return result
        self._counts.misses += 1
        result = self.__wrapped__(*args, **keywords)
        if self._maxsize is None:
            results.store(key, result, mixed)
        elif self._maxsize != 0:
            position, slot = results.search(key, mixed)
            if position < 0:  # The call may have cached this key itself.
                results.add(key, result, mixed, slot)
                if len(results) > self._maxsize:
                    results.take(False)
        return result

    def cache_clear(self) -> None:
        self._results.clear()
        self._counts.hits = self._counts.misses = 0

    def cache_info(self) -> Any:
        return _INFO(self._counts.hits, self._counts.misses, self._maxsize, len(self._results))

    def cache_parameters(self) -> dict[str, Any]:
        return {"maxsize": self._maxsize, "typed": self._typed}


@implements(functools.lru_cache)
def _lru_cache(maxsize: Any = 128, typed: Any = False) -> Any:
    if callable(maxsize) and isinstance(typed, bool):
        return _Cached(maxsize, 128, typed)
    if not (maxsize is None or isinstance(maxsize, int)):
        raise TypeError("Expected first argument to be an integer, a callable, or None")
    return lambda function: _Cached(function, None if maxsize is None else max(maxsize, 0), typed)


@implements(functools.cache)
def _cache(user_function: Any, /) -> Any:
    return _Cached(user_function, None, False)
