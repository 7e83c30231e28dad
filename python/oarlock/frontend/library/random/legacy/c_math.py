"""Math as C does it: with the C library's rounding, and with infinities and NaNs where Python raises.

Compiled code gives a ufunc to the C library if its operand is a Python float. The results here are
NumPy scalars, so dividing by one never raises either.
"""

from __future__ import annotations

from typing import Any

import numpy as np

Double = Any
"""An `np.float64`, or a Python float that is never a divisor of zero."""
Long = Any
"""An `np.int64`, which wraps."""


def _in_c_library(ufunc: np.ufunc) -> Any:
    return lambda x: ufunc(float(x))


log, log1p, exp, cos, acos = map(_in_c_library, (np.log, np.log1p, np.exp, np.cos, np.arccos))


def power(base: Double, exponent: Double) -> Double:
    """A constant exponent such as 2 or 0.5 would compile to a product or a root, which round differently."""
    hidden: Any = np.where(np.isnan(base), base, exponent)
    return np.power(float(base), float(hidden))


def truncated(x: Double) -> Long:
    """C's cast, which has a result for every float."""
    return np.float64(x).astype(np.int64)


def floored(x: Double) -> Long:
    return truncated(np.floor(x))
