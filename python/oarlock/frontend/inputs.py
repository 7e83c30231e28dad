"""Brings outside objects into a trace. Each one becomes an input of the program, or gets a guard."""

from __future__ import annotations

import collections
import enum
import functools
import gc
import sys
import types
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from mlir import ir

from oarlock.frontend import outside_lists, table
from oarlock.frontend import values as v
from oarlock.frontend.limits import MAX_ITEMS
from oarlock.frontend.provenance import is_library, is_ours, is_plain_class
from oarlock.frontend.source import definition_of
from oarlock.runtime.cuda.dlpack import is_on_gpu
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.signatures import Guard, Input, Source, same_constant
from oarlock.tensor import Tensor, storage_of
from oarlock_dialect import types as oar
from oarlock_dialect.schema import Unsupported, supported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer

STREAMS = {Source.root(vars(sys)).item(name) for name in ("stdout", "stderr")}
_COMPARED = (
    str,
    bytes,
    complex,
    range,
    np.dtype,
    np.generic,
    frozenset,
    enum.Enum,
    types.NoneType,
    types.EllipsisType,
    type(sys.float_info),
)
_WRAPPED = (collections.OrderedDict, collections.defaultdict, collections.Counter, collections.deque, set)
_INDEX_TRICKS = tuple(map(type, (np.mgrid, np.ogrid, np.r_, np.c_, np.s_)))
_STATELESS = (types.ModuleType, types.UnionType, types.NotImplementedType, np.finfo, np.iinfo, *_INDEX_TRICKS)


class Inputs:
    def __init__(self, t: Tracer, entry: ir.Block, declared: Mapping[Source, Input]) -> None:
        self.t, self.entry, self.declared = t, entry, declared
        self.guards: dict[Guard, None] = {}
        self.inputs: list[Input] = []
        self.tensors: set[int] = set()
        self.objects: dict[Source, int] = {}
        self.classes: dict[v.Box, type] = {}
        """The class that each class attribute belongs to."""
        self.origins: dict[Any, v.Unread] = {}
        """Where each outside object or function came from."""
        self._loaded: dict[Source, Any] = {}
        self._boxes: dict[Hashable, Any] = {}
        self._own_functions: dict[types.FunctionType, v.Function] = {}
        self._arrays: dict[Any, Any] = {}
        self._targets: dict[v.Box, Any] = {}

    def guard(self, test: str, source: Source, expected: Any) -> None:
        if not (test == "identical" and source.step == "root"):
            self.guards[
                Guard(test, source, expected, expected if test in ("lacks", "same", "distinct") else None)
            ] = None

    def live_object(self, source: Source) -> list[Any]:
        """The template for the object at `source`."""
        return ["object", self.objects.setdefault(source, len(self.objects))]

    def resolved(self, value: Any) -> Any:
        return self.load(value.source, value.target) if type(value) is v.Unread else value

    def opened(self, value: Any) -> Any:
        """As `resolved`, but only for what can change in compiled code. The rest can be shown as it is."""
        if type(value) is v.Unread:
            kind = type(value.target)
            if kind in (list, dict, np.ndarray, *_WRAPPED) or issubclass(kind, tuple) or is_plain_class(kind):
                return self.resolved(value)
        return value

    def load(self, source: Source, target: Any) -> Any:
        if source not in self._loaded:
            self._loaded[source] = loaded = self._load(source, target)
            if isinstance(loaded, v.Object | v.Function | v.Opaque):
                self.origins.setdefault(loaded, v.Unread(source, target))
        return self._loaded[source]

    def is_loaded_as(self, held: Any, value: Any) -> bool:
        """Whether `held` is `value`, as far as can be told without another guard."""
        return held is value or (type(held) is v.Unread and self._loaded.get(held.source, held) is value)

    def _load(self, source: Source, target: Any) -> Any:
        kind = type(target)
        if source in self.declared:
            return self.take(self.declared[source], isinstance(target, Tensor), either=target is None)
        if isinstance(target, np.ndarray | Tensor) or is_on_gpu(target):
            return self._array(source, target)
        if kind in oar.PYTHON_NUMBERS or (
            isinstance(target, np.generic) and target.dtype in oar.ELEMENT_NAMES
        ):
            return self._number(source, target)
        if isinstance(target, dict | set | frozenset):
            _require_constant_keys(source, target)
        if isinstance(target, _COMPARED):
            self.guard("equal", source, target)
            return target
        if kind in _WRAPPED:
            self.guard("has_type", source, kind)
            return self._collection(source, target)
        if isinstance(target, tuple | list | slice | types.MethodType | functools.partial) and _is_plain(
            kind
        ):
            self.guard("has_type", source, kind)
            return self._structure(source, target)
        if (
            kind is types.FunctionType
            and not is_ours(target)
            and not table.knows(target)
            and not is_library(target)
        ):
            return self.function(source, target)
        if isinstance(target, Dispatcher):
            self.guard("identical", source, target)
            inlined = getattr(target, "__inlined__", None)  # A loaded function has none, and is spliced.
            return target if inlined is None else self.load(Source.root(inlined), inlined)
        if kind is dict or is_plain_class(kind):
            self.guard("has_type", source, kind)
            return self._object(source, target)
        if source in STREAMS:  # `print` looks them up when it runs.
            return v.Opaque(source, target)
        self.guard("identical", source, target)
        is_stateless = callable(target) or isinstance(target, _STATELESS) or hasattr(kind, "__get__")
        return target if is_stateless else v.Opaque(source, target)

    def take(self, given: Input, is_tensor: bool = False, either: bool = False) -> v.Runtime:
        number, is_array = len(self.inputs), given.kind == "array"
        self.inputs.append(given)
        type_ = (
            oar.Number(given.dtype)
            if given.kind == "number"
            else oar.Array(given.shape, given.dtype, is_array)
        )
        value = self.entry.add_argument(oar.to_mlir(type_), ir.Location.unknown())
        can_be_fixed = given.source not in self.declared and (not is_array or None in given.shape)
        hints = frozenset([("fix", given.source)] * can_be_fixed)
        if given.kind == "number":
            return v.Number(value, hints, born=0)
        self.tensors |= {number} if is_tensor else set()
        mark = v.Mark(is_tensor, False, frozenset([number]), number, either=either) if is_array else v.Mark()
        return v.Array(value, hints, mark, born=0)

    def _array(self, source: Source, target: np.ndarray | Tensor) -> v.Runtime:
        try:
            array = storage_of(target)
        except (BufferError, RuntimeError, ValueError) as error:
            raise Unsupported(
                f"`{source}` cannot be taken through DLPack: {error}", "pass a plain copy"
            ) from None
        if array is None:
            raise Unsupported(
                f"`{source}` is a {type(target).__name__}, not a plain array", f"pass `np.asarray({source})`"
            )
        if not array.dtype.isnative:
            raise Unsupported(f"`{source}` is not in this machine's byte order", "convert it with `astype`")
        self._arrays[source], shape = target, array.shape
        if not self.t.hints.wants(("fix", source)):
            # A dimension opens once it has been seen with two sizes.
            seen = self.t.hints.history.get((source, array.ndim), shape)
            shape = tuple(
                size if size == earlier else None for size, earlier in zip(shape, seen, strict=True)
            )
            self.t.hints.history[source, array.ndim] = shape
        return self.take(Input(source, "array", supported(array.dtype), shape), isinstance(target, Tensor))

    def _number(self, source: Source, target: Any) -> Any:
        """An argument is a run-time value. Any other number is a constant until it has varied."""
        history = self.t.hints.history
        varies = source.step == "argument" or not same_constant(history.setdefault(source, target), target)
        if not varies or self.t.hints.wants(("fix", source)):
            self.guard("equal", source, target)
            return target
        history[source] = None
        if isinstance(target, np.generic):
            return self.take(Input(source, "scalar", target.dtype))
        given = Input(source, "number", oar.PYTHON_NUMBERS[type(target)].dtype)
        if (error := given.mismatch(target)) is not None:
            raise error
        return self.take(given)

    def _structure(self, source: Source, target: Any) -> Any:
        def attributes(*names: str) -> list[Any]:
            return [self.load(source.attribute(name), getattr(target, name)) for name in names]

        if isinstance(target, slice):
            return slice(*attributes("start", "stop", "step"))
        if isinstance(target, types.MethodType):
            return v.Method(None, tuple(attributes("__func__", "__self__")))
        if isinstance(target, functools.partial):
            return v.Partial(None, tuple(attributes("func", "args", "keywords")))
        if isinstance(target, list) and id(target) in self._boxes:
            return self._known(id(target), source)
        if type(target) is list and (contents := outside_lists.contents(self.t, source, target)) is not None:
            box = v.Object(str(source), contents, source, born=0, kind=list)
            self._remember(id(target), box, target)
            if contents is v.UNSEEN:
                box.appended = v.Object(box.name, v.Items(source, ()), source, born=0, kind=list)
                self._remember((id(target), "appended"), box.appended, target)
            return box
        if len(target) > MAX_ITEMS:
            raise Unsupported(f"`{source}` has more than {MAX_ITEMS} items", f"pass `np.array({source})`")
        self.guard("has_length", source, len(target))
        if not isinstance(target, tuple):
            return self._object(source, target)
        return tuple.__new__(type(target), [self.load(source.item(k), item) for k, item in enumerate(target)])

    def _collection(self, source: Source, target: Any) -> v.Object:
        """An instance of the stand-in class, around a list or a dict whose changes go to `target`."""
        kind = table.STAND_INS[type(target)]
        if (key := (id(target), "stand-in")) not in self._boxes:
            if isinstance(target, set):
                self.guard("equal", source.result_of(frozenset), frozenset(target))
                members = v.Entries.of(dict.fromkeys(target))
                data = v.Object(str(source), members, born=0, kind=dict, copied=True)
            else:
                data = (self._object if isinstance(target, dict) else self._structure)(source, target)
                self.note_keys(data)  # First, since fetching a missing item would add it to a defaultdict.
            name = kind.__extra__
            extra = name and v.Unread(source.attribute(name), getattr(target, name))
            contents = v.Entries.of({"data": data, "extra": extra})
            self._remember(key, v.Object(str(source), contents, source, born=0, kind=kind), target)
        return self._known(key, source)

    def _object(self, source: Source, target: Any) -> v.Object:
        if id(target) not in self._boxes:
            kind = dict if isinstance(target, dict) else type(target)
            if isinstance(target, list | collections.deque):
                kind = list
                contents: v.Compound = v.Items(
                    source, tuple(v.Unread(source.item(k), x) for k, x in enumerate(target))
                )
            elif isinstance(target, dict):
                contents = v.Entries.of({key: v.Unread(source.item(key), x) for key, x in target.items()})
            else:
                contents = v.Entries.of(
                    {name: v.Unread(source.attribute(name), x) for name, x in _attributes(target).items()}
                )
            self._remember(id(target), v.Object(str(source), contents, source, born=0, kind=kind), target)
        return self._known(id(target), source)

    def _remember(self, key: Hashable, box: v.Box, target: Any) -> None:
        self._boxes[key], self._targets[box] = box, target

    def _known(self, key: Hashable, source: Source) -> Any:
        box = self._boxes[key]
        if box.source != source:
            self.guard("same", source, box.source)
        return box

    def own_function(self, target: types.FunctionType) -> v.Function:
        """One of Oarlock's functions, which needs no guards."""
        if (found := self._own_functions.get(target)) is None:
            found = self._own_functions[target] = self.function(Source.root(target), target)
        return found

    def function(self, source: Source, target: types.FunctionType) -> v.Function:
        trusted, definition = is_ours(target), definition_of(target)
        if not trusted:
            self.guard("identical", source.attribute("__code__"), target.__code__)
            if source.step != "root":
                self.guard("identical", source.attribute("__globals__"), target.__globals__)
        cells = {}
        for position, (name, cell) in enumerate(
            zip(target.__code__.co_freevars, target.__closure__ or (), strict=True)
        ):
            cells[name] = self._cell(name, source.attribute("__closure__").item(position), cell, trusted)
        positional = reversed(target.__code__.co_varnames[: target.__code__.co_argcount])
        defaults = {
            name: v.Unread(source.attribute("__defaults__").item(-1 - k), x)
            for k, (name, x) in enumerate(zip(positional, reversed(target.__defaults__ or ()), strict=False))
        }
        for name, x in (target.__kwdefaults__ or {}).items():
            defaults[name] = v.Unread(source.attribute("__kwdefaults__").item(name), x)
        code = v.Code(
            definition, target.__globals__, v.Scope(cells), (*defaults,), trusted, source, target.__name__
        )
        return v.Function(code, tuple(x.target if trusted else x for x in defaults.values()))

    def _cell(self, name: str, source: Source, cell: types.CellType, trusted: bool) -> v.Variable:
        held = next(iter(gc.get_referents(cell)), v.UNBOUND)
        if trusted:
            return v.Variable(name, held, born=0)
        if id(cell) not in self._boxes:
            initial = v.Unread(source.attribute("cell_contents"), held) if held is not v.UNBOUND else held
            self._remember(id(cell), v.Variable(name, initial, source, born=0), cell)
        return self._known(id(cell), source)

    def entry_of(self, namespace: dict[str, Any], name: str) -> v.Variable:
        """A global, or an attribute of a module."""
        if (key := (id(namespace), name)) not in self._boxes:
            source = Source.root(namespace)
            if name not in namespace:
                self.guard("lacks", source, name)
            initial = v.Unread(source.item(name), namespace[name]) if name in namespace else v.UNBOUND
            self._remember(key, v.Variable(name, initial, source, born=0), namespace)
        return self._boxes[key]

    def attribute_of(self, kind: type, name: str) -> v.Variable:
        (namespace,) = gc.get_referents(vars(kind))  # The dict behind the read-only proxy.
        self.classes[variable := self.entry_of(namespace, name)] = kind
        return variable

    def note_missing(self, box: v.Object, key: Any) -> None:
        """The trace relies on an outside dict or instance not having `key`."""
        if box.source is not None and key not in box.initial.key:
            if box.kind is dict:
                self.guard("lacks", box.source, key)
            elif hasattr(self._targets[box], "__dict__") and type(self._targets[box]) is box.kind:
                self.guard("lacks", box.source.attribute("__dict__"), key)

    def note_keys(self, box: v.Object) -> None:
        """The trace relies on all the keys of an outside dict or instance, and on their order."""
        if box.source is not None and isinstance(box.initial, v.Entries) and v.public_type(box) is box.kind:
            self.guard(
                "has_keys",
                box.source if box.kind is dict else box.source.result_of(_attributes),
                box.initial.key,
            )

    def note_identity(self, box: v.Box) -> None:
        """The trace relies on `box` being none of the other outside objects."""
        mine = self._targets[box]
        for other, target in self._targets.items():
            if target is not mine and type(target) is type(mine) and box.source and other.source:
                if (box.source.step, other.source.step) != ("root", "root"):
                    self.guard("distinct", box.source, other.source)

    def are_same(self, a: v.Array, b: v.Array) -> bool | None:
        """Whether two arrays are one object, or `None` unless both are inputs as they came."""
        sources = dict(zip(self.entry.arguments, (given.source for given in self.inputs), strict=True))
        first, second = sources.get(a.value), sources.get(b.value)
        if first is None or first not in self._arrays or second not in self._arrays:
            return None
        same = self._arrays[first] is self._arrays[second]
        self.guard("same" if same else "distinct", first, second)
        return same

    def is_appended(self, box: v.Box) -> bool:
        return self._boxes.get((id(self._targets[box]), "appended")) is box

    def is_cell(self, box: v.Box) -> bool:
        return isinstance(self._targets[box], types.CellType)


def _require_constant_keys(source: Source, keys: Any) -> None:
    for kind in dict.fromkeys(map(type, v.contained(tuple(keys)))):
        if is_plain_class(kind):
            raise Unsupported(
                f"`{source}` has a {kind.__name__} in its keys, which compiled code cannot look up",
                "use strings, numbers, enums or tuples of them as keys",
            )


def _attributes(instance: Any) -> dict[str, Any]:
    members = (item for base in type(instance).__mro__ for item in vars(base).items())
    slots = [
        name
        for name, member in members
        if isinstance(member, types.MemberDescriptorType) and name != "__dict__"
    ]
    return {name: getattr(instance, name) for name in slots if hasattr(instance, name)} | getattr(
        instance, "__dict__", {}
    )


def _is_plain(kind: type) -> bool:
    return kind.__module__ in ("builtins", "functools") or (
        issubclass(kind, tuple) and hasattr(kind, "_fields")
    )
