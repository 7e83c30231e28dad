"""Source positions as MLIR locations: a chain of calls, each with its function, file and line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote

from mlir import ir

_ESCAPED = "percent-encoded:"
"""MLIR's bindings take only UTF-8, and a file's name can be any bytes. This marks a name that needed escapes."""


class Place(NamedTuple):
    function: str
    file: str
    line: int
    column: int


def _escaped(file: str) -> str:
    is_plain = file.isprintable() and not file.startswith(_ESCAPED)
    return file if is_plain else _ESCAPED + quote(file, errors="surrogateescape")


def _unescaped(file: str) -> str:
    is_plain = not file.startswith(_ESCAPED)
    return file if is_plain else unquote(file.removeprefix(_ESCAPED), errors="surrogateescape")


def to_location(chain: Sequence[Place]) -> ir.Location:
    """`chain` lists the outermost call first, as a traceback does."""
    named = [
        ir.Location.name(p.function, ir.Location.file(_escaped(p.file), p.line, p.column))
        for p in reversed(chain)
    ]
    return ir.Location.callsite(named[0], named[1:]) if len(named) > 1 else named[0]


def from_location(location: ir.Location, function: str = "<program>") -> list[Place]:
    if location.is_a_fused():
        return from_location(location.locations[0])
    if location.is_a_callsite():
        return from_location(location.caller) + from_location(location.callee)
    if location.is_a_name():
        return from_location(location.child_loc, location.name_str)
    if location.is_a_file():
        return [Place(function, _unescaped(location.filename), location.start_line, location.start_col)]
    return []


def source_lines(location: ir.Location) -> list[tuple[str, int]]:
    """The innermost file and line of each location that is fused in this one."""
    parts = location.locations if location.is_a_fused() else [location]
    return sorted({(place.file, place.line) for part in parts for place in from_location(part)[-1:]})
