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

OVERRIDES: dict[Any, table.Entry | None] = {}
"""What takes the place of the table's entry. With `None`, that entry is right as it stands."""

DTYPE_POSITIONS: dict[Any, int] = {}
"""For the functions that are overridden for their `dtype` too, where that is among their arguments."""

TAKING_TUPLES: set[Any] = set()
"""The functions that are overridden for the items of their first argument."""

_PASSING_ALONG = (len, abs, str, repr, ascii, format, slice, str.format, str.__mod__, operator.index)
_FOR_ANY_DTYPE = ("builtin.", "standard.", "encoded.", "core.assembly")
"""The parts of the library that leave all work on an element to other functions."""
_LIBRARY = "oarlock.frontend.library."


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
    given = _first_encoded((*args, *kwargs.values()) if kwargs else args)
    try:
        if given is None and function in TAKING_TUPLES:
            given = _first_encoded(args[0])
        if given is None and not (function in DTYPE_POSITIONS and _has_encoded_dtype(function, args, kwargs)):
            return None
    except TypeError:  # A callable need not be hashable.
        return None
    if function in OVERRIDES:
        _require_suitable_caller(t)
        return OVERRIDES[function]
    if _looks_at_elements(function, args):
        raise unsupported_for(name_of(function), given)
    return None


def unsupported_for(what: str, value: Any) -> Unsupported:
    return Unsupported(f"{what} is not supported for {v.encoded(value).key}", USE_OUTSIDE)


def _first_encoded(values: Sequence[Any]) -> Any:
    for value in values:
        if type(value) in v.ENCODED_TYPES:
            return value
    return None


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


def _require_suitable_caller(t: Tracer) -> None:
    """A NumPy function that was given a list may find times in it, and must not go on as if they were numbers."""
    frame, outermost = t.frame, None
    while frame.caller is not None and not frame.is_users:
        module = frame.code.namespace["__name__"]
        if module.startswith(_LIBRARY) and not module.removeprefix(_LIBRARY).startswith(_FOR_ANY_DTYPE[:2]):
            outermost = frame.code
        frame = frame.caller
    if outermost is None or outermost.namespace["__name__"].removeprefix(_LIBRARY).startswith(_FOR_ANY_DTYPE):
        return
    entries = (table.lookup(target) for target, entry in OVERRIDES.items() if entry is None)
    if not any(entry and outermost.source and entry.function is outermost.source.key for entry in entries):
        raise Unsupported(
            "this function does not support times or records, or supports them only in an array",
            "if they are in a list, call `np.array` on it first",
        )
