"""Sets as the keys of a dict: small fixed ones, those that are left in place, and any where there is no heap.

Their order is not known. One whose order could be told is traced again as a table, or is refused.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn

from oarlock.frontend.boundary import entry_values, outside_lists
from oarlock.frontend.boundary.encoding import AS_ADDED
from oarlock.frontend.heap import placement
from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import ReadItems, RewriteItems
from oarlock.frontend.model.table import primitive
from oarlock.frontend.objects import classes
from oarlock.frontend.state.tracer import Tracer


class KeyedSet:
    """`extra` is `AS_ADDED` while adding its keys to an empty set, in order, would make the real one.

    The mark that comes with a key says whether CPython would have come to that key at this point.
    """

    def __init__(self) -> None:
        self.data: dict[Any, None] = {}
        self.extra: Any = AS_ADDED

    def __len__(self) -> int:
        return len(self.data)

    def _as_table(self, *_: Any) -> Any:
        _needs_table(self)

    __iter__ = _pop = _hash = _as_table

    def _empty(self) -> Any:
        return _empty_like(self)

    def _mark(self, key: Any) -> bool:
        return True

    def _entries(self) -> Iterator[tuple[Any, bool]]:
        for key in self.data:
            yield key, False

    def _has(self, key: Any, mark: bool) -> bool:
        _consider_table(self, key, False)
        return key in self.data

    def _put(self, key: Any, mark: bool) -> None:
        _consider_table(self, key, True)
        if not mark:
            self._lose_order()
        self.data[key] = None

    def _take(self, key: Any, mark: bool) -> bool:
        _consider_table(self, key, True)
        if not _is_outside(self):
            self._lose_order()
        return self.data.pop(key, False) is None

    def _lose_order(self, *_: Any) -> None:
        """Only additions and removals of single members can be repeated on a set from outside."""
        if _is_outside(self):
            _needs_table(self)
        self.extra = None

    _reserve = _tidy = _lose_order

    def _merge(self, other: Any) -> None:
        for key, mark in other._entries():
            self._put(key, mark)

    _copy_members = _merge

    def _become(self, other: Any) -> None:
        self._clear()
        self._merge(other)

    def _clear(self) -> None:
        self._lose_order()
        self.data.clear()

    def __shown__(self) -> Any:
        if self.extra is None:
            _needs_table(self)
        return self

    def _in_any_order(self, is_safe: Any) -> Iterator[Any]:
        for key in self.data:
            if is_safe is not None and not is_safe(key):
                _needs_table(self)
            yield key


def needs_table(t: Tracer, box: v.Object) -> NoReturn:
    placement.move_set(t, box.kind, box)


_needs_table = primitive(needs_table)


@primitive
def _is_outside(t: Tracer, box: v.Object) -> bool:
    return box.source is not None


@primitive
def _empty_like(t: Tracer, model: v.Object) -> Any:
    """A table could not be filled from this set, whose order is not known."""
    if placement.is_site_of_tables(t, model.kind):
        needs_table(t, model)
    return t.call(model.kind)


def is_fixed(key: Any) -> bool:
    return all(v.is_constant(x) and admission.is_constant_key(x) for x in v.options_of(key))


def _consider(t: Tracer, box: v.Object, key: Any, is_change: bool) -> None:
    """Make a table of it, unless its dict serves such a key well."""
    for option in v.options_of(key):
        if not isinstance(option, v.Opaque) and v.public_type(option).__hash__ is None:
            if not isinstance(key, v.Choice):
                t.throw(TypeError(f"unhashable type: '{v.public_type(option).__name__}'"))
    if not t.hints.heap.is_available or outside_lists.is_in_place(classes.entry(t, box, "data")):
        return
    if not is_change:
        is_served = not any(isinstance(x, v.Object) or admission.compares_itself(x) for x in v.contained(key))
    elif box.source is None:
        is_served = is_fixed(key)
    else:  # It can still be left in place.
        is_read = any(t.hints.wants(hint(box.source)) for hint in (ReadItems, RewriteItems))
        is_served = not is_read and entry_values.of(t, key) is not None
    if not is_served:
        needs_table(t, box)


_consider_table = primitive(_consider, keeps_choices=True)
