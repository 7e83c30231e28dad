"""Checks that a saved file holds what its description says, and nothing else."""

from __future__ import annotations

import json
from typing import Any

from mlir import ir

from oarlock.runtime import library_objects
from oarlock.runtime.containers import COMBINATIONS, MEASURES
from oarlock.runtime.encodings import Encoding
from oarlock.saving.description import CONTAINERS, program_name
from oarlock.saving.file_format import DESCRIPTION, SEAL
from oarlock.saving.grammar import CONSTANTS, TEMPLATE_KINDS, Grammar, is_count, is_levels, shown
from oarlock_dialect.builder import decode, definition
from oarlock_dialect.ops import effects, foreign
from oarlock_dialect.regions import operations, walk
from oarlock_dialect.registration import mlir_session
from oarlock_dialect.types import Array, Number, type_of
from oarlock_transforms.analysis.aliasing import written_arguments
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import body_of, name_of, programs
from oarlock_transforms.program.check_types import MalformedProgram, check_saved

_DESCRIPTION_FIELDS = {
    "name": str,
    "parameters": list,
    "signatures": list,
    "complex_arrays": list,
    "arrays_sha256": str | None,
}
_SIGNATURE_FIELDS = {
    "arguments": list,
    "guards": list,
    "inputs": list,
    "tensors": list | None,
    "objects": list,
    "result": object,
}


def checked_description(bytecode: bytes) -> dict[str, Any]:
    """The file's description, with each signature's `written` inputs and the `ufuncs` added. Raises `ValueError`."""
    with mlir_session():
        try:
            module = ir.Module.parse(bytecode)
            check_saved(module)
        except (ir.MLIRError, MalformedProgram) as error:
            raise ValueError(str(error)) from None
        attributes = module.operation.attributes
        if sorted(attributes[position].name for position in range(len(attributes))) != [DESCRIPTION, SEAL]:
            raise ValueError(f"the module must have the attributes {DESCRIPTION} and {SEAL}, and no others")
        description = json.loads(ir.StringAttr(attributes[DESCRIPTION]).value)
        _check_fields(description, _DESCRIPTION_FIELDS)
        for parameter in description["parameters"]:
            _check_parameter(parameter)
        functions = programs(module)
        names = list(map(program_name, range(len(description["signatures"]))))
        if not names or names != list(map(name_of, functions)):
            raise ValueError("the functions are not those that the description lists")
        graph = CallGraph(module)
        reached = {function: [function, *graph.reached_from(function)] for function in functions}
        for function in operations(module.body):
            if not any(function in found for found in reached.values()):
                _check_sites(function, objects=0, inputs=0)
        for signature, function in zip(description["signatures"], functions, strict=True):
            _check_signature(signature, function)
            for holder in reached[function]:
                _check_sites(holder, len(signature["objects"]), len(signature["inputs"]))
            signature["written"] = written_arguments(function)
        calls = [
            decode(x).attributes for x in walk(module.operation) if isinstance(definition(x), foreign.Ufunc)
        ]
        return description | {"ufuncs": sorted({(x["ufunc"], x["loop"]) for x in calls})}


def _check_fields(record: Any, fields: dict[str, Any]) -> None:
    if not isinstance(record, dict) or record.keys() != fields.keys():
        raise ValueError(f"{shown(record)} must have the fields {', '.join(fields)}, and no others")
    for name, kind in fields.items():
        if not isinstance(record[name], kind):
            raise ValueError(f"the field `{name}` cannot be {shown(record[name])}")


def _check_parameter(parameter: Any) -> None:
    has_default = isinstance(parameter, dict) and "default" in parameter
    _check_fields(parameter, {"name": str, "kind": str} | ({"default": list} if has_default else {}))
    if has_default:
        _check_source(parameter["default"], [])


def _check_source(source: Any, arguments: list[str]) -> None:
    match source:
        case ["argument", str(name)] if name in arguments:
            pass
        case ["item", key, parent] | ["packed", ["python_type" | "scalar_type", _] as key, parent]:
            CONSTANTS.check(key)
            _check_source(parent, arguments)
        case ["storage", kind, description, parent] | ["restored", kind, description, ["array", _] as parent]:
            Encoding.described(kind, description)
            _check_source(parent, arguments)
        case ["attribute", "start" | "stop" | "step", parent]:
            _check_source(parent, arguments)
        case ["part", str(name), parent] if name in library_objects.PARTS:
            _check_source(parent, arguments)
        case [str(name), *parts] if len(parts) == (name in MEASURES) + 2 * (name in COMBINATIONS) > 0:
            for part in parts:
                _check_source(part, arguments)
        case ["constant", constant]:
            CONSTANTS.check(constant)
        case ["array", str()]:
            pass
        case ["tensor", str(), str(), lod] if lod is None or is_levels(lod):
            pass
        case _:
            raise ValueError(f"{shown(source)} is not a source")


def _check_guard(guard: Any, arguments: list[str]) -> None:
    match guard:
        case ["same" | "distinct", _, other]:
            _check_source(other, arguments)
        case ["equal" | "has_keys" | "lacks" | "has_fields", _, constant]:
            CONSTANTS.check(constant)
        case ["has_type", _, str(name)] if name in CONTAINERS:
            pass
        case ["has_class", _, str(name)] if name in library_objects.CLASSES:
            pass
        case ["has_length", _, length] if is_count(length):
            pass
        case _:
            raise ValueError(f"{shown(guard)} is not a guard")
    _check_source(guard[1], arguments)


def _check_signature(signature: Any, function: ir.Operation) -> None:
    _check_fields(signature, _SIGNATURE_FIELDS)
    arguments, inputs, body = signature["arguments"], signature["inputs"], body_of(function)
    types = [_input_type(type_of(argument)) for argument in body.arguments]
    described = [["scalar", *x[2:]] if x[1:3] == ["number", "uint64"] else x[1:] for x in inputs]
    # As JSON, so that 1.0 and true do not pass for 1.
    if json.dumps(described) != json.dumps(types):
        raise ValueError("the description does not match the program's arguments")
    if not all(is_count(n, len(inputs)) and inputs[n][1] == "array" for n in signature["tensors"] or ()):
        raise ValueError("only an array can be a tensor")
    if not all(isinstance(name, str) for name in arguments):
        raise ValueError(f"{shown(arguments)} are not names")
    for guard in signature["guards"]:
        _check_guard(guard, arguments)
    for source in (*(given[0] for given in inputs), *signature["objects"]):
        _check_source(source, arguments)
    objects, results = len(signature["objects"]), len(operations(body)[-1].operands)
    Grammar(TEMPLATE_KINDS, results, objects, len(inputs)).check(signature["result"])


def _check_sites(function: ir.Operation, objects: int, inputs: int) -> None:
    for operation in walk(function):
        if definition(operation) in (effects.host, effects.raise_):
            (text,) = decode(operation).attributes.values()
            Grammar(TEMPLATE_KINDS, len(operation.operands), objects, inputs).check(json.loads(text))


def _input_type(type_: Any) -> list[Any]:
    if not isinstance(type_, Array | Number):
        raise ValueError(f"a program cannot take a {type_}")
    kind = "number" if isinstance(type_, Number) else "array" if type_.ref or type_.shape else "scalar"
    return [kind, type_.dtype.name, type_.shape]
