"""From an attribute as Python may spell it (`axis=-1`, `stride=2`) to the one form that an op holds."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock_dialect.ops import arrays, composites, views
from oarlock_dialect.schema import Op, Sizes, supported
from oarlock_dialect.types import PYTHON_NUMBERS, Array, Number

_AXIS_NAMES = ("axis", "axes", "begin_norm_axis")


def canonical(op: Op, name: str, value: Any, rank: Callable[[], int]) -> Any:
    """`rank` gives the first operand's, and is called only where it matters.

    Raises `TypeError` or `ValueError` for what cannot be the attribute.
    """
    kind = op.attributes[name]
    if name in _AXIS_NAMES:
        axes = _axes(op, value, rank) if kind is tuple else _axes(op, (value,), rank)
        return axes if kind is tuple else axes[0]
    if kind in (tuple, Sizes):
        entries = tuple(map(_integer, value if np.iterable(value) else (value,)))
        return entries * 2 if op is composites.conv2d and not np.iterable(value) else entries
    if kind is int:
        return _integer(value)
    if kind is np.dtype:
        return supported(value)
    if kind is np.ndarray:
        return _array(op, value)
    if not isinstance(value, kind):
        raise TypeError(f"it must be a {kind.__name__}, not {value!r}")
    return value


def constant_type(value: Any) -> Array | Number:
    """The type of the `oar.constant` that holds a Python number, a NumPy scalar or an array."""
    if type(value) in PYTHON_NUMBERS:
        return PYTHON_NUMBERS[type(value)]
    return Array(np.shape(value), supported(np.asarray(value).dtype))


def _integer(value: Any) -> int:
    return max(min(int(operator.index(value)), views.FAR), -views.FAR)


def _axes(op: Op, value: Any, rank: Callable[[], int]) -> tuple[int, ...]:
    if value is None:
        return tuple(range(rank()))[:: -1 if op is views.transpose else 1]
    given = tuple(map(_integer, value if np.iterable(value) else (value,)))
    added = len(given) if op is views.expand_dims else 0
    axes = tuple(axis + rank() + added if axis < 0 else axis for axis in given)
    if any(axis < 0 for axis in axes):
        raise ValueError(f"{value} is out of bounds for an array of dimension {rank()}")
    is_a_set = isinstance(op, arrays.Reduction) or op in (views.expand_dims, composites.reduce_mean)
    return tuple(sorted(axes)) if is_a_set else axes


def _array(op: Op, value: Any) -> np.ndarray:
    if isinstance(op, composites.Composite) and type(value) not in (int, float):
        raise TypeError(f"it must be a Python int or float, not {value!r}")
    if type(value) is int and abs(value) > views.FAR:
        raise ValueError(f"{value} does not fit in 64 bits")
    return np.asarray(value, constant_type(value).dtype)
