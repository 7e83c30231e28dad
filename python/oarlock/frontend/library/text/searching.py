"""Finding and replacing one text in another."""

from __future__ import annotations

from typing import Any

from oarlock.frontend.library.primitives import is_known
from oarlock.frontend.library.text.primitives import (
    ask,
    character,
    code_at,
    is_one_character,
    mapped,
    on_strings,
    part,
    run,
)
from oarlock.frontend.library.text.sequence import after, are_equal, as_count, bound

_LONGEST_TABULATED = 256


def _sought(text: Any, given: Any) -> Any:
    """A byte can be sought by its number."""
    if isinstance(given, str | bytes):
        return given
    if not 0 <= (code := as_count(given)) < 256:
        raise ValueError("byte must be in range(0, 256)")
    return character(text, code)


def _window(text: Any, start: Any, end: Any) -> tuple[Any, int, bool]:
    """`text[start:end]`, where it begins, and whether even nothing can be found there."""
    if start is None and end is None:
        return text, 0, True
    low, high = bound(start, 0, len(text)), bound(end, len(text), len(text))
    return part(text, low, max(high - low, 0)), low, (low <= high) & (start is None or start <= len(text))


def first_position(text: Any, sought: Any) -> int:
    if is_known(text) and is_one_character(sought) and len(text) <= _LONGEST_TABULATED and text.isascii():
        return mapped(_position_in, text, code_at(sought, 0), text)
    return run("find", text, sought)


def _position_in(sought: Any, text: Any) -> int:
    return text.find(sought)


def _position(backwards: bool, text: Any, sub: Any, start: Any, end: Any) -> int:
    (window, low, exists), sought = _window(text, start, end), _sought(text, sub)
    found = run("rfind", window, sought) if backwards else first_position(window, sought)
    return found if start is None and end is None else found + low if exists & (found >= 0) else -1


@on_strings("__contains__")
def _contains(self: Any, sub: Any) -> bool:
    return first_position(self, _sought(self, sub)) >= 0


@on_strings("find")
def _find(self: Any, sub: Any, start: Any = None, end: Any = None, /) -> int:
    return _position(False, self, sub, start, end)


@on_strings("rfind")
def _rfind(self: Any, sub: Any, start: Any = None, end: Any = None, /) -> int:
    return _position(True, self, sub, start, end)


def _found(text: Any, position: int) -> int:
    if position < 0:
        raise ValueError("substring not found" if isinstance(text, str) else "subsection not found")
    return position


@on_strings("index")
def _index(self: Any, sub: Any, start: Any = None, end: Any = None, /) -> int:
    return _found(self, _position(False, self, sub, start, end))


@on_strings("rindex")
def _rindex(self: Any, sub: Any, start: Any = None, end: Any = None, /) -> int:
    return _found(self, _position(True, self, sub, start, end))


@on_strings("count")
def _count(self: Any, sub: Any, start: Any = None, end: Any = None, /) -> int:
    window, _, exists = _window(self, start, end)
    return run("count", window, _sought(self, sub)) * exists


def _has_end(is_last: bool, text: Any, wanted: Any) -> bool:
    if isinstance(wanted, tuple):
        return any(_has_end(is_last, text, x) for x in wanted)
    spare = len(text) - len(wanted)
    return spare >= 0 and are_equal(part(text, spare if is_last else 0, len(wanted)), wanted)


@on_strings("startswith")
def _starts_with(self: Any, prefix: Any, start: Any = None, end: Any = None, /) -> bool:
    window, _, exists = _window(self, start, end)
    return exists and _has_end(False, window, prefix)


@on_strings("endswith")
def _ends_with(self: Any, suffix: Any, start: Any = None, end: Any = None, /) -> bool:
    window, _, exists = _window(self, start, end)
    return exists and _has_end(True, window, suffix)


@on_strings("removeprefix")
def _remove_prefix(self: Any, prefix: Any, /) -> Any:
    return after(self, len(prefix) * _has_end(False, self, prefix))


@on_strings("removesuffix")
def _remove_suffix(self: Any, suffix: Any, /) -> Any:
    return part(self, 0, len(self) - len(suffix) * _has_end(True, self, suffix))


@on_strings("replace")
def _replace(self: Any, old: Any, new: Any, /, count: Any = -1) -> Any:
    if not old:
        return ask(type(self), (), ".replace", self, old, new, count)
    return run("replace", self, old, new, as_count(count))
