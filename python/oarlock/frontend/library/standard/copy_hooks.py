"""Refuses to copy the objects whose classes have a say in it."""

from __future__ import annotations

import copyreg
import enum
from typing import Any

from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import USE_OUTSIDE
from oarlock.frontend.objects import classes
from oarlock.frontend.provenance import is_library_stand_in, is_stand_in
from oarlock.frontend.state.tracer import Tracer
from oarlock_dialect.schema import Unsupported

_HOOKS = (
    "__reduce_ex__ __reduce__ __getstate__ __setstate__ __getnewargs__ __getnewargs_ex__ __getattr__".split()
)


def require_plain_copy(t: Tracer, value: Any, *others: str) -> None:
    """Refuse a value whose copy is not simply another with the same contents."""
    kind = v.public_type(value)
    classes.bases_of(value)
    is_modelled_in_part = is_stand_in(kind) or is_library_stand_in(v.python_type(value))
    if isinstance(value, v.Iteration | v.Raised | v.Partial | v.Method) or is_modelled_in_part:
        raise Unsupported(f"this {kind.__name__} cannot be copied in compiled code", USE_OUTSIDE)
    if not isinstance(value, v.Object | tuple | enum.Enum) or kind.__module__ in ("builtins", "collections"):
        return
    hooks = [*others, *(() if isinstance(value, enum.Enum) else _HOOKS)]
    if isinstance(value, v.Object):  # A copy is made by `__new__`, and its slots are set by `setattr`.
        hooks += ["__new__", "__del__"] + ["__setattr__"] * (
            hasattr(kind, "__slots__") and not hasattr(kind, "__setstate__")
        )
    if (hook := classes.defines(t, kind, *hooks)) or kind in copyreg.dispatch_table:
        raise Unsupported(
            f"copying this {kind.__name__} runs its own `{hook or 'reduction'}`, which cannot be compiled",
            USE_OUTSIDE,
        )
