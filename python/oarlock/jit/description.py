"""A function's parameters and signatures as JSON, and back. It stands beside the IR in a saved program."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.errors import CompileError
from oarlock.runtime.dispatch import Dispatcher
from oarlock.runtime.signatures import Guard, Input, Signature, Source
from oarlock.runtime.templates import Filler, constant_template, mentioned
from oarlock.tensor import Tensor

_CONTAINERS = {kind.__name__: kind for kind in (tuple, list, dict, slice)}
_KINDS = {kind.name: kind for kind in inspect._ParameterKind}


def program_name(position: int) -> str:
    return f"signature_{position}"


class Describer:
    """What a function captures is frozen: arrays are collected in `arrays`, and the rest is already in the IR."""

    def __init__(self, function: Dispatcher, captured: Mapping[str, Any]) -> None:
        self.function, self.captured = function, captured
        self.arrays: dict[str, np.ndarray] = {}
        self._keys: dict[int, str] = {}

    def describe(self, signatures: Sequence[Signature]) -> dict[str, Any]:
        parameters = [p for p in self.function.parameters.parameters.values() if p.name not in self.captured]
        return {
            "name": self.function.__name__,
            "parameters": [self._parameter(parameter) for parameter in parameters],
            "signatures": [self._signature(signature) for signature in signatures],
        }

    def _refusal(self, cause: str, fix: str) -> CompileError:
        return CompileError(f"`{self.function.__name__}` cannot be saved: {cause}\nhelp: {fix}")

    def _is_captured(self, source: Source) -> bool:
        return source.origin.step == "root" or source.origin.key in self.captured

    def _constant(self, value: Any, what: object) -> Any:
        if (template := constant_template(value)) is NotImplemented:
            raise self._refusal(
                f"`{what}` is a live Python object ({type(value).__name__})",
                "close over it, or pass arrays and numbers",
            )
        return template

    def _parameter(self, parameter: inspect.Parameter) -> dict[str, Any]:
        described: dict[str, Any] = {"name": parameter.name, "kind": parameter.kind.name}
        if parameter.default is not parameter.empty:
            described["default"] = self._frozen(self.function.default(parameter.name), parameter.name)
        return described

    def _frozen(self, source: Source, name: str) -> list[Any]:
        value = source.fetch(self.captured)
        if not isinstance(value, np.ndarray | Tensor):
            return ["constant", self._constant(value, name)]
        if id(value) not in self._keys:
            key = name if name not in (*self.arrays, "", "__metadata__") else f"{name}#{len(self.arrays)}"
            self._keys[id(value)], self.arrays[key] = key, np.array(value, copy=None, order="C")
        return (
            ["tensor", self._keys[id(value)], value.name]
            if isinstance(value, Tensor)
            else ["array", self._keys[id(value)]]
        )

    def _source(self, source: Source) -> list[Any]:
        if self._is_captured(source):
            return self._frozen(source, str(source))
        if source.parent is None:
            return ["argument", source.key]
        if source.step == "item" or source.key in ("start", "stop", "step"):
            return [source.step, self._constant(source.key, source), self._source(source.parent)]
        raise self._refusal(
            f"the argument `{source.origin}` is a live Python object",
            "pass its arrays and numbers, or a dict of them",
        )

    def _guard(self, guard: Guard) -> list[Any]:
        source, test, expected = self._source(guard.source), guard.test, guard.expected
        if test in ("same", "distinct"):
            return [test, source, self._source(expected)]
        if test == "has_type":
            if expected not in _CONTAINERS.values():
                raise self._refusal(
                    f"`{guard.source}` is a live Python object ({expected.__name__})",
                    "pass a tuple, a list or a dict",
                )
            return [test, source, expected.__name__]
        return ["equal" if test == "identical" else test, source, self._constant(expected, guard.source)]

    def _object(self, source: Source, result: Any, number: int) -> list[Any]:
        if not self._is_captured(source):
            return self._source(source)
        updates = (
            part for kind in ("set_entry", "set_items", "set_attribute") for part in mentioned(result, kind)
        )
        for update in updates:
            if update[1] == ["object", number]:
                name = update[2] if not str(source) else source
                raise self._refusal(
                    f"it writes to `{name}`, which is outside it",
                    "take the value as an argument, and return the new one",
                )
        value = source.fetch(self.captured)
        if isinstance(value, type) and issubclass(value, tuple):
            return ["constant", None]  # The template describes the named tuple's fields.
        return self._frozen(source, str(source) or getattr(value, "__name__", "a result"))

    def _signature(self, signature: Signature) -> dict[str, Any]:
        for source in (signature.inputs[number].source for number in signature.written):
            if self._is_captured(source):
                raise self._refusal(
                    f"it writes to the captured array `{source}`", "pass that array as an argument"
                )
        guards = [
            g
            for g in signature.guards
            if not any(isinstance(s, Source) and self._is_captured(s) for s in (g.source, g.expected))
        ]
        for guard in signature.guards:
            if guard.test == "same" and self._is_captured(guard.source) != self._is_captured(guard.expected):
                raise self._refusal(
                    f"`{guard.source}` is both an argument and a captured object", "pass it only one way"
                )
        return {
            "arguments": [name for name in signature.arguments if name not in self.captured],
            "guards": [self._guard(guard) for guard in guards],
            "inputs": [[self._source(x.source), x.kind, x.dtype.name, x.shape] for x in signature.inputs],
            "objects": [
                self._object(source, signature.result, number)
                for number, source in enumerate(signature.objects)
            ],
            "result": signature.result,
        }


class Reader:
    """The inverse of `Describer`."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays, self._constant = arrays, Filler((), {}, {})
        self._tensors: dict[str, Tensor] = {}

    def parameters(self, described: Sequence[Mapping[str, Any]]) -> inspect.Signature:
        def default(parameter: Mapping[str, Any]) -> Any:
            return (
                self._source(parameter["default"]).fetch({})
                if "default" in parameter
                else inspect.Parameter.empty
            )

        return inspect.Signature(
            [inspect.Parameter(p["name"], _KINDS[p["kind"]], default=default(p)) for p in described]
        )

    def _source(self, described: Sequence[Any]) -> Source:
        match described:
            case ["argument", str(name)]:
                return Source.argument(name)
            case ["item", key, parent]:
                return self._source(parent).item(self._constant(key))
            case ["attribute", "start" | "stop" | "step" as name, parent]:
                return self._source(parent).attribute(name)
            case ["constant", template]:
                return Source.root(self._constant(template))
            case ["array", key]:
                return Source.root(self._arrays).item(key)
            case ["tensor", key, name]:
                self._tensors.setdefault(key, Tensor(self._arrays[key], name))
                return Source.root(self._tensors).item(key)
        raise ValueError(f"{described} is not a source")

    def _guard(self, test: str, source: Sequence[Any], expected: Any) -> Guard:
        readers = {
            "same": self._source,
            "distinct": self._source,
            "has_type": _CONTAINERS.__getitem__,
            "has_length": int,
        }
        if test not in (*readers, "equal", "has_keys", "lacks"):
            raise ValueError(f"{test} is not a guard")
        return Guard(test, self._source(source), readers.get(test, self._constant)(expected))  # type: ignore[operator]

    def signature(self, described: Mapping[str, Any], position: int, bytecode: bytes) -> Signature:
        inputs = [
            Input(self._source(source), kind, np.dtype(dtype), tuple(shape))
            for source, kind, dtype, shape in described["inputs"]
        ]
        guards = [self._guard(*guard) for guard in described["guards"]]
        objects = [self._source(source) for source in described["objects"]]
        arguments = tuple(described["arguments"])
        return Signature(
            arguments,
            guards,
            inputs,
            described["written"],
            objects,
            described["result"],
            bytecode,
            program_name(position),
        )
