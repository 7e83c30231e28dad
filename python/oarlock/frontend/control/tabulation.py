"""Pure calls on a string, an enum member or a row of constants that is one of several.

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
from typing import Any

import numpy as np

from oarlock.frontend.control import flow
from oarlock.frontend.control.lookup_tables import FEW, SYMBOLS, can_tabulate, entry
from oarlock.frontend.limits import MAX_OPTIONS, SMALL_LIST
from oarlock.frontend.model import admission
from oarlock.frontend.model import values as v
from oarlock.frontend.state.tracer import Tracer

_OPERATORS = "eq ne lt le gt ge contains getitem truth is_".split()
PURE_ON_SYMBOLS = frozenset(map(id, (isinstance, getattr, *(getattr(operator, x) for x in _OPERATORS))))
"""By `id`, the functions that are pure here, though not on all objects."""


def is_symbolic(value: Any) -> bool:
    return isinstance(value, v.Choice) and all(isinstance(x, SYMBOLS) for x in value.options.values())


def call(t: Tracer, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The result, or `NotImplemented` if no table can give it."""
    args = [flow.narrowed(t, x) for x in args]
    is_indexing = function is operator.getitem and isinstance(args[-1], v.Number | v.Array | int)
    if (is_indexing or function is len) and (rows := rows_of(t, args[0])) is not None:
        return _read_row(t, args[0], rows, *args[1:])
    choices = [x for x in args if not v.is_constant(x)]
    if not (all(map(is_symbolic, choices)) and v.is_constant((*kwargs.values(),))):
        return NotImplemented
    if not FEW < math.prod(len(x.options) for x in choices) <= MAX_OPTIONS**2:
        return NotImplemented
    if function is getattr:
        return _method(*args)
    if any(admission.has_own_methods(x) for x in v.contained(tuple(args))) or admission.has_own_methods(
        function
    ):
        return NotImplemented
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


def are_outside_rows(t: Tracer, values: Sequence[Any]) -> bool:
    """Whether they are many lists from outside, such as the rows of a matrix, whose items fit one table."""
    are_lists = len(values) > SMALL_LIST and all(isinstance(x, v.Object) and x.source for x in values)
    return are_lists and _rows(t, dict(enumerate(values))) is not None


def rows_of(t: Tracer, value: Any) -> list[Sequence[Any]] | None:
    """By tag, what each option holds, if `value` is one of many sequences whose items fit one table."""
    return _rows(t, value.options) if isinstance(value, v.Choice) and len(value.options) > FEW else None


def _rows(t: Tracer, options: Mapping[int, Any]) -> list[Sequence[Any]] | None:
    rows: list[Sequence[Any]] = [()] * (max(options) + 1)
    for tag, option in options.items():
        if isinstance(option, v.Object) and isinstance(held := t.read(option), v.Items):
            rows[tag] = [*map(t.inputs.resolved, held.parts)]
        elif type(option) in (str, tuple):
            rows[tag] = option
        else:
            return None
    return rows if can_tabulate([*itertools.chain(*rows)]) else None


def _read_row(t: Tracer, choice: v.Choice, rows: list[Sequence[Any]], index: Any = None) -> Any:
    """The length of the chosen row, or its item at `index`."""
    lengths = [*map(len, rows)]
    length = lengths[0] if len({*lengths}) == 1 else entry(t, lengths, choice.tag)
    if index is None:
        return length
    kind = v.python_type(next(iter(choice.options.values())))
    index = t.call(_within, index, length, "string" if kind is str else kind.__name__)
    start = entry(t, [0, *itertools.accumulate(lengths)], choice.tag)
    return entry(t, [*itertools.chain(*rows)], t.call(operator.add, start, index))


def _within(index: Any, length: int, what: str) -> int:
    position = operator.index(index)
    if (position < -length) | (position >= length):
        raise IndexError(f"{what} index out of range")
    return position + length * (position < 0)
