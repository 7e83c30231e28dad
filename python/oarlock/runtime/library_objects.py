"""How a call takes apart and builds the objects of libraries, such as generators and sparse matrices.

A saved program may name only what is listed here, so each function must be safe on any argument.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from oarlock.runtime import distributions, generators, sparse_matrices

CLASSES = frozenset([*generators.BUILDERS, *sparse_matrices.CLASSES, *distributions.CLASSES])
"""The dotted names of the classes whose instances a saved program may take."""

PARTS: dict[str, Callable[[Any], Any]] = {**generators.PARTS, **sparse_matrices.PARTS, **distributions.PARTS}
"""The functions that give a part of such an instance, by the names that a saved program gives them."""

BUILDERS: dict[str, Callable[..., Any]] = {**generators.BUILDERS, **sparse_matrices.BUILDERS}
"""By its dotted name, what builds an instance of a class from the attributes of its stand-in."""


def class_named(name: str) -> type:
    """One of `CLASSES`. Raises `ImportError` if its package is missing."""
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(module), attribute)


def name_of_class(kind: type) -> str | None:
    """Its name in `CLASSES`, if it has one."""
    candidates = (name for name in CLASSES if name.endswith(f".{kind.__name__}"))
    package = f"{kind.__module__.partition('.')[0]}."
    return next((name for name in candidates if name.startswith(package) and class_named(name) is kind), None)
