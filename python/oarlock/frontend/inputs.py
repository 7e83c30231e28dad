"""Brings outside objects into a trace. Each one becomes an input of the program, or gets a guard."""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
import gc
import sys
import types
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from mlir import ir

from oarlock.frontend import admission, outside_lists, table
from oarlock.frontend import values as v
from oarlock.frontend.accesses import WHOLE, Accesses
from oarlock.frontend.admission import Model
from oarlock.frontend.diagnostics import unusable
from oarlock.frontend.limits import MAX_ITEMS
from oarlock.frontend.provenance import is_ours, is_stand_in
from oarlock.frontend.source import definition_of
from oarlock.runtime.signatures import Guard, Input, Source, same_constant
from oarlock.runtime.storage import Entries, slots_of
from oarlock.tensor import Tensor, storage_of
from oarlock_dialect import types as oar
from oarlock_dialect.schema import Unsupported, supported

if TYPE_CHECKING:
    from oarlock.frontend.tracer import Tracer

STREAMS = {Source.root(vars(sys)).item(name) for name in ("stdout", "stderr")}


class Inputs:
    def __init__(self, t: Tracer, entry: ir.Block, declared: Mapping[Source, Input]) -> None:
        self.t, self.entry, self.declared = t, entry, declared
        self.guards: dict[Guard, int] = {}
        """With the time at which the trace last relied on each."""
        self.accesses = Accesses()
        self.written: dict[tuple[int, Any], tuple[v.Box, Entries]] = {}
        """By live object and key, the box that each update is for, and where its value is kept."""
        self.followed: dict[Source, v.Variable] = {}
        """What a waiting loop has last read at the locations that the program has not assigned to."""
        self.followed_sources: set[Source] = set()
        self.inputs: list[Input] = []
        self.tensors: set[int] = set()
        self.objects: dict[Source, int] = {}
        self.classes: dict[v.Box, type] = {}
        """The class that each class attribute belongs to."""
        self.origins: dict[Any, v.Unread] = {}
        """Where each outside object or function came from."""
        self.records: dict[int, Source] = {}
        """By `id`, the same for named tuples that can be given attributes, and so must be returned as themselves."""
        self._loaded: dict[Source, Any] = {}
        self._boxes: dict[Hashable, Any] = {}
        self._own_functions: dict[types.FunctionType, v.Function] = {}
        self._arrays: dict[Any, Any] = {}
        self._targets: dict[v.Box, Any] = {}
        self._guarded_classes: set[type] = set()

    def guard(self, test: str, source: Source, expected: Any) -> None:
        if not (test == "identical" and source.step == "root"):
            self.guards[
                Guard(test, source, expected, expected if test in ("lacks", "same", "distinct") else None)
            ] = v.tick()

    def live_object(self, source: Source) -> list[Any]:
        """The template for the object at `source`."""
        return ["object", self.objects.setdefault(source, len(self.objects))]

    def resolved(self, value: Any) -> Any:
        if type(value) is not v.Unread:
            return value
        loaded = self.load(value.source, value.target)
        return (
            self.t.state.get(self.followed[value.source], loaded)
            if self.followed and value.source in self.followed
            else loaded
        )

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
                Model.ENTRIES,
            ):
                return self.resolved(value)
        return value

    def load(self, source: Source, target: Any) -> Any:
        self.accesses.note_source(source)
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
        if source in STREAMS:  # `print` looks them up when it runs.
            return v.Opaque(source, target)
        model = admission.model_of(target)
        if model in (Model.STRUCTURE, Model.COLLECTION, Model.ENTRIES):
            self.guard("has_type", source, kind)
            self.note_class(kind)
        match model:
            case Model.ARRAY:
                return self._array(source, target)
            case Model.NUMBER:
                return self._number(source, target)
            case Model.VALUE:
                self.guard("equal", source, target)
                return target
            case Model.STRUCTURE:
                return self._structure(source, target)
            case Model.COLLECTION:
                return self._collection(source, target)
            case Model.ENTRIES:
                return self._object(source, target)
            case Model.FUNCTION:
                return self.function(source, target)
        self.guard("identical", source, target)
        if model is Model.COMPILED and hasattr(target, "__inlined__"):  # A loaded function is spliced.
            return self.load(Source.root(target.__inlined__), target.__inlined__)
        if model is None and issubclass(kind, np.ndarray | Tensor):
            raise unusable(source, target)
        return v.Opaque(source, target) if model is None else target

    def note_class(self, kind: type) -> None:
        """The trace relies on the bases of a class, and on its instances finding their attributes as usual."""
        if kind not in self._guarded_classes and (bases := admission.users_bases(kind)):
            self._guarded_classes.add(kind)
            if not is_stand_in(kind):
                self.guard("identical", Source.root(kind).attribute("__mro__"), kind.__mro__)
                for base in bases:
                    self.attribute_of(base, "__getattribute__")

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
                f"`{source}` cannot be taken through DLPack: {error}", "if nothing writes to it, pass a copy"
            ) from None
        assert array is not None
        if not array.dtype.isnative:
            raise Unsupported(
                f"`{source}` is not in this machine's byte order",
                f"convert it where it is made or read, with `.astype({array.dtype.name!r})`",
            )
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
            instance = source.attribute("__self__").spelt(f"{source}.__self__" if str(source) else "self")
            return v.Method(None, (*attributes("__func__"), self.load(instance, target.__self__)))
        if isinstance(target, functools.partial):
            return v.Partial(None, tuple(attributes("func", "args", "keywords")))
        if not isinstance(target, tuple) and id(target) in self._boxes:
            return self._known(id(target), source)
        if (
            not isinstance(target, tuple)
            and (contents := outside_lists.contents(self.t, source, target)) is not None
        ):
            box = v.Object(str(source), contents, source, born=0, kind=list)
            self._remember(id(target), box, target)
            if contents is v.UNSEEN:
                box.appended = v.Object(box.name, v.Items(source, ()), source, born=0, kind=list)
                self._remember((id(target), "appended"), box.appended, target)
            return box
        if len(target) > MAX_ITEMS:
            raise Unsupported(
                f"`{source}` has more than {MAX_ITEMS} items, and is not a list of numbers of one type",
                "loop over it outside the compiled function, and pass in its items or shorter runs of them",
            )
        self.guard("has_length", source, len(target))
        if not isinstance(target, tuple):
            return self._object(source, target)
        loaded = tuple.__new__(
            type(target), [self.load(source.item(k), item) for k, item in enumerate(target)]
        )
        if type(target).__dictoffset__:
            self.guard("has_length", source.attribute("__dict__"), 0)
            self.records[id(loaded)] = source
        return loaded

    def _collection(self, source: Source, target: Any) -> v.Object:
        """An instance of the stand-in class, around a list or a dict whose changes go to `target`."""
        kind = table.STAND_INS[type(target)]
        if (key := (id(target), "stand-in")) not in self._boxes:
            if isinstance(target, set):
                _require_plain_keys(source, target)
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
                _require_plain_keys(source, target)
                contents = v.Entries.of({key: v.Unread(source.item(key), x) for key, x in target.items()})
            else:
                contents = v.Entries.of(
                    {
                        name: v.Unread(_stored_at(source, kind, name), x)
                        for name, x in _attributes(target).items()
                    }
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
                self.guard("identical", origin.source.attribute(name), getattr(origin.target, name))

    def _cell(self, name: str, source: Source, cell: types.CellType, trusted: bool) -> v.Variable:
        held = next(iter(gc.get_referents(cell)), v.UNBOUND)
        if trusted:
            return v.Variable(name, held, born=0)
        if id(cell) not in self._boxes:
            if held is v.UNBOUND:
                self.guard("has_length", source.result_of(gc.get_referents), 0)
            initial = (
                held if held is v.UNBOUND else v.Unread(source.attribute("cell_contents").spelt(name), held)
            )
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

    def note_contents(self, box: v.Box, value: Any) -> None:
        """An outside variable or list has been read. The entries of a dict or an instance are noted singly."""
        if not isinstance(box, v.Object) or (box.kind is list and not self.is_appended(box)):
            self.accesses.note_read(box, WHOLE, value, bool(self.t.enclosing_loops))
            self.accesses.note_source(self.source_of(box, WHOLE))

    def note_entry(self, box: v.Object, key: Any, value: Any) -> None:
        if box.source is not None and not is_stand_in(box.kind):
            found = None if value is v.UNBOUND and box.kind is dict else value
            self.accesses.note_read(box, key, found, bool(self.t.enclosing_loops))

    def first_held(self, box: v.Box, key: Any) -> Any:
        """What a location held when the call began."""
        if key is WHOLE:
            return box.initial
        return box.initial.parts[key] if isinstance(box.initial, v.Items) else box.initial.as_dict().get(key)

    def is_assigned(self, box: v.Box, key: Any) -> bool:
        """Whether this path may have written to a location."""
        if (held := self.t.state.get(box)) is None or key is WHOLE:
            return box in self.t.state
        options = held.options.values() if isinstance(held, v.Choice) else [held]
        return any(not isinstance(x.as_dict().get(key), v.Unread) for x in options)

    def source_of(self, box: v.Box, key: Any) -> Source:
        """Where a variable, a whole list, or one entry of an outside object is."""
        assert box.source is not None
        if isinstance(first := self.first_held(box, key), v.Unread):
            return first.source
        if not isinstance(box, v.Object):
            return box.source.attribute("cell_contents") if self.is_cell(box) else box.source.item(box.name)
        if key is WHOLE:
            return box.source
        return box.source.item(key) if box.kind is dict else _stored_at(box.source, box.kind, key)

    def note_missing(self, box: v.Object, key: Any) -> None:
        """The trace relies on an outside dict or instance not having `key`."""
        box = v.holder_of(box)
        if box.source is None or key in box.initial.key or v.public_type(box) is not box.kind:
            return
        self.accesses.absent.add((box, key))
        if box.kind is dict:
            self.guard("lacks", box.source, key)
        elif key in slots_of(box.kind):
            self.note_keys(box)
        elif box.kind.__dictoffset__:
            self.guard("lacks", box.source.attribute("__dict__"), key)

    def note_keys(self, box: v.Object) -> None:
        """The trace relies on all the keys of an outside dict or instance, and on their order."""
        box = v.holder_of(box)
        if box.source is not None and isinstance(box.initial, v.Entries) and v.public_type(box) is box.kind:
            self.accesses.note_read(box, WHOLE)
            self.guard(
                "has_keys",
                box.source if box.kind is dict else box.source.result_of(_attributes),
                box.initial.key,
            )

    def note_identities(self, changed: Iterable[v.Box]) -> None:
        """The trace relies on the `changed` boxes sharing their storage with no other outside box."""
        stores = {box: self._storage(box) for box in self._targets}
        for box in changed:
            source, store = stores.pop(box)
            for other, (other_source, other_store) in stores.items():
                is_rooted = source.step == other_source.step == "root"
                if store is other_store and not self._are_parts_of_one(box, other):
                    raise Unsupported(
                        f"`{source or box.name}` is changed here, and is also `{other_source or other.name}`: "
                        "compiled code cannot follow a `__dict__` that has another name",
                        "reach its entries in one way only",
                    )
                if store is not other_store and type(store) is type(other_store) and not is_rooted:
                    self.guard("distinct", source, other_source)

    def share_storage(self, a: v.Box, b: v.Box) -> bool:
        (first, mine), (second, theirs) = self._storage(a), self._storage(b)
        self.guard("same" if mine is theirs else "distinct", first, second)
        return mine is theirs

    def _storage(self, box: v.Box) -> tuple[Source, Any]:
        """The object that a change to `box` is written to: for an instance, its `__dict__`."""
        assert box.source is not None
        target = self._targets[box]
        if isinstance(box, v.Object) and box.kind not in (list, dict) and not is_stand_in(box.kind):
            if box.kind.__dictoffset__:
                return box.source.attribute("__dict__"), vars(target)
        return box.source, target

    def _are_parts_of_one(self, a: v.Box, b: v.Box) -> bool:
        """Whether both are variables of one namespace, or a collection and what its stand-in holds."""
        return type(a) is type(b) and self._targets[a] is self._targets[b]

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

    def is_bounded_queue(self, box: v.Box) -> bool:
        return self.is_appended(box) and getattr(self._targets[box], "maxlen", None) is not None

    def is_cell(self, box: v.Box) -> bool:
        return isinstance(self._targets[box], types.CellType)


def _require_plain_keys(source: Source, keys: Any) -> None:
    for key in filter(admission.compares_itself, keys):
        raise Unsupported(
            f"`{source}` has a {type(key).__name__} in its keys, whose own `__eq__` or `__hash__` compiled code "
            "cannot run",
            "look the entries up outside the compiled function, and pass them in",
        )


def _attributes(instance: Any) -> dict[str, Any]:
    """What an instance stores. Its class's properties and `__getattr__` have no say in that."""
    stored = {}
    for name, slot in slots_of(type(instance)).items():
        with contextlib.suppress(AttributeError):
            stored[name] = slot.__get__(instance)
    return stored | (vars(instance) if type(instance).__dictoffset__ else {})


def _stored_at(source: Source, kind: type, name: str) -> Source:
    """Where an instance stores an attribute. A guard must not fall back on its class, or run the user's code."""
    members = [vars(base)[key] for key in (name, "__getattr__") for base in kind.__mro__ if key in vars(base)]
    if all(type(x) is types.MemberDescriptorType for x in members):
        return source.attribute(name)
    slot = slots_of(kind).get(name)
    stored = source.attribute("__dict__").item(name) if slot is None else source.result_of(slot.__get__)
    return stored.spelt(str(source.attribute(name)))
