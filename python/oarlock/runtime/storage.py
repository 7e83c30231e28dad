"""Where an entry or an attribute is kept, reached without a class's `__setattr__` and descriptors.

Compiled code has already run those, so running them again would repeat their effects.
"""

from __future__ import annotations

import contextlib
import types
from typing import Any

ABSENT = object()
"""What a missing attribute or entry holds. Setting one to it removes it."""


class Entries:
    """Those of a dict, or of one of its subclasses in `collections`."""

    def get(self, owner: Any, key: Any) -> Any:
        return owner.get(key, ABSENT)

    def set(self, owner: Any, key: Any, value: Any) -> None:
        if value is ABSENT:
            owner.pop(key, None)
        else:
            owner[key] = value


class _InstanceDict(Entries):
    def get(self, owner: Any, key: Any) -> Any:
        return owner.__dict__.get(key, ABSENT)

    def set(self, owner: Any, key: Any, value: Any) -> None:
        Entries.set(self, owner.__dict__, key, value)


class _ClassDict(_InstanceDict):
    def set(self, owner: Any, key: Any, value: Any) -> None:
        if value is not ABSENT:
            type.__setattr__(owner, key, value)
        elif key in owner.__dict__:
            type.__delattr__(owner, key)


class Slot(Entries):
    """A slot, or the contents of a cell."""

    def __init__(self, descriptor: Any) -> None:
        self.descriptor = descriptor

    def get(self, owner: Any, key: Any) -> Any:
        try:
            return self.descriptor.__get__(owner)
        except (AttributeError, ValueError):
            return ABSENT

    def set(self, owner: Any, key: Any, value: Any) -> None:
        if value is not ABSENT:
            return self.descriptor.__set__(owner, value)
        with contextlib.suppress(AttributeError):
            self.descriptor.__delete__(owner)


class _ByClass(Entries):
    """For an instance whose class may have slots, and no `__dict__`."""

    def get(self, owner: Any, key: Any) -> Any:
        kept_in = of_attribute(type(owner), key)
        return (
            kept_in.get(owner, key) if kept_in is not INSTANCE_DICT or hasattr(owner, "__dict__") else ABSENT
        )

    def set(self, owner: Any, key: Any, value: Any) -> None:
        of_attribute(type(owner), key).set(owner, key, value)


BY_CLASS = _ByClass()
ENTRIES, INSTANCE_DICT, CLASS_DICT = Entries(), _InstanceDict(), _ClassDict()
CELL = Slot(vars(types.CellType)["cell_contents"])


def of_attribute(kind: type, name: str) -> Entries:
    for base in kind.__mro__:
        if type(member := base.__dict__.get(name)) is types.MemberDescriptorType:
            return Slot(member)
    return INSTANCE_DICT


def peek(instance: Any, name: str) -> Any:
    """What is stored under `name`, without making the instance a `__dict__`, which would slow CPython's own lookups."""
    on_class = next((vars(base)[name] for base in type(instance).__mro__ if name in vars(base)), ABSENT)
    if not hasattr(type(on_class), "__get__"):
        try:
            found = object.__getattribute__(instance, name)
        except AttributeError:
            return ABSENT
        if found is not on_class:
            return found
    return BY_CLASS.get(instance, name)


def slots_of(kind: type) -> dict[str, types.MemberDescriptorType]:
    return {
        name: member
        for base in reversed(kind.__mro__)
        for name, member in vars(base).items()
        if type(member) is types.MemberDescriptorType and name != "__dict__"
    }


def stored_attributes(instance: Any) -> dict[str, Any]:
    """What an instance stores. Its class's properties and `__getattr__` have no say in that."""
    stored = {}
    for name, slot in slots_of(type(instance)).items():
        with contextlib.suppress(AttributeError):
            stored[name] = slot.__get__(instance)
    return stored | (vars(instance) if type(instance).__dictoffset__ else {})


def blank_base(kind: type) -> Any:
    """The class whose `__new__` makes an instance of `kind` that has no attributes."""
    return types.SimpleNamespace if issubclass(kind, types.SimpleNamespace) else object
