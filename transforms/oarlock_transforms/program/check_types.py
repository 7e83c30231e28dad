"""Checks IR that came from outside, before any other pass relies on it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from mlir import ir

from oarlock_dialect.builder import Instruction, decode, decode_parts, definition, result_types
from oarlock_dialect.ops import arrays, effects, heap, text
from oarlock_dialect.ops.composites import Composite
from oarlock_dialect.regions import blocks, operations, producer, walk
from oarlock_dialect.schema import OPS, ROW_LENGTH, Invalid, Op, Unsupported
from oarlock_dialect.types import (
    HANDLE,
    PY_INT,
    PYTHON_NUMBERS,
    Array,
    Buffer,
    List,
    Number,
    to_mlir,
    type_of,
)
from oarlock_transforms.analysis.call_graph import CallGraph
from oarlock_transforms.functions import (
    Kind,
    body_of,
    callee_name,
    callees,
    composite_bodies,
    name_of,
)
from oarlock_transforms.program.inline_composites import errors_of

_STRUCTURE = {"func.return", "scf.if", "scf.for", "scf.while", "scf.yield", "scf.condition"}
_FUNCTION_ATTRIBUTES = (
    "sym_name",
    "function_type",
    "sym_visibility",
    Kind.CALLEE.value,
    Kind.COMPOSITE.value,
)
_SEGMENTS = "operandSegmentSizes"
_MALFORMED = (Invalid, Unsupported, ValueError, TypeError, AttributeError, LookupError, MemoryError)

MOST_INLINED_OPS, DEEPEST_CALLS = 2_000_000, 200
"""No traced program comes near these. A small file could otherwise grow without bound as it is inlined."""


class MalformedProgram(Exception):
    """The IR is valid MLIR, but not a program that Oarlock could have written."""


def check_types(module: ir.Module) -> None:
    """Allow only a program's ops and types, and run each op's type rule again."""
    functions = operations(module.body)
    for function in functions:
        if function.name != "func.func" or len(blocks(function)) != 1:
            raise MalformedProgram(f"{function.name} is not a function with one block")
    shared, called = composite_bodies(module), callees(module)
    for function in sorted(functions, key=lambda function: name_of(function) not in shared):
        is_body = name_of(function) in shared
        for position, operation in enumerate(walk(function)):
            try:
                _check_values(operation)
                if operation.name == "func.call":
                    _check_call(operation, {} if is_body else called)
                if position and operation.name != "func.call":
                    _check_op(operation, None if is_body else shared)
            except _MALFORMED as error:
                raise MalformedProgram(f"{operation.name}: {error}") from None
    if called:
        _check_call_graph(module)


def check_saved(module: ir.Module) -> None:
    """As `check_types`, and refuse the function attributes by which the back end is told what to assume."""
    check_types(module)
    for function in operations(module.body):
        try:
            _require_only(function, _FUNCTION_ATTRIBUTES)
            if live := [op for op in map(definition, walk(function)) if op and op.first_format is None]:
                raise ValueError(f"{live[0]} is not allowed in a saved program")
        except ValueError as error:
            raise MalformedProgram(f"{name_of(function)}: {error}") from None


def _check_call(call: ir.Operation, called: Mapping[str, ir.Operation]) -> None:
    """MLIR's verifier has compared the types."""
    _require_only(call, ["callee"])
    if callee_name(call) not in called:
        raise ValueError(f"`{callee_name(call)}` is not a callee that this function may call")


def _check_call_graph(module: ir.Module) -> None:
    """Recursive callees are never inlined without bound, so each of a group counts once."""
    graph, sizes, depths = CallGraph(module), dict[str, int](), dict[str, int]()
    for group in reversed(graph.callers_first):
        names = list(map(name_of, group.functions))
        inner = [x for name in names for x in graph.called_by[name] if x in sizes]
        size = sum(len(walk(function)) for function in group.functions) + sum(sizes[x] for x in inner)
        depth = len(names) - 1 + max((depths[x] + 1 for x in inner), default=0)
        if size > MOST_INLINED_OPS or depth > DEEPEST_CALLS:
            raise MalformedProgram(f"the calls in `{names[0]}` are too many or too deeply nested")
        sizes |= dict.fromkeys(names, size)
        depths |= dict.fromkeys(names, depth)


def _check_values(operation: ir.Operation) -> None:
    for value in (*operation.results, *(x for block in blocks(operation) for x in block.arguments)):
        type_ = type_of(value)
        item = type_.item if isinstance(type_, List) else type_
        is_machine_type = isinstance(item, Number) and item not in PYTHON_NUMBERS.values()
        if isinstance(type_, Buffer) or is_machine_type or to_mlir(type_) != value.type:
            raise ValueError(f"{value.type} is not a type of a program")


def _require_only(operation: ir.Operation, allowed: Iterable[str]) -> None:
    present = {operation.attributes[position].name for position in range(len(operation.attributes))}
    if foreign := present.difference(allowed):
        raise ValueError(f"the attribute `{min(foreign)}` is not allowed here")


def _check_op(operation: ir.Operation, shared: Mapping[str, ir.Operation] | None) -> None:
    """`shared` holds the bodies of composites, and is `None` inside one of them."""
    if operation.name in _STRUCTURE:
        _require_only(operation, ())
        if operation.name == "scf.for":
            _check_bounds(operation)
        return
    op = definition(operation)
    if op is None or op.lowered:
        raise ValueError("this op is not allowed in a program")
    if shared is None and (isinstance(op, Composite) or op in (effects.host, effects.probe, text.interpret)):
        raise ValueError("this op is not allowed in the body of a composite")
    has_row = any(name.startswith("*") for name in op.operands)
    _require_only(operation, [*op.attributes, *op.optional, *[_SEGMENTS] * has_row])
    if has_row:
        unused = len(op.operands) - 1 + ROW_LENGTH - len(operation.operands)
        if list(operation.attributes[_SEGMENTS]) != [1] * len(operation.operands) + [0] * unused:
            raise ValueError(f"`{_SEGMENTS}` does not describe the operands")
    _check_integers(operation.attributes[name] for name in op.attributes)
    instruction = decode(operation)
    _check_handles(operation, op)
    expected = instruction.infer()
    for wanted, result in zip(result_types(expected), operation.results, strict=True):
        if wanted != type_of(result):
            raise ValueError(f"the result should be {wanted}, not {type_of(result)}")
    _check_defined(instruction.operands[:1] if isinstance(op, effects.ListAccess) else instruction.operands)
    if op is effects.probe:
        _check_probe(instruction)
    elif isinstance(op, Composite) and shared is not None:
        _check_composite(instruction, shared)


def _check_handles(operation: ir.Operation, op: Op) -> None:
    """A handle has a dtype, so another op's type rule might let it pass for a number, or a number for it."""
    if op is effects.probe:
        op = OPS[operation.attributes["op"].value]
    passes_on = op in (arrays.undefined, effects.host, effects.raise_, effects.checkpoint, text.interpret)
    if not (passes_on or isinstance(op, heap.HeapOp)):
        if HANDLE in map(type_of, (*operation.operands, *operation.results)):
            raise ValueError("this op cannot take or give a handle")


def _check_integers(attributes: Iterable[ir.Attribute]) -> None:
    """The bindings abort on reading one that is wider than 64 bits."""
    for attribute in attributes:
        if isinstance(attribute, ir.DictAttr):
            _check_integers(attribute[named.name] for named in attribute)
        elif isinstance(attribute, ir.IntegerAttr) and attribute.type != to_mlir(PY_INT):
            raise ValueError(f"the attribute {attribute} is not an i64")


def _check_bounds(loop: ir.Operation) -> None:
    start, stop, step = list(loop.operands)[:3]
    if any(type_of(bound) != PY_INT for bound in (start, stop, step)):
        raise ValueError("the bounds must be Python ints")
    source = producer(step)
    if source is None or definition(source) is not arrays.constant or decode(source).attributes["value"] <= 0:
        raise ValueError("the step must be a positive constant")


def _check_defined(operands: Iterable[ir.Value]) -> None:
    """An `oar.undefined` array or list has no memory. It may be stored, yielded or passed, but not used."""
    for operand in operands:
        type_, source = type_of(operand), producer(operand)
        has_memory = isinstance(type_, List) or (isinstance(type_, Array) and (type_.ref or type_.shape))
        if has_memory and source is not None and definition(source) is arrays.undefined:
            raise ValueError("an operand is undefined")


def _check_probe(probe: Instruction) -> None:
    probed = OPS[probe.attributes["op"]]
    if probed.lowered or isinstance(probed, Composite):
        raise ValueError(f"{probed} cannot be probed")
    inner = decode_parts(probed, list(probe.operands), probe.attributes["arguments"])
    inner.infer()
    if not inner.raises():
        raise ValueError(f"{probed} cannot raise here")


def _check_composite(composite: Instruction, shared: Mapping[str, ir.Operation]) -> None:
    name = composite.attributes["body"]
    if name not in shared:
        raise ValueError(f"there is no private function `{name}`")
    block = body_of(shared[name])
    if [x.type for x in block.arguments] != [x.type for x in composite.operands]:
        raise ValueError(f"`{name}` takes other types than the operands have")
    if [type_of(x) for x in operations(block)[-1].operands] != [composite.attributes["type"]]:
        raise ValueError(f"`{name}` does not return the stated type")
    if errors_of(shared[name]) != composite.attributes["errors"]:
        raise ValueError(f"`{name}` does not raise the stated errors")
    composite.raises()
