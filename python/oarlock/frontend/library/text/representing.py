"""`repr` of the containers and dataclasses on the heap that lead to text which only compiled code can make."""

from __future__ import annotations

import collections
import dataclasses
import sys
from typing import Any

from oarlock.frontend.boundary import formatting
from oarlock.frontend.heap import slots
from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.shapes import ITEM
from oarlock.frontend.model.table import implements, primitive
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops import heap

_SHOWS_PAIRS = sys.version_info < (3, 12)
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))


@implements(formatting.HEAP_REPR)
def _repr(value: Any) -> str:
    """As in CPython, an object that is met again inside itself is cut short."""
    if (identity := _identity(value)) is None:
        return _in_full(value)
    unfinished = _unfinished_objects()
    if identity in unfinished:
        return _cut_short(value)
    unfinished.append(identity)
    if not _may_be_caught():
        text = _in_full(value)
        del unfinished[-1]
        return text
    try:
        return _in_full(value)
    finally:
        del unfinished[-1]


def _cut_short(value: Any) -> str:
    if type(value) is collections.defaultdict:
        return f"defaultdict({value.default_factory!r}, {{...}})"
    if isinstance(value, set | frozenset):
        return f"{type(value).__name__}(...)"
    if isinstance(value, list | collections.deque):
        return "[...]"
    return "{...}" if type(value) is dict else "(...)" if isinstance(value, tuple) else "..."


def _items(items: Any) -> str:
    return ", ".join(repr(item) for item in items)


def _entries(pairs: Any) -> str:
    return "{" + ", ".join(f"{key!r}: {item!r}" for key, item in pairs) + "}"


def _in_full(value: Any) -> str:
    kind = type(value)
    if kind is list:
        return f"[{_items(value)}]"
    if kind is tuple:
        return f"({_items(value)}{',' * (len(value) == 1)})"
    if kind is dict:
        return _entries(value.items())
    if kind is collections.deque:
        return f"deque([{_items(value)}]" + (")" if value.maxlen is None else f", maxlen={value.maxlen})")
    if kind is collections.defaultdict:
        return f"defaultdict({value.default_factory!r}, {_entries(value.items())})"
    if kind in _VIEWS:
        return f"{kind.__name__}([{_items(value)}])"
    if isinstance(value, set | frozenset | dict):
        return _unless_empty(value) if value else f"{kind.__name__}()"
    return f"{kind.__qualname__}({', '.join([f'{x}={getattr(value, x)!r}' for x in _shown_fields(value)])})"


def _unless_empty(value: Any) -> str:
    if isinstance(value, set | frozenset):
        return f"{{{_items(value)}}}" if isinstance(value, set) else f"frozenset({{{_items(value)}}})"
    if isinstance(value, collections.Counter):
        return f"Counter({_entries(value.most_common())})"
    return (
        f"OrderedDict([{_items(value.items())}])"
        if _SHOWS_PAIRS
        else f"OrderedDict({_entries(value.items())})"
    )


@primitive
def _shown_fields(t: Tracer, record: v.Object) -> tuple[str, ...]:
    if not dataclasses.is_dataclass(record.kind):
        t.call(refuse, f"compiled code cannot format this {record.kind.__name__} in data of run-time size")
    return formatting.shown_names(record.kind)


@primitive
def _unfinished_objects(t: Tracer) -> v.Object:
    slots.admit(t, shape := t.hints.heap.shape_at(formatting.HEAP_REPR, list), ITEM, 0)
    return v.on_heap(shape, t.literals.unfinished_objects, born=0)


@primitive
def _identity(t: Tracer, box: v.Object) -> v.Number | None:
    """Only an object on the heap can be inside itself."""
    return v.Number(t.emit(heap.identity, box.handle.value)) if box.is_on_heap else None


@primitive
def _may_be_caught(t: Tracer) -> bool:
    return bool(t.path.handlers)
