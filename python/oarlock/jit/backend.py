"""The runtime's door to the compiler: object code for a program or for a support library."""

from __future__ import annotations

import dataclasses
import io
import json
from collections.abc import Sequence
from typing import Any

from mlir import ir

from oarlock.frontend.model.diagnostics import CALL_OUTSIDE, refusal_at
from oarlock.jit.returned_views import mark_as_view, returned_views
from oarlock.rewrite.algebra import simplify
from oarlock.runtime.signatures import Layout, Signature
from oarlock.saving import grammar
from oarlock.saving.calls import first_format_of_calls, template_of
from oarlock.saving.description import program_name
from oarlock.saving.file_format import BYTECODE_VERSION, DESCRIPTION, SEAL, placeholder_seal, sealed
from oarlock.saving.portable_paths import make_paths_portable, portable_json
from oarlock.source_names import full_name
from oarlock_dialect.builder import definition
from oarlock_dialect.locations import from_location
from oarlock_dialect.ops import foreign
from oarlock_dialect.regions import operations, walk
from oarlock_dialect.registration import mlir_session
from oarlock_dialect.schema import Unsupported
from oarlock_transforms.compile import assume_layout, compile_library, interface_of
from oarlock_transforms.functions import (
    Kind,
    body_of,
    composite_bodies,
    name_of,
    programs,
    remove_unused_functions,
    rename_callees,
)
from oarlock_transforms.host.lower_host import TIMED
from oarlock_transforms.lowering.form_kernels import assume_fields
from oarlock_transforms.native.core.to_llvm import object_code
from oarlock_transforms.pipeline import Pass, pipeline
from oarlock_transforms.program.inline_calls import inline_all_calls
from oarlock_transforms.target import NAMED_TARGETS, Target, host_target


def to_bytecode(module: ir.Module) -> bytes:
    written = io.BytesIO()
    module.operation.write_bytecode(written, desired_version=BYTECODE_VERSION)
    return written.getvalue()


def sealed_bytecode(module: ir.Module) -> bytes:
    version = max((op.first_format or 1 for op in map(definition, walk(module.operation)) if op), default=1)
    version = max(version, first_format_of_calls(module))
    if DESCRIPTION in module.operation.attributes:
        version = max(
            version, grammar.first_format(json.loads(module.operation.attributes[DESCRIPTION].value))
        )
    version = max(version, *map(grammar.first_format, map(template_of, walk(module.operation))))
    for body in composite_bodies(module).values():
        if Kind.COMPOSITE.value in body.attributes:  # Earlier releases refuse a file that declares this.
            del body.attributes[Kind.COMPOSITE.value]
    module.operation.attributes[SEAL] = ir.StringAttr.get(seal := placeholder_seal(version))
    return sealed(to_bytecode(module), seal)


def module_of(signature: Signature) -> ir.Module:
    """A module of its own, that holds the signature's program and no other."""
    module = ir.Module.parse(signature.bytecode)
    for name in (SEAL, DESCRIPTION):
        if name in module.operation.attributes:
            del module.operation.attributes[name]
    for function in programs(module):
        if name_of(function) != signature.function:
            function.erase()
    return module


def with_portable_paths(signature: Signature) -> Signature:
    with mlir_session():
        make_paths_portable(module := module_of(signature))
        return dataclasses.replace(signature, bytecode=to_bytecode(module))


def certain_error(signature: Signature) -> str | None:
    """Where and what the program raises, if it does so on every path."""
    with mlir_session():
        (function,) = programs(_module := module_of(signature))
        for operation in operations(body_of(function)):
            if operation.name == "oar.raise":
                match json.loads(operation.attributes["error"].value):
                    case ["exception", ["error_type", name], ["tuple", str(text)], *_]:
                        *_, place = from_location(operation.location)
                        return f"{full_name(place.file)}:{place.line}: {name}: {text}"
    return None


def passes(device: str = "cpu") -> tuple[Pass, ...]:
    """The pipeline that the decorator and `oarlock opt --pipeline` both run."""
    return pipeline(simplify, on_gpu=device == "cuda")


def _lower(module: ir.Module, layout: Layout, target: Target, steps: Sequence[Pass]) -> None:
    """What the back end refuses is a `CompileError`."""
    (function,) = programs(module)
    assume_fields(function, dict(layout.known), dict(layout.equal))
    assume_layout(function, layout.strided, layout.read_only, layout.overlapping, layout.unaligned)
    if layout.timed:
        module.operation.attributes[TIMED] = ir.UnitAttr.get()
    try:
        for step in steps:
            step.run(module, target)
    except Unsupported as refusal:
        raise _at_its_line(refusal) from None


def _at_its_line(refusal: Unsupported) -> Exception:
    return refusal_at([place._replace(file=full_name(place.file)) for place in refusal.where], refusal)


def _refuse_generators(module: ir.Module, signature: Signature) -> None:
    """The GPU would draw from a copy of the state, which no lock covers."""
    for argument, given in zip(body_of(programs(module)[0]).arguments, signature.inputs, strict=True):
        if given.source in signature.generator_states:
            places = [from_location(use.owner.location) for use in argument.uses]
            cause = f"the GPU cannot draw from the generator `{given.source}`"
            raise _at_its_line(Unsupported(cause, "draw the numbers outside, and pass them in", *places[-1:]))


def fused(signature: Signature, on_gpu: bool = False) -> ir.Module:
    """The program once its kernels are formed, or emitted `on_gpu`, for packed arguments that do not overlap."""
    steps = passes("cuda" if on_gpu else "cpu")
    end = [step.name for step in steps].index("lower-gpu-host" if on_gpu else "plan-buffers")
    inline_all_calls(module := module_of(signature))
    _lower(module, Layout(), host_target(), steps[:end])
    return module


def lowered(
    signature: Signature, layout: Layout, target: Target, device: str = "cpu"
) -> tuple[ir.Module, dict[str, Any]]:
    views = returned_views(programs(module := module_of(signature))[0])  # Rewrites may cancel views out.
    if device == "cuda":
        _refuse_generators(module, signature)
    _lower(module, layout, target, passes(device))
    interface = interface_of(module)
    for position in views:
        mark_as_view(interface["results"][position])
    return module, interface


def target_named(name: str) -> Target:
    if name != "host" and name not in NAMED_TARGETS:
        raise ValueError(f"`target` must be one of host, {', '.join(NAMED_TARGETS)}, but it is {name!r}")
    return NAMED_TARGETS.get(name) or host_target()


def build_program(
    signature: Signature, layout: Layout, target: Target | None = None, device: str = "cpu"
) -> tuple[bytes, dict[str, Any]]:
    with mlir_session():
        module, interface = lowered(signature, layout, target := target or host_target(), device)
        return object_code(module, target), interface


def build_library(target: Target | None = None) -> tuple[bytes, list[str]]:
    with mlir_session():
        return compile_library(target or host_target())


def _refuse_c_calls(module: ir.Module) -> None:
    for call in (x for x in walk(module.operation) if definition(x) is foreign.c_call):
        cause = "a call of a C function cannot be saved: its address holds only in this process"
        raise refusal_at(from_location(call.location), Unsupported(cause, CALL_OUTSIDE))


def combined(signatures: Sequence[Signature], description: str) -> ir.Module:
    """One module with the programs of all `signatures`, with the names and paths that a saved file gives them."""
    whole = ir.Module.create()
    whole.operation.attributes[DESCRIPTION] = ir.StringAttr.get(portable_json(description))
    for position, signature in enumerate(signatures):
        (function,) = programs(part := module_of(signature))
        function.attributes["sym_name"] = ir.StringAttr.get(program_name(position))
        remove_unused_functions(part)
        _refuse_c_calls(part)
        rename_callees(part, program_name(position))
        for operation in operations(part.body):
            # The bodies of composite ops are named by their contents, so one of each name will do.
            if name_of(operation) not in ir.SymbolTable(whole.operation):
                operation.clone(ir.InsertionPoint(whole.body))
    make_paths_portable(whole)
    return whole
