"""Checks that a saved file holds what its description says, and nothing else."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from mlir import ir

from oarlock.runtime import library_objects
from oarlock.runtime.containers import COMBINATIONS, MEASURES
from oarlock.runtime.encodings import Encoding
from oarlock.saving.calls import template_of
from oarlock.saving.description import CONTAINERS, program_name
from oarlock.saving.file_format import DESCRIPTION, SEAL
from oarlock.saving.grammar import (
    CONSTANT_KINDS,
    CONSTANTS,
    STRUCTURE_KINDS,
    TEMPLATE_KINDS,
    Grammar,
    is_attribute_name,
    is_count,
    is_levels,
    shown,
)
from oarlock.saving.shapes import check_shapes
from oarlock_dialect.builder import decode, definition
from oarlock_dialect.ops import effects, foreign
from oarlock_dialect.regions import operations, walk
from oarlock_dialect.registration import mlir_session
from oarlock_dialect.types import HANDLE, Array, Number, type_of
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
_HEAP_FIELDS = {"shapes": list, "apart": list}


def checked_description(bytecode: bytes) -> dict[str, Any]:
    """The file's description, with the `ufuncs` and each signature's `written` and `checkpoints` added.

    Raises `ValueError`.
    """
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
                _check_sites(function, Grammar(TEMPLATE_KINDS))
        for signature, function in zip(description["signatures"], functions, strict=True):
            templates = _check_signature(signature, function)
            for holder in reached[function]:
                _check_sites(holder, templates)
            sites = (x for x in walk(function) if definition(x) is effects.checkpoint)
            signature["checkpoints"] = [*map(template_of, sites)]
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


def _classes_among(sources: list[Any]) -> frozenset[int]:
    return frozenset(
        n
        for n, x in enumerate(sources)
        if x[0] == "constant" and type(x[1]) is list and x[1][0] == "dataclass"
    )


def _check_source(source: Any, roots: list[Any]) -> None:
    """`roots` has the names of the arguments, and the sources that a guard shows to be instances of dataclasses."""
    match source:
        case ["field", name, [*_] as parent] if is_attribute_name(name) and parent in roots:
            _check_source(parent, roots)
        case ["structure", template, list(parts)]:
            for part in parts:
                _check_source(part, [])
            Grammar(STRUCTURE_KINDS, objects=len(parts), classes=_classes_among(parts)).check(template)
        case ["argument", str(name)] if name in roots:
            pass
        case ["item", key, parent] | ["packed", ["python_type" | "scalar_type", _] as key, parent]:
            CONSTANTS.check(key)
            _check_source(parent, roots)
        case ["storage", kind, description, parent] | ["restored", kind, description, ["array", _] as parent]:
            Encoding.described(kind, description)
            _check_source(parent, roots)
        case ["attribute", "start" | "stop" | "step", parent]:
            _check_source(parent, roots)
        case ["part", str(name), parent] if name in library_objects.PARTS:
            _check_source(parent, roots)
        case [str(name), *parts] if len(parts) == (name in MEASURES) + 2 * (name in COMBINATIONS) > 0:
            for part in parts:
                _check_source(part, roots)
        case ["constant", constant]:
            CONSTANTS.check(constant)
        case ["array", str()]:
            pass
        case ["tensor", str(), str(), lod] if lod is None or is_levels(lod):
            pass
        case _:
            raise ValueError(f"{shown(source)} is not a source")


def _check_guard(guard: Any, roots: list[Any]) -> None:
    match guard:
        case ["has_attributes" | "lacks_attribute", [*_] as source, constant] if source in roots:
            CONSTANTS.check(constant)
        case ["is_not_dict_of", _, [*_] as other] if other in roots:
            _check_source(other, roots)
        case ["has_dataclass", _, ["tuple", str(), *names]] if all(type(name) is str for name in names):
            pass
        case ["same" | "distinct", _, other]:
            _check_source(other, roots)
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
    _check_source(guard[1], roots)


def _check_signature(signature: Any, function: ir.Operation) -> Grammar:
    """Gives the grammar of its templates, apart from their values."""
    has_heap = isinstance(signature, dict) and "shapes" in signature
    _check_fields(signature, _SIGNATURE_FIELDS | (_HEAP_FIELDS if has_heap else {}))
    arguments, inputs, body = signature["arguments"], signature["inputs"], body_of(function)
    shapes, objects, guards = signature.get("shapes", []), signature["objects"], signature["guards"]
    types = [_input_type(type_of(argument)) for argument in body.arguments]
    # As JSON, so that 1.0 and true do not pass for 1.
    if json.dumps([_described_type(given, len(shapes)) for given in inputs]) != json.dumps(types):
        raise ValueError("the description does not match the program's arguments")
    if not all(is_count(n, len(inputs)) and inputs[n][1] == "array" for n in signature["tensors"] or ()):
        raise ValueError("only an array can be a tensor")
    if not all(isinstance(name, str) for name in arguments):
        raise ValueError(f"{shown(arguments)} are not names")
    instances = [
        x[1]
        for x in guards
        if isinstance(x, list) and len(x) == 3 and x[0] == "has_dataclass" and type(x[1]) is list
    ]
    roots: list[Any] = [*arguments, *instances]
    for guard in guards:
        _check_guard(guard, roots)
    for source in (*(given[0] for given in inputs), *objects, *signature.get("apart", ())):
        _check_source(source, roots)
    constants = Grammar(
        CONSTANT_KINDS - {"python_type"} | {"object"}, objects=len(objects), classes=_classes_among(objects)
    )
    check_shapes(shapes, constants)
    guarded = frozenset(number for number, source in enumerate(objects) if source in instances)
    templates = replace(
        constants, kinds=TEMPLATE_KINDS, inputs=len(inputs), shapes=len(shapes), instances=guarded
    )
    _for_operands(templates, operations(body)[-1]).check(signature["result"])
    return templates


def _for_operands(templates: Grammar, operation: ir.Operation) -> Grammar:
    handles = frozenset(n for n, operand in enumerate(operation.operands) if type_of(operand) == HANDLE)
    return replace(templates, values=len(operation.operands), handles=handles)


def _check_sites(function: ir.Operation, templates: Grammar) -> None:
    for operation in walk(function):
        for template in template_of(operation):
            _for_operands(templates, operation).check(template)


def _described_type(given: Any, shapes: int) -> list[Any]:
    match given:
        case [_, "heap", shape]:
            return ["heap"] if is_count(shape, shapes) else []
        case [_, "number", "uint64", shape]:
            return ["scalar", "uint64", shape]
    return given[1:] if len(given) == 4 else []


def _input_type(type_: Any) -> list[Any]:
    if type_ == HANDLE:
        return ["heap"]
    if not isinstance(type_, Array | Number):
        raise ValueError(f"a program cannot take a {type_}")
    kind = "number" if isinstance(type_, Number) else "array" if type_.ref or type_.shape else "scalar"
    return [kind, type_.dtype.name, type_.shape]
