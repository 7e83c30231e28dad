"""Whose a function or a class is, which decides whether it is inlined."""

from __future__ import annotations

import sys
import types
from typing import Any

_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy"}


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
