"""What CPython's compiler has made of a set display. One of constants may become a frozenset, with an order of its own."""

from __future__ import annotations

import dis
import functools
import itertools
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

import gast

from oarlock.frontend.syntax.tree import Definition


class Folded(NamedTuple):
    members: frozenset[Any]
    is_copied: bool
    """If not, the frozenset itself is searched or looped over."""


def folded(definition: Definition, display: Any, items: tuple[Any, ...]) -> Folded | None:
    """The code's own constant. Equal displays share one, and a `.pyc` file refills it, so it cannot be rebuilt."""
    start, end = (display.lineno, display.col_offset), (display.end_lineno, display.end_col_offset)
    for place, found in _frozensets_in(definition.code) if definition.code else ():
        has_column = place.col_offset is not None  # `-X no_debug_ranges` leaves them out.
        is_inside = (
            start <= (place.lineno, place.col_offset) < end
            if has_column
            else start[0] <= place.lineno <= end[0]
        )
        if is_inside and found.members == frozenset(items):
            return found
    return None


@functools.lru_cache(maxsize=256)
def _cached_frozensets(code: types.CodeType, identity: int) -> list[tuple[Any, Folded]]:
    """Equal code objects may have constants that differ in order."""
    found = []
    for inner in _with_nested(code):
        steps = (x for x in dis.get_instructions(inner) if x.opname not in ("EXTENDED_ARG", "NOP"))
        for step, after in itertools.pairwise(steps):
            if type(step.argval) is frozenset and step.positions and step.positions.lineno:
                found.append((step.positions, Folded(step.argval, after.opname == "SET_UPDATE")))
    return found


def _frozensets_in(code: types.CodeType) -> list[tuple[Any, Folded]]:
    return _cached_frozensets(code, id(code))


def _with_nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _with_nested(constant)


def is_only_searched(definition: Definition, display: Any) -> bool:
    return display in _searched(definition)


@functools.lru_cache(maxsize=256)
def _searched(definition: Definition) -> set[Any]:
    tests = (x for x in gast.walk(definition.node) if isinstance(x, gast.Compare))
    return {x.comparators[-1] for x in tests if isinstance(x.ops[-1], gast.In | gast.NotIn)}
