"""What takes the place of some of the functions that SciPy's formulas call."""

from __future__ import annotations

from typing import Any

import numpy as np

# SciPy has three ways to apply a function to some of the elements. These apply it to all, and then select.


def _apply_where(cond: Any, args: Any, f1: Any, f2: Any = None, /, *, fill_value: Any = None) -> Any:
    """A NaN in place of an element that is left out makes a special function return at once."""
    x, *rest = args if isinstance(args, tuple) else (args,)
    other = fill_value if f2 is None else f2(np.where(cond, np.nan, x), *rest)
    return np.where(cond, f1(np.where(cond, x, np.nan), *rest), other)


def _lazy_where(cond: Any, arrays: Any, f: Any, fillvalue: Any = None, f2: Any = None) -> Any:
    return _apply_where(cond, tuple(arrays), f, f2, fill_value=fillvalue)


def _lazy_select(condlist: Any, choicelist: Any, arrays: Any, default: Any = 0) -> Any:
    """The last condition that holds decides."""
    chosen = default
    for condition, choice in zip(tuple(condlist), tuple(choicelist), strict=True):
        chosen = np.where(condition, choice(*arrays), chosen)
    return chosen


# A special function is called for one element at a time. These fuse with the rest of a formula, in vectors.


def _in_float64(function: Any) -> Any:
    return lambda x: function(np.asarray(x, np.float64))


def _times(logarithm: Any) -> Any:
    return lambda x, y: np.where((x == 0) & (y == y), 0.0, x * logarithm(np.asarray(y, np.float64)))


_HELPERS = {"apply_where": _apply_where, "_lazywhere": _lazy_where, "_lazyselect": _lazy_select}
_UFUNCS = {
    "log1p": _in_float64(np.log1p),
    "expm1": _in_float64(np.expm1),
    "xlogy": _times(np.log),
    "xlog1py": _times(np.log1p),
}


def substitute(function: Any) -> Any:
    """`None` if there is none."""
    name = getattr(function, "__name__", "")
    if isinstance(function, np.ufunc):
        return None if function is getattr(np, name, None) else _UFUNCS.get(name)
    return _HELPERS.get(name)
