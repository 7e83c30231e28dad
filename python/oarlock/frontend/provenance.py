"""Whose a function or a class is, which decides whether it is inlined."""

from __future__ import annotations

import functools
import sys
import types
from typing import Any

_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy"}
_NOT_OPERATORS = ("__repr__", "__str__", "__format__", "__getnewargs__", "__replace__", "__annotate_func__")


def is_ours(function: Any) -> bool:
    return str(function.__globals__.get("__name__")).partition(".")[0] == "oarlock"


def is_library(thing: Any) -> bool:
    """Whether it belongs to Python, NumPy or SciPy. What the table lacks of those is refused, not inlined."""
    module = thing.__globals__.get("__name__") if isinstance(thing, types.FunctionType) else thing.__module__
    package = str(module).partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or sys.base_prefix
    return package in _LIBRARIES and (package in ("numpy", "scipy") or file.startswith(sys.base_prefix))


def is_plain_class(kind: type) -> bool:
    """Whether instances are nothing but their attributes."""
    if kind is types.SimpleNamespace or (kind.__module__, kind.__name__) == ("argparse", "Namespace"):
        return True
    plain = kind.__new__ is object.__new__ and kind.__getattribute__ is object.__getattribute__
    return plain and kind is not object and not is_library(kind)


def has_own_operators(value: Any) -> bool:
    """Whether it is a named tuple with special methods of the user's, which must be inlined and not just run."""
    return type(value) is not tuple and isinstance(value, tuple) and _defines_operators(type(value))


@functools.lru_cache(maxsize=256)
def _defines_operators(kind: type) -> bool:
    return any(
        name.startswith("__") and name not in _NOT_OPERATORS and isinstance(found, types.FunctionType)
        for base in kind.__mro__
        for name, found in vars(base).items()
    )
