"""The classes and the case of characters. A single character among the first 256 needs only a table."""

from __future__ import annotations

import sys
from typing import Any

from oarlock.frontend.library.text.primitives import (
    ask,
    character,
    code_at,
    is_one_character,
    mapped,
    of_codes,
    on_strings,
    part,
    run,
)
from oarlock.frontend.library.text.sequence import as_count
from oarlock_dialect.ops.text import Case, Classes

_ALL_IN = {
    "isalpha": Classes.ALPHA,
    "isalnum": Classes.ALPHA | Classes.DECIMAL | Classes.DIGIT | Classes.NUMERIC,
    "isdecimal": Classes.DECIMAL,
    "isdigit": Classes.DIGIT,
    "isnumeric": Classes.NUMERIC,
    "isspace": Classes.SPACE,
    "isprintable": Classes.PRINTABLE,
    "isascii": Classes.ASCII,
}
_SOME_AND_NONE_IN = {
    "islower": (Classes.LOWER, Classes.UPPER | Classes.TITLE),
    "isupper": (Classes.UPPER, Classes.LOWER | Classes.TITLE),
}


@on_strings(ord)
def _ord(text: Any, /) -> int:
    if len(text) != 1:
        raise TypeError(f"ord() expected a character, but string of length {len(text)} found")
    return code_at(text, 0)


@on_strings(chr, makes_text=True)
def _chr(number: Any, /) -> str:
    if 0 <= (code := as_count(number)) < 256:
        return character("", code)
    if not 0 <= code <= sys.maxunicode:
        ask(str, (ValueError, OverflowError), "chr", number)
    return part(of_codes("", code), 0, 1)


def _answer_of(text: Any, method: str) -> Any:
    return getattr(text, method)()


def _with_table(name: str, test: Any) -> None:
    @on_strings(name)
    def method(self: Any) -> bool:
        if is_one_character(self) and (code := code_at(self, 0)) < 256:
            return mapped(_answer_of, self, code, name)
        return test(self)


def _all_in(classes: int, holds_when_empty: bool) -> Any:
    def test(text: Any) -> bool:
        return (run("span", text, classes, 1, 0) == len(text)) & (holds_when_empty or len(text) > 0)

    return test


def _some_and_none_in(some: int, none: int) -> Any:
    def test(text: Any) -> bool:
        return (run("span", text, none, 0, 0) == len(text)) & (run("span", text, some, 0, 0) < len(text))

    return test


def _interpreted(name: str) -> Any:
    def test(text: Any) -> bool:
        return ask(int, (), name, text) != 0

    return test


for _name, _classes in _ALL_IN.items():
    _with_table(_name, _all_in(int(_classes), getattr("", _name)()))
for _name, _pair in _SOME_AND_NONE_IN.items():
    _with_table(_name, _some_and_none_in(*map(int, _pair)))
for _name in ("istitle", "isidentifier"):
    _with_table(_name, _interpreted(f".{_name}"))


def _code_in_case(text: Any, method: str) -> int:
    return ord(getattr(text, method)()) if text.isascii() else 0


def _recasing(name: str, case: int) -> None:
    @on_strings(name)
    def method(self: Any) -> Any:
        if is_one_character(self) and (code := code_at(self, 0)) < 128:
            return character(self, mapped(_code_in_case, self, code, name))
        made = run("recase", self, case)
        return made if len(made) == len(self) else ask(type(self), (), f".{name}", self)


for _case in Case:
    _recasing(_case.name.lower(), int(_case))
