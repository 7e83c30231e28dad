"""Small steps that many of NumPy's functions share."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.frontend.primitives import axes_of, refuse


def axis_of(axis: Any, rank: int) -> int:
    return axes_of(operator.index(axis), rank)[0]


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The index that applies `index` to one axis."""
    return (*(slice(None),) * axis, index)


def lined_up(vector: Any, axis: int, rank: int) -> Any:
    """A vector, set to broadcast along `axis`."""
    return vector[(slice(None), *(None,) * (rank - 1 - axis))]


def is_scalar(value: Any) -> bool:
    return value.ndim == 0 if isinstance(value, np.ndarray) else not isinstance(value, tuple | list | range)


def inexact(a: Any) -> Any:
    x = np.asarray(a)
    return x if x.dtype.kind in "fc" else x.astype(np.float64)


def widened(x: Any) -> Any:
    """NumPy accumulates float16 in float32."""
    return x.astype(np.float32) if x.dtype == np.float16 else x


def require_real(x: Any, name: str) -> None:
    if x.dtype.kind == "c":
        refuse(f"`{name}` does not support complex numbers", "apply it to `.real` and `.imag`")


def into(out: Any, value: Any) -> Any:
    """`value`, or `out` once it holds `value`."""
    if out is None:
        return value
    if not isinstance(out, np.ndarray):
        raise TypeError("output must be an array")
    if not np.can_cast(value.dtype, out.dtype, "same_kind"):
        refuse(f"an `out` of {out.dtype} is not supported for a result of {value.dtype}", "use `astype`")
    if out.shape != value.shape:
        raise ValueError("output array has the wrong shape")
    out[...] = value
    return out
