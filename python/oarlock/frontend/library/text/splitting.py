"""Cutting text into pieces, each of which is a view, and padding it."""

from __future__ import annotations

from typing import Any

from oarlock.frontend.intrinsics.sequences import item_at
from oarlock.frontend.library.primitives import is_known
from oarlock.frontend.library.text.primitives import (
    code_at,
    is_one_character,
    joined,
    on_strings,
    part,
    positions,
    run,
)
from oarlock.frontend.library.text.searching import first_position
from oarlock.frontend.library.text.sequence import after, as_count
from oarlock_dialect.ops.text import Classes

_SPACE, _LINE_BREAK = int(Classes.SPACE), int(Classes.LINE_BREAK)


def _without(text: Any, count: int, backwards: int) -> Any:
    return part(text, 0 if backwards else count, len(text) - count)


def _end_of(text: Any, count: int, backwards: int) -> Any:
    return part(text, len(text) - count if backwards else 0, count)


def _stripped(text: Any, chars: Any, backwards: int) -> Any:
    if chars is None:
        return _without(text, run("span", text, _SPACE, 1, backwards), backwards)
    while text and first_position(chars, _end_of(text, 1, backwards)) >= 0:
        text = _without(text, 1, backwards)
    return text


@on_strings("lstrip")
def _left_strip(self: Any, chars: Any = None, /) -> Any:
    return _stripped(self, chars, 0)


@on_strings("rstrip")
def _right_strip(self: Any, chars: Any = None, /) -> Any:
    return _stripped(self, chars, 1)


@on_strings("strip")
def _strip(self: Any, chars: Any = None, /) -> Any:
    return _stripped(_stripped(self, chars, 0), chars, 1)


def _words(text: Any, most: int, backwards: int) -> list[Any]:
    words: list[Any] = []
    while text := _stripped(text, None, backwards):
        count = len(text) if most >= 0 and len(words) == most else run("span", text, _SPACE, 0, backwards)
        words.append(_end_of(text, count, backwards))
        text = _without(text, count, backwards)
    return words


def _distance_to(separator: Any, text: Any, backwards: int) -> int:
    """From one end, or -1."""
    found = run("rfind" if backwards else "find", text, separator)
    return len(text) - len(separator) - found if backwards and found >= 0 else found


def _require_separator(separator: Any) -> None:
    if not separator:
        raise ValueError("empty separator")


def _all_words(text: Any) -> list[Any]:
    ends, words = positions("word_ends", text), []
    for count in range(len(ends) >> 1):
        start = item_at(ends, 2 * count)
        words.append(part(text, start, item_at(ends, 2 * count + 1) - start))
    return words


def _all_fields(text: Any, separator: Any) -> list[Any]:
    cuts, fields, start = positions("places", text, code_at(separator, 0)), [], 0
    cuts.append(len(text))
    for cut in cuts:
        fields.append(part(text, start, cut - start))
        start = cut + 1
    return fields


def _fields(text: Any, separator: Any, most: int, backwards: int) -> list[Any]:
    if is_known(most) and most < 0 and not backwards and (separator is None or is_one_character(separator)):
        return _all_words(text) if separator is None else _all_fields(text, separator)
    if separator is None:
        return _words(text, most, backwards)
    _require_separator(separator)
    fields: list[Any] = []
    while True:
        count = -1 if most >= 0 and len(fields) == most else _distance_to(separator, text, backwards)
        fields.append(_end_of(text, len(text) if count < 0 else count, backwards))
        if count < 0:
            return fields
        text = _without(text, count + len(separator), backwards)


@on_strings("split")
def _split(self: Any, sep: Any = None, maxsplit: Any = -1) -> list[Any]:
    return _fields(part(self, 0, len(self)), sep, as_count(maxsplit), 0)


@on_strings("rsplit")
def _right_split(self: Any, sep: Any = None, maxsplit: Any = -1) -> list[Any]:
    fields = _fields(part(self, 0, len(self)), sep, as_count(maxsplit), 1)
    fields.reverse()
    return fields


@on_strings("splitlines")
def _split_lines(self: Any, keepends: Any = False) -> list[Any]:
    lines, rest = [], part(self, 0, len(self))
    while rest:
        count = run("span", rest, _LINE_BREAK, 0, 0)
        is_pair = count + 1 < len(rest) and (code_at(rest, count) == 13) & (code_at(rest, count + 1) == 10)
        taken = min(count + 1 + is_pair, len(rest))
        lines.append(part(rest, 0, taken if keepends else count))
        rest = after(rest, taken)
    return lines


def _cut(text: Any, separator: Any, found: int, otherwise: int) -> tuple[Any, Any, Any]:
    _require_separator(separator)
    at, gap = (otherwise, 0) if found < 0 else (found, len(separator))
    return part(text, 0, at), part(text, at, gap), after(text, at + gap)


@on_strings("partition")
def _partition(self: Any, sep: Any, /) -> tuple[Any, Any, Any]:
    return _cut(self, sep, run("find", self, sep), len(self))


@on_strings("rpartition")
def _right_partition(self: Any, sep: Any, /) -> tuple[Any, Any, Any]:
    return _cut(self, sep, run("rfind", self, sep), 0)


def _filling(text: Any, count: int, fill: Any) -> Any:
    if fill is None:
        return run("repeat", " " if isinstance(text, str) else b" ", count)
    if len(fill) != 1:
        raise TypeError("The fill character must be exactly one character long")
    return run("repeat", fill, count)


def _missing(text: Any, width: Any) -> int:
    return max(as_count(width), len(text)) - len(text)


@on_strings("ljust")
def _left_justified(self: Any, width: Any, fill: Any = None, /) -> Any:
    return joined(self, _filling(self, _missing(self, width), fill))


@on_strings("rjust")
def _right_justified(self: Any, width: Any, fill: Any = None, /) -> Any:
    return joined(_filling(self, _missing(self, width), fill), self)


@on_strings("center")
def _centred(self: Any, width: Any, fill: Any = None, /) -> Any:
    missing = _missing(self, width)
    left = (missing >> 1) + (missing & as_count(width) & 1)
    return joined(_filling(self, left, fill), self, _filling(self, missing - left, fill))


@on_strings("zfill")
def _zero_filled(self: Any, width: Any, /) -> Any:
    signs = int(len(self) > 0 and (code_at(self, 0) == ord("+")) | (code_at(self, 0) == ord("-")))
    zeros = run("repeat", "0" if isinstance(self, str) else b"0", _missing(self, width))
    return joined(part(self, 0, signs), zeros, after(self, signs))
