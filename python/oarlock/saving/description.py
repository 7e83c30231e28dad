"""A function's parameters and signatures as JSON, and back. It stands beside the IR in a saved program."""

from __future__ import annotations

import collections
import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.errors import CompileError
from oarlock.runtime import generators, heap_shapes, library_objects
from oarlock.runtime.containers import COMBINATIONS, MEASURES
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.encodings import Encoding
from oarlock.runtime.hashing import Table, set_with_layout
from oarlock.runtime.saved_classes import canonical, dataclass_identity, tuple_identity
from oarlock.runtime.shared_state.edits import EDITS
from oarlock.runtime.signatures import ALL_ITEMS, Change, Guard, Input, Packer, Signature, Source
from oarlock.runtime.storage import ABSENT, BY_CLASS, CELL, ENTRIES, stored_attributes
from oarlock.runtime.templates import Filler, constant_template, mentioned
from oarlock.saving.grammar import PYTHON_TYPES
from oarlock.saving.structures import Structure, described_dataclass
from oarlock.tensor.core import Tensor, storage_of

CONTAINERS = {kind.__name__: kind for kind in (tuple, list, dict, slice, range, str)}
_NAMES = {function: name for name, function in (MEASURES | COMBINATIONS).items()}
_PART_NAMES = {function: name for name, function in library_objects.PARTS.items()}
_PLAINER: dict[type, Any] = {
    **dict.fromkeys((set, frozenset), dict.fromkeys),
    collections.deque: list,
    **dict.fromkeys((collections.OrderedDict, collections.defaultdict, collections.Counter), dict),
}
_USE_DATACLASS = "make it a dataclass or a named tuple, or keep its instances inside the function"
_KINDS = {kind.name: kind for kind in inspect._ParameterKind}


def program_name(position: int) -> str:
    return f"signature_{position}"


def fields_of(value: Any) -> tuple[str, ...] | None:
    """A named tuple's name and fields: all that a saved program knows of its class."""
    return tuple_identity(type(value))


def is_captured(source: Source, captured: Mapping[str, Any]) -> bool:
    """Whether the object is the function's own, and not the caller's. `captured` has a method's instance."""
    if not all(is_captured(x.operand, captured) for x in source.path if x.operand):
        return False
    if any(x.step == "result_of" and x.key in generators.GLOBALS for x in source.path):
        return False
    if source.key is hash:  # It may be another in the process that loads the program.
        return False
    return source.origin.step == "root" or source.origin.key in captured


def _parameter_name(source: Source) -> str:
    """As in a layer's `state_dict`: the path from the instance."""
    return re.sub(r"^(self|__self__)\.", "", str(source))


class Describer:
    """What a function captures is frozen: arrays are collected in `arrays`, and the rest is already in the IR."""

    def __init__(self, function: Dispatcher, captured: Mapping[str, Any]) -> None:
        self.function, self.captured = function, captured
        self.arrays: dict[str, np.ndarray] = {}
        self._keys: dict[int, tuple[str, Any]] = {}
        """Each holds on to its object, so that no other gets the same `id`."""
        self._dataclasses: dict[Source, type] = {}
        """The instances among the arguments of the signature that is being described."""

    def describe(self, signatures: Sequence[Signature]) -> dict[str, Any]:
        parameters = [p for p in self.function.parameters.parameters.values() if p.name not in self.captured]
        described = [self._signature(signature) for signature in signatures]
        # An array and a `Tensor` are told apart only where the function was traced for both.
        calls = [(x["arguments"], x["guards"], x["inputs"]) for x in described]
        for position, (signature, call) in enumerate(zip(signatures, calls, strict=True)):
            if signature.tensors is not None and call in calls[position + 1 :]:
                described[position]["tensors"] = sorted(signature.tensors)
        return {
            "name": self.function.__name__,
            "parameters": [self._parameter(parameter) for parameter in parameters],
            "signatures": described,
            "complex_arrays": [key for key, array in self.arrays.items() if array.dtype.kind == "c"],
            "arrays_sha256": None,
        }

    def refusal(self, cause: str, fix: str) -> CompileError:
        return CompileError(f"`{self.function.__name__}` cannot be saved: {cause}\nhelp: {fix}")

    def _is_captured(self, source: Any) -> bool:
        return isinstance(source, Source) and is_captured(source, self.captured)

    def _constant(self, value: Any, what: object) -> Any:
        if (fields := fields_of(value)) is not None:
            class_ = {"name": fields[0], "fields": fields[1:]}
            return ["named", None, class_, *(self._constant(item, what) for item in value)]
        if type(value) in (tuple, list, dict):
            items = [x for entry in value.items() for x in entry] if type(value) is dict else value
            return [type(value).__name__, *(self._constant(item, what) for item in items)]
        if type(value) is bytes:
            return ["bytes", value.hex()]
        if isinstance(value, type) and dataclass_identity(value):
            return described_dataclass(value, self.refusal)
        if isinstance(value, type) and value in PYTHON_TYPES.values():
            return ["python_type", value.__name__]
        if (template := constant_template(value)) is NotImplemented:
            is_error = isinstance(value, type) and issubclass(value, BaseException)
            if isinstance(value, type) and not is_error:
                raise self.refusal(
                    f"the class `{value.__name__}` is a live Python object, not a dataclass or a named tuple",
                    _USE_DATACLASS,
                )
            raise self.refusal(
                f"`{what}` is a live Python object ({type(value).__name__})",
                "if no caller catches it by its class, raise a built-in exception"
                if is_error
                else "close over it, and pass and return only arrays, numbers, strings and containers of them",
            )
        return template

    def _parameter(self, parameter: inspect.Parameter) -> dict[str, Any]:
        described: dict[str, Any] = {"name": parameter.name, "kind": parameter.kind.name}
        if parameter.default is not parameter.empty:
            described["default"] = self._frozen(self.function.default(parameter.name), parameter.name)
        return described

    def _frozen(self, source: Source, name: str, is_searched: bool = False) -> list[Any]:
        value = source.fetch(self.captured)
        if (encoding := Encoding.of(value)) and isinstance(value, np.ndarray | np.void):
            return [
                "restored",
                encoding.kind,
                encoding.description,
                self._frozen(source.result_of(encoding), name),
            ]
        stored = value if isinstance(value, np.ndarray) else storage_of(value)
        if stored is not None and isinstance(source.key, Encoding) and source.parent:
            value = source.parent.fetch(self.captured)  # Its storage is a new view each time.
        if stored is None:
            value = _PLAINER[type(value)](value) if is_searched and type(value) in _PLAINER else value
            return ["constant", self._constant(value, name)]
        if id(value) not in self._keys:
            on_host = stored if isinstance(stored, np.ndarray) else stored.numpy()
            array, key = np.array(on_host, copy=None, order="C"), name
            if constant_template(array.dtype) is NotImplemented or array.dtype.char in "gG":
                raise self.refusal(
                    f"`{name}` has the dtype {array.dtype}",
                    "if no value would change, convert it with `astype` where it is made",
                )
            while key in self.arrays or key in ("", "__metadata__"):
                key += f"#{len(self.arrays)}"
            self._keys[id(value)], self.arrays[key] = (key, value), array
        key, _ = self._keys[id(value)]
        return ["tensor", key, value.name, value.lod] if isinstance(value, Tensor) else ["array", key]

    def _source(self, source: Source, is_searched: bool = False) -> list[Any]:
        """If it `is_searched`, only its length and its items matter."""
        if self._is_captured(source):
            return self._frozen(source, _parameter_name(source), is_searched)
        if source.parent is None:
            return ["argument", source.key]
        if field := self._field_at(source):
            return ["field", field[0], self._source(field[1])]
        if isinstance(encoding := source.key, Encoding):
            return ["storage", encoding.kind, encoding.description, self._source(source.parent)]
        if isinstance(source.key, Packer):
            return ["packed", self._constant(source.key.kind, source), self._source(source.parent)]
        if source.step == "result_of" and source.key in _PART_NAMES:
            return ["part", _PART_NAMES[source.key], self._source(source.parent)]
        if source.step in ("result_of", "combined") and source.key in _NAMES:
            operand = [self._source(source.operand)] if source.operand else []
            return [_NAMES[source.key], self._source(source.parent, is_searched=True), *operand]
        if source.step == "item" or source.key in ("start", "stop", "step"):
            return [source.step, self._constant(source.key, source), self._source(source.parent)]
        raise self.refusal(
            f"the argument `{source.origin}` is a live Python object",
            "close over it, or pass its arrays and numbers",
        )

    def _owner_of(self, source: Any) -> Source | None:
        """The instance of a dataclass, if `source` is all that it stores."""
        is_whole = (
            isinstance(source, Source)
            and source.step != "item"
            and source.key in ("__dict__", stored_attributes)
        )
        return source.parent if is_whole and source.parent in self._dataclasses else None

    def _field_at(self, source: Source) -> tuple[str, Source] | None:
        """The name and the instance, if `source` is an attribute that one of a dataclass stores."""
        if source.step == "item" and (owner := self._owner_of(source.parent)):
            name = source.key
            if inspect.isdatadescriptor(inspect.getattr_static(self._dataclasses[owner], name, None)):
                raise self.refusal(
                    f"`{source}` is both a property and a stored attribute", "rename one of them"
                )
            return name, owner
        if source.parent in self._dataclasses and source.step == "attribute":
            return source.key, source.parent
        return None

    def _guard(self, guard: Guard) -> list[Any]:
        test, expected = guard.test, guard.expected
        if test == "distinct" and (owner := self._owner_of(guard.source) or self._owner_of(expected)):
            other = expected if self._owner_of(guard.source) else guard.source
            if not self._owner_of(other):
                return ["is_not_dict_of", self._source(other), self._source(owner)]
        if test in ("has_keys", "lacks") and (owner := self._owner_of(guard.source)):
            name = "has_attributes" if test == "has_keys" else "lacks_attribute"
            return [name, self._source(owner), self._constant(expected, guard.source)]
        if guard.source.key is fields_of and guard.source.parent:
            return ["has_fields", self._source(guard.source.parent), ["tuple", *expected]]
        source = self._source(guard.source)
        if test in ("same", "distinct"):
            return [test, source, self._source(expected)]
        if test == "has_length":
            return [test, source, expected]
        if test != "has_type":
            return ["equal" if test == "identical" else test, source, self._constant(expected, guard.source)]
        if (fields := tuple_identity(expected)) is not None:
            return ["has_fields", source, ["tuple", *fields]]
        if guard.source in self._dataclasses:
            _, described = described_dataclass(expected, self.refusal)
            return ["has_dataclass", source, ["tuple", described["name"], *described["fields"]]]
        if class_name := library_objects.name_of_class(expected):
            return ["has_class", source, class_name]
        if expected not in CONTAINERS.values():
            raise self.refusal(
                f"`{guard.source}` is a live Python object ({expected.__name__})",
                "close over it, or pass a dataclass, a tuple, a list or a dict",
            )
        return [test, source, expected.__name__]

    def _object(self, source: Source, signature: Signature, number: int) -> list[Any]:
        if not self._is_captured(source):
            return self._source(source)
        for key in (key for changed, key in signature.changes if changed == number):
            raise self.refusal(
                f"it writes to `{str(source) or key}`, which is outside it",
                "take the value as an argument, and return the new one",
            )
        value = source.fetch(self.captured)
        if tuple_identity(value):
            return ["constant", None]  # The template describes the named tuple's fields.
        return self._frozen(source, _parameter_name(source) or getattr(value, "__name__", "a result"))

    def _input(self, given: Input, signature: Signature) -> list[Any]:
        source = given.source
        if given.heap_shape is None:
            return [self._source(source), given.kind, given.dtype.name, given.shape]
        if not self._is_captured(source):
            return [self._source(source), "heap", given.heap_shape]
        shape, value, name = (
            signature.shapes[given.heap_shape],
            source.fetch(self.captured),
            _parameter_name(source),
        )
        if shape["kind"] in ("namespace", "cell"):
            kept_in = ENTRIES if shape["kind"] == "namespace" else CELL
            value = {key: x for key, _, _ in shape["fields"] if (x := kept_in.get(value, key)) is not ABSENT}
            name = name or ", ".join(key for key, _, _ in shape["fields"])
        if given.heap_shape in heap_shapes.leading_to_writes(signature.shapes):
            raise self.refusal(
                f"it may write to `{name}`, which is outside it",
                "take the value as an argument, and return the new one",
            )
        structure = Structure(name, self._frozen, self.refusal)
        template = structure.template(value)
        return [["structure", template, structure.parts], "heap", given.heap_shape]

    def _signature(self, signature: Signature) -> dict[str, Any]:
        for source in filter(self._is_captured, signature.generator_states):
            raise self.refusal(
                f"it draws from `{source}`, a generator that is outside it",
                "pass that generator as an argument",
            )
        for source in (signature.inputs[number].source for number in signature.written):
            if self._is_captured(source):
                raise self.refusal(
                    f"it writes to the captured array `{source}`", "pass that array as an argument"
                )
        self._dataclasses = {
            x.source: x.expected
            for x in signature.guards
            if x.test == "has_type" and dataclass_identity(x.expected)
        }
        on_heap = {x.source for x in signature.inputs if x.kind == "heap"}
        guards = []
        for guard in signature.guards:
            if (
                guard.test == "has_type"
                and guard.source in on_heap
                and not dataclass_identity(guard.expected)
            ):
                continue  # Its shape has the type.
            sides = self._is_captured(guard.source), self._is_captured(guard.expected)
            if guard.test == "same" and sides[0] != sides[1]:
                raise self.refusal(
                    f"`{guard.source}` is both an argument and a captured object", "pass it only one way"
                )
            # Only a named tuple's fields are saved. Two instances are taken not to share a dict.
            is_dict = guard.source.key == "__dict__" and (
                not self._owner_of(guard.source) or self._owner_of(guard.expected)
            )
            if not (any(sides) or is_dict):
                guards.append(self._guard(guard))
        apart = [self._source(source) for source in signature.apart if not self._is_captured(source)]
        shapes = [x | {"kind": "namespace"} if x["kind"] == "cell" else x for x in signature.shapes]
        return {
            **({"shapes": shapes, "apart": apart} if signature.shapes else {}),
            "arguments": [name for name in signature.arguments if name not in self.captured],
            "guards": guards,
            "inputs": [self._input(given, signature) for given in signature.inputs],
            "tensors": None,
            "objects": [
                self._object(source, signature, number) for number, source in enumerate(signature.objects)
            ],
            "result": signature.result,
        }


class _ConstantFiller(Filler):
    def fill_python_type(self, name: str) -> type:
        return PYTHON_TYPES[name]

    def fill_set(self, name: str, layout: list[Any] | None, *parts: Any) -> Any:
        kind, members = frozenset if name == "frozenset" else set, [*map(self, parts)]
        return kind(members) if layout is None else set_with_layout(kind, members, Table(*layout))


class Reader:
    """The inverse of `Describer`, for a description that has been checked."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays, self._constant = arrays, _ConstantFiller((), {}, {})
        self._tensors: dict[str, Tensor] = {}

    def parameters(self, described: Sequence[Mapping[str, Any]]) -> inspect.Signature:
        def default(parameter: Mapping[str, Any]) -> Any:
            if "default" not in parameter:
                return inspect.Parameter.empty
            return self._source(parameter["default"]).fetch({})

        return inspect.Signature(
            [inspect.Parameter(p["name"], _KINDS[p["kind"]], default=default(p)) for p in described]
        )

    def _source(self, described: Sequence[Any]) -> Source:
        match described:
            case ["argument", name]:
                return Source.argument(name)
            case ["item", key, parent]:
                return self._source(parent).item(self._constant(key))
            case ["packed", kind, parent]:
                return self._source(parent).result_of(Packer(self._constant(kind)))
            case ["storage", kind, description, parent]:
                return self._source(parent).result_of(Encoding.described(kind, description))
            case ["restored", kind, description, stored]:
                return Source.root(
                    Encoding.described(kind, description).restored(self._source(stored).fetch({}))
                )
            case ["attribute", name, parent]:
                return self._source(parent).attribute(name)
            case ["field", name, parent]:
                return self._source(parent).attribute(name)
            case ["structure", template, parts]:
                objects = dict(enumerate(self._source(part).fetch({}) for part in parts))
                return Source.root(_ConstantFiller((), objects, {})(template))
            case ["part", name, parent]:
                return self._source(parent).result_of(library_objects.PARTS[name])
            case [name, parent] if name in MEASURES:
                return self._source(parent).result_of(MEASURES[name])
            case [name, parent, operand] if name in COMBINATIONS:
                return self._source(parent).combined(COMBINATIONS[name], self._source(operand))
            case ["constant", template]:
                return Source.root(self._constant(template))
            case ["array", key] if key in self._arrays:
                return Source.root(self._arrays).item(key)
            case ["tensor", key, name, lod] if key in self._arrays:
                self._tensors.setdefault(key, Tensor(self._arrays[key], name, lod))
                return Source.root(self._tensors).item(key)
        raise ValueError(f"the parameter `{described[1]}` is missing")

    def _guard(self, test: str, described: Sequence[Any], expected: Any) -> Guard:
        source = self._source(described)
        if test == "has_dataclass":
            identity = canonical(self._constant(expected))
            return Guard("equal", source.result_of(type).result_of(dataclass_identity), identity)
        if test in ("has_attributes", "lacks_attribute"):
            test = "has_keys" if test == "has_attributes" else "lacks"
            return Guard(test, source.result_of(stored_attributes), self._constant(expected))
        if test == "is_not_dict_of":
            return Guard("distinct", source, self._source(expected).attribute("__dict__"))
        if test == "has_fields":
            return Guard("equal", source.result_of(fields_of), self._constant(expected))
        if (
            test == "same" and expected == described
        ):  # It only has to be there, and may be made anew each time.
            return Guard(test, source, source)
        if test == "has_class":
            return Guard("has_type", source, library_objects.class_named(expected))
        if test == "has_type":
            return Guard(test, source, CONTAINERS[expected])
        return Guard(
            test, source, (self._source if test in ("same", "distinct") else self._constant)(expected)
        )

    def _input(self, source: Any, kind: str, *details: Any) -> Input:
        if kind == "heap":
            return Input(self._source(source), kind, np.dtype(np.int64), heap_shape=details[0])
        return Input(self._source(source), kind, np.dtype(details[0]), tuple(details[1]))

    def signature(self, described: Mapping[str, Any], position: int, bytecode: bytes) -> Signature:
        inputs = [self._input(*given) for given in described["inputs"]]
        for given in inputs:
            hash(given.source)  # A list cannot be a key.
            if is_captured(given.source, {}) and (error := given.mismatch(given.source.fetch({}))):
                raise ValueError(f"the parameter {error}")
        objects = [self._source(source) for source in described["objects"]]
        return Signature(
            tuple(described["arguments"]),
            [self._guard(*guard) for guard in described["guards"]],
            inputs,
            described["written"],
            objects,
            described["result"],
            bytecode,
            program_name(position),
            None if described["tensors"] is None else frozenset(described["tensors"]),
            self._changes([described["result"], *described["checkpoints"]], objects),
            shapes=described.get("shapes", []),
            apart=[*map(self._source, described.get("apart", ()))],
            knows_classes_by_name=True,
        )

    def _changes(self, result: Any, objects: Sequence[Source]) -> dict[tuple[int, Any], Change]:
        """A file does not say which entries its program reads, so each is taken to be read."""
        changes = {}
        for _, (_, number), described, _ in mentioned(result, "set_entry"):
            key = self._constant(described)
            changes[number, key] = Change(key, objects[number].item(key))
        for _, (_, number), name, _ in mentioned(result, "set_attribute"):
            changes[number, name] = Change(name, objects[number].attribute(name), BY_CLASS)
        for kind in ("extend_items", "set_items"):
            for _, (_, number), _ in mentioned(result, kind):
                changes[number, ALL_ITEMS] = Change(ALL_ITEMS, objects[number], is_read=kind == "set_items")
        for kind in EDITS:
            for _, (_, number), *_ in mentioned(result, kind):
                changes[number, ALL_ITEMS] = Change(ALL_ITEMS, objects[number], is_edited=True)
        return changes
