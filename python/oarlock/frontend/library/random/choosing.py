"""`Generator.choice`, much of which `RandomState` shares, and `Generator.permuted`."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from oarlock.frontend.library.common import axis_of, is_array, is_scalar, require_cast
from oarlock.frontend.library.random import bounded, permuting
from oarlock.frontend.library.random.constraints import compensated_sum, reject
from oarlock.frontend.library.random.sampling import count_in, parameter, shape_for, standard
from oarlock.frontend.library.random.state import drawing, unforeseeable
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import primitive
from oarlock.frontend.state.tracer import Tracer


class _Rules:
    """Where `Generator` differs from `RandomState`, which is mostly in the words of its errors."""

    MASKS = False
    NOT_POSITIVE = "a must be a positive integer unless no samples are taken"
    EMPTY = "a cannot be empty unless no samples are taken"
    TOO_MANY = "Cannot take a larger sample than population when replace is False"
    P_RANK, P_SIZE = "p must be 1-dimensional", "a and p must have same size"
    P_NAN, P_NEGATIVE = "Probabilities contain NaN", "Probabilities are not non-negative"
    P_SUM = "Probabilities do not sum to 1. See Notes section of docstring for more information."


@primitive
def numpy_strings(t: Tracer, a: Any) -> tuple[Any, ...] | None:
    """The elements of `np.array(a)`, if `a` is a list or a tuple of strings. One draw needs no array of them."""
    held = t.read(a) if isinstance(a, v.Object) and a.kind is list else a
    items = [*map(t.inputs.resolved, v.parts_of(held))] if isinstance(held, tuple | v.Items) else []
    return tuple(np.array(items)) if items and all(type(x) is str for x in items) else None


def choice(bits: Any, a: Any, size: Any, replace: Any, p: Any, axis: Any, shuffle: Any) -> Any:
    distinct = functools.partial(_distinct, shuffle=shuffle)
    if is_scalar(a):
        if np.asarray(a).dtype.kind not in "biu":
            raise ValueError(f"a must be a sequence or an integer, not {type(a)}")
        return positions(bits, int(a), size, replace, p, distinct, _Rules, _Rules.NOT_POSITIVE)
    if size is None and (words := numpy_strings(a)) is not None and axis in (0, -1):
        return words[positions(bits, len(words), None, replace, p, distinct, _Rules, _Rules.EMPTY)]
    items = np.asarray(a)
    picks = positions(bits, items.shape[axis], size, replace, p, distinct, _Rules, _Rules.EMPTY)
    taken = items.take(picks, axis)
    return taken if size is None else np.asarray(taken)


def positions(
    bits: Any, population: int, size: Any, replace: Any, p: Any, distinct: Any, rules: Any, if_empty: str
) -> Any:
    """One, or an array of them. `distinct(bits, population, count)` draws those that have equal chances and differ."""
    shape = shape_for(size)
    count = 1 if shape is None else count_in(shape)
    reject(population <= 0 and count != 0, if_empty)
    weights = None if p is None else _probabilities(p, population, rules)
    if not replace:
        reject(count > population, rules.TOO_MANY)
        if weights is None:
            chosen = distinct(bits, population, count)
        else:
            chosen = permuting.weighted_distinct(bits, weights, count)
        return unforeseeable(int(chosen[0])) if shape is None else chosen.reshape(shape)
    if weights is None:
        return bounded.integers(bits, 0, population, size, int, False, rules.MASKS)
    picks = permuting.weighted(weights, standard(bits.next_double, bits.doubles, size))
    return unforeseeable(int(picks)) if shape is None else np.asarray(picks)


def _probabilities(p: Any, population: int, rules: Any) -> Any:
    weights = parameter(p)
    if not is_array(weights):
        raise TypeError(f"object of type '{type(p).__name__}' has no len()")
    reject(weights.ndim != 1, rules.P_RANK)
    reject(weights.size != population, rules.P_SIZE)
    total = compensated_sum(weights)
    reject(total != total, rules.P_NAN)
    reject(weights < 0, rules.P_NEGATIVE)
    reject(abs(total - 1) > permuting.probability_tolerance(p), rules.P_SUM)
    return weights


def _distinct(bits: Any, population: int, count: int, shuffle: Any) -> Any:
    """NumPy shuffles the end of a large population of which it wants much, and otherwise follows Floyd."""
    if population > 10_000 and count > population // (50 if shuffle else 20):
        everyone = np.arange(population)
        permuting.shuffle_tail(bits, everyone, max(population - count, 1), False)
        return everyone[population - count :].copy()
    slots = 2
    while slots < 2 * count:
        slots *= 2
    chosen, table = np.empty(count, np.int64), np.full(slots, -1)
    drawing(True)
    for k in range(count):
        last = population - count + k
        chosen[k] = bounded.position_up_to(bits, last, False)
        while not add_member(table, chosen[k]):
            chosen[k] = last
    drawing(False)
    if shuffle:
        permuting.shuffle_tail(bits, chosen, 1, False)
    return chosen


def add_member(table: Any, member: Any) -> bool:
    """Put a member in a hash table whose free slots hold -1. Gives whether it is new."""
    slot = member & len(table) - 1
    while table[slot] >= 0:
        if table[slot] == member:
            return False
        slot = slot + 1 & len(table) - 1
    table[slot] = member
    return True


def permuted(bits: Any, x: Any, axis: Any, out: Any) -> Any:
    given = np.asarray(x)
    if out is None:
        out = given.copy("K")
    elif not is_array(out):
        raise TypeError("out must be a numpy array")
    else:
        reject(not out.flags.writeable, "out is read-only")
        reject(out.shape != given.shape, "out must have the same shape as x")
        require_cast(given.dtype, out.dtype, "safe")
        out[...] = given
    if axis is not None:
        lines = np.moveaxis(out, axis_of(axis, out.ndim), -1)
        for index in np.ndindex(lines.shape[:-1]):
            permuting.shuffle_tail(bits, lines[index], 1, True)
    elif out.ndim < 2:
        permuting.shuffle(bits, out)
    elif given.flags.c_contiguous and out.flags.c_contiguous:
        permuting.shuffle_tail(bits, out.reshape(-1), 1, True)
    else:
        raise NotImplementedError("without an axis, compiled code permutes only arrays that are in C order")
    return out
