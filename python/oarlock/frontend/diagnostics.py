"""The text of a `CompileError`."""

from __future__ import annotations

import linecache
from collections.abc import Sequence

from oarlock.errors import CompileError
from oarlock_dialect.locations import Place


def refusal_at(
    calls: Sequence[Place], cause: str, fix: str = "", end_column: int | None = None
) -> CompileError:
    """`calls` lists the outermost first. Columns count UTF-8 bytes from 1, as the parser's do."""
    lines = [f"error: {cause}"]
    if calls:
        lines = _excerpt(calls[-1], f"error: {cause}", end_column)
    shown = list(dict.fromkeys(reversed(calls[:-1])))  # Recursion repeats a call many times.
    for call in shown:
        lines += _excerpt(call, f"note: called from `{call.function}` here")
    return CompileError("\n".join(lines + [f"help: {fix}"] * bool(fix)))


def _excerpt(place: Place, message: str, end_column: int | None = None) -> list[str]:
    heading = f"{place.file}:{place.line}:{place.column}: {message}"
    text = linecache.getline(place.file, place.line).rstrip()
    if not text:
        return [heading]

    def width(column: int) -> int:
        return len(text.encode()[: column - 1].decode(errors="ignore").expandtabs(4))

    start = width(place.column)
    carets = "^" * max(width(end_column) - start if end_column else 1, 1)
    return [heading, f"{place.line:>5} | {text.expandtabs(4)}", f"      | {' ' * start}{carets}"]
