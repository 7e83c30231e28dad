"""The NumPy and SciPy entries of the function table, by the names that a user writes."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from oarlock.frontend import trace  # noqa: F401  (fills the table)
from oarlock.frontend.model.table import TABLE, lookup

UFUNC_METHODS = ("outer", "reduce", "accumulate", "at", "reduceat")
_NAMESPACES = {
    "np": np,
    "np.fft": np.fft,
    "np.linalg": np.linalg,
    "np.lib.stride_tricks": np.lib.stride_tricks,
    "ndarray": np.ndarray,
}


@functools.cache
def numpy_entries() -> dict[str, Any]:
    """The key in `TABLE` for each name. Of a function's aliases, only the first is listed."""
    names: dict[Any, str] = {key: key for key in TABLE if isinstance(key, str) and key.startswith("scipy.")}
    names |= {
        key: f"np{key[5:]}" for key in TABLE if isinstance(key, str) and key.startswith("numpy.testing.")
    }
    for prefix, namespace in _NAMESPACES.items():
        for name, target in vars(namespace).items():
            is_scalar_type = isinstance(target, type) and issubclass(target, np.generic)
            if name.startswith("_") or is_scalar_type or lookup(target) is None:
                continue
            if target not in names or name == target.__name__:
                names[target] = f"{prefix}.{name}"
    for ufunc in [target for target in names if isinstance(target, np.ufunc)]:
        names |= {
            getattr(ufunc, x): f"{names[ufunc]}.{x}" for x in UFUNC_METHODS if getattr(ufunc, x) in TABLE
        }
    indexed = {
        f"np.{name}": type(getattr(np, name)).__getitem__ for name in ("mgrid", "ogrid", "r_", "c_", "s_")
    }
    return dict(sorted({**{name: key for key, name in names.items()}, **indexed}.items()))
