"""Finds the source of a function, and checks that it is the one that the function was made from."""

from __future__ import annotations

import ast
import functools
import inspect
import itertools
import linecache
import types
import warnings
from collections.abc import Iterator
from typing import Any

import gast

from oarlock import source_names
from oarlock.frontend.provenance import is_ours
from oarlock.frontend.syntax.source_check import was_compiled_from
from oarlock.frontend.syntax.tree import Definition
from oarlock_dialect.schema import Unsupported


def definition_of(function: types.FunctionType) -> Definition:
    code = function.__code__
    source_names.record(function)
    linecache.lazycache(code.co_filename, function.__globals__)  # It may come from a zip file.
    try:
        return _definition(code, code.co_filename, is_ours(function))
    except Unsupported:
        linecache.checkcache(code.co_filename)  # The module may have been edited and reloaded.
        return _definition(code, code.co_filename, is_ours(function))


@functools.lru_cache(maxsize=4096)
def _definition(code: types.CodeType, file: str, trusted: bool) -> Definition:
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise Unsupported(f"`{code.co_name}` is async, and cannot be compiled")
    if not (text := "".join(linecache.getlines(file))):
        raise Unsupported(
            f"the source of `{code.co_name}` is not available, because it was defined in {file}",
            "define it in a file, or in IPython or Jupyter",
        )
    if (node := _find(code, text)) is None or not (trusted or was_compiled_from(code, text)):
        raise Unsupported(
            f"{file} has changed since `{code.co_name}` was imported from it",
            "reload the module, or restart Python; if the error stays, delete the `__pycache__` folder beside it",
        )
    owners = [
        name
        for name, after in itertools.pairwise(code.co_qualname.split("."))
        if "<locals>" not in (name, after)
    ]
    return Definition(gast.ast_to_gast(node), file, owners[-1] if owners else "", code)


@functools.lru_cache(maxsize=64)
def _parsed(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError):  # It has been edited since it was imported.
        return ast.Module([], [])


def _functions_at(node: Any, line: int) -> Iterator[Any]:
    """The functions that begin on `line`, decorators included."""
    for child in ast.iter_child_nodes(node):
        if getattr(child, "end_lineno", line) >= line:
            first = min(getattr(x, "lineno", line) for x in (child, *getattr(child, "decorator_list", ())))
            if first == line and isinstance(child, ast.FunctionDef | ast.Lambda):
                yield child
            if first <= line:
                yield from _functions_at(child, line)


def _find(code: types.CodeType, text: str) -> Any:
    """Of the lambdas on one line, it is the innermost whose body holds all of the code's instructions."""
    on_line = _functions_at(_parsed(text), code.co_firstlineno)
    candidates = [node for node in on_line if getattr(node, "name", "<lambda>") == code.co_name]
    if len(candidates) < 2:
        return next(iter(candidates), None)
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if a and (c or d)]

    def holds_all(node: Any) -> bool:
        start, end = (
            (node.body.lineno, node.body.col_offset),
            (node.body.end_lineno, node.body.end_col_offset),
        )
        return bool(spans) and all(start <= first and last <= end for first, last in spans)

    return max(filter(holds_all, candidates), key=lambda node: node.col_offset, default=None)
