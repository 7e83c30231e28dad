"""Text to and from numbers and bytes."""

from __future__ import annotations

import operator
import sys
from typing import Any

import numpy as np

from oarlock.frontend.library.primitives import is_known, known, refuse
from oarlock.frontend.library.text.primitives import (
    FIRST_CHARACTERS,
    array_of,
    ask,
    character,
    code_at,
    joined,
    of_codes,
    on_strings,
    part,
    run,
)
from oarlock.frontend.library.text.sequence import after, as_count
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import primitive
from oarlock.frontend.objects import classes
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.ops.text import NOT_PLAIN

_CODEC_ERRORS = (UnicodeEncodeError, UnicodeDecodeError, ValueError, LookupError)
_SAME_CODES_BELOW = {
    **dict.fromkeys(["utf-8", "utf8", "utf_8", "ascii"], 128),
    **dict.fromkeys(["latin-1", "latin1", "iso-8859-1"], 256),
}


def _fits_in_no_bytes(number: int) -> bool:
    try:
        return number.to_bytes(0, signed=True) == b""
    except OverflowError:
        return False


_FITS_IN_NO_BYTES = _fits_in_no_bytes(-1)
"""Releases of Python differ in this."""


@on_strings(int)
def _int(text: Any, /, base: Any = 10) -> int:
    if (value := run("to_int", text, as_count(base))) != NOT_PLAIN:
        return value
    return ask(int, (ValueError,), "int", text, base)


@on_strings(float)
def _float(text: Any, /) -> float:
    value = run("to_float", text)
    return value if value == value else ask(float, (ValueError,), "float", text)


@on_strings(np.float64)
def _numpy_float(text: Any, /) -> np.float64:
    return np.float64(float(text))


def _in_base(base: int, prefix: str) -> Any:
    def spelt(number: Any, /) -> str:
        digits = run("of_int", value := int(operator.index(number)), base)
        return joined(after("-" + prefix, int(value >= 0)), after(digits, int(value < 0)))

    return spelt


for _function, _base, _prefix in ((bin, 2, "0b"), (oct, 8, "0o"), (hex, 16, "0x")):
    on_strings(_function, makes_text=True)(_in_base(_base, _prefix))


def _limit_of(encoding: str) -> int:
    return _SAME_CODES_BELOW.get(encoding.lower(), 0)


@on_strings("encode", "decode")
def _recode(self: Any, encoding: Any = "utf-8", errors: Any = "strict") -> Any:
    if is_known(encoding) and (limit := _limit_of(encoding)):
        if len(made := run("recode", self, limit)) == len(self):
            return made
    if isinstance(self, str):
        return ask(bytes, _CODEC_ERRORS, ".encode", self, encoding, errors)
    return ask(str, _CODEC_ERRORS, ".decode", self, encoding, errors)


@on_strings(bytes, makes_text=True, takes_objects=True)
def _bytes(source: Any, encoding: Any = None, errors: Any = "strict") -> bytes:
    if isinstance(source, str):
        if encoding is None:
            raise TypeError("string argument without an encoding")
        return source.encode(encoding, errors)
    if encoding is not None:
        raise TypeError("encoding without a string argument")
    if isinstance(source, bytes | bytearray):
        return source if isinstance(source, bytes) else source.__bytes__()  # type: ignore[attr-defined]
    if isinstance(source, int | np.integer):
        if source < 0:
            raise ValueError("negative count")
        return b"\0" * source
    if isinstance(source, np.ndarray) and source.dtype == np.uint8 and source.ndim:
        return of_codes(b"", source.ravel())
    if isinstance(source, np.ndarray | np.generic) or _converts_itself(type(source)):
        refuse(f"`bytes` cannot take this {type(source).__name__} in compiled code")
    made = part(b"", 0, 0)
    for number in source:
        if not 0 <= (code := as_count(number)) < 256:
            raise ValueError("bytes must be in range(0, 256)")
        made = joined(made, character(b"", code))
    return made


def _converts_itself(kind: type) -> bool:
    return hasattr(kind, "__bytes__") or hasattr(kind, "__index__") or hasattr(kind, "__buffer__")


@on_strings("hex")
def _hex(self: bytes, *separator: Any) -> str:
    return ask(str, (ValueError,), ".hex", self, *separator)


@on_strings("expandtabs")
def _expand_tabs(self: Any, tabsize: Any = 8) -> Any:
    return ask(type(self), (OverflowError,), ".expandtabs", self, tabsize)


@on_strings(bytes.__mod__)
def _percent(self: bytes, values: Any) -> bytes:
    return ask(bytes, (TypeError, ValueError, OverflowError), ".__mod__", self, values)


@on_strings(vars(bytes)["fromhex"], makes_text=True)
def _from_hex(kind: type, digits: str, /) -> bytes:
    return ask(bytes, (ValueError,), "bytes.fromhex", digits)


def _places(byteorder: Any, length: int) -> range:
    """From the most significant byte to the least."""
    if known(byteorder, "`byteorder`") not in ("big", "little"):
        raise ValueError("byteorder must be either 'little' or 'big'")
    return range(length) if byteorder == "big" else range(length - 1, -1, -1)


@on_strings(vars(int)["from_bytes"], makes_text=True, takes_objects=True)
def _from_bytes(kind: Any, given: Any, /, byteorder: Any = "big", *, signed: Any = False) -> int:
    if kind is not int or isinstance(given, str | int | np.generic):
        refuse(f"compiled code cannot make this {kind.__name__} from this {type(given).__name__}")
    digits, number, count = bytes(given), 0, 0
    for place in _places(byteorder, len(digits)):
        digit = code_at(digits, place)
        number, count = number * 256 + digit - 256 * (bool(signed) & (count == 0) & (digit > 127)), count + 1
    return number


@on_strings(int.to_bytes, makes_text=True, takes_objects=True)
def _to_bytes(number: int, /, length: Any = 1, byteorder: Any = "big", *, signed: Any = False) -> bytes:
    places, made = _places(byteorder, count := as_count(length)), part(b"", 0, 0)
    if count < 0:
        raise ValueError("length argument must be non-negative")
    if number < 0 and not signed:
        raise OverflowError("can't convert negative int to unsigned")
    rest = number >> max(8 * count - bool(signed), 0)
    if rest != 0 and (rest != -1 or (count == 0 and (number != -1 or not _FITS_IN_NO_BYTES))):
        raise OverflowError("int too big to convert")
    for place in places:
        made = joined(made, character(b"", int(number >> 8 * (count - 1 - place) & 255)))
    return made


@on_strings(np.frombuffer, takes_objects=True)
def _from_buffer(buffer: Any, dtype: Any = float) -> np.ndarray:
    """Nothing can change bytes, so a read-only copy is as good as a view."""
    if isinstance(buffer, str):
        raise TypeError("a bytes-like object is required, not 'str'")
    if len(buffer) % np.dtype(dtype).itemsize:
        raise ValueError("buffer size must be a multiple of element size")
    elements = array_of(buffer).view(dtype)
    return np.broadcast_to(elements, elements.shape)


@on_strings("translate", takes_objects=True)
def _translate(self: Any, table: Any, /, *deleted: Any) -> Any:
    if isinstance(self, bytes):
        if isinstance(table, bytes) and not deleted and len(table) == 256:
            return run("translate", self, table)
        return ask(bytes, (ValueError, TypeError), ".translate", self, table, *deleted)
    if type(table) is not dict or deleted:
        refuse("`str.translate` takes only a dict in compiled code")
    if (codes := _as_table(table)) is not None:
        return run("translate", self, codes)
    made = part("", 0, 0)
    for old in self:
        if (new := table.get(ord(old), old)) is not None:
            made = joined(made, _translated(new))
    return made


@primitive
def _as_table(t: Tracer, mapping: v.Object) -> str | None:
    """What the first characters become, if it is known to map only those, and each to one other."""
    if (
        mapping.kind is not dict
        or mapping.is_on_heap
        or not all(type(x) is int and x < 256 for x in t.read(mapping).key)
    ):
        return None
    entries = classes.entries(t, mapping)
    if all(
        (type(x) is int and 0 <= x <= sys.maxunicode) or (type(x) is str and len(x) == 1)
        for x in entries.values()
    ):
        return str(FIRST_CHARACTERS[str].translate(entries))
    return None


def _translated(new: Any) -> str:
    if isinstance(new, str):
        return new
    if not isinstance(new, int):
        raise TypeError("character mapping must return integer, None or str")
    if not 0 <= new <= sys.maxunicode:
        raise ValueError("character mapping must be in range(0x110000)")
    return chr(new)
