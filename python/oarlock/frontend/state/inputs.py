"""Brings outside objects into a trace. Each one becomes an input of the program, or gets a guard."""

from __future__ import annotations

import collections
import enum
import functools
import gc
import sys
import types
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.limits import FEW_MODES, LONG_KEPT_TEXT, LONG_TEXT, MANY_MODES, MAX_ITEMS
from oarlock.frontend.model import admission, table
from oarlock.frontend.model import values as v
from oarlock.frontend.model.admission import Model
from oarlock.frontend.model.bounds import ONE_WORD, is_long_modulus
from oarlock.frontend.model.diagnostics import TextIsRead
from oarlock.frontend.model.hints import (
    FixInput,
    FixText,
    Hint,
    Hints,
    LeaveInPlace,
    ReadOldValue,
    SelectMode,
)
from oarlock.frontend.model.shapes import Namespace
from oarlock.frontend.provenance import is_ours, is_stand_in
from oarlock.frontend.state.outside import OutsideState, stored_at
from oarlock.frontend.state.path import PathState
from oarlock.frontend.state.restarts import AppliedHints
from oarlock.frontend.syntax.source import definition_of
from oarlock.runtime.encodings import Encoding
from oarlock.runtime.signatures import Input, Source
from oarlock.runtime.storage import stored_attributes
from oarlock.tensor.core import Tensor, storage_of
from oarlock_dialect import types as oar
from oarlock_dialect.builder import build
from oarlock_dialect.ops import heap
from oarlock_dialect.ops.text import ROW_SIZES
from oarlock_dialect.schema import Unsupported, supported
from oarlock_transforms.functions import is_callee_argument

STREAMS = {Source.root(vars(sys)).item(name) for name in ("stdout", "stderr")}

_MAX_RETRIES = 4
"""Each `ReadOldValue` or `FixText` costs a trace. After this many of a kind, all other sources are taken to need it."""

OpenContainer = Callable[[Source, Any], v.Object | None]
"""The box for an outside container if its length is left open, or else `None`."""


class Inputs:
    def __init__(
        self,
        entry: ir.Block,
        declared: Mapping[Source, Input],
        hints: AppliedHints,
        path: PathState,
        outside: OutsideState,
        open_container: OpenContainer,
        take_onto_heap: Callable[..., v.Object | None],
    ) -> None:
        self._entry, self._declared, self._hints = entry, declared, hints
        self._path, self._outside, self._open_container = path, outside, open_container
        self._take_onto_heap = take_onto_heap
        self.followed: dict[Source, v.Variable] = {}
        """What a waiting loop has last read at the locations that the program has not assigned to."""
        self.inputs: list[Input] = []
        self.numbers: dict[ir.Value, v.Unread] = {}
        """Where each input that is a number comes from."""
        self.packed: dict[Source, v.Growing] = {}
        """The run-time lists that are made of inputs."""
        self.tensors: set[int] = set()
        self.origins: dict[Any, v.Unread] = {}
        """Where each outside object or function came from."""
        self.records: dict[int, Source] = {}
        """By `id`, the same for named tuples that can be given attributes, and so must be returned as themselves."""
        self.frozensets: dict[int, Source] = {}
        """And for those that are constants, since their guards do not look at their tables."""
        self.if_refused: set[Hint] = set()
        """The hints that take in what is only being passed along. A trace tries them before it refuses anything."""
        self.mode_hints: set[SelectMode] = set()
        """For the strings that have varied, but may yet be worth a program for each value."""
        self._loaded: dict[Source, Any] = {}
        self._left_unread: set[Source] = set()
        self._boxes: dict[Hashable, Any] = {}
        self._own_functions: dict[types.FunctionType, v.Function] = {}
        self._arrays: dict[Any, Any] = {}
        self._guarded_classes: set[type] = set()
        self._heap_cells: dict[v.Box, Source] = {}

    def resolved(self, value: Any) -> Any:
        if type(value) is not v.Unread:
            if self._left_unread and type(value) is v.Choice:
                unread = (x for x in value.options.values() if type(x) is v.Unread)
                self._hints.restart_with(frozenset(ReadOldValue(x.source) for x in unread))
            return value
        loaded = self.load(value.source, value.target)
        return (
            self._path.state.get(self.followed[value.source], loaded)
            if self.followed and value.source in self.followed
            else loaded
        )

    def merged(self, value: Any) -> Any:
        """As `resolved`, where paths meet. What only some of them overwrite stays unread, so it may be anything."""
        if type(value) is not v.Unread:
            return value
        if (source := value.source) not in self._left_unread:
            if (
                source in self._loaded
                or (source.step == "item" and type(source.key) is int)  # The items of a list may move.
                or self._needs(ReadOldValue(source))
            ):
                return self.resolved(value)
            self._left_unread.add(source)
            self._outside.require(source)
        return value

    def _needs(self, hint: Hint) -> bool:
        return self._hints.wants(hint) or self._hints.count_applied(type(hint)) >= _MAX_RETRIES

    def follow(self, first: v.Unread) -> v.Variable:
        if first.source not in self.followed:
            self.followed[first.source] = v.Variable(initial=self.resolved(first), born=0)
        return self.followed[first.source]

    def opened(self, value: Any) -> Any:
        """As `resolved`, but only for what can change in compiled code. The rest can be shown as it is."""
        if type(value) is v.Unread:
            is_read = value.source in self.followed or isinstance(value.target, enum.Enum)
            if is_read or admission.model_of(value.target) in (
                Model.ARRAY,
                Model.STRUCTURE,
                Model.COLLECTION,
                Model.LIBRARY_OBJECT,
                Model.ENTRIES,
            ):
                return self.resolved(value)
        return value

    def load(self, source: Source, target: Any) -> Any:
        self._outside.accesses.note_source(source)
        if source not in self._loaded:
            if source in self._left_unread:
                self._hints.apply(ReadOldValue(source))
            self._loaded[source] = loaded = self._load(source, target)
            if isinstance(loaded, v.Object | v.Function | v.Opaque | v.Encoded) and not v.is_on_heap(loaded):
                self.origins.setdefault(loaded, v.Unread(source, target))
        return self._loaded[source]

    def loaded_at(self, source: Source) -> Any:
        return self._loaded.get(source)

    def is_loaded_as(self, held: Any, value: Any) -> bool:
        """Whether `held` is `value`, as far as can be told without another guard."""
        return held is value or (type(held) is v.Unread and self._loaded.get(held.source, held) is value)

    def _load(self, source: Source, target: Any) -> Any:
        kind = type(target)
        if source in self._declared:
            return self.take(self._declared[source], isinstance(target, Tensor), either=target is None)
        if source in STREAMS:  # `print` looks them up when it runs.
            return v.Opaque(source, target)
        if self._hints.heap.is_on and (on_heap := self._take_onto_heap(source, target)):
            return on_heap
        if kind is frozenset and source.step != "result_of":
            if self._opened(source, target):
                self._outside.guard("has_type", source, kind)
                return self._collection(source, target)
            self.frozensets[id(target)] = source
        model = admission.model_of(target)
        if _is_library_method(target):
            return self._library_method(source, target)
        if (encoding := Encoding.of(target)) and (encoded := self._encoded(source, target, encoding)):
            return encoded
        if model in (Model.STRUCTURE, Model.COLLECTION, Model.LIBRARY_OBJECT, Model.ENTRIES):
            self._outside.guard("has_type", source, kind)
            self.note_class(kind)
        match model:
            case Model.ARRAY:
                return self._array(source, target)
            case Model.NUMBER:
                return self._number(source, target)
            case Model.VALUE:
                return self._value(source, target)
            case Model.STRUCTURE:
                return self._structure(source, target)
            case Model.COLLECTION:
                return self._collection(source, target)
            case Model.LIBRARY_OBJECT:
                return self._library_object(source, target)
            case Model.ENTRIES:
                return (kind is dict and self._opened(source, target)) or self._object(source, target)
            case Model.FUNCTION:
                return self.function(source, target)
            case None:
                return self._opaque(source, target)
        self._outside.guard("identical", source, target)
        if model is Model.COMPILED and hasattr(target, "__inlined__"):  # A loaded function is spliced.
            return self.load(Source.root(target.__inlined__), target.__inlined__)
        return target

    def _opaque(self, source: Source, target: Any, error: Exception | None = None) -> v.Opaque:
        if source.step != "root":
            self._outside.guard("has_type", source, type(target))
        opaque = v.Opaque(source, target)
        opaque.error = error
        return opaque

    def _varies(self, source: Source, target: Any) -> bool:
        """An item of a container that is left in place is seldom the same twice."""
        is_picked = any(x.operand is not None for x in source.path)
        return self._hints.has_varied(source, target) or is_picked or self._hints.do_siblings_vary(source)

    def _value(self, source: Source, target: Any) -> Any:
        """It is a constant, unless it has varied and is a range, or text that need not be known."""
        if type(target) in (str, bytes) and self._is_open_text(source, target):
            self._hints.note_varying(source)
            if not self._hints.heap.is_on or SelectMode(source, MANY_MODES) in self.mode_hints:
                self.if_refused.add(FixText(source))
            if self._hints.heap.is_on:
                return self._string(source, type(target))
            return self._opaque(source, target, TextIsRead(f"`{source}` must be known at compile time"))
        if type(target) is range and self._varies(source, target):
            bounds = {name: getattr(target, name) for name in ("start", "stop", "step")}
            if not any(map(v.is_long_integer, bounds.values())):
                self._outside.guard("has_type", source, range)
                self._hints.note_varying(source.attribute("stop"))
                return v.Range(
                    None, tuple(self.load(source.attribute(name), x) for name, x in bounds.items())
                )
        self._outside.guard("equal", source, target)
        return target

    def _is_open_text(self, source: Source, target: str | bytes) -> bool:
        is_long = len(target) > (LONG_TEXT if source.step == "argument" else LONG_KEPT_TEXT)
        values = self._hints.count_lengths(source, hash(target))
        is_long |= source in self._hints.heap.sources
        if not (self._varies(source, target) or (is_long and self._hints.heap.is_available)):
            return False
        limits = (FEW_MODES, MANY_MODES) if not is_long and len(target.split()) <= 1 else ()
        self.mode_hints |= (hints := {SelectMode(source, most) for most in limits if values <= most})
        return not (self._needs(FixText(source)) or any(map(self._hints.wants, hints)))

    def _string(self, source: Source, kind: type) -> v.String:
        shapes, hints = self._hints.heap, frozenset([FixText(source)])
        vector = self.take_handle(source, shapes.number(shapes.shape_at(v.String, kind)))
        with ir.InsertionPoint.at_block_begin(self._entry), ir.Location.unknown():
            length = build(heap.vector_length, vector, handles=0, size=ROW_SIZES[kind])
        return v.String(kind, (v.Runtime(vector, hints, born=0), 0, v.Number(length, hints, born=0)))

    def note_class(self, kind: type) -> None:
        """The trace relies on the bases of a class, and on its instances finding their attributes as usual."""
        if kind not in self._guarded_classes and (bases := admission.users_bases(kind)):
            self._guarded_classes.add(kind)
            if not is_stand_in(kind):
                self._outside.guard("identical", Source.root(kind).attribute("__mro__"), kind.__mro__)
                for base in bases:
                    self.attribute_of(base, "__getattribute__")

    def take(self, given: Input, is_tensor: bool = False, either: bool = False) -> Any:
        number, is_array = len(self.inputs), given.kind == "array"
        self.inputs.append(given)
        type_ = (
            oar.Number(given.dtype)
            if given.kind == "number" and not given.is_unsigned
            else oar.Array(given.shape, given.dtype, is_array)
        )
        value = self._entry.add_argument(oar.to_mlir(type_), ir.Location.unknown())
        can_be_fixed = given.source not in self._declared and (not is_array or None in given.shape)
        hints = frozenset([FixInput(given.source)] * can_be_fixed)
        if given.is_unsigned:
            return v.Wide(ONE_WORD, (False, v.Array(value, hints, born=0)))
        if given.kind == "number":
            return v.Number(value, hints, born=0)
        self.tensors |= {number} if is_tensor else set()
        tensor_info = (
            v.TensorInfo(is_tensor, False, frozenset([number]), number, either=either)
            if is_array
            else v.TensorInfo()
        )
        return v.Array(value, hints, tensor_info, born=0)

    def take_handle(self, source: Source, shape: int) -> ir.Value:
        self.inputs.append(Input(source, "heap", oar.INT64, heap_shape=shape))
        return self._entry.add_argument(oar.to_mlir(oar.HANDLE), ir.Location.unknown())

    @property
    def has_handles(self) -> bool:
        return any(given.kind == "heap" for given in self.inputs)

    def _array(self, source: Source, target: np.ndarray | Tensor) -> v.Runtime | v.Opaque:
        try:
            array = storage_of(target)
        except (BufferError, RuntimeError, ValueError) as error:
            raise Unsupported(
                f"`{source}` cannot be taken through DLPack: {error}", "if nothing writes to it, pass a copy"
            ) from None
        assert array is not None
        try:
            dtype = _element_type(source, array)
        except Unsupported as refusal:
            return self._opaque(source, target, refusal.with_traceback(None))
        self._arrays[source], shape = target, array.shape
        if not self._hints.wants(FixInput(source)):
            shape = self._hints.open_shape(source, shape)
        return self.take(Input(source, "array", dtype, shape), isinstance(target, Tensor))

    def _encoded(self, source: Source, target: Any, encoding: Encoding) -> v.Encoded | None:
        """The input is its storage. A single time is a constant when a number would be, and then this gives `None`."""
        place, stored = source.result_of(encoding), encoding(target)
        if stored is None:
            return None
        is_fixed = self._hints.wants(FixInput(place))
        if isinstance(stored, np.ndarray):
            shape = stored.shape if is_fixed else self._hints.open_shape(place, stored.shape)
            return v.Encoded.around(self.take(Input(place, "array", stored.dtype, shape)), encoding)
        if is_fixed or not (source.step == "argument" or self._varies(source, target)):
            return None
        self._hints.note_varying(source)
        return v.Encoded.around(self.take(Input(place, "scalar", stored.dtype)), encoding)

    def _number(self, source: Source, target: Any) -> Any:
        """An argument is a run-time value. Any other number is a constant until it has varied."""
        varies = source.step == "argument" or self._varies(source, target)
        is_modulus = type(target) is int and is_long_modulus(
            target
        )  # There are few, so each may have a program.
        if not varies or is_modulus or self._hints.wants(FixInput(source)):
            self._outside.guard("equal", source, target)
            return target
        self._hints.note_varying(source)
        if type(target) is int and self._hints.is_unsigned(source, target):
            return self.take(Input(source, "number", oar.UINT64))
        return self._take_number(source, target)

    def _take_number(self, source: Source, target: Any) -> Any:
        if isinstance(target, np.generic):
            given = Input(source, "scalar", target.dtype)
        else:
            given = Input(source, "number", oar.PYTHON_NUMBERS[type(target)].dtype)
            if (error := given.mismatch(target)) is not None:
                return self._opaque(source, target, error)
        number = self.take(given)
        self.numbers[number.value] = v.Unread(source, target)
        return number

    def measured(self, source: Source, target: int | bool, hints: Hints = frozenset()) -> v.Number:
        """An input for what the entry finds out about a container."""
        if source not in self._loaded:
            self._loaded[source] = v.Number(self._take_number(source, target).value, hints, born=0)
        self._outside.accesses.note_source(source)
        return self._loaded[source]

    def _structure(self, source: Source, target: Any) -> Any:
        def attributes(*names: str) -> list[Any]:
            return [self.load(source.attribute(name), getattr(target, name)) for name in names]

        if isinstance(target, slice):
            return slice(*attributes("start", "stop", "step"))
        if isinstance(target, types.MethodType):
            instance = source.attribute("__self__").spelt(f"{source}.__self__" if str(source) else "self")
            return v.Method(None, (*attributes("__func__"), self.load(instance, target.__self__)))
        if isinstance(target, functools.partial):
            function, keywords = attributes("func", "keywords")
            return v.Partial(None, (function, self._fixed(source.attribute("args"), target.args), keywords))
        if isinstance(target, tuple):
            is_open = type(target) is tuple and self._opened(source, target)
            return self._collection(source, target) if is_open else self._fixed(source, target)
        return self._opened(source, target) or self._fixed(source, target)

    def _opened(self, source: Source, target: Any) -> v.Object | None:
        """The box of a container that has one already, or a new one if its length is left open."""
        if id(target) not in self._boxes:
            if (box := self._open_container(source, target)) is None:
                return None
            self._remember(id(target), box, target)
        return self._known(id(target), source)

    def _fixed(self, source: Source, target: Any) -> Any:
        """A list, a deque or a tuple, under a guard on its length."""
        if len(target) > MAX_ITEMS:
            raise Unsupported(
                f"`{source}` has more than {MAX_ITEMS} items, and is not a list of numbers of one type",
                "loop over it outside the compiled function, and pass in its items or shorter runs of them",
            )
        self._outside.guard("has_length", source, len(target))
        if not isinstance(target, tuple):
            return self._object(source, target)
        loaded = tuple.__new__(
            type(target), [self.load(source.item(k), item) for k, item in enumerate(target)]
        )
        if type(target).__dictoffset__:
            self._outside.guard("has_length", source.attribute("__dict__"), 0)
            self.records[id(loaded)] = source
        return loaded

    def _collection(self, source: Source, target: Any) -> v.Object:
        """An instance of the stand-in class, around a list or a dict whose changes go to `target`."""
        kind = table.STAND_INS[type(target)]
        if (key := (id(target), "stand-in")) not in self._boxes:
            if (data := self._opened(source, target)) is not None:
                pass
            elif isinstance(target, set):
                _require_plain_keys(source, target)
                self._outside.guard("equal", source.result_of(frozenset), frozenset(target))
                members = v.Entries.of(dict.fromkeys(target))
                data = v.Object(str(source), members, born=0, kind=dict, copied=True)
                data.hints = frozenset([LeaveInPlace(source)])
            else:
                data = (self._object if isinstance(target, dict) else self._fixed)(source, target)
                # First, since fetching a missing item would add it to a defaultdict.
                self._outside.note_keys(data)
            name = kind.__extra__
            extra = name and v.Unread(source.attribute(name), getattr(target, name))
            contents = v.Entries.of({"data": data, "extra": extra})
            self._remember(key, v.Object(str(source), contents, source, born=0, kind=kind), target)
        return self._known(key, source)

    def _library_object(self, source: Source, target: Any) -> v.Object | v.Opaque:
        """Each source has a box of its own. They have no state but their arrays, which may overlap like any others."""
        kind = table.library_stand_in(type(target))
        try:
            parts = kind.__parts__(v.Unread(source, target))
        except Unsupported as refusal:
            return self._opaque(source, target, refusal.with_traceback(None))
        self._outside.add_box(box := v.Object(str(source), v.Entries.of(parts), source, 0, kind), target)
        return box

    def _library_method(self, source: Source, target: Any) -> Any:
        """Such as `rng.normal`. Each read of it makes a new object, so the guard is on its name."""
        self._outside.guard("has_type", source, type(target))
        self._outside.guard("equal", source.attribute("__name__"), target.__name__)
        owner = self.load(source.attribute("__self__"), target.__self__)
        function = getattr(getattr(owner, "kind", None), target.__name__, None)
        return self._opaque(source, target) if function is None else v.Method(None, (function, owner))

    def _object(self, source: Source, target: Any) -> v.Object:
        if id(target) not in self._boxes:
            kind = dict if isinstance(target, dict) else type(target)
            if isinstance(target, list | collections.deque):
                kind = list
                contents: v.Compound = v.Items(
                    source, tuple(v.Unread(source.item(k), x) for k, x in enumerate(target))
                )
            elif isinstance(target, dict):
                if any(map(admission.compares_itself, target)):
                    self._hints.take_onto_heap(source)
                _require_plain_keys(source, target)
                contents = v.Entries.of({key: v.Unread(source.item(key), x) for key, x in target.items()})
            else:
                contents = v.Entries.of(
                    {
                        name: v.Unread(stored_at(source, kind, name), x)
                        for name, x in stored_attributes(target).items()
                    }
                )
            hints = frozenset([LeaveInPlace(source)] if kind in (list, dict) else [])
            box = v.Object(str(source), contents, source, born=0, kind=kind, hints=hints)
            self._remember(id(target), box, target)
        return self._known(id(target), source)

    def _remember(self, key: Hashable, box: v.Box, target: Any) -> None:
        self._boxes[key] = box
        self._outside.add_box(box, target)

    def _known(self, key: Hashable, source: Source) -> Any:
        box = self._boxes[key]
        if box.is_on_heap:
            self._outside.guard("same", source, self._heap_cells.setdefault(box, source))
        elif box.source != source:
            self._outside.guard("same", source, box.source)
        return box

    def own_function(self, target: types.FunctionType) -> v.Function:
        """One of Oarlock's functions, which needs no guards."""
        if (found := self._own_functions.get(target)) is None:
            found = self._own_functions[target] = self.function(Source.root(target), target)
        return found

    def function(self, source: Source, target: types.FunctionType) -> v.Function:
        trusted, definition = is_ours(target), definition_of(target)
        if not trusted:
            self._outside.guard("identical", source.attribute("__code__"), target.__code__)
            if source.step != "root":
                self._outside.guard("identical", source.attribute("__globals__"), target.__globals__)
        cells = {}
        for position, (name, cell) in enumerate(
            zip(target.__code__.co_freevars, target.__closure__ or (), strict=True)
        ):
            cells[name] = self.cell(name, source.attribute("__closure__").item(position), cell, trusted)
        positional = reversed(target.__code__.co_varnames[: target.__code__.co_argcount])
        defaults = {
            name: v.Unread(source.attribute("__defaults__").item(-1 - k).spelt(name), x)
            for k, (name, x) in enumerate(zip(positional, reversed(target.__defaults__ or ()), strict=False))
        }
        for name, x in (target.__kwdefaults__ or {}).items():
            defaults[name] = v.Unread(source.attribute("__kwdefaults__").item(name).spelt(name), x)
        code = v.Code(
            definition, target.__globals__, v.Scope(cells), (*defaults,), trusted, source, target.__name__
        )
        return v.Function(code, tuple(x.target if trusted else x for x in defaults.values()))

    def note_defaults(self, function: v.Function) -> None:
        """The trace relies on an outside function having no more defaults than it has."""
        if (origin := self.origins.get(function)) is not None:
            for name in ("__defaults__", "__kwdefaults__"):
                self._outside.guard("identical", origin.source.attribute(name), getattr(origin.target, name))

    def cell(self, name: str, source: Source, cell: types.CellType, trusted: bool = False) -> v.Variable:
        held = next(iter(gc.get_referents(cell)), v.UNBOUND)
        if trusted:
            return v.Variable(name, held, born=0)
        if id(cell) not in self._boxes and (record := self._take_onto_heap(source, cell, types.CellType)):
            self._boxes[id(cell)] = v.Variable(name, record, born=0, is_on_heap=True)
        if id(cell) not in self._boxes:
            if held is v.UNBOUND:
                self._outside.guard("has_length", source.result_of(gc.get_referents), 0)
            initial = (
                held if held is v.UNBOUND else v.Unread(source.attribute("cell_contents").spelt(name), held)
            )
            self._remember(id(cell), v.Variable(name, initial, source, born=0), cell)
        return self._known(id(cell), source)

    def entry_of(self, namespace: dict[str, Any], name: str) -> v.Variable:
        """A global, or an attribute of a module."""
        if (key := (id(namespace), name)) not in self._boxes:
            source = Source.root(namespace)
            if record := self._take_onto_heap(source.item(name), namespace, Namespace):
                return self._boxes.setdefault(key, v.Variable(name, record, born=0, is_on_heap=True))
            if name not in namespace:
                self._outside.guard("lacks", source, name)
            initial = v.Unread(source.item(name), namespace[name]) if name in namespace else v.UNBOUND
            self._remember(key, v.Variable(name, initial, source, born=0), namespace)
        return self._boxes[key]

    def attribute_of(self, kind: type, name: str) -> v.Variable:
        (namespace,) = gc.get_referents(vars(kind))  # The dict behind the read-only proxy.
        self._outside.add_class_attribute(variable := self.entry_of(namespace, name), kind)
        return variable

    def are_same(self, a: v.Array, b: v.Array) -> bool | None:
        """Whether two arrays are one object, or `None` unless both are inputs as they came."""
        if is_callee_argument(a.value) or is_callee_argument(b.value):
            raise Unsupported("only the caller can tell whether these two arrays are the same one")
        sources = dict(zip(self._entry.arguments, (given.source for given in self.inputs), strict=True))
        first, second = sources.get(a.value), sources.get(b.value)
        if first is None or first not in self._arrays or second not in self._arrays:
            return None
        same = self._arrays[first] is self._arrays[second]
        self._outside.guard("same" if same else "distinct", first, second)
        return same


def _is_library_method(target: Any) -> bool:
    if type(target) not in (types.MethodType, types.BuiltinMethodType) or table.knows(target):
        return False
    owner = target.__self__
    return bool(table.library_stand_in(type(owner))) and getattr(owner, target.__name__, None) == target


def _element_type(source: Source, array: Any) -> np.dtype:
    if not array.dtype.isnative:
        raise Unsupported(
            f"`{source}` is not in this machine's byte order",
            f"convert it where it is made or read, with `.astype({array.dtype.name!r})`",
        )
    return supported(array.dtype)


def _require_plain_keys(source: Source, keys: Any) -> None:
    for key in filter(admission.compares_itself, keys):
        raise Unsupported(
            f"`{source}` has a {type(key).__name__} in its keys, whose own `__eq__` or `__hash__` compiled code "
            "cannot run",
            "look the entries up outside the compiled function, and pass them in",
        )
