"""Run-time shapes: broadcasting, and the checks that go with it."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence

import numpy as np

from oarlock_dialect.ops.views import cannot_stretch
from oarlock_dialect.types import INT64
from oarlock_transforms.fusion.host_emitter import HostEmitter
from oarlock_transforms.fusion.memory import IndexMap
from oarlock_transforms.fusion.size_limits import SizeLimits
from oarlock_transforms.kernel_ir import nodes
from oarlock_transforms.kernel_ir.nodes import ONE, ZERO, Index, Node, Poly


def shape_fields(shape: Index) -> str:
    """A shape as NumPy's messages write it, with a `{}` for each size."""
    return "({},)" if len(shape) == 1 else f"({','.join(['{}'] * len(shape))})"


class Shapes:
    def __init__(self, host: HostEmitter) -> None:
        self.host, self.limits = host, SizeLimits(host)
        self._parts: dict[Poly, frozenset[Poly]] = {}
        """For the size that broadcasting gave: the open sizes that it came from."""

    def through(self, host: HostEmitter) -> Shapes:
        """A copy that checks through `host`. What it learns stays its own, since a probe goes on after a failure."""
        other = copy.copy(self)
        other.host, other.limits = host, self.limits.through(host)
        return other

    def broadcast(self, *shapes: Index) -> Index:
        rank = max(map(len, shapes))
        padded = [(ONE,) * (rank - len(shape)) + shape for shape in shapes]
        result, clashes = [], []
        for sizes in zip(*padded, strict=True):
            size = functools.reduce(self._larger, sizes)
            result.append(size)
            clashes += [self._clash(other, size) for other in sizes]
        message = (
            f"operands could not be broadcast together with shapes {' '.join(map(shape_fields, shapes))} "
        )
        self.host.check(
            nodes.either(*clashes), ValueError, message, *(size for shape in shapes for size in shape)
        )
        return tuple(result)

    def check_stretch(self, source: Index, target: Index) -> None:
        padded = (ONE,) * (len(source) - len(target)) + target
        clashes = map(self._clash, reversed(source), reversed(padded))
        message = cannot_stretch(shape_fields(source), shape_fields(target))
        self.host.check(nodes.either(*clashes), ValueError, message, *source, *target)

    def check_signs(self, shape: Sequence[Poly]) -> None:
        self.host.check(
            nodes.either(*(size.below(0) for size in shape)),
            ValueError,
            "negative dimensions are not allowed",
        )

    def checked_sizes(self, shape: Sequence[Poly], dtype: np.dtype) -> Index:
        """Sizes that the user gave, once they are known to be neither negative nor absurd."""
        self.check_signs(shape)
        self.limits.check_view(tuple(shape), dtype)
        return tuple(shape)

    def _larger(self, a: Poly, b: Poly) -> Poly:
        if b == 1 or (a != 1 and a.known is not None):
            return a
        if a == 1 or b.known is not None:
            return b
        parts = self._parts.get(a, frozenset([a])) | self._parts.get(b, frozenset([b]))
        ordered = sorted(
            parts, key=lambda size: [(c, [x.serial for x in factors]) for factors, c in size.terms]
        )
        size = functools.reduce(lambda a, b: nodes.choose(a.same(1), b, a), ordered)
        self._parts[size] = parts
        return size

    def _clash(self, size: Poly, target: Poly) -> Node:
        return nodes.both(size.differs(target), size.differs(1))


def stretch(source: Index, target: Index) -> IndexMap:
    """The view that broadcasts `source` to `target`. An open size that is 1 keeps its index at 0."""

    def source_index(index: Index) -> Index:
        extra = len(source) - len(target)
        pairs = zip(source[max(extra, 0) :], index[max(-extra, 0) :], target[max(-extra, 0) :], strict=True)
        moved = (i if size == full else i * nodes.cast(size.differs(1), INT64) for size, i, full in pairs)
        return (ZERO,) * extra + tuple(moved)

    return IndexMap(target, source_index)
