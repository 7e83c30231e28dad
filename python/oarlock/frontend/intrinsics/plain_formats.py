"""The commonest format specifications, for ints, floats and strings, as ops on run-time strings."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from oarlock.frontend.intrinsics.format_strings import PERCENT_FIELD
from oarlock.frontend.model import values as v
from oarlock.frontend.state.tracer import Tracer
from oarlock.frontend.strings import views
from oarlock_dialect.ops import text

_SPECIFICATION = re.compile(
    r"(?:(.)?([<>])|(0))?([1-9][0-9]{0,5})?(?:\.([0-9]{1,2}))?([bdoxefgs]?)", re.DOTALL
)
_PERCENT_OPTIONS = re.compile(r"([-0]?)([1-9][0-9]{0,5})?(\.[0-9]{1,2})?")
_DEFAULT_PRECISION = 6


def _plain_type(value: Any) -> type | None:
    """The one of `str`, `int` and `float` that it is formatted as."""
    if views.kind_of(value) is str:
        return str
    if isinstance(value, v.Choice):
        return None
    return int if views.is_int(value) else float if v.python_type(value) in (float, np.float64) else None


def formatted(t: Tracer, value: Any, specification: Any) -> Any:
    """`format(value, specification)`, or `None` if that is not plain."""
    found = type(specification) is str and _SPECIFICATION.fullmatch(specification)
    if not found or (kind := _plain_type(value)) is None:
        return None
    fill, side, zeros, width, precision, letter = found.groups()
    if kind is str and letter in "s" and not (zeros or precision):
        made = views.as_string(t, value)
    elif kind is int and letter in views.BASES and not precision:
        made = views.apply(t, text.of_int, t.call(int, value), views.BASES[letter])
    elif kind is not str and letter in ("e", "f", "g"):
        places = int(precision or _DEFAULT_PRECISION)
        made = views.apply(t, text.of_float, t.call(float, value), ord(letter), places)
    elif v.python_type(value) is float and not (letter or precision):
        made = views.apply(t, text.of_float, value, ord("r"), 0)
    else:
        return None
    if not width:
        return made
    if zeros:
        return t.call(str.zfill, made, int(width))
    is_left = side == "<" if side else kind is str
    return t.call(str.ljust if is_left else str.rjust, made, int(width), fill or " ")


def percent(t: Tracer, pattern: Any, values: Any) -> Any:
    """`pattern % values`, or `None` if that is not plain."""
    if type(pattern) is not str:
        return None
    given, (first, *rest) = [*values] if type(values) is tuple else [values], PERCENT_FIELD.split(pattern)
    fields = [*zip(rest[::3], rest[1::3], given, strict=False)]
    specifications = [_as_specification(*field) for field in fields]
    if len(rest) != 3 * len(given) or None in specifications or "%" in "".join([first, *rest[2::3]]):
        return None
    pieces = [first]
    for value, specification, literal in zip(given, specifications, rest[2::3], strict=True):
        pieces += t.call(format, value, specification), literal
    return views.joined(t, pieces)


def _as_specification(options: str, letter: str, value: Any) -> str | None:
    if not (found := _PERCENT_OPTIONS.fullmatch(options)) or (kind := _plain_type(value)) is None:
        return None
    flag, width, precision = found.groups("")
    start = {"-": "<", "0": "0", "": ">"}[flag] + width
    if letter in "efg" and kind is not str:
        return start + precision + letter
    is_whole = letter in "dox" and kind is int
    is_shown = letter == "s" and flag != "0" and v.python_type(value) is not np.float64
    return start + letter * is_whole if (is_whole or is_shown) and not precision else None
