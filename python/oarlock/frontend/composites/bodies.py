"""Traces the body of a composite op, once for each set of operand types and options."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from mlir import ir
from mlir.dialects import func

from oarlock.frontend.composites.definitions import DEFINITIONS
from oarlock.frontend.control import flow
from oarlock.frontend.evaluator import Evaluator
from oarlock.frontend.model import values as v
from oarlock.frontend.model.table import TABLE
from oarlock.frontend.objects import operands
from oarlock.frontend.state.labels import NEXT
from oarlock.frontend.state.restarts import AppliedHints, Restart
from oarlock_dialect.ops import effects
from oarlock_dialect.ops.composites import Composite
from oarlock_dialect.schema import Unsupported
from oarlock_dialect.types import Array, Number, to_mlir, type_of
from oarlock_transforms.analysis.aliasing import alias_classes
from oarlock_transforms.functions import Kind, body_of, declare_kind, name_of, new_function, retype
from oarlock_transforms.program.inline_composites import errors_of
from oarlock_transforms.program.promote_references import promote_references
from oarlock_transforms.program.remove_dead_code import remove_dead_code

MAX_BODIES = 2048

SOURCES = {
    op: TABLE[np.mean].function if definition.function is np.mean else inspect.unwrap(definition.function)
    for op, definition in DEFINITIONS.items()
}
"""The plain Python that each op is compiled from."""


class BodyTracer(Evaluator):
    """A body holds no composites: those that its source calls are inlined."""


@dataclass(frozen=True)
class Body:
    module: ir.Module
    function: ir.Operation
    attributes: dict[str, Any]
    """What an op with this body says about it."""
    is_array: bool
    """Whether a result of rank 0 is an array, and not a NumPy scalar."""

    def add_to(self, module: ir.Operation) -> None:
        if name_of(self.function) not in ir.SymbolTable(module):
            self.function.clone(ir.InsertionPoint(module.regions[0].blocks[0]))


_bodies: dict[Hashable, Body | None] = {}


def traced_body(op: Composite, types: Sequence[Array | Number], options: Mapping[str, Any]) -> Body | None:
    """`None` if the call always fails, cannot be compiled, or does more than compute a new array."""
    key = (op, *types, *(repr(x.item() if isinstance(x, np.ndarray) else x) for x in options.values()))
    if key not in _bodies:
        if len(_bodies) >= MAX_BODIES:
            _bodies.clear()
        with ir.Location.unknown(), np.errstate(all="ignore"):
            _bodies[key] = _settled(op, types, options)
    return _bodies[key]


def _settled(op: Composite, types: Sequence[Array | Number], options: Mapping[str, Any]) -> Body | None:
    hints = AppliedHints()
    while True:
        try:
            return _trace(op, types, options, hints)
        except Restart:
            continue
        except Unsupported:
            return None


def _trace(
    op: Composite, types: Sequence[Array | Number], options: Mapping[str, Any], hints: AppliedHints
) -> Body | None:
    module = ir.Module.create()
    function = new_function(module, op.name, [to_mlir(type_) for type_ in types])
    t, returned = BodyTracer(body_of(function), hints, {}), v.Variable()
    given = [
        v.Number(argument) if isinstance(type_, Number) else operands.result(t, argument, ())
        for argument, type_ in zip(body_of(function).arguments, types, strict=True)
    ]
    arguments = DEFINITIONS[op].arguments(given, types[0].shape, options)
    end = flow.scope(t, lambda: t.assign(returned, t.call(SOURCES[op], **arguments))).states.get(NEXT)
    if (
        end is None
        or not isinstance(result := end[returned], v.Array)
        or t.inputs.inputs
        or t.outside.objects
    ):
        return None
    tensor = t.emit(effects.read, result.value) if result.type.ref else result.value
    func.ReturnOp([tensor], ip=ir.InsertionPoint(t.emitter.block))
    classes = alias_classes(function)
    if any(
        classes[x.value].written or classes[x.value] is classes.get(result.value)
        for x in given
        if x.value in classes
    ):
        return None
    attributes = {"type": type_of(tensor)}
    retype(function)
    promote_references(module)
    remove_dead_code(module)
    # Named by content, so that equal bodies from different programs can share a file.
    name = f"{op.name}_{hashlib.sha256(function.get_asm().encode()).hexdigest()[:16]}"
    function.attributes["sym_name"] = ir.StringAttr.get(name)
    declare_kind(function, Kind.COMPOSITE)
    return Body(
        module, function, {"body": name, "errors": errors_of(function), **attributes}, result.type.ref
    )
