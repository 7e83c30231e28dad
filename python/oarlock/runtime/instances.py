"""An instance's own storage, reached without its class's `__setattr__` and descriptors.

Compiled code has already run those, so running them again would repeat their effects.
"""

from __future__ import annotations

import contextlib
import types
from typing import Any

ABSENT = object()
"""What a missing attribute or entry holds."""


def slots_of(kind: type) -> dict[str, types.MemberDescriptorType]:
    return {
        name: member
        for base in reversed(kind.__mro__)
        for name, member in vars(base).items()
        if type(member) is types.MemberDescriptorType and name != "__dict__"
    }


def _slot(owner: Any, name: str) -> Any:
    """The descriptor that stores the attribute, or `None` if the instance's `__dict__` does."""
    for base in type(owner).__mro__:
        if type(member := base.__dict__.get(name)) in (
            types.MemberDescriptorType,
            types.GetSetDescriptorType,
        ):
            return member
    return None


def stored(owner: Any, name: str) -> Any:
    if isinstance(owner, type) or (slot := _slot(owner, name)) is None:
        return owner.__dict__.get(name, ABSENT)
    try:
        return slot.__get__(owner)
    except (AttributeError, ValueError):  # The second is an empty cell's.
        return ABSENT


def store(owner: Any, name: str, value: Any) -> None:
    """With `ABSENT` for `value`, the attribute is removed."""
    if isinstance(owner, type):
        if value is not ABSENT or name in vars(owner):
            type.__delattr__(owner, name) if value is ABSENT else type.__setattr__(owner, name, value)
    elif (slot := _slot(owner, name)) is None:
        owner.__dict__.pop(name, None) if value is ABSENT else owner.__dict__.__setitem__(name, value)
    elif value is ABSENT:
        with contextlib.suppress(AttributeError):
            slot.__delete__(owner)
    else:
        slot.__set__(owner, value)


def blank_instance(kind: type) -> Any:
    base: Any = types.SimpleNamespace if issubclass(kind, types.SimpleNamespace) else object
    return base.__new__(kind)
