"""Reads back the checked ops that have computed an ordinary int, so that they can be done again without overflow."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.model.bounds import SIGNED_WORD, Bounds
from oarlock_dialect.ops.python_numbers import PYTHON_OPERATORS
from oarlock_dialect.regions import flows, producer
from oarlock_dialect.types import PY_INT, type_of
from oarlock_transforms.kernel_ir.scalars import constant_of

RING = (operator.add, operator.sub, operator.mul, operator.neg, operator.lshift, operator.pow)
"""The result of one of these modulo any number follows from its operands modulo that number."""
_BITWISE = (operator.and_, operator.or_, operator.xor, operator.invert)
_SCALING = (operator.mul, operator.lshift, operator.pow)
_FUNCTIONS = {f"oar.{op.name}": function for function, op in PYTHON_OPERATORS.items()}

_MOST_TERMS, _MOST_EXPONENT, _MOST_SHIFT = 48, 8, 256


@dataclass(frozen=True)
class Term:
    """An int. If computing it may overflow, it has a `function` and `operands`, and otherwise it is a leaf."""

    value: ir.Value
    bounds: Bounds
    """Those of the true result."""
    function: Any = None
    operands: tuple[Term, ...] = ()

    @property
    def known(self) -> int | None:
        return self.bounds.least if self.bounds.least == self.bounds.most else None

    @property
    def bounds_once_checked(self) -> Bounds:
        return Bounds(*(max(min(x, SIGNED_WORD.most), SIGNED_WORD.least) for x in self.bounds))

    def terms(self) -> Iterator[Term]:
        yield self
        for operand in self.operands:
            yield from operand.terms()

    @property
    def is_scaled(self) -> bool:
        """Whether it has a product. Sums alone seldom overflow, and `1 << k` is seldom meant to."""
        return any(x.function in _SCALING and x.operands[0].known != 1 for x in self.terms())

    @property
    def has_unknown_factors(self) -> bool:
        return any(x.function is operator.mul and not any(y.known for y in x.operands) for x in self.terms())


def read(value: ir.Value) -> Term:
    remaining = _MOST_TERMS

    def term(value: ir.Value) -> Term:
        nonlocal remaining
        if type_of(value) != PY_INT:
            return Term(value, Bounds(0, 1))
        if (known := constant_of(value)) is not None:
            return Term(value, Bounds(known, known))
        made_by, remaining = producer(value), remaining - 1
        if made_by is None or remaining < 0:
            return Term(value, SIGNED_WORD)
        if made_by.name == "oar.item":
            limits = np.iinfo(type_of(made_by.operands[0]).dtype)
            return Term(value, Bounds(limits.min, min(limits.max, SIGNED_WORD.most)))
        if (function := _FUNCTIONS.get(made_by.name)) not in _BOUNDS:
            return Term(value, SIGNED_WORD)
        operands = tuple(map(term, made_by.operands))
        if function is operator.pow and not 0 < (operands[1].known or 0) <= _MOST_EXPONENT:
            return Term(value, SIGNED_WORD)
        if function not in (*RING, *_BITWISE):
            return Term(value, _BOUNDS[function](*(x.bounds_once_checked for x in operands)))
        if function in (operator.lshift, operator.pow):  # The count stays checked.
            operands = operands[0], Term(operands[1].value, operands[1].bounds_once_checked)
        bounds = _BOUNDS[function](*(x.bounds for x in operands))
        is_leaf = SIGNED_WORD.holds(bounds) and not any(x.function for x in operands)
        return Term(value, bounds) if is_leaf else Term(value, bounds, function, operands)

    return term(value)


def _at_corners(function: Callable[..., int]) -> Callable[..., Bounds]:
    return lambda *operands: Bounds.at_corners(function, *operands)


def _shifted(function: Callable[..., int]) -> Callable[..., Bounds]:
    """A longer shift to the left is further out of range, and one to the right changes nothing more."""
    return _at_corners(lambda x, count: function(x, max(min(count, _MOST_SHIFT), 0)))


def _of_power(base: Bounds, exponent: Bounds) -> Bounds:
    size = min(max(base.most, -base.least), 2**_MOST_SHIFT) ** exponent.most
    return Bounds(-size * base.is_signed, size)


_BOUNDS: dict[Any, Callable[..., Bounds]] = {
    **{x: _at_corners(x) for x in (operator.add, operator.sub, operator.mul, operator.neg, operator.invert)},
    **{x: _shifted(x) for x in (operator.lshift, operator.rshift)},
    operator.pow: _of_power,
    operator.and_: Bounds.of_and,
    operator.or_: Bounds.of_or,
    operator.xor: Bounds.of_or,
    operator.mod: lambda _, modulus: modulus.of_remainder(),
}


def through_merges(term: Term, kinds: tuple[str, ...]) -> list[Term]:
    """The terms that reach the leaves of `term` through the `kinds` of branch or loop that have ended."""
    sources: dict[ir.Value, list[ir.Value]] = {}
    found, waiting, seen = [], [term], set[ir.Value]()
    for leaf in (x for each in waiting for x in each.terms() if not x.function):
        if leaf.value in seen or len(seen) > 4 * _MOST_TERMS:
            continue
        seen.add(leaf.value)
        if leaf.value not in sources and (control := producer(leaf.value)) and control.name in kinds:
            for given, taken in flows(control):
                sources.setdefault(taken, []).append(given)
        merged = [read(x) for x in sources.get(leaf.value, ())]
        found += merged
        waiting += merged
    return found
