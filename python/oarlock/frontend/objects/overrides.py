"""Sends a call on times or records to the code that knows them. NumPy's other functions refuse those."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.frontend.model import table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE, name_of
from oarlock.frontend.objects import numpy_hooks
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported

OVERRIDES: dict[Any, table.Entry] = {}
"""What takes the place of the table's entries."""

DTYPE_POSITIONS: dict[Any, int] = {}
"""For the functions that are overridden for their `dtype` too, where that is among their arguments."""

TAKING_TUPLES: set[Any] = set()
"""The functions that are overridden for the items of their first argument."""

_PASSING_ALONG = (len, abs, str, repr, ascii, format, slice, str.format, str.__mod__, operator.index)
_FOR_ANY_DTYPE = ("encoded.", "core.assembly")
"""The parts of the library that leave all work on an element to other functions."""
_TAKING_TEXT = (operator.eq, operator.ne, operator.mod, np.ndarray.__setitem__, setattr)


def overrides(*targets: Any, dtype_at: int | None = None) -> Callable[[table.Handler], table.Handler]:
    """Register library Python, or a primitive, for the calls of `targets` that have an encoded argument."""

    def register(function: table.Handler) -> table.Handler:
        entry = table.lookup(function) or table.Entry(function, is_intrinsic=False)
        OVERRIDES.update(dict.fromkeys(targets, entry))
        DTYPE_POSITIONS.update(dict.fromkeys(() if dtype_at is None else targets, dtype_at or 0))
        return function

    return register


def entry_for(t: Tracer, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> table.Entry | None:
    """`None` if the call goes on as any other does."""
    if type(function).__hash__ is None:
        return None
    values = args[0] if function in TAKING_TUPLES and args and type(args[0]) is tuple else args
    given = [x for x in (*values, *kwargs.values()) if type(x) in v.ENCODED_TYPES]
    if not given and not (function in DTYPE_POSITIONS and _has_encoded_dtype(function, args, kwargs)):
        return None
    if function not in OVERRIDES:
        if _looks_at_elements(function, args):
            raise unsupported_for(name_of(function), given[0])
        return None
    # A function that was given a list may find times in it, and must not go on as if they were numbers.
    part = t.frame.library_part
    if part and not part.startswith(_FOR_ANY_DTYPE):
        raise Unsupported(
            "this function does not support times or records, or supports them only in an array",
            "if they are in a list, call `np.array` on it first",
        )
    # The dtype of such text depends on its length, so only the overrides' own code may look at it.
    has_text = any(issubclass(v.python_type(x), str | bytes) for x in given)
    if has_text and function not in _TAKING_TEXT and not part.startswith("encoded."):
        raise Unsupported(
            "the text in a field can only be compared, assigned, printed and returned", USE_OUTSIDE
        )
    return OVERRIDES[function]


def unsupported_for(what: str, value: Any) -> Unsupported:
    key = v.encoded(value).key
    plural = "records" if key.dtype.names else "the text in a field" if key.tail else key.dtype.type.__name__
    return Unsupported(f"{what} is not supported for {plural}", USE_OUTSIDE)


def _has_encoded_dtype(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    position = DTYPE_POSITIONS[function]
    given = args[position] if position < len(args) else kwargs.get("dtype")
    if isinstance(given, v.Object | tuple):  # It lists fields.
        return True
    with contextlib.suppress(TypeError, ValueError, SyntaxError):
        if isinstance(given, np.dtype | str) or given is np.datetime64 or given is np.timedelta64:
            return (dtype := np.dtype(given)).kind in "mM" or dtype.names is not None
    return False


def _looks_at_elements(function: Any, args: Sequence[Any]) -> bool:
    """If not, it is one of Python's functions, which reach an array only through its methods."""
    if function in _PASSING_ALONG:
        return False
    if hasattr(function, "__objclass__"):
        return function.__objclass__ is np.ndarray or type(args[0]) in v.ENCODED_TYPES
    return table.is_pure(function) or function is hash or numpy_hooks.belongs_to_numpy(function)
