"""Inputs at the edges of a float's range, at which a careless rewrite loses a finite result.

One input is extreme at a time. With two, an intermediate result would overflow in `a * b / c` and not in
`a * (b / c)`, and no reassociation would pass.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from oarlock.rewrite.patterns.graph import Node

COSTLY_SIZE = 4096
"""With an input this large, several values share a trial, so that the check stays quick."""


def extreme_inputs(ordinary: Mapping[Node, Any], rng: np.random.Generator) -> Iterator[dict[Node, Any]]:
    arrays = {node: np.asarray(value) for node, value in ordinary.items()}
    floats = {node: x for node, x in arrays.items() if x.dtype.kind in "fc" and x.size}
    for node, x in floats.items():
        is_number = not isinstance(ordinary[node], np.ndarray)
        # A Python number takes the dtype of the arrays that it meets.
        limits = min(
            (np.finfo(y.dtype) for y in (floats.values() if is_number else [x])), key=lambda f: f.bits
        )
        for changed in _extremes_of(x, limits, is_costly(ordinary), rng):
            yield {**ordinary, node: changed.item() if is_number else changed}


def is_costly(inputs: Mapping[Node, Any]) -> bool:
    return any(np.size(x) >= COSTLY_SIZE for x in inputs.values())


def _extremes_of(
    x: np.ndarray, limits: np.finfo, shares: bool, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """All but the tiny values come alone: among many, every sum would be infinite or NaN on both sides."""
    largest, least = float(limits.max), float(limits.smallest_normal)
    overflowing = 1.5 * math.log(largest), 2 * math.sqrt(largest)  # In an exponential, and in a square.
    large = [sign * size * rng.uniform(1, 1.5) for size in overflowing for sign in (1, -1)]
    for values in (large, [math.nan], [math.inf, -math.inf]):
        for group in [values] if shares and x.size >= len(values) else [[value] for value in values]:
            changed = x.copy()
            changed.flat[rng.choice(x.size, len(group), replace=False)] = group
            yield changed
    yield np.asarray(
        np.where(x.real < 0, -1, 1) * rng.uniform(1, 2, x.shape) * math.sqrt(least) / 16, x.dtype
    )
