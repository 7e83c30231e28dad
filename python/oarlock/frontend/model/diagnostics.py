"""The text of a `CompileError`."""

from __future__ import annotations

import contextlib
import linecache
import re
import sys
import types
from collections.abc import Sequence
from typing import Any

import gast
import numpy as np

from oarlock.errors import CompileError, Refusal
from oarlock.frontend.limits import TooLarge
from oarlock.frontend.model import admission
from oarlock.frontend.provenance import is_library
from oarlock.frontend.syntax.tree import Handover, path_of
from oarlock.runtime.signatures import Source
from oarlock_dialect.locations import Place
from oarlock_dialect.schema import Unsupported

_PURE_MODULES = """builtins cmath collections copy dataclasses decimal fractions functools itertools json _operator re
statistics types typing collections.abc enum""".split()
_IMPURE_BUILTINS = ("breakpoint", "eval", "exec", "globals", "hash", "id", "input", "locals", "open")
_GENERAL_FIX = (
    "do this outside the compiled function; docs/language.md and docs/functions.md list what compiles"
)
CALL_OUTSIDE = "call it outside the compiled function, and pass its result in"
USE_OUTSIDE = "move the code that uses it out of the compiled function"


class Foreign(Unsupported):
    """The refusal of a function or an object, which belongs to `package`."""

    def __init__(self, module: str, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.package = module.partition(".")[0].lstrip("_")


class TextIsRead(Unsupported):
    """The program looks into a string that is only being passed along."""


def refusal_at(calls: Sequence[Place], why: Unsupported, nodes: Sequence[Any] = ()) -> CompileError:
    """`calls` lists the outermost first, and `nodes` has the syntax at each of the first few."""
    cause, fix, package = why.cause, why.fix or _GENERAL_FIX, getattr(why, "package", None)
    is_too_large = isinstance(why, TooLarge)
    if not calls:
        return _error([f"error: {cause}"], Refusal("", 0, cause, fix, None, package, None, is_too_large))
    # The user can change their own code, and not that of a package which they have installed.
    packages = [installed_package(call.file) for call in calls]
    last = max(depth for depth, owner in enumerate(packages) if owner in (None, packages[0]))
    node, notes = nodes[last] if last < len(nodes) else None, []
    if last < len(calls) - 1:
        notes = _excerpt(calls[-1], f"note: inside it, {cause}")
        callee = _spelling(node) or f"{packages[last + 1]}.{calls[last + 1].function}"
        cause = f"`{callee}` cannot be compiled: it runs code of {packages[-1]} that cannot"
        fix, package = CALL_OUTSIDE, packages[last + 1]
    elif spelling := _spelling(node):
        cause = _respelt(cause, spelling, isinstance(node, gast.Call))
    end = node and (node.end_col_offset + 1 if node.end_lineno == node.lineno else sys.maxsize)
    lines = [*_excerpt(calls[last], f"error: {cause}", end), *notes]
    for call in dict.fromkeys(reversed(calls[:last])):  # Recursion repeats a call many times.
        lines += _excerpt(call, f"note: called from `{call.function}` here")
    variable = nodes[0].id if nodes and isinstance(nodes[0], Handover) else None
    entered_at = calls[0].line, calls[0].column - 1
    return _error(
        lines,
        Refusal(
            calls[last].file,
            calls[last].line,
            cause,
            fix,
            entered_at,
            package,
            variable,
            is_too_large,
            path_of(nodes[: last + 1]),
        ),
    )


def _error(lines: list[str], refusal: Refusal) -> CompileError:
    error = CompileError("\n".join([*lines, f"help: {refusal.fix}"]))
    error.refusal, error.refusals = refusal, (refusal,)
    return error


def all_of(errors: Sequence[CompileError]) -> CompileError:
    """One error that has the first of `errors` at each line."""
    by_line: dict[tuple[str, int], CompileError] = {}
    for error in errors:
        by_line.setdefault(error.refusals[0][:2], error)
    joined = CompileError("\n\n".join(map(str, by_line.values())))
    joined.refusal, joined.refusals = errors[0].refusal, tuple(x.refusals[0] for x in by_line.values())
    return joined


def installed_package(file: str) -> str | None:
    found = re.search(r"/(?:site|dist)-packages/(\w+)", file)
    return found and found[1]


def _spelling(node: Any) -> str | None:
    """The dotted name that a call or an attribute has in the source."""
    match node.func if isinstance(node, gast.Call) else node:
        case gast.Name(id=name):
            return name
        case gast.Attribute(value=gast.Name() | gast.Attribute() as value, attr=name) if _spelling(value):
            return f"{_spelling(value)}.{name}"
    return None


def _respelt(cause: str, spelling: str, is_call: bool) -> str:
    """`cause`, with the user's name for what it is about. The full name stays if it says more."""
    found = re.search(rf"`((?:[\w.]+\.)?{re.escape(spelling.rpartition('.')[2])})`", cause)
    if found is None or not (is_call or "." in found[1]):
        return cause
    package = found[1].partition(".")[0]
    is_spelt_out = spelling.partition(".")[0] in (package, "np")
    says_more = "." in found[1] and package in sys.modules and not is_spelt_out
    return cause.replace(found[0], f"`{spelling}`" + f" ({found[0]})" * says_more, 1)


def _excerpt(place: Place, message: str, end_column: int | None = None) -> list[str]:
    """Columns count UTF-8 bytes from 1, as the parser's do."""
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
    return f"`{_public_name(function)}`"


def _public_name(thing: Any) -> str:
    """The shortest dotted name under which a function or a class can be imported."""
    name = getattr(thing, "__name__", None)
    if not isinstance(name, str):
        return f"{_public_name(type(thing))}.__call__"
    owner = getattr(thing, "__objclass__", None) or getattr(thing, "__self__", None)
    is_method = owner is not None and not isinstance(owner, types.ModuleType)
    path = str(_module_of(thing)).lstrip("_").split(".")
    homes = [".".join(path[:length]) for length in range(1, len(path) + 1)]
    for home in (*homes, "os", "numpy", "scipy.special"):
        if vars(sys.modules.get(home, types)).get(name) is thing:
            return name if home == "builtins" or not _is_installed(home) else f"{home}.{name}"
    if is_method:
        return f"{_public_name(owner if isinstance(owner, type | np.ufunc) else type(owner))}.{name}"
    qualified = getattr(thing, "__qualname__", name).rpartition("<locals>.")[2]
    holder = vars(sys.modules.get(_module_of(thing), types)).get(qualified.partition(".")[0])
    return f"{_public_name(holder)}.{name}" if isinstance(holder, type) and holder is not thing else qualified


def _is_installed(module: str) -> bool:
    """Whether a module is Python's or an installed package's, and not one of the user's own files."""
    file = getattr(sys.modules[module], "__file__", None) or ""
    return module.partition(".")[0] in sys.stdlib_module_names or installed_package(file) is not None


def _module_of(function: Any) -> str:
    owner = getattr(function, "__objclass__", None) or type(getattr(function, "__self__", function))
    return getattr(function, "__module__", None) or owner.__module__


def unknown(function: Any) -> Unsupported:
    """The refusal of a function or a class that is neither the user's nor in the table."""
    module = "contextlib" if _is_generator_manager(function) else _module_of(function)
    return Foreign(module, *_why_unknown(function, module))


def _is_generator_manager(function: Any) -> bool:
    return getattr(function, "__globals__", None) is vars(contextlib) and hasattr(function, "__wrapped__")


def _why_unknown(function: Any, module: str) -> tuple[str, str]:
    name = name_of(function)
    if isinstance(function, np.ufunc) or (module.startswith(("numpy", "scipy")) and "random" not in module):
        return f"{name} is not supported yet", CALL_OUTSIDE
    if hasattr(function, "cache_info"):
        return f"{name} has a cache, which compiled code cannot keep up to date", CALL_OUTSIDE
    if _is_generator_manager(function):
        return (
            f"{name} is a context manager made from a generator, which cannot be compiled",
            "write it as a class with `__enter__` and `__exit__`",
        )
    if isinstance(function, type) and not is_library(function) and (why := admission.obstacle(function)):
        return f"an instance of {name} cannot be made in compiled code: {why}", USE_OUTSIDE
    if module in _PURE_MODULES and name.strip("`") not in _IMPURE_BUILTINS:
        return f"{name} is not supported yet", CALL_OUTSIDE
    return (
        f"{name} cannot be compiled: it may have effects, or give another result on each call",
        CALL_OUTSIDE,
    )


def unusable(source: Source, target: Any, attribute: str | None = None) -> Unsupported:
    """The refusal to look into an object that is not modelled."""
    kind, name = type(target), str(source) or _public_name(target if callable(target) else type(target))
    if issubclass(kind, np.ndarray):
        why = "it may give NumPy's functions and operators other meanings"
    else:
        why = (
            admission.obstacle(target if issubclass(kind, type) else kind) or "it holds what is not modelled"
        )
    cause = f"`{name}` has the type {name_of(kind)}, which compiled code cannot use: {why}"
    cause = f"`{name}.{attribute}` cannot be compiled. {cause}" if attribute else cause
    return Foreign(str(kind.__module__), cause, USE_OUTSIDE)
