"""Products and norms."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.frontend.primitives import refuse
from oarlock.frontend.table import implements


@implements(np.dot, np.ndarray.dot)
def _dot(a: Any, b: Any) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return np.asarray(a) * np.asarray(b)
    if np.ndim(a) > 1 and np.ndim(b) > 2:
        refuse("`np.dot` of a matrix and a stack of matrices is not supported yet", "use `@`")
    return np.matmul(a, b)


@implements(np.linalg.norm)
def _norm(x: Any, *, axis: Any = None, keepdims: Any = False) -> Any:
    x = np.asarray(x)
    x = x if x.dtype.kind == "f" else x.astype(np.float64)
    return np.sqrt(np.sum(x * x, axis, keepdims=keepdims))
