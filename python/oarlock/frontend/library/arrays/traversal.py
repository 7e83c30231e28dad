"""Going through an array element by element, or line by line."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.frontend.library.common import as_element, axis_of, is_scalar, other_sizes, require_writable
from oarlock.frontend.library.core.selection import unravelled
from oarlock.frontend.library.primitives import iota, refuse
from oarlock.frontend.model.table import implements


@implements(np.fromiter)
def _from_iterable(iter: Any, dtype: Any, count: Any = -1) -> Any:
    values = np.array(list(iter) if count < 0 else [item for _, item in zip(range(count), iter)], dtype)  # noqa: B905
    if len(values) < count:
        raise ValueError(f"iterator too short: Expected {count} but iterator had only {len(values)} items.")
    if values.ndim != 1:
        raise ValueError("setting an array element with a sequence.")
    return values


@implements(np.apply_along_axis)
def _apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    x = np.asarray(arr)
    axis = axis_of(axis, x.ndim)
    lines, sizes = np.moveaxis(x, axis, -1), other_sizes(x, (axis,))
    if 0 in sizes:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    first = np.asarray(func1d(lines[(0,) * len(sizes)], *args, **kwargs))
    results = np.empty(sizes + first.shape, first.dtype)
    results[(0,) * len(sizes)] = first
    for position in range(1, math.prod(sizes) if sizes else 1):
        index = unravelled(position, sizes)
        results[index] = np.asarray(func1d(lines[index], *args, **kwargs))
    return np.moveaxis(results, tuple(range(len(sizes), results.ndim)), tuple(range(axis, axis + first.ndim)))


_FLAT_HONOURS_COPY = np.array(np.zeros(1).flat).base is None
"""In some releases of NumPy, `np.array(x.flat)` is a view of `x`."""


class Flat:
    """What `array.flat` gives."""

    def __init__(self, base: Any) -> None:
        self.base = np.atleast_1d(base)

    def _positions(self, index: Any) -> Any:
        if index is None or isinstance(index, bool):
            refuse("`.flat` cannot be indexed by `None` or a bool")
        if not isinstance(index, slice):
            return iota(self.base.size)[index]
        chosen = range(self.base.size)[index]
        return iota(len(chosen)) * chosen.step + chosen.start

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Any]:
        return (self.base[index] for index in np.ndindex(self.base.shape))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return self.base.flatten() if copy and _FLAT_HONOURS_COPY else self.base.ravel()

    def __getitem__(self, index: Any) -> Any:
        positions = self._positions(index)
        if isinstance(index, slice) and positions.size * 8 > self.base.size:
            return self.base.flatten()[index].copy()  # Cheaper than a division for each.
        return self.base[unravelled(positions, self.base.shape)]

    def __setitem__(self, index: Any, value: Any) -> None:
        require_writable(self.base)
        positions = self._positions(index)
        if isinstance(index, int | np.integer):
            try:
                value = as_element(value, self.base.dtype)
            except (OverflowError, TypeError, ValueError):
                raise ValueError("Error setting single item of array.") from None
        values = np.array(value, self.base.dtype).reshape(-1)
        if len(values):  # They are repeated, not broadcast.
            spread = values[0] if is_scalar(value) else np.resize(values, positions.shape)
            self.base[unravelled(positions, self.base.shape)] = spread

    def __getattr__(self, name: str) -> Any:
        refuse(f"`.flat.{name}` is not supported")

    def __eq__(self, other: Any) -> Any:
        refuse("`.flat` cannot be compared or printed in compiled code")

    __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__


@implements(np.ndarray.flat)
def _flat(a: Any) -> Flat:
    return Flat(a)
