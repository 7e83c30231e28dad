"""Tables of constants that a run-time position looks up, in place of a branch for each entry."""

from __future__ import annotations

import enum
import types
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.frontend.limits import MAX_OPTIONS
from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect import types as oar
from oarlock_dialect.ops import arrays, elementwise
from oarlock_dialect.ops.python_numbers import item

FEW = 3
"""Up to this many cases, branches are as short as a table."""

_NUMBERS, SYMBOLS = (bool, int, float), (str, bytes, types.NoneType, enum.Enum)


def can_tabulate(values: Sequence[Any]) -> bool:
    """Whether they are constants: numbers and symbols, or tuples of them that have one type and length."""
    kinds = set(map(type, values))
    if len(kinds) == 1 and isinstance(values[0], tuple):
        return len({*map(len, values)}) == 1 and all(map(can_tabulate, zip(*values, strict=True)))
    if not all(kind in _NUMBERS or issubclass(kind, SYMBOLS) for kind in kinds):
        return False
    if any(map(admission.compares_itself, values)):
        return False
    return not any(map(v.is_long_integer, values)) and 0 < len({*map(_option, values)}) <= MAX_OPTIONS


def _option(value: Any) -> tuple[type, Any]:
    """The numbers of one type are one option. A member of a `StrEnum` is not the string that it equals."""
    return type(value), None if type(value) in _NUMBERS else value


def entry(t: Tracer, values: Sequence[Any], position: v.Number) -> Any:
    """`values[position]`, for values that `can_tabulate` and a position that they have."""
    if isinstance(values[0], tuple):
        return v.with_parts(values[0], [entry(t, column, position) for column in zip(*values, strict=True)])

    def numbers(table: Sequence[Any]) -> v.Number:
        array = np.array(table)
        held = t.emit(arrays.constant, value=array, type=oar.Array(array.shape, array.dtype))
        index = t.emit(elementwise.cast, position.value, dtype=oar.INT64)
        return v.Number(t.emit(item, t.emit(arrays.take_clipped, held, index, axis=0)), position.hints)

    tags = {option: tag for tag, option in enumerate(dict.fromkeys(map(_option, values)))}
    options = {
        tag: numbers([x if type(x) is kind else kind() for x in values]) if kind in _NUMBERS else symbol
        for (kind, symbol), tag in tags.items()
    }
    return v.Choice(numbers([tags[_option(x)] for x in values]), options) if len(tags) > 1 else options[0]


def translate(t: Tracer, tag: v.Number, mapping: Mapping[int, int]) -> Any:
    """`mapping[tag]`, without a branch, since it is used while a block is being closed."""
    if all(old == new for old, new in mapping.items()):
        return tag
    if len(mapping) > FEW:
        return entry(t, [mapping.get(old, 0) for old in range(max(mapping) + 1)], tag)
    total = t.ssa(np.int64(0))
    for old, new in mapping.items():
        total = t.emit(elementwise.where, t.ssa(t.equals(tag, old)), t.ssa(new), total)
    return v.Number(t.emit(item, total))
