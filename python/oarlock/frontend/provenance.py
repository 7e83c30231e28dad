"""Whose a function or a class is, which decides whether it is inlined."""

from __future__ import annotations

import sys
import types
from typing import Any

_PACKAGES = ("numpy", "scipy", "numba", "cffi")


def is_ours(function: Any) -> bool:
    return str(function.__globals__.get("__name__")).partition(".")[0] == "oarlock"


def is_library(thing: Any) -> bool:
    """Whether it belongs to Python or one of `_PACKAGES`. What the table lacks of those is refused, not inlined."""
    module = thing.__globals__.get("__name__") if isinstance(thing, types.FunctionType) else thing.__module__
    return is_library_module(str(module))


def is_library_module(name: str) -> bool:
    package = name.partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or sys.base_prefix
    return package in _PACKAGES or (package in sys.stdlib_module_names and file.startswith(sys.base_prefix))


def is_stand_in(kind: type) -> bool:
    """Whether the class is one of the front end's own, whose instances exist only in compiled code."""
    return str(kind.__module__).startswith("oarlock.frontend")


def is_library_stand_in(kind: Any) -> bool:
    """Whether the class `stands_in` for one of a library's, such as a generator's."""
    return hasattr(kind, "__dotted_name__")
