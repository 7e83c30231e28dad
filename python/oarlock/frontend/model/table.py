"""What stands in for the functions, methods and attributes of Python and NumPy."""

from __future__ import annotations

import builtins
import contextlib
import enum
import functools
import math
import sys
import types
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from oarlock.frontend.provenance import is_library, is_library_stand_in

Handler = TypeVar("Handler", bound=Callable[..., Any])
KeepsChoices = bool | Callable[..., bool]


@dataclass(frozen=True)
class Entry:
    function: Any
    is_intrinsic: bool
    keeps_choices: KeepsChoices = False

    def splits(self, args: Sequence[Any]) -> bool:
        return not (self.keeps_choices(*args) if callable(self.keeps_choices) else self.keeps_choices)


TABLE: dict[Any, Entry] = {}
"""Keyed by the real object, or by a dotted name where there is none or the package is optional."""

_AWAITED: dict[str, list[tuple[str, Callable[[Any], None]]]] = {}
"""By a module that has not been imported: names in it, and what is to be done with the object of each."""
_NAMES: dict[int, tuple[Any, str]] = {}
"""By `id`, each object that has been found under a dotted name, and that name."""


def _when_imported(dotted: str, use: Callable[[Any], None]) -> None:
    module, _, name = dotted.rpartition(".")
    _AWAITED.setdefault(module, []).append((name, use))


def _find_awaited() -> None:
    for module in [name for name in _AWAITED if name in sys.modules]:
        namespace = getattr(sys.modules[module], "__dict__", {})
        for name, use in _AWAITED.pop(module, ()):
            if name in namespace and _belongs_to(module.partition(".")[0], namespace[name]):
                use(namespace[name])
            else:  # The import is under way, or a test has put a mock there for now.
                _when_imported(f"{module}.{name}", use)


def _belongs_to(package: str, target: Any) -> bool:
    if type(target) is types.FunctionType:
        if target.__globals__ is vars(contextlib) and hasattr(target, "__wrapped__"):
            return _belongs_to(package, target.__wrapped__)  # A context manager is its decorator.
        home = target.__globals__.get("__name__")
    else:  # A wrapper in C, such as that of `lru_cache`, holds the module of the function that it wraps.
        kind = target if isinstance(target, type) else type(target)
        home = getattr(target, "__dict__", {}).get("__module__", kind.__module__)
    return str(home).partition(".")[0] in (package, "numpy", "builtins") or str(home).startswith("_cython")


def _register(targets: Sequence[Any], entry: Entry) -> None:
    TABLE.update(dict.fromkeys(targets, entry))
    for name in (target for target in targets if isinstance(target, str)):
        _when_imported(name, functools.partial(_note_name, name))


def _note_name(name: str, target: Any) -> None:
    _NAMES[id(target)] = target, name


def intrinsic(*targets: Any, keeps_choices: KeepsChoices = False) -> Callable[[Handler], Handler]:
    """Register a function that runs while tracing, with the tracer and then the call's arguments.

    It is called once for each option of a `Choice` among them, unless it `keeps_choices`, which may
    be a test of the arguments.
    """

    def register(handler: Handler) -> Handler:
        _register(targets, Entry(handler, True, keeps_choices))
        return handler

    return register


def implements(*targets: Any) -> Callable[[Handler], Handler]:
    """Register plain Python that is compiled, like a user's, in place of `targets`."""

    def register(function: Handler) -> Handler:
        _register(targets, Entry(function, False))
        return function

    return register


STAND_INS: dict[type, Any] = {}


def stands_for(real: type, extra: str | None = None) -> Callable[[Handler], Handler]:
    """Register a class whose instances take the place of those of the built-in collection `real`.

    An instance keeps its items in `data`, and the real one's attribute `extra` in `extra`. With
    `__item_at__`, loops take its items by position.
    """

    def register(kind: Any) -> Any:
        STAND_INS[real], kind.__stands_for__, kind.__extra__ = kind, real, extra
        return kind

    return register


LIBRARY_STAND_INS: dict[str, Any] = {}


def stands_in(name: str) -> Callable[[Handler], Handler]:
    """Register a class whose instances take the place of those of a library's class, which has the dotted `name`.

    Its static method `__parts__` runs while tracing. It takes an outside instance as an `Unread`, and gives the
    stand-in's attributes: constants, and `Unread`s that lead on from that one. They must not be assigned to.
    An instance that is made in compiled code can leave it if `library_objects.BUILDERS` has the name.
    """

    def register(kind: Any) -> Any:
        def pair(real: type) -> None:
            STAND_INS[real], kind.__stands_for__ = kind, real

        LIBRARY_STAND_INS[name], kind.__dotted_name__ = kind, name
        _when_imported(name, pair)
        return kind

    return register


def library_stand_in(real: type) -> Any:
    """The class that `stands_in` for exactly this one, if there is one."""
    _find_awaited()
    return kind if is_library_stand_in(kind := STAND_INS.get(real)) else None


def primitive(handler: Callable[..., Any], keeps_choices: KeepsChoices = False) -> Callable[..., Any]:
    """An intrinsic that only the library calls, under the handler's own name."""

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"{handler.__name__} exists only in compiled code")

    stand_in.__qualname__ = handler.__name__
    intrinsic(stand_in, keeps_choices=keeps_choices)(handler)
    return stand_in


_HANDLERS: dict[tuple[str, str], Callable[..., Any]] = {}


def handles(role: str, *classes: str, keeps_choices: KeepsChoices = False) -> Callable[[Handler], Handler]:
    """Register an intrinsic for the outside instances of classes that are not modelled, by their full names.

    For the `role` "call", it takes the `Opaque` and the arguments. For "attribute", it takes the `Opaque` and a
    name. For "method", it takes a built-in function that is bound to such an instance, and the arguments.
    """

    def register(handler: Handler) -> Handler:
        stand_in = primitive(handler, keeps_choices)
        _HANDLERS.update({(role, name): stand_in for name in classes})
        return handler

    return register


def handler_for(role: str, target: Any) -> Callable[..., Any] | None:
    keys = ((role, f"{base.__module__}.{base.__qualname__}") for base in type(target).__mro__)
    return next((_HANDLERS[key] for key in keys if key in _HANDLERS), None)


SUBSTITUTES: dict[int, tuple[Any, types.FunctionType]] = {}
"""By `id`, each function for which a user has given another with `oarlock.implements`, and that other."""


def lookup(target: Any) -> Entry | None:
    with contextlib.suppress(TypeError):  # It cannot be hashed.
        if not isinstance(target, str) and target in TABLE:
            return TABLE[target]
    return TABLE[_NAMES[id(target)][1]] if is_named(target) else None


def is_named(target: Any) -> bool:
    """Whether the table has it under a dotted name. This runs no code of `target`."""
    _find_awaited()
    return id(target) in _NAMES


def knows(target: Any) -> bool:
    return lookup(target) is not None or is_pure(target)


_PURE_BUILTINS = """abs ascii bin bool bytes chr complex divmod float format hex int len
oct ord pow range repr round slice str"""
_PURE = [
    *(getattr(builtins, name) for name in _PURE_BUILTINS.split()),
    *filter(callable, (getattr(math, name) for name in dir(math) if not name.startswith("_"))),
    *(zlib.crc32, str.maketrans, bytes.maketrans),
    *(np.dtype, np.finfo, np.iinfo, np.issubdtype, np.promote_types, np.can_cast, np.broadcast_shapes),
    *(np.lib.array_utils.normalize_axis_index, np.lib.array_utils.normalize_axis_tuple),
]
_PURE_IDS = set(map(id, _PURE))
IMMUTABLE = (str, bytes, int, float, complex, tuple, range, slice, frozenset, np.dtype, np.finfo, np.iinfo)


def is_pure(target: Any) -> bool:
    """Whether a call on constants may simply be made now, once, in place of every run-time call."""
    is_scalar_type = (
        isinstance(target, type) and issubclass(target, np.number | np.bool_) and is_library(target)
    )
    is_class = is_scalar_type or isinstance(target, enum.EnumType)
    return id(target) in _PURE_IDS or is_class or getattr(target, "__objclass__", None) in IMMUTABLE
