"""The guards on classes, which one step for each class tests, and what they allow in reading attributes."""

from __future__ import annotations

import gc
import types
from collections.abc import Sequence
from typing import Any

from oarlock.runtime import storage
from oarlock.runtime.plans.table import TableWriter
from oarlock.runtime.signatures import Guard, Source
from oarlock.runtime.storage import ABSENT

_IMMUTABLE_TYPE = 1 << 8
_NO_VERSION = -1


def add_class_guards(table: TableWriter, guards: Sequence[Guard]) -> list[Guard]:
    """Gives the guards that are left."""
    left = list(guards)
    for guard in guards:
        if (kind := _class_with_bases(guard)) is not None:
            namespaces = {id(_namespace(base)) for base in guard.expected}
            entries = {x: entry for x in left if (entry := _entry_of(x)) and id(entry[0]) in namespaces}
            words = (0 if part is ABSENT else table.keep(part) for x in entries.values() for part in x)
            known = table.address(_NO_VERSION, len(entries), *words)
            table.step("class_is", table.keep(kind), table.keep(guard.expected), known)
            left = [x for x in left if x is not guard and x not in entries]
    return left


def storage_of_attributes(guard: Guard, guards: Sequence[Guard]) -> dict[str, storage.Entries]:
    """Given a `has_type` guard: where the instance has each attribute whose lookup the `guards` decide."""
    kind: type = guard.expected
    if [base for base in kind.__mro__ if base.__flags__ & _IMMUTABLE_TYPE] != [object]:
        return {}
    namespaces = [id(_namespace(base)) for base in kind.__mro__[:-1]]
    entries = (entry for x in guards if (entry := _entry_of(x)) and id(entry[0]) in namespaces)
    known = {(id(namespace), name): value for namespace, name, value in entries}

    def found(name: str) -> Any:
        values = (known.get((namespace, name)) for namespace in namespaces)
        return next((x for x in values if x is not ABSENT), vars(object).get(name, ABSENT))

    if found("__getattribute__") is not object.__getattribute__:
        return {}
    kept_in: dict[str, storage.Entries] = {
        name: storage.Slot(member) for _, name in known if is_slot_of(kind, member := found(name))
    }
    # CPython makes an instance's dict only on demand, so one that the call does not ask for is left unmade.
    descriptor = next((vars(base)["__dict__"] for base in kind.__mro__ if "__dict__" in vars(base)), None)
    own = guard.source.attribute("__dict__")
    is_asked_for = any(own in x.source.path or (x.test == "distinct" and x.expected == own) for x in guards)
    if is_asked_for and type(descriptor) is types.GetSetDescriptorType:
        names = ["__dict__", *(name for _, name in known if found(name) is ABSENT)]
        kept_in |= dict.fromkeys(names, storage.INSTANCE_DICT)
    return kept_in


def is_slot_of(kind: type, member: Any) -> bool:
    """Only those that `__slots__` made are sure to hold an object."""
    is_member = type(member) is types.MemberDescriptorType and member.__objclass__ in kind.__mro__
    return is_member and "__slots__" in vars(member.__objclass__)


def _class_with_bases(guard: Guard) -> type | None:
    """The class whose bases a guard asks for, if it is of that kind."""
    kind = guard.source.origin.key
    if guard.test == "identical" and guard.source == Source.root(kind).attribute("__mro__"):
        return (
            kind if isinstance(kind, type) and vars(type)["__mro__"].__get__(kind) is guard.expected else None
        )
    return None


def _namespace(kind: type) -> dict[str, Any]:
    (namespace,) = gc.get_referents(vars(kind))  # The dict behind the read-only proxy.
    return namespace


def _entry_of(guard: Guard) -> tuple[Any, Any, Any] | None:
    """The namespace, the name and the value that a guard asks for, if it is of that kind."""
    source = guard.source
    if guard.test == "lacks" and source.step == "root":
        return source.key, guard.expected, ABSENT
    if guard.test == "identical" and source.step == "item" and source.parent and source.parent.step == "root":
        return source.parent.key, source.key, guard.expected
    return None
