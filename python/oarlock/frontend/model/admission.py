"""Decides which objects and classes compiled code models. Whatever this page does not list can only be passed along.

Nothing here runs code of the object that it judges: a proxy could answer `isinstance` or `hasattr` as it likes.
"""

from __future__ import annotations

import argparse
import collections
import enum
import functools
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.cuda.dlpack import is_on_gpu
from oarlock.frontend.model import table
from oarlock.frontend.provenance import is_library, is_ours
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.encodings import Encoding
from oarlock.tensor.core import Tensor
from oarlock_dialect.types import ELEMENT_NAMES, PYTHON_NUMBERS


class Model(enum.Enum):
    """What stands for an object in a trace."""

    ARRAY = "an input of the program"
    NUMBER = "an input, or a constant until it has varied"
    VALUE = "a constant, under a guard on its value"
    SINGLETON = "a constant, under a guard on its identity"
    FUNCTION = "its source, which is inlined"
    COMPILED = "the function that it compiles, or its saved program"
    STRUCTURE = "its parts: those of a tuple, a list, a slice, a bound method or a partial"
    COLLECTION = "an instance of a stand-in class"
    LIBRARY_OBJECT = "an instance of a stand-in class, whose attributes are its parts"
    ENTRIES = "the entries of a dict, or the attributes of an instance"


FIELD_GETTER = type(vars(collections.namedtuple("Named", "field"))["field"])
"""The type of the descriptors that read the fields of a named tuple."""

_BY_EXACT_TYPE: dict[Any, Model] = {
    **dict.fromkeys((np.ndarray, Tensor), Model.ARRAY),
    **dict.fromkeys(PYTHON_NUMBERS, Model.NUMBER),
    **dict.fromkeys(
        (str, bytes, range, types.NoneType, types.EllipsisType, type(sys.float_info)), Model.VALUE
    ),
    **dict.fromkeys(
        (
            *(types.ModuleType, types.UnionType, types.GenericAlias, types.NotImplementedType),
            *(types.BuiltinFunctionType, types.MethodDescriptorType, types.ClassMethodDescriptorType),
            *(types.WrapperDescriptorType, types.GetSetDescriptorType, types.MemberDescriptorType),
            *(property, staticmethod, classmethod, functools.cached_property, FIELD_GETTER),
            *(np.ufunc, type(np.sum), np.finfo, np.iinfo),
            *map(type, (np.mgrid, np.ogrid, np.r_, np.c_, np.s_)),
        ),
        Model.SINGLETON,
    ),
    **dict.fromkeys((tuple, list, slice, types.MethodType, functools.partial), Model.STRUCTURE),
    **dict.fromkeys(
        (collections.OrderedDict, collections.defaultdict, collections.Counter, collections.deque, set),
        Model.COLLECTION,
    ),
    dict: Model.ENTRIES,
}

_NAMESPACES = (types.SimpleNamespace, argparse.Namespace)
_ENUM_DATA_TYPES = (int, float, str, bytes)

FORMATTING = frozenset(["__repr__", "__str__", "__format__"])
_AT_CREATION = frozenset(
    "__new__ __init__ __prepare__ __init_subclass__ __class_getitem__ __annotate__ __annotate_func__".split()
)
_BINARY = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and xor or".split()
_UNARY = "neg pos abs invert bool int float round floor ceil trunc".split()
_PICKLING = "reduce reduce_ex getnewargs getnewargs_ex getstate setstate copy deepcopy replace".split()
_OF_VALUES = {
    *FORMATTING,
    *_AT_CREATION,
    *(f"__{side}{name}__" for name in _BINARY for side in ("", "r")),
    *(f"__{name}__" for name in (*_UNARY, *_PICKLING, *"eq ne lt le gt ge hash call".split())),
}
"""The special methods that a named tuple or an enum may define. Its items, name and value must stay plain."""
_OF_METACLASSES = {*_AT_CREATION, "__call__"}


def model_of(target: Any) -> Model | None:
    """`None` if nothing is known to behave as `target` does."""
    kind = type(target)
    if id(target) in table.SUBSTITUTES:
        return Model.SINGLETON
    if kind is types.MethodType and table.knows(target):  # As `np.random.rand` is.
        return Model.SINGLETON
    if (model := _BY_EXACT_TYPE.get(kind)) is not None:
        return model
    if kind in (np.recarray, np.void, np.record):
        return Model.ARRAY if Encoding.of(target) else None
    if kind is types.FunctionType:
        is_inlined = not (is_ours(target) or table.knows(target) or is_library(target))
        return Model.FUNCTION if is_inlined else Model.SINGLETON
    if kind is frozenset:
        return Model.VALUE if all(map(is_constant_key, target)) else None
    if issubclass(kind, type):
        return None if _metaclass_obstacle(target) else Model.SINGLETON
    if issubclass(kind, Dispatcher):
        return Model.COMPILED
    if issubclass(kind, np.dtype) or (issubclass(kind, np.generic) and is_library(kind)):
        is_number = issubclass(kind, np.generic) and target.dtype in ELEMENT_NAMES
        return Model.NUMBER if is_number else Model.VALUE
    if is_on_gpu(target):
        return Model.ARRAY
    if table.library_stand_in(kind):
        return Model.LIBRARY_OBJECT
    if obstacle(kind):
        is_listed = table.knows(target) if is_library(kind) else table.is_named(target)
        return Model.SINGLETON if callable(target) and is_listed else None
    if issubclass(kind, enum.Enum):
        return Model.VALUE
    if issubclass(kind, tuple):
        return None if getattr(target, "__dict__", None) else Model.STRUCTURE
    return Model.ENTRIES


def is_compiled_in(target: Any) -> bool:
    """Whether a program that uses such an object is likely to serve no other."""
    return model_of(target) in (Model.VALUE, Model.SINGLETON, Model.FUNCTION, Model.COMPILED)


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and any("_fields" in vars(base) for base in kind.__mro__)


def obstacle(kind: type) -> str | None:
    """Why instances of a class are not modelled as its attributes, its fields or its members, if they are not."""
    if kind in _NAMESPACES:
        return None
    is_value = is_named_tuple(kind) or issubclass(kind, enum.Enum)
    if kind is object or (is_library(kind) and not is_value):
        return "it may have effects or hidden state"
    allowed = (tuple,) if is_named_tuple(kind) else _ENUM_DATA_TYPES if is_value else _NAMESPACES
    for base in kind.__mro__[:-1]:
        if base not in allowed and _is_native(base):
            return "it is implemented in C" if base is kind else f"it derives from `{base.__name__}`"
    for name in _special_methods(kind):
        if name in ("__getattribute__", "__class__", "__dict__") or (is_value and name not in _OF_VALUES):
            return f"its class defines `{name}`"
    return _metaclass_obstacle(kind)


def _metaclass_obstacle(kind: type) -> str | None:
    metaclass = type(kind)
    name = next((name for name in _special_methods(metaclass) if name not in _OF_METACLASSES), None)
    return name and f"the metaclass `{metaclass.__name__}` defines `{name}`"


def _is_native(base: type) -> bool:
    """Whether a class is written in C, so that its instances may hold more than their attributes."""
    own = (types.WrapperDescriptorType, types.MethodDescriptorType)
    return base.__module__ != "typing" and any(
        (type(member) in own and member.__objclass__ is base)
        or (type(member) is types.BuiltinFunctionType and member.__self__ is base)
        for member in vars(base).values()
    )


def users_bases(kind: type) -> list[type]:
    """The classes in the method resolution order that are not Python's, NumPy's or SciPy's."""
    return [base for base in kind.__mro__ if not is_library(base)]


def _special_methods(kind: type) -> Iterator[str]:
    """The names in double underscores under which the user's classes hold code."""
    for base in users_bases(kind):
        for name, member in vars(base).items():
            if name.startswith("__") and name.endswith("__") and _is_users_code(member):
                yield name


def _is_users_code(member: Any) -> bool:
    if type(member) in (staticmethod, classmethod):
        member = member.__func__
    if type(member) is types.FunctionType:
        return not is_library(member)
    is_built_in = _BY_EXACT_TYPE.get(type(member)) is Model.SINGLETON and type(member) is not property
    return not is_built_in and hasattr(type(member), "__get__")


def has_own_methods(value: Any) -> bool:
    """Whether Python may run code of the user's when it is given this enum, enum member or named tuple."""
    if isinstance(value, enum.EnumType):
        return any("_missing_" in vars(base) for base in users_bases(value))
    return isinstance(value, tuple | enum.Enum) and not _AT_CREATION.issuperset(_special_methods(type(value)))


def is_constant_key(key: Any) -> bool:
    """Whether a key of a dict or a member of a set can stand for itself, and be compared without the user's code."""
    if compares_itself(key):
        return False
    if issubclass(type(key), tuple):
        return model_of(key) is not None and all(map(is_constant_key, tuple.__iter__(key)))
    return model_of(key) in (Model.NUMBER, Model.VALUE, Model.SINGLETON)


def compares_itself(key: Any) -> bool:
    """Whether looking it up runs code of the user's."""
    if type(key) in (str, int):
        return False
    is_nested = issubclass(type(key), tuple) and any(map(compares_itself, tuple.__iter__(key)))
    return is_nested or not {"__eq__", "__hash__"}.isdisjoint(_special_methods(type(key)))
