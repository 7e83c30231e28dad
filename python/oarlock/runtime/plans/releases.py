"""Where this release of CPython keeps the parts of its objects, for the tables that native code follows."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import NamedTuple

HAS_WATCHERS = HAS_TAGGED_INTS = sys.version_info >= (3, 12)
WATCHER_BITS = 0xFF if HAS_WATCHERS else 0
VERSION_STEP = 0x1_0000_0001 << 12 if sys.version_info < (3, 14) else 0
"""It spares the watchers' bits, and takes a dict's version far from those that CPython's private counter gives out."""
ASCII_OFFSET = "".__sizeof__() - 1

_WORD = 8
_INLINE_VALUES, _MANAGED_DICT = 1 << 2, 1 << 4
_VALID_FLAG = 0xFF << 24
"""In the header of the values that lie in an instance."""


class Place(NamedTuple):
    """The fields of these names in a native `Member`."""

    probe: int = _WORD
    mask: int = 0
    is_in_line: bool = False
    offset: int = 0


class InstanceLayout(NamedTuple):
    dict_offset: int = 0
    values: Place = Place()
    """The first of the values that an instance has until it builds its dict."""
    shared_keys: int = 0


CELL_CONTENTS = Place(mask=-1, is_in_line=True, offset=2 * _WORD)
"""The probe finds the object's type, which is never 0."""


def _word_at(address: int) -> int:
    return ctypes.c_ssize_t.from_address(address).value


@functools.cache
def _shared_keys_offset() -> int:
    """In a class, they follow its qualified name."""
    probe = type("name", (), {"__qualname__": "qualified name"})
    offsets = range(0, type.__basicsize__, _WORD)
    return next(x for x in offsets if _word_at(id(probe) + x) == id(probe.__qualname__)) + _WORD


def instance_layout(kind: type) -> InstanceLayout | None:
    """`None` for a class whose instances have their dict after items of any number."""
    if not kind.__flags__ & _MANAGED_DICT:
        return InstanceLayout(kind.__dictoffset__) if kind.__dictoffset__ >= 0 else None
    at, keys = -3 * _WORD, _word_at(id(kind) + _shared_keys_offset())
    if sys.version_info < (3, 12):
        return InstanceLayout(at, Place(-4 * _WORD, -1), keys)
    if sys.version_info < (3, 13):
        return InstanceLayout(at, Place(at, 1, offset=1), keys)
    if kind.__flags__ & _INLINE_VALUES:
        return InstanceLayout(
            at, Place(kind.__basicsize__, _VALID_FLAG, True, kind.__basicsize__ + _WORD), keys
        )
    return InstanceLayout(at)


def place_of_slot(descriptor: object) -> Place:
    """That of a name in `__slots__`."""
    return CELL_CONTENTS._replace(offset=_word_at(_word_at(id(descriptor) + 5 * _WORD) + 2 * _WORD))
