"""What machine code may assume about the sizes and strides that its signature leaves open.

Code for known sizes can be several times faster. So can code that knows which sizes are equal, since
none of those is broadcast, and along which axis elements are neighbours. Each call that fits no build
so far weakens the assumptions, so they settle after a few builds.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from oarlock.runtime.signatures import Field, Layout, Signature

EXACT_BUILDS = 2
"""How many sets of sizes, after a function's first, get machine code of their own, for each set of dtypes."""


def _dtypes(signature: Signature) -> list[np.dtype]:
    return [given.dtype for given in signature.inputs if given.kind == "array"]


class SizeHistory:
    def __init__(self, exact_builds: int) -> None:
        self._exact_builds = exact_builds
        self._exact: list[tuple[Signature, dict[Field, int]]] = []
        self._sizes: dict[Signature, list[dict[Field, int]]] = defaultdict(list)
        self._scattered: set[tuple[Signature, Field]] = set()

    def narrowed(self, layout: Layout, signature: Signature, arrays: Mapping[int, np.ndarray]) -> Layout:
        """`layout`, with the assumptions for a call whose array inputs are `arrays`."""
        sizes = {
            (number, axis): size
            for number, array in arrays.items()
            for axis, size in enumerate(array.shape)
            if signature.inputs[number].shape[axis] is None
        }
        if sizes and sizes not in self._sizes[signature]:
            self._sizes[signature].append(sizes)
            if sum(_dtypes(other) == _dtypes(signature) for other, _ in self._exact) < self._exact_builds:
                self._exact.append((signature, sizes))
        known, equal = (sizes, {}) if (signature, sizes) in self._exact else ({}, self._equalities(signature))
        known = known | dict.fromkeys(
            self._unit_strides(
                signature, {n: arrays[n] for n in layout.strided if n not in layout.unaligned}
            ),
            1,
        )
        return replace(layout, known=tuple(known.items()), equal=tuple(equal.items()))

    def _equalities(self, signature: Signature) -> dict[Field, Field]:
        """For each size that has always equalled an earlier one, that one."""
        seen, firsts = self._sizes[signature], dict[tuple[int, ...], Field]()
        pairs = (
            (x, firsts.setdefault(tuple(sizes[x] for sizes in seen), x)) for x in (seen[0] if seen else ())
        )
        return {field: first for field, first in pairs if field != first}

    def _unit_strides(self, signature: Signature, arrays: Mapping[int, np.ndarray]) -> list[Field]:
        strides = {
            (number, array.ndim + axis): stride == array.itemsize
            for number, array in arrays.items()
            for axis, stride in enumerate(array.strides)
        }
        self._scattered |= {(signature, field) for field, is_unit in strides.items() if not is_unit}
        return [field for field in strides if (signature, field) not in self._scattered]
