"""What the stand-ins for distributions share."""

from __future__ import annotations

from typing import Any

from oarlock.frontend.library.primitives import known, refuse
from oarlock.frontend.model import values as v
from oarlock.frontend.model.diagnostics import CALL_OUTSIDE, USE_OUTSIDE
from oarlock.runtime.distributions import ATTRIBUTES, is_patched


def parts(found: v.Unread, **attributes: str) -> dict[str, Any]:
    """Under each keyword, the real object's attribute of that name, read in a way that can be saved."""
    read = {key: found.result_of(ATTRIBUTES[name]) for key, name in attributes.items()}
    return read | {"is_patched": found.result_of(is_patched)}


def require_unpatched(distribution: Any) -> None:
    if known(distribution.is_patched, "whether a distribution has been patched"):
        refuse("a method of this distribution has been replaced", CALL_OUTSIDE)


def unreadable(*names: str) -> tuple[Any, ...]:
    """A property for each attribute that the real object has and its stand-in lacks."""

    def getter(name: str) -> Any:
        return lambda self: refuse(f"`{name}` of a distribution cannot be read in compiled code", USE_OUTSIDE)

    return tuple(property(getter(name)) for name in names)
