"""The methods of sets and frozensets, for both ways of storing one.

Each walks the same operand as CPython's does, and makes room at the same moments, since that decides the result's order.
"""

from __future__ import annotations

from typing import Any

from oarlock.frontend.evaluation.calls import evaluate_now
from oarlock.frontend.evaluation.library_callees import traced_once
from oarlock.frontend.heap import placement
from oarlock.frontend.library.primitives import is_known
from oarlock.frontend.library.standard.flag_sets import FlagSet
from oarlock.frontend.library.standard.key_hashes import are_one_key
from oarlock.frontend.library.standard.keyed_sets import KeyedSet, is_fixed, needs_table
from oarlock.frontend.library.standard.set_tables import new_table, table_of
from oarlock.frontend.limits import SMALL_LIST
from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import STAND_INS, implements, intrinsic, primitive, stands_for
from oarlock.frontend.objects import classes
from oarlock.frontend.state.tracer import Tracer


def _operator(method: Any) -> Any:
    """An operator takes only sets, where its method takes any iterable."""
    return lambda self, other: method(self, other) if isinstance(other, set | frozenset) else NotImplemented


def _in_place(method: Any) -> Any:
    def update(self: Any, other: Any) -> Any:
        method(self, other)
        return self

    return _operator(update)


def _as_key(key: Any) -> Any:
    """A set may be searched for, though it can be no member."""
    return frozenset(key) if isinstance(key, set) else key


class _Algebra:
    """What sets and frozensets share."""

    def __contains__(self: Any, key: Any) -> bool:
        key = _as_key(key)
        return self._has(key, self._mark(key))

    def _add_all(self: Any, other: Any, is_new: bool = False) -> None:
        if not isinstance(other, set | frozenset):
            if type(other) is dict:
                self._reserve(len(other))
            for key in _unrolled(self, other):
                self._put(key, self._mark(key))
        elif is_new:
            self._copy_members(_alike(self, other))
        elif (other := _alike(self, other)) is not self:
            self._merge(other)

    def _made_of(self: Any, items: Any) -> Any:
        made = self._empty()
        made._add_all(items, True)
        return made

    def union(self, *others: Any) -> Any:
        return self._union_of(others)

    def intersection(self, *others: Any) -> Any:
        return self._intersection_of(others)

    def difference(self, *others: Any) -> Any:
        return self._difference_of(others)

    def _union_of(self: Any, others: Any) -> Any:
        joined = self._made_of(self)
        for other in others:
            if not isinstance(other, set | frozenset) or (other := _alike(self, other)) is not self:
                joined._add_all(other)
        return joined

    def _intersection_of(self: Any, others: Any) -> Any:
        common = self if others else self._made_of(self)
        for other in others:
            common = common._intersection(other)
        return common

    def _intersection(self: Any, other: Any) -> Any:
        if isinstance(other, set | frozenset):
            return self._common(_alike(self, other))
        common = self._empty()
        for key in _unrolled(self, other):
            if self._has(key, mark := self._mark(key)):
                common._put(key, mark)
                if len(common) >= len(self):
                    break
        return common

    @traced_once
    def _common(self: Any, other: Any) -> Any:
        if other is self:
            return self._made_of(self)
        if len(other) > len(self):
            return self._empty()._selected(self, other, True)
        return self._empty()._selected(other, self, True)

    @traced_once
    def _selected(self: Any, walked: Any, searched: Any, is_found: bool) -> Any:
        for key, mark in walked._entries():
            if (key in searched if type(searched) is dict else searched._has(key, mark)) == is_found:
                self._put(key, mark)
        return self

    def _difference_of(self: Any, others: Any) -> Any:
        left = self._difference(others[0]) if others else self._made_of(self)
        for other in others[1:]:
            left._remove_all(other)
        return left

    def _difference(self: Any, other: Any) -> Any:
        other = _alike(self, other)
        if (isinstance(other, set | frozenset) or type(other) is dict) and len(self) >> 2 <= len(other):
            return self._empty()._selected(self, other, False)
        left = self._made_of(self)
        left._remove_all(other)
        return left

    def _remove_all(self: Any, other: Any) -> None:
        if isinstance(other, set | frozenset):
            return self._remove_members(_alike(self, other))
        for key in _unrolled(self, other):
            self._take(key, self._mark(key))
        self._tidy()

    @traced_once
    def _remove_members(self: Any, other: Any) -> None:
        if other is self:
            return self._clear()
        if _is_table(self) and len(other) >> 3 > len(self):
            for key, mark in self._entries():
                if other._has(key, mark):
                    self._take(key, mark)
        else:
            for key, mark in other._entries():
                self._take(key, mark)
        self._tidy()

    def symmetric_difference(self: Any, other: Any, /) -> Any:
        made = self._made_of(other)
        made._toggle_members(self)
        return made

    @traced_once
    def _toggle_members(self: Any, other: Any) -> None:
        if other is self:
            return self._clear()
        for key, mark in other._entries():
            self._toggle(key, mark)

    def _toggle(self: Any, key: Any, mark: Any) -> None:
        if not self._take(key, mark):
            self._put(key, mark)

    @traced_once
    def _has_any(self: Any, searched: Any, is_found: bool) -> bool:
        """Whether `searched` has one of the members, or whether it lacks one."""
        for key, mark in self._entries():
            if searched._has(key, mark) == is_found:
                return True
        return False

    def isdisjoint(self: Any, other: Any, /) -> bool:
        if not isinstance(other, set | frozenset):
            return not any(self._has(key, self._mark(key)) for key in other)
        other = _alike(self, other)
        return not (self._has_any(other, True) if len(other) > len(self) else other._has_any(self, True))

    def issubset(self: Any, other: Any, /) -> bool:
        other = _alike(self, other) if isinstance(other, set | frozenset) else self._made_of(other)
        return len(self) <= len(other) and (other is self or not self._has_any(other, False))

    def issuperset(self: Any, other: Any, /) -> bool:
        if isinstance(other, set | frozenset):
            return _alike(self, other).issubset(self)
        return all(self._has(key, self._mark(key)) for key in other)

    def _equals(self: Any, other: Any) -> bool:
        return len(self) == len(other) and self.issubset(other)

    def _differs(self: Any, other: Any) -> bool:
        return not self._equals(other)

    def _is_smaller(self: Any, other: Any) -> bool:
        return len(self) < len(other) and self.issubset(other)

    def _is_larger(self: Any, other: Any) -> bool:
        return len(self) > len(other) and self.issuperset(other)

    __or__, __and__, __sub__, __xor__ = map(
        _operator, (union, intersection, difference, symmetric_difference)
    )
    __eq__, __ne__, __le__, __ge__ = map(_operator, (_equals, _differs, issubset, issuperset))
    __lt__, __gt__ = map(_operator, (_is_smaller, _is_larger))


class _Frozen(_Algebra):
    def copy(self) -> Any:
        return self

    def __hash__(self: Any) -> int:
        return self._hash()


class _Mutable(_Algebra):
    def copy(self) -> Any:
        return self._made_of(self)

    def add(self: Any, key: Any, /) -> None:
        self._put(key, self._mark(key))

    def discard(self: Any, key: Any, /) -> None:
        key = _as_key(key)
        self._take(key, self._mark(key))

    def remove(self: Any, key: Any, /) -> None:
        wanted = _as_key(key)
        if not self._take(wanted, self._mark(wanted)):
            raise KeyError(key)

    def pop(self: Any) -> Any:
        if not self:
            raise KeyError("pop from an empty set")
        return self._pop()

    def clear(self: Any) -> None:
        self._clear()

    def update(self, *others: Any) -> None:
        self._update_of(others)

    def _update_of(self, others: Any) -> None:
        for other in others:
            self._add_all(other)

    def intersection_update(self: Any, *others: Any) -> None:
        self._become(self.intersection(*others))

    def difference_update(self, *others: Any) -> None:
        for other in others:
            self._remove_all(other)

    def symmetric_difference_update(self: Any, other: Any, /) -> None:
        if type(other) is dict:
            for key in other:
                self._toggle(key, self._mark(key))
        else:
            self._toggle_members(
                _alike(self, other) if isinstance(other, set | frozenset) else self._made_of(other)
            )

    __ior__, __iand__ = _in_place(update), _in_place(intersection_update)
    __isub__, __ixor__ = _in_place(difference_update), _in_place(symmetric_difference_update)


class _Table(_Mutable, FlagSet):
    __stands_for__ = set


class _FrozenTable(_Frozen, FlagSet):
    __stands_for__ = frozenset


@stands_for(set)
class _Keyed(_Mutable, KeyedSet):
    __on_heap__ = _Table


@stands_for(frozenset)
class _FrozenKeyed(_Frozen, KeyedSet):
    __on_heap__ = _FrozenTable


def in_any_order(items: Any, is_safe: Any = None) -> Any:
    """What to loop over if the order cannot be told, provided that each item `is_safe`."""
    is_keyed = isinstance(items, set | frozenset) and not is_known(items) and not _is_table(items)
    return items._in_any_order(is_safe) if is_keyed else items


@primitive
def _is_table(t: Tracer, box: v.Object) -> bool:
    return box.is_on_heap


@primitive
def _unrolled(t: Tracer, box: v.Object, items: Any) -> Any:
    """A long text has few letters, and a short range few numbers, which need no run-time loop."""
    if isinstance(items, str | bytes):
        return tuple(dict.fromkeys(items))
    is_short = isinstance(items, range) and not items[SMALL_LIST:]
    return tuple(items) if is_short and not box.is_on_heap else items


@primitive
def _alike(t: Tracer, model: v.Object, other: Any) -> Any:
    """`other`, stored as `model` is if it is a set."""
    if type(other) is frozenset:
        return table_of(t, other) if model.is_on_heap else _keys_of(t, other)
    if v.public_type(other) in (set, frozenset):
        classes.bases_of(other)
        if model.is_on_heap != other.is_on_heap:
            needs_table(t, other if model.is_on_heap else model)
    return other


def _keys_of(t: Tracer, constant: frozenset[Any]) -> v.Object:
    keys = t.new_dict(dict.fromkeys(constant))
    # Should it have to be a table, so must all the sets that it is used with.
    made = classes.new_record(t, _FrozenKeyed, {"data": keys, "extra": None})
    made.made_at = None
    return made


def _holds_constants(t: Tracer, items: Any) -> bool:
    if v.python_type(items) is list and not items.is_on_heap and items.source is None:
        items = held.parts if isinstance(held := t.read(items), v.Items) else ()
    if isinstance(items, range):
        return bool(items) and not items[SMALL_LIST:]
    return isinstance(items, tuple | str | bytes | frozenset) and bool(items) and is_fixed(items)


def _new_set(t: Tracer, real: type, items: Any) -> v.Object:
    kind = STAND_INS[real]
    is_table = t.hints.heap.is_on and not (real is set and _holds_constants(t, items))
    made = new_table(t, real) if is_table or placement.is_site_of_tables(t, kind) else t.call(kind)
    t.call(_Algebra._add_all, made, items, True)
    return made


@intrinsic(set)
def _set(t: Tracer, items: Any = (), /) -> v.Object:
    return _new_set(t, set, items)


@intrinsic(frozenset)
def _frozenset(t: Tracer, items: Any = (), /) -> Any:
    """One that is made of constants is a constant too, unless the heap is in use."""
    if v.public_type(items) is frozenset:
        return items
    if not t.hints.heap.is_on and (is_fixed(items) or _holds_constants(t, items)):
        return evaluate_now(t, frozenset, t.constant(items, "the members"))
    return _new_set(t, frozenset, items)


@primitive
def _opened(t: Tracer, constant: frozenset[Any], needs_order: bool) -> v.Object:
    if needs_order and not t.hints.heap.is_available:
        placement.move_set(t, _FrozenKeyed)
    return table_of(t, constant) if needs_order or t.hints.heap.is_on else _keys_of(t, constant)


def _receiver(real: type, name: str, given: Any) -> Any:
    if not isinstance(given, real):
        kinds = f"'{real.__name__}' objects doesn't apply to a '{type(given).__name__}' object"
        raise TypeError(f"descriptor '{name}' for {kinds}")
    return _opened(given, False) if is_known(given) else given


def _unbound(real: type, name: str) -> Any:
    """As in `set.union(a, b)`. A constant frozenset has these as its methods."""

    def method(self: Any, *others: Any) -> Any:
        if name.startswith("__") and not isinstance(others[0], set | frozenset):
            return NotImplemented
        return getattr(_receiver(real, name, self), name)(*others)

    return method


def _spreading(real: Any, name: str) -> Any:
    """As in `set.union(*sets)`, of which only the run may know the number."""

    def method(others: list[Any], *bound: Any) -> Any:
        if not (bound or others):
            raise TypeError(f"unbound method {real.__name__}.{name}() needs an argument")
        first, rest = (bound[0], others) if bound else (others[0], others[1:])
        return getattr(_receiver(real, name, first), f"_{name}_of")(rest)

    return method


_SHARED_METHODS = (
    *"union intersection difference symmetric_difference isdisjoint issubset issuperset".split(),
    *(f"__{x}__" for x in "or and sub xor eq ne le ge lt gt".split()),
)
for _real, _own in ((set, "add discard remove pop clear copy update".split()), (frozenset, [])):
    for _name in (*_SHARED_METHODS, *_own):
        implements(getattr(_real, _name))(_unbound(_real, _name))
for _name in ("union", "intersection", "difference", "update"):
    for _owner, _kind in ((set, set), (frozenset, frozenset), (_Mutable, (set, frozenset))):
        if hasattr(_owner, _name):
            implements(("spread", id(getattr(_owner, _name))))(_spreading(_kind, _name))


@implements("constant_sets.as_table")
def _as_table(items: Any) -> Any:
    return _opened(items, True) if is_known(items) else items


@intrinsic(frozenset.__contains__)
def _constant_contains(t: Tracer, self: frozenset[Any], key: Any) -> Any:
    if len(self) > SMALL_LIST and t.hints.heap.is_available:
        return t.call(_Algebra.__contains__, table_of(t, self), key)
    return t.call(_is_among, tuple(self), key)


class _Searched:
    """A display that is only searched, as in `x in {a, b}`."""

    def __init__(self, keys: tuple[Any, ...]) -> None:
        self.keys = keys

    def __contains__(self, key: Any) -> bool:
        return _is_among(self.keys, key)


@implements("constant_sets.searched")
def _searched(keys: tuple[Any, ...]) -> Any:
    return _Searched(keys) if _are_plain(keys) else set(keys)


def _is_among(keys: tuple[Any, ...], key: Any) -> bool:
    return any(are_one_key(x, key) for x in keys) if _are_plain(key) else key in set(keys)


def _has_plain_parts(t: Tracer, keys: Any) -> bool:
    """Whether it is sure to have a hash, which agrees with its `==`, so that there is no need to take it."""
    parts = (x for x in v.contained(keys) if not isinstance(x, v.Choice))
    return not any(
        isinstance(x, v.Object) or v.public_type(x).__hash__ is None or admission.compares_itself(x)
        for x in parts
    )


_are_plain = primitive(_has_plain_parts, keeps_choices=True)
