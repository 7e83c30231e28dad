"""Tells that two fields of the same records never meet, though the ranges of memory that they sweep do."""

from __future__ import annotations

from oarlock_dialect.types import UINT8
from oarlock_transforms.kernel_ir.nodes import Node, Poly


def are_interleaved(first: Node, second: Node) -> bool:
    """Whether two loads from one buffer of bytes keep to different parts of some period, such as a record."""
    if first.operands[0] is not second.operands[0] or first.operands[0].dtype != UINT8:
        return False
    periods = {abs(coefficient) for factors, coefficient in Poly.of(second.operands[1]).terms if factors}
    return any(_are_apart(_span(first, period), _span(second, period), period) for period in periods)


def _span(load: Node, period: int) -> range | None:
    """The bytes that `load` touches, leaving out whole periods. `None` if that is not known now."""
    start, length = 0, load.dtype.itemsize
    for factors, coefficient in Poly.of(load.operands[1]).terms:
        if not factors:
            start += coefficient
        elif coefficient % period:
            (axis, *others) = factors
            if others or axis not in axis.axes or (count := axis.extent.known) is None:
                return None
            reach = coefficient * (count - 1)
            start, length = start + min(reach, 0), length + abs(reach)
    return range(start, start + length)


def _are_apart(first: range | None, second: range | None, period: int) -> bool:
    if first is None or second is None:
        return False
    return len(first) <= (second.start - first.start) % period <= period - len(second)
