"""Tells whether a function's bytecode was compiled from a text, which may have been edited since the import."""

from __future__ import annotations

import ast
import bisect
import dis
import functools
import importlib.util
import inspect
import marshal
import struct
import types
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_NOT_COMPARED = {"PUSH_NULL", "EXTENDED_ARG", "NOP", "RESUME"}
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_TAKE_AN_OPERAND = {*dis.hasconst, *dis.hasname, *dis.haslocal, *dis.hasfree}


def was_compiled_from(code: types.CodeType, text: str) -> bool:
    if any(name.startswith("@py") for name in code.co_names):  # pytest has rewritten its assertions.
        return True
    twins = [
        c for c in _compiled(text) if (c.co_name, c.co_firstlineno) == (code.co_name, code.co_firstlineno)
    ]
    if code in twins or _meaning(code) in map(_meaning, twins):
        return True
    # A `.pyc` outlives a patch upgrade of Python, whose compiler may lay the same source out differently.
    # Its timestamp alone would miss an edit that kept the file's size and time.
    return _operations(code) in map(_operations, twins) and code in _cached_code(code.co_filename, text)


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


@functools.lru_cache(maxsize=64)
def _compiled(text: str) -> list[types.CodeType]:
    with warnings.catch_warnings(action="ignore"):
        return list(_nested(compile(text, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)))


def _spelled(operand: Any) -> str:
    """Unlike `==`, this tells 0.0 from -0.0. A set's order depends on how it was built."""
    if isinstance(operand, frozenset):
        return f"frozenset({sorted(map(repr, operand))})"
    return operand.co_name if isinstance(operand, types.CodeType) else repr(operand)


def _meaning(code: types.CodeType) -> list[Any]:
    """The instructions, less what depends on the rest of the file, which a notebook compiles apart."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _NOT_COMPARED]
    number = functools.partial(bisect.bisect_left, [step.offset for step in steps])

    def operand(step: dis.Instruction) -> Any:
        if step.opcode in _JUMPS:
            return number(step.argval)
        return _meaning(step.argval) if isinstance(step.argval, types.CodeType) else _spelled(step.argval)

    tries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    return [
        inspect.getargs(code),
        (code.co_posonlyargcount, code.co_kwonlyargcount),
        [(step.opname.replace("METHOD", "ATTR"), operand(step)) for step in steps],
        [(number(entry.start), number(entry.end), number(entry.target)) for entry in tries],
    ]


def _operations(code: types.CodeType) -> set[Any]:
    """What patch releases agree on: the operations, and where in the text each name, constant and operator is.

    They differ in jumps, in when a generator expression calls `iter`, and in the positions of implicit steps.
    """

    def is_written_out(step: dis.Instruction) -> bool:
        is_operator = step.opname.endswith("_OP") or step.opname.startswith("UNARY")
        return is_operator or (step.opcode in _TAKE_AN_OPERAND and step.argval is not None)

    return {
        (inner.co_varnames, inner.co_posonlyargcount, inner.co_kwonlyargcount) for inner in _nested(code)
    } | {
        (step.opname, _spelled(step.argval), step.positions if is_written_out(step) else None)
        for inner in _nested(code)
        for step in dis.get_instructions(inner)
        if step.opcode not in _JUMPS and step.opname not in (*_NOT_COMPARED, "GET_ITER")
    }


def _cached_code(file: str, text: str) -> list[types.CodeType]:
    """The code in the file's `.pyc`, if the file still holds `text` and the `.pyc` is up to date (PEP 552)."""
    source, cache = Path(file), Path(importlib.util.cache_from_source(file))
    try:
        contents, cached, status = source.read_bytes(), cache.read_bytes(), source.stat()
        magic, flags, stamp = struct.unpack_from("<4sI8s", cached)
        if flags & 1:
            is_current = stamp == importlib.util.source_hash(contents)
        else:
            # The stamp has whole seconds, so it also fits an edit made in the second of the import.
            is_current = stamp == struct.pack("<II", int(status.st_mtime) % 2**32, status.st_size % 2**32)
            is_current &= status.st_mtime_ns <= cache.stat().st_mtime_ns
        is_same_text = importlib.util.decode_source(contents).rstrip() == text.rstrip()
        if magic == importlib.util.MAGIC_NUMBER and is_current and is_same_text:
            return list(_nested(marshal.loads(cached[16:])))
    except (OSError, ValueError, SyntaxError, EOFError, struct.error):
        pass
    return []
