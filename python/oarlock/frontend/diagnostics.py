"""The text of a `CompileError`."""

from __future__ import annotations

import contextlib
import linecache
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.errors import CompileError
from oarlock.frontend.provenance import is_library
from oarlock_dialect.locations import Place
from oarlock_dialect.schema import Unsupported

_PURE_MODULES = """builtins cmath collections copy dataclasses decimal fractions functools itertools json _operator re
statistics typing""".split()
_GENERAL_FIX = "docs/language.md and docs/functions.md list what compiles"
_IMPURE_BUILTINS = ("breakpoint", "eval", "exec", "globals", "hash", "id", "input", "locals", "open")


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
    return CompileError("\n".join([*lines, f"help: {fix or _GENERAL_FIX}"]))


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


def name_of(function: Any) -> str:
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", type(function).__name__)
    return f"`{name}`"


def unknown(function: Any) -> Unsupported:
    """The refusal of a function or a class that is neither the user's nor in the table."""
    owner = getattr(function, "__objclass__", None) or type(getattr(function, "__self__", None))
    module, name = getattr(function, "__module__", None) or owner.__module__, name_of(function)
    if isinstance(function, np.ufunc) or (module.startswith(("numpy", "scipy")) and "random" not in module):
        return Unsupported(f"{name} is not supported yet", "write it with the functions in docs/functions.md")
    if hasattr(function, "cache_info"):
        return Unsupported(
            f"{name} has a cache, which compiled code cannot keep up to date",
            "call it outside the compiled function, or remove the cache",
        )
    if getattr(function, "__globals__", None) is vars(contextlib) and hasattr(function, "__wrapped__"):
        return Unsupported(
            f"{name} is a context manager made from a generator, which cannot be compiled",
            "write a class with `__enter__` and `__exit__`",
        )
    if isinstance(function, type) and not is_library(function):
        return Unsupported(
            f"{name} has its own `__new__`, `__getattribute__` or metaclass, or a built-in base, so it cannot be compiled",
            "use a plain class, a dataclass or a named tuple",
        )
    if module in _PURE_MODULES and name.strip("`") not in _IMPURE_BUILTINS:
        return Unsupported(f"{name} is not supported yet")
    return Unsupported(
        f"{name} cannot be compiled: it may have effects, or give another result on each call",
        "call it outside the compiled function, and pass its result in",
    )
