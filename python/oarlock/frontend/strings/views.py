"""Run-time strings, from any value that is text, and the ops on them. Nothing here branches."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.model import values as v
from oarlock.frontend.model.hints import Hints
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect import types
from oarlock_dialect.ops import arrays, elementwise, heap, text
from oarlock_dialect.ops.python_numbers import item

KINDS = (str, bytes)
BASES = {"": 10, "d": 10, "b": 2, "o": 8, "x": 16}
"""By the letter in a format specification."""


def kind_of(value: Any) -> type | None:
    """`str` or `bytes`, if the value is exactly that on every path."""
    if isinstance(value, v.Choice):
        first, *others = {*map(kind_of, value.options.values())}
        return None if others else first
    kind = type(value.target) if isinstance(value, v.Unread) else v.python_type(value)
    return kind if kind in KINDS else None


def is_int(value: Any) -> bool:
    """Whether it is an `int` of one word, or a NumPy scalar that is formatted as one."""
    if issubclass(kind := v.python_type(value), np.integer):
        return kind not in (np.uint64, np.timedelta64)
    return kind is int and not (isinstance(value, v.Wide) or v.is_long_integer(value))


def as_string(t: Tracer, value: Any) -> v.String:
    """For a value that has a `kind_of`, or a constant of a subclass. The heap must be on."""
    match value := t.inputs.resolved(value):
        case v.String():
            return value
        case str() | bytes():
            return t.literals.view(str.__str__(value) if isinstance(value, str) else bytes.__bytes__(value))
        case v.Choice():
            return _chosen(t, value)
    return t.make_text(value)


def _chosen(t: Tracer, choice: v.Choice) -> v.String:
    """Constants share a vector, so the tag can look up the start and the length."""
    if not v.is_constant((*choice.options.values(),)):
        return t.make_text(choice)
    views = {tag: as_string(t, option) for tag, option in choice.options.items()}
    first = next(iter(views.values()))
    rows = [views.get(tag, first).parts for tag in range(max(views) + 1)]
    handle, *bounds = zip(*rows, strict=True)
    return v.String(first.key, (handle[0], *(looked_up(t, column, choice.tag) for column in bounds)))


def looked_up(t: Tracer, table: Sequence[int], position: v.Number) -> Any:
    """A position past the end gives the last entry."""
    if len({*table}) == 1:
        return table[0]
    array = np.array(table)
    held = t.emit(arrays.constant, value=array, type=types.Array(array.shape, array.dtype))
    index = t.emit(elementwise.cast, position.value, dtype=types.INT64)
    return v.Number(t.emit(item, t.emit(arrays.take_clipped, held, index, axis=0)), position.hints)


def plus(t: Tracer, a: Any, b: Any) -> Any:
    """For positions and lengths, which cannot overflow."""
    with t.calls.never_raising(OverflowError):
        return t.call(operator.add, a, b)


def layout(kind: type) -> dict[str, int]:
    return {"handles": 0, "size": text.ROW_SIZES[kind]}


def whole(t: Tracer, kind: type, vector: ir.Value, hints: Hints = frozenset()) -> v.String:
    length = v.Number(t.emit(heap.vector_length, vector, **layout(kind)), hints)
    return v.String(kind, (v.Runtime(vector, hints), 0, length))


def part(t: Tracer, string: v.String, start: Any, length: Any) -> v.String:
    """It must lie within `string`."""
    return v.String(string.key, (string.handle, plus(t, string.start, start), length))


def code_at(t: Tracer, string: v.String, position: Any) -> v.Number:
    row, scalar = plus(t, string.start, position), types.Array((), np.dtype(f"u{text.ROW_SIZES[string.key]}"))
    code = t.emit(
        heap.vector_get, string.handle.value, t.ssa(row), **layout(string.key), offset=0, type=scalar
    )
    return v.Number(t.emit(item, code), v.hints_of(string, position))


def apply(t: Tracer, op: text.TextOp, *given: Any, kind: type = str) -> Any:
    """`kind` is for an op that takes no text."""
    views, hints = [as_string(t, x) for x in given[: op.views]], v.hints_of(*given)
    kind = views[0].key if views else kind
    operands = [*(x for view in views for x in view.parts), *given[op.views :]]
    result = t.emit(op, *map(t.ssa, operands), size=text.ROW_SIZES[kind])
    if types.type_of(result) != types.HANDLE:
        return v.Number(result, hints)
    return whole(t, KINDS[kind is str] if op is text.recode else kind, result, hints)


def joined(t: Tracer, pieces: Sequence[Any]) -> v.String:
    first, *others = [x for x in pieces if not (isinstance(x, KINDS) and not x)] or pieces[:1]
    made = as_string(t, first)
    for piece in (as_string(t, x) for x in others):
        operands, hints = map(t.ssa, (*made.parts, *piece.parts)), v.hints_of(made, piece)
        vector, start = t.emit(text.add, *operands, size=text.ROW_SIZES[made.key])
        made = v.String(
            made.key, (v.Runtime(vector, hints), v.Number(start), plus(t, made.length, piece.length))
        )
    return made
