"""What stands in for the functions, methods and attributes of Python and NumPy."""

from __future__ import annotations

import builtins
import contextlib
import enum
import math
import sys
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from oarlock.frontend.provenance import is_library

Handler = TypeVar("Handler", bound=Callable[..., Any])
KeepsChoices = bool | Callable[..., bool]


@dataclass(frozen=True)
class Entry:
    function: Any
    is_intrinsic: bool
    keeps_choices: KeepsChoices = False

    def splits(self, args: Sequence[Any]) -> bool:
        return not (self.keeps_choices(*args) if callable(self.keeps_choices) else self.keeps_choices)


TABLE: dict[Any, Entry] = {}
"""Keyed by the real object, or by a dotted name where there is none or the package is optional."""


def intrinsic(*targets: Any, keeps_choices: KeepsChoices = False) -> Callable[[Handler], Handler]:
    """Register a function that runs while tracing, with the tracer and then the call's arguments.

    It is called once for each option of a `Choice` among them, unless it `keeps_choices`, which may
    be a test of the arguments.
    """

    def register(handler: Handler) -> Handler:
        TABLE.update(dict.fromkeys(targets, Entry(handler, True, keeps_choices)))
        return handler

    return register


def implements(*targets: Any) -> Callable[[Handler], Handler]:
    """Register plain Python that is compiled, like a user's, in place of `targets`."""

    def register(function: Handler) -> Handler:
        TABLE.update(dict.fromkeys(targets, Entry(function, False)))
        return function

    return register


STAND_INS: dict[type, Any] = {}


def stands_for(real: type, extra: str | None = None) -> Callable[[Handler], Handler]:
    """Register a class whose instances take the place of those of the built-in collection `real`.

    An instance keeps its items in `data`, and the real one's attribute `extra` in `extra`. With
    `__item_at__`, loops take its items by position.
    """

    def register(kind: Any) -> Any:
        STAND_INS[real], kind.__stands_for__, kind.__extra__ = kind, real, extra
        return kind

    return register


def primitive(handler: Callable[..., Any]) -> Callable[..., Any]:
    """An intrinsic that only the library calls, under the handler's own name."""

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"{handler.__name__} exists only in compiled code")

    stand_in.__qualname__ = handler.__name__
    intrinsic(stand_in)(handler)
    return stand_in


def lookup(target: Any) -> Entry | None:
    with contextlib.suppress(TypeError):  # It cannot be hashed.
        if not isinstance(target, str) and target in TABLE:
            return TABLE[target]
    name = getattr(target, "__name__", None) if callable(target) else None
    if isinstance(name, str) and getattr(sys.modules.get("scipy.special"), name, None) is target:
        return TABLE.get(f"scipy.special.{name}")
    return None


def knows(target: Any) -> bool:
    return lookup(target) is not None or is_pure(target)


_PURE_BUILTINS = "abs ascii bin bool chr complex divmod float format frozenset hex int len oct ord pow range repr round slice str"
_PURE = [
    *(getattr(builtins, name) for name in _PURE_BUILTINS.split()),
    *filter(callable, (getattr(math, name) for name in dir(math) if not name.startswith("_"))),
    zlib.crc32,
    *(np.dtype, np.finfo, np.iinfo, np.issubdtype, np.promote_types, np.can_cast, np.broadcast_shapes),
    *(np.lib.array_utils.normalize_axis_index, np.lib.array_utils.normalize_axis_tuple),
]
_PURE_IDS = set(map(id, _PURE))
IMMUTABLE = (str, bytes, int, float, complex, tuple, range, slice, frozenset, np.dtype, np.finfo, np.iinfo)


def is_pure(target: Any) -> bool:
    """Whether a call on constants may simply be made now, once, in place of every run-time call."""
    is_scalar_type = (
        isinstance(target, type) and issubclass(target, np.number | np.bool_) and is_library(target)
    )
    is_class = is_scalar_type or isinstance(target, enum.EnumType)
    return id(target) in _PURE_IDS or is_class or getattr(target, "__objclass__", None) in IMMUTABLE
