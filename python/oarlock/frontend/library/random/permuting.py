"""Shuffles, and choices from a population, which `Generator` and `RandomState` have in common."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.control import columns
from oarlock.frontend.library.common import along, axis_of, is_array
from oarlock.frontend.library.primitives import refuse
from oarlock.frontend.library.random.bounded import position_up_to
from oarlock.frontend.library.random.state import drawing
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import primitive
from oarlock.frontend.state.tracer import Tracer


@primitive
def prepare_for_swaps(t: Tracer, items: Any) -> None:
    """Make a short list a run-time one. Otherwise each store would be a branch for each position."""
    held = t.read(items) if isinstance(items, v.Object) and items.kind is list else None
    if isinstance(held, v.Items) and len(held.parts) > 1:
        t.move_to_heap(items) if t.hints.heap.is_on else t.assign(items, columns.grown(t, held))


def shuffle_tail(bits: Any, items: Any, first: int, masks: bool) -> None:
    """Fisher and Yates's shuffle of a list or a vector, from its end down to the position `first`."""
    drawing(True)
    for k in range(len(items) - 1, first - 1, -1):
        other = position_up_to(bits, k, masks)
        items[k], items[other] = items[other], items[k]
    drawing(False)


def shuffled_range(bits: Any, count: Any) -> Any:
    order = np.arange(count)
    shuffle_tail(bits, order, 1, True)
    return order


def shuffle(bits: Any, x: Any, axis: Any = 0) -> None:
    if is_array(x):
        if x.ndim == 0:
            raise TypeError("len() of unsized object")
        if not x.flags.writeable:
            raise ValueError("array is read-only")
        axis = axis_of(axis, x.ndim)
        if x.ndim == 1:
            shuffle_tail(bits, x, 1, True)
        elif x.size:
            x[...] = x[along(axis, shuffled_range(bits, x.shape[axis]))]
    elif type(x) is not list:
        refuse("only an array or a list can be shuffled in compiled code")
    elif axis != 0:
        raise NotImplementedError("Axis argument is only supported on ndarray objects")
    else:
        prepare_for_swaps(x)
        shuffle_tail(bits, x, 1, True)


def permutation(bits: Any, x: Any, axis: Any = 0) -> Any:
    if isinstance(x, int | np.integer):
        return shuffled_range(bits, x)
    items = np.asarray(x)
    axis = axis_of(axis, items.ndim)
    if items.ndim > 1:
        return items[along(axis, shuffled_range(bits, items.shape[axis]))]
    items = items.copy()
    shuffle_tail(bits, items, 1, True)
    return items


def _cumulative(weights: Any) -> Any:
    totals = np.cumsum(weights)
    return totals / totals[-1]


def weighted(p: Any, uniforms: Any) -> Any:
    """The positions that `uniforms` pick, where each has the probability that `p` gives."""
    return np.searchsorted(_cumulative(p), uniforms, side="right")


def weighted_distinct(bits: Any, p: Any, count: int) -> Any:
    """Each round draws as many as are missing, and keeps the first of each position."""
    if np.count_nonzero(p > 0) < count:
        raise ValueError("Fewer non-zero entries in p than size")
    weights, chosen, found = p.copy(), np.empty(count, np.int64), 0
    while found < count:
        for position in weighted(weights, bits.doubles(count - found)):
            if weights[position] > 0:
                chosen[found], weights[position] = position, 0
                found += 1
    return chosen


def probability_tolerance(p: Any) -> float:
    """How far from 1 the sum of the probabilities `p` may be."""
    is_narrow = is_array(p) and p.dtype.kind == "f"
    return float(np.finfo(p.dtype if is_narrow else np.float64).eps ** 0.5)
