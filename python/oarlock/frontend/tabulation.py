"""Pure calls on a string or an enum member that is one of several.

Each answer is computed now and looked up at run time. Comparing two letters then takes one load, where
a branch for each pair would take hundreds.
"""

from __future__ import annotations

import enum
import itertools
import math
import operator
import types
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.frontend import flow
from oarlock.frontend import values as v
from oarlock.frontend.limits import MAX_OPTIONS
from oarlock_dialect import types as oar
from oarlock_dialect.ops import arrays, elementwise
from oarlock_dialect.ops.python_numbers import item

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer

FEW = 3
"""Up to this many cases, branches are as short as a table."""

_SYMBOLS = (str, bytes, types.NoneType, enum.Enum)
_OPERATORS = "eq ne lt le gt ge contains getitem truth is_".split()
PURE_ON_SYMBOLS = frozenset(map(id, (isinstance, getattr, *(getattr(operator, x) for x in _OPERATORS))))
"""By `id`, the functions that are pure here, though not on all objects."""


def is_symbolic(value: Any) -> bool:
    return isinstance(value, v.Choice) and all(isinstance(x, _SYMBOLS) for x in value.options.values())


def call(t: Tracer, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The result, or `NotImplemented` if no table can give it."""
    args = [flow.narrowed(t, x) for x in args]
    choices = [x for x in args if not v.is_constant(x)]
    if not (all(map(is_symbolic, choices)) and v.is_constant((*kwargs.values(),))):
        return NotImplemented
    if not FEW < math.prod(len(x.options) for x in choices) <= MAX_OPTIONS**2:
        return NotImplemented
    if function is getattr:
        return _method(*args)
    if function is operator.is_ and not any(x is None or isinstance(x, enum.Enum) for x in args):
        return NotImplemented
    cases = itertools.product(*(x.options.values() if isinstance(x, v.Choice) else [x] for x in args))
    try:
        answers = [function(*case, **kwargs) for case in cases]
    except Exception:  # Only the branch for that case may raise.
        return NotImplemented
    if not can_tabulate(answers):
        return NotImplemented
    if all(v.identical(x, answers[0]) for x in answers):
        return answers[0]
    tags = list(itertools.product(*(x.options for x in choices)))
    return _looked_up(t, choices, dict(zip(tags, answers, strict=True)))


def _method(owner: Any, name: Any, *_: Any) -> Any:
    """A method of `str`, bound to the choice itself, so that its call can have a table."""
    is_text = isinstance(owner, v.Choice) and all(type(x) is str for x in owner.options.values())
    found = vars(str).get(name) if is_text else None
    return v.Method(None, (found, owner)) if isinstance(found, types.MethodDescriptorType) else NotImplemented


def _looked_up(t: Tracer, choices: Sequence[v.Choice], answers: Mapping[tuple[int, ...], Any]) -> Any:
    sizes = [max(x.options) + 1 for x in choices]
    table = np.full(sizes, None)
    table.fill(next(iter(answers.values())))  # For tags that cannot occur.
    for tags, answer in answers.items():
        table[tags] = answer

    position = choices[0].tag
    for size, choice in zip(sizes[1:], choices[1:], strict=True):
        position = t.call(operator.add, t.call(operator.mul, position, size), choice.tag)
    result = entry(t, table.ravel().tolist(), position)
    if len(choices) == 1 and v.python_type(result) is bool:
        if_false, if_true = (
            {choices[0].tag: frozenset(tag for (tag,), x in answers.items() if x is outcome)}
            for outcome in (False, True)
        )
        result.implies = if_false, if_true
    return result


def can_tabulate(values: Sequence[Any]) -> bool:
    kinds = set(map(type, values))
    if kinds in ({bool}, {int}, {float}):
        return not any(map(v.is_long_integer, values))
    return all(issubclass(kind, _SYMBOLS) for kind in kinds) and len(_distinct(values)) <= MAX_OPTIONS


def _distinct(values: Sequence[Any]) -> dict[Any, int]:
    """A number for each value. A member of a `StrEnum` is not the string that it equals."""
    return {key: number for number, key in enumerate(dict.fromkeys((type(x), x) for x in values))}


def entry(t: Tracer, values: Sequence[Any], position: v.Number) -> Any:
    """`values[position]`, for values that `can_tabulate` and a position that they have."""
    if isinstance(values[0], _SYMBOLS):
        tags = _distinct(values)
        if len(tags) == 1:
            return values[0]
        tag = entry(t, [tags[type(x), x] for x in values], position)
        return v.Choice(tag, {number: x for (_, x), number in tags.items()})
    table = np.array(values)
    held = t.emit(arrays.constant, value=table, type=oar.Array(table.shape, table.dtype))
    index = t.emit(elementwise.cast, position.value, dtype=oar.INT64)
    return v.Number(t.emit(item, t.emit(arrays.take_clipped, held, index, axis=0)), position.hints)
