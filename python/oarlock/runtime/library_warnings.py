"""The warnings that compiled code issues in a library's place."""

from __future__ import annotations

import functools
import sys
import warnings
from typing import Any


def category_named(name: str) -> type[Warning]:
    module, _, attribute = name.rpartition(".")
    return getattr(sys.modules.get(module), attribute, RuntimeWarning)


def issue(category: str, message: str, file: str, line: int) -> None:
    """As if the library had been called from that line, so that filters and the rule of once for each line apply."""
    namespace = _globals_of(file)
    registry = namespace.setdefault("__warningregistry__", {})
    warnings.warn_explicit(message, category_named(category), file, line, namespace["__name__"], registry)


@functools.lru_cache(maxsize=64)
def _globals_of(file: str) -> dict[str, Any]:
    namespaces = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    return next((x for x in namespaces if x.get("__file__") == file), {"__name__": file.removesuffix(".py")})
