"""How large an array may be. Counts and offsets wrap at 64 bits, so a shape is checked before they are used."""

from __future__ import annotations

import collections
import functools
import itertools
import math
from collections.abc import Hashable, Sequence

import numpy as np

from oarlock_dialect.ops import elementwise as ew
from oarlock_dialect.schema import MOST_BYTES, TOO_BIG
from oarlock_dialect.types import FLOAT64
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ZERO, Index, Node, Poly

MOST_ELEMENTS = 2**47
"""No address space holds as many. NumPy fails at once to allocate them, where a fused kernel would run for days."""


class SizeLimits:
    def __init__(self, host: HostEmitter) -> None:
        self.host = host
        self._fitting: set[Hashable] = set()
        """The shapes that need no check at this point of the program."""

    def through(self, host: HostEmitter) -> SizeLimits:
        other = SizeLimits(host)
        other._fitting = set(self._fitting)
        return other

    def fits(self, shape: Index) -> bool:
        sizes = [size.known for size in shape]
        if None in sizes:
            return _in_any_order(shape) in self._fitting
        return math.prod(size or 1 for size in sizes) < MOST_ELEMENTS

    def note_fitting(self, shape: Index) -> None:
        """It holds to the end of the block."""
        if (key := _in_any_order(shape)) not in self._fitting:
            self._fitting.add(key)
            self.host.scope.on_exit.append(lambda: self._fitting.remove(key))

    def check_view(self, shape: Index, dtype: np.dtype) -> None:
        """For an array that needs no memory, or whose allocation is tested."""
        if not self.fits(shape):
            with self.host.when(_is_vast(shape)):
                self.host.check(_is_too_big(shape, dtype), ValueError, TOO_BIG)

    def check_array(self, shape: Index, dtype: np.dtype, *operands: Index) -> None:
        """For an array that NumPy would allocate. It may be the result of broadcasting `operands`."""
        is_vector = sum(size != 1 for size in shape) == 1  # So it is as long as one of them.
        if not self.fits(shape) and not (is_vector and operands and all(map(self.fits, operands))):
            message = f"Unable to allocate an array of {' x '.join(['{}'] * len(shape))} {dtype}"
            with self.host.when(_is_vast(shape)):
                too_big = _is_too_big(shape, dtype)
                self.host.check(too_big, ValueError, TOO_BIG)
                self.host.check(
                    Poly.of(MOST_ELEMENTS - 1).below(Poly.product(shape)), MemoryError, message, *shape
                )
        self.note_fitting(shape)

    def checked_sum(self, sizes: Sequence[Poly]) -> Poly:
        totals = list(itertools.accumulate(sizes))
        # `below` would take it for granted that a sum of sizes is not negative.
        self.host.check(
            nodes.either(*(nodes.apply(ew.less, x, ZERO) for x in totals[1:])), ValueError, TOO_BIG
        )
        return totals[-1]


def _in_any_order(shape: Index) -> Hashable:
    return frozenset(collections.Counter(size for size in shape if size != 1).items())


def _is_vast(shape: Index) -> Node:
    """A quick test that every ordinary shape fails. It multiplies floats, which do not wrap."""
    factors = [nodes.cast(nodes.at_least(size, 1).node, FLOAT64) for size in shape]
    count = functools.reduce(lambda a, b: nodes.apply(ew.multiply, a, b), factors)
    return nodes.apply(ew.greater_equal, count, nodes.constant(MOST_ELEMENTS, FLOAT64))


def _is_too_big(shape: Index, dtype: np.dtype) -> Node:
    room = Poly.of(MOST_BYTES // dtype.itemsize)
    for size in shape:
        room = nodes.quotient(room, nodes.at_least(size, 1))
    return room.same(0)
