"""A `bytearray` that compiled code makes. Its bytes are a list on the heap, whose vector can be read as text."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.heap import lists, slots
from oarlock.frontend.intrinsics.sequences import item_at, position_in, set_at, slice_positions
from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.library.text.primitives import code_at, run
from oarlock.frontend.library.text.sequence import as_count
from oarlock.frontend.model import values as v
from oarlock.frontend.model.shapes import ITEM
from oarlock.frontend.model.table import primitive, stands_for
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings import views
from oarlock_dialect.ops import heap, text
from oarlock_dialect.schema import Unsupported

_OUT_OF_RANGE = "bytearray index out of range"
_READING = """count decode endswith find hex index isalnum isalpha isascii isdigit islower isspace istitle isupper
rfind rindex startswith""".split()
_MAKING = """capitalize center expandtabs join ljust lower lstrip removeprefix removesuffix replace rjust rstrip strip
swapcase title translate upper zfill""".split()


@primitive
def _new_rows(t: Tracer, contents: Any) -> v.Object:
    t.hints.turn_heap_on()
    if not t.hints.heap.is_on:
        raise Unsupported("a `bytearray` cannot be compiled here", "use an array of uint8")
    slots.admit(t, shape := t.hints.heap.shape_at(bytearray, list), ITEM, np.uint8(0))
    return v.on_heap(shape, views.apply(t, text.repeat, contents, 1).handle.value)


@primitive
def _passing_view(t: Tracer, rows: v.Object) -> v.String:
    """It must be neither kept nor added to, since these rows do change."""
    return views.whole(t, bytes, rows.handle.value)


@primitive
def _splice(t: Tracer, rows: v.Object, start: Any, count: Any, new: Any) -> None:
    """Replace `count` rows."""
    given, target, layout = views.as_string(t, new), (rows.handle.value, t.ssa(start)), views.layout(bytes)
    if not v.identical(count, given.length):
        lists.remove(t, rows, start, count)
        t.emit(heap.vector_insert, *target, t.ssa(given.length), **layout)
    t.emit(heap.vector_copy, *target, *map(t.ssa, given.parts), **layout)


def _byte(number: Any) -> Any:
    if not 0 <= (code := as_count(number)) < 256:
        raise ValueError("byte must be in range(0, 256)")
    return np.uint8(code)


def _plain(value: Any) -> Any:
    return value.__bytes__() if isinstance(value, bytearray) else value  # type: ignore[attr-defined]


def _as_bytes(values: Any) -> bytes:
    if isinstance(values, bytes | bytearray):
        return _plain(values)
    if isinstance(values, str | int | np.ndarray | np.generic):
        refuse(f"compiled code cannot put this {type(values).__name__} into a `bytearray`")
    return bytes(_byte(number) for number in values)


@stands_for(bytearray)
class _ByteArray:
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, source: Any = b"", *encoding: Any) -> None:
        is_listed = not isinstance(source, str | bytes | bytearray | int | np.ndarray | np.generic)
        self.data = _new_rows(_as_bytes(source) if is_listed else bytes(source, *encoding))

    def __bytes__(self) -> bytes:
        return run("repeat", _passing_view(self.data), 1)

    def __array__(self, *args: Any, **kwargs: Any) -> None:
        refuse("compiled code cannot make an array of a `bytearray`", "make an array of uint8 in its place")

    def __int__(self) -> int:
        return int(_passing_view(self.data))

    def __float__(self) -> float:
        return float(_passing_view(self.data))

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Any:
        for byte in self.data:
            yield int(byte)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _ByteArray(_passing_view(self.data)[index])
        return int(item_at(self.data, position_in(self.data, operator.index(index), _OUT_OF_RANGE)))

    def __setitem__(self, index: Any, value: Any) -> None:
        if not isinstance(index, slice):
            byte = _byte(value)
            return set_at(self.data, position_in(self.data, operator.index(index), _OUT_OF_RANGE), byte)
        places, new = slice_positions(len(self), index.start, index.stop, index.step), _as_bytes(value)
        if places.step == 1:
            _splice(self.data, places.start, len(places), new)
        elif not new:
            del self.data[index]
        elif len(new) != len(places):
            raise ValueError(
                f"attempt to assign bytes of size {len(new)} to extended slice of size {len(places)}"
            )
        else:
            for count, place in enumerate(places):
                set_at(self.data, place, np.uint8(code_at(new, count)))

    def __delitem__(self, index: Any) -> None:
        is_slice = isinstance(index, slice)
        del self.data[index if is_slice else position_in(self.data, operator.index(index), _OUT_OF_RANGE)]

    def __contains__(self, sought: Any) -> bool:
        return _plain(sought) in _passing_view(self.data)

    def __add__(self, other: Any) -> Any:
        return _ByteArray(_plain(self) + _plain(other))

    def __radd__(self, other: Any) -> Any:
        return other + _plain(self)

    def __iadd__(self, other: Any) -> Any:
        if not isinstance(other, bytes | bytearray):
            refuse(f"compiled code cannot add this {type(other).__name__} to a `bytearray`")
        self.extend(other)
        return self

    def __mul__(self, times: Any) -> Any:
        return _ByteArray(_passing_view(self.data) * operator.index(times))

    __rmul__ = __mul__

    def append(self, number: Any, /) -> None:
        self.data.append(_byte(number))

    def extend(self, values: Any, /) -> None:
        new = _as_bytes(values)
        _splice(self.data, len(self), 0, new)

    def insert(self, index: Any, number: Any, /) -> None:
        self.data.insert(index, _byte(number))

    def pop(self, index: Any = -1, /) -> int:
        if not self.data:
            raise IndexError("pop from empty bytearray")
        return int(self.data.pop(index))

    def clear(self) -> None:
        self.data.clear()

    def reverse(self) -> None:
        self.data.reverse()

    def copy(self) -> Any:
        return _ByteArray(self)


def _reading(method: Any) -> Any:
    return lambda self, *args, **kwargs: method(
        _passing_view(self.data), *[_plain(x) for x in args], **kwargs
    )


def _making(method: Any) -> Any:
    return lambda self, *args, **kwargs: _ByteArray(
        method(_plain(self), *[_plain(x) for x in args], **kwargs)
    )


def _comparing(test: Any) -> Any:
    def compare(self: Any, other: Any) -> Any:
        if isinstance(other, np.ndarray | np.generic):
            refuse("compiled code cannot compare a `bytearray` with an array")
        is_like = isinstance(other, bytes | bytearray)
        return test(_passing_view(self.data), _plain(other)) if is_like else NotImplemented

    return compare


for _names, _wrapped in ((_READING, _reading), (_MAKING, _making)):
    for _name in _names:
        setattr(_ByteArray, _name, _wrapped(getattr(bytes, _name)))
for _name in ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"):
    setattr(_ByteArray, _name, _comparing(getattr(operator, _name)))
