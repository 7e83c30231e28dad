"""The runtime's door to the compiler: object code for a program or for a support library."""

from __future__ import annotations

import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir

from oarlock.frontend.diagnostics import refusal_at
from oarlock.jit.description import program_name
from oarlock.jit.file_format import DESCRIPTION
from oarlock.runtime.signatures import Layout, Signature
from oarlock_dialect.regions import operations
from oarlock_dialect.registration import mlir_session
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import Array, Number, Shape, type_of
from oarlock_transforms.aliasing import written_arguments
from oarlock_transforms.check_types import MalformedProgram, check_types
from oarlock_transforms.compile import compile_library, lower_program
from oarlock_transforms.cpu.target import Target, host_target
from oarlock_transforms.cpu.to_llvm import object_code
from oarlock_transforms.functions import body_of, name_of, programs


def to_bytecode(module: ir.Module) -> bytes:
    written = io.BytesIO()
    module.operation.write_bytecode(written)
    return written.getvalue()


def module_of(signature: Signature) -> ir.Module:
    """A module of its own, that holds the signature's program and no other."""
    module = ir.Module.parse(signature.bytecode)
    for function in programs(module):
        if name_of(function) != signature.function:
            function.erase()
    return module


def lowered(signature: Signature, layout: Layout, target: Target) -> tuple[ir.Module, dict[str, Any]]:
    module = module_of(signature)
    try:
        return module, lower_program(module, target, layout.strided, layout.read_only, layout.overlapping)
    except Unsupported as refusal:
        raise refusal_at(refusal.where, refusal.cause, refusal.fix) from None


def build_program(signature: Signature, layout: Layout) -> tuple[bytes, dict[str, Any]]:
    with mlir_session():
        module, interface = lowered(signature, layout, host_target())
        return object_code(module, host_target()), interface


def build_library(name: str) -> tuple[bytes, list[str]]:
    with mlir_session():
        return compile_library(name, host_target())


def combined(signatures: Sequence[Signature]) -> ir.Module:
    """One module with the programs of all `signatures`, under the names that a saved file gives them."""
    whole = ir.Module.create()
    for position, signature in enumerate(signatures):
        (function,) = programs(part := module_of(signature))
        function.attributes["sym_name"] = ir.StringAttr.get(program_name(position))
        for operation in operations(part.body):
            operation.clone(ir.InsertionPoint(whole.body))
    return whole


def checked_description(bytecode: bytes) -> dict[str, Any]:
    """The description in a saved file, once the file is known to hold what it says and nothing else."""
    with mlir_session():
        try:
            module = ir.Module.parse(bytecode)
            check_types(module)
        except (ir.MLIRError, MalformedProgram) as error:
            raise ValueError(str(error)) from None
        description = json.loads(module.operation.attributes[DESCRIPTION].value)
        functions = {name_of(function): function for function in programs(module)}
        for position, signature in enumerate(description["signatures"]):
            function = functions[program_name(position)]
            claimed = [(kind, np.dtype(dtype), tuple(shape)) for _, kind, dtype, shape in signature["inputs"]]
            if claimed != [_input_type(type_of(argument)) for argument in body_of(function).arguments]:
                raise ValueError("the description does not match the program's arguments")
            signature["written"] = written_arguments(function)
        return description


def _input_type(type_: Array | Number) -> tuple[str, np.dtype, Shape]:
    kind = "number" if isinstance(type_, Number) else "array" if type_.ref or type_.shape else "scalar"
    return kind, type_.dtype, type_.shape
