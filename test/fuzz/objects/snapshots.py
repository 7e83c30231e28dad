"""Describes values as text, so that those of two copies of a module can be compared.

Types, the order of keys and the signs of zeros are exact. No code of the program runs.
"""

import collections
import contextlib
import dataclasses
import enum
import functools
import re
import types

import numpy as np

MODULE = "generated"
_ATOMS = (bool, int, float, complex, str, bytes, range, slice, type(None))
_PARTS = {
    types.FunctionType: ("__defaults__", "__kwdefaults__", "__closure__"),
    types.MethodType: ("__func__", "__self__"),
    types.CellType: ("cell_contents",),
    property: ("fget", "fset"),
    functools.partial: ("func", "args", "keywords"),
    collections.deque: ("maxlen",),
    collections.defaultdict: ("default_factory",),
}


def without_addresses(text):
    return re.sub(r"0x[0-9a-f]{6,}", "0x", text)


def _public(names):
    """Python and its library cache things under names that begin with an underscore."""
    return {name: names[name] for name in sorted(names) if not name.startswith("_")}


class Observer:
    """Numbers each mutable object when it first sees it, and keeps it, so that identity shows across calls."""

    def __init__(self):
        self.numbers, self.kept = {}, []

    def snapshot(self, namespace, **roots):
        """One description for each path. Objects from earlier snapshots follow, if no root leads to them."""
        self.lines, self.visited = {}, set()
        for name, value in {**_public(namespace), **roots}.items():
            self._visit(name if name in roots else f"state {name}", value)
        for number, value in enumerate(self.kept):
            if id(value) not in self.visited:
                self._visit(f"earlier #{number}", value)
        return self.lines

    def _visit(self, path, value):
        waiting = [(path, value)]
        while waiting:
            path, value = waiting.pop()
            if self._describe(path, value):
                waiting += reversed([(path + step, part) for step, part in self._parts(value)])

    def _describe(self, path, value):
        """Whether its parts are still to be described."""
        kind = type(value)
        self.lines[path] = f"{kind.__name__} {self._own_text(value)}"
        if issubclass(kind, type | types.FunctionType | types.ModuleType):
            if MODULE not in getattr(value, "__name__" if kind is types.ModuleType else "__module__"):
                return False
        elif kind in _ATOMS or issubclass(kind, np.generic | np.dtype):
            return False
        if not issubclass(kind, (*_ATOMS, tuple, frozenset, types.MethodType)) or issubclass(kind, enum.Enum):
            if id(value) not in self.numbers:
                self.numbers[id(value)] = len(self.kept)
                self.kept.append(value)
            self.lines[path] += f" #{self.numbers[id(value)]}"
            if id(value) in self.visited:
                return False
            self.visited.add(id(value))
        return True

    def _own_text(self, value):
        kind = type(value)
        if issubclass(kind, np.ndarray | np.generic):
            return f"{value.dtype} {value.shape} {'' if value.dtype == object else value.tolist()}"
        if issubclass(kind, np.dtype):
            return str(value)
        if issubclass(kind, enum.Enum):
            return f"{value._name_} {value._value_!r}"
        if issubclass(kind, type | types.FunctionType):
            return value.__qualname__
        for atom in _ATOMS:
            if issubclass(kind, atom):
                return without_addresses(atom.__repr__(value))
        if issubclass(kind, set | frozenset):
            return str(sorted(list(Observer().snapshot({}, item=item).values()) for item in value))
        return f"of {len(value)}" if kind in (tuple, list, dict, collections.deque) else ""

    def _parts(self, value):
        kind = type(value)
        if issubclass(kind, dict):
            ordered = collections.OrderedDict if issubclass(kind, collections.OrderedDict) else dict
            for position, (key, item) in enumerate(ordered.items(value)):
                yield f".keys()[{position}]", key
                yield f".values()[{position}]", item
        for sequence in (tuple, list, collections.deque):
            if issubclass(kind, sequence):
                yield from ((f"[{position}]", item) for position, item in enumerate(sequence.__iter__(value)))
        if issubclass(kind, np.ndarray) and value.dtype == object:
            yield from ((f".flat[{position}]", item) for position, item in enumerate(value.flat))
        for name in _PARTS.get(kind, ()):
            with contextlib.suppress(ValueError):  # An empty cell.
                yield f".{name}", getattr(value, name)
        if issubclass(kind, type | enum.Enum | types.ModuleType | types.FunctionType):
            yield from ((f".{name}", item) for name, item in _public(vars(value)).items())
        elif kind.__module__ == MODULE or kind is types.SimpleNamespace or dataclasses.is_dataclass(kind):
            yield from self._attributes(value)

    def _attributes(self, instance):
        if issubclass(type(instance), BaseException):
            yield ".args", instance.args
        with contextlib.suppress(AttributeError):
            yield ".__dict__", object.__getattribute__(instance, "__dict__")
        for owner in type(instance).__mro__:
            for name, slot in vars(owner).items():
                if owner.__module__ == MODULE and isinstance(slot, types.MemberDescriptorType):
                    with contextlib.suppress(AttributeError):
                        yield f".{name}", slot.__get__(instance)


class ExactObserver(Observer):
    """Also tells the order of a set whose items hash by value, and which arrays share memory.

    Data knows an array by where its elements lie, so all the views of the same elements count as one.
    """

    def __init__(self):
        super().__init__()
        self.views = {}

    def _describe(self, path, value):
        if type(value) is np.ndarray:
            place = (value.ctypes.data, value.strides) if value.size else None
            value = self.views.setdefault((place, value.shape, value.dtype), value)
        return super()._describe(path, value)

    def _own_text(self, value):
        if type(value) in (set, frozenset):
            if any(type(item).__hash__ is object.__hash__ for item in value):
                return str(sorted(self.numbers.get(id(item), -1) for item in value))
            return repr(value)
        text = super()._own_text(value)
        if type(value) is np.ndarray:
            arrays = (x for x in self.kept if type(x) is np.ndarray and x is not value)
            if (other := next((x for x in arrays if np.shares_memory(x, value)), None)) is not None:
                text += f" in the memory of #{self.numbers[id(other)]}"
        return text
